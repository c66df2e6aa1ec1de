// group_reduce: sort the labels, then fold each group's members.
#include "cuda/fold/groups/groups.cuh"
#include "cuda/operators/operators.hpp"

namespace strida::cuda {

void group_reduce(const GroupReduceProblem& problem, Job& job) {
  if (problem.count == 0 && (problem.size == 0 || problem.operands.kept.count() == 0)) return;
  GroupRuns runs;
  PassBuffers buffers;
  const auto slice = [&](Arena& arena) {
    runs = GroupRuns(arena, problem.labels, segment_length(problem.size),
                     problem.operands.kept.count() > 0);
    buffers.slice(arena, group_buffer_sizes(problem));
  };
  if (!job.reserve(slice)) return;
  runs.find(job.queue, member_step(problem), fault_record(job.given_fault_record()));
  fold_groups(job.queue, problem, runs, buffers);
}

}  // namespace strida::cuda
