// topk and kth_value: a selection in batches of rows, unless k is too deep for that, or elements
// are left out.
#include "ops/select.hpp"
#include "cpu/operators/operators.hpp"
#include "cpu/operators/selection.hpp"
#include "cpu/topk/batches.hpp"
#include "cpu/topk/deep_kth.hpp"
#include "cpu/topk/filtered.hpp"
#include "cpu/topk/huge_k.hpp"
#include "cpu/topk/masked.hpp"
#include "cpu/topk/tuning.hpp"

namespace strida::cpu {
namespace {

using enum SelectTask::Tensor;

template <class Bits>
class NanTest {
 public:
  explicit NanTest(DType dtype) : infinity_(static_cast<Bits>(infinity_bits(dtype) << 1)) {}

  bool operator()(const std::byte* element) const {
    return static_cast<Bits>(load<Bits>(element) << 1) > infinity_;
  }

 private:
  Bits infinity_;  // without its sign
};

// A NaN is the best of a row only if all are, and then it is the first.
template <class Bits>
void empty_positions(const SelectTask& task, const Tile<4>& tile) {
  const NanTest<Bits> is_nan(task.ranking.dtype);
  const std::byte* x = task.x + tile.start[kX];
  std::byte* positions = task.indices + tile.start[kIndices];
  const auto [count, stride] = tile.axis;
  // Short rows are often won by their first element, and are cheaper to read than to guess.
  const bool reads_all = memory_rank(stride[kX]) < kCacheLine;
  for (int64_t row = 0; row < count; ++row) {
    std::byte* slot = positions + row * stride[kIndices];
    const auto position = load<int64_t>(slot);
    if (!reads_all && position != 0) continue;
    store(slot, position - (int64_t{position == 0} & int64_t{is_nan(x + row * stride[kX])}));
  }
}

template <class Bits>
void empty_slots(const SelectTask& task, const Tile<4>& tile) {
  const NanTest<Bits> is_nan(task.ranking.dtype);
  const int64_t value_step = task.winner_stride[Destination::kValues];
  const int64_t index_step = task.winner_stride[Destination::kIndices];
  for (int64_t row = 0; row < tile.axis.extent; ++row) {
    const Offsets<4> at = tile.at(row);
    std::byte* values = task.values + at[kValues];
    std::byte* indices = task.indices + at[kIndices];
    if (task.selection == Selection::kSorted && !is_nan(values + (task.k - 1) * value_step))
      continue;
    int64_t filled = 0;
    while (filled < task.k && !is_nan(values + filled * value_step)) ++filled;
    for (int64_t slot = filled + 1; slot < task.k; ++slot) {
      if (is_nan(values + slot * value_step)) continue;
      store(values + filled * value_step, load<Bits>(values + slot * value_step));
      store_bits(indices + filled++ * index_step, task.index_dtype,
                 load_bits(indices + slot * index_step, task.index_dtype));
    }
    if (filled < task.k) task.pad_row(at, filled);
  }
}

// A plain selection in which NaN ranks last. The slots that it wins nevertheless are then emptied.
// The task has no lengths. If it wants no values, its k is 1.
void select_without_nans(const SelectTask& task, Call& call) {
  Team team(call, BatchedSelection::work(task));
  BatchedSelection selection(task, team);
  if (!team.reserve(selection)) return;
  selection.run();
  const int64_t width = ceil_div(tuning::topk::kWinnersInBatch, task.k);
  const Tiles<4> tiles(task.rows, axis_to_tile(task.rows, tuning::topk::kLeastRowsAcross), width);
  const auto empty = with_bits(task.ranking.dtype, [&]<class Bits>(Bits) {
    return task.values == nullptr ? &empty_positions<Bits> : &empty_slots<Bits>;
  });
  team.for_ranges(tiles.count(), [&](int64_t begin, int64_t end, int /*worker*/) {
    for (int64_t tile = begin; tile < end; ++tile) empty(task, tiles[tile]);
  });
}

}  // namespace

void select_present(const SelectTask& task, const Filters& filters, Call& call) {
  if (!filters.has_mask() && !task.lengths) return select_without_nans(task, call);
  const FilteredTask filtered{task, filters};
  if (MaskedBatches::suits(filtered)) return run_alone<MaskedBatches>(filtered, call);
  run_alone<FilteredSelection>(filtered, call);
}

void select(const SelectProblem& problem, Call& call) {
  if (problem.k == 0 || problem.rows.count() == 0) return;
  SelectTask task = SelectTask::of(problem);
  if (problem.filters.skipna) {
    task.ranking = Ranking::with_nan_last(task.ranking.dtype, problem.largest);
  }
  if (problem.filters.any()) return select_present(task, problem.filters, call);
  if (DeepKth::suits(task)) return run_alone<DeepKth>(task, call);
  if (HugeSelection::suits(task)) return run_alone<HugeSelection>(task, call);
  run_alone<BatchedSelection>(task, call);
}

}  // namespace strida::cpu
