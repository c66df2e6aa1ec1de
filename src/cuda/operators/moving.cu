// moving and moving_quantile: one engine each.
#include "cuda/moving/windows.cuh"
#include "cuda/operators/operators.hpp"

namespace strida::cuda {
namespace {

template <class Engine, class Problem>
void run_alone(const Problem& problem, Job& job) {
  if (problem.is_empty()) return;
  Engine engine;
  if (job.reserve([&](Arena& arena) { engine = {arena, problem}; })) engine.run(job.queue, problem);
}

}  // namespace

void moving(const MovingProblem& problem, Job& job) { run_alone<MovingFolds>(problem, job); }

void moving_quantile(const MovingQuantileProblem& problem, Job& job) {
  run_alone<MovingQuantiles>(problem, job);
}

}  // namespace strida::cuda
