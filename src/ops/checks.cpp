#include "ops/checks.hpp"

#include <algorithm>

#include "core/overlap.hpp"
#include "ops/row_lists.hpp"

namespace strida {

int checked_axis(int32_t axis, int rank, Argument argument) {
  if (rank == 0)
    fail(STRIDA_ERROR_VALUE, argument, "expected no axis of a rank-0 tensor, got %d", axis);
  if (axis < -rank || axis >= rank) {
    fail(STRIDA_ERROR_VALUE, argument, "expected an axis from %d to %d for rank %d, got %d", -rank,
         rank - 1, rank, axis);
  }
  return axis < 0 ? axis + rank : axis;
}

unsigned checked_axis_set(const int32_t* axes, int32_t count, int rank) {
  if (count == STRIDA_ALL_AXES) return (1U << rank) - 1;
  if (count < 0 || count > kMaxRank) {
    fail(STRIDA_ERROR_VALUE, "axis", "expected 0 to %d axes, got %d", kMaxRank, count);
  }
  if (count > 0 && axes == nullptr) {
    fail(STRIDA_ERROR_VALUE, "axis", "expected %d axes, got a null pointer", count);
  }
  unsigned set = 0;
  for (int item = 0; item < count; ++item) {
    const int axis = checked_axis(axes[item], rank, "axis");
    if ((set >> axis & 1) != 0) {
      fail(STRIDA_ERROR_VALUE, "axis", "expected distinct axes, got axis %d twice", axis);
    }
    set |= 1U << axis;
  }
  return set;
}

void require_unused(int32_t reserved, Argument argument) {
  if (reserved == 0) return;
  fail(STRIDA_ERROR_VALUE, argument, "expected the reserved field to be 0, got %d", reserved);
}

void require_real(const View& view, Argument argument) {
  if (!is_complex(view.dtype)) return;
  fail(STRIDA_ERROR_TYPE, argument, "expected a float, integer or bool type, got %s",
       name_of(view.dtype));
}

void require_addable(const View& view, Argument argument) {
  if (view.dtype != DType::kComplex32) return;
  fail(STRIDA_ERROR_TYPE, argument,
       "expected a float, integer or bool type, complex64 or complex128, got complex32");
}

void require_float(const View& view, Argument argument) {
  if (is_float(view.dtype)) return;
  fail(STRIDA_ERROR_TYPE, argument, "expected a float type, got %s", name_of(view.dtype));
}

void require_integer(const View& view, Argument argument) {
  if (is_integer(view.dtype)) return;
  fail(STRIDA_ERROR_TYPE, argument, "expected an integer type, got %s", name_of(view.dtype));
}

void require_dtype(const View& view, DType dtype, Argument argument) {
  if (view.dtype == dtype) return;
  fail(STRIDA_ERROR_TYPE, argument, "expected type %s, got %s", name_of(dtype),
       name_of(view.dtype));
}

void require_device(const View& view, Device device, Argument argument) {
  if (view.device == device) return;
  fail(STRIDA_ERROR_TYPE, argument, "expected device %s, got %s", device.text().chars,
       view.device.text().chars);
}

void require_shape(const View& view, const Shape& shape, Argument argument) {
  const Shape& given = view.shape;
  if (std::equal(shape.extent, shape.extent + shape.rank, given.extent, given.extent + given.rank))
    return;
  fail(STRIDA_ERROR_VALUE, argument, "expected shape %s, got %s",
       shape_text(shape.extent, shape.rank).chars, shape_text(given.extent, given.rank).chars);
}

void require_writable(const View& destination, Argument argument) {
  if (!overlaps_itself(destination)) return;
  fail(STRIDA_ERROR_VALUE, argument,
       "expected a destination with distinct elements, got one that overlaps itself (byte strides "
       "%s)",
       shape_text(destination.stride, destination.shape.rank).chars);
}

void require_apart(const View& destination, Argument argument, const View& other,
                   Argument other_argument) {
  if (!overlap(destination, other)) return;
  fail(STRIDA_ERROR_VALUE, argument,
       "expected memory of its own, got memory that overlaps %s; pass a copy of one of them",
       other_argument.text().chars);
}

View checked_output(const strida_tensor* out, const Result& result, Argument argument, Step step) {
  if (step == Step::kQuery) return dense_view(result.shape, result.dtype, result.device, argument);
  const View view = checked_view(out, argument, step);
  require_device(view, result.device, argument);
  require_dtype(view, result.dtype, argument);
  require_shape(view, result.shape, argument);
  require_writable(view, argument);
  return view;
}

View checked_broadcast(const strida_tensor* tensor, const View& x, Argument argument, Step step) {
  const View given = checked_view(tensor, argument, step);
  require_device(given, x.device, argument);
  View view{given.data, given.dtype, x.device, x.count, x.shape, {}};
  for (int own = 0; own < given.shape.rank; ++own) {
    const int axis = own + x.shape.rank - given.shape.rank;
    const int64_t extent = given.shape.extent[own];
    if (axis < 0 || (extent != 1 && extent != x.shape.extent[axis])) {
      fail(STRIDA_ERROR_VALUE, argument, "expected a shape that broadcasts to %s, got %s",
           shape_text(x.shape.extent, x.shape.rank).chars,
           shape_text(given.shape.extent, given.shape.rank).chars);
    }
    if (x.count > 0) view.stride[axis] = given.stride[own];
  }
  return view;
}

View checked_where(const strida_tensor* where, const View& x, Step step) {
  const View view = checked_broadcast(where, x, "where", step);
  require_dtype(view, DType::kBool, "where");
  return view;
}

View checked_bitmask(const strida_tensor* bitmask, const View& x, Step step) {
  const View view = checked_lists(bitmask, x, "bitmask", step);
  if (view.dtype != DType::kInt32 && view.dtype != DType::kUInt32) {
    fail(STRIDA_ERROR_TYPE, "bitmask", "expected type int32 or uint32, got %s",
         name_of(view.dtype));
  }
  const int last = x.shape.rank - 1;
  if (const int64_t words = ceil_div(x.shape.extent[last], 32); view.shape.extent[last] < words) {
    fail(STRIDA_ERROR_VALUE, "bitmask",
         "expected at least %" PRId64 " words in each row, got %" PRId64, words,
         view.shape.extent[last]);
  }
  return view;
}

}  // namespace strida
