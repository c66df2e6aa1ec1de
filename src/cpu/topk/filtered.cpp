#include "cpu/topk/filtered.hpp"

#include <memory>
#include <span>

#include "cpu/topk/tuning.hpp"

namespace strida::cpu {

using namespace tuning::topk;

double FilteredSelection::work(const FilteredTask& task) {
  const int64_t per_element = size_of(task.ranking.dtype) + (task.filters.has_where ? 1 : 0);
  return static_cast<double>(task.filters.rows.count()) *
         (static_cast<double>(task.line.extent) * static_cast<double>(per_element) +
          (task.updates ? kWorkPerSlot : kWorkPerWinner) * static_cast<double>(task.k) +
          kWorkPerFilteredRow);
}

int64_t FilteredSelection::pieces() const {
  const int64_t workers = team_.workers();
  const int64_t groups = ceil_div(task_.filters.rows.count(), plan_.together);
  if (groups >= 4 * workers || groups % workers == 0) return 1;
  // Each piece keeps a list, so their number must not grow as the square of the workers.
  const int64_t shortest = std::max(kLeastFilteredPiece, kFilteredPiecePerK * plan_.ranker.k);
  return std::clamp<int64_t>(task_.line.extent / shortest, 1,
                             std::min(workers, ceil_div(8 * workers, groups)));
}

void FilteredSelection::slice(Arena& arena) {
  if (pieces_ == 1) return;
  const int64_t lists = task_.filters.rows.count() * pieces_;
  piece_lists_ = arena.take<Candidates>(lists);
  piece_memory_ = arena.take(lists, Shortlist::bytes(task_.ranking.dtype, 1, plan_.ranker.k));
}

// For as many rows as the filter has lists, which are started.
void FilteredSelection::read(const RowFilter& filter, const FilteredTile& tile, int64_t begin,
                             int64_t end) const {
  const bool is_alone = tile.axis.extent == 1;
  if (is_alone) end = std::min(end, task_.competing_length(unfiltered(tile.start)));
  filter.read(tile.axis.extent, tile.axis.stride, begin, end);
}

void FilteredSelection::run_whole(const RowFilter& filter, const FilteredTile& tile) const {
  Candidates* lists = filter.lists();
  for (int64_t first = 0; first < tile.axis.extent; first += plan_.together) {
    const FilteredTile group{
        tile.at(first), {std::min(plan_.together, tile.axis.extent - first), tile.axis.stride}};
    for (int64_t row = 0; row < group.axis.extent; ++row) {
      lists[row].at = group.at(row);
      filter.ranker().start(lists[row]);
    }
    read(filter, group, 0, task_.line.extent);
    for (int64_t row = 0; row < group.axis.extent; ++row) filter.ranker().finish(lists[row]);
  }
}

void FilteredSelection::run() const {
  const auto& rows = task_.filters.rows;
  const int axis = axis_to_tile(rows, std::min(plan_.together, kLeastRowsAcross));
  if (pieces_ > 1) return run_in_pieces(axis);
  const int64_t width = ceil_div(rows.count(), team_.balanced_tasks());
  const Tiles<Filters::kTensors> tiles(rows, axis, round_up(width, plan_.together));
  team_.for_ranges(tiles.count(), [&](int64_t begin, int64_t end, int worker) {
    Arena arena = team_.worker_arena(worker);
    const RowFilter filter(arena, plan_);
    for (int64_t tile = begin; tile < end; ++tile) run_whole(filter, tiles[tile]);
  });
}

void FilteredSelection::run_in_pieces(int axis) const {
  const DType dtype = task_.ranking.dtype;
  const int64_t k = plan_.ranker.k;
  const Tiles<Filters::kTensors> tiles(task_.filters.rows, axis, plan_.together);
  Arena own_arena = team_.worker_arena(0);
  const RowFilter starter(own_arena, plan_);
  for (int64_t number = 0, place = 0; number < tiles.count(); ++number) {
    for (int64_t row = 0; row < tiles[number].axis.extent; ++row) {
      Candidates started(nullptr, dtype, 1, k);
      started.at = tiles[number].at(row);
      starter.ranker().start(started);
      for (int64_t piece = 0; piece < pieces_; ++piece, ++place) {
        std::byte* memory = piece_memory_ + place * Shortlist::bytes(dtype, 1, k);
        std::construct_at(piece_lists_ + place, memory, dtype, 1, k)->restart(started);
      }
    }
  }

  const int64_t step = round_up(ceil_div(task_.line.extent, pieces_), Marks::kPerWord);
  team_.for_each(tiles.count() * pieces_, [&](int64_t item, int worker) {
    Arena arena = team_.worker_arena(worker);
    const RowFilter filter(arena, plan_);
    const FilteredTile tile = tiles[item / pieces_];
    const int64_t piece = item % pieces_;
    Candidates* shared = piece_lists_ + tiles.elements_before(item / pieces_) * pieces_ + piece;
    for (int64_t row = 0; row < tile.axis.extent; ++row) {
      filter.lists()[row].restart(shared[row * pieces_]);
    }
    read(filter, tile, piece * step, std::min((piece + 1) * step, task_.line.extent));
    for (int64_t row = 0; row < tile.axis.extent; ++row) {
      Candidates& list = filter.lists()[row];
      if (list.count > k) filter.ranker().cut(list);
      shared[row * pieces_].append(list);
    }
  });
  team_.for_each(task_.filters.rows.count(), [&](int64_t row, int worker) {
    Arena arena = team_.worker_arena(worker);
    const RowFilter filter(arena, plan_);
    const std::span pieces(piece_lists_ + row * pieces_, pieces_);
    Candidates& list = filter.lists()[0];
    list.restart(pieces[0]);
    for (const Candidates& piece : pieces) {
      if (list.count >= plan_.ranker.full) filter.ranker().cut(list);
      list.append(piece);
    }
    filter.ranker().finish(list);
  });
}

}  // namespace strida::cpu
