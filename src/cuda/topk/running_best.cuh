// A block's k best so far, in order, and a list in which its threads put what may join them.
//
// Entries are ordered in full, so the result does not depend on who offers what first.
#pragma once

#include "cuda/sort/block.cuh"
#include "cuda/sort/search.cuh"
#include "cuda/topk/rows.cuh"

namespace strida::cuda::selecting {

template <class Rank>
struct alignas(sizeof(Rank) == 4 ? kPackBytes : sizeof(Rank)) Contender {
  // What an empty slot holds. It comes after all others.
  STRIDA_DEVICE static Contender none(Rank worst_bits) {
    return {UINT64_MAX, kAbsent<Rank>, worst_bits};
  }

  STRIDA_DEVICE bool operator<(const Contender& other) const {
    if (rank != other.rank) return rank < other.rank;
    return id != other.id ? id < other.id : bits < other.bits;
  }

  uint64_t id;
  Rank rank;
  Rank bits;
};

// All threads make the same calls, except that of `offer`.
template <class Rank>
class RunningBest {
 public:
  using Entry = Contender<Rank>;

  // `lists` has room for 2k + room entries, in shared or in global memory. `offered` is shared.
  STRIDA_DEVICE RunningBest(Entry* lists, int64_t k, int room, uint32_t* offered)
      : lists_(lists), k_(k), room_(room), offered_(offered) {}

  STRIDA_DEVICE int64_t count() const { return count_; }
  STRIDA_DEVICE const Entry& operator[](int64_t slot) const { return best(turn_)[slot]; }

  // Begins with k entries in any order. Ends with a barrier.
  template <class EntryAt>
  STRIDA_DEVICE void start(EntryAt entry_at) {
    STRIDA_NO_UNROLL
    for (int64_t first = 0; first < k_; first += room_) {
      const auto count = static_cast<int>(smaller(k_ - first, room_));
      STRIDA_NO_UNROLL
      for (int i = thread_id(); i < count; i += thread_count()) lists_[i] = entry_at(first + i);
      sync_block();
      merge(count);
    }
  }

  STRIDA_DEVICE void forget() { count_ = 0; }

  // False if the list is full. The entry may be offered again after `take_offers`.
  STRIDA_DEVICE bool offer(const Entry& entry) const {
    const auto place = static_cast<int>(atomic_add(offered_, 1));
    if (place < room_) lists_[place] = entry;
    return place < room_;
  }

  // Needs a barrier before it, and ends with one.
  STRIDA_DEVICE void take_offers() {
    const int count = std::min(static_cast<int>(*offered_), room_);
    if (count > 0) return merge(count);
    sync_block();
  }

 private:
  // The offers come first in the lists. A merge goes from one of the other two to the other.
  STRIDA_DEVICE Entry* best(int turn) const { return lists_ + room_ + turn * k_; }

  STRIDA_DEVICE void sort_offers(int count) const {
    bool is_out_of_order = false;
    STRIDA_NO_UNROLL
    for (int i = thread_id() + 1; i < count; i += thread_count()) {
      if (Entry(lists_[i]) < Entry(lists_[i - 1])) is_out_of_order = true;
    }
    if (sync_block_count(is_out_of_order) == 0) return;
    sort_by_network(lists_, count, [](const Entry& a, const Entry& b) { return a < b; });
  }

  // Each entry finds its place by a search in the other list. Of equals, an offer comes last.
  STRIDA_DEVICE void merge(int offers) {
    sort_offers(offers);
    if (thread_id() == 0) *offered_ = 0;
    const Entry* old = best(turn_);
    Entry* merged = best(turn_ ^ 1);
    STRIDA_NO_UNROLL
    for (int i = thread_id(); i < smaller(offers, k_); i += thread_count()) {
      const Entry own = lists_[i];
      const int64_t place = i + partition_point<int64_t>(
                                    0, count_, [&](int64_t at) { return !(own < Entry(old[at])); });
      if (place < k_) merged[place] = own;
    }
    STRIDA_NO_UNROLL
    for (int64_t i = thread_id(); i < count_; i += thread_count()) {
      const Entry own = old[i];
      const int64_t place =
          i + partition_point(0, offers, [&](int at) { return Entry(lists_[at]) < own; });
      if (place < k_) merged[place] = own;
    }
    turn_ ^= 1;
    count_ = smaller(count_ + offers, k_);
    sync_block();
  }

  Entry* lists_;
  int64_t k_;
  int room_;
  uint32_t* offered_;
  int64_t count_ = 0;
  int turn_ = 0;
};

}  // namespace strida::cuda::selecting
