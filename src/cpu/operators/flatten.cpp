// flatten and unflatten.
#include "cpu/copy/list_copy.hpp"
#include "cpu/operators/operators.hpp"
#include "ops/lists/lists.hpp"

namespace strida::cpu {

void flatten(const FlattenProblem& problem, Call& call) {
  Team team(call, 2 * ListWork::work(problem.tensors));
  ListWork work(problem.tensors);
  ListCopy copy(problem, work, team);
  if (!team.reserve(work, copy)) return;
  work.measure();
  copy.run();
}

}  // namespace strida::cpu
