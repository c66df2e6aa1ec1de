// A few long rows are shared among blocks. The winners of each row's parts, laid end to end, are a
// shorter dense row.
#pragma once

#include "core/workspace.hpp"
#include "cuda/runtime/queue.hpp"
#include "cuda/topk/tuning.hpp"
#include "ops/select.hpp"

namespace strida::cuda::selecting {

// Enough parts to fill the device, if each is worth a block and yields far less than it reads.
inline int64_t parts_to_fill_device(const SelectProblem& problem, int64_t length,
                                    const Limits& limits) {
  if (length <= capacity<int64_t>(tuning::kSelectUnsplitLength, 600)) return 1;
  const int64_t blocks =
      limits.sm_count * (tuning::kSelectFewRowsThreads / tuning::kSelectManyRowsThreads);
  const int64_t shortest =
      capacity<int64_t>(std::max(tuning::kSelectShortestPart,
                                 tuning::kSelectPartLengthPerWinner * std::min(problem.k, length)),
                        300);
  return std::max<int64_t>(std::min(blocks / problem.rows.count(), length / shortest), 1);
}

// Each part has k slots.
class Candidates {
 public:
  Candidates() = default;
  // With `has_gaps`, any part may leave slots unfilled, and their origins of -1 then mark them.
  // Without, the filled slots are a prefix of the row.
  Candidates(Arena& arena, const SelectProblem& problem, int64_t parts, bool has_gaps)
      : has_gaps_(has_gaps) {
    const int64_t rows = problem.rows.count();
    values = arena.take(rows, parts * problem.k * size_of(problem.result.dtype));
    origins = arena.take<int64_t>(rows, parts * problem.k);
    if (problem.has_lengths && !has_gaps) filled = arena.take<int64_t>(rows);
  }

  // The problem of making them.
  SelectProblem as_result_of(SelectProblem problem, int64_t parts) const {
    problem.selection = Selection::kUnsorted;
    problem.values = values;
    problem.indices = reinterpret_cast<std::byte*>(origins);
    problem.index_dtype = DType::kInt64;
    const int64_t slots = parts * problem.k;
    lay_out_densely(problem, SelectProblem::kValues, size_of(problem.result.dtype), slots);
    lay_out_densely(problem, SelectProblem::kIndices, sizeof(int64_t), slots);
    return problem;
  }

  // The problem that then remains, of the first `length` slots.
  SelectProblem as_input_of(SelectProblem problem, int64_t parts, int64_t length) const {
    const int64_t slots = parts * problem.k;
    problem.x = values;
    problem.length = length;
    problem.lengths = reinterpret_cast<std::byte*>(filled);
    problem.lengths_dtype = DType::kInt64;
    lay_out_densely(problem, SelectProblem::kX, size_of(problem.result.dtype), slots);
    lay_out_densely(problem, SelectProblem::kLengths, sizeof(int64_t), 1);
    problem.filters = has_gaps_ ? origins_as_ids(problem.rows.count(), slots) : Filters{};
    return problem;
  }

  std::byte* values = nullptr;
  int64_t* origins = nullptr;
  int64_t* filled = nullptr;

 private:
  static void lay_out_densely(SelectProblem& problem, SelectProblem::Tensor tensor,
                              int64_t item_bytes, int64_t row_items) {
    if (tensor != SelectProblem::kLengths) problem.stride[tensor] = item_bytes;
    int64_t stride = item_bytes * row_items;
    for (int axis = problem.rows.rank - 1; axis >= 0; --axis) {
      problem.rows[axis].stride[tensor] = stride;
      stride *= problem.rows[axis].extent;
    }
  }

  Filters origins_as_ids(int64_t rows, int64_t slots) const {
    Filters filters;
    filters.has_ids = true;
    filters.ids = reinterpret_cast<const std::byte*>(origins);
    filters.stride[Filters::kIds] = sizeof(int64_t);
    Axis<Filters::kTensors> axis = {rows, {}};
    axis.stride[Filters::kIds] = slots * filters.stride[Filters::kIds];
    filters.rows.push(axis);
    return filters;
  }

  bool has_gaps_ = false;
};

}  // namespace strida::cuda::selecting
