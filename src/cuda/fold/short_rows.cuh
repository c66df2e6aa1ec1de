// Reduces short rows that follow one another in memory. A block copies a run of them to shared
// memory in aligned packs, and then each thread folds whole rows by itself.
#pragma once

#include "cuda/fold/pass.cuh"

namespace strida::cuda {

struct ShortRowsPlan {
  static constexpr int kTileBytes = tuning::kFoldThreads * tuning::kFoldShortRowsPacks * kPackBytes;

  static bool suits(const Slices& slices, const ReducerTraits& traits);

  ShortRowsPlan(const Slices& slices, const ReducerTraits& traits, const Limits& limits);

  int length;
  int64_t out_stride;
  int64_t tiles;
  int rows_per_tile;
  int rows_in_last_tile;
  // Where a row has an even number of words, the lanes of a warp would meet in few banks. So they
  // flip the low bits of their words' numbers, each in its own way, of which there are this many.
  // That changes no sum by halves, since it only swaps the operands of some additions.
  int flips;
};

template <class Reducer>
struct ReduceShortRows {
  using Raw = typename Reducer::Raw;
  using Term = typename Reducer::Term;
  static constexpr int kLongest =
      HasAnchor<Reducer> ? tuning::kFoldShortRowOfTwoPasses : tuning::kFoldShortRow;
  static constexpr int kThreads = tuning::kFoldThreads;
  static constexpr int kBlocksPerSm = tuning::kFoldUsualBlocksPerSm;
  // An element keeps its distance from a multiple of 16 bytes.
  struct Shared {
    std::byte tile[ShortRowsPlan::kTileBytes + kPackBytes];
  };

  Reducer reducer;
  ShortRowsPlan plan;
  const std::byte* x;
  std::byte* out;

  STRIDA_DEVICE void operator()() const {
    bool has_marked = false;
    for (int64_t tile = block_id(); tile < plan.tiles; tile += block_count()) {
      const int64_t first = tile * plan.rows_per_tile;
      const int rows = tile + 1 < plan.tiles ? plan.rows_per_tile : plan.rows_in_last_tile;
      const std::byte* start = x + first * (plan.length * sizeof(Raw));
      const auto lead = static_cast<uint32_t>(reinterpret_cast<uintptr_t>(start) % kPackBytes);
      copy_to_shared(start, rows * plan.length, shared_memory<std::byte>(lead));
      sync_block();
      has_marked |= fold_rows<4>(lead, rows, out + first * plan.out_stride);
      sync_block();
    }
    const int64_t rows = (plan.tiles - 1) * plan.rows_per_tile + plan.rows_in_last_tile;
    mend_tiles(reducer, has_marked,
               [&](int64_t tile) { return smaller(tile * plan.rows_per_tile, rows); });
  }

  STRIDA_DEVICE static void copy_to_shared(const std::byte* from, int count, std::byte* to) {
    const AlignedRun<Raw> run(from, count);
    const bool has_edge = thread_id() < run.head + run.tail;
    const uint32_t edge =
        thread_id() * sizeof(Raw) + (thread_id() < run.head ? 0 : run.packs * kPackBytes);
    const Raw element = has_edge ? load_input<Raw>(from + edge) : 0;
    if (run.packs > 0)
      copy_packs(from + run.head * sizeof(Raw), run.packs, to + run.head * sizeof(Raw));
    if (has_edge) store(to + edge, element);
  }

  STRIDA_DEVICE static void copy_packs(const std::byte* from, uint32_t count, std::byte* to) {
    constexpr int kSlots = tuning::kFoldShortRowsPacks;
    const auto slots = load_packs<Packed<Raw>, kSlots>(from, count, thread_id(), kThreads);
    to += thread_id() * kPackBytes;
    STRIDA_UNROLL
    for (int slot = 0; slot < kSlots; ++slot) {
      const uint32_t pack = thread_id() + slot * kThreads;
      if (pack < count) store(to + slot * kThreads * kPackBytes, slots[slot]);
    }
  }

  // Rows are padded to kSpan elements, or to the next power of two that holds them.
  template <int kSpan>
  STRIDA_DEVICE bool fold_rows(uint32_t lead, int rows, std::byte* tile_out) const {
    if constexpr (kSpan < kLongest) {
      if (plan.length > kSpan) return fold_rows<2 * kSpan>(lead, rows, tile_out);
    }
    // A position needs the elements in order.
    const uint32_t flip = FindsPosition<Reducer> ? 0 : lane_id() * plan.flips / kWarpSize * 4;
    bool has_marked = false;
    STRIDA_NO_UNROLL
    for (int row = thread_id(); row < rows; row += kThreads) {
      const uint32_t start = lead + row * plan.length * sizeof(Raw);
      const auto element = [&](int i) {
        if (i > (kSpan == 4 ? 0 : kSpan / 2) && i >= plan.length)
          return Pack<Raw, 1>{{reducer.padding}};
        const uint32_t offset = start + i * sizeof(Raw);
        return Pack<Raw, 1>{{load<Raw>(shared_memory<std::byte>(offset ^ flip))}};
      };
      has_marked |=
          write_result(reducer, tile_out + row * plan.out_stride, state_of<kSpan>(element));
    }
    return has_marked;
  }

  template <int kSpan, class Element>
  STRIDA_DEVICE auto state_of(Element element) const {
    if constexpr (HasAnchor<Reducer>) {
      const auto row = make_pack<kSpan>(element);
      const auto anchor =
          add_by_halves<kSpan>(reducer.anchor, [&](int i) { return reducer.anchor.terms(row[i]); });
      const auto sum =
          add_by_halves<kSpan>(reducer, [&](int i) { return reducer.terms(row[i], anchor); });
      return reducer.of_leaf(anchor[0], sum[0]);
    } else if constexpr (FindsPosition<Reducer>) {
      Running<Reducer> running{reducer.neutral()};
      STRIDA_UNROLL
      for (int i = 0; i < kSpan; ++i) running.take(reducer, reducer.terms(element(i))[0], i);
      return running.state(reducer, 0, 1);
    } else {
      return add_by_halves<kSpan>(reducer, [&](int i) { return reducer.terms(element(i)); })[0];
    }
  }
};

}  // namespace strida::cuda
