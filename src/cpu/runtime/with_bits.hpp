// Chooses among the instances of a step that depends only on the width of an element.
#pragma once

#include "core/dtype.hpp"

namespace strida::cpu {

// Calls body with an unsigned integer as wide as the type.
template <class Body>
decltype(auto) with_bits(DType dtype, Body body) {
  switch (log_size_of(dtype)) {
    case 0:
      return body(uint8_t{});
    case 1:
      return body(uint16_t{});
    case 2:
      return body(uint32_t{});
    default:
      return body(uint64_t{});
  }
}

}  // namespace strida::cpu
