// moving, and moving_quantile, which has an engine for short windows and one for long ones.
#include "cpu/moving/folds.hpp"
#include "cpu/moving/quantiles.hpp"
#include "cpu/operators/operators.hpp"

namespace strida::cpu {

void moving(const MovingProblem& problem, Call& call) {
  if (!problem.is_empty()) run_alone<MovingFolds>(problem, call);
}

void moving_quantile(const MovingQuantileProblem& problem, Call& call) {
  if (problem.is_empty()) return;
  if (SlidQuantiles::suits(problem)) return run_alone<SlidQuantiles>(problem, call);
  run_alone<RankedQuantiles>(problem, call);
}

}  // namespace strida::cpu
