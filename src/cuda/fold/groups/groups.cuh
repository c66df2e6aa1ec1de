// The engine of group_reduce. One thread folds a run of runs.cuh for one result, with the segments
// of ops/folds/group_reduce.hpp. Its block joins neighbouring segments, and later launches the
// rest.
#pragma once

#include "cuda/fold/fold.hpp"
#include "cuda/fold/groups/runs.cuh"
#include "ops/folds/group_reduce.hpp"

namespace strida::cuda {

inline int64_t segments_of(const GroupReduceProblem& problem) {
  return std::max<int64_t>(ceil_div(problem.count, segment_length(problem.size)), 1);
}

// The usual sum of float32 finds its members by their offsets in x, and all else by position.
inline bool is_usual_sum(const GroupReduceProblem& problem) {
  return problem.input == DType::kFloat32 && problem.fold == Fold::kSum && !problem.compensates &&
         !problem.operands.has_twin && !problem.operands.has_where;
}

inline int64_t member_step(const GroupReduceProblem& problem) {
  return is_usual_sum(problem) ? problem.step()[Operands::kX] : 1;
}

PassBuffers::Sizes group_buffer_sizes(const GroupReduceProblem& problem);

// Writes nothing after a bad label.
void fold_groups(const Queue& queue, const GroupReduceProblem& problem, const GroupRuns& runs,
                 PassBuffers buffers);

}  // namespace strida::cuda
