// The rules of quantile and group_quantile, as a stable sort of each slice or group.
#pragma once

#include "conformance/oracle/oracle.hpp"

namespace conformance {

inline constexpr int32_t kQuantileMethods = 13;

struct QuantileOptions {
  int32_t method = STRIDA_QUANTILE_LINEAR;
  bool keepdims = false;
  std::optional<Tensor> where;
  bool skipna = false;
  bool lone_q = false;  // the one q makes no axis
};

namespace oracle {

Bits quantile_of_sorted(const Values& sorted, Type type, double q, int32_t method, Type result);

Tensor quantile(const Tensor& x, const std::vector<double>& q, const Axes& axes,
                const QuantileOptions& options);

Tensor group_quantile(const Tensor& x, const Tensor& labels, int64_t size,
                      const std::vector<double>& q, int32_t axis, const QuantileOptions& options);

}  // namespace oracle
}  // namespace conformance
