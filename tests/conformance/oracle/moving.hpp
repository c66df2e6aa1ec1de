// The rules of the moving windows.
#pragma once

#include "conformance/oracle/oracle.hpp"

namespace conformance {

struct WindowOptions {
  int64_t window = 1;
  int32_t axis = -1;
  bool center = false;
  std::optional<int64_t> min_count;
  double ddof = 0;
  int32_t method = STRIDA_QUANTILE_LINEAR;
};

namespace oracle {

Tensor moving(strida_reduction reduction, const Tensor& x, const WindowOptions& options);
Tensor moving_quantile(const Tensor& x, double q, const WindowOptions& options);

}  // namespace oracle
}  // namespace conformance
