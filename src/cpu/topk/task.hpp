// What a selection engine is asked to do.
#pragma once

#include <optional>

#include "cpu/runtime/tiles.hpp"
#include "cpu/topk/shortlist.hpp"

namespace strida::cpu {

// Finds the k best of each row. There is at least one row, and k is from 1 to the rows' length.
struct SelectTask {
  enum Tensor { kX, kValues, kIndices, kLengths };

  struct Lengths {
    const std::byte* data;
    DType dtype;
  };

  static SelectTask of(const SelectProblem& problem);

  // How many leading elements of this row compete.
  int64_t competing_length(const Offsets<4>& row) const {
    if (!lengths) return line.extent;
    return strida::competing_length(lengths->data + row[kLengths], lengths->dtype, line.extent);
  }

  // Where the winners go, of the rows that start here and lie `step` apart.
  Destination destination(const Offsets<4>& start, const Offsets<4>& step) const {
    return {advance(values, start[kValues]),
            advance(indices, start[kIndices]),
            index_dtype,
            {step[kValues], step[kIndices]},
            winner_stride};
  }

  // Fills one row's places from `filled` on, which no element reached.
  void pad_row(const Offsets<4>& row, int64_t filled) const;

  // One past the highest byte of x.
  const std::byte* end_of_input() const;

  Ranking ranking;
  Selection selection = Selection::kSorted;
  int64_t k = 1;
  const std::byte* x;
  Axis<1> line;
  Axes<4> rows;                  // strides by Tensor, in x's memory order
  std::byte* values = nullptr;   // null if they are not wanted
  std::byte* indices = nullptr;  // likewise
  DType index_dtype = DType::kInt64;
  Offsets<2> winner_stride{};  // by Destination::Tensor
  std::optional<Lengths> lengths{};
};

// One offset for each Filters::Tensor.
using FilteredRow = Offsets<Filters::kTensors>;
using FilteredTile = Tile<Filters::kTensors>;

// The offsets that a SelectTask knows.
inline Offsets<4> unfiltered(const FilteredRow& at) { return {at[0], at[1], at[2], at[3]}; }

// The rows are those of the filters. In an update k may exceed their length, which may be 0.
struct FilteredTask : SelectTask {
  // Up to 64 bits of a row's bitmask, for the elements from `first` on, which is a multiple of 32.
  uint64_t allowed_bits(const FilteredRow& at, int64_t first) const {
    const int64_t step = filters.stride[Filters::kBitmask];
    const std::byte* word = filters.bitmask + at[Filters::kBitmask] + first / 32 * step;
    const uint64_t upper = first + 32 < line.extent ? load<uint32_t>(word + step) : 0;
    return upper << 32 | load<uint32_t>(word);
  }

  const Filters& filters;
  bool updates = false;  // whether `values` and `indices` hold the best so far
  int64_t first_id = 0;
};

}  // namespace strida::cpu
