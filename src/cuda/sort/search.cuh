// One thread's binary search.
#pragma once

#include "cuda/runtime/primitives.cuh"

namespace strida::cuda {

// The first place from `low` on at which is_before(place) fails, or else `high`. It holds for a
// prefix.
template <class Count, class IsBefore>
STRIDA_DEVICE Count partition_point(Count low, Count high, IsBefore is_before) {
  STRIDA_NO_UNROLL
  for (Count rest = high - low; rest > 0; rest >>= 1) {
    if (is_before(low + (rest >> 1))) low += rest - (rest >> 1);
  }
  return low;
}

}  // namespace strida::cuda
