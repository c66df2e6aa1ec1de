// The engine of group_quantile.
#pragma once

#include "cuda/fold/groups/runs.cuh"
#include "cuda/quantile/slices.cuh"

namespace strida::cuda {

// Each group is one run. Writes nothing after a bad label.
void serve_grouped_slices(const Queue& queue, const GroupQuantileProblem& problem,
                          const QuantileList& q, const GroupRuns& runs);

}  // namespace strida::cuda
