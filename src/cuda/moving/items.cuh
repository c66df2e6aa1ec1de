// How the kernels of the moving windows deal their work to threads.
#pragma once

#include "cuda/moving/tuning.hpp"
#include "cuda/runtime/divisor.cuh"
#include "cuda/runtime/launch.cuh"
#include "ops/moving.hpp"

namespace strida::cuda {

// A thread for each of some items along each series. Neighbours take what is nearer in memory.
struct WindowItems {
  static constexpr int kThreads = tuning::kWindowThreads;

  WindowItems(const WindowProblem& problem, int64_t along, const uint32_t* only_if)
      : series_count(problem.series.count()),
        count(series_count * along),
        series_are_near(memory_rank(problem.series.inner().stride[WindowProblem::kX]) <
                        memory_rank(problem.step[WindowProblem::kX])),
        inner(series_are_near ? series_count : along),
        only_if(only_if) {}

  int64_t blocks() const { return ceil_div(count, kThreads); }

  // Calls visit(series, item).
  template <class Visit>
  STRIDA_DEVICE void for_each(Visit visit) const {
    if (only_if != nullptr && *only_if == 0) return;
    STRIDA_NO_UNROLL
    for (int64_t at = block_id() * kThreads + thread_id(); at < count;
         at += block_count() * kThreads) {
      uint64_t outer = at;
      const uint64_t own = inner.peel(outer);
      const auto series = static_cast<int64_t>(series_are_near ? own : outer);
      if (only_if != nullptr && only_if[1 + series] == 0) continue;
      visit(series, static_cast<int64_t>(series_are_near ? outer : own));
    }
  }

  // Where a state lies, of `segments` for each series.
  STRIDA_DEVICE int64_t place(int64_t series, int64_t segment, int64_t segments) const {
    return series_are_near ? segment * series_count + series : series * segments + segment;
  }

  int64_t series_count;
  int64_t count;
  bool series_are_near;
  Divisor<uint64_t> inner;
  const uint32_t* only_if;  // null, or a flag for all series together and then one for each
};

template <class Kernel>
void launch_items(const Queue& queue, const Kernel& kernel) {
  launch(queue, kernel, kernel.blocks());
}

}  // namespace strida::cuda
