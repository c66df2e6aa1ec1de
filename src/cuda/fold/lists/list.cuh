// What the folds over lists of tensors share. A warp takes a tile of one tensor, in several turns.
#pragma once

#include "cuda/fold/elements.cuh"
#include "cuda/runtime/batch.cuh"
#include "cuda/runtime/list_reader.hpp"

namespace strida::cuda {

// The turns of a tile, for a list that needs about this many in all.
inline int turns_per_tile(int64_t all_turns, const Limits& limits) {
  const int64_t enough = capacity(tuning::kFoldListTilesPerSm * limits.sm_count, 2);
  return static_cast<int>(std::clamp<int64_t>(all_turns / enough, 1, tuning::kFoldListTurns));
}

// The kernels for dense tensors leave 8-bit floats to those for any layout.
inline bool is_dense(const Elements& elements) {
  if (size_of(elements.dtype) == 1) return elements.count == 0;
  return elements.axes.count() <= 1 ||
         (elements.axes.rank == 1 && elements.axes[0].stride[0] == size_of(elements.dtype));
}

}  // namespace strida::cuda
