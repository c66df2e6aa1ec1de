#include "cpu/topk/scattered.hpp"

#include "cpu/runtime/tiles.hpp"
#include "cpu/topk/tuning.hpp"

namespace strida::cpu {
namespace {

int64_t best_position(const BestElement* bests, int workers) {
  BestElement best;
  for (int worker = 0; worker < workers; ++worker) best.challenge(bests[worker]);
  return best.position == BestElement::kNowhere ? -1 : best.position;
}

}  // namespace

ScatteredSelection::ScatteredSelection(const Ranking& ranking, const std::byte* x,
                                       const Axes<2>& axes, const Team& team)
    : ranking_(ranking),
      x_(x),
      team_(team),
      rows_(axes),
      line_(rows_.remove(axis_to_tile(rows_, tuning::topk::kLeastScatteredLine))),
      capacity_(ranking.dtype, rows_.count(), {line_.extent, {line_.stride[kX]}}, 1,
                Selection::kSorted) {
  rows_.simplify(kX);
}

int64_t ScatteredSelection::run() const {
  const Axis<1> x_line{line_.extent, {line_.stride[kX]}};
  const auto shape =
      capacity_.batch_shape({rows_.inner().extent, {rows_.inner().stride[kX]}}, x_line);
  const Tiles<2> tiles(rows_, rows_.rank - 1, shape.rows);
  const int64_t step = std::min(
      shape.length, ceil_div(line_.extent, ceil_div(team_.balanced_tasks(), tiles.count())));
  const int64_t pieces = ceil_div(line_.extent, step);
  std::fill_n(bests_, team_.workers(), BestElement{});
  team_.for_ranges(tiles.count() * pieces, [&](int64_t begin, int64_t end, int worker) {
    Arena arena = team_.worker_arena(worker);
    const Selector selector(arena, ranking_, capacity_);
    for (int64_t task = begin; task < end; ++task) {
      const Tile<2> tile = tiles[task / pieces];
      const int64_t first = task % pieces * step;
      const RowBatch batch{x_ + tile.start[kX] + first * line_.stride[kX],
                           {tile.axis.extent, {tile.axis.stride[kX]}},
                           {std::min(step, line_.extent - first), x_line.stride},
                           x_};
      const Winners winners = selector.select(batch, 1, Selection::kSorted);
      for (int64_t row = 0; row < tile.axis.extent; ++row) {
        const int64_t place = first + winners.positions[row * winners.row_step];
        const auto offset = [&](int tensor) {
          return tile.start[tensor] + row * tile.axis.stride[tensor] + place * line_.stride[tensor];
        };
        bests_[worker].challenge({ranking_.key_of(x_ + offset(kX)), offset(kPosition)});
      }
    }
  });
  return best_position(bests_, team_.workers());
}

int64_t MaskedScatteredSelection::run() const {
  const auto tiles = plan_.batches(task_.filters.rows.rank - 1, 1);
  const int64_t pieces = ceil_div(task_.line.extent, plan_.length);
  std::fill_n(bests_, team_.workers(), BestElement{});
  team_.for_ranges(tiles.count() * pieces, [&](int64_t begin, int64_t end, int worker) {
    Arena arena = team_.worker_arena(worker);
    MaskedSelector selector(arena, plan_);
    for (int64_t item = begin; item < end; ++item) {
      const FilteredTile tile = tiles[item / pieces];
      const int64_t first = item % pieces * plan_.length;
      const Winners& winners =
          selector.select(tile, first, std::min(plan_.length, task_.line.extent - first));
      for (int64_t row = 0; row < tile.axis.extent; ++row) {
        int64_t place = first + winners.positions[row * winners.row_step];
        if (selector.may_have_absent(row)) {
          const Winners present = selector.present_winners(row);
          if (present.count == 0) continue;
          place = first + present.positions[0];
        }
        const auto offset = [&](int tensor) {
          return tile.start[tensor] + row * tile.axis.stride[tensor] +
                 place * task_.filters.stride[tensor];
        };
        bests_[worker].challenge(
            {task_.ranking.key_of(task_.x + offset(Filters::kX)), offset(Filters::kIndices)});
      }
    }
  });
  return best_position(bests_, team_.workers());
}

}  // namespace strida::cpu
