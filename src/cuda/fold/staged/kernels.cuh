// The two kernels of the staged folds. The files beside this one compile them.
#pragma once

#include <utility>

#include "cuda/fold/staged/leaves.cuh"
#include "cuda/fold/staged/loads.cuh"
#include "cuda/fold/staged/tallies.cuh"

namespace strida::cuda::staged {

template <class Family, class Real>
struct FoldStaged {
  static constexpr bool kIsMixed = std::is_same_v<Family, Mixed<Real>>;
  static constexpr int kThreads = kFoldThreads;
  static constexpr int kBlocksPerSm =
      kIsMixed ? tuning::kFoldUsualBlocksPerSm : tuning::kFoldHeavyBlocksPerSm;

  Plan plan;

  STRIDA_DEVICE void operator()() const {
    const Tiling& tiling = plan.tiling;
    // It waits behind the cells and their passage, since the loads need every register.
    int64_t& kept_tile = *shared_memory<int64_t>(tiling.staged_bytes + kTurnBytes);
    for (int64_t tile = block_id(); tile < tiling.tiles; tile += block_count()) {
      if (thread_id() == 0) kept_tile = tile;
      uint64_t chunk = tile;
      auto column = static_cast<int64_t>(tiling.tiles_per_chunk.peel(chunk));
      Share<Real> share(tiling, column, chunk);
      STRIDA_NO_UNROLL
      for (int number = 0; number < plan.input_count; ++number) {
        const Input& input = plan.inputs[number];
        const auto flags = Loader<Real>(share, input).load();
        if (input.drops) share.present &= ~flags;
      }
      if constexpr (kIsMixed) {
        LeafFolds<Real>(share, plan).leave_states();
      } else {
        leave_tallies<Family::kKind>(share, plan);
      }
      chunk = tile = kept_tile;
      column = static_cast<int64_t>(tiling.tiles_per_chunk.peel(chunk));
      tiling.leaves.join<Family>(plan.recipe, 1 << tiling.log_results, chunk,
                                 [&](int place) { return tiling.results_at(column, place).first; });
    }
  }
};

template <class Family>
struct JoinStaged {
  using State = typename Family::State;
  static constexpr int kThreads = kFoldThreads;
  struct Shared {
    State table[1 << tuning::kStagedLogFanIn];
  };

  Recipe recipe;
  RunJoin level;
  const State* states;
  int64_t results;
  int runs_per_tile;
  Divisor<uint64_t> chunks;
  int64_t tiles;
  const int32_t* is_called_off;

  STRIDA_DEVICE void operator()() const {
    if (is_called_off != nullptr && load_input<int32_t>(is_called_off) != 0) return;
    for (int64_t tile = block_id(); tile < tiles; tile += block_count()) {
      uint64_t column = tile;
      const auto chunk = static_cast<int64_t>(chunks.peel(column));
      const int64_t first = static_cast<int64_t>(column) * runs_per_tile;
      const auto runs = static_cast<int>(smaller(results - first, runs_per_tile));
      for (int place = thread_id(); place < runs << level.log_run; place += kThreads) {
        const int64_t in_result = (chunk << level.log_run) + (place & ((1 << level.log_run) - 1));
        if (in_result >= level.states) continue;
        const int64_t result = first + (place >> level.log_run);
        shared_memory<Shared>()->table[place] = states[result * level.states + in_result];
      }
      level.join<Family>(recipe, runs, chunk, [&](int run) { return first + run; });
    }
  }
};

template <class Family, class Real>
void fold_tiles(const Queue& queue, const Plan& plan) {
  launch(queue, FoldStaged<Family, Real>{plan}, plan.tiling.tiles,
         plan.tiling.staged_bytes + kTurnBytes + kPackBytes);
}

template <class Family>
void join_chunks(const Queue& queue, const Recipe& recipe, int64_t results, int64_t chunks,
                 PassBuffers buffers, const int32_t* is_called_off) {
  for (; chunks > 1; std::swap(buffers.first, buffers.second)) {
    const int log_run = std::min(ceil_log2(chunks), log_fan_in());
    const RunJoin level{chunks, log_run, {ceil_div(chunks, 1 << log_run), buffers.second}};
    chunks = level.sink.chunks;
    const int runs = capacity(1 << (tuning::kStagedLogFanIn - log_run), 100);
    const int64_t tiles = ceil_div(results, runs) * chunks;
    launch(queue,
           JoinStaged<Family>{recipe, level,
                              reinterpret_cast<const typename Family::State*>(buffers.first),
                              results, runs, Divisor<uint64_t>(chunks), tiles, is_called_off},
           tiles);
  }
}

}  // namespace strida::cuda::staged
