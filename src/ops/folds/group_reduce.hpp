// group_reduce: its checks, the order of its sums, and the normal form that the back ends take.
//
// Labels can lie anywhere, so a group's floats are added in an order of their own. It depends on
// the labels and on `size` alone:
//
//  1. The axis is cut into "segments" of segment_length(size) positions.
//  2. A group's present elements in one segment are its leaf. They are added by ascending position,
//     as RunningTally does in core/folds, in float64.
//  3. The states of all segments are joined in pairs, as leaves are in core/sum_order.hpp.
//  4. The result is made in float64, and rounded once.
//
// A second try takes the whole axis as one segment, and always compensates.
#pragma once

#include <bit>

#include "ops/folds/fold_problem.hpp"
#include "ops/labels.hpp"

namespace strida {

// Long enough that the segments' totals are few beside the elements.
constexpr int64_t segment_length(int64_t size) {
  const int64_t bounded = size < 64 ? 64 : (size < int64_t{1} << 58 ? size : int64_t{1} << 58);
  return 16 * static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(bounded)));
}

// Complex numbers have become real ones, with their parts as one more kept axis. `count` is the
// length of the labelled axis, and the accumulator is kFloat64 for a float result.
struct GroupReduceProblem : FoldProblem {
  // On the labelled axis, of any sign.
  const Offsets<Operands::kInputs>& step() const { return operands.reduced[0].stride; }

  bool compensates;  // unless there are no weights, and float32 holds the input and the result
  int64_t size;
  int64_t out_stride;
  Labels labels;
};

struct GroupReduceArguments {
  strida_reduction reduction;
  const strida_tensor* x;
  const strida_tensor* labels;
  int64_t size;
  int32_t axis;
  const strida_tensor* out;
  strida_group_reduce_options options;
};

GroupReduceProblem plan_group_reduce(const GroupReduceArguments& arguments, Step step);

}  // namespace strida
