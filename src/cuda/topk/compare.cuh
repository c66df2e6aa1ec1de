// Elements are compared as they are, 16-bit ones in pairs, and only the best is turned into a rank.
#pragma once

#include "cuda/topk/rows.cuh"

namespace strida::cuda::selecting {

// A comparison turns each unit of a pack into a contender with `enter`, keeps the better of two
// contenders with `join`, and gives the rank of the best element in one with `leave`.

// NaN is above all numbers, so it wins among the largest and loses among the smallest.
template <DType kType, bool kLargest>
struct CompareFloats {
  const Ranking& rank_of;

  STRIDA_DEVICE uint32_t enter(uint32_t unit) const { return unit; }

  STRIDA_DEVICE uint32_t join(uint32_t a, uint32_t b) const {
    if constexpr (kType == DType::kFloat16) {
      return kLargest ? max_or_nan_float16_pair(a, b) : min_number_float16_pair(a, b);
    } else if constexpr (kType == DType::kBFloat16) {
      return kLargest ? max_or_nan_bfloat16_pair(a, b) : min_number_bfloat16_pair(a, b);
    } else {
      const auto x = bit_cast<float>(a);
      const auto y = bit_cast<float>(b);
      return bit_cast<uint32_t>(kLargest ? max_or_nan(x, y) : min_number(x, y));
    }
  }

  STRIDA_DEVICE uint32_t leave(uint32_t best) const {
    if constexpr (kType == DType::kFloat32) {
      return rank_of(best);
    } else {
      return rank_of(static_cast<uint16_t>(join(best, best >> 16)));
    }
  }
};

// NaN loses in both directions: the largest numbers are the smallest with their signs flipped.
template <DType kType>
struct CompareNumbers : CompareFloats<kType, false> {
  uint32_t flip;

  STRIDA_DEVICE uint32_t enter(uint32_t unit) const { return unit ^ flip; }
  STRIDA_DEVICE uint32_t leave(uint32_t best) const {
    if constexpr (kType == DType::kFloat32) {
      return this->rank_of(best ^ flip);
    } else {
      return this->rank_of(static_cast<uint16_t>(this->join(best, best >> 16) ^ flip));
    }
  }
};

// The element at the top of one half of a word stands for all of that half.
template <class Raw>
struct CompareNarrowIntegers {
  static constexpr int kShift = 16 - 8 * sizeof(Raw);

  const Ranking& rank_of;

  STRIDA_DEVICE uint32_t flip() const {
    return Packed<Raw>::filled(static_cast<Raw>(rank_of.flip())).units[0];
  }
  STRIDA_DEVICE uint32_t enter(uint32_t unit) const {
    const uint32_t flipped = unit ^ flip();
    return kShift == 0 ? flipped : join(flipped, flipped << kShift);
  }
  STRIDA_DEVICE uint32_t join(uint32_t a, uint32_t b) const { return min_uint16_pair(a, b); }
  STRIDA_DEVICE uint32_t leave(uint32_t best) const {
    return rank_of(static_cast<Raw>((join(best, best >> 16) ^ flip()) >> kShift));
  }
};

// No instruction compares 8-bit floats, so each is ranked.
struct CompareFloat8 {
  const Ranking& rank_of;

  STRIDA_DEVICE uint32_t enter(uint32_t unit) const {
    const auto ranks = rank_of(Packed<uint8_t, 4>{{unit}});
    return join(join(ranks[0], ranks[1]), join(ranks[2], ranks[3]));
  }
  STRIDA_DEVICE uint32_t join(uint32_t a, uint32_t b) const { return a < b ? a : b; }
  STRIDA_DEVICE uint32_t leave(uint32_t best) const { return best; }
};

// A pack has so few wide elements that each can be ranked.
template <class Raw>
struct CompareRanks {
  const Ranking& rank_of;

  STRIDA_DEVICE Raw enter(Raw unit) const { return rank_of(unit); }
  STRIDA_DEVICE Raw join(Raw a, Raw b) const { return a < b ? a : b; }
  STRIDA_DEVICE Raw leave(Raw best) const { return best; }
};

template <class Compare, class Raw>
STRIDA_DEVICE auto contender_of(const Compare& compare, const Packed<Raw>& pack) {
  auto best = compare.enter(pack.units[0]);
  STRIDA_UNROLL
  for (int unit = 1; unit < Packed<Raw>::kSize / Packed<Raw>::kPerUnit; ++unit) {
    best = compare.join(best, compare.enter(pack.units[unit]));
  }
  return best;
}

template <class Rank, int kCount>
STRIDA_DEVICE Rank least_of(const Pack<Rank, kCount>& ranks) {
  Rank least = ranks[0];
  STRIDA_UNROLL
  for (int i = 1; i < kCount; ++i) least = std::min(least, ranks[i]);
  return least;
}

}  // namespace strida::cuda::selecting
