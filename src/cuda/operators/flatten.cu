// flatten and unflatten: one copy for each tensor.
#include "cuda/copy/copier.cuh"
#include "cuda/operators/operators.hpp"
#include "cuda/runtime/list_reader.hpp"
#include "ops/lists/lists.hpp"

namespace strida::cuda {
namespace {

// As FlattenProblem::piece, which a dense tensor beside a dense flat one is spared.
CopyProblem piece_of(const FlattenProblem& problem, const ListReader& tensors, int64_t item,
                     int64_t start) {
  const DType flat_type = problem.result.dtype;
  const bool may_be_one_run =
      !problem.first_axis_fastest && problem.flat_stride == size_of(flat_type);
  const DenseTensor own = may_be_one_run ? tensors.dense(item) : DenseTensor{};
  if (own.data == nullptr) return problem.piece(item, start);

  std::byte* in_flat = problem.flat + start * problem.flat_stride;
  CopyProblem copy;
  copy.from = problem.into_tensors ? in_flat : own.data;
  copy.to = problem.into_tensors ? own.data : in_flat;
  copy.from_dtype = problem.into_tensors ? flat_type : own.dtype;
  copy.to_dtype = problem.into_tensors ? own.dtype : flat_type;
  copy.count = own.count;
  copy.axes.rank = 1;
  copy.axes[0] = {own.count, {size_of(copy.from_dtype), size_of(copy.to_dtype)}};
  return copy;
}

}  // namespace

void flatten(const FlattenProblem& problem, Job& job) {
  if (!job.reserve_nothing()) return;
  const ListReader tensors(problem.tensors);
  Copier copier(job.queue);
  int64_t start = 0;
  for (int64_t item = 0; item < problem.tensors.size(); ++item) {
    const CopyProblem copy = piece_of(problem, tensors, item, start);
    copier.add(copy);
    start += copy.count;
  }
  copier.flush();
}

}  // namespace strida::cuda
