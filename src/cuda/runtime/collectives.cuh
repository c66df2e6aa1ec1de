// What the lanes of a warp, or the threads of a block, work out together.
#pragma once

#include "cuda/runtime/packs.cuh"

namespace strida::cuda {

STRIDA_DEVICE uint32_t least_in_warp(uint32_t own) { return warp_min(own); }
STRIDA_DEVICE uint64_t least_in_warp(uint64_t own) {
  const auto own_high = static_cast<uint32_t>(own >> 32);
  const uint32_t high = warp_min(own_high);
  return uint64_t{high} << 32 |
         warp_min(own_high == high ? static_cast<uint32_t>(own) : UINT32_MAX);
}

// The least and the greatest of some ranks.
template <class Rank>
struct Span {
  STRIDA_DEVICE static Span empty() { return {~Rank{0}, 0}; }

  STRIDA_DEVICE void add(Rank rank) {
    low = rank < low ? rank : low;
    high = rank > high ? rank : high;
  }
  STRIDA_DEVICE Span in_warp() const { return {least_in_warp(low), ~least_in_warp(~high)}; }

  Rank low;
  Rank high;
};

// The sum over the lower lanes of a team. A team is `lanes` neighbours, a power of two.
template <class Count>
STRIDA_DEVICE Count sum_before(Count own, int lanes = kWarpSize) {
  Count through = own;
  STRIDA_UNROLL
  for (int distance = 1; distance < kWarpSize; distance *= 2) {
    if (distance >= lanes) break;
    const Count below = shuffle_up(through, distance);
    if ((lane_id() & (lanes - 1)) >= distance) through += below;
  }
  return through - own;
}

// In shared memory. A barrier must come between two uses.
template <class Count>
class BlockSums {
 public:
  struct Sums {
    Count before;  // of the lower threads
    Count all;
  };

  STRIDA_DEVICE Sums of(Count own) {
    Sums sums = {sum_before(own), 0};
    if (lane_id() == kWarpSize - 1) of_warp_[warp_id()] = sums.before + own;
    sync_block();
    const int warps = thread_count() / kWarpSize;
    if constexpr (sizeof(Count) == 4) {
      const Count of_warp = lane_id() < warps ? of_warp_[lane_id()] : 0;
      return {sums.before + warp_sum(lane_id() < warp_id() ? of_warp : 0), warp_sum(of_warp)};
    } else {
      for (int warp = 0; warp < warps; ++warp) {
        sums.all += of_warp_[warp];
        if (warp < warp_id()) sums.before += of_warp_[warp];
      }
      return sums;
    }
  }

 private:
  Count of_warp_[kWarpSize];
};

}  // namespace strida::cuda
