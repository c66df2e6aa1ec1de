#include "ops/folds/group_reduce.hpp"

#include "ops/complex.hpp"

namespace strida {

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
  const View labels = checked_labels(arguments.labels, arguments.size, inputs.x, axis, step);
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
  problem.labels = labels_of(labels, arguments.size);
  problem.size = arguments.size;
  problem.out_stride = out.stride[axis];
  return problem;
}

}  // namespace strida
