// Looks for NaN and infinity in a float tensor of any layout, on one thread.
#pragma once

#include <optional>

#include "cpu/runtime/list_work.hpp"

namespace strida::cpu {

// With a factor, it multiplies the finite elements in place, and a product that is not finite
// counts too. The tensor is not empty.
bool has_non_finite(const Elements& tensor, const Portion& portion, std::optional<double> factor);

}  // namespace strida::cpu
