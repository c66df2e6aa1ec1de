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

// The sum over a team of neighbouring lanes, whose number is a power of two.
template <class Number>
STRIDA_DEVICE Number sum_in_team(Number own, int lanes = kWarpSize) {
  STRIDA_NO_UNROLL
  for (int distance = 1; distance < lanes; distance *= 2) own += shuffle_xor(own, distance);
  return own;
}

// The sum over the lower lanes of a team.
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

  // Lane i gets what the last lane of warp i gives, or `otherwise` if there is no such warp.
  STRIDA_DEVICE Count between_warps(Count own, Count otherwise) {
    if (lane_id() == kWarpSize - 1) of_warp_[warp_id()] = own;
    sync_block();
    return lane_id() < thread_count() / kWarpSize ? of_warp_[lane_id()] : otherwise;
  }

  STRIDA_DEVICE Sums of(Count own) {
    // Wide numbers take many shuffles, which a warp of zeros is spared.
    const Count before = sizeof(Count) == 4 || ballot(own != 0) != 0 ? sum_before(own) : 0;
    const Count of_warp = between_warps(before + own, 0);
    if constexpr (sizeof(Count) == 4) {
      return {before + warp_sum(lane_id() < warp_id() ? of_warp : 0), warp_sum(of_warp)};
    } else {
      const Count earlier = sum_before(of_warp);
      return {before + shuffle(earlier, warp_id()), shuffle(earlier + of_warp, kWarpSize - 1)};
    }
  }

 private:
  Count of_warp_[kWarpSize];
};

}  // namespace strida::cuda
