#include "cpu/mesh/nest.hpp"

#include "cpu/mesh/tuning.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>

namespace strida::cpu {
namespace {

using namespace tuning::mesh;

constexpr MeshAxis kUnitAxis{1, 1, 0, 0, false, 0, {}};

// The axis to take as the run, or -1. Axes before `first` are not eligible.
int choose_run(const MeshAxis* axes, int first, int count) {
  const MeshAxis& inner = axes[count - 1];
  if (!inner.indexed) return count - 1;
  int chosen = -1;
  int64_t finest = std::abs(inner.other_stride) >= kCacheLine ? std::abs(inner.other_stride) : 0;
  for (int axis = first; axis < count; ++axis) {
    const int64_t stride = std::abs(axes[axis].other_stride);
    if (axes[axis].indexed || stride == 0 || stride >= finest) continue;
    chosen = axis;
    finest = stride;
  }
  if (chosen >= 0 || inner.length >= kShortList) return chosen;
  for (int axis = first; axis < count; ++axis) {
    if (!axes[axis].indexed && axes[axis].length >= kLongRun) chosen = axis;
  }
  return chosen;
}

}  // namespace

bool has_index_per_item(const MeshProblem& problem) {
  return std::any_of(problem.axes, problem.axes + problem.rank, [](const MeshAxis& axis) {
    return axis.indexed && axis.index.batch_stride != 0;
  });
}

Reach reach_of(int64_t count, int64_t stride, int64_t run_bytes) {
  const int64_t last = (count - 1) * stride;
  return {std::min<int64_t>(last, 0), std::abs(last) + run_bytes};
}

Reach reach_of_x(const MeshProblem& problem) {
  Reach all{0, size_of(problem.result.dtype)};
  for (int place = 0; place <= problem.rank; ++place) {
    const MeshAxis& axis = place < problem.rank ? problem.axes[place] : problem.batch;
    const Reach own = reach_of(axis.extent, axis.x_stride, 0);
    all = {all.first + own.first, all.bytes + own.bytes};
  }
  return all;
}

Nest::Nest(const MeshProblem& problem) : per_item(has_index_per_item(problem)) {
  int count = 0;
  bool batch_is_placed = problem.batch.length == 1;
  for (int axis = 0; axis < problem.rank; ++axis) {
    const bool batch_is_next =
        per_item || memory_rank(problem.batch.x_stride) >= memory_rank(problem.axes[axis].x_stride);
    if (!batch_is_placed && batch_is_next) {
      axes[count++] = problem.batch;
      batch_is_placed = true;
    }
    axes[count++] = problem.axes[axis];
  }
  if (!batch_is_placed) axes[count++] = problem.batch;

  const int chosen = choose_run(axes, per_item ? 1 : 0, count);
  if (chosen < 0) {
    axes[count++] = kUnitAxis;
  } else {
    std::rotate(axes + chosen, axes + chosen + 1, axes + count);
  }
  if (count == 1) {
    axes[count++] = axes[0];
    axes[0] = kUnitAxis;
  }
  list = count - 2;

  const int64_t size = size_of(problem.result.dtype);
  const int64_t stride = std::max(std::abs(run().x_stride), std::abs(run().other_stride));
  const int64_t least = stride % kAliasingStride == 0 ? kCacheWays : kLeastPiece;
  piece = stride <= size ? run().length : std::max(kPieceBytes / stride, least);
}

Split::Split(const Nest& nest, const MeshProblem& problem, const Team& team)
    : nest_(nest), wanted_(team.balanced_tasks()) {
  std::fill_n(parts_, Nest::kMostAxes, 1);
  if (wanted_ == 1) return;
  const bool take = problem.op == MeshOp::kTake;
  const auto stretches = [&](int axis, int64_t bytes) {
    const MeshAxis& cut_axis = nest.axes[axis];
    const int64_t stride = std::abs(take ? cut_axis.other_stride : cut_axis.x_stride);
    return stride == 0 ? 1 : cut_axis.length / ceil_div(bytes, stride);
  };
  const int run = nest.list + 1;
  for (int axis = 0; axis < run; ++axis) {
    if (take || !nest.axes[axis].indexed) cut(axis, stretches(axis, kLeastStretchBytes));
  }
  cut(run, std::min(stretches(run, kStretchBytes), nest.run().length / kLeastPiece));
  if (tasks_ < team.workers() && !take)
    share_positions(size_of(problem.result.dtype), team.workers());
  if (tasks_ < team.workers()) {
    tasks_ /= parts_[run];
    parts_[run] = 1;
    cut(run, std::min<int64_t>(stretches(run, kLeastStretchBytes), team.workers()));
  }
}

void Split::cut(int axis, int64_t most_parts) {
  parts_[axis] = std::clamp<int64_t>(most_parts, 1, ceil_div(wanted_, tasks_));
  tasks_ *= parts_[axis];
}

// Gives the positions of the outermost suitable indexed axis to owners.
void Split::share_positions(int64_t element_size, int workers) {
  for (int axis = 0; axis <= nest_.list; ++axis) {
    const MeshAxis& owned = nest_.axes[axis];
    if (!owned.indexed || owned.x_stride == 0) continue;
    const int64_t stride = std::abs(owned.x_stride);
    int64_t entry_bytes = element_size;
    for (int inner = axis + 1; inner <= nest_.list + 1; ++inner) {
      entry_bytes *= nest_.axes[inner].length;
    }
    const int shift = std::bit_width(static_cast<uint64_t>(ceil_div(kStretchBytes, stride) - 1));
    const int64_t most = std::min(owned.extent >> shift, owned.length);
    const bool is_uncached = owned.extent >= kUncachedBytes / stride;
    if (most < int64_t{2} * workers || (entry_bytes < kBytesPerScan && !is_uncached)) continue;
    owned_axis_ = axis;
    owner_shift_ = shift;
    // More owners than workers balance better, while their scans stay a small part of the work.
    cut(axis, std::max(std::min(entry_bytes / (8 * kBytesPerScan), most / 16) / workers * workers,
                       ceil_div(workers, tasks_)));
    return;
  }
}

Share Split::share(int64_t task) const {
  Share share;
  share.owned_axis = owned_axis_;
  for (int axis = nest_.list + 1; axis >= 0; --axis) {
    const int64_t parts = parts_[axis];
    const int64_t part = parts == 1 ? 0 : task % parts;
    if (parts != 1) task /= parts;
    share.ranges[axis] = part_of(nest_.axes[axis].length, part, axis == owned_axis_ ? 1 : parts);
    if (axis == owned_axis_) {
      share.owner = {static_cast<uint32_t>(part), static_cast<uint32_t>(parts), owner_shift_};
    }
  }
  return share;
}

}  // namespace strida::cpu
