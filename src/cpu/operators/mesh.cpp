// mesh_take, mesh_set and mesh_add: check every index, and then walk the selection.
#include <algorithm>
#include <functional>

#include "cpu/copy/shared_copy.hpp"
#include "cpu/mesh/direct.hpp"
#include "cpu/mesh/groups.hpp"
#include "cpu/mesh/tuning.hpp"
#include "cpu/mesh/widened.hpp"
#include "cpu/operators/operators.hpp"
#include "cpu/runtime/tuning.hpp"
#include "ops/mesh.hpp"

namespace strida::cpu {
namespace {

using namespace tuning::mesh;
using tuning::memory::kLeastStreamedBytes;

int64_t selected_count(const Shape& shape) {
  if (std::count(shape.extent, shape.extent + shape.rank, 0) > 0) return 0;
  int64_t count = 1;
  for (int axis = 0; axis < shape.rank; ++axis) count *= shape.extent[axis];
  return count;
}

// In all index vectors together.
double entry_count(const MeshProblem& problem) {
  double count = 0;
  for (int place = 0; place < problem.rank; ++place) {
    const MeshAxis& axis = problem.axes[place];
    if (!axis.indexed) continue;
    const int64_t items = axis.index.batch_stride == 0 ? 1 : problem.batch.length;
    count += static_cast<double>(items * axis.length);
  }
  return count;
}

bool is_worth_streaming(const MeshProblem& problem, int64_t count) {
  const int64_t size = size_of(problem.result.dtype);
  if (count * size < kLeastStreamedBytes) return false;
  if (problem.op == MeshOp::kSet && reach_of_x(problem).bytes < kLeastStreamedBytes) return false;
  const MeshAxis run = Nest(problem).run();
  return run.x_stride == size && run.other_stride == size &&
         run.length * size >= kLeastStreamedRunBytes;
}

ConvertingKernel kernel_for(const MeshProblem& problem, int64_t count) {
  if (problem.op == MeshOp::kAdd) return {add_kernel(problem.result.dtype), problem};
  const MeshCopyKernels& copy = mesh_copy_kernels(problem.op == MeshOp::kSet);
  if (is_worth_streaming(problem, count)) return copy.streamed;
  return copy.by_size[log_size_of(problem.result.dtype)];
}

// Slices alone make a strided copy, which the copy kernels do with vectors.
bool is_plain_copy(const MeshProblem& problem, int64_t count) {
  return problem.op != MeshOp::kAdd && !problem.constant &&
         std::none_of(problem.axes, problem.axes + problem.rank, std::mem_fn(&MeshAxis::indexed)) &&
         !is_worth_streaming(problem, count);
}

CopyProblem as_copy(const MeshProblem& problem, int64_t count) {
  const bool takes = problem.op == MeshOp::kTake;
  Axes<2> axes;
  for (int place = 0; place <= problem.rank; ++place) {
    const MeshAxis& axis = place < problem.rank ? problem.axes[place] : problem.batch;
    axes.push({axis.length, takes ? Offsets<2>{axis.x_stride, axis.other_stride}
                                  : Offsets<2>{axis.other_stride, axis.x_stride}});
  }
  const Offsets<2> moved = axes.walk_forwards(CopyProblem::kTo);
  axes.simplify(CopyProblem::kTo);
  const DType dtype = problem.result.dtype;
  return {(takes ? problem.x : problem.other) + moved[CopyProblem::kFrom],
          (takes ? problem.other : problem.x) + moved[CopyProblem::kTo],
          dtype,
          dtype,
          count,
          axes};
}

}  // namespace

void mesh(const MeshProblem& problem, Call& call) {
  const DType dtype = problem.result.dtype;
  const int64_t count = selected_count(problem.result.shape);
  const auto selected = static_cast<double>(count);
  const double entries = entry_count(problem);
  const double per_element = 2 * static_cast<double>(size_of(dtype)) +
                             (problem.axes[problem.rank - 1].indexed ? kWorkPerLoneElement : 0);
  Team team(call, selected * per_element + entries * kWorkPerIndexEntry);

  const auto prepare = [&](auto& engine) {
    if (!team.reserve(engine)) return false;
    check_indices(problem, team);
    return count > 0;
  };
  if (count > 0 && DirectLookup::suits(problem)) {
    if (DirectLookup lookup(problem, team); prepare(lookup)) lookup.run();
  } else if (count > 0 && problem.op == MeshOp::kAdd && is_float(dtype) && size_of(dtype) < 4) {
    // Narrow floats add up in float32, and are rounded once.
    const auto widened = static_cast<double>(reach_of_x(problem).bytes >> log_size_of(dtype));
    if (selected > entries * kMostSelectedPerEntry || widened > entries * kMostWidenedPerEntry) {
      if (GroupedAdd add(problem, team); prepare(add)) add.run();
    } else if (WidenedAdd add(problem, count, team); prepare(add)) {
      add.run();
    }
  } else if (MeshWalker walker(problem, count, team); prepare(walker)) {
    if (is_plain_copy(problem, count)) return copy_together(as_copy(problem, count), team);
    walker.run({problem, count, kernel_for(problem, count)});
  }
}

}  // namespace strida::cpu
