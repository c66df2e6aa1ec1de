#include "cpu/fold/groups/groups.hpp"

#include <cstring>

#include "cpu/fold/groups/labels.hpp"
#include "cpu/fold/second_try.hpp"
#include "cpu/fold/tuning.hpp"

namespace strida::cpu {

using namespace tuning::groups;

double GroupEngine::work(const GroupReduceProblem& problem) {
  const auto columns = static_cast<double>(problem.operands.kept.count());
  return static_cast<double>(problem.count) *
             (kWorkPerLabel + columns * static_cast<double>(size_of(problem.input))) +
         static_cast<double>(problem.size) * columns * 16;
}

GroupEngine::GroupEngine(const GroupReduceProblem& problem, const Team& team)
    : problem_(problem),
      team_(team),
      method_(problem),
      is_empty_(problem.size == 0 || problem.operands.kept.count() == 0) {
  if (is_empty_) return;
  const int64_t columns = problem.operands.kept.count();
  const int64_t cached =
      kCachedCells / method_.totals->parts / problem.size / kLeastColumns * kLeastColumns;
  capacity_ = {problem.size, std::min(columns, std::clamp(cached, kLeastColumns, kMostColumns)),
               std::max<int64_t>(ceil_div(problem.count, segment_length(problem.size)), 1)};
  const int64_t least_tiles = ceil_div(columns, capacity_.width);
  const int64_t most_tables = kStretchesPerWorker * team.workers();
  if (problem.size >
      kMostRepeatedCells / method_.totals->parts / GroupTile::pitch_for(capacity_.width)) {
    capacity_.groups = ceil_div(problem.size, ceil_div(team.workers(), least_tiles));
    // An arena refuses a size that overflows.
    Arena().take<int64_t>(capacity_.groups, 8 * GroupTile::pitch_for(capacity_.width));
  } else if (team.workers() > 1 && capacity_.segments > 1 && 2 * least_tiles <= most_tables) {
    // Stretches are powers of two, so a few share out badly. Small tables allow more.
    const int64_t cached_tables = kCachedCells * 8 / (capacity_.bytes() * method_.arrays());
    stored_tables_ =
        std::max(most_tables, std::min(team.balanced_tasks(), cached_tables * team.workers()));
  }
}

void GroupEngine::slice(Arena& arena) {
  stored_ = arena.take(capacity_.bytes(), method_.arrays() * stored_tables_);
}

void GroupEngine::slice_worker(Arena& arena) const {
  GroupTables(problem_, method_, arena, capacity_);
}

GroupTables GroupEngine::tables_of(int worker) const {
  Arena arena = team_.worker_arena(worker);
  return {problem_, method_, arena, capacity_};
}

GroupTable GroupEngine::stored_table(int64_t number) const {
  std::byte* totals = stored_ + method_.arrays() * number * capacity_.bytes();
  return {totals, totals + method_.totals->parts * capacity_.bytes(), nullptr, 0, 0, 0};
}

Tiles<Operands::kTensors> GroupEngine::cut_into_tiles() const {
  const int axis = axis_to_tile(problem_.operands.kept, kCacheLine / 8);
  const Axis<Operands::kTensors>& columns = problem_.operands.kept[axis];
  // Long columns that are transposed are each a stream of their own, so few are read at once.
  const bool transposes =
      memory_rank(problem_.step()[Operands::kX]) < memory_rank(columns.stride[Operands::kX]);
  const int64_t in_a_block =
      kBlockBytes / size_of(method_.loaded) / std::max<int64_t>(problem_.count, 1);
  const int64_t transposed = std::max(in_a_block - in_a_block % kLeastColumns, kLeastColumns);
  int64_t width = std::min(capacity_.width, transposes ? transposed : kMostColumns);
  if (stored_tables_ == 0 && capacity_.groups == problem_.size)
    width = std::min(
        width, round_up(ceil_div(problem_.operands.kept.count(), team_.workers()), kLeastColumns));
  return {problem_.operands.kept, axis, even_width(columns.extent, width, kLeastColumns / 2)};
}

// No task writes before it has met every label, so they are checked on the way.
bool GroupEngine::run() const {
  if (is_empty_) {
    require_good_labels(problem_.labels);
    return true;
  }
  const Tiles<Operands::kTensors> tiles = cut_into_tiles();

  if (const int64_t stretches = stored_tables_ / tiles.count(); stretches > 1) {
    return run_in_stretches(
        tiles,
        static_cast<int64_t>(std::bit_ceil<uint64_t>(ceil_div(capacity_.segments, stretches))));
  }
  const int64_t ranges = ceil_div(problem_.size, capacity_.groups);
  std::atomic<bool> saw_bad_label = false;
  team_.for_ranges(tiles.count() * ranges, [&](int64_t begin, int64_t end, int worker) {
    const GroupTables own = tables_of(worker);
    for (int64_t task = begin; task < end && !saw_bad_label; ++task) {
      const int64_t first = task % ranges * capacity_.groups;
      const GroupTile tile{tiles[task / ranges], first,
                           std::min(capacity_.groups, problem_.size - first)};
      const RangeWatch watch(problem_);
      const GroupTable table = own.fold(tile, 0, capacity_.segments, saw_bad_label);
      if (!saw_bad_label) own.write(tile, table, watch.has_left());
    }
  });
  return !saw_bad_label;
}

bool GroupEngine::run_in_stretches(const Tiles<Operands::kTensors>& tiles,
                                   int64_t segments_each) const {
  const int64_t stretches = ceil_div(capacity_.segments, segments_each);
  std::atomic<bool> saw_bad_label = false;
  std::atomic<bool> overflowed = false;
  team_.for_each(tiles.count() * stretches, [&](int64_t task, int worker) {
    const RangeWatch watch(problem_);
    const GroupTile tile{tiles[task / stretches], 0, problem_.size};
    const int64_t begin = task % stretches * segments_each;
    const GroupTable table = tables_of(worker).fold(
        tile, begin, std::min(begin + segments_each, capacity_.segments), saw_bad_label);
    std::memcpy(stored_table(task).totals, table.totals, tile.cells() * 8 * method_.totals->parts);
    if (watch.has_left()) overflowed = true;
    if (method_.rule.counts) std::memcpy(stored_table(task).counts, table.counts, tile.cells() * 8);
  });
  if (saw_bad_label) return false;
  const GroupTables own = tables_of(0);
  for (int64_t number = 0; number < tiles.count(); ++number) {
    const GroupTile tile{tiles[number], 0, problem_.size};
    const auto table = [&](int64_t stretch) { return stored_table(number * stretches + stretch); };
    const RangeWatch watch(problem_);
    for (int64_t step = 1; step < stretches; step *= 2) {
      for (int64_t first = 0; first + step < stretches; first += 2 * step)
        own.join(tile, table(first), table(first + step));
    }
    own.write(tile, table(0), overflowed || watch.has_left());
  }
  return true;
}

}  // namespace strida::cpu
