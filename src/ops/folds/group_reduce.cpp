#include "ops/folds/group_reduce.hpp"

#include "ops/complex.hpp"

namespace strida {
namespace {

View checked_labels(const strida_tensor* labels, const View& x, int axis, Step step) {
  const View view = checked_view(labels, "labels", step);
  require_device(view, x.device, "labels");
  require_integer(view, "labels");
  require_shape(view, {1, {x.shape.extent[axis]}}, "labels");
  return view;
}

}  // namespace

GroupReduceProblem plan_group_reduce(const GroupReduceArguments& arguments, Step step) {
  strida_reduce_options options{};
  options.dtype = arguments.options.dtype;
  options.skipna = arguments.options.skipna;
  options.where = arguments.options.where;
  options.weights = arguments.options.weights;
  options.ddof = arguments.options.ddof;
  const FoldArguments common{group_reduction_of(arguments.reduction),
                             arguments.x,
                             nullptr,
                             &arguments.axis,
                             1,
                             {&arguments.out, 1},
                             options};
  FoldInputs inputs(common, step);
  const int axis = checked_axis(arguments.axis, inputs.x.shape.rank, "axis");
  const View labels = checked_labels(arguments.labels, inputs.x, axis, step);
  if (arguments.size < 0)
    fail(STRIDA_ERROR_VALUE, "size", "expected 0 or more groups, got %" PRId64, arguments.size);
  inputs.result.shape = inputs.x.shape;
  inputs.result.shape.extent[axis] = arguments.size;
  const View out = inputs.checked_result(0);
  require_apart(out, "out", labels, "labels");

  GroupReduceProblem problem;
  inputs.bind(problem, {}, true);
  problem.operands.reduced = {1, {{problem.count, inputs.strides(axis)}}};
  if (is_complex(problem.input)) add_axis_of_parts(problem);
  const DType output = problem.type_of(0);
  problem.accumulator = is_float(output) ? DType::kFloat64 : DType::kUInt64;
  problem.compensates =
      problem.is_weighted() || float_accumulator(problem.input, output) == DType::kFloat64;
  problem.size = arguments.size;
  problem.out_stride = out.stride[axis];
  problem.labels = labels.data;
  problem.label_type = labels.dtype;
  problem.label_stride = labels.stride[0];
  return problem;
}

}  // namespace strida
