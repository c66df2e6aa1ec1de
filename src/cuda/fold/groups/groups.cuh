// The engine of group_reduce. A stable sort of the labels brings each group's members together, in
// the order of their positions. Those in one segment of ops/folds/group_reduce.hpp are a "run",
// which one thread folds for one result. Its block joins neighbouring segments, and later launches
// the rest.
#pragma once

#include "cuda/fold/fold.hpp"
#include "cuda/runtime/fault_record.hpp"
#include "cuda/sort/sort.cuh"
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

struct GroupRuns {
  GroupRuns() = default;
  GroupRuns(Arena& arena, const GroupReduceProblem& problem);

  // Fills in the arrays, or else records the first bad label.
  void find(const Queue& queue, const GroupReduceProblem& problem, FaultRecord* record) const;

  int64_t count = 0;  // none if the result is empty
  PairLists pairs{};
  int64_t* members = nullptr;  // their positions, times member_step
  int64_t* firsts = nullptr;   // the first member of each run, by group and then by segment
  int32_t* has_failed = nullptr;
};

PassBuffers::Sizes group_buffer_sizes(const GroupReduceProblem& problem);

// Writes nothing after a bad label.
void fold_groups(const Queue& queue, const GroupReduceProblem& problem, const GroupRuns& runs,
                 PassBuffers buffers);

}  // namespace strida::cuda
