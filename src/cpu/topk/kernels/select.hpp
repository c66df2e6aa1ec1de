// Kernels that find the positions of the best elements.
//
// They compare "scores": signed integers of 32 bits, or 64 for elements of 64, in the order of a
// RankKey.
#pragma once

#include <algorithm>

#include "core/ordered_key.hpp"
#include "cpu/fold/kernels/fold.hpp"
#include "ops/select.hpp"

namespace strida::cpu {

// Which of a row's elements to find.
struct Wanted {
  // How many positions each row gets.
  int64_t winners() const { return selection == Selection::kKthValue ? 1 : k; }

  RankKey key;
  int64_t k;  // from 1 to the rows' length
  Selection selection;
};

// `width` adjacent rows, each of `length` elements that lie `step` bytes apart.
struct Columns {
  const std::byte* first;
  int64_t length;
  int64_t step;
  int64_t width;
};

// A row that is cut into groups of 2^log_size elements, and the best element of each.
struct GroupedRow {
  DenseRows row;
  int log_size;
  DenseRows bests;
  int64_t most_groups;  // to look into: k or more
  uint32_t* chosen;     // scratch memory for that many
};

// Rows are shorter than 2^31. Outputs lie in scratch memory: see kSlack.
struct SelectKernels {
  static constexpr int64_t kMostAcross = 8;
  static constexpr int64_t kPadding = 16;

  static int64_t score_size(DType dtype) { return size_of(dtype) == 8 ? 8 : 4; }
  static int64_t along_scratch(DType dtype, int64_t length) {
    return 4 * round_up(length + 2 * kPadding, kPadding) * score_size(dtype);
  }
  static int64_t across_scratch(DType dtype, int64_t width, int64_t k) {
    return 4 * k * round_up(width, kPadding) * score_size(dtype);
  }

  // Writes each row's winners, one row after another.
  void (*along)(const Wanted& wanted, const DenseRows& rows, std::byte* scratch,
                uint32_t* positions);

  // The same for one row. The scratch is for the groups, and for the elements of `most_groups`.
  void (*along_groups)(const Wanted& wanted, const GroupedRow& grouped, std::byte* scratch,
                       uint32_t* positions);
};

const SelectKernels& select_kernels(DType dtype);

// For k up to SelectKernels::kMostAcross, and for any k-th value of rows of up to
// tuning::topk::kLongestSortedAcross. Writes the first winner of each row, then the second, and
// so on, with the width rounded up to SelectKernels::kPadding.
using AcrossKernel = void (*)(const Wanted& wanted, const Columns& columns, std::byte* scratch,
                              uint32_t* positions);

AcrossKernel across_kernel(DType dtype);

}  // namespace strida::cpu
