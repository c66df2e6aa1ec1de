// global_norm: a sum of squares, which is taken again at another scale if it left float64's range.
#include "cpu/fold/lists/squares.hpp"
#include "cpu/operators/operators.hpp"
#include "ops/lists/lists.hpp"

namespace strida::cpu {

void global_norm(const NormProblem& problem, Call& call) {
  Team team(call, ListWork::work(problem.tensors));
  ListWork work(problem.tensors);
  ListSquares squares(problem.tensors, work, team);
  if (!team.reserve(work, squares)) return;
  work.measure();
  const DType result = problem.result.dtype;
  double total = squares.run(1);
  const double rescale = result == DType::kFloat64 ? norm_rescale(total) : 1;
  if (rescale != 1) total = squares.run(rescale);
  store_bits(problem.out, result, finish_norm(total, rescale, result));
}

}  // namespace strida::cpu
