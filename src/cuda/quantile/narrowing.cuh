// Finds a rank among keys in shared memory. Each round counts the keys that may hold it in bins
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

// A warp or the whole block, as it finds ranks among one slice's keys.
template <class Key>
class Narrowing {
 public:
  // The keys of all ones are left out, unless they may be elements.
  STRIDA_DEVICE Narrowing(NarrowingState<Key>& state, bool in_block, const Key* keys, int length,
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
    Key low = group_.span.low;
    Key width = group_.span.high - low;
    uint32_t inside = length_;
    STRIDA_NO_UNROLL
    do {
      const int bin_bits = 31 - leading_zeros(static_cast<uint32_t>(size() * kOwnBins));
      const int shift =
          std::max(8 * static_cast<int>(sizeof(Key)) - leading_zeros(width) - bin_bits, 0);
      const Bin<uint32_t> bin = bin_with(rank, low, width, shift);
      const Key step = Key{bin.number} << shift;
      low += step;
      width = std::min<Key>(width - step, (Key{1} << shift) - 1);
      rank -= bin.before;
      inside = bin.inside;
    } while (width != 0 && inside > kWarpSize);

    auto above = Span<Key>::empty();
    for_keys([&](Key key) {
      if (key > low + width) above.add(key);
      if (width != 0 && key - low <= width) group_.candidates[atomic_add(&group_.kept, 1)] = key;
    });
    if (rank + 1 == inside) {
      const Key next = least_in_warp(above.low);
      if (lane_id() == 0) atomic_min(found + 1, next);
    }
    sync();
    if (static_cast<uint32_t>(member_) >= inside) return;
    const Key own = width == 0 ? low : group_.candidates[member_];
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

  STRIDA_DEVICE Bin<uint32_t> bin_with(uint32_t rank, Key low, Key width, int shift) const {
    using Counts = Pack<uint32_t, kOwnBins>;
    uint32_t* own_bins = state_.bins + thread_id() * kOwnBins;
    uint32_t* bins = own_bins - member_ * kOwnBins;
    for_keys([&](Key key) {
      if (key - low <= width) atomic_add(bins + ((key - low) >> shift), 1);
    });
    sync();
    const auto counts = read_packs<Counts>(own_bins);
    write_packs(own_bins, Counts{});
    uint32_t own = 0;
    STRIDA_UNROLL
    for (int i = 0; i < kOwnBins; ++i) own += counts[i];
    uint32_t before = in_block_ ? state_.sums.of(own).before : sum_before(own);
    STRIDA_UNROLL
    for (int i = 0; i < kOwnBins; before += counts[i++]) {
      if (rank - before < counts[i])
        group_.bin = {static_cast<uint32_t>(member_ * kOwnBins + i), before, counts[i]};
    }
    sync();
    return group_.bin;
  }

  NarrowingState<Key>& state_;
  typename NarrowingState<Key>::Group& group_;
  bool in_block_;
  int member_;
  const Key* keys_;
  int length_;
};

}  // namespace strida::cuda::held
