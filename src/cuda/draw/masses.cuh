// Weights, and the sums and searches that a block makes of them.
//
// In a function of the whole block, all threads make the same call. It may be called again at once,
// but is no barrier for other memory.
#pragma once

#include "cuda/draw/tokens.cuh"
#include "cuda/runtime/collectives.cuh"

namespace strida::cuda::drawing {

// Holds the weights of a tile, or of fewer tokens.
template <class Real>
using SmallMass = std::conditional_t<sizeof(Real) == 4, uint64_t, Mass>;

// Softmax's weights for a plain row, without its tests.
template <class Real>
class PlainWeights {
 public:
  STRIDA_DEVICE explicit PlainWeights(const Softmax<Real>& row)
      : largest_(row.largest), scale_(row.scale) {}

  // The power of two that is the token's relative weight.
  STRIDA_DEVICE Real power(Real logit) const { return (logit - largest_) * scale_; }
  STRIDA_DEVICE Real relative(Real logit) const { return two_to_the(power(logit)); }
  STRIDA_DEVICE uint64_t operator()(Real logit) const { return whole_weight(relative(logit)); }
  STRIDA_DEVICE Real relative_surprise(Real logit) const {
    return relative(logit) * halvings(power(logit));
  }

 private:
  Real largest_;
  Real scale_;
};

// Of the lanes' sums over a tile.
STRIDA_DEVICE Mass mass_of_tile(Mass own) { return sum_in_team(own); }
STRIDA_DEVICE uint64_t mass_of_tile(uint64_t own) {
  constexpr int kLowBits = 26;
  static_assert(kWeightBits<float> + 10 - kLowBits < 32, "a tile has up to 2^10 tokens");
  const uint64_t high = warp_sum(static_cast<uint32_t>(own >> kLowBits));
  return (high << kLowBits) + warp_sum(static_cast<uint32_t>(own) % (1U << kLowBits));
}

// The sum is right once all the additions have ended.
STRIDA_DEVICE void atomic_add_mass(uint64_t* sum, uint64_t mass) { atomic_add(sum, mass); }
STRIDA_DEVICE void atomic_add_mass(Mass* sum, Mass mass) {
  auto* words = reinterpret_cast<uint64_t*>(sum);
  const auto low = static_cast<uint64_t>(mass);
  auto high = static_cast<uint64_t>(mass >> 64);
  if (low != 0 && atomic_add(words, low) + low < low) ++high;
  if (high != 0) atomic_add(words + 1, high);
}

// An item, and how far a point lies beyond the measures of the items before it.
struct Located {
  int64_t item;
  Mass rest;
};

// This comes first in shared memory.
struct Exchange {
  STRIDA_DEVICE static Exchange& get() { return *shared_memory<Exchange>(); }

  BlockSums<Mass> sums;  // or those of a narrower type
  Located place;
};

template <class Number>
STRIDA_DEVICE BlockSums<Number>& block_sums() {
  return *reinterpret_cast<BlockSums<Number>*>(&Exchange::get().sums);
}

template <class Unsigned>
STRIDA_DEVICE Unsigned least_in_block(Unsigned own) {
  const Unsigned of_warp = block_sums<Unsigned>().between_warps(least_in_warp(own), ~Unsigned{0});
  sync_block();
  return least_in_warp(of_warp);
}

template <class Number>
STRIDA_DEVICE auto running_sums_in_block(Number own) {
  const auto sums = block_sums<Number>().of(own);
  sync_block();
  return sums;
}

STRIDA_DEVICE Mass sum_in_block(Mass own) { return running_sums_in_block(own).all; }

// The first of some items at which the running sum of measure(item) exceeds `point`. Each thread
// adds up a run, and the run that holds the point is divided again. If the logits change during the
// call no item may do, and then it is one of them all the same. Ends with a barrier.
template <class Measure>
STRIDA_DEVICE Located locate(Range items, Mass point, Measure measure) {
  const int log_threads = lowest_set_bit(thread_count());
  STRIDA_NO_UNROLL
  while (items.end - items.begin > 1) {
    const int64_t run = ((items.end - items.begin - 1) >> log_threads) + 1;
    const int64_t first = items.begin + widened(thread_id()) * run;
    Mass own = 0;
    STRIDA_NO_UNROLL
    for (int64_t item = first; item < smaller(first + run, items.end); ++item) own += measure(item);
    const auto sums = running_sums_in_block(own);
    if (point < sums.all ? point - sums.before < own : thread_id() == 0) {
      Exchange::get().place = {first, point - sums.before};
    }
    sync_block();
    const Located found = Exchange::get().place;
    items = {found.item, smaller(found.item + run, items.end)};
    point = found.rest;
  }
  sync_block();
  return {items.begin, point};
}

// One thread changes what all of them read in shared memory.
template <class Change>
STRIDA_DEVICE void change_shared(Change change) {
  sync_block();
  if (thread_id() == 0) change();
  sync_block();
}

}  // namespace strida::cuda::drawing
