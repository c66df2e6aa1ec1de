// global_norm.
#include "cuda/fold/lists/squares.hpp"
#include "cuda/operators/operators.hpp"
#include "ops/lists/lists.hpp"

namespace strida::cuda {

void global_norm(const NormProblem& problem, Job& job) {
  const DType result = problem.result.dtype;
  if (problem.tensors.total_count() == 0) {
    if (job.reserve_nothing()) job.queue.fill(problem.out, 0, size_of(result));
    return;
  }
  // Only the squares of float64 can leave its range, and only the device learns whether they did.
  const bool may_rescale = problem.tensors.has(DType::kFloat64);
  ListSquares squares(problem.tensors, job.queue, may_rescale);
  if (!job.reserve([&](Arena& arena) { squares.slice(arena); })) return;
  squares.write_root(problem.out, result);
  if (may_rescale) squares.write_rescaled_root(problem.out, result);
}

}  // namespace strida::cuda
