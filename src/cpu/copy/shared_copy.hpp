// A copy of one tensor that a team shares.
#pragma once

#include "cpu/copy/blocks.hpp"
#include "cpu/copy/copy.hpp"
#include "cpu/copy/tuning.hpp"
#include "cpu/runtime/team.hpp"
#include "ops/lists/lists.hpp"

namespace strida::cpu {

// It needs no scratch memory.
inline void copy_together(const CopyProblem& copy, const Team& team) {
  if (copy.count == 0) return;
  const int64_t size = size_of(copy.to_dtype);
  const Blocks blocks(copy.from, copy.to, copy.axes, size, tuning::copy::kBlockBytes / size);
  team.for_ranges(blocks.count(), [&](int64_t begin, int64_t end, int /*worker*/) {
    for (int64_t number = begin; number < end; ++number)
      convert_block(blocks[number], copy.from_dtype, copy.to_dtype);
  });
}

}  // namespace strida::cpu
