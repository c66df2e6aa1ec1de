// Reduces along contiguous lines: groups of lanes fold leaves, and the block joins them in chunks.
#pragma once

#include "cuda/fold/leaf.cuh"
#include "cuda/fold/scan.cuh"

namespace strida::cuda {

// How the leaves are dealt out. It depends on neither the addresses nor the result's layout.
struct AlongPlan {
  static bool suits(const Axes<2>& reduced, const ReducerTraits& traits) {
    const Axis<2>& line = reduced.inner();
    return traits.folds_along && line.stride[0] == traits.element_size &&
           line.extent * traits.element_size >= tuning::kFoldAlongLeastBytes;
  }

  AlongPlan(const Slices& slices, const ReducerTraits& traits, const Limits& limits);

  Leaves leaves;
  int log_lanes;                       // of the group that folds a leaf
  int log_chunk;                       // the leaves of a chunk, with padding; at most a warp
  Divisor<uint32_t> leaves_per_chunk;  // without padding
  Divisor<uint64_t> chunks;            // of one result
  int64_t all_chunks;
  int chunks_per_tile;  // with their padding, a tile has at most one leaf for each thread
};

template <class Reducer>
struct ReduceAlong {
  using State = typename Reducer::State;
  static constexpr int kThreads = tuning::kFoldThreads;
  // Wide terms fill the registers, and so do the sixteen floats of a pack of 8-bit ones.
  static constexpr bool kIsHeavy =
      sizeof(typename Reducer::Term) >= 8 ||
      (sizeof(typename Reducer::Raw) == 1 && std::is_same_v<typename Reducer::Term, float>);
  // A second try in the same launch needs the usual registers.
  static constexpr bool kIsLight =
      Reducer::kOrdered && sizeof(typename Reducer::Raw) == 2 && !Mends<Reducer>;
  static constexpr int kBlocksPerSm = kIsHeavy   ? tuning::kFoldHeavyBlocksPerSm
                                      : kIsLight ? tuning::kFoldLightBlocksPerSm
                                                 : tuning::kFoldUsualBlocksPerSm;
  struct Shared {
    State states[kThreads];
  };

  Reducer reducer;
  AlongPlan plan;
  Indexer<2> kept;
  const std::byte* x;
  Sink sink;

  int64_t tiles() const { return ceil_div(plan.all_chunks, plan.chunks_per_tile); }

  STRIDA_DEVICE void operator()() const {
    if (is_called_off(reducer)) return;
    bool has_marked = false;
    for (int64_t first_chunk = block_id() * plan.chunks_per_tile; first_chunk < plan.all_chunks;
         first_chunk += block_count() * plan.chunks_per_tile) {
      const auto chunks =
          static_cast<int>(smaller(plan.all_chunks - first_chunk, plan.chunks_per_tile));
      fold_leaves(first_chunk, chunks * plan.leaves_per_chunk.value());
      sync_block();
      has_marked |= join_leaves(first_chunk, chunks);
      sync_block();
    }
    mend_tiles(reducer, has_marked,
               [&](int64_t tile) { return smaller(tile * plan.chunks_per_tile, plan.all_chunks); });
  }

  // The tile's leaf of this number, with its offset from x.
  STRIDA_DEVICE Leaves::Leaf find_leaf(int64_t first_chunk, uint32_t number) const {
    const uint32_t in_chunk = plan.leaves_per_chunk.peel(number);
    uint64_t result = first_chunk + number;
    Leaves::Leaf leaf = plan.leaves[(plan.chunks.peel(result) << plan.log_chunk) + in_chunk];
    leaf.offset += kept(result)[0];
    return leaf;
  }

  // Finding a leaf costs more than folding it. So each lane finds one of the leaves that its warp
  // will fold, and hands it to a group when its turn comes.
  STRIDA_DEVICE void fold_leaves(int64_t first_chunk, int count) const {
    const int log_lanes = plan.log_lanes;
    const int groups = kWarpSize >> log_lanes;
    const int per_turn = kThreads >> log_lanes;
    const int own = (lane_id() << log_lanes) / kWarpSize * per_turn + warp_id() * groups +
                    (lane_id() & (groups - 1));
    Leaves::Leaf found{};
    if (own < count) found = find_leaf(first_chunk, own);

    const int group = lane_id() >> log_lanes;
    const bool leads = lane_id() == group << log_lanes;
    int finder = group;
    STRIDA_NO_UNROLL
    for (int first = warp_id() * groups; first < count; first += per_turn, finder += groups) {
      const std::byte* start = x + shuffle(found.offset, finder);
      const int length = shuffle(found.length, finder);
      State state = reducer.identity();
      if constexpr (Reducer::kOrdered) {
        // A result's last chunk may have many leaves that are all padding.
        if (ballot(length != 0) != 0) {
          state = LeafInRegisters<Reducer>(reducer, log_lanes, start, length).state();
        }
      } else {
        const LeafScan<Reducer> scan(reducer, log_lanes, start, length);
        const int64_t position = FindsPosition<Reducer> ? shuffle(found.position, finder) : 0;
        state = scan.state(position, plan.leaves.line.stride[1]);
      }
      if (leads) shared_memory<Shared>()->states[first + group] = state;
    }
  }

  STRIDA_DEVICE bool join_leaves(int64_t first_chunk, int chunks) const {
    if (warp_id() * kWarpSize >> plan.log_chunk >= chunks) return false;
    const int chunk = thread_id() >> plan.log_chunk;
    const uint32_t in_chunk = thread_id() & ((1 << plan.log_chunk) - 1);
    State state = reducer.identity();
    if (chunk < chunks && in_chunk < plan.leaves_per_chunk.value()) {
      state = shared_memory<Shared>()->states[chunk * plan.leaves_per_chunk.value() + in_chunk];
    }
    state = join_lanes(reducer, state, plan.log_chunk);
    if (chunk >= chunks || in_chunk != 0) return false;
    uint64_t result = first_chunk + chunk;
    const uint64_t in_result = plan.chunks.peel(result);
    return sink.put(reducer, kept(result)[1], in_result, state);
  }
};

}  // namespace strida::cuda
