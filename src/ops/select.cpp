#include "ops/select.hpp"

#include <algorithm>
#include <array>

namespace strida {
namespace {

Shape without_axis(const Shape& shape, int axis) {
  Shape rest;
  for (int other = 0; other < shape.rank; ++other) {
    if (other != axis) rest.extent[rest.rank++] = shape.extent[other];
  }
  return rest;
}

// By Filters::Tensor, and null for those that the call lacks. A view of x's rank has the axis; any
// other lacks it.
using Views = std::array<const View*, Filters::kTensors>;

template <int N>
Offsets<N> strides_on(const Views& views, int axis, int x_axis) {
  Offsets<N> strides{};
  for (int tensor = 0; tensor < N; ++tensor) {
    const View* view = views[tensor];
    if (view == nullptr) continue;
    if (view->shape.rank == views[Filters::kX]->shape.rank) {
      strides[tensor] = view->stride[x_axis];
    } else if (x_axis != axis) {
      strides[tensor] = view->stride[x_axis > axis ? x_axis - 1 : x_axis];
    }
  }
  return strides;
}

template <int N>
void bind_rows(Axes<N>& rows, const Views& views, int axis) {
  const Shape& shape = views[Filters::kX]->shape;
  for (int other = 0; other < shape.rank; ++other) {
    if (other != axis) rows.push({shape.extent[other], strides_on<N>(views, axis, other)});
  }
  rows.simplify(Filters::kX);
}

std::byte* data_of(const View* view) { return view != nullptr ? view->data : nullptr; }
DType integer_type_of(const View* view) { return view != nullptr ? view->dtype : DType::kInt64; }

// Fills in what all three operators share.
void bind_views(SelectProblem& problem, const Views& views, int axis) {
  using enum Filters::Tensor;
  bind_rows(problem.rows, views, axis);
  problem.length = views[kX]->shape.extent[axis];
  problem.stride = strides_on<3>(views, axis, axis);
  problem.x = views[kX]->data;
  problem.values = views[kValues]->data;
  problem.indices = data_of(views[kIndices]);
  problem.index_dtype = integer_type_of(views[kIndices]);
  problem.has_lengths = views[kLengths] != nullptr;
  problem.lengths = data_of(views[kLengths]);
  problem.lengths_dtype = integer_type_of(views[kLengths]);
}

void bind_filters(SelectProblem& problem, const Views& views, int axis, bool skipna) {
  using enum Filters::Tensor;
  if (const int64_t winners = std::min(problem.k, problem.length);
      winners > Filters::kMostWinners) {
    fail(STRIDA_ERROR_VALUE, "k",
         "expected at most %" PRId64 " winners from a row that is filtered or merged, got %" PRId64,
         Filters::kMostWinners, winners);
  }
  Filters& filters = problem.filters;
  filters.has_where = views[kWhere] != nullptr;
  filters.has_bitmask = views[kBitmask] != nullptr;
  filters.has_ids = views[kIds] != nullptr;
  filters.skipna = skipna;
  filters.ids_dtype = integer_type_of(views[kIds]);
  filters.where = data_of(views[kWhere]);
  filters.bitmask = data_of(views[kBitmask]);
  filters.ids = data_of(views[kIds]);
  filters.stride = strides_on<Filters::kTensors>(views, axis, axis);
  bind_rows(filters.rows, views, axis);
}

// No destination may overlap another tensor. The caller names the second destination.
void require_all_apart(const Views& views, const char* indices) {
  const char* const names[] = {"x", "values", indices, "lengths", "where", "bitmask", "x_ids"};
  for (int other = 0; other < Filters::kTensors; ++other) {
    for (const int written : {Filters::kValues, Filters::kIndices}) {
      const bool is_pair = other != written && other != Filters::kIndices;
      if (!is_pair || views[other] == nullptr) continue;
      require_apart(*views[written], names[written], *views[other], names[other]);
    }
  }
}

DType checked_index_dtype(strida_dtype asked, const strida_tensor* indices, int64_t length) {
  const bool from_tensor = is_unset(asked);
  if (from_tensor && indices == nullptr) return DType::kInt64;
  const Argument argument = from_tensor ? "indices" : "index_dtype";
  const DType dtype = checked_dtype(from_tensor ? indices->dtype : asked, argument);
  if (dtype != DType::kInt64 && dtype != DType::kInt32) {
    fail(STRIDA_ERROR_TYPE, argument, "expected int64 or int32, got %s", name_of(dtype));
  }
  if (dtype == DType::kInt32 && length - 1 > INT32_MAX) {
    fail(STRIDA_ERROR_VALUE, argument,
         "expected int64 for an axis of %" PRId64 " elements, got int32", length);
  }
  return dtype;
}

void require_k(int64_t k, int64_t least) {
  if (k >= least) return;
  fail(STRIDA_ERROR_VALUE, "k", "expected %" PRId64 " or more, got %" PRId64 "%s", least, k,
       k < 0 ? "; choose the direction with `largest`, not with k's sign" : " (k counts from 1)");
}

void require_first_id(const strida_topk_update_options& options, int64_t length) {
  const int64_t first = options.first_id;
  if (first != 0 && options.x_ids != nullptr) {
    fail(STRIDA_ERROR_VALUE, "first_id", "expected 0 together with x_ids, got %" PRId64, first);
  }
  const int64_t most = INT64_MAX - std::max<int64_t>(length - 1, 0);
  if (first >= 0 && first <= most) return;
  fail(STRIDA_ERROR_VALUE, "first_id",
       "expected 0 to %" PRId64 " for rows of %" PRId64 " elements, got %" PRId64, most, length,
       first);
}

}  // namespace

Axes<2> TopkUpdateProblem::ids_to_check(bool with_where) const {
  Axes<2> axes;
  for (int axis = 0; axis <= filters.rows.rank; ++axis) {
    const auto [extent, strides] = axis < filters.rows.rank
                                       ? filters.rows[axis]
                                       : Axis<Filters::kTensors>{length, filters.stride};
    const Offsets<2> steps{strides[Filters::kIds], with_where ? strides[Filters::kWhere] : 0};
    if (steps[0] != 0 || steps[1] != 0) axes.push({extent, steps});
  }
  axes.simplify(0);
  return axes;
}

SelectProblem plan_topk(const strida_tensor* x_tensor, int64_t k, int32_t given_axis,
                        const strida_tensor* values_tensor, const strida_tensor* indices_tensor,
                        const strida_topk_options& options, Step step) {
  const View x = checked_view(x_tensor, "x", step);
  require_real(x, "x");
  const int axis = checked_axis(given_axis, x.shape.rank, "axis");
  require_k(k, 0);
  require_unused(options.reserved, "options");
  require_unused(options.also_reserved, "options");

  SelectProblem problem;
  problem.selection = options.unsorted != 0 ? Selection::kUnsorted : Selection::kSorted;
  problem.largest = options.smallest == 0;
  problem.k = std::min(k, x.shape.extent[axis]);
  problem.result = {x.shape, x.dtype, x.device};
  problem.result.shape.extent[axis] = problem.k;

  Result index_result = problem.result;
  index_result.dtype =
      checked_index_dtype(options.index_dtype, indices_tensor, x.shape.extent[axis]);
  const View values = checked_output(values_tensor, problem.result, "values", step);
  const View indices = checked_output(indices_tensor, index_result, "indices", step);
  Views views{&x, &values, &indices};
  View lengths;
  if (options.lengths != nullptr) {
    views[Filters::kLengths] = &(lengths = checked_view(options.lengths, "lengths", step));
    require_integer(lengths, "lengths");
    require_device(lengths, x.device, "lengths");
    require_shape(lengths, without_axis(x.shape, axis), "lengths");
  }
  View where;
  if (options.where != nullptr) {
    views[Filters::kWhere] = &(where = checked_where(options.where, x, step));
  }
  View bitmask;
  if (options.bitmask != nullptr) {
    if (axis != x.shape.rank - 1) {
      fail(STRIDA_ERROR_VALUE, "bitmask", "expected the last axis, got axis %d of rank %d", axis,
           x.shape.rank);
    }
    views[Filters::kBitmask] = &(bitmask = checked_bitmask(options.bitmask, x, step));
  }
  require_all_apart(views, "indices");
  bind_views(problem, views, axis);
  const bool skipna = options.skipna != 0 && is_float(x.dtype);
  if (options.where != nullptr || options.bitmask != nullptr || skipna) {
    bind_filters(problem, views, axis, skipna);
  }
  return problem;
}

TopkUpdateProblem plan_topk_update(const strida_tensor* values_tensor,
                                   const strida_tensor* ids_tensor, const strida_tensor* x_tensor,
                                   const strida_topk_update_options& options, Step step) {
  const View x = checked_view(x_tensor, "x", step);
  require_real(x, "x");
  if (x.shape.rank == 0) fail(STRIDA_ERROR_VALUE, "x", "expected a rank of 1 or more, got 0");
  const int axis = x.shape.rank - 1;
  require_first_id(options, x.shape.extent[axis]);

  const auto checked_state = [&](const strida_tensor* tensor, DType dtype, Argument argument) {
    const View view = checked_view(tensor, argument, step);
    require_device(view, x.device, argument);
    require_dtype(view, dtype, argument);
    return view;
  };
  const View values = checked_state(values_tensor, x.dtype, "values");
  const View ids = checked_state(ids_tensor, DType::kInt64, "ids");
  TopkUpdateProblem problem;
  problem.selection = Selection::kSorted;
  problem.largest = options.smallest == 0;
  problem.first_id = options.first_id;
  problem.k = values.shape.rank == 0 ? 1 : values.shape.extent[values.shape.rank - 1];
  problem.result = {x.shape, x.dtype, x.device};
  problem.result.shape.extent[axis] = problem.k;
  require_shape(values, problem.result.shape, "values");
  require_shape(ids, problem.result.shape, "ids");
  require_writable(values, "values");
  require_writable(ids, "ids");

  Views views{&x, &values, &ids};
  View where;
  if (options.where != nullptr) {
    views[Filters::kWhere] = &(where = checked_where(options.where, x, step));
  }
  View x_ids;
  if (options.x_ids != nullptr) {
    views[Filters::kIds] = &(x_ids = checked_broadcast(options.x_ids, x, "x_ids", step));
    require_integer(x_ids, "x_ids");
  }
  require_all_apart(views, "ids");
  bind_views(problem, views, axis);
  bind_filters(problem, views, axis, options.skipna != 0 && is_float(x.dtype));
  return problem;
}

SelectProblem plan_kth_value(const strida_tensor* x_tensor, int64_t k, int32_t given_axis,
                             const strida_tensor* out_tensor,
                             const strida_kth_value_options& options, Step step) {
  const View x = checked_view(x_tensor, "x", step);
  require_real(x, "x");
  const int axis = checked_axis(given_axis, x.shape.rank, "axis");
  require_k(k, 1);
  if (x.shape.extent[axis] == 0) {
    fail(STRIDA_ERROR_VALUE, "x",
         "expected at least one element on axis %d, got an empty axis in shape %s", axis,
         shape_text(x.shape.extent, x.shape.rank).chars);
  }

  SelectProblem problem;
  problem.selection = Selection::kKthValue;
  problem.largest = options.largest != 0;
  problem.k = std::min(k, x.shape.extent[axis]);
  problem.result = {x.shape, x.dtype, x.device};
  problem.result.shape.extent[axis] = 1;
  if (options.keepdims == 0) problem.result.shape = without_axis(x.shape, axis);

  const View out = checked_output(out_tensor, problem.result, "out", step);
  require_apart(out, "out", x, "x");
  bind_views(problem, {&x, &out}, axis);
  return problem;
}

}  // namespace strida
