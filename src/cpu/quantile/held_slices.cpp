#include "cpu/quantile/held_slices.hpp"

#include "cpu/quantile/tuning.hpp"
#include "cpu/sort/kernels/keys.hpp"

namespace strida::cpu {

using namespace tuning::quantile;

static_assert(kMostHeldBytes / 4 <= QuantileKey::kMostPositions);

Quickselect::Quickselect(Arena& arena, const QuantileProblem& problem,
                         const SortedQuantiles& quantiles, int64_t longest)
    : quantiles_(quantiles),
      kernels_(quantile_kernels(problem.input, false)),
      encoding_{QuantileKey::of(problem.input, QuantileKey::kMostPositions), problem.skipna},
      keys_(arena.take(longest * kernels_.key_size + kSlack)),
      spare_(arena.take(longest * kernels_.key_size + kSlack)),
      ranks_(arena.take<int64_t>(quantiles.most_ranks())),
      found_(arena.take<uint64_t>(quantiles.most_ranks())) {}

void Quickselect::write_quantiles(const MaskedRows& row, int64_t length, std::byte* out) const {
  const int64_t count = kernels_.encode_along(encoding_, row, length, keys_);
  key_kernels(kernels_.key_size)
      .find_ranks(keys_, spare_, length, ranks_, quantiles_.list_ranks(count, ranks_), found_);
  quantiles_.write(encoding_.key, count, ranks_, found_, out);
}

int64_t HeldSlices::longest(const QuantileProblem& problem) {
  const int64_t size = size_of(problem.input);
  return std::min(kMostHeldBytes / std::max<int64_t>(size, 4),
                  kMostHeldTileBytes / (size * slices_per_run(problem)));
}

HeldSlices::HeldSlices(const QuantileProblem& problem, const Team& team)
    : problem_(problem),
      team_(team),
      quantiles_(problem),
      width_(std::min(slices_per_run(problem), ceil_div(problem.slices.count(), team.workers()))) {}

HeldSlices::Worker::Worker(Arena& arena, const HeldSlices& engine)
    : staging(arena, engine.problem_, engine.width_, engine.problem_.length),
      select(arena, engine.problem_, engine.quantiles_, engine.problem_.length) {}

void HeldSlices::run() const {
  quantiles_.sort();
  const int64_t length = problem_.length;
  const SliceReader reader(problem_, SliceReader::Order::kByPosition);
  const Tiles<3> tiles(problem_.slices, problem_.slices.rank - 1, width_);
  team_.for_ranges(tiles.count(), [&](int64_t begin, int64_t end, int number) {
    Arena arena = team_.worker_arena(number);
    const auto [staging, select] = Worker(arena, *this);
    for (int64_t index = begin; index < end; ++index) {
      const Tile<3> tile = tiles[index];
      const MaskedRows rows = reader.along(tile, 0, length, staging);
      for (int64_t slice = 0; slice < tile.axis.extent; ++slice) {
        select.write_quantiles(rows.from_row(slice), length,
                               problem_.out + tile.at(slice)[QuantileProblem::kOut]);
      }
    }
  });
}

}  // namespace strida::cpu
