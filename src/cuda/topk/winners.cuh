// The winners that a kernel has found, and how they are written.
#pragma once

#include "cuda/topk/rows.cuh"

namespace strida::cuda::selecting {

// A position beyond any row that is selected from in one piece.
inline constexpr uint32_t kNoWinner = UINT32_MAX;

// The winners of a row or of one of its parts, in the order that the selection asks for. Of a k-th
// value there is only that one.
struct Winners {
  const uint32_t* positions;  // in shared memory; one beyond the competing prefix is no winner
  int count;
  int member;  // this thread's number among the `members` that have these winners
  int members;
  int64_t part = 0;   // its number within the row
  int64_t first = 0;  // where the positions count from
};

class WriteWinners {
 public:
  // If x holds candidates out of longer rows, `origins` is laid out like x and has their indices.
  explicit WriteWinners(const SelectProblem& problem, const int64_t* origins = nullptr)
      : stride_(problem.stride),
        values_(problem.values),
        indices_(problem.indices),
        origins_(origins),
        worst_(worst_bits(problem.result.dtype, problem.largest)),
        index_dtype_(problem.index_dtype) {}

  // All the threads that selected from a row call this, once. Each part has k slots of its own.
  template <class Raw>
  STRIDA_DEVICE void take(const Rows& rows, const Row& row, const Winners& winners) const {
    STRIDA_NO_UNROLL
    for (int slot = winners.member; slot < rows.results(); slot += winners.members) {
      const int64_t position = slot < winners.count ? winners.first + winners.positions[slot] : -1;
      write<Raw>(rows, row, winners.part * rows.k + slot, position);
    }
  }

  // A position outside the competing prefix leaves the slot unfilled. The value is read again,
  // since a rank does not keep a NaN's bits or a zero's sign.
  template <class Raw>
  STRIDA_DEVICE void write(const Rows& rows, const Row& row, int64_t slot, int64_t position) const {
    const auto at = [&](int tensor) { return row.offsets[tensor] + slot * stride_[tensor]; };
    auto value = static_cast<Raw>(worst_);
    int64_t index = -1;
    if (static_cast<uint64_t>(position) < static_cast<uint64_t>(row.length)) {
      value = load_input<Raw>(rows.address(row, position));
      index = origins_ == nullptr ? position : origins_[rows.offset(row, position) / sizeof(Raw)];
    }
    store(values_ + at(SelectProblem::kValues), value);
    if (indices_ == nullptr) return;
    if (index_dtype_ == DType::kInt64) {
      store(indices_ + at(SelectProblem::kIndices), index);
    } else {
      store(indices_ + at(SelectProblem::kIndices), static_cast<int32_t>(index));
    }
  }

 private:
  Offsets<3> stride_;
  std::byte* values_;
  std::byte* indices_;
  const int64_t* origins_;
  uint64_t worst_;
  DType index_dtype_;
};

}  // namespace strida::cuda::selecting
