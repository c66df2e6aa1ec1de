#include "ops/folds/reduce.hpp"

#include <cstdlib>
#include <utility>

namespace strida {
namespace {

using enum Operands::Tensor;

// Completes the result's shape, and returns the first output.
View check_results(FoldInputs& inputs) {
  const strida_reduce_options& options = inputs.arguments.options;
  const Shape& shape = inputs.x.shape;
  if (is_extreme(inputs.arguments.reduction.fold) && inputs.count == 0 && !inputs.where &&
      options.skipna == 0) {
    fail(STRIDA_ERROR_VALUE, "x",
         "expected at least one element to reduce, got an empty axis in shape %s",
         shape_text(shape.extent, shape.rank).chars);
  }
  Shape& reduced = inputs.result.shape;
  for (int axis = 0; axis < shape.rank; ++axis) {
    if (!inputs.reduces(axis) || options.keepdims != 0)
      reduced.extent[reduced.rank++] = inputs.reduces(axis) ? 1 : shape.extent[axis];
  }
  const View first = inputs.checked_result(0);
  for (int number = 1; number < std::ssize(inputs.arguments.outs); ++number)
    inputs.checked_result(number);
  return first;
}

DType accumulator_type(const ReduceProblem& problem) {
  const DType input = part_type(problem.input);
  const DType result = part_type(problem.result.dtype);
  if (is_extreme(problem.fold)) return input;
  if (!is_float(result)) return DType::kUInt64;
  if (is_spread(problem.fold)) return DType::kFloat64;
  if (problem.is_weighted())
    return float_accumulator(problem.operands.second_type, float_accumulator(input, result));
  // A float64 sum of integers is exact below 2^53, so the faster integer sum gives the same bits.
  const int64_t bits = 8 * size_of(input);
  const bool exact = problem.fold == Fold::kSum && !is_float(input) && bits < 53 &&
                     problem.count <= int64_t{1} << (53 - bits);
  return exact ? DType::kUInt64 : float_accumulator(input, result);
}

// The walk follows x's memory, so the input that is not broadcast should be x. The two change
// places only where that leaves the order of the fold as it is.
bool should_follow_y(const FoldInputs& inputs) {
  const View& x = inputs.x;
  const View& y = *inputs.second;
  int lines = 0;
  bool x_repeats = false;
  for (int axis = 0; axis < x.shape.rank; ++axis) {
    if (!inputs.reduces(axis)) {
      x_repeats = x_repeats || (x.stride[axis] == 0 && y.stride[axis] != 0);
    } else if (x.shape.extent[axis] > 1) {
      if (++lines > 1 || (x.stride[axis] < 0) != (y.stride[axis] < 0)) return false;
    }
  }
  return x_repeats;
}

void swap_variables(ReduceProblem& problem) {
  if (problem.result_count == 1) return;
  std::swap(problem.statistics[1], problem.statistics[2]);
  std::swap(problem.statistics[3], problem.statistics[4]);
}

// The reduced axes as a dense copy would merge them: wherever no kept axis lies between.
Axes<1> lines_of_dense_copy(const FoldInputs& inputs) {
  Axes<2> all;
  for (int axis = 0; axis < inputs.x.shape.rank; ++axis)
    all.push(
        {inputs.x.shape.extent[axis], {std::abs(inputs.x.stride[axis]), inputs.reduces(axis)}});
  sort_descending(all.axis, all.rank,
                  [](const Axis<2>& one) { return memory_rank(one.stride[0]); });
  Axes<1> lines;
  for (int axis = 0; axis < all.rank; ++axis) {
    if (all[axis].stride[1] == 0) continue;
    const bool merges = axis > 0 && all[axis - 1].stride[1] != 0;
    const int64_t outer = merges ? lines[--lines.rank].extent : 1;
    lines[lines.rank++] = {outer * all[axis].extent, {all[axis].stride[0]}};
  }
  if (lines.rank == 0) lines[lines.rank++] = {1, {}};
  return lines;
}

}  // namespace

ReduceProblem plan_reduce(const FoldArguments& arguments, Step step) {
  FoldInputs inputs(arguments, step);
  check_results(inputs);
  const Fold fold = arguments.reduction.fold;
  const bool follows_y = fold == Fold::kComoments && should_follow_y(inputs);
  if (follows_y) std::swap(inputs.x, *inputs.second);
  // Only floats can be NaN, so a count of others need not look at them.
  const bool ignores_x = fold == Fold::kCount && !is_float(inputs.x.dtype);
  if (ignores_x) {
    inputs.x = std::exchange(inputs.where, {}).value_or(inputs.x);
    inputs.is_byte_swapped = false;
  }

  ReduceProblem problem;
  Axes<Operands::kInputs>& reduced = problem.operands.reduced;
  const Shape& shape = inputs.x.shape;
  for (int axis = 0; axis < shape.rank; ++axis) {
    if (inputs.reduces(axis)) reduced.push({shape.extent[axis], inputs.strides(axis)});
  }
  Offsets<Operands::kInputs> start{};
  if (!inputs.is_byte_swapped) start = reduced.walk_forwards(kX);
  reduced.simplify(kX);
  problem.reduced = strides_of<Operands::kX>(reduced);
  problem.reduced.simplify(0);
  if (inputs.is_byte_swapped) problem.reduced = lines_of_dense_copy(inputs);
  inputs.bind(problem, start, arguments.options.keepdims != 0);
  problem.kept = strides_of<Operands::kX, Operands::kOut>(problem.operands.kept);

  if (follows_y) swap_variables(problem);
  if (ignores_x) {
    problem.fold = Fold::kSum;
    problem.statistics[0] = Statistic::kTotal;
    if (arguments.options.where == nullptr) problem.empty = std::exchange(problem.count, 0);
  }
  problem.accumulator = accumulator_type(problem);
  return problem;
}

Results results_of(const ReduceProblem& problem) {
  Results results;
  results.count = problem.result_count;
  for (int number = 0; number < results.count; ++number) {
    results.items[number] = problem.result;
    if (problem.statistics[number] == Statistic::kCount)
      results.items[number].dtype = DType::kInt64;
  }
  return results;
}

PositionProblem plan_position(const FoldArguments& arguments, Step step) {
  if (arguments.axis_count != STRIDA_ALL_AXES && arguments.axis_count != 1) {
    fail(STRIDA_ERROR_VALUE, "axis", "expected one axis or all of them, got %d axes",
         arguments.axis_count);
  }
  if (arguments.options.byte_swapped != 0)
    fail(STRIDA_ERROR_VALUE, "byte_swapped", "expected 0 in a search for a position");
  FoldInputs inputs(arguments, step);
  const View out = check_results(inputs);

  // The position's step rides in the place of a fifth tensor.
  constexpr int kPosition = Operands::kInputs;
  Axes<kPosition + 1> reduced;
  const Shape& shape = inputs.x.shape;
  int64_t position_step = inputs.count;
  for (int axis = 0; axis < shape.rank && position_step > 0; ++axis) {
    if (!inputs.reduces(axis)) continue;
    position_step /= shape.extent[axis];
    const auto strides = inputs.strides(axis);
    // Where nothing changes along an axis, its first element wins.
    if (strides[kX] != 0 || strides[kWhere] != 0)
      reduced.push({shape.extent[axis], {strides[kX], strides[kWhere], 0, 0, position_step}});
  }
  if (reduced.rank == 0) reduced[reduced.rank++] = {1, {0, 0, 0, 0, 1}};
  reduced.simplify(kX);

  PositionProblem problem;
  const auto moved = inputs.bind(problem.operands, {}, arguments.options.keepdims != 0);
  problem.result = inputs.result;
  problem.largest = arguments.reduction.fold == Fold::kMax;
  problem.input = inputs.x.dtype;
  problem.count = inputs.count;
  problem.x = advance(inputs.x.data, moved[kX]);
  problem.out = advance(out.data, moved[kOut]);
  problem.kept = strides_of<Operands::kX, Operands::kOut>(problem.operands.kept);
  problem.reduced = strides_of<Operands::kX, kPosition>(reduced);
  problem.operands.reduced =
      strides_of<Operands::kX, Operands::kWhere, Operands::kSecond, Operands::kTwin>(reduced);
  return problem;
}

}  // namespace strida
