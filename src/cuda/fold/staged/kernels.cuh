// The kernel of the staged folds. The files beside this one compile it.
#pragma once

#include "cuda/fold/staged/leaves.cuh"
#include "cuda/fold/staged/loads.cuh"
#include "cuda/fold/staged/tallies.cuh"

namespace strida::cuda::staged {

template <class Joiner, class Real>
struct FoldStaged {
  static constexpr bool kIsMixed = std::is_same_v<Joiner, Mixed<Real>>;
  static constexpr int kThreads = kFoldThreads;
  static constexpr int kBlocksPerSm =
      kIsMixed ? tuning::kFoldUsualBlocksPerSm : tuning::kFoldHeavyBlocksPerSm;

  Joiner joiner;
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
        LeafFolds<Real>(share, plan, joiner).leave_states();
      } else {
        leave_tallies<Joiner::kKind>(share, plan, joiner.outputs.tolerance);
      }
      chunk = tile = kept_tile;
      column = static_cast<int64_t>(tiling.tiles_per_chunk.peel(chunk));
      tiling.leaves.join(joiner, 1 << tiling.log_results, chunk,
                         [&](int place) { return tiling.results_at(column, place).first; });
    }
  }
};

template <class Joiner, class Real>
void run_plan(const Queue& queue, const Recipe& recipe, Plan plan, PassBuffers buffers) {
  Tiling& tiling = plan.tiling;
  tiling.leaves.aim_at(buffers.first);
  FoldStaged<Joiner, Real> kernel{{}, plan};
  if constexpr (kernel.kIsMixed) kernel.joiner = {recipe};
  kernel.joiner.outputs = recipe.outputs;
  launch(queue, kernel, tiling.tiles, tiling.staged_bytes + kTurnBytes + kPackBytes);
  if (tiling.leaves.chunks() > 1)
    join_chunks(queue, kernel.joiner, tiling.results, tiling.leaves.chunks(), buffers);
}

}  // namespace strida::cuda::staged
