// The reductions. A usual one that takes every element as it is picks a reducer, and runs it on the
// fold engine. The others are staged.
#include <optional>

#include "cuda/fold/fold.hpp"
#include "cuda/fold/staged/staged.hpp"
#include "cuda/operators/operators.hpp"
#include "ops/folds/reduce.hpp"

namespace strida::cuda {
namespace {

// Empty if the problem is staged. That serves products, whose arithmetic outweighs the staging, and
// rare pairs of types.
std::optional<AnyReducer> reducer_of(const ReduceProblem& problem) {
  if (problem.operands.leaves_some_out() || problem.operands.has_second) return {};
  const FoldTypes types{problem.input, problem.accumulator, problem.result.dtype};
  const bool is_single = types.accumulator == DType::kFloat32;
  switch (problem.fold) {
    case Fold::kSum:
    case Fold::kSumSquares:
      if (is_single && size_of(types.result) == 1 && size_of(types.input) > 1) break;
      return problem.fold == Fold::kSum ? sum_reducer(types, problem)
                                        : sum_of_squares_reducer(types);
    case Fold::kMin:
    case Fold::kMax:
    case Fold::kAbsMax:
      return extreme_reducer(problem.input, problem.fold);
    case Fold::kLogSumExp:
      // Its padding must be -inf, in a type that the accumulator does not widen to float64.
      if (is_single ? size_of(types.input) == 1 : types.input != DType::kFloat64) break;
      return logsumexp_reducer(types);
    case Fold::kProduct:
    case Fold::kCount:
    case Fold::kMoments:
    case Fold::kComoments:
      break;
  }
  return {};
}

template <class Run>
void reserve_and_run(Job& job, PassBuffers::Sizes sizes, Run run) {
  PassBuffers buffers;
  if (job.reserve([&](Arena& arena) { buffers.slice(arena, sizes); })) run(buffers);
}

void fill_empty_results(const Queue& queue, const ReduceProblem& problem) {
  const auto& all = problem.operands.kept;
  Axes<2> kept = problem.kept;
  for (int out = 0; out < problem.result_count; ++out) {
    for (int axis = 0; axis < kept.rank; ++axis)
      kept[axis].stride[1] = all[axis].stride[Operands::kOut + out];
    const bool counts = problem.statistics[out] == Statistic::kCount;
    fill_results(queue, problem.outs[out], kept, problem.type_of(out), counts ? 0 : problem.empty);
  }
}

}  // namespace

void reduce(const ReduceProblem& problem, Job& job) {
  if (problem.kept.count() == 0) return;
  if (problem.count == 0) {
    if (job.reserve_nothing()) fill_empty_results(job.queue, problem);
    return;
  }
  const Queue& queue = job.queue;
  // The first try returns whether it has mended its own marks.
  const auto fold = [&](PassBuffers::Sizes sizes, auto first_try) {
    sizes.include({{second_try_bytes(problem, queue.limits), 0}});
    reserve_and_run(job, sizes, [&](PassBuffers buffers) {
      if (!first_try(buffers)) try_again(queue, problem, buffers.first);
    });
  };
  const std::optional<AnyReducer> reducer = reducer_of(problem);
  if (!reducer) {
    return fold(staged_buffer_sizes(problem, queue.limits), [&](PassBuffers buffers) {
      run_staged(queue, problem, buffers);
      return false;
    });
  }
  const Slices slices{problem.x, problem.outs[0], problem.kept, without_positions(problem.reduced)};
  fold(reducer->buffer_sizes(slices, queue.limits),
       [&](PassBuffers buffers) { return reducer->run(queue, slices, buffers); });
}

void find_position(const PositionProblem& problem, Job& job) {
  if (problem.kept.count() == 0) return;
  if (problem.count == 0) {
    if (!job.reserve_nothing()) return;
    return fill_results(job.queue, problem.out, problem.kept, DType::kInt64, UINT64_MAX);
  }
  const Queue& queue = job.queue;
  if (problem.operands.leaves_some_out()) {
    return reserve_and_run(job, staged_buffer_sizes(problem, queue.limits),
                           [&](PassBuffers buffers) { run_staged(queue, problem, buffers); });
  }
  const AnyReducer reducer = position_reducer(problem.input, problem.largest);
  const Slices slices{problem.x, problem.out, problem.kept, problem.reduced};
  reserve_and_run(job, reducer.buffer_sizes(slices, queue.limits),
                  [&](PassBuffers buffers) { reducer.run(queue, slices, buffers); });
}

}  // namespace strida::cuda
