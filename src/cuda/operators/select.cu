// topk and kth_value: one selection, whose winners are written.
#include "cuda/topk/select.cuh"

#include "cuda/operators/operators.hpp"
#include "ops/select.hpp"

namespace strida::cuda {

void select(const SelectProblem& problem, Job& job) {
  if (problem.k == 0 || problem.rows.count() == 0) return;
  Selector selector;
  if (!job.reserve([&](Arena& arena) { selector = {arena, problem, job.queue.limits}; })) return;
  selector.run(job.queue, problem);
}

}  // namespace strida::cuda
