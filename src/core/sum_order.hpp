// The order in which floats are added or multiplied. Every back end follows it, whatever its vector
// width and its number of threads, and so gives the same bits.
//
//  1. The reduced axes are put in memory order (see ReduceProblem). The innermost one is a "line".
//  2. Each line is cut into "leaves" of kLeafLength elements; its last leaf may be shorter.
//  3. A leaf is folded by halves: for h = 512, 256, ... 1, element i takes in element i + h, where
//     that exists. Padding with -0.0 (1.0 for a product) gives the same bits.
//  4. The leaves of all the lines of one result, in order, are joined in adjacent pairs, level by
//     level; an odd one at the end of a level moves up unchanged.
//
// Step 3 suits any vector or warp width, along a row and across rows alike. By step 4, any aligned
// group of 2^j leaves is a subtree, so the size of a split is free. The error grows as log n.
#pragma once

#include <cstdint>

#include "core/host_device.hpp"

namespace strida {

inline constexpr int64_t kLeafLength = 1024;

STRIDA_HD constexpr int64_t leaves_in_line(int64_t length) { return ceil_div(length, kLeafLength); }

// Step 4 for values that arrive one at a time.
template <class T, class Combine>
class PairwiseTree {
 public:
  STRIDA_HD void push(T value) {
    for (uint64_t carry = count_++; (carry & 1) != 0; carry >>= 1) {
      value = Combine{}(pending_[--depth_], value);
    }
    pending_[depth_++] = value;
  }

  // Needs at least one value.
  STRIDA_HD T total() const {
    T value = pending_[depth_ - 1];
    for (int level = depth_ - 2; level >= 0; --level) value = Combine{}(pending_[level], value);
    return value;
  }

 private:
  T pending_[64];
  uint64_t count_ = 0;
  int depth_ = 0;
};

}  // namespace strida
