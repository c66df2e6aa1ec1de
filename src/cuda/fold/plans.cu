// The host's side of the fold kernels: how the work is dealt out, and where states go.
#include "cuda/fold/passes.cuh"

namespace strida::cuda {
namespace {

using tuning::kFoldLogThreads;
using tuning::kFoldThreads;

// Where the order is free, leaves grow as long as there are enough of them.
int64_t leaf_length_along(const Slices& slices, const ReducerTraits& traits, const Limits& limits) {
  if (traits.is_ordered) return kLeafLength;
  const int64_t enough =
      capacity(tuning::kFoldAlongTilesPerSm * limits.sm_count * kFoldThreads / kWarpSize, 2);
  const int64_t elements = slices.kept.count() * slices.reduced.count();
  int64_t length = tuning::kFoldScanMostLeafBytes / traits.element_size;
  while (length * traits.element_size > tuning::kFoldScanLeastLeafBytes &&
         elements / length < enough) {
    length /= 2;
  }
  return length;
}

int log_leaf_across(const Leaves& leaves) { return std::max(leaves.log_span(), kLogBatch); }

// A result that is split has chunks of at least 2^this rows: what a block of wide loads takes, up
// to a full leaf. A reducer of two passes needs whole leaves.
int least_log_chunk_across(int log_leaf, const ReducerTraits& traits) {
  const int log_parts = kFoldLogThreads - tuning::kFoldAcrossLogPacks;
  const int least = capacity(std::min(log_leaf + log_parts, ceil_log2(kLeafLength)), 4);
  return traits.has_anchor ? std::max(least, log_leaf) : least;
}

}  // namespace

Axes<2> without_positions(const Axes<1>& reduced) {
  Axes<2> both;
  for (; both.rank < reduced.rank; ++both.rank) {
    both[both.rank] = {reduced[both.rank].extent, {reduced[both.rank].stride[0], 0}};
  }
  return both;
}

AlongPlan::AlongPlan(const Slices& slices, const ReducerTraits& traits, const Limits& limits)
    : leaves(slices.reduced, leaf_length_along(slices, traits, limits)) {
  const int log_per_lane =
      traits.is_ordered ? kLogElementsPerLane
                        : ceil_log2(tuning::kFoldScanPacks * kPackBytes / traits.element_size);
  log_lanes = std::clamp(leaves.log_span() - log_per_lane, 1, kLogWarpSize);

  const int64_t results = slices.kept.count();
  const int groups = kFoldThreads >> log_lanes;
  const int most_chunk = capacity(kWarpSize, 4);
  const bool has_long_turns = leaves.log_span() > log_lanes + log_per_lane;
  const bool stays_whole =
      !has_long_turns &&
      leaves.count <= std::min(most_chunk, groups * tuning::kFoldAlongTurnsInOneLaunch);
  const int64_t enough = capacity(tuning::kFoldAlongTilesPerSm * limits.sm_count, 1);
  int tile = std::min(groups * tuning::kFoldAlongTurns, kFoldThreads);
  while (tile > groups && results * leaves.count / tile < enough &&
         !(stays_whole && tile / 2 < leaves.count)) {
    tile /= 2;
  }
  log_chunk = ceil_log2(std::min<int64_t>({leaves.count, tile, most_chunk}));
  leaves_per_chunk = Divisor<uint32_t>(std::min<int64_t>(leaves.count, 1 << log_chunk));
  chunks = Divisor<uint64_t>(ceil_div(leaves.count, 1 << log_chunk));
  all_chunks = results * static_cast<int64_t>(chunks.value());
  chunks_per_tile = tile >> log_chunk;
}

int64_t AcrossPlan::most_chunks(const Axes<2>& reduced, const ReducerTraits& traits) {
  const Leaves leaves(reduced);
  const int log_leaf = log_leaf_across(leaves);
  return ceil_div(leaves.count << log_leaf, int64_t{1} << least_log_chunk_across(log_leaf, traits));
}

AcrossPlan::AcrossPlan(const Slices& slices, const ReducerTraits& traits, const Limits& limits)
    : leaves(slices.reduced), log_leaf(log_leaf_across(leaves)), column(slices.kept.inner()) {
  const int pack_bytes = traits.columns * traits.element_size;
  const int64_t packs_per_row = ceil_div(column.extent, traits.columns);
  const int64_t outer_rows = slices.kept.count() / column.extent;
  const int64_t rows = leaves.count << log_leaf;
  parts_are_neighbours = memory_rank(leaves.line.stride[0]) < memory_rank(column.stride[0]);

  // A thread takes as many rows as it can, unless its neighbours are to read the rows between them.
  log_rows = std::min(log_leaf, capacity(tuning::kFoldAcrossLogRows, 3));
  if (parts_are_neighbours) log_rows = std::clamp(log_leaf - kLogWarpSize, kLogBatch, log_rows);
  if (traits.has_anchor) {
    log_rows = std::min(log_rows, ceil_log2(tuning::kFoldAcrossKeptBytes / pack_bytes));
  }

  // The block has as many parts as leave room for the columns.
  const int log_side_by_side =
      parts_are_neighbours ? 0 : std::min(ceil_log2(packs_per_row), tuning::kFoldAcrossLogPacks);
  const int least_log_chunk = least_log_chunk_across(log_leaf, traits);
  const int log_all_parts = ceil_log2(rows) - log_rows;
  const int most_log_parts = capacity(kFoldLogThreads, 1);
  const bool is_small = slices.kept.count() * slices.reduced.count() <=
                        tuning::kFoldAcrossBytesInOneLaunch / traits.element_size;
  const bool stays_whole = is_small && log_all_parts <= most_log_parts;
  log_parts = std::min(kFoldLogThreads - log_side_by_side, most_log_parts);
  log_parts = std::min(std::max(log_parts, least_log_chunk - log_rows), log_all_parts);
  if (stays_whole) log_parts = log_all_parts;

  // A problem that would leave SMs idle gets smaller chunks, and then narrower tiles.
  const auto count_chunks = [&] { return ceil_div(rows, int64_t{1} << (log_rows + log_parts)); };
  const auto should_shrink = [&] {
    const int64_t tiles =
        outer_rows * packs_per_row * count_chunks() >> (kFoldLogThreads - log_parts);
    return log_rows > kLogBatch && tiles < tuning::kFoldAcrossTilesPerSm * limits.sm_count;
  };
  while (!stays_whole && log_rows + log_parts > least_log_chunk && should_shrink()) --log_rows;
  while (log_parts < std::min(kFoldLogThreads - tuning::kFoldAcrossLeastLogPacks, most_log_parts) &&
         should_shrink()) {
    --log_rows;
    ++log_parts;
  }
  chunks = count_chunks();
  log_parts_in_leaf = std::min(log_leaf - log_rows, log_parts);

  const int log_packs = kFoldLogThreads - log_parts;
  log_team = std::min({log_packs, ceil_log2(packs_per_row), kLogWarpSize});
  teams_per_row = Divisor<uint64_t>(ceil_div(packs_per_row, 1 << log_team));
  teams = outer_rows * static_cast<int64_t>(teams_per_row.value());
  tiles_per_chunk = Divisor<uint64_t>(ceil_div(teams, 1 << (log_packs - log_team)));

  auto address_bits = reinterpret_cast<uintptr_t>(slices.x);
  for (int i = 0; i < slices.kept.rank - 1; ++i) address_bits |= slices.kept[i].stride[0];
  for (int i = 0; i < slices.reduced.rank; ++i) address_bits |= slices.reduced[i].stride[0];
  has_wide_loads = !parts_are_neighbours && column.stride[0] == traits.element_size &&
                   address_bits % pack_bytes == 0;
}

bool ShortRowsPlan::suits(const Slices& slices, const ReducerTraits& traits) {
  const Axis<2>& line = slices.reduced.inner();
  const int longest = traits.has_anchor ? tuning::kFoldShortRowOfTwoPasses : tuning::kFoldShortRow;
  if (slices.reduced.rank != 1 || slices.kept.rank != 1 || line.extent > longest) return false;
  const int64_t row_bytes = line.extent * traits.element_size;
  // Without flips, 16 or more lanes would meet in one bank.
  if (traits.finds_position && row_bytes % 64 == 0) return false;
  return line.stride[0] == traits.element_size && slices.kept[0].stride[0] == row_bytes;
}

ShortRowsPlan::ShortRowsPlan(const Slices& slices, const ReducerTraits& traits,
                             const Limits& limits)
    : length(static_cast<int>(slices.reduced[0].extent)), out_stride(slices.kept[0].stride[1]) {
  const int64_t rows = slices.kept[0].extent;
  const int row_bytes = length * traits.element_size;
  // Whole warps have rows to fold. Tiles of few rows stop at one for each thread.
  const int64_t share = ceil_div(rows, tuning::kFoldUsualBlocksPerSm * limits.sm_count);
  const int64_t most = std::min<int64_t>(kTileBytes / row_bytes, round_up(share, kFoldThreads));
  rows_per_tile = capacity(static_cast<int>(most) / kWarpSize * kWarpSize, 40);
  tiles = ceil_div(rows, rows_per_tile);
  rows_in_last_tile = static_cast<int>(rows - (tiles - 1) * rows_per_tile);
  // A flip must keep a word within its row, which has to start at a multiple of the flips' reach.
  const int row_alignment = is_aligned(slices.x) ? row_bytes & -row_bytes : 0;
  flips = std::min(row_alignment / 4, kWarpSize);
}

PassBuffers::Sizes PassBuffers::Sizes::of(int64_t results, int64_t chunks, int64_t state_size) {
  Sizes sizes;
  for (int64_t& size : sizes.bytes) {
    if (chunks == 1) break;
    // The arena refuses a size that is too large.
    if (__builtin_mul_overflow(results, chunks * state_size, &size)) size = INT64_MAX;
    chunks = ceil_div(chunks, 1 << log_fan_in());
  }
  return sizes;
}

PassBuffers::Sizes AnyReducer::buffer_sizes(const Slices& slices, const Limits& limits) const {
  const int64_t chunks =
      AlongPlan::suits(slices.reduced, traits_)
          ? static_cast<int64_t>(AlongPlan(slices, traits_, limits).chunks.value())
          : AcrossPlan::most_chunks(slices.reduced, traits_);
  return PassBuffers::Sizes::of(slices.kept.count(), chunks, traits_.state_size);
}

PassOutput::PassOutput(const Slices& slices, int64_t chunks, int64_t state_size, std::byte* buffer)
    : sink{slices.out, true}, kept(slices.kept) {
  if (chunks == 1) return;
  sink = {buffer, false};
  int64_t stride = chunks * state_size;
  for (int axis = kept.rank - 1; axis >= 0; --axis) {
    kept[axis].stride[1] = stride;
    stride *= kept[axis].extent;
  }
}

}  // namespace strida::cuda
