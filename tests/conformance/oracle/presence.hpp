// Which elements of a tensor take part in a call.
#pragma once

#include <optional>

#include "conformance/oracle/values/tensor.hpp"

namespace conformance::oracle {

// A dense copy with this shape.
Tensor broadcast_to(const Tensor& tensor, const Ints& shape);

// The same for a list for each row of x's last axis.
Tensor for_each_row_of(const Tensor& x, const Tensor& lists);

// For each element of x, in row-major order.
std::vector<bool> presence(const Tensor& x, const std::optional<Tensor>& where, bool skipna,
                           const std::optional<Tensor>& bitmask = std::nullopt);

}  // namespace conformance::oracle
