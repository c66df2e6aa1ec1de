// Long rows are cut into parts, one for a block.
#pragma once

#include "cuda/runtime/divisor.cuh"
#include "cuda/runtime/queue.hpp"
#include "cuda/topk/rows.cuh"

namespace strida::cuda::selecting {

// Positions up to here, and somewhat beyond, fit an int.
inline constexpr int kLongestPart = 1 << 30;

struct Part {
  int64_t row;
  int64_t number;  // within the row
  int64_t first;   // its position in the row
  const std::byte* start;
  int length;  // 0 beyond the competing prefix
};

class Parts {
 public:
  // Cuts rows into about `wanted` parts of equal length, and more if they would be too long. A
  // short part is the last of its row.
  Parts(int64_t row_length, int64_t wanted)
      : length(round_up(ceil_div(row_length, std::max(wanted, fewest(row_length))), kPackBytes)),
        per_row_(ceil_div(row_length, length)) {}

  STRIDA_HD int64_t per_row() const { return static_cast<int64_t>(per_row_.value()); }

  // Counting through the parts of all rows from `first_row` on.
  STRIDA_DEVICE Part find(const Rows& rows, int64_t first_row, uint64_t place) const {
    const auto number = static_cast<int64_t>(per_row_.peel(place));
    const Row row = rows[first_row + static_cast<int64_t>(place)];
    const int64_t first = number * length;
    const int64_t rest = std::min(row.length - first, length);
    return {static_cast<int64_t>(place), number, first, rows.address(row, first),
            rest > 0 ? static_cast<int>(rest) : 0};
  }

  int64_t length;

 private:
  static int64_t fewest(int64_t row_length) {
    return ceil_div(row_length, capacity(kLongestPart, 40'000));
  }

  Divisor<uint64_t> per_row_;
};

}  // namespace strida::cuda::selecting
