// Checks that several families of operators share. Each returns or throws Error.
#pragma once

#include "core/view.hpp"

namespace strida {

// What a query reports, and where the call runs.
struct Result {
  Shape shape;
  DType dtype;
  Device device;
};

struct Results {
  int count;
  Result items[STRIDA_MAX_RESULTS];
};

// Counts a negative axis from the end.
int checked_axis(int32_t axis, int rank, Argument argument);

// One bit for each of the axes, which are distinct. The count may be STRIDA_ALL_AXES.
unsigned checked_axis_set(const int32_t* axes, int32_t count, int rank);

// A later version may give the field a meaning.
void require_unused(int32_t reserved, Argument argument);

void require_real(const View& view, Argument argument);
void require_addable(const View& view, Argument argument);
void require_float(const View& view, Argument argument);
void require_integer(const View& view, Argument argument);
void require_dtype(const View& view, DType dtype, Argument argument);
void require_device(const View& view, Device device, Argument argument);
void require_shape(const View& view, const Shape& shape, Argument argument);
void require_writable(const View& destination, Argument argument);
void require_apart(const View& destination, Argument argument, const View& other,
                   Argument other_argument);

// In a run, the caller's tensor, which must match `result`. In a query, a dense one without data.
View checked_output(const strida_tensor* out, const Result& result, Argument argument, Step step);

// A tensor on x's device, stretched to x's shape by strides of 0.
View checked_broadcast(const strida_tensor* tensor, const View& x, Argument argument, Step step);

// The same for the bool mask of the elements that are present.
View checked_where(const strida_tensor* where, const View& x, Step step);

// Words of int32 or uint32, whose rows broadcast to those of x. x has a rank of 1 or more.
View checked_bitmask(const strida_tensor* bitmask, const View& x, Step step);

// Pointer arithmetic that leaves a missing pointer missing.
inline std::byte* advance(std::byte* data, int64_t bytes) {
  return data == nullptr ? nullptr : data + bytes;
}

}  // namespace strida
