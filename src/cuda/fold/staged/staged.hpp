// The staged folds, as operators see them. They serve every reduction that has no reducer of
// fold.hpp. plan.cuh and share.cuh describe the design.
#pragma once

#include "cuda/fold/fold.hpp"

namespace strida::cuda {

// Each problem has at least one result, and at least one element to read for each.
// The sizes depend on neither the addresses nor the results' layout.
PassBuffers::Sizes staged_buffer_sizes(const ReduceProblem& problem, const Limits& limits);
PassBuffers::Sizes staged_buffer_sizes(const PositionProblem& problem, const Limits& limits);

void run_staged(const Queue& queue, const ReduceProblem& problem, PassBuffers buffers);
void run_staged(const Queue& queue, const PositionProblem& problem, PassBuffers buffers);

}  // namespace strida::cuda
