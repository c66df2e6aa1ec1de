// quantile: one of four engines, by the length of the slices and the number of q.
// group_quantile: a driver over three of them.
#include "cpu/fold/groups/labels.hpp"
#include "cpu/operators/operators.hpp"
#include "cpu/quantile/deep_slices.hpp"
#include "cpu/quantile/grouped_slices.hpp"
#include "cpu/quantile/held_slices.hpp"
#include "cpu/quantile/short_slices.hpp"
#include "cpu/quantile/sorted_slices.hpp"

namespace strida::cpu {

void quantile(const QuantileProblem& problem, Call& call) {
  if (problem.q_count == 0 || problem.slices.count() == 0) return;
  if (ShortSlices::suits(problem)) return run_alone<ShortSlices>(problem, call);
  if (HeldSlices::suits(problem)) return run_alone<HeldSlices>(problem, call);
  Team team(call, quantile_work(problem));
  const auto run = [&](auto&& engine) {
    if (team.reserve(engine)) engine.run();
  };
  if (SortedSlices::suits(problem, team.workers())) return run(SortedSlices(problem, team));
  run(DeepSlices(problem, team));
}

void group_quantile(const GroupQuantileProblem& problem, Call& call) {
  if (!problem.has_results()) {
    if (call.workspace.step() == Step::kRun) require_good_labels(problem.labels);
    return;
  }
  Team team(call, GroupedSlices::work(problem));
  GroupedSlices groups(problem, team);
  if (team.reserve(groups) && !groups.run()) fail_bad_labels(problem.labels);
}

}  // namespace strida::cpu
