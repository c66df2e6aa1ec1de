// The launches of a second try, for the results that their own blocks cannot mend.
#include "cuda/fold/second_try.cuh"

#include "cuda/fold/fold.hpp"
#include "cuda/runtime/launch.cuh"

namespace strida::cuda {
namespace {

using tuning::kFoldThreads;

constexpr int kWarps = kFoldThreads / kWarpSize;

STRIDA_DEVICE int64_t grid_warp() { return block_id() * kWarps + warp_id(); }
STRIDA_DEVICE int64_t grid_warps() { return block_count() * kWarps; }

// How a second try is dealt out among warps: whole results, or else chunks of them.
struct Split {
  Split(const ReduceProblem& problem, const Limits& limits) : results(problem.kept.count()) {
    const int64_t line = problem.reduced.inner().extent;
    const int64_t leaves = problem.count / line * leaves_in_line(line);
    const int64_t warps = int64_t{tuning::kSecondTryWarpsPerSm} * limits.sm_count;
    const int64_t wanted = ceil_div(leaves, std::max<int64_t>(warps / results, 1));
    chunk_leaves = int64_t{1} << ceil_log2(
                       std::max<int64_t>(wanted, capacity(tuning::kSecondTryLeastLeaves, 1)));
    chunks = Divisor<uint64_t>(ceil_div(leaves, chunk_leaves));
    results_per_warp = static_cast<int>(std::clamp<int64_t>(results / warps, 1, kWarpSize));
  }

  int64_t results;
  int64_t chunk_leaves;
  Divisor<uint64_t> chunks;
  int results_per_warp;
};

template <Tally kTally>
struct TryAgain {
  using Fold = TallyOf<kTally, Unbounded>;
  static constexpr int kThreads = kFoldThreads;
  enum class Step : uint8_t { kWhole, kChunks, kJoin };

  SecondTry<> again;
  Split split;
  Step step;
  typename Fold::State* states;

  STRIDA_HD int64_t tasks() const {
    if (step == Step::kWhole) return ceil_div(split.results, split.results_per_warp);
    return split.results * (step == Step::kChunks ? split.chunks.value() : 1);
  }

  STRIDA_DEVICE void operator()() const {
    STRIDA_NO_UNROLL
    for (int64_t task = grid_warp(); task < tasks(); task += grid_warps()) {
      if (step == Step::kJoin) {
        join(task);
      } else {
        fold(task);
      }
    }
  }

  STRIDA_DEVICE void fold(int64_t task) const {
    uint64_t first = task;
    const auto leaf = static_cast<int64_t>(split.chunks.peel(first)) * split.chunk_leaves;
    const bool is_whole = step == Step::kWhole;
    const int64_t count = is_whole ? split.results_per_warp : 1;
    first *= count;
    again.for_marked<kTally, Unbounded>(
        first, static_cast<int>(smaller(split.results - first, count)), leaf,
        smaller(leaf + split.chunk_leaves, again.leaves), is_whole ? nullptr : states + task);
  }

  STRIDA_DEVICE void join(int64_t result) const {
    if (ballot(lane_id() == 0 && again.outputs.is_marked(result)) == 0) return;
    const auto chunks = static_cast<int64_t>(split.chunks.value());
    WarpTree<Fold> tree;
    STRIDA_NO_UNROLL
    for (int64_t first = 0; first < chunks; first += kWarpSize) {
      auto state = Fold::identity();
      if (first + lane_id() < chunks) state = states[result * chunks + first + lane_id()];
      tree.push(shuffle(join_lanes(Fold{}, state, kLogWarpSize), 0), first + kWarpSize >= chunks);
    }
    if (lane_id() == 0) again.write<Fold>(result, tree.total());
  }
};

// With weights of 1, a weighted sum has the bits of a plain one.
template <class Visit>
auto with_kernel(const ReduceProblem& problem, Visit visit) {
  return with_tally(problem.tally(), [&]<Tally kTally>() {
    return visit
        .template operator()<TryAgain<kTally == Tally::kSum ? Tally::kWeightedSum : kTally>>();
  });
}

}  // namespace

int64_t second_try_bytes(const ReduceProblem& problem, const Limits& limits) {
  if (!problem.may_need_second_try()) return 0;
  const Split split(problem, limits);
  const auto chunks = static_cast<int64_t>(split.chunks.value());
  return with_kernel(problem, [&]<class Kernel>() -> int64_t {
    return chunks == 1 ? 0 : split.results * chunks * sizeof(typename Kernel::Fold::State);
  });
}

void try_again(const Queue& queue, const ReduceProblem& problem, std::byte* buffer) {
  if (!problem.may_need_second_try()) return;
  with_kernel(problem, [&]<class Kernel>() {
    Kernel kernel{SecondTry<>(problem), Split(problem, queue.limits), Kernel::Step::kWhole,
                  reinterpret_cast<typename Kernel::Fold::State*>(buffer)};
    const auto run = [&](typename Kernel::Step step) {
      kernel.step = step;
      launch(queue, kernel, ceil_div(kernel.tasks(), kWarps));
    };
    if (kernel.split.chunks.value() == 1) return run(Kernel::Step::kWhole);
    run(Kernel::Step::kChunks);
    run(Kernel::Step::kJoin);
  });
}

}  // namespace strida::cuda
