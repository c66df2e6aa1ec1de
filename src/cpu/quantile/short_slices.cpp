#include "cpu/quantile/short_slices.hpp"

#include "cpu/quantile/tuning.hpp"

namespace strida::cpu {

using namespace tuning::quantile;
using enum QuantileProblem::Tensor;

namespace {

static_assert(kLongestSorted <= INT16_MAX, "a count must fit a key of 16 bits");

// A key of 8 bits cannot count a longer slice, and has to unless all is present.
const QuantileKernels& kernels_for(const QuantileProblem& problem, int64_t longest) {
  return quantile_kernels(problem.input,
                          size_of(problem.input) > 1 || !problem.has_where || longest <= INT8_MAX);
}

bool lie_side_by_side(const QuantileProblem& problem) { return slices_per_run(problem) > 1; }

// A tile's part of x, if that is a rectangle whose rows fill their cache lines.
Lookahead memory_of(const QuantileProblem& problem, const Tile<3>& tile) {
  Axis<1> inner{problem.length, {problem.by_address.inner().stride[kX]}};
  Axis<1> outer{tile.axis.extent, {tile.axis.stride[kX]}};
  if (outer.stride[0] < inner.stride[0]) std::swap(inner, outer);
  if (problem.length == 0 || problem.by_address.rank > 1 || inner.stride[0] > kCacheLine) return {};
  const uintptr_t first =
      reinterpret_cast<uintptr_t>(problem.x) + tile.start[kX] + problem.lowest_address[kX];
  // A run may start anywhere in a line.
  const int64_t bytes = inner.extent * inner.stride[0] + kCacheLine - 1;
  if (outer.stride[0] > bytes) return {first, outer.extent, bytes, outer.stride[0]};
  return {first, 1, (outer.extent - 1) * outer.stride[0] + bytes};
}

}  // namespace

LaneQuantiles::LaneQuantiles(const QuantileProblem& problem, int64_t longest)
    : problem_(problem),
      kernels_(kernels_for(problem, longest)),
      encoding_{QuantileKey::of(problem.input, QuantileKey::kMostPositions), problem.skipna} {}

void LaneQuantiles::write(const KeyPanels& panels, double q, std::byte* out,
                          int64_t out_stride) const {
  const DType input = problem_.input;
  const DType result = problem_.result.dtype;
  const auto convert = [&](const void* from, DType from_type, void* to, DType to_type,
                           int64_t to_stride) {
    convert_block({static_cast<const std::byte*>(from),
                   static_cast<std::byte*>(to),
                   {1, {}},
                   {panels.width, {size_of(from_type), to_stride}}},
                  from_type, to_type);
  };
  Neighbours neighbours;
  const bool any_fraction = kernels_.pick(encoding_.key, panels, problem_.method, q, neighbours);
  if (!any_fraction || !is_float(result))
    return convert(neighbours.lower, input, out, result, out_stride);

  // Zeros fill the last vector.
  alignas(64) double lower[Neighbours::kMost];
  alignas(64) double upper[Neighbours::kMost];
  for (double* ends : {lower, upper}) std::fill_n(ends + round_up(panels.width, 8) - 8, 8, 0.0);
  convert(neighbours.lower, input, lower, DType::kFloat64, sizeof(double));
  convert(neighbours.upper, input, upper, DType::kFloat64, sizeof(double));
  kernels_.interpolate(lower, upper, neighbours.fractions, panels.width);
  convert(lower, DType::kFloat64, out, result, out_stride);
}

void LaneQuantiles::sort_and_write(const KeyPanels& panels, Lookahead ahead, std::byte* out,
                                   int64_t out_stride) const {
  const LaneSort sort = lane_sort(key_size());
  for (int64_t first = 0; first < panels.width; first += Neighbours::kMost) {
    const KeyPanels some{panels.keys + first / lanes() * panels.pitch, panels.pitch,
                         panels.counts + first * key_size(), panels.length,
                         std::min(Neighbours::kMost, panels.width - first)};
    for (int64_t panel = 0; panel * lanes() < some.width; ++panel)
      sort(some.keys + panel * some.pitch, some.length, ahead);
    for (int64_t q = 0; q < problem_.q_count; ++q)
      write(some, problem_.q_at(q), out + first * out_stride + q * problem_.q_stride, out_stride);
  }
}

int64_t ShortSlices::longest(const QuantileProblem& problem) {
  const bool are_bytes =
      lie_side_by_side(problem) && kernels_for(problem, problem.length).key_size == 1;
  if (are_bytes || problem.q_count > kFewQuantiles) return kLongestSorted;
  return lie_side_by_side(problem) ? kLongestSortedAcross : kLongestSortedAlong;
}

bool ShortSlices::suits(const QuantileProblem& problem) {
  return problem.length == 0 ||
         (problem.length <= longest(problem) && problem.slices.count() >= kLeastSortedSlices);
}

ShortSlices::ShortSlices(const QuantileProblem& problem, const Team& team)
    : problem_(problem),
      team_(team),
      steps_(problem, problem.length),
      reader_(problem, SliceReader::Order::kByPosition),
      panel_pitch_(steps_.panel_pitch(problem.length)) {
  const int64_t lanes = steps_.lanes();
  const int64_t run =
      std::min(kLeastRunBytes / steps_.key_size(), kMostTileBytes / panel_pitch_ * lanes);
  const int64_t least = lie_side_by_side(problem) ? std::max(run, lanes) : lanes;
  const int64_t share = ceil_div(problem.slices.count(), team.balanced_tasks());
  width_ = std::min(std::max(kTileBytes / panel_pitch_ * lanes, least), round_up(share, lanes));
  const int64_t staged = kStagedBytes / (width_ * size_of(problem.input)) / kBandRows * kBandRows;
  band_ =
      std::min(problem.length, lie_side_by_side(problem) ? kBandRows : std::max(staged, kBandRows));
}

ShortSlices::Worker::Worker(Arena& arena, const ShortSlices& engine)
    : staging(arena, engine.problem_, 1, engine.width_ * engine.band_),
      keys(arena.take(engine.panel_pitch_, engine.width_ / engine.steps_.lanes())),
      counts(arena.take(engine.steps_.key_size(), engine.width_)) {}

void ShortSlices::run() const {
  const Tiles<3> tiles(problem_.slices, axis_to_tile(problem_.slices, steps_.lanes()), width_);
  team_.for_ranges(tiles.count(), [&](int64_t begin, int64_t end, int number) {
    Arena arena = team_.worker_arena(number);
    const Worker worker(arena, *this);
    for (int64_t index = begin; index < end; ++index) {
      const Tile<3> tile = tiles[index];
      const KeyPanels panels{worker.keys, panel_pitch_, worker.counts, problem_.length,
                             tile.axis.extent};
      steps_.load(panels, band_, [&](int64_t first, int64_t count) {
        return reader_.across(tile, first, count, worker.staging);
      });
      steps_.sort_and_write(panels,
                            index + 1 < end ? memory_of(problem_, tiles[index + 1]) : Lookahead{},
                            problem_.out + tile.start[kOut], tile.axis.stride[kOut]);
    }
  });
}

}  // namespace strida::cpu
