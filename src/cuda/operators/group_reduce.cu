// group_reduce.
#include "cuda/fold/groups/groups.cuh"
#include "cuda/operators/operators.hpp"

namespace strida::cuda {

void group_reduce(const GroupReduceProblem& problem, Job& job) {
  if (problem.count == 0 && (problem.size == 0 || problem.operands.kept.count() == 0)) return;
  GroupFold fold(problem, job.queue);
  if (job.reserve([&](Arena& arena) { fold.slice(arena); }))
    fold.run(fault_record(job.given_fault_record()));
}

}  // namespace strida::cuda
