// Kernels for moving windows. All but the last work across a panel, with a series in each lane.
#pragma once

#include "ops/moving.hpp"

namespace strida::cpu {

// Every row of a panel has room for at least this many lanes, which no vector exceeds.
inline constexpr int64_t kLeastLanes = 16;

// Memory that a kernel fetches as it goes through a panel. It need not be readable.
struct Ahead {
  uintptr_t first;
  uintptr_t row_step;
  uintptr_t lane_step;
  bool is_turned;  // the lanes lie end to end, and are fetched in that order
};

// Rows of adjacent elements. Only those from `begin` to before `end` exist; all others are absent.
struct PanelRows {
  PanelRows from_row(int64_t row) const {
    Ahead later = ahead;
    later.first += row * ahead.row_step;
    return {at_begin, pitch, begin - row, end - row, later};
  }

  const std::byte* at_begin;
  int64_t pitch;
  int64_t begin;
  int64_t end;
  Ahead ahead;
};

struct Panel {
  PanelRows heads;  // row 0 starts the first result's window
  PanelRows tails;  // row 0 ends it
  std::byte* out;
  int64_t out_pitch;
  int64_t rows;  // of results
  int64_t lanes;
  Ahead destination;
};

// States, with an array for each of their numbers. There is room for kLeastLanes more.
struct StateArrays {
  StateArrays operator+(int64_t states) const { return {first + states, pitch}; }

  double* first;
  int64_t pitch;  // from one array to the next
};

// For a fold, and elements of float32 or float64. Results have that type too, or int64 in a count.
struct MovingKernels {
  // The panel starts with a tile. The states of each tile's cores follow those of the one before,
  // `lanes` on. `heads` is aligned scratch memory of kHeadBytes for each result of a tile.
  void (*fold)(const Windows& windows, const WindowStatistic& statistic, const Panel& panel,
               StateArrays cores, int64_t lanes, std::byte* heads);

  // The states of `count` segments, likewise.
  void (*segments)(const Windows& windows, const WindowStatistic& statistic, const PanelRows& rows,
                   int64_t count, int64_t own_lanes, StateArrays states, int64_t lanes);

  // Sets `count` states of `to`, which may be `from`, to those joined to the ones `half` later, and
  // then to those of `single` that are twice as far, unless that is null.
  void (*grow)(StateArrays to, StateArrays from, StateArrays single, int64_t half, int64_t count);

  int64_t state_size;  // in numbers
};

inline constexpr int64_t kHeadBytes = 3 * kLeastLanes * sizeof(double);

const MovingKernels& moving_kernels(const WindowStatistic& statistic, DType element,
                                    bool has_cores);

// `ranks` has an entry for each count up to the window. `sorted` is aligned scratch memory of 64
// bytes for each too. The panel's tails are not used.
using SlideQuantile = void (*)(const MovingQuantileProblem& problem, const Ranks* ranks,
                               const Panel& panel, std::byte* sorted);

SlideQuantile slide_quantile(DType element);

// Some neighbouring elements of one series, and scratch memory for ranking them. Each array has
// room for kLeastLanes more.
struct RankedPiece {
  static constexpr int64_t words_for(int64_t count) { return count / 62 + 16; }

  double* values;
  int64_t count;
  int64_t* ranks;
  uint64_t* order;
  uint64_t* words;  // words_for(count)
};

// Replaces the first values by `results` quantiles. The first one's window starts at the piece's
// element `head`, which may be negative.
void rank_quantiles(const MovingQuantileProblem& problem, const RankedPiece& piece, int64_t head,
                    int64_t results);

}  // namespace strida::cpu
