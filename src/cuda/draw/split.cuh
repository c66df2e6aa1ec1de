// How the rows are dealt to blocks.
//
// A block takes a whole row through all the stages of its operator, in one launch. A few long rows
// are split into parts instead. Each stage is then a launch, with a block for each part.
#pragma once

#include "cuda/draw/tokens.cuh"
#include "cuda/runtime/divisor.cuh"
#include "cuda/runtime/queue.hpp"

namespace strida::cuda::drawing {

template <class Real>
inline constexpr int kMostThreads = sizeof(Real) == 8 ? tuning::kDrawManyRowsThreads
                                                      : tuning::kDrawFewRowsThreads;

struct Part {
  // This part's share of the first `count` tiles, or of other things.
  STRIDA_DEVICE Range of(int64_t count) const {
    const auto each = static_cast<int64_t>(parts.quotient(count + parts.value() - 1));
    return {smaller(number * each, count), smaller((number + 1) * each, count)};
  }

  int64_t row;
  int number;  // within the row
  const Divisor<uint64_t>& parts;
};

class Split {
 public:
  // Rows are split if they are few, and if each takes the work of `length` tokens and that is at
  // least `least_length`.
  Split(int64_t rows, int64_t length, DType type, const Limits& limits, int64_t least_length)
      : rows_(rows) {
    const int64_t tiles = ceil_div(length, kTileSlices << log_slice_length(type));
    const int many = capacity(tuning::kDrawManyRowsThreads, 2 * kWarpSize);
    int64_t parts = 1;
    if (rows <= limits.sm_count / 2 && length >= least_length) {
      parts = std::min(tuning::kDrawBlocksPerSm * limits.sm_count / rows,
                       ceil_div(tiles, capacity(many / kWarpSize, 1)));
    }
    parts_ = Divisor<uint64_t>(parts);

    // Each warp pays for every step after the passes, so shorter rows get fewer. While the device
    // is not full, they get up to one for each tile.
    while (threads < many && (parts > 1 || int64_t{threads} * threads < length)) threads *= 2;
    const int few = type == DType::kFloat64 ? many : capacity(tuning::kDrawFewRowsThreads, many);
    while (parts == 1 && threads < few && threads / kWarpSize < tiles &&
           rows <= int64_t{limits.sm_count} * few / (2 * threads)) {
      threads *= 2;
    }
  }

  static int64_t least_length() { return capacity<int64_t>(tuning::kDrawLeastSplitLength, 1100); }

  STRIDA_HD int parts() const { return static_cast<int>(parts_.value()); }
  STRIDA_HD int64_t blocks() const { return rows_ * parts(); }

  // With the same threads.
  Split with_whole_rows() const {
    Split whole = *this;
    whole.parts_ = Divisor<uint64_t>(1);
    return whole;
  }

  STRIDA_DEVICE Part part(uint64_t place) const {
    const auto number = static_cast<int>(parts_.peel(place));
    return {static_cast<int64_t>(place), number, parts_};
  }

  int threads = kWarpSize;

 private:
  int64_t rows_;
  Divisor<uint64_t> parts_;
};

}  // namespace strida::cuda::drawing
