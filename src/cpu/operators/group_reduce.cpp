// group_reduce: one engine, and the report of a bad label.
#include "ops/folds/group_reduce.hpp"
#include "cpu/fold/groups/groups.hpp"
#include "cpu/fold/groups/labels.hpp"
#include "cpu/operators/operators.hpp"

namespace strida::cpu {

void group_reduce(const GroupReduceProblem& problem, Call& call) {
  Team team(call, GroupEngine::work(problem));
  GroupEngine groups(problem, team);
  if (team.reserve(groups) && !groups.run()) fail_bad_labels(problem.labels);
}

}  // namespace strida::cpu
