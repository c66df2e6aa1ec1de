// The tuned numbers of sorting. cpu/runtime/tuning.hpp says how to read them.
#pragma once

#include <cstdint>

namespace strida::cpu::tuning::sort {

// Keys are sorted and not partitioned if they are this few, or this few for each rank that is
// wanted (1 to 99 quantiles of slices of 5000).
inline constexpr int64_t kMostSortedKeys = 96;
inline constexpr int64_t kMostSortedKeysPerRank = 24;

}  // namespace strida::cpu::tuning::sort
