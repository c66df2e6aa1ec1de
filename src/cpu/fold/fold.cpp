#include "cpu/fold/fold.hpp"

#include <atomic>
#include <bit>
#include <cstring>

#include "cpu/fold/results.hpp"
#include "cpu/fold/second_try.hpp"
#include "cpu/fold/tuning.hpp"

namespace strida::cpu {

using namespace tuning::fold;

namespace {

using enum Operands::Tensor;

}  // namespace

// The results are cut into tiles. Where those are too few for the threads, the leaves are cut into
// subtrees too.
class FoldEngine::Walk {
 public:
  Walk(const ReduceProblem& problem, const FoldMethod& method, SubtreeFold::Capacity capacity,
       const Team& team)
      : problem_(problem),
        method_(method),
        capacity_(capacity),
        total_size_(method.total_size),
        axis_(axis_to_tile(
            problem.kept,
            kLeastTiledElements / std::min(problem.reduced.inner().extent, kLeafLength))),
        columns_(problem.kept[axis_].extent > 1 &&
                 memory_rank(problem.kept[axis_].stride[kX]) <
                     memory_rank(problem.reduced.inner().stride[0])),
        leaves_(problem.reduced, method_.ordered || columns_ ? kLeafLength : kLongLeaf),
        by_tiles_(prefers_tiles()),
        width_(by_tiles_ ? tile_width(team) : 1),
        tiles_(problem.operands.kept, axis_, width_),
        readable_end_(problem.x + span_of(problem.reduced) + size_of(problem.input)) {
    for (int axis = 0; axis < problem.kept.rank; ++axis) {
      readable_end_ += (problem.kept[axis].extent - 1) * problem.kept[axis].stride[kX];
    }
  }

  // `partials` has room for the totals of 2 * balanced_tasks tiles.
  void run(const Team& team, std::byte* partials) const {
    const int64_t tiles = tiles_.count();
    const int64_t leaves = leaves_.count();
    const auto subtree = static_cast<int64_t>(std::bit_ceil<uint64_t>(
        ceil_div(leaves, std::max<int64_t>(2 * team.balanced_tasks() / tiles, 1))));
    if (team.workers() == 1 || subtree >= leaves || tiles >= team.balanced_tasks()) {
      team.for_ranges(tiles, [&](int64_t begin, int64_t end, int worker) {
        const SubtreeFold own = fold_in(team.worker_arena(worker));
        for (int64_t number = begin; number < end; ++number) {
          const ResultTile tile = tiles_[number];
          const RangeWatch watch(problem_);
          std::byte* totals = fold(own, tile, 0, leaves);
          write_results(problem_, method_, tile, totals, watch.has_left());
        }
      });
      return;
    }

    const int64_t subtrees = ceil_div(leaves, subtree);
    const int64_t slot = std::min(width_, problem_.kept[axis_].extent) * total_size_;
    std::atomic<bool> overflowed = false;
    team.for_each(subtrees * tiles, [&](int64_t task, int worker) {
      const RangeWatch watch(problem_);
      const SubtreeFold own = fold_in(team.worker_arena(worker));
      // Tasks follow memory: the leaves of a row, or the tiles of a band of rows.
      const int64_t number = by_tiles_ ? task % tiles : task / subtrees;
      const int64_t part = by_tiles_ ? task / tiles : task % subtrees;
      const ResultTile tile = tiles_[number];
      std::memcpy(partials + (number * subtrees + part) * slot,
                  fold(own, tile, part * subtree, std::min(leaves, (part + 1) * subtree)),
                  tile.axis.extent * total_size_);
      if (watch.has_left()) overflowed = true;
    });
    const SubtreeFold own = fold_in(team.worker_arena(0));
    for (int64_t number = 0; number < tiles; ++number) {
      const ResultTile tile = tiles_[number];
      const RangeWatch watch(problem_);
      std::byte* totals =
          own.join(partials + number * subtrees * slot, tile.axis.extent, subtrees, slot);
      write_results(problem_, method_, tile, totals, overflowed || watch.has_left());
    }
  }

 private:
  SubtreeFold fold_in(Arena arena) const { return {method_, arena, capacity_, readable_end_}; }

  bool share_second() const {
    const Operands& operands = problem_.operands;
    return operands.has_second && operands.kept[axis_].stride[Operands::kSecond] == 0;
  }

