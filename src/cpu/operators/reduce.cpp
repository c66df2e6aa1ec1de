// Every reduction that gives a value: one fold, or for an extreme of bools a search.
#include "ops/folds/reduce.hpp"
#include "cpu/bools/search.hpp"
#include "cpu/fold/fold.hpp"
#include "cpu/operators/operators.hpp"

namespace strida::cpu {

void reduce(const ReduceProblem& problem, Call& call) {
  if (problem.kept.count() == 0) return;
  const auto [length, stride] = problem.reduced.inner();
  if (is_extreme(problem.fold) && problem.reduced.rank == 1 && problem.count > 0 &&
      !problem.operands.has_where && BoolSearch::suits(problem.input, length, stride[0])) {
    const BoolSearch::Task task{problem.x,
                                problem.outs[0],
                                problem.kept,
                                length,
                                problem.fold == Fold::kMax,
                                BoolSearch::Answer::kExtreme};
    return run_alone<BoolSearch>(task, call);
  }
  run_alone<FoldEngine>(problem, call);
}

}  // namespace strida::cpu
