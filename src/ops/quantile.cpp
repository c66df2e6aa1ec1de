#include "ops/quantile.hpp"

#include <algorithm>

namespace strida {
namespace {

using enum QuantileProblem::Tensor;

View checked_q(const double* q, int64_t given_count) {
  if (given_count < STRIDA_ONE_QUANTILE) {
    fail(STRIDA_ERROR_VALUE, "q", "expected a count of 0 or more, got %" PRId64, given_count);
  }
  const int64_t count = given_count == STRIDA_ONE_QUANTILE ? 1 : given_count;
  View view = dense_view({1, {count}}, DType::kFloat64, {}, "q");
  if (count == 0) return view;
  if (q == nullptr || reinterpret_cast<uintptr_t>(q) % alignof(double) != 0) {
    fail(STRIDA_ERROR_VALUE, "q", "expected %" PRId64 " numbers, got a %s pointer", count,
         q == nullptr ? "null" : "misaligned");
  }
  for (int64_t index = 0; index < count; ++index) {
    if (q[index] >= 0 && q[index] <= 1) continue;
    fail(STRIDA_ERROR_VALUE, {"q", given_count == STRIDA_ONE_QUANTILE ? -1 : index},
         "expected a number from 0 to 1, got %.17g", q[index]);
  }
  view.data = reinterpret_cast<std::byte*>(const_cast<double*>(q));
  return view;
}

// With keepdims, a reduced axis gets `reduced_extent`.
Shape result_shape(const QuantileArguments& arguments, const Shape& x, unsigned axis_set,
                   int64_t reduced_extent) {
  Shape shape;
  if (arguments.q_count != STRIDA_ONE_QUANTILE) shape.extent[shape.rank++] = arguments.q_count;
  for (int axis = 0; axis < x.rank; ++axis) {
    const bool is_reduced = (axis_set >> axis & 1) != 0;
    if (is_reduced && arguments.options.keepdims == 0) continue;
    if (shape.rank == kMaxRank) {
      fail(STRIDA_ERROR_VALUE, "q", "expected a result of rank %d at most, got an axis more for q",
           kMaxRank);
    }
    shape.extent[shape.rank++] = is_reduced ? reduced_extent : x.extent[axis];
  }
  return shape;
}

// Adds an innermost axis, and keeps the order of the walk.
void extend_walk(Axes<2>& axes, Axis<2> next) {
  if (axes.rank > 0 && continues(axes.inner().stride[kX], next.stride[kX], next.extent) &&
      continues(axes.inner().stride[kWhere], next.stride[kWhere], next.extent)) {
    next.extent *= axes.remove(axes.rank - 1).extent;
  }
  axes.push(next);
}

void bind_views(QuantileProblem& problem, const QuantileArguments& arguments, unsigned axis_set,
                const View& x, const View& where, const View& out) {
  int out_axis = arguments.q_count == STRIDA_ONE_QUANTILE ? 0 : 1;
  problem.q_stride = out_axis == 0 ? 0 : out.stride[0];
  Axes<3> slices;
  for (int axis = 0; axis < x.shape.rank; ++axis) {
    const int64_t extent = x.shape.extent[axis];
    if ((axis_set >> axis & 1) == 0) {
      slices.push({extent, {x.stride[axis], where.stride[axis], out.stride[out_axis++]}});
      continue;
    }
    extend_walk(problem.by_position, {extent, {x.stride[axis], where.stride[axis]}});
    if (arguments.options.keepdims != 0) ++out_axis;
  }
  problem.lay_out(slices, x.data, where.data, out.data);
}

// Checks all but x and the axes, and fills in the problem. Returns out.
View plan_slices(QuantileProblem& problem, const QuantileArguments& arguments, const View& x,
                 unsigned axis_set, int64_t reduced_extent, Step step) {
  const strida_quantile_options& options = arguments.options;
  const View q = checked_q(arguments.q, arguments.q_count);
  problem.input = x.dtype;
  problem.method = checked_quantile_method(options.method);
  problem.skipna = options.skipna != 0;
  problem.has_where = options.where != nullptr;
  problem.q = arguments.q;
  problem.q_count = q.count;
  const View where = problem.has_where ? checked_where(options.where, x, step) : View{};

  const bool widens = interpolates(problem.method) && !is_float(x.dtype);
  problem.result = {result_shape(arguments, x.shape, axis_set, reduced_extent),
                    widens ? DType::kFloat64 : x.dtype, x.device};
  const View out = checked_output(arguments.out, problem.result, "out", step);
  require_apart(out, "out", x, "x");
  if (problem.has_where) require_apart(out, "out", where, "where");
  if (!x.device.cuda) require_apart(out, "out", q, "q");
  bind_views(problem, arguments, axis_set, x, where, out);
  return out;
}

}  // namespace

QuantileMethod checked_quantile_method(int32_t method) {
  if (method < STRIDA_QUANTILE_LINEAR || method > STRIDA_QUANTILE_NORMAL_UNBIASED) {
    fail(STRIDA_ERROR_VALUE, "method", "expected a STRIDA_QUANTILE constant, got %d", method);
  }
  return static_cast<QuantileMethod>(method);
}

void QuantileProblem::lay_out(const Axes<3>& kept, std::byte* first_x, std::byte* first_where,
                              std::byte* first_out) {
  if (by_position.rank == 0) by_position[by_position.rank++] = {1, {}};
  length = by_position.count();
  by_address = by_position;
  lowest_address = by_address.walk_forwards(kX);
  by_address.simplify(kX);

  slices = kept;
  const Offsets<3> moved = slices.walk_forwards(kX);
  slices.simplify(kX);
  x = advance(first_x, moved[kX]);
  where = advance(first_where, moved[kWhere]);
  out = advance(first_out, moved[kOut]);
}

int64_t QuantileProblem::slices_within(int64_t bytes) const {
  const int64_t apart = slices.inner().stride[kX];
  const int64_t step = by_address.inner().stride[kX];
  if (apart == 0 || apart >= step) return 1;
  return std::min(ceil_div(std::min(bytes, step), apart), slices.count());
}

QuantileProblem plan_quantile(const QuantileArguments& arguments, Step step) {
  const View x = checked_view(arguments.x, "x", step);
  require_real(x, "x");
  const unsigned axis_set = checked_axis_set(arguments.axes, arguments.axis_count, x.shape.rank);
  require_unused(arguments.options.reserved, "options");

  QuantileProblem problem;
  plan_slices(problem, arguments, x, axis_set, 1, step);
  if (problem.length == 0 && !problem.has_where && !problem.skipna) {
    fail(STRIDA_ERROR_VALUE, "x",
         "expected at least one element to reduce, got an empty axis in shape %s",
         shape_text(x.shape.extent, x.shape.rank).chars);
  }
  return problem;
}

GroupQuantileProblem plan_group_quantile(const GroupQuantileArguments& arguments, Step step) {
  const View x = checked_view(arguments.x, "x", step);
  require_real(x, "x");
  const int axis = checked_axis(arguments.axis, x.shape.rank, "axis");
  const View labels = checked_labels(arguments.labels, arguments.size, x, axis, step);

  const strida_group_quantile_options& given = arguments.options;
  const strida_quantile_options options{sizeof options, given.method, 1,
                                        given.where,    given.skipna, 0};
  GroupQuantileProblem problem;
  const View out = plan_slices(
      problem, {arguments.x, arguments.q, arguments.q_count, nullptr, 0, arguments.out, options}, x,
      1U << axis, arguments.size, step);
  require_apart(out, "out", labels, "labels");
  problem.labels = labels_of(labels, arguments.size);
  problem.group_stride = out.stride[axis + out.shape.rank - x.shape.rank];
  return problem;
}

}  // namespace strida
