#include "cpu/moving/folds.hpp"

#include "cpu/fold/second_try.hpp"
#include "cpu/moving/tuning.hpp"
#include "ops/window_series.hpp"

namespace strida::cpu {
namespace {

using namespace tuning::windows;
using enum WindowProblem::Tensor;

Windows cut_for(const MovingProblem& problem) {
  Windows windows = problem.windows;
  if (problem.statistic.fold == WindowFold::kExtreme && windows.window() < 2 * kExtremeTile)
    windows.cut(kExtremeTile);
  return windows;
}

}  // namespace

double MovingFolds::work(const MovingProblem& problem) {
  return kFoldWork * static_cast<double>(problem.series.count() * problem.windows.length);
}

MovingFolds::MovingFolds(const MovingProblem& problem, const Team& team)
    : problem_(problem),
      team_(team),
      windows_(cut_for(problem)),
      kernels_(moving_kernels(problem.statistic, panel_type(problem.input), windows_.segments > 0)),
      panels_(problem, windows_, 2 * kernels_.state_size * int64_t{sizeof(double)}, team),
      most_states_(segments_of({{}, 0, panels_.task_length()}) * panels_.task_series() +
                   2 * kLeastLanes) {}

MovingFolds::Scratch MovingFolds::slice_worker(Arena& arena) const {
  // A second try takes one series at a time, with larger numbers.
  static_assert(sizeof(Unbounded) * 2 == sizeof(double) * 3);
  const int64_t arrays = problem_.may_need_second_try() && panels_.task_series() == 1 ? 3 : 2;
  return {
      panels_.slice_worker(arena), arena.take(windows_.tile, kHeadBytes),
      arena.take<double>(windows_.segments == 0 ? 0 : most_states_, arrays * kernels_.state_size)};
}

int64_t MovingFolds::segments_of(const WindowTask& task) const {
  return ceil_div(task.end - task.first, windows_.tile) + windows_.segments - 1;
}

StateArrays MovingFolds::find_cores(const WindowTask& task, const Scratch& scratch) const {
  const int64_t tile = windows_.tile;
  const int64_t width = task.series.axis.extent;
  const int64_t count = segments_of(task);
  const StateArrays single{scratch.states, most_states_};
  const StateArrays cores{scratch.states + kernels_.state_size * most_states_, most_states_};
  // Whole vectors reach past the last state, where nothing must set off the RangeWatch.
  std::fill_n(scratch.states, 2 * kernels_.state_size * most_states_, 0);
  const int64_t first = windows_.core_of(task.first);
  panels_.for_each(
      task, first, first + count * tile, [&](const Lanes& lanes, int64_t position, int64_t rows) {
        kernels_.segments(windows_, problem_.statistic,
                          panels_.read(lanes, position, rows, scratch.buffers.in), rows / tile,
                          lanes.axis.extent, single + (position - first) / tile * width, width);
      });
  StateArrays grown = single;
  grow_cores(windows_.segments, [&](int64_t half, bool is_odd) {
    kernels_.grow(cores, grown, is_odd ? single : StateArrays{}, half * width,
                  (count - 2 * half + (is_odd ? 0 : 1)) * width);
    grown = cores;
  });
  return grown;
}

void MovingFolds::try_first(const WindowTask& task, const Scratch& scratch) const {
  const int64_t width = task.series.axis.extent;
  const StateArrays cores = windows_.segments > 0 ? find_cores(task, scratch) : StateArrays{};
  panels_.run(task, scratch.buffers, [&](const Panel& panel, int64_t position) {
    const int64_t before = (position - task.first) / windows_.tile * width;
    kernels_.fold(windows_, problem_.statistic, panel,
                  cores.first == nullptr ? cores : cores + before, width, scratch.heads);
  });
}

bool MovingFolds::has_rounded_integers(const WindowTask& task, const Scratch& scratch) const {
  int64_t found = 0;
  const auto search = [&](const Lanes& lanes, int64_t position, int64_t count) {
    const PanelRows rows = panels_.read(lanes, position, count, scratch.buffers.in);
    for (int64_t row = 0; row < rows.end - rows.begin; ++row) {
      const auto* values = reinterpret_cast<const double*>(rows.at_begin + row * rows.pitch);
      for (int64_t lane = 0; lane < lanes.axis.extent; ++lane)
        found |= asks_for_second_try(values[lane], DType::kInt64) ? 1 : 0;
    }
  };
  panels_.for_each(task, windows_.head_of(task.first), windows_.tail_of(task.end), search);
  return found != 0;
}

template <WindowFold kFold>
void MovingFolds::try_again(const WindowTask& task, Offsets<2> at, const Scratch& scratch) const {
  using Series = WindowSeries<kFold, Unbounded>;
  const Series series{windows_, MovingRule<Unbounded>(problem_.statistic), problem_.x + at[kX],
                      problem_.step[kX], problem_.input};
  if (!series.needs_second_try(windows_.head_of(task.first), windows_.tail_of(task.end))) return;

  typename Series::State* cores = nullptr;
  if (windows_.segments > 0) {
    const int64_t count = segments_of(task);
    auto* single = reinterpret_cast<typename Series::State*>(scratch.states);
    cores = single + count;
    for (int64_t i = 0; i < count; ++i)
      single[i] = cores[i] = series.segment(windows_.core_of(task.first) + i * windows_.tile);
    grow_cores(windows_.segments, [&](int64_t half, bool is_odd) {
      for (int64_t i = 0; i + 2 * half + (is_odd ? 1 : 0) <= count; ++i) {
        cores[i] = Series::Run::combine(cores[i], cores[i + half]);
        if (is_odd) cores[i] = Series::Run::combine(cores[i], single[i + 2 * half]);
      }
    });
  }
  for (int64_t first = task.first; first < task.end; first += windows_.tile) {
    series.template results<kWindowTile>(
        first, first, cores == nullptr ? nullptr : cores++, [&](int64_t position, double result) {
          store(problem_.out + at[kOut] + position * problem_.step[kOut],
                round_to_bits(result, DType::kFloat64));
        });
  }
}

void MovingFolds::run() const {
  team_.for_each(panels_.task_count(), [&](int64_t number, int worker) {
    Arena arena = team_.worker_arena(worker);
    const Scratch scratch = slice_worker(arena);
    const WindowTask task = panels_.task(number);
    if (!problem_.may_need_second_try()) return try_first(task, scratch);

    const RangeWatch watch(FE_OVERFLOW | FE_UNDERFLOW);
    try_first(task, scratch);
    if (!(is_float(problem_.input) ? watch.has_left() : has_rounded_integers(task, scratch)))
      return;
    for (int64_t series = 0; series < task.series.axis.extent; ++series) {
      if (problem_.statistic.fold == WindowFold::kSum) {
        try_again<WindowFold::kSum>(task, task.series.at(series), scratch);
      } else {
        try_again<WindowFold::kMoments>(task, task.series.at(series), scratch);
      }
    }
  });
}

}  // namespace strida::cpu
