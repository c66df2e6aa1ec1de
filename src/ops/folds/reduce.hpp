// The reductions of axes: their shapes, and the normal form that the back ends take.
#pragma once

#include "ops/folds/fold_problem.hpp"

namespace strida {

// Floats follow core/sum_order.hpp, with `reduced.inner()` as the line, whatever is absent.
//
//   Absent elements  count as +0 in sums, as 1 in a product, and as -inf in logsumexp. A result
//                    with nothing present is `empty`.
//   Weights          are converted to the accumulator.
//   A mean           divides, in the accumulator, by the exact count rounded to it, or by the
//                    weights' sum.
//   An extreme       has the input's type as its accumulator.
//   kCount           counts the present elements of a float x, and has `skipna`. A count of other
//                    types arrives as a sum of the mask, or with nothing to read.
struct ReduceProblem : FoldProblem {
  Axes<2> kept;  // strides of x and of the first output; axis for axis as the operands'
  // Strides of x (never negative), in memory order; rank >= 1. One of these axes may be several in
  // the operands, whose strides alone lead to the elements of a byte-swapped x.
  Axes<1> reduced;
};

// argmin and argmax. The result is int64: the lowest position among the best RankKey::for_position
// of the present elements, or -1 if there is none.
struct PositionProblem {
  Result result;
  bool largest;
  DType input;
  int64_t count;  // 0 if the axis is empty; all results are then -1
  const std::byte* x;
  std::byte* out;
  Axes<2> kept;  // as in ReduceProblem
  // x's stride, of any sign, and the position's step, which is positive. In memory order. Never
  // empty, and of rank 1 unless there is a single result.
  Axes<2> reduced;
  // It has no second input and no twin. Here its `reduced` is axis for axis as the one above.
  Operands operands;
};

ReduceProblem plan_reduce(const FoldArguments& arguments, Step step);
PositionProblem plan_position(const FoldArguments& arguments, Step step);
Results results_of(const ReduceProblem& problem);

}  // namespace strida
