// check_non_finite.
#include "cpu/fold/lists/non_finite.hpp"

#include <atomic>

#include "cpu/operators/operators.hpp"
#include "ops/lists/lists.hpp"

namespace strida::cpu {

void check_non_finite(const NonFiniteProblem& problem, Call& call) {
  const TensorList& list = problem.tensors;
  Team team(call, ListWork::work(list));
  ListWork work(list);
  if (!team.reserve(work)) return;
  work.measure();
  const auto factor = problem.scaled ? std::optional(problem.host_scale) : std::nullopt;
  std::atomic<bool> found{false};
  work.for_portions(team, [&](int64_t item, const Portion& portion, int /*worker*/) {
    if (!factor && found.load(std::memory_order_relaxed)) return;
    const Elements tensor = list.elements(item);
    if (tensor.count > 0 && has_non_finite(tensor, portion, factor)) found = true;
  });
  store<int32_t>(problem.flag, found ? 1 : 0);
}

}  // namespace strida::cpu
