// How the rows of a token operator are cut into tiles, and shared among the threads.
#pragma once

#include "cpu/runtime/team.hpp"
#include "cpu/runtime/tiles.hpp"
#include "ops/tokens.hpp"

namespace strida::cpu {

using TokenTile = Tile<TokenTensor::kCount>;

// One row of a tile. It gives the row's offsets, by TokenTensor.
struct TileRow {
  int64_t operator[](int tensor) const {
    return tile.start[tensor] + number * tile.axis.stride[tensor];
  }

  const TokenTile& tile;
  int64_t number;
};

// There is at least one row.
struct TokenPlan {
  static double work(const Logits& logits, const TokenRows& rows);

  TokenPlan(const Logits& logits, const TokenRows& rows, const Team& team);

  const Logits& logits;
  const Team& team;
  DType run_dtype;  // of the logits that the kernels see
  // Whether a tile's rows are first copied, to make them adjacent.
  bool stages_logits;
  bool stages_where;
  bool may_go_across;
  bool shares_rows;  // the rows come one after another, and the threads share each
  int tiled_axis;
  int64_t tile_rows;
  int64_t last_offset;  // of the last row in the logits
};

// An engine for Team::reserve. A Worker is made from the problem, the plan and an arena that it
// slices. Its serve(tile) does the tile's rows.
template <class Worker, class Problem>
class TokenEngine {
 public:
  TokenEngine(const Problem& problem, const Team& team)
      : problem_(problem), plan_(problem.logits, problem.rows, team) {}

  void slice(Arena& arena) {
    shared_ = arena;
    if (plan_.shares_rows) const Worker sizing(problem_, plan_, arena);
  }
  void slice_worker(Arena& arena) const {
    if (!plan_.shares_rows) const Worker sizing(problem_, plan_, arena);
  }

  void run() const {
    const Tiles tiles(problem_.rows, plan_.tiled_axis, plan_.tile_rows);
    const auto serve = [&](int64_t begin, int64_t end, Arena arena) {
      Worker worker(problem_, plan_, arena);
      for (int64_t tile = begin; tile < end; ++tile) worker.serve(tiles[tile]);
    };
    if (plan_.shares_rows) return serve(0, tiles.count(), shared_);
    plan_.team.for_ranges(tiles.count(), [&](int64_t begin, int64_t end, int worker) {
      serve(begin, end, plan_.team.worker_arena(worker));
    });
  }

 private:
  const Problem& problem_;
  TokenPlan plan_;
  Arena shared_;
};

// The type whose elements are Reals.
template <class Real>
inline constexpr DType kRealType = FloatFormat<Real>::kType;

// Rounds once, and makes NaN canonical.
template <class Real>
inline void store_real(std::byte* to, DType dtype, Real value) {
  if (dtype == kRealType<Real> && !is_nan(value)) return store(to, value);
  store_bits(to, dtype, round_to_bits(value, dtype));
}

template <class Real>
inline Real load_real(const std::byte* from, DType dtype) {
  return dtype == kRealType<Real> ? load<Real>(from) : static_cast<Real>(load_double(from, dtype));
}

template <class Real>
inline Real logit_at(const Logits& logits, const TileRow& row, int64_t index) {
  return load_real<Real>(logits.data + row[TokenTensor::kLogits] + index * logits.stride,
                         logits.dtype);
}

}  // namespace strida::cpu
