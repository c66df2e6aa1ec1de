// A block puts its candidates in order, best first.
//
// One count sorts them into bins that span their ranks, and each is compared only with the others
// in its bin. A few need no bins. If a bin is crowded, as with many ties, a sorting network runs.
#pragma once

#include "cuda/sort/block.cuh"
#include "cuda/topk/cut.cuh"
#include "cuda/topk/tuning.hpp"

namespace strida::cuda::selecting {

// Of equal ranks, the one that is listed first comes first.
template <class Rank>
class Ordering {
 public:
  // `spare` has room for `count` items.
  STRIDA_DEVICE Ordering(const Rank* ranks, int count, uint16_t* spare)
      : ranks_(ranks), count_(count), listed_(spare) {}

  // Calls put(slot, place in the list) for the k best. Needs a barrier before it, and one after.
  template <class Put>
  STRIDA_DEVICE void put_best(int k, int most_comparisons, Put put) const {
    if (count_ <= most_comparisons &&
        (count_ <= thread_count() || count_ * count_ <= most_comparisons * thread_count())) {
      for_each_place([&](int own) {
        const int slot = count_better(own, 0, count_, [](int other) { return other; });
        if (slot < k) put(slot, own);
      });
      return;
    }
    const Span<Rank> span = span_of(RankList<Rank>(ranks_, count_));
    const int shift =
        KeyRange<Rank>{span.low, span.high - span.low}.shift_for(thread_count() * kBinsPerThread);
    const auto bin_of = [&](int own) {
      return State::bins() + ((ranks_[own] - span.low) >> shift);
    };
    if (span.low != span.high && fill_bins(bin_of, most_comparisons)) {
      for_each_place([&](int at) {
        const int own = listed_[at];
        const uint32_t* bin = bin_of(own);
        const int begin = bin == State::bins() ? 0 : static_cast<int>(bin[-1]);
        if (begin >= k) return;
        const int slot = begin + count_better(own, begin, static_cast<int>(*bin),
                                              [&](int other) { return listed_[other]; });
        if (slot < k) put(slot, own);
      });
      sync_block();
    } else {
      for_each_place([&](int own) { listed_[own] = own; });
      if (span.low != span.high) {
        sort_by_network(listed_, count_, [&](int a, int b) { return entry(a) < entry(b); });
      }
      for_each_place([&](int slot) {
        if (slot < k) put(slot, listed_[slot]);
      });
    }
    State::clear_bins();
  }

 private:
  using State = CutState<Rank>;

  STRIDA_DEVICE auto entry(int place) const { return Entries<Rank>::make(ranks_[place], place); }

  template <class Visit>
  STRIDA_DEVICE void for_each_place(Visit visit) const {
    STRIDA_NO_UNROLL
    for (int place = thread_id(); place < count_; place += thread_count()) visit(place);
  }

  template <class PlaceAt>
  STRIDA_DEVICE int count_better(int own, int begin, int end, PlaceAt place_at) const {
    const auto own_entry = entry(own);
    int better = 0;
    for (int at = begin; at < end; ++at) better += entry(place_at(at)) < own_entry ? 1 : 0;
    return better;
  }

  // Lists the places bin by bin, and leaves each bin's end in it. False if one would be crowded.
  // Ends with a barrier.
  template <class BinOf>
  STRIDA_DEVICE bool fill_bins(BinOf bin_of, int most_in_bin) const {
    for_each_place([&](int own) { atomic_add(bin_of(own), 1); });
    sync_block();
    const auto counts = load<Pack<uint32_t, kBinsPerThread>>(State::own_bins());
    uint32_t own = 0;
    uint32_t fullest = 0;
    STRIDA_UNROLL
    for (int i = 0; i < kBinsPerThread; ++i) {
      own += counts[i];
      fullest = std::max(fullest, counts[i]);
    }
    uint32_t end = State::get().sums[0].of(own).before;
    store(State::own_bins(),
          make_pack<kBinsPerThread>([&](int i) { return (end += counts[i]) - counts[i]; }));
    if (sync_block_count(static_cast<int>(fullest) > most_in_bin) != 0) return false;
    for_each_place([&](int place) { listed_[atomic_add(bin_of(place), 1)] = place; });
    sync_block();
    return true;
  }

  const Rank* ranks_;
  int count_;
  uint16_t* listed_;
};

}  // namespace strida::cuda::selecting
