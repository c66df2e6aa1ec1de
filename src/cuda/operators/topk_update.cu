// topk_update: one merge of each row into its slots.
#include "cuda/operators/operators.hpp"
#include "cuda/topk/update.cuh"

namespace strida::cuda {

void topk_update(const TopkUpdateProblem& problem, Job& job) {
  if (problem.k == 0 || problem.rows.count() == 0) return;
  Updater updater;
  if (!job.reserve([&](Arena& arena) { updater = {arena, problem, job.queue.limits}; })) return;
  if (problem.must_check_ids())
    check_ids(job.queue, problem, fault_record(job.given_fault_record()));
  updater.run(job.queue, problem);
}

}  // namespace strida::cuda
