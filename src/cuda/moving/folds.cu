// moving, in the order of core/windows.hpp. A thread gives a few neighbouring results of a tile,
// and adds their heads and tails itself, so threads share nothing but the cache. For a long window,
// earlier launches add each segment and grow the cores.
//
// The same launches follow for Unbounded, on the series with an element that asks for a second try.
// If there is none, they end at once.
#include "cuda/moving/items.cuh"
#include "cuda/moving/windows.cuh"
#include "cuda/runtime/indexer.cuh"
#include "cuda/runtime/launch.cuh"
#include "cuda/runtime/numbers.cuh"
#include "ops/window_series.hpp"

namespace strida::cuda {
namespace {

using enum WindowProblem::Tensor;

// The first series, and the way to the others.
template <class Series>
struct AllSeries {
  explicit AllSeries(const MovingProblem& problem)
      : first{problem.windows, decltype(first.rule)(problem.statistic), problem.x, problem.step[kX],
              problem.input},
        offsets(problem.series) {}

  STRIDA_DEVICE Series operator[](int64_t number) const {
    Series series = first;
    series.x += offsets(number)[kX];
    return series;
  }

  Series first;
  Indexer<2> offsets;
};

template <class Series>
struct AddSegments : WindowItems {
  AllSeries<Series> all;
  typename Series::State* states;
  int64_t segments;

  STRIDA_DEVICE void operator()() const {
    const Windows& windows = all.first.windows;
    for_each([&](int64_t series, int64_t segment) {
      states[place(series, segment, segments)] =
          all[series].segment(windows.core_of(segment * windows.tile));
    });
  }
};

// A step of grow_cores. `single` is null unless it is odd.
template <class Run>
struct GrowCores : WindowItems {
  typename Run::State* to;
  const typename Run::State* from;
  const typename Run::State* single;
  int64_t half;
  int64_t segments;

  STRIDA_DEVICE void operator()() const {
    for_each([&](int64_t series, int64_t segment) {
      auto state = from[place(series, segment, segments)];
      STRIDA_NO_UNROLL
      for (int part = 1; part <= (single == nullptr ? 1 : 2); ++part) {
        const int64_t at = place(series, segment + part * half, segments);
        state = Run::combine(state, (part == 1 ? from : single)[at]);
      }
      to[place(series, segment, segments)] = state;
    });
  }
};

template <class Series, int kResults>
struct WriteWindows : WindowItems {
  AllSeries<Series> all;
  const typename Series::State* cores;
  int64_t segments;
  Divisor<uint64_t> threads_per_tile;
  std::byte* out;
  int64_t out_step;
  DType result;

  STRIDA_DEVICE void operator()() const {
    const Windows& windows = all.first.windows;
    for_each([&](int64_t series, int64_t item) {
      uint64_t tile = item;
      const auto skipped = static_cast<int64_t>(threads_per_tile.peel(tile)) * kResults;
      const int64_t first = static_cast<int64_t>(tile) * windows.tile;
      if (first + skipped >= windows.length) return;
      std::byte* own = out + all.offsets(series)[kOut];
      all[series].template results<kResults>(
          first, first + skipped,
          cores == nullptr ? nullptr : cores + place(series, static_cast<int64_t>(tile), segments),
          [&](int64_t position, double value) {
            if (result == DType::kInt64) {
              store(own + position * out_step, static_cast<int64_t>(value));
            } else {
              store_real(own + position * out_step, value, result);
            }
          });
    });
  }
};

struct AskForSecondTry : WindowItems {
  AllSeries<WindowSeries<WindowFold::kSum, double>> all;
  uint32_t* asks;

  STRIDA_DEVICE void operator()() const {
    for_each([&](int64_t series, int64_t position) {
      if (!all[series].needs_second_try(position, position + 1)) return;
      if (atomic_or(asks + 1 + series, 1) == 0) atomic_or(asks, 1);
    });
  }
};

}  // namespace

MovingFolds::MovingFolds(Arena& arena, const MovingProblem& problem) {
  const Windows& windows = problem.windows;
  segments_ =
      windows.segments == 0 ? 0 : ceil_div(windows.length, windows.tile) + windows.segments - 1;
  const int64_t state_bytes = (problem.statistic.fold == WindowFold::kMoments ? 4 : 2) *
                              (problem.may_need_second_try() ? sizeof(Unbounded) : sizeof(double));
  for (std::byte*& states : states_)
    states = arena.take(segments_ * problem.series.count(), state_bytes);
  asks_again_ =
      problem.may_need_second_try() ? arena.take<uint32_t>(1 + problem.series.count()) : nullptr;
}

template <WindowFold kFold, class Real, class Element>
void MovingFolds::run_as(const Queue& queue, const MovingProblem& problem) const {
  using Series = WindowSeries<kFold, Real, Element>;
  using State = typename Series::State;
  constexpr bool kIsFirst = std::is_same_v<Real, double>;
  const auto items = [&](int64_t along) {
    return WindowItems(problem, along, kIsFirst ? nullptr : asks_again_);
  };
  const Windows& windows = problem.windows;
  const AllSeries<Series> all(problem);

  State* cores = nullptr;
  if (windows.segments > 0) {
    State* single = cores = reinterpret_cast<State*>(states_[0]);
    launch_items(queue, AddSegments<Series>{items(segments_), all, single, segments_});
    int turn = 0;
    grow_cores(windows.segments, [&](int64_t half, bool is_odd) {
      auto* grown = reinterpret_cast<State*>(states_[1 + turn++ % 2]);
      launch_items(queue, GrowCores<typename Series::Run>{
                              items(segments_ - 2 * half + (is_odd ? 0 : 1)), grown, cores,
                              is_odd ? single : nullptr, half, segments_});
      cores = grown;
    });
  }
  constexpr int kResults = kIsFirst ? tuning::kWindowResults : 1;
  const int64_t per_tile = ceil_div(windows.tile, kResults);
  launch_items(queue, WriteWindows<Series, kResults>{
                          items(ceil_div(windows.length, windows.tile) * per_tile), all, cores,
                          segments_, Divisor<uint64_t>(per_tile), problem.out, problem.step[kOut],
                          problem.result.dtype});
}

void MovingFolds::run(const Queue& queue, const MovingProblem& problem) const {
  const auto run_fold = [&]<WindowFold kFold>() {
    if (problem.input == DType::kFloat32) return run_as<kFold, double, float>(queue, problem);
    if (problem.input == DType::kFloat64) {
      run_as<kFold, double, double>(queue, problem);
    } else {
      run_as<kFold, double, void>(queue, problem);
    }
    if constexpr (kFold != WindowFold::kExtreme) {
      if (asks_again_ == nullptr) return;
      queue.fill(asks_again_, 0, (1 + problem.series.count()) * sizeof(uint32_t));
      launch_items(queue, AskForSecondTry{{problem, problem.windows.length, nullptr},
                                          decltype(AskForSecondTry::all)(problem),
                                          asks_again_});
      run_as<kFold, Unbounded, void>(queue, problem);
    }
  };
  switch (problem.statistic.fold) {
    case WindowFold::kSum:
      return run_fold.operator()<WindowFold::kSum>();
    case WindowFold::kExtreme:
      return run_fold.operator()<WindowFold::kExtreme>();
    case WindowFold::kMoments:
      return run_fold.operator()<WindowFold::kMoments>();
  }
}

}  // namespace strida::cuda
