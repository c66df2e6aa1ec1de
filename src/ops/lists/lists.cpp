#include "ops/lists/lists.hpp"

namespace strida {
namespace {

// Checks the rank-0 result of a pass over float tensors.
View checked_summary(const TensorList& list, const strida_tensor* out, const Result& result,
                     Step step) {
  list.require_each_dtype("a float type", is_float);
  const View view = checked_output(out, result, "out", step);
  list.require_apart_from(view, "out");
  return view;
}

DType checked_flat_dtype(const TensorList& list, const strida_tensor* flat, Argument argument,
                         strida_dtype asked) {
  if (is_unset(asked) && flat == nullptr) {
    if (list.size() == 0) {
      fail(STRIDA_ERROR_VALUE, "dtype", "expected `dtype` or `out` for an empty list, got neither");
    }
    const DType first = list[0].dtype;
    list.require_each_dtype(
        name_of(first), [=](DType dtype) { return dtype == first; },
        "; `dtype` or `out` lets float types mix");
    return first;
  }
  const DType flat_dtype =
      is_unset(asked) ? checked_dtype(flat->dtype, argument) : checked_dtype(asked, "dtype");
  if (is_float(flat_dtype)) {
    list.require_each_dtype("a float type", is_float, "; only float types are converted");
  } else {
    list.require_each_dtype(
        name_of(flat_dtype), [=](DType dtype) { return dtype == flat_dtype; },
        "; only float types are converted");
  }
  return flat_dtype;
}

}  // namespace

NonFiniteProblem plan_check_non_finite(const strida_tensor* tensors, size_t count,
                                       const strida_tensor* out,
                                       const strida_check_non_finite_options& options, Step step) {
  const TensorList list(tensors, count, out, step);
  const Result result{{}, DType::kInt32, list.device()};
  const View flag = checked_summary(list, out, result, step);
  NonFiniteProblem problem{result,          list, flag.data, options.scale != nullptr, nullptr,
                           DType::kFloat64, 1.0};
  if (!problem.scaled) return problem;

  const View scale = checked_view(options.scale, "scale", step);
  require_real(scale, "scale");
  if (scale.count != 1) {
    fail(STRIDA_ERROR_VALUE, "scale", "expected one number, got shape %s",
         shape_text(scale.shape.extent, scale.shape.rank).chars);
  }
  list.require_writable();
  problem.scale_dtype = scale.dtype;
  if (!scale.device.cuda) {
    if (step == Step::kRun) problem.host_scale = load_double(scale.data, scale.dtype);
  } else if (count > 0) {
    require_device(scale, list.device(), "scale");
    problem.device_scale = scale.data;
  }
  list.require_apart_from(scale, "scale");
  require_apart(flag, "out", scale, "scale");
  return problem;
}

NormProblem plan_global_norm(const strida_tensor* tensors, size_t count, const strida_tensor* out,
                             Step step) {
  const TensorList list(tensors, count, out, step);
  const Result result{
      {}, list.has(DType::kFloat64) ? DType::kFloat64 : DType::kFloat32, list.device()};
  return {result, list, checked_summary(list, out, result, step).data};
}

FlattenProblem plan_flatten(const strida_tensor* tensors, size_t count,
                            const strida_tensor* flat_tensor, bool into_tensors,
                            const strida_flatten_options& options, Step step) {
  if (options.order != STRIDA_ORDER_C && options.order != STRIDA_ORDER_F) {
    fail(STRIDA_ERROR_VALUE, "order", "expected C (0) or F (1), got %d", options.order);
  }
  const Argument argument = into_tensors ? "flat" : "out";
  const TensorList list(tensors, count, flat_tensor, step);
  const bool given = into_tensors || step == Step::kRun;
  View flat;
  if (given) flat = checked_view(flat_tensor, argument, step);
  const Result result{{1, {list.total_count()}},
                      checked_flat_dtype(list, flat_tensor, argument, options.dtype),
                      list.device()};
  if (!given) flat = dense_view(result.shape, result.dtype, result.device, argument);
  require_device(flat, result.device, argument);
  require_dtype(flat, result.dtype, argument);
  require_shape(flat, result.shape, argument);
  if (into_tensors) {
    list.require_writable();
  } else {
    require_writable(flat, argument);
  }
  list.require_apart_from(flat, argument);
  return {result, list, flat.data, flat.stride[0], options.order == STRIDA_ORDER_F, into_tensors};
}

CopyProblem FlattenProblem::piece(int64_t item, int64_t start) const {
  const View view = tensors[item];
  const int own = into_tensors ? CopyProblem::kTo : CopyProblem::kFrom;
  CopyProblem copy;
  copy.count = view.count;
  int64_t flat_step = 1;
  for (int fastest = 0; fastest < view.shape.rank; ++fastest) {
    const int axis = first_axis_fastest ? fastest : view.shape.rank - 1 - fastest;
    Axis<2> next{view.shape.extent[axis], {}};
    next.stride[own] = view.stride[axis];
    next.stride[1 - own] = next.extent > 1 && view.count != 0 ? flat_step * flat_stride : 0;
    copy.axes.push(next);
    flat_step *= next.extent;
  }
  const Offsets<2> moved = copy.axes.walk_forwards(CopyProblem::kTo);
  copy.axes.simplify(CopyProblem::kTo);

  std::byte* in_flat = view.count == 0 ? nullptr : advance(flat, start * flat_stride);
  copy.from = advance(into_tensors ? in_flat : view.data, moved[CopyProblem::kFrom]);
  copy.to = advance(into_tensors ? view.data : in_flat, moved[CopyProblem::kTo]);
  copy.from_dtype = into_tensors ? result.dtype : view.dtype;
  copy.to_dtype = into_tensors ? view.dtype : result.dtype;
  return copy;
}

}  // namespace strida
