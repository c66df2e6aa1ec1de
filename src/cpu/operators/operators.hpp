// The CPU's entries in the Backend table, one file each.
#pragma once

#include "cpu/runtime/team.hpp"
#include "ops/backend.hpp"

namespace strida::cpu {

// For an operator that is a single engine.
template <class Engine, class Task>
void run_alone(const Task& task, Call& call) {
  Team team(call, Engine::work(task));
  Engine engine(task, team);
  if (team.reserve(engine)) engine.run();
}

void reduce(const ReduceProblem& problem, Call& call);
void find_position(const PositionProblem& problem, Call& call);
void group_reduce(const GroupReduceProblem& problem, Call& call);
void select(const SelectProblem& problem, Call& call);
void topk_update(const TopkUpdateProblem& problem, Call& call);
void quantile(const QuantileProblem& problem, Call& call);
void group_quantile(const GroupQuantileProblem& problem, Call& call);
void log_probs(const LogProbsProblem& problem, Call& call);
void sample(const SampleProblem& problem, Call& call);
void penalize(const PenalizeProblem& problem, Call& call);
void mesh(const MeshProblem& problem, Call& call);
void check_non_finite(const NonFiniteProblem& problem, Call& call);
void global_norm(const NormProblem& problem, Call& call);
void flatten(const FlattenProblem& problem, Call& call);
void moving(const MovingProblem& problem, Call& call);
void moving_quantile(const MovingQuantileProblem& problem, Call& call);

}  // namespace strida::cpu