  // Whether a kernel call should take one leaf of many results, or many leaves of one. It follows
  // the nearer axis, unless that leaves too little for a call.
  bool prefers_tiles() const {
    const Axis<2>& results = problem_.kept[axis_];
    const int64_t line = leaves_.line.extent;
    if (results.extent == 1) return false;
    if (leaves_.per_line > 1)
      return columns_ || share_second() ||
             (method_.ordered && leaves_.per_line <= kMostLeavesInTiledLine);
    if (leaves_.lines.rank == 0) return true;
    const Axis<1>& lines = leaves_.lines.inner();
    if (memory_rank(results.stride[kX]) < memory_rank(lines.stride[0])) {
      return results.extent * line >= kElementsPerCall / 8 || results.extent >= lines.extent;
    }
    return lines.extent * line < kElementsPerCall && results.extent > lines.extent;
  }

  // As wide as the scratch allows, but narrow enough to give each worker its tasks.
  int64_t tile_width(const Team& team) const {
    const int64_t extent = problem_.kept[axis_].extent;
    const int64_t size = size_of(problem_.input);
    const int64_t others = problem_.kept.count() / extent;
    const int64_t balanced = ceil_div(extent, ceil_div(team.balanced_tasks(), others));
    // A few leaves, the last of them short, would share out unevenly.
    const int64_t by_leaves = std::max<int64_t>(leaves_.count() / 4, 1);
    const int64_t one_each = ceil_div(extent, ceil_div(team.workers(), others * by_leaves));
    const int64_t row_bytes = columns_ ? size : std::min(leaves_.line.extent, kLeafLength) * size;
    const int64_t least =
        std::min(ceil_div(columns_ ? kTileBytes : kLeastTileInputBytes, row_bytes), one_each);
    int64_t room = method_.most_results;
    if (!columns_ && leaves_.per_line > 1)
      room =
          share_second() ? tuning::pieces::kRowsSharingWeights : kLeavesAtOnce / leaves_.per_line;
    const int64_t most = std::min(std::max(balanced, least), room);
    const int64_t multiple = columns_ ? kCacheLine / size : 1;
    return even_width(extent, round_up(most, multiple), multiple);
  }

  std::byte* fold(const SubtreeFold& own, const ResultTile& tile, int64_t begin,
                  int64_t end) const {
    const std::byte* x = problem_.x + tile.start[kX];
    Place place;
    std::copy_n(tile.start.values, Operands::kInputs, place.start.values);
    if (!by_tiles_) return own.fold_one(x, leaves_, begin, end, place);
    place.is_one_result = false;
    std::copy_n(tile.axis.stride.values, Operands::kInputs, place.step.values);
    return own.fold_tile(x, {tile.axis.extent, {tile.axis.stride[kX]}}, leaves_, begin, end, place);
  }

  const ReduceProblem& problem_;
  const FoldMethod& method_;
  SubtreeFold::Capacity capacity_;
  int64_t total_size_;
  int axis_;      // the kept axis that is cut into tiles
  bool columns_;  // it is nearer than the line
  Leaves leaves_;
  bool by_tiles_;
  int64_t width_;
  Tiles<Operands::kTensors> tiles_;
  const std::byte* readable_end_;
};

double FoldEngine::work(const ReduceProblem& problem) {
  const double per_element = static_cast<double>(size_of(problem.input)) +
                             (carries_state(problem.fold, problem.accumulator) ? kWorkPerTerm : 0);
  return static_cast<double>(problem.kept.count()) *
         (static_cast<double>(problem.count) * per_element +
          2 * static_cast<double>(size_of(problem.accumulator)));
}

FoldEngine::FoldEngine(const ReduceProblem& problem, const Team& team)
    : problem_(problem), team_(team), method_(FoldMethod::of(problem)) {}

SubtreeFold::Capacity FoldEngine::capacity() const {
  return {problem_.kept.count(), problem_.count,
          !method_.loading && LeafScratch::works_in_place(method_.pass, problem_.reduced.inner())};
}

void FoldEngine::slice(Arena& arena) {
  if (team_.workers() == 1 || problem_.count == 0) return;
  const int64_t widest = std::min(problem_.kept.count(), method_.most_results);
  partials_ = arena.take(widest * method_.total_size, 2 * team_.balanced_tasks());
}

void FoldEngine::slice_worker(Arena& arena) const {
  if (problem_.count > 0) SubtreeFold(method_, arena, capacity(), nullptr);
}

void FoldEngine::run() const {
  if (problem_.count == 0) return write_empty_results(problem_);
  Walk(problem_, method_, capacity(), team_).run(team_, partials_);
}

}  // namespace strida::cpu
