#include "cpu/quantile/held_slices.hpp"

#include "cpu/quantile/tuning.hpp"
#include "cpu/sort/kernels/keys.hpp"

namespace strida::cpu {

using namespace tuning::quantile;

static_assert(kMostHeldBytes / 4 <= QuantileKey::kMostPositions);

bool HeldSlices::suits(const QuantileProblem& problem) {
  const int64_t size = size_of(problem.input);
  return problem.length <= kMostHeldBytes / std::max<int64_t>(size, 4) &&
         problem.length * size * slices_per_run(problem) <= kMostHeldTileBytes;
}

HeldSlices::HeldSlices(const QuantileProblem& problem, const Team& team)
    : problem_(problem),
      team_(team),
      kernels_(quantile_kernels(problem.input, false)),
      quantiles_(problem),
      width_(std::min(slices_per_run(problem), ceil_div(problem.slices.count(), team.workers()))) {}

HeldSlices::Worker::Worker(Arena& arena, const HeldSlices& engine)
    : staging(arena, engine.problem_, engine.width_, engine.problem_.length),
      keys(arena.take(engine.problem_.length * engine.kernels_.key_size + kSlack)),
      spare(arena.take(engine.problem_.length * engine.kernels_.key_size + kSlack)),
      ranks(arena.take<int64_t>(engine.quantiles_.most_ranks())),
      found(arena.take<uint64_t>(engine.quantiles_.most_ranks())) {}

void HeldSlices::run() const {
  quantiles_.sort();
  const int64_t length = problem_.length;
  const KeyKernels& sorting = key_kernels(kernels_.key_size);
  const Encoding encoding{QuantileKey::of(problem_.input, QuantileKey::kMostPositions),
                          problem_.skipna};
  const SliceReader reader(problem_, SliceReader::Order::kByPosition);
  const Tiles<3> tiles(problem_.slices, problem_.slices.rank - 1, width_);
  team_.for_ranges(tiles.count(), [&](int64_t begin, int64_t end, int number) {
    Arena arena = team_.worker_arena(number);
    const auto [staging, keys, spare, ranks, found] = Worker(arena, *this);
    for (int64_t index = begin; index < end; ++index) {
      const Tile<3> tile = tiles[index];
      const MaskedRows rows = reader.along(tile, 0, length, staging);
      for (int64_t slice = 0; slice < tile.axis.extent; ++slice) {
        const int64_t count = kernels_.encode_along(encoding, rows.from_row(slice), length, keys);
        sorting.find_ranks(keys, spare, length, ranks, quantiles_.list_ranks(count, ranks), found);
        quantiles_.write(encoding.key, count, ranks, found,
                         problem_.out + tile.at(slice)[QuantileProblem::kOut]);
      }
    }
  });
}

}  // namespace strida::cpu
