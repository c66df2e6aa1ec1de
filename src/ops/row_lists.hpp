// An argument that has a list for each row of x's last axis, such as a bitmask.
#pragma once

#include "ops/checks.hpp"

namespace strida {

// The lists have any one length, and broadcast over the rows. x has a rank of 1 or more.
inline View checked_lists(const strida_tensor* lists, const View& x, Argument argument, Step step) {
  const Shape given = checked_view(lists, argument, step).shape;
  if (given.rank == 0) fail(STRIDA_ERROR_VALUE, argument, "expected a last axis, got rank 0");
  Shape shape = x.shape;
  shape.extent[shape.rank - 1] = given.extent[given.rank - 1];
  return checked_broadcast(lists, dense_view(shape, DType::kBool, x.device, argument), argument,
                           step);
}

}  // namespace strida
