// Builds and draws the cases of group_reduce.
#pragma once

#include "conformance/harness/case.hpp"
#include "conformance/oracle/statistics.hpp"

namespace conformance {

// The labels are in Role::kIndices.
Case group_reduce(strida_reduction reduction, Tensor x, Tensor labels, int64_t size,
                  int32_t axis = 0, const ReduceOptions& options = {});

// Of some integer type and layout: scattered, sorted, in runs or mostly one, and some negative.
Tensor generate_labels(int64_t length, int64_t size);

// Draws the labels and the options.
Case any_group_reduce(strida_reduction reduction, Tensor x, int64_t size, int32_t axis);

}  // namespace conformance
