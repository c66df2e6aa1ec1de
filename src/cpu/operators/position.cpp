// argmin and argmax: a selection of one element, in which NaN always wins unless it is skipped.
#include <cmath>

#include "cpu/bools/search.hpp"
#include "cpu/copy/copy.hpp"
#include "cpu/operators/operators.hpp"
#include "cpu/operators/selection.hpp"
#include "cpu/topk/batches.hpp"
#include "cpu/topk/scattered.hpp"
#include "cpu/topk/tuning.hpp"
#include "ops/folds/reduce.hpp"

namespace strida::cpu {
namespace {

// An axis of x and of the positions, with the mask's stride on it.
Axis<Filters::kTensors> filtered_axis(const Axis<2>& axis, int64_t where_stride) {
  Axis<Filters::kTensors> filtered{axis.extent, {}};
  filtered.stride[Filters::kX] = axis.stride[0];
  filtered.stride[Filters::kIndices] = axis.stride[1];
  filtered.stride[Filters::kWhere] = where_stride;
  return filtered;
}

// Its rows are these axes, with the mask's strides from `masked`.
template <int N>
Filters filters_of(const Operands& operands, const Axes<2>& axes, const Axes<N>& masked) {
  Filters filters{
      .has_where = operands.has_where, .skipna = operands.skipna, .where = operands.where};
  for (int& axis = filters.rows.rank; axis < axes.rank; ++axis) {
    filters.rows[axis] = filtered_axis(axes[axis], masked[axis].stride[Operands::kWhere]);
  }
  return filters;
}

void find_in_rows(const PositionProblem& problem, const Ranking& ranking, Call& call) {
  const Axis<2>& line = problem.reduced[0];
  const Operands& operands = problem.operands;
  if (!operands.has_where && BoolSearch::suits(problem.input, line.extent, line.stride[0])) {
    const BoolSearch::Task search{problem.x,   problem.out,     problem.kept,
                                  line.extent, problem.largest, BoolSearch::Answer::kPosition};
    return run_alone<BoolSearch>(search, call);
  }
  SelectTask task{.ranking = ranking,
                  .x = problem.x,
                  .line = {line.extent, {line.stride[0]}},
                  .rows = {},
                  .indices = problem.out};
  for (; task.rows.rank < problem.kept.rank; ++task.rows.rank) {
    Axis<4>& rows = task.rows[task.rows.rank];
    const Axis<2>& kept = problem.kept[task.rows.rank];
    rows.extent = kept.extent;
    rows.stride[SelectTask::kX] = kept.stride[0];
    rows.stride[SelectTask::kIndices] = kept.stride[1];
  }
  if (!operands.leaves_some_out()) return run_alone<BatchedSelection>(task, call);
  Filters filters = filters_of(operands, problem.kept, operands.kept);
  filters.stride = filtered_axis(line, operands.reduced[0].stride[Operands::kWhere]).stride;
  select_present(task, filters, call);
}

void find_under_mask(const PositionProblem& problem, const Ranking& ranking, Team& team) {
  Filters filters = filters_of(problem.operands, problem.reduced, problem.operands.reduced);
  const auto line =
      filters.rows.remove(axis_to_tile(filters.rows, tuning::topk::kLeastScatteredLine));
  filters.stride = line.stride;
  filters.rows.simplify(Filters::kX);
  const FilteredTask task{{.ranking = ranking,
                           .x = problem.x,
                           .line = {line.extent, {line.stride[Filters::kX]}},
                           .rows = {}},
                          filters};
  MaskedScatteredSelection selection(task, team);
  if (team.reserve(selection)) store(problem.out, selection.run());
}

void find_in_whole_tensor(const PositionProblem& problem, const Ranking& ranking, Call& call) {
  Team team(call, static_cast<double>(problem.reduced.count() * size_of(problem.input)));
  if (problem.operands.has_where) return find_under_mask(problem, ranking, team);
  ScatteredSelection selection(ranking, problem.x, problem.reduced, team);
  if (!team.reserve(selection)) return;
  const int64_t position = selection.run();
  // A skipped NaN is the best only if all are NaN, and then it is the first.
  const bool is_skipped =
      problem.operands.skipna && position == 0 && std::isnan(load_double(problem.x, problem.input));
  store<int64_t>(problem.out, is_skipped ? -1 : position);
}

void find_nothing(const PositionProblem& problem) {
  const Axis<2>& inner = problem.kept.inner();
  for (int64_t first = 0; first < problem.kept.count(); first += inner.extent) {
    fill_elements(problem.out + problem.kept.offsets(first)[1], {inner.extent, {inner.stride[1]}},
                  UINT64_MAX, DType::kInt64);
  }
}

}  // namespace

void find_position(const PositionProblem& problem, Call& call) {
  if (problem.kept.count() == 0) return;
  if (problem.count == 0) {
    if (call.workspace.step() == Step::kRun) find_nothing(problem);
    return;
  }
  const Ranking ranking =
      (problem.operands.skipna ? Ranking::with_nan_last : Ranking::for_position)(problem.input,
                                                                                 problem.largest);
  const bool is_one_line = problem.reduced.rank == 1 && problem.reduced[0].stride[1] == 1;
  (is_one_line ? find_in_rows : find_in_whole_tensor)(problem, ranking, call);
}

}  // namespace strida::cpu
