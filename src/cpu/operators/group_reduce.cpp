// group_reduce: one engine, and the report of a bad label.
#include "ops/folds/group_reduce.hpp"
#include "cpu/fold/groups/groups.hpp"
#include "cpu/operators/operators.hpp"

namespace strida::cpu {

void group_reduce(const GroupReduceProblem& problem, Call& call) {
  Team team(call, GroupEngine::work(problem));
  GroupEngine groups(problem, team);
  if (!team.reserve(groups) || groups.run()) return;
  for (int64_t position = 0; position < problem.count; ++position) {
    const std::byte* label = problem.labels + position * problem.label_stride;
    if (load_saturated(label, problem.label_type) < problem.size) continue;
    fail_bad_index(bad_label(problem.label_type, position, load_integer(label, problem.label_type),
                             problem.size));
  }
  fail(STRIDA_ERROR_INDEX, "labels",
       "expected labels below %" PRId64 ", got one that changed during the call", problem.size);
}

}  // namespace strida::cpu
