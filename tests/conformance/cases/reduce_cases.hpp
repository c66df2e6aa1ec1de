// Builds and draws the cases of the reductions, with absent elements and weights, and of moments.
#pragma once

#include "conformance/harness/case.hpp"
#include "conformance/oracle/statistics.hpp"

namespace conformance {

// All of a case but its results.
Case start_reduction(Operator op, const Tensor& planned, Tensor x, const Axes& axes,
                     const ReduceOptions& options);

// The count is in Role::kIndices, the mean in kValues, and the variance in kOut.
Case moments(Tensor x, const Axes& axes = std::nullopt, const ReduceOptions& options = {});

// Of comoments, cov or corr. y is in Role::kValues, and the results of comoments in kList.
Case pairs(Operator op, Tensor x, Tensor y, const Axes& axes = std::nullopt,
           const ReduceOptions& options = {});
Case any_pairs(Operator op, Tensor x, Tensor y, const Axes& axes);

// Puts NaNs of several patterns into floats: none, few, most, or whole slices.
Tensor with_holes(Tensor x);
// Mostly with holes if they are skipped, and mostly without if not.
Tensor holed_for(const ReduceOptions& options, Tensor x);

// A reduction that is not a count or a spread gets a mask, weights or `skipna`.
ReduceOptions any_statistic_options(strida_reduction reduction, const Tensor& x);
// Now and then, turns any weights into a vector along this axis.
void weigh_along(int64_t extent, ReduceOptions& options);
Case any_statistic(strida_reduction reduction, Tensor x, const Axes& axes);
Case any_moments(Tensor x, const Axes& axes);
Case any_statistic_case(int64_t most);

Axes any_axes(int rank, bool at_most_one = false);

}  // namespace conformance
