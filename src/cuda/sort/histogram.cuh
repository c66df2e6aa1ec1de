// Narrowing down on the k-th of some keys, by counting them in bins.
#pragma once

#include "cuda/runtime/collectives.cuh"

namespace strida::cuda {

// One bin of a count, which holds the k-th of what was counted.
template <class Count>
struct Bin {
  uint32_t number;
  Count before;  // in the lower bins
  Count inside;
};

// Each thread has kOwn neighbouring bins, which it empties. The one thread that has the k-th,
// counted from 1, calls found(Bin).
template <int kOwn, class Count, class Found>
STRIDA_DEVICE void find_bin(Count* bins, Count k, BlockSums<Count>& sums, Found found) {
  using Counts = Pack<Count, kOwn>;
  const auto counts = read_packs<Counts>(bins + thread_id() * kOwn);
  write_packs(bins + thread_id() * kOwn, Counts{});
  Count own = 0;
  STRIDA_UNROLL
  for (int i = 0; i < kOwn; ++i) own += counts[i];
  Count before = sums.of(own).before;
  if (k <= before || k > before + own) return;
  Bin<Count> bin = {};
  STRIDA_UNROLL
  for (int i = 0; i < kOwn; ++i) {
    if (before < k) bin = {static_cast<uint32_t>(thread_id() * kOwn + i), before, counts[i]};
    before += counts[i];
  }
  found(bin);
}

}  // namespace strida::cuda
