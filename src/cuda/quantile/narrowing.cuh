// Finds a rank among the keys of one slice. Each round counts the keys that may hold it in bins
// that span their own range, until a warp can rank those that are left.
#pragma once

#include <algorithm>

#include "cuda/quantile/tuning.hpp"
#include "cuda/sort/histogram.cuh"

namespace strida::cuda::held {

inline constexpr int kHeldThreads = tuning::kQuantileHeldThreads;
inline constexpr int kWarps = kHeldThreads / kWarpSize;
inline constexpr int kOwnBins = 8;

template <class Key>
struct NarrowingState {
  struct Group {
    Span<Key> span;
    Bin<uint32_t> bin;
    uint32_t kept;
    Key candidates[kWarpSize];
  };

  alignas(kPackBytes) uint32_t bins[kHeldThreads * kOwnBins];  // all zero between uses
  BlockSums<uint32_t> sums;
  Group groups[kWarps];
};

// A warp or the whole block, as it finds ranks among one slice's keys in shared memory.
template <class Key>
class Narrowing {
 public:
  using State = NarrowingState<Key>;

  // The keys of all ones are left out, unless they may be elements.
  STRIDA_DEVICE Narrowing(State& state, bool in_block, const Key* keys, int length,
                          bool highest_counts)
      : state_(state),
        group_(state.groups[in_block ? 0 : warp_id()]),
        in_block_(in_block),
        member_(in_block ? thread_id() : lane_id()),
        keys_(keys),
        length_(length) {
    sync();
    if (member_ == 0) group_.span = Span<Key>::empty();
    auto span = Span<Key>::empty();
    for_keys([&](Key key) {
      if (highest_counts || key != ~Key{0}) span.add(key);
    });
    span = span.in_warp();
    sync();
    if (lane_id() == 0) {
      atomic_min(&group_.span.low, span.low);
      atomic_max(&group_.span.high, span.high);
    }
  }

  // Writes the keys at the rank and after it.
  STRIDA_DEVICE void find(uint32_t rank, Key* found) const {
    sync();
    if (member_ == 0) {
      group_.kept = 0;
      found[1] = ~Key{0};
    }
    KeyRange<Key> range = {group_.span.low, group_.span.high - group_.span.low};
    uint32_t inside = length_;
    STRIDA_NO_UNROLL
    do {
      const int shift = range.shift_for(size() * kOwnBins);
      const Bin<uint32_t> bin = bin_with(rank, range, shift);
      range.narrow_to(bin.number, shift);
      rank -= bin.before;
      inside = bin.inside;
    } while (range.width != 0 && inside > kWarpSize);

    const Key width = range.width;
    auto above = Span<Key>::empty();
    for_keys([&](Key key) {
      if (key > range.high()) above.add(key);
      if (width != 0 && range.holds(key)) group_.candidates[atomic_add(&group_.kept, 1)] = key;
    });
    if (rank + 1 == inside) {
      const Key next = least_in_warp(above.low);
      if (lane_id() == 0) atomic_min(found + 1, next);
    }
    sync();
    if (static_cast<uint32_t>(member_) >= inside) return;
    const Key own = width == 0 ? range.low : group_.candidates[member_];
    uint32_t place = width == 0 ? rank + member_ : 0;
    for (int other = 0; width != 0 && other < static_cast<int>(inside); ++other) {
      const Key key = group_.candidates[other];
      place += key < own || (key == own && other < member_) ? 1 : 0;
    }
    if (place - rank < 2 && place < inside) found[place - rank] = own;
  }

 private:
  STRIDA_DEVICE int size() const { return in_block_ ? kHeldThreads : kWarpSize; }
  STRIDA_DEVICE void sync() const { in_block_ ? sync_block() : sync_warp(); }

  template <class Visit>
  STRIDA_DEVICE void for_keys(Visit visit) const {
    const int step = size();
    int place = member_;
    STRIDA_NO_UNROLL
    for (; place + 3 * step < length_; place += 4 * step) {
      const auto keys = make_pack<4>([&](int i) { return keys_[place + i * step]; });
      STRIDA_UNROLL
      for (int i = 0; i < 4; ++i) visit(keys[i]);
    }
    STRIDA_NO_UNROLL
    for (; place < length_; place += step) visit(keys_[place]);
  }

  STRIDA_DEVICE Bin<uint32_t> bin_with(uint32_t rank, KeyRange<Key> range, int shift) const {
    uint32_t* bins = state_.bins + (thread_id() - member_) * kOwnBins;
    for_keys([&](Key key) { range.count(key, shift, bins); });
    sync();
    find_bin<kOwnBins>(
        bins, member_, rank + 1,
        [&](uint32_t own) { return in_block_ ? state_.sums.of(own).before : sum_before(own); },
        [&](const Bin<uint32_t>& bin) { group_.bin = bin; });
    sync();
    return group_.bin;
  }

  State& state_;
  typename State::Group& group_;
  bool in_block_;
  int member_;
  const Key* keys_;
  int length_;
};

}  // namespace strida::cuda::held
