// quantile: one of three engines, by the length of the slices.
#include "cpu/operators/operators.hpp"
#include "cpu/quantile/deep_slices.hpp"
#include "cpu/quantile/held_slices.hpp"
#include "cpu/quantile/short_slices.hpp"

namespace strida::cpu {

void quantile(const QuantileProblem& problem, Call& call) {
  if (problem.q_count == 0 || problem.slices.count() == 0) return;
  if (ShortSlices::suits(problem)) return run_alone<ShortSlices>(problem, call);
  if (HeldSlices::suits(problem)) return run_alone<HeldSlices>(problem, call);
  run_alone<DeepSlices>(problem, call);
}

}  // namespace strida::cpu
