// quantile: q goes to the device, and one of three engines follows, by the length of the slices and
// the number of q. group_quantile sorts the labels first. Only the device knows the groups'
// lengths, so two engines each pick their own groups.
#include "cuda/fold/groups/runs.cuh"
#include "cuda/operators/operators.hpp"
#include "cuda/quantile/slices.cuh"

namespace strida::cuda {

void quantile(const QuantileProblem& problem, Job& job) {
  if (problem.q_count == 0 || problem.slices.count() == 0) return;
  const bool is_held = suits_held_slices(problem, job.queue.limits);
  const bool is_sorted = !is_held && SortedSlices::suits(problem);
  QuantileList q;
  SortedSlices sorted;
  DeepSlices deep;
  const auto slice = [&](Arena& arena) {
    q = {arena, problem};
    if (is_sorted) sorted = {arena, problem};
    if (!is_held && !is_sorted) deep = {arena, problem, job.queue.limits, false};
  };
  if (!job.reserve(slice)) return;
  q.fill(job.queue, problem);
  if (is_held) return serve_held_slices(job.queue, problem, q);
  if (is_sorted) return sorted.run(job.queue, problem, q);
  deep.run(job.queue, problem, q);
}

void group_quantile(const GroupQuantileProblem& problem, Job& job) {
  if (problem.length == 0 && !problem.has_results()) return;
  const bool may_be_long = problem.has_results() && problem.length > longest_sorted_group();
  QuantileList q;
  GroupRuns runs;
  DeepSlices deep;
  const auto slice = [&](Arena& arena) {
    q = {arena, problem};
    runs = {arena, problem.labels, std::max<int64_t>(problem.length, 1), problem.has_results()};
    if (may_be_long) deep = {arena, problem, job.queue.limits, true};
  };
  if (!job.reserve(slice)) return;
  runs.find(job.queue, 1, fault_record(job.given_fault_record()));
  if (!problem.has_results()) return;
  q.fill(job.queue, problem);
  const Groups groups = {runs.members,        runs.firsts,          runs.has_failed,
                         problem.labels.size, problem.group_stride, longest_sorted_group()};
  serve_short_groups(job.queue, problem, q, groups);
  if (may_be_long) deep.run(job.queue, problem, q, groups);
}

}  // namespace strida::cuda
