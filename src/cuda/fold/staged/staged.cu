// The host's side of the staged folds: from a problem to a plan.
#include "cuda/fold/staged/staged.hpp"

#include "core/sum_order.hpp"
#include "cuda/fold/staged/plan.cuh"

namespace strida::cuda {
namespace staged {
namespace {

using enum Operands::Tensor;

// kFloat32 or kFloat64. Integers take the cells of float64.
DType cell_type(const ReduceProblem& problem) {
  if (is_extreme(problem.fold) || problem.fold == Fold::kCount)
    return float_accumulator(problem.input, problem.input);
  if (problem.tally() == Tally::kMoments)
    return float_accumulator(problem.input, problem.result.dtype);
  return problem.accumulator == DType::kFloat32 ? DType::kFloat32 : DType::kFloat64;
}
DType cell_type(const PositionProblem& problem) {
  return float_accumulator(problem.input, problem.input);
}

// One tensor's axes, in the same order, merged where they can be.
template <int N>
Axes<1> merged(const Axes<N>& axes, int tensor) {
  Axes<1> own;
  for (int index = 0; index < axes.rank; ++index) {
    Axis<1> next{axes[index].extent, {axes[index].stride[tensor]}};
    if (own.rank > 0 && continues(own.inner().stride[0], next.stride[0], next.extent))
      next.extent *= own[--own.rank].extent;
    own[own.rank++] = next;
  }
  return own;
}

// Fills in a tiling's bits and runs, from its `log_turns`. They depend on the number of results,
// but not on how their axes are merged.
void shape_tile(Tiling& tiling, int log_span, int log_items) {
  const int log_slot = tiling.is_along ? log_items : 0;
  tiling.log_team = std::max(log_span - log_slot - tiling.log_turns, 0);
  tiling.log_step = tiling.log_team + log_slot;
  const int spare = kFoldLogThreads - tiling.log_team;
  const int log_side_by_side = tiling.is_along
                                   ? 0
                                   : std::min(ceil_log2(ceil_div(tiling.results, 1 << log_items)),
                                              tuning::kFoldAcrossLogPacks);
  const int wanted =
      std::max({spare - log_side_by_side, tuning::kStagedLeastLogChunk - log_span, 0});
  RunJoin& leaves = tiling.leaves;
  // Small capacities take two leaves at a time, or as many as leave about a thousand chunks.
  const int log_leaves = ceil_log2(leaves.states);
  leaves.log_run = std::min({capacity(wanted, std::max(log_leaves - 10, 1)), spare, log_leaves});
  tiling.log_packs = tiling.is_along ? 0 : spare - leaves.log_run;
  tiling.log_results = spare - leaves.log_run + (tiling.is_along ? 0 : log_items);
}

// A problem that would leave SMs idle gets smaller tiles, unless that costs it a second launch.
void shrink_tile(Tiling& tiling, int log_span, int log_items, const Limits& limits) {
  const int64_t enough = capacity(tuning::kFoldAcrossTilesPerSm * limits.sm_count, 0);
  while (tiling.log_turns > kLogLeastTurns &&
         ceil_div(tiling.results, 1 << tiling.log_results) * tiling.leaves.chunks() < enough) {
    Tiling next = tiling;
    --next.log_turns;
    shape_tile(next, log_span, log_items);
    if (next.log_team > kFoldLogThreads - tuning::kFoldAcrossLeastLogPacks) return;
    if (tiling.leaves.chunks() == 1 && next.leaves.chunks() > 1) return;
    tiling = next;
  }
}

template <class Problem>
Tiling tiling_of(const Problem& problem, const Limits& limits) {
  const auto& line = problem.reduced.inner();
  const Axis<2>& row = problem.kept.inner();
  Tiling tiling{};
  const int items = tiling.items = kPackBytes / size_of(cell_type(problem));
  tiling.results = problem.kept.count();
  tiling.line_length = line.extent;
  tiling.leaves_per_line = Divisor<uint64_t>(leaves_in_line(line.extent));
  tiling.leaves.states = problem.reduced.count() / line.extent * leaves_in_line(line.extent);
  // A line is padded to the fewest turns, so a shorter one than half of that goes across.
  tiling.is_along =
      tiling.results == 1 || (memory_rank(line.stride[0]) < memory_rank(row.stride[0]) &&
                              2 * line.extent > items << kLogLeastTurns);

  // Along lines, at least two threads share a leaf, so that they read whole sectors.
  const int log_span = ceil_log2(std::min(line.extent, kLeafLength));
  const int log_items = ceil_log2(items);
  const int areas = problem.operands.has_second ? 2 : 1;
  tiling.log_turns = std::clamp(log_span - (tiling.is_along ? log_items + 1 : 0), kLogLeastTurns,
                                tuning::kStagedLogTurns - (areas - 1));
  shape_tile(tiling, log_span, log_items);
  shrink_tile(tiling, log_span, log_items, limits);

  const int64_t padded_row = round_up(row.extent, tiling.is_along ? 1 : items);
  tiling.row_length = row.extent;
  tiling.padded_row = Divisor<uint64_t>(padded_row);
  const int64_t columns =
      ceil_div(tiling.results / row.extent * padded_row, 1 << tiling.log_results);
  tiling.tiles_per_chunk = Divisor<uint64_t>(columns);
  tiling.tiles = columns * tiling.leaves.chunks();
  // The loads fill a whole batch of turns, and the leaves' states need no more room than that.
  static_assert(tuning::kStagedPacksInFlight * kTurnBytes >= sizeof(AnyState) * 4 * kFoldThreads);
  tiling.staged_bytes =
      areas * std::max(1 << tiling.log_turns, tuning::kStagedPacksInFlight) * kTurnBytes;
  for (int slot = 0; slot < 1 << tiling.log_turns; ++slot) {
    int turn = 0;
    for (int bit = 0; bit < tiling.log_turns; ++bit) turn = 2 * turn + (slot >> bit & 1);
    tiling.bits_of_slots[slot + 1] = tiling.bits_of_slots[slot] | uint64_t{1} << turn * items;
  }
  return tiling;
}

Input& add_input(Plan& plan, const Operands& operands, int tensor, const std::byte* data,
                 DType type, bool is_weights = false) {
  Axes<1> runs = merged(operands.reduced, tensor);
  const Axis<1> run = runs.remove(runs.rank - 1);
  const Tiling& tiling = plan.tiling;
  int64_t lowest = 0;
  int64_t end = size_of(type);
  const auto reach = [&](const auto& axes) {
    for (int axis = 0; axis < axes.rank; ++axis) {
      const int64_t stride = axes[axis].stride[tensor];
      (stride < 0 ? lowest : end) += stride * (axes[axis].extent - 1);
    }
  };
  reach(operands.kept);
  reach(operands.reduced);
  const int64_t pack = tiling.items * size_of(type);
  const int64_t first_pack = lowest + bytes_to_boundary(data + lowest, pack);
  const int64_t item_stride =
      tiling.is_along ? run.stride[0] : operands.kept.inner().stride[tensor];
  return plan.inputs[plan.input_count++] = {
             .data = data,
             .type = type,
             .is_mask = tensor == kWhere,
             .drops = tensor == kWhere || (!is_weights && operands.skipna),
             .is_integer = false,
             .is_linear = run.extent >= tiling.line_length,
             .has_packs = item_stride == size_of(type) && first_pack + pack <= end,
             .area = tensor == kSecond ? plan.second_area : 0,
             .first_pack = first_pack,
             .last_pack = first_pack + ((end - first_pack) / pack - 1) * pack,
             .item_stride = item_stride,
             .element_stride = run.stride[0],
             .run = Divisor<uint64_t>(run.extent),
             .runs = Indexer<1>(runs),
             .results = Indexer<1>(merged(operands.kept, tensor))};
}

template <class Problem>
Plan plan_of(const Problem& problem, const Limits& limits, bool keeps_integers,
             bool is_weighted = false) {
  const Operands& operands = problem.operands;
  Plan plan{};
  plan.tiling = tiling_of(problem, limits);
  plan.second_area = operands.has_second ? plan.tiling.staged_bytes / 2 : 0;
  if (operands.has_where) add_input(plan, operands, kWhere, operands.where, DType::kBool);
  if (operands.has_second)
    add_input(plan, operands, kSecond, operands.second, operands.second_type, is_weighted);
  if (operands.has_twin) add_input(plan, operands, kTwin, operands.twin, problem.input);
  add_input(plan, operands, kX, problem.x, problem.input).is_integer = keeps_integers;
  return plan;
}

Method method_of(const ReduceProblem& problem) {
  const bool wraps = !is_float(problem.accumulator);
  switch (problem.fold) {
    case Fold::kSum:
      if (wraps) return Method::kIntegerSum;
      return problem.is_weighted() ? Method::kWeightedSum : Method::kSum;
    case Fold::kSumSquares:
      return wraps ? Method::kIntegerSum : Method::kWeightedSum;
    case Fold::kProduct:
      return wraps ? Method::kIntegerProduct : Method::kProduct;
    case Fold::kMin:
    case Fold::kMax:
    case Fold::kAbsMax:
      return Method::kExtreme;
    case Fold::kLogSumExp:
      return Method::kLogSumExp;
    case Fold::kCount:
    case Fold::kMoments:
    case Fold::kComoments:
      return Method::kCount;
  }
  __builtin_unreachable();
}

auto runner_of_mixed(DType cell) {
  return cell == DType::kFloat64 ? run_plan<Mixed<double>, double> : run_plan<Mixed<float>, float>;
}

auto runner_of(const ReduceProblem& problem) {
  const DType cell = cell_type(problem);
  return with_tally(problem.tally(), [&]<Tally kTally>() {
    if constexpr (kTally == Tally::kMoments) {
      if (cell == DType::kFloat32) return run_plan<Tallied<kTally>, float>;
    }
    if constexpr (TallyOf<kTally, double>::kAnchors > 0) return run_plan<Tallied<kTally>, double>;
    return runner_of_mixed(cell);
  });
}

template <class Problem>
PassBuffers::Sizes sizes_for(const Problem& problem, const Limits& limits, Fold fold) {
  return PassBuffers::Sizes::of(
      problem.kept.count(), tiling_of(problem, limits).leaves.chunks(),
      fold == Fold::kComoments ? sizeof(Comoments<double>::State) : sizeof(AnyState));
}

}  // namespace
}  // namespace staged

PassBuffers::Sizes staged_buffer_sizes(const ReduceProblem& problem, const Limits& limits) {
  return staged::sizes_for(problem, limits, problem.fold);
}
PassBuffers::Sizes staged_buffer_sizes(const PositionProblem& problem, const Limits& limits) {
  return staged::sizes_for(problem, limits, Fold::kMax);
}

void run_staged(const Queue& queue, const ReduceProblem& problem, PassBuffers buffers) {
  const bool keeps_integers = !is_float(problem.input) && !is_float(problem.accumulator);
  const staged::Plan plan =
      staged::plan_of(problem, queue.limits, keeps_integers, problem.is_weighted());
  const staged::Recipe recipe{
      .method = staged::method_of(problem),
      .squares = problem.fold == Fold::kSumSquares,
      .elements = problem.count,
      .key = key_of_cells(problem.fold, problem.input, staged::cell_type(problem)),
      .empty = problem.empty,
      .outputs = Outputs(problem)};
  staged::runner_of(problem)(queue, recipe, plan, buffers);
}

void run_staged(const Queue& queue, const PositionProblem& problem, PassBuffers buffers) {
  const DType cell = staged::cell_type(problem);
  staged::Plan plan = staged::plan_of(problem, queue.limits, !is_float(problem.input));
  const ExtremeKey key =
      key_of_cells(problem.largest ? Fold::kMax : Fold::kMin, problem.input, cell);
  const staged::Recipe recipe{.method = staged::Method::kPosition,
                              .key = key,
                              .empty = UINT64_MAX,
                              .outputs = Outputs(problem.operands, problem.out, DType::kInt64)};
  const auto key_of = [&](double value) -> uint64_t {
    if (!problem.largest) value = -value;
    if (cell == DType::kFloat64) return key.encode(bit_cast<uint64_t>(value));
    return key.encode(bit_cast<uint32_t>(static_cast<float>(value)));
  };
  plan.positions = {Indexer<1>(strides_of<1>(problem.reduced)), problem.reduced.inner().stride[1],
                    is_float(problem.input), key_of(HUGE_VAL) + 1, key_of(0)};
  staged::runner_of_mixed(cell)(queue, recipe, plan, buffers);
}

}  // namespace strida::cuda
