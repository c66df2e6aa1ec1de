#include "cpu/quantile/deep_slices.hpp"

#include "cpu/quantile/tuning.hpp"

#include <cmath>
#include <memory>

namespace strida::cpu {

using namespace tuning::quantile;

namespace {

int64_t sample_size(int64_t length) {
  const double root = std::cbrt(static_cast<double>(length));
  return std::min(static_cast<int64_t>(kSampleFactor * root * root), kLargestSample);
}

// Enough for the bands of a usual first pass, with a half to spare.
int64_t pool_size(const QuantileProblem& problem, int64_t sample, int64_t most) {
  const double share = 1.5 * kBandDeviations * static_cast<double>(problem.q_count) /
                       std::sqrt(static_cast<double>(sample));
  const double keys = std::min(share, 1.25) * static_cast<double>(problem.length);
  return std::max(static_cast<int64_t>(std::min(keys, static_cast<double>(most))), sample);
}

}  // namespace

DeepSlices::DeepSlices(const QuantileProblem& problem, const Team& team, bool ranks_nans)
    : problem_(problem),
      team_(team),
      kernels_(quantile_kernels(problem.input, false)),
      ranks_nans_(ranks_nans),
      reader_(problem, SliceReader::Order::kByAddress),
      quantiles_(problem),
      encoding_{QuantileKey::of(problem.input, 1), problem.skipna},
      width_(std::min(slices_per_run(problem), ceil_div(kMostQuantilesInTile, problem.q_count))),
      chunk_(std::clamp(std::min(problem.q_count, kLongestChunk) * kChunkPerQuantile,
                        width_ == 1 ? kLoneChunk : kChunk, kLongestChunk)),
      largest_sample_(
          std::min(sample_size(problem.length), kPoolBytes / kernels_.key_size / width_)),
      sample_(largest_sample_),
      is_shared_(ceil_div(problem.slices.count(), width_) < team.workers()),
      setup_{.quantiles = quantiles_,
             .kernels = key_kernels(kernels_.key_size),
             .key = encoding_.key,
             .key_size = kernels_.key_size,
             .length = problem.length,
             .q_count = problem.q_count,
             .pool = pool_size(problem, sample_, kPoolBytes / kernels_.key_size / width_),
             .workers = is_shared_ ? team.workers() : 1} {
  setup_.pool += setup_.workers * kPoolClaim;
}

void DeepSlices::follow_length() {
  sample_ = std::min(sample_size(problem_.length), largest_sample_);
  setup_.length = problem_.length;
}

DeepSlices::Worker::Worker(Arena& arena, const DeepSlices& engine)
    : staging(arena, engine.problem_, engine.width_, engine.chunk_),
      keys(arena.take(engine.chunk_ * engine.kernels_.key_size + kSlack)),
      spare(arena.take(engine.chunk_ * engine.kernels_.key_size + kSlack)) {}

DeepSlices::Searches::Searches(Arena& arena, const DeepSlices& engine)
    : each(arena.take<RankSearch>(engine.width_)),
      spare_pool(arena.take(engine.setup_.pool * engine.setup_.key_size + kSlack)) {
  for (int64_t slice = 0; slice < engine.width_; ++slice) {
    const RankSearch search(engine.setup_, arena);
    if (each != nullptr) std::construct_at(each + slice, search);
  }
}

void DeepSlices::slice(Arena& arena) {
  quantiles_.slice(arena);
  Arena sizing;
  Searches{sizing, *this};
  searches_bytes_ = static_cast<int64_t>(sizing.used());
  searches_ = arena.take(searches_bytes_, is_shared_ ? 1 : team_.workers());
}

DeepSlices::Worker DeepSlices::worker(int number) const {
  Arena arena = team_.worker_arena(number);
  return {arena, *this};
}

void DeepSlices::start(const Offsets<3>& slice, RankSearch& search, const Worker& own) const {
  const int64_t step = problem_.length / sample_;
  // The stretches cover all but a remainder, which lies half at each end.
  const int64_t first = (problem_.length - step * sample_) / 2;
  int64_t present = 0;
  for (int64_t done = 0; done < sample_ && present >= 0; done += kChunk) {
    const int64_t count = std::min(kChunk, sample_ - done);
    const int64_t more = kernels_.encode_along(
        encoding_, reader_.sample(slice, first + done * step, step, count, own.staging), count,
        search.pool() + done * kernels_.key_size);
    present = more < 0 ? more : present + more;
  }
  search.start(sample_, ranks_nans_ ? sample_ : present);
}

void DeepSlices::pass(const Tile<3>& tile, const Searches& searches, int number) const {
  const auto for_open = [&](const auto& step) {
    for (int64_t slice = 0; slice < tile.axis.extent; ++slice) {
      if (!searches.each[slice].is_done()) step(searches.each[slice], slice);
    }
  };
  const auto read_chunks = [&](int64_t begin, int64_t end, int reader) {
    const Worker own = worker(reader);
    for (int64_t first = begin * chunk_; first < end * chunk_; first += chunk_) {
      const int64_t count = std::min(chunk_, problem_.length - first);
      const MaskedRows rows = reader_.along(tile, first, count, own.staging);
      for_open([&](RankSearch& search, int64_t slice) {
        BandCounts counts = kernels_.encode_in_bands(encoding_, rows.from_row(slice), count,
                                                     search.bands(), own.keys);
        if (ranks_nans_) counts.present = count;
        search.take(is_shared_ ? reader : 0, own.keys, own.spare, counts);
      });
    }
  };
  for_open([&](RankSearch& search, int64_t /*slice*/) { search.begin_pass(); });
  const int64_t chunks = ceil_div(problem_.length, chunk_);
  if (is_shared_) {
    team_.for_ranges(chunks, read_chunks);
  } else {
    read_chunks(0, chunks, number);
  }
  for_open([&](RankSearch& search, int64_t /*slice*/) { search.end_pass(searches.spare_pool); });
}

// Gives each rank among the zeros the kind that lies there by position.
void DeepSlices::order_zeros(const Offsets<3>& slice, const RankSearch& search,
                             const Worker& own) const {
  int64_t rank = search.start_of_mixed_zeros();
  if (rank < 0) return;
  const uint64_t zero = encoding_.key.zero;
  const int64_t* ranks = search.ranks();
  int64_t next = std::lower_bound(ranks, ranks + search.rank_count(), rank) - ranks;
  const auto is_wanted = [&] {
    return next < search.rank_count() && search.found()[next] - zero < 2;
  };
  for_zeros_in_order(problem_, slice, chunk_, own.staging, own.keys, [&](int64_t count) {
    for (; is_wanted() && ranks[next] < rank + count; ++next)
      search.found()[next] = key_at(own.keys, setup_.key_size, ranks[next] - rank);
    rank += count;
    return is_wanted();
  });
}

void DeepSlices::serve(const Tile<3>& tile, int number) const {
  Arena arena(searches_ + number * searches_bytes_);
  const Searches searches(arena, *this);
  const Worker own = worker(number);
  RankSearch* const end = searches.each + tile.axis.extent;
  for (int64_t slice = 0; slice < tile.axis.extent; ++slice)
    start(tile.at(slice), searches.each[slice], own);
  while (!std::all_of(searches.each, end, [](const RankSearch& one) { return one.is_done(); }))
    pass(tile, searches, number);
  for (int64_t slice = 0; slice < tile.axis.extent; ++slice) {
    const RankSearch& search = searches.each[slice];
    const Offsets<3> at = tile.at(slice);
    order_zeros(at, search, own);
    const bool is_nan =
        ranks_nans_ && is_float(problem_.input) && search.found()[0] == search.highest_key();
    quantiles_.write(encoding_.key, is_nan ? 0 : search.present(), search.ranks(), search.found(),
                     problem_.out + at[QuantileProblem::kOut]);
  }
}

void DeepSlices::run() const {
  quantiles_.sort();
  const Tiles<3> tiles(problem_.slices, problem_.slices.rank - 1, width_);
  if (!is_shared_) {
    return team_.for_each(tiles.count(),
                          [&](int64_t index, int number) { serve(tiles[index], number); });
  }
  for (int64_t index = 0; index < tiles.count(); ++index) serve(tiles[index], 0);
}

}  // namespace strida::cpu
