#include "cpu/moving/quantiles.hpp"

#include "cpu/copy/copy.hpp"
#include "cpu/moving/tuning.hpp"

namespace strida::cpu {
namespace {

using namespace tuning::windows;
using enum WindowProblem::Tensor;

Windows without_cores(Windows windows) {
  windows.cut(windows.window());
  return windows;
}

int64_t results_of_piece(const MovingQuantileProblem& problem, int workers) {
  const int64_t window = problem.windows.window();
  const int64_t length = problem.windows.length;
  const int64_t wanted = std::max(window, std::min(kWindowsPerSort * window, kMostSortedBeside));
  const int64_t pieces =
      std::max(ceil_div(length, wanted), ceil_div(workers, problem.series.count()));
  return ceil_div(length, pieces);
}

}  // namespace

bool SlidQuantiles::suits(const MovingQuantileProblem& problem) {
  return problem.windows.window() * size_of(panel_type(problem.input)) <= kMostSlidBytes;
}

double SlidQuantiles::work(const MovingQuantileProblem& problem) {
  return RankedQuantiles::work(problem);
}

SlidQuantiles::SlidQuantiles(const MovingQuantileProblem& problem, const Team& team)
    : problem_(problem), team_(team), panels_(problem, without_cores(problem.windows), 0, team) {}

void SlidQuantiles::slice(Arena& arena) {
  ranks_ = arena.take<Ranks>(problem_.windows.window() + 1);
}

SlidQuantiles::Scratch SlidQuantiles::slice_worker(Arena& arena) const {
  return {panels_.slice_worker(arena), arena.take(problem_.windows.window() + 1, kCacheLine)};
}

void SlidQuantiles::run() const {
  for (int64_t count = problem_.least; count <= problem_.windows.window(); ++count)
    ranks_[count] = Ranks::of(problem_.method, problem_.q, count);
  const SlideQuantile slide = slide_quantile(panel_type(problem_.input));
  team_.for_each(panels_.task_count(), [&](int64_t number, int worker) {
    Arena arena = team_.worker_arena(worker);
    const Scratch scratch = slice_worker(arena);
    panels_.run(panels_.task(number), scratch.buffers, [&](const Panel& panel, int64_t /*at*/) {
      slide(problem_, ranks_, panel, scratch.sorted);
    });
  });
}

double RankedQuantiles::work(const MovingQuantileProblem& problem) {
  return kQuantileWork * static_cast<double>(problem.series.count() * problem.windows.length);
}

RankedQuantiles::RankedQuantiles(const MovingQuantileProblem& problem, const Team& team)
    : problem_(problem), team_(team), results_(results_of_piece(problem, team.workers())) {}

RankedPiece RankedQuantiles::slice_worker(Arena& arena) const {
  const Windows& windows = problem_.windows;
  const int64_t room = std::min(results_ + windows.window() - 1, windows.length) + kLeastLanes;
  return {arena.take<double>(room), 0, arena.take<int64_t>(room), arena.take<uint64_t>(room),
          arena.take<uint64_t>(RankedPiece::words_for(room))};
}

void RankedQuantiles::run() const {
  const Windows& windows = problem_.windows;
  const Offsets<2>& step = problem_.step;
  const int64_t series = problem_.series.count();
  const int64_t pieces = ceil_div(windows.length, results_);
  // Series that share cache lines come in turn.
  const bool share_lines = problem_.series.inner().stride[kX] < kCacheLine;
  team_.for_each(series * pieces, [&](int64_t number, int worker) {
    Arena arena = team_.worker_arena(worker);
    RankedPiece piece = slice_worker(arena);
    const Offsets<2> at = problem_.series.offsets(share_lines ? number % series : number / pieces);
    const int64_t first = (share_lines ? number / series : number % pieces) * results_;
    const int64_t results = std::min(results_, windows.length - first);
    const int64_t start = std::max<int64_t>(windows.head_of(first), 0);
    piece.count = std::min(windows.tail_of(first + results), windows.length) - start;

    convert_block({problem_.x + at[kX] + start * step[kX],
                   reinterpret_cast<std::byte*>(piece.values),
                   {1, {}},
                   {piece.count, {step[kX], sizeof(double)}}},
                  problem_.input, DType::kFloat64);
    rank_quantiles(problem_, piece, windows.head_of(first) - start, results);
    convert_block({reinterpret_cast<std::byte*>(piece.values),
                   problem_.out + at[kOut] + first * step[kOut],
                   {1, {}},
                   {results, {sizeof(double), step[kOut]}}},
                  DType::kFloat64, problem_.result.dtype);
  });
}

}  // namespace strida::cpu
