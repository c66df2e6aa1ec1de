#include "ops/folds/fold_problem.hpp"

#include <algorithm>
#include <bit>

namespace strida {
namespace {

using enum Operands::Tensor;

bool is_rounded_in_float64(DType type) { return is_integer(type) && size_of(type) == 8; }

void check_options(const Reduction& reduction, const strida_reduce_options& options) {
  require_unused(options.reserved, "options");
  require_unused(options.also_reserved, "options");
  const bool is_weighted = options.weights != nullptr;
  if (is_weighted && !reduction.takes(Reduction::kWeights))
    fail(STRIDA_ERROR_VALUE, "weights",
         "expected none, since only sum, mean, var and std take them");
  if (options.ddof == 0) return;
  if (!reduction.takes(Reduction::kDdof) || is_weighted) {
    fail(STRIDA_ERROR_VALUE, "ddof", "expected 0 except in a variance without weights, got %g",
         options.ddof);
  }
  if (!(options.ddof > 0))
    fail(STRIDA_ERROR_VALUE, "ddof", "expected a number of 0 or more, got %g", options.ddof);
}

Shape common_shape(const Shape& x, const Shape& y) {
  const auto& [shorter, longer] =
      std::minmax(x, y, [](auto& a, auto& b) { return a.rank < b.rank; });
  Shape common = longer;
  for (int axis = 0; axis < shorter.rank; ++axis) {
    int64_t& extent = common.extent[axis + longer.rank - shorter.rank];
    if (extent == 1) extent = shorter.extent[axis];
    if (shorter.extent[axis] == 1 || shorter.extent[axis] == extent) continue;
    fail(STRIDA_ERROR_VALUE, "y", "expected a shape that broadcasts against %s, got %s",
         shape_text(x.extent, x.rank).chars, shape_text(y.extent, y.rank).chars);
  }
  return common;
}

}  // namespace

Tally FoldProblem::tally() const {
  if (fold == Fold::kComoments) return Tally::kComoments;
  if (fold == Fold::kMoments) return is_weighted() ? Tally::kWeightedMoments : Tally::kMoments;
  return is_weighted() ? Tally::kWeightedSum : Tally::kSum;
}

Tolerance FoldProblem::tolerance() const {
  const bool is_single = accumulator == DType::kFloat32;
  const auto elements = static_cast<double>(count);
  // Normal data cancels by less than 32, and a leaf without weights by at most its length.
  return {.cancellation = type_of(result_count - 1) == DType::kFloat64 ? 32 : 0x1p16,
          .least_sum = elements * (is_single ? 0x1p-126 : 0x1p-1022),
          .least_weight = elements * (is_single ? 0x1p-24 : 0x1p-53),
          .divides = is_mean(),
          .x_is_rounded = is_rounded_in_float64(input),
          .y_is_rounded = fold == Fold::kComoments && is_rounded_in_float64(operands.second_type)};
}

bool FoldProblem::may_need_second_try() const {
  if (is_spread(fold)) {
    return is_weighted() || size_of(input) == 8 ||
           (operands.has_second && size_of(operands.second_type) == 8);
  }
  if (fold != Fold::kSum || !is_float(accumulator)) return false;
  return is_weighted() || (is_float(input) && exponent_bias(input) == exponent_bias(accumulator));
}

FoldInputs::FoldInputs(const FoldArguments& given, Step step)
    : arguments(given),
      x(checked_view(given.x, "x", step)),
      is_weighted(given.options.weights != nullptr),
      is_byte_swapped(given.options.byte_swapped != 0),
      step_(step) {
  const Reduction& reduction = arguments.reduction;
  const strida_reduce_options& options = arguments.options;
  const bool is_pair = reduction.input == Reduction::kPairsOfReals;
  if (is_pair) read_pair();
  axis_set_ = checked_axis_set(arguments.axes, arguments.axis_count, x.shape.rank);
  if (reduction.input == Reduction::kRealsOrComplex) {
    require_addable(x, "x");
  } else {
    (reduction.input == Reduction::kFloats ? require_float : require_real)(x, "x");
  }
  check_options(reduction, options);
  if (is_byte_swapped && (is_pair || x.device.cuda || size_of(x.dtype) == 1)) {
    fail(STRIDA_ERROR_VALUE, "byte_swapped",
         "expected 0 except for a single input in host memory, of 16 bits or more");
  }
  if (options.where != nullptr) where = checked_where(options.where, x, step);
  if (is_weighted) read_weights();

  const bool may_be_nan = is_float(part_type(x.dtype)) || (is_pair && is_float(second->dtype));
  skipna = may_be_nan && (options.skipna != 0 || reduction.fold == Fold::kCount);
  const DType deciding = is_pair ? wider_input(x.dtype, second->dtype) : x.dtype;
  result.dtype = result_type(reduction, deciding, options.dtype, is_weighted);
  result.device = x.device;
  for (int axis = 0; axis < x.shape.rank; ++axis) count *= reduces(axis) ? x.shape.extent[axis] : 1;
}

void FoldInputs::read_pair() {
  const View y = checked_view(arguments.y, "y", step_);
  require_real(y, "y");
  const View common = dense_view(common_shape(x.shape, y.shape), DType::kFloat64, x.device, "y");
  x = checked_broadcast(arguments.x, common, "x", step_);
  second = checked_broadcast(arguments.y, common, "y", step_);
}

void FoldInputs::read_weights() {
  const View given = checked_view(arguments.options.weights, "weights", step_);
  require_real(given, "weights");
  if (given.shape.rank != 1 || arguments.axis_count != 1) {
    second = checked_broadcast(arguments.options.weights, x, "weights", step_);
    return;
  }
  require_device(given, x.device, "weights");
  const int axis = std::countr_zero(axis_set_);
  if (given.count != x.shape.extent[axis]) {
    fail(STRIDA_ERROR_VALUE, "weights",
         "expected a vector of %" PRId64 ", one for each place on axis %d, got %" PRId64
         "; weights for another axis need x's rank",
         x.shape.extent[axis], axis, given.count);
  }
  second = {given.data, given.dtype, x.device, x.count, x.shape, {}};
  if (x.count > 0) second->stride[axis] = given.stride[0];
}

Offsets<Operands::kInputs> FoldInputs::strides(int axis) const {
  return {x.stride[axis], where ? where->stride[axis] : 0, second ? second->stride[axis] : 0,
          skipna && is_complex(x.dtype) ? x.stride[axis] : 0};
}

View FoldInputs::checked_result(int number) {
  const auto results = arguments.reduction.results;
  const char* const name = results[number].name;
  const DType type = results[number].statistic == Statistic::kCount ? DType::kInt64 : result.dtype;
  const View view =
      checked_output(arguments.outs[number], {result.shape, type, x.device}, name, step_);
  // Broadcasting to an empty shape hides a tensor's strides.
  const auto require_apart_from = [&](const strida_tensor* input, const char* input_name) {
    if (input != nullptr) require_apart(view, name, view_of(*input, step_), input_name);
  };
  if (arguments.y == nullptr) require_apart(view, name, x, "x");
  if (arguments.y != nullptr) require_apart_from(arguments.x, "x");
  require_apart_from(arguments.y, "y");
  require_apart_from(arguments.options.where, "where");
  require_apart_from(arguments.options.weights, "weights");
  for (int earlier = 0; earlier < number; ++earlier)
    require_apart(view, name, outs_[earlier], results[earlier].name);
  return outs_[out_count_++] = view;
}

Offsets<Operands::kTensors> FoldInputs::bind(Operands& operands, Offsets<Operands::kInputs> start,
                                             bool keeps_axes) const {
  for (int axis = 0, out_axis = 0; axis < x.shape.rank; ++axis) {
    if (!reduces(axis)) {
      Axis<Operands::kTensors> kept{x.shape.extent[axis], {}};
      std::copy_n(strides(axis).values, Operands::kInputs, kept.stride.values);
      for (int out = 0; out < out_count_; ++out)
        kept.stride[kOut + out] = outs_[out].stride[out_axis];
      operands.kept.push(kept);
    }
    if (!reduces(axis) || keeps_axes) ++out_axis;
  }
  auto moved = operands.kept.walk_forwards(kX);
  for (int input = 0; input < Operands::kInputs; ++input) moved[input] += start[input];
  operands.kept.simplify(kX);
  operands.skipna = skipna;
  operands.has_where = where.has_value();
  operands.has_second = second.has_value();
  operands.is_byte_swapped = is_byte_swapped;
  if (where) operands.where = advance(where->data, moved[kWhere]);
  if (second) {
    operands.second = advance(second->data, moved[kSecond]);
    operands.second_type = second->dtype;
  }
  return moved;
}

void FoldInputs::bind(FoldProblem& problem, Offsets<Operands::kInputs> start,
                      bool keeps_axes) const {
  const auto moved = bind(problem.operands, start, keeps_axes);
  problem.result = result;
  problem.fold = arguments.reduction.fold;
  problem.input = x.dtype;
  problem.count = count;
  problem.ddof = arguments.options.ddof;
  problem.x = advance(x.data, moved[kX]);
  problem.result_count = out_count_;
  for (int number = 0; number < out_count_; ++number) {
    problem.statistics[number] = arguments.reduction.results[number].statistic;
    problem.outs[number] = advance(outs_[number].data, moved[kOut + number]);
  }
  problem.empty = empty_total(problem.fold, part_type(result.dtype), problem.is_mean());
}

}  // namespace strida
