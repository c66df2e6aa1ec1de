// topk_update: a filter whose first cut-off is the last of the slots.
#include "cpu/operators/operators.hpp"
#include "cpu/topk/filtered.hpp"

namespace strida::cpu {

void topk_update(const TopkUpdateProblem& problem, Call& call) {
  if (problem.k == 0 || problem.rows.count() == 0) return;
  const FilteredTask task{SelectTask::of(problem), problem.filters, true, problem.first_id};
  run_alone<FilteredSelection>(task, call);
}

}  // namespace strida::cpu
