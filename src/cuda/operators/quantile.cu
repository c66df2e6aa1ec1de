// quantile: q goes to the device, and one of three engines follows, by the length of the slices and
// the number of q.
#include "cuda/operators/operators.hpp"
#include "cuda/quantile/slices.cuh"

namespace strida::cuda {

void quantile(const QuantileProblem& problem, Job& job) {
  if (problem.q_count == 0 || problem.slices.count() == 0) return;
  const bool is_held = can_hold_slices(problem);
  const bool is_sorted = !is_held && SortedSlices::suits(problem);
  QuantileList q;
  SortedSlices sorted;
  DeepSlices deep;
  const auto slice = [&](Arena& arena) {
    q = {arena, problem};
    if (is_sorted) sorted = {arena, problem};
    if (!is_held && !is_sorted) deep = {arena, problem, job.queue.limits};
  };
  if (!job.reserve(slice)) return;
  q.fill(job.queue, problem);
  if (is_held) return serve_held_slices(job.queue, problem, q);
  if (is_sorted) return sorted.run(job.queue, problem, q);
  deep.run(job.queue, problem, q);
}

}  // namespace strida::cuda
