// Narrowing down on the k-th of some keys, by counting them in bins.
#pragma once

#include <algorithm>

#include "cuda/runtime/collectives.cuh"

namespace strida::cuda {

// The keys from `low` to `width` above it, which hold the one that is wanted. Bins span this range
// and not the keys' top bits, so one count usually decides.
template <class Key>
struct KeyRange {
  STRIDA_DEVICE bool holds(Key key) const { return key - low <= width; }
  STRIDA_DEVICE Key high() const { return low + width; }

  // Key `low + i` falls in bin `i >> shift`. The number of bins is a power of two.
  STRIDA_DEVICE int shift_for(uint32_t bins) const {
    return std::max(
        8 * static_cast<int>(sizeof(Key)) - leading_zeros(width) - (31 - leading_zeros(bins)), 0);
  }
  STRIDA_DEVICE void count(Key key, int shift, uint32_t* bins) const {
    if (holds(key)) atomic_add(bins + ((key - low) >> shift), 1);
  }
  STRIDA_DEVICE void narrow_to(Key bin, int shift) {
    low += bin << shift;
    width = std::min<Key>(width - (bin << shift), (Key{1} << shift) - 1);
  }

  Key low;
  Key width;
};

// One bin of a count, which holds the k-th of what was counted.
template <class Count>
struct Bin {
  uint32_t number;
  Count before;  // in the lower bins
  Count inside;
};

// Each member of a warp or a block has kOwn neighbouring bins, which it empties. sum_before(count)
// adds up over the lower members. The one that has the k-th, counted from 1, calls found(Bin).
template <int kOwn, class Count, class SumBefore, class Found>
STRIDA_DEVICE void find_bin(Count* bins, int member, Count k, SumBefore sum_before, Found found) {
  using Counts = Pack<Count, kOwn>;
  const auto counts = read_packs<Counts>(bins + member * kOwn);
  write_packs(bins + member * kOwn, Counts{});
  Count own = 0;
  STRIDA_UNROLL
  for (int i = 0; i < kOwn; ++i) own += counts[i];
  Count before = sum_before(own);
  if (k <= before || k > before + own) return;
  Bin<Count> bin = {};
  STRIDA_UNROLL
  for (int i = 0; i < kOwn; ++i) {
    if (before < k) bin = {static_cast<uint32_t>(member * kOwn + i), before, counts[i]};
    before += counts[i];
  }
  found(bin);
}

}  // namespace strida::cuda
