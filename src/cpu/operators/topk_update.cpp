// topk_update: a filter whose first cut-off is the last of the slots.
#include "cpu/operators/operators.hpp"
#include "cpu/topk/filtered.hpp"

namespace strida::cpu {
namespace {

// The first id above INT64_MAX, as an int64, or else 0.
int64_t first_huge_id(const TopkUpdateProblem& problem, bool with_where) {
  const Filters& filters = problem.filters;
  const Axes<2> axes = problem.ids_to_check(with_where);
  const auto [length, step] = axes.inner();
  for (int64_t first = 0; first < axes.count(); first += length) {
    const Offsets<2> at = axes.offsets(first);
    int64_t any = 0;
    for (int64_t i = 0; i < length; ++i) any |= load<int64_t>(filters.ids + at[0] + i * step[0]);
    for (int64_t i = 0; any < 0 && i < length; ++i) {
      const auto id = load<int64_t>(filters.ids + at[0] + i * step[0]);
      if (id < 0 && (!with_where || filters.where[at[1] + i * step[1]] != std::byte{0})) return id;
    }
  }
  return 0;
}

// The mask may be far larger than the ids, so it is read only if it could matter.
void check_ids(const TopkUpdateProblem& problem) {
  int64_t id = first_huge_id(problem, false);
  if (id < 0 && problem.filters.has_where) id = first_huge_id(problem, true);
  if (id < 0) fail_bad_index(bad_element_id(id));
}

}  // namespace

void topk_update(const TopkUpdateProblem& problem, Call& call) {
  if (problem.k == 0 || problem.rows.count() == 0) return;
  const FilteredTask task{SelectTask::of(problem), problem.filters, true, problem.first_id};
  Team team(call, FilteredSelection::work(task));
  FilteredSelection selection(task, team);
  if (!team.reserve(selection)) return;
  if (problem.must_check_ids()) check_ids(problem);
  selection.run();
}

}  // namespace strida::cpu
