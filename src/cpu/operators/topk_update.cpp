// topk_update: a sieve whose first cut-off is the last of the slots.
#include "cpu/operators/operators.hpp"
#include "cpu/topk/filtered.hpp"

namespace strida::cpu {

void topk_update(const TopkUpdateProblem& problem, Call& call) {
  if (problem.k == 0 || problem.rows.count() == 0) return;
  const FilteredTask task{SelectTask::of(problem), problem.filters, true, problem.first_id};
  run_alone<SievedRows>(task, call);
}

}  // namespace strida::cpu
