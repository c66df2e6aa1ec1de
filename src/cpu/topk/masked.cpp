#include "cpu/topk/masked.hpp"

#include <cstring>

#include "cpu/copy/copy.hpp"
#include "cpu/topk/kernels/filters.hpp"
#include "cpu/topk/tuning.hpp"

namespace strida::cpu {
namespace {

using namespace tuning::topk;

DType score_type(DType dtype) {
  return SelectKernels::score_size(dtype) == 8 ? DType::kInt64 : DType::kInt32;
}

// A byte of all ones for each of the low eight bits that is set.
uint64_t spread(uint64_t bits) {
  constexpr uint64_t kOnes = 0x0101010101010101;
  const uint64_t own_bit = (bits & 0xff) * kOnes & 0x8040201008040201;
  return ((own_bit + 0x7f * kOnes) >> 7 & kOnes) * 0xff;
}

int64_t absent_score(const FilteredTask& task) {
  if (task.filters.skipna) return -static_cast<int64_t>(task.ranking.key.ceiling);
  return size_of(task.ranking.dtype) == 8 ? INT64_MIN : INT32_MIN;
}

}  // namespace

MaskedSelector::Plan::Plan(const FilteredTask& task, int64_t length)
    : task(task),
      length(length),
      is_contiguous(task.line.stride[0] == size_of(task.ranking.dtype)),
      elements(length *
               std::min(task.filters.rows.count(),
                        (is_contiguous ? kMaskedRowElements : kMaskedColumnElements) / length)),
      scores(Ranking::for_selection(score_type(task.ranking.dtype), true)),
      capacity(scores.dtype, elements / length,
               {length, {is_contiguous ? size_of(scores.dtype) : kCacheLine}}, task.k,
               task.selection) {}

bool MaskedSelector::Plan::is_across(const Axis<Filters::kTensors>& rows) const {
  return !is_contiguous && rows.stride[Filters::kX] == size_of(task.ranking.dtype) &&
         rows.extent >= kLeastRowsAcross && !task.filters.has_bitmask && !task.lengths;
}

Tiles<Filters::kTensors> MaskedSelector::Plan::batches(int axis, int64_t wanted) const {
  const Axis<Filters::kTensors>& rows = task.filters.rows[axis];
  const int64_t size = size_of(scores.dtype);
  const bool across = is_across(rows);
  const int64_t most = capacity
                           .batch_shape({rows.extent, {across ? size : length * size}},
                                        {length, {across ? kCacheLine : size}})
                           .rows;
  const int64_t cuts = ceil_div(wanted, task.filters.rows.count() / rows.extent);
  const int64_t even = round_up(ceil_div(rows.extent, cuts), most > 16 ? 16 : 1);
  return {task.filters.rows, axis,
          std::min(even, most > 16 && most < rows.extent ? most / 16 * 16 : most)};
}

MaskedSelector::MaskedSelector(Arena& arena, const Plan& plan)
    : plan_(plan),
      task_(plan.task),
      selector_(arena, plan.scores, plan.capacity),
      score_size_(size_of(plan.scores.dtype)),
      absent_(absent_score(task_)),
      scores_(arena.take(plan.elements * score_size_ + kSlack)),
      mask_(arena.take(plan.elements + kSlack)),
      gathered_(arena.take(plan.is_contiguous ? 0 : plan.elements, size_of(task_.ranking.dtype))),
      present_(arena.take<uint32_t>(task_.k)) {}

// The mask's rows are whole, and lie end to end.
void MaskedSelector::apply_row_filters(const FilteredTile& tile) const {
  const int64_t length = task_.line.extent;
  for (int64_t row = 0; row < tile.axis.extent; ++row) {
    const FilteredRow at = tile.at(row);
    std::byte* mask = mask_ + row * length;
    for (int64_t first = 0; task_.filters.has_bitmask && first < length; first += 64) {
      const int64_t count = std::min<int64_t>(length - first, 64);
      // The ones beyond the row leave the next row as it is.
      const uint64_t bits = task_.allowed_bits(at, first) | ~(UINT64_MAX >> (64 - count));
      for (int64_t place = 0; place < count; place += 8) {
        uint64_t bools = 0;
        std::memcpy(&bools, mask + first + place, 8);
        bools &= spread(bits >> place);
        std::memcpy(mask + first + place, &bools, 8);
      }
    }
    const int64_t competing = task_.competing_length(unfiltered(at));
    std::fill(mask + competing, mask + length, std::byte{0});
  }
}

MaskedSelector::Runs MaskedSelector::stage_mask(const FilteredTile& tile, int64_t first,
                                                bool across) const {
  const Filters& filters = task_.filters;
  const bool has_row_filters = filters.has_bitmask || task_.lengths;
  const Axis<2> rows{tile.axis.extent, {tile.axis.stride[Filters::kWhere], score_steps_[0]}};
  const Axis<2> line{batch_.line.extent, {filters.stride[Filters::kWhere], score_steps_[1]}};
  const Axis<2>& runs = across ? line : rows;
  const Axis<2>& run = across ? rows : line;
  if (filters.has_where) {
    const std::byte* where =
        filters.where + tile.start[Filters::kWhere] + first * filters.stride[Filters::kWhere];
    // Short runs are laid end to end, so that they can be scored as one.
    const bool is_ready =
        run.stride[0] == 1 && (run.extent >= kCacheLine || runs.stride[0] == run.extent);
    if (is_ready && !has_row_filters) return {where, runs.stride[0]};
    copy_block({where, mask_, runs, run}, DType::kBool);
  } else {
    std::fill_n(mask_, rows.extent * line.extent, std::byte{1});
  }
  if (has_row_filters) apply_row_filters(tile);
  return {mask_, run.extent};
}

const Winners& MaskedSelector::select(const FilteredTile& tile, int64_t first, int64_t length) {
  const DType dtype = task_.ranking.dtype;
  const int64_t size = size_of(dtype);
  const int64_t count = tile.axis.extent;
  const std::byte* x = task_.x + tile.start[Filters::kX] + first * task_.line.stride[0];
  batch_ = {x, {count, {tile.axis.stride[Filters::kX]}}, {length, task_.line.stride}, nullptr};
  const bool across = plan_.is_across(tile.axis);
  score_steps_ = across ? Offsets<2>{1, count} : Offsets<2>{length, 1};

  const Runs mask = stage_mask(tile, first, across);
  allowed_ = mask.first;
  mask_steps_ = across ? Offsets<2>{1, mask.stride} : Offsets<2>{mask.stride, 1};
  DenseRows runs = across ? DenseRows{x, count, length, task_.line.stride[0], nullptr}
                          : DenseRows{x, length, count, tile.axis.stride[Filters::kX], nullptr};
  if (!across && !plan_.is_contiguous) {
    copy_block({x,
                gathered_,
                {count, {runs.stride, length * size}},
                {length, {task_.line.stride[0], size}}},
               dtype);
    runs = {gathered_, length, count, length * size, nullptr};
  }
  if (runs.stride == runs.length * size && mask.stride == runs.length) {
    runs = {runs.first, count * length, 1, 0, nullptr};
  }
  has_present_ties_ = filter_kernels(dtype).masked_scores(
      task_.ranking.key, {runs, mask.first, mask.stride}, absent_, scores_);
  const RowBatch scores{scores_,
                        {count, {score_steps_[0] * score_size_}},
                        {length, {score_steps_[1] * score_size_}},
                        scores_ + plan_.elements * score_size_ + kSlack};
  return winners_ = selector_.select(scores, task_.k, task_.selection);
}

Winners MaskedSelector::present_winners(int64_t row) const {
  int64_t count = 0;
  for (int64_t place = 0; place < task_.k; ++place) {
    present_[count] = winner(row, place);
    count += has_absent_score(row, present_[count]) ? 0 : 1;
  }
  if (has_present_ties_ && count < task_.k) {
    const std::byte* allowed = allowed_ + row * mask_steps_[0];
    for (uint32_t position = 0; position < batch_.line.extent && count < task_.k; ++position) {
      if (allowed[position * mask_steps_[1]] != std::byte{0} && has_absent_score(row, position)) {
        present_[count++] = position;
      }
    }
    if (task_.selection == Selection::kUnsorted) std::sort(present_, present_ + count);
  }
  return {present_, count, count, 1};
}

double MaskedBatches::work(const FilteredTask& task) {
  return static_cast<double>(task.filters.rows.count()) *
         (kWorkPerRanked * static_cast<double>(task.line.extent) +
          kWorkPerWinner * static_cast<double>(task.k));
}

void MaskedBatches::run() const {
  const auto& rows = task_.filters.rows;
  const int axis = axis_to_tile(rows, std::max(ceil_div(kLeastTileElements, task_.line.extent),
                                               plan_.is_contiguous ? 1 : kLeastRowsAcross));
  const auto tiles = plan_.batches(axis, team_.workers());
  team_.for_ranges(tiles.count(), [&](int64_t begin, int64_t end, int worker) {
    Arena arena = team_.worker_arena(worker);
    MaskedSelector selector(arena, plan_);
    for (int64_t tile = begin; tile < end; ++tile) select(selector, tiles[tile]);
  });
}

// All rows are written as if their winners were present, and then mended where they were not.
void MaskedBatches::select(MaskedSelector& selector, const FilteredTile& tile) const {
  const DType dtype = task_.ranking.dtype;
  const Winners& winners = selector.select(tile, 0, task_.line.extent);
  write_winners(selector.batch(), winners, dtype, {},
                task_.destination(unfiltered(tile.start), unfiltered(tile.axis.stride)));
  for (int64_t row = 0; row < tile.axis.extent; ++row) {
    if (!selector.may_have_absent(row)) continue;
    const Offsets<4> at = unfiltered(tile.at(row));
    const Winners present = selector.present_winners(row);
    if (present.count > 0) {
      write_winners({task_.x + at[SelectTask::kX], {1, {}}, task_.line, nullptr}, present, dtype,
                    {}, task_.destination(at, {}));
    }
    task_.pad_row(at, present.count);
  }
}

}  // namespace strida::cpu
