// The folds. Each is written once, as formulas (core/formulas.hpp), for scalars, vectors and CUDA.
// The back ends' drivers only decide who visits which element, in the order of core/sum_order.hpp.
//
//   State                  any number of Reals
//   identity()             a state that changes no other
//   combine(a, b)          two states as one
//
// There are three ways from a leaf's elements to its state.
//
// 1. By halves, from of_element(element). finish(state) gives the result.
// 2. In two passes, while the leaf is in registers or in a cache. The first finds an "anchor": for
//    logsumexp, the maximum. The second adds term(element, anchor) by halves, and of_leaf(anchor,
//    sum) makes the state. finish(state) gives the result.
// 3. A "tally" has one or two inputs, and adds a few sums in one pass. The first sum counts or
//    weighs the present elements.
//
//      kAnchors                          how many inputs are measured from an anchor
//      kIsWeighted                       whether the second input is weights
//      terms(weight, values)             one term for each sum. An absent element has a weight
//                                        and values of +0; otherwise a missing weight is 1
//      of_leaf(anchors, sums)            the state
//      better_anchors(anchors, sums, _)  if they differ, the leaf is added again from them
//      result(state, statistic, ddof)
//      is_in_doubt(state, _)             whether the results may have left the range on the way
//
//    The anchors are anchor_of(the first present element). "First" is in the order of the tree: it
//    is what a fold by halves leaves if element i gives way to i + h only when it is absent. That
//    is element 0 if that is present, and else the lowest index with its ten bits reversed.
//
// Results that are in doubt get a "second try": the same tally in the same order, but with the
// numbers of unbounded.hpp, and with 64-bit integers read exactly.
#pragma once

#include "core/formulas.hpp"

namespace strida {

enum class Tally : uint8_t { kSum, kWeightedSum, kMoments, kWeightedMoments, kComoments };

// Calls visit.template operator()<the tally>().
template <class Visit>
auto with_tally(Tally tally, Visit visit) {
  switch (tally) {
    case Tally::kSum:
      return visit.template operator()<Tally::kSum>();
    case Tally::kWeightedSum:
      return visit.template operator()<Tally::kWeightedSum>();
    case Tally::kMoments:
      return visit.template operator()<Tally::kMoments>();
    case Tally::kWeightedMoments:
      return visit.template operator()<Tally::kWeightedMoments>();
    case Tally::kComoments:
      break;
  }
  return visit.template operator()<Tally::kComoments>();
}

enum class Statistic : uint8_t {
  kTotal,  // a sum, or the only result of a fold that is no tally
  kCount,
  kMean,
  kMeanOfY,
  kVariance,
  kVarianceOfY,
  kStandardDeviation,
  kCovariance,
  kCorrelation
};

// What a call may lose before a tally goes over its elements again.
struct Tolerance {
  double cancellation;  // the factor by which centring may shrink a leaf's squares
  double least_sum;     // a weighted sum below this may have lost digits to underflow
  double least_weight;  // with less weight than this, so may a mean of 0
  bool divides;         // by the weight
  bool x_is_rounded;    // it has 64-bit integers, which float64 does not hold
  bool y_is_rounded;
  // Otherwise a NaN comes from the data, and a second try would only find it again.
  bool may_have_overflowed = true;
};

// Each round gains some 48 bits on an anchor, of the 2098 that float64 spans.
inline constexpr int kMostAnchorRounds = 48;

template <class Real, int kCount>
struct Reals {
  static constexpr int kSize = kCount;
  Real at[kCount];
};

template <class Real>
struct Pair {
  Real x;
  Real y;
};

// A loop over a tally's few numbers, which stay in registers only if it is unrolled.
// NOLINTBEGIN(bugprone-macro-parentheses): GCC unrolls only a plain condition.
#ifdef __CUDACC__
#define STRIDA_EACH(index, count) for (int index = 0; index < count; ++index)
#else
#define STRIDA_EACH(index, count) \
  _Pragma("GCC unroll 8") for (int index = 0; index < count; ++index)
#endif
// NOLINTEND(bugprone-macro-parentheses)

// The operations on conditions, which the CPU's kernels define again for masks.
STRIDA_FORMULA bool both(bool a, bool b) { return a && b; }
STRIDA_FORMULA bool either(bool a, bool b) { return a || b; }

// Of magnitudes. Where one is NaN, the result does not matter.
template <class Real>
STRIDA_FORMULA Real lesser(Real a, Real b) {
  return a < b ? a : b;
}

#include "core/folds/folds-inl.hpp"

}  // namespace strida
