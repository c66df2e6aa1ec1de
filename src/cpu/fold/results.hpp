// Turns the totals of a fold into results, and writes them.
#pragma once

#include "cpu/fold/method.hpp"
#include "cpu/runtime/tiles.hpp"

namespace strida::cpu {

using ResultTile = Tile<Operands::kTensors>;

inline Offsets<Operands::kTensors> offsets_of(const ResultTile& tile, int64_t column) {
  Offsets<Operands::kTensors> offsets = tile.start;
  for (int tensor = 0; tensor < Operands::kTensors; ++tensor)
    offsets[tensor] += column * tile.axis.stride[tensor];
  return offsets;
}

// It may overwrite the totals. Results in doubt get their second try.
void write_results(const ReduceProblem& problem, const FoldMethod& method, const ResultTile& tile,
                   std::byte* totals, bool overflowed);

// For a problem with nothing to read.
void write_empty_results(const ReduceProblem& problem);

}  // namespace strida::cpu
