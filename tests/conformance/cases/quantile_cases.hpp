// Builds and draws the cases of quantile and group_quantile.
#pragma once

#include "conformance/harness/case.hpp"
#include "conformance/oracle/quantile.hpp"

namespace conformance {

Case quantile(Tensor x, const std::vector<double>& q, const Axes& axes = std::nullopt,
              const QuantileOptions& options = {});

// In any order, with repeats, the two ends, and numbers that give whole ranks.
std::vector<double> any_q(int64_t count);

// Draws the options, and what is absent.
Case any_quantile(Tensor x, const std::vector<double>& q, const Axes& axes);

// The labels are in Role::kIndices.
Case group_quantile(Tensor x, Tensor labels, int64_t size, const std::vector<double>& q,
                    int32_t axis = 0, const QuantileOptions& options = {});
Case any_group_quantile(Tensor x, Tensor labels, int64_t size, const std::vector<double>& q,
                        int32_t axis);

}  // namespace conformance
