// The operators. Each reserves the job's workspace once, and then chains engines.
#pragma once

#include "cuda/runtime/job.hpp"
#include "ops/backend.hpp"

namespace strida::cuda {

void reduce(const ReduceProblem& problem, Job& job);
void find_position(const PositionProblem& problem, Job& job);
void group_reduce(const GroupReduceProblem& problem, Job& job);
void select(const SelectProblem& problem, Job& job);
void topk_update(const TopkUpdateProblem& problem, Job& job);
void quantile(const QuantileProblem& problem, Job& job);
void group_quantile(const GroupQuantileProblem& problem, Job& job);
void log_probs(const LogProbsProblem& problem, Job& job);
void sample(const SampleProblem& problem, Job& job);
void penalize(const PenalizeProblem& problem, Job& job);
void mesh(const MeshProblem& problem, Job& job);
void check_non_finite(const NonFiniteProblem& problem, Job& job);
void global_norm(const NormProblem& problem, Job& job);
void flatten(const FlattenProblem& problem, Job& job);
void moving(const MovingProblem& problem, Job& job);
void moving_quantile(const MovingQuantileProblem& problem, Job& job);

}  // namespace strida::cuda
