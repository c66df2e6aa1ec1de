// A row that sample or penalize cannot serve. A back end finds it, and on CUDA it is reported by a
// later call.
#pragma once

#include "core/draw.hpp"

namespace strida {

// One word, so that an atomic maximum keeps the first of several. 0 stands for none.
struct BadRow {
  // Rows are numbered in row-major order.
  STRIDA_HD static BadRow of(int64_t row, DrawFault fault) {
    return {~(static_cast<uint64_t>(row) << 8 | static_cast<uint8_t>(fault))};
  }

  int64_t row() const { return static_cast<int64_t>(~word >> 8); }
  DrawFault fault() const { return static_cast<DrawFault>(~word & 0xff); }

  uint64_t word;
};

[[noreturn]] void fail_bad_row(BadRow bad);

}  // namespace strida
