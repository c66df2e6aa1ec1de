// How a staged fold deals out its work.
//
// A block takes a tile of whole leaves: a run of neighbouring ones, for each of several results. A
// team of threads shares a leaf. Each thread has a few "slots", which are evenly spaced in the
// leaf, and each slot has 16 bytes of "items". Along a line, the items are neighbouring elements.
// Across lines they belong to neighbouring results, so the team has a leaf of each.
//
// A thread takes its slots in bit-reversed order, in "turns". A fold by halves is then a tree of
// adjacent pairs over the turns.
#pragma once

#include "cuda/fold/staged/states.cuh"

namespace strida::cuda::staged {

inline constexpr int kMostTurns = 1 << tuning::kStagedLogTurns;
// The turns that are folded at once, and so the fewest.
inline constexpr int kLogLeastTurns = 2;
// The packs of all threads for one turn.
inline constexpr int kTurnBytes = kFoldThreads * kPackBytes;

// x, or a tensor that is read beside it. The elements of a result are numbered in the order of the
// reduced axes.
struct Input {
  struct Place {
    int64_t offset;
    int64_t rest;  // the elements from here to the end of their run
  };

  STRIDA_DEVICE Place place_of(uint64_t element) const {
    const auto step = static_cast<int64_t>(run.peel(element));
    return {runs(element)[0] + step * element_stride, static_cast<int64_t>(run.value()) - step};
  }

  STRIDA_DEVICE bool surrounds(const std::byte* pack) const {
    return pack - data >= first_pack && pack - data <= last_pack;
  }

  const std::byte* data;
  DType type;
  bool is_mask;
  bool drops;       // a NaN, or in a mask a zero, makes the element absent
  bool is_integer;  // its cells are uint64_t
  bool is_linear;   // no leaf crosses the end of a run
  bool has_packs;   // its items are contiguous, and it holds an aligned pack
  int area;         // where its cells start in shared memory
  // Aligned loads can read the packs at these offsets or between them, and stay within the tensor.
  int64_t first_pack;
  int64_t last_pack;
  int64_t item_stride;
  int64_t element_stride;
  Divisor<uint64_t> run;  // so many elements are evenly spaced
  Indexer<1> runs;
  Indexer<1> results;
};

// From the lowest bits up, a thread's number counts packs of results (only across lines), members
// of a team, leaves of a run, and results (only along lines).
struct Tiling {
  struct Results {
    int64_t first;  // -1 if there is none
    int64_t rest_of_row;
  };

  // From this place in a column of tiles.
  STRIDA_DEVICE Results results_at(int64_t column, int place) const {
    uint64_t row = (column << log_results) + place;
    const auto step = static_cast<int64_t>(padded_row.peel(row));
    const int64_t result = static_cast<int64_t>(row) * row_length + step;
    return {step < row_length && result < results ? result : -1, row_length - step};
  }

  bool is_along;
  int items;  // of a slot
  int log_turns;
  int log_packs;
  int log_team;
  int log_results;  // of a tile
  int log_step;     // the elements from one of a thread's slots to the next
  RunJoin leaves;

  int64_t line_length;
  Divisor<uint64_t> leaves_per_line;
  // A row is the innermost kept axis. It is padded, so that no pack has results of two rows.
  int64_t row_length;
  Divisor<uint64_t> padded_row;
  int64_t results;
  Divisor<uint64_t> tiles_per_chunk;
  int64_t tiles;
  int staged_bytes;
  // For each number of slots, the bits of their first items. See Share::present.
  uint64_t bits_of_slots[kMostTurns + 1];
};

// What only argmin and argmax need.
struct Positions {
  Indexer<1> of_element;
  int64_t step;  // along a line
  // Keys that tie with others. With integers there are none.
  bool has_ties;
  uint64_t lowest_nan;
  uint64_t better_zero;
};

struct Plan {
  Tiling tiling;
  Positions positions;
  int second_area;
  int input_count;
  Input inputs[Operands::kInputs];  // x comes last
};

// Queues the fold and the joins. Real is float or double: the type in which elements are staged.
template <class Joiner, class Real>
void run_plan(const Queue& queue, const Recipe& recipe, Plan plan, PassBuffers buffers);

}  // namespace strida::cuda::staged
