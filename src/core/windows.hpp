// The order in which a moving window's elements are combined. Every back end follows it.
//
// Nothing is ever subtracted, so a result owes nothing to the elements outside its window. The
// results are cut into "tiles" of 64, or of one window if that is shorter, from the start of the
// axis. Each window of a tile has three parts:
//
//     head              core                              tail
//        <------------ | segment | segment | segment | ----->
//
//  1. The "tail" has one element for each result of the tile so far.
//  2. The "core" is as many whole "segments", each as long as a tile, as all the tile's windows
//     hold before their tails. A window of less than 128 has none. A segment is added in order. The
//     state of n segments is that of the first n / 2, joined to that of the next n / 2, and then to
//     the last one if n is odd.
//  3. The "head" is the rest. It is added backwards.
//
// The tail goes on from the core's state, and the result joins the head to it. So an element is
// added about three times, and the error grows with the logarithm of the window. Tiles do not
// depend on each other, and a thread or a lane can take any of them.
//
// The arithmetic is float64 with an exponent that has no bounds. A back end uses plain float64
// where that gives the same bits, and else makes a second try with the numbers of unbounded.hpp.
#pragma once

#include "core/folds/unbounded.hpp"

namespace strida {

inline constexpr int64_t kWindowTile = 64;

// The window of result i is the elements from i - before to i + after.
struct Windows {
  STRIDA_HD int64_t window() const { return before + after + 1; }

  // Where these parts start, for the tile whose first result is `first`.
  STRIDA_HD int64_t head_of(int64_t first) const { return first - before; }
  STRIDA_HD int64_t core_of(int64_t first) const { return tail_of(first) - segments * tile; }
  STRIDA_HD int64_t tail_of(int64_t first) const { return first + after; }

  // Of a tile's first result.
  STRIDA_HD int64_t head_length() const { return core_of(0) - head_of(0); }

  // An extreme needs no order, so it may have tiles of any length.
  void cut(int64_t longest_tile) {
    tile = window() < longest_tile ? window() : longest_tile;
    segments = window() / tile - 1;
  }

  int64_t length;  // of the axis
  int64_t before;
  int64_t after;
  int64_t tile;
  int64_t segments;  // in a core
};

// The steps from the states of single segments to those of cores. Calls step(half, is_odd), which
// must replace each state by itself joined to the one `half` later, and if `is_odd` to the single
// segment 2 * half later.
template <class Step>
void grow_cores(int64_t segments, Step step) {
  for (int shift = 62 - __builtin_clzll(segments); shift >= 0; --shift)
    step(segments >> (shift + 1), (segments >> shift & 1) != 0);
}

enum class WindowFold : uint8_t { kSum, kExtreme, kMoments };

struct WindowStatistic {
  WindowFold fold;
  Statistic statistic;
  bool is_minimum;
  int64_t least;  // with fewer present, the result is NaN
  double ddof;
};

// Of two numbers that are no NaN, with -0 below +0.
STRIDA_FORMULA double higher(double a, double b) {
  if (a == b) return bit_cast<double>(bit_cast<uint64_t>(a) & bit_cast<uint64_t>(b));
  return a > b ? a : b;
}

// `sum`, plus `term` unless x is NaN. The sign of a zero does not matter.
template <class Real>
STRIDA_FORMULA Real plus_if_present(Real x, Real sum, Real term) {
  return is_nan(x) ? sum : sum + term;
}

#include "core/folds/moving-inl.hpp"

}  // namespace strida
