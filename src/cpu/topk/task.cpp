#include "cpu/topk/task.hpp"

#include "cpu/copy/copy.hpp"
#include "cpu/topk/tuning.hpp"

namespace strida::cpu {

SelectTask SelectTask::of(const SelectProblem& problem) {
  static_assert(kX == int{SelectProblem::kX} && kValues == int{SelectProblem::kValues} &&
                kIndices == int{SelectProblem::kIndices} &&
                kLengths == int{SelectProblem::kLengths});
  SelectTask task{.ranking = Ranking::for_selection(problem.result.dtype, problem.largest),
                  .selection = problem.selection,
                  .k = problem.k,
                  .x = problem.x,
                  .line = {problem.length, {problem.stride[kX]}},
                  .rows = problem.rows,
                  .values = problem.values,
                  .indices = problem.indices,
                  .index_dtype = problem.index_dtype,
                  .winner_stride = {problem.stride[kValues], problem.stride[kIndices]}};
  if (problem.has_lengths) task.lengths = {problem.lengths, problem.lengths_dtype};
  return task;
}

void SelectTask::pad_row(const Offsets<4>& row, int64_t filled) const {
  const auto fill = [&](uint64_t bits, std::byte* first, int64_t stride, DType dtype) {
    if (k - filled > tuning::topk::kMostPaddedSingly) {
      return fill_elements(first + filled * stride, {k - filled, {stride}}, bits, dtype);
    }
    for (int64_t place = filled; place < k; ++place)
      store_bits(first + place * stride, dtype, bits);
  };
  if (values != nullptr) {
    fill(worst_bits(ranking.dtype, ranking.largest), values + row[kValues],
         winner_stride[Destination::kValues], ranking.dtype);
  }
  fill(UINT64_MAX, indices + row[kIndices], winner_stride[Destination::kIndices], index_dtype);
}

const std::byte* SelectTask::end_of_input() const {
  const auto reach = [](int64_t extent, int64_t stride) {
    return std::max<int64_t>((extent - 1) * stride, 0);
  };
  int64_t bytes = size_of(ranking.dtype) + reach(line.extent, line.stride[0]);
  for (int axis = 0; axis < rows.rank; ++axis) {
    bytes += reach(rows[axis].extent, rows[axis].stride[kX]);
  }
  return x + bytes;
}

}  // namespace strida::cpu
