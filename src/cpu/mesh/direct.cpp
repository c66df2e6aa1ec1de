#include "cpu/mesh/direct.hpp"

#include "cpu/mesh/tuning.hpp"

namespace strida::cpu {
namespace {

LookupKernel kernel_for(const MeshProblem& problem) {
  return lookup_kernel(problem.op, problem.result.dtype, problem.axes[0].index.dtype);
}

}  // namespace

bool DirectLookup::suits(const MeshProblem& problem) {
  using namespace tuning::mesh;
  const MeshAxis& axis = problem.axes[0];
  const DType dtype = problem.result.dtype;
  // The choice sizes the workspace, so it may not depend on how a result's axes have merged.
  if (problem.result.shape.rank != (problem.batched ? 2 : 1) || !axis.indexed) return false;
  const bool shares_index = problem.batch.length > 1 && axis.index.batch_stride == 0;
  if (shares_index || problem.other_dtype != dtype || kernel_for(problem) == nullptr) return false;
  if (problem.op == MeshOp::kAdd && is_float(dtype) && size_of(dtype) < 4) {
    return axis.length <= kMostDirectNarrowEntries && axis.extent <= INT32_MAX;
  }
  return axis.length <= kMostDirectEntries || axis.extent <= kDirectTableBytes / size_of(dtype);
}

void DirectLookup::run() const {
  const LookupKernel kernel = kernel_for(problem_);
  const MeshAxis& batch = problem_.batch;
  const MeshAxis& axis = problem_.axes[0];
  std::byte* const other =
      problem_.constant ? const_cast<std::byte*>(problem_.element.bytes) : problem_.other;
  const auto look_up = [&](int64_t item, int64_t items, int64_t entry, int64_t length) {
    kernel({problem_, advance(problem_.x, item * batch.x_stride),
            other + item * batch.other_stride + entry * axis.other_stride,
            axis.index.data + item * axis.index.batch_stride + entry * axis.index.stride, items,
            length});
  };
  // Only a take may share one item's entries among threads.
  const bool cuts_entries = problem_.op == MeshOp::kTake && batch.length < team_.workers();
  team_.for_ranges(cuts_entries ? axis.length : batch.length,
                   [&](int64_t begin, int64_t end, int /*worker*/) {
                     if (cuts_entries) return look_up(0, batch.length, begin, end - begin);
                     look_up(begin, end - begin, 0, axis.length);
                   });
}

}  // namespace strida::cpu
