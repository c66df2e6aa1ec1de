// Cases of the moving windows.
#pragma once

#include "conformance/harness/case.hpp"
#include "conformance/oracle/moving.hpp"

namespace conformance {

Case moving(strida_reduction reduction, Tensor x, const WindowOptions& options);
Case moving_quantile(Tensor x, double q, const WindowOptions& options);

// Draws only what the arguments leave open.
Case any_moving(Operator op, Tensor x, int64_t window, int32_t axis);

}  // namespace conformance
