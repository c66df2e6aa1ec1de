// Quantiles of slices that are too long to hold: passes over a tile of them, with a RankSearch for
// each.
#pragma once

#include "cpu/quantile/rank_search.hpp"

namespace strida::cpu {

class DeepSlices {
 public:
  // With `ranks_nans`, a NaN is an element above all numbers, as in a selection. The problem then
  // skips NaNs, has no mask, and does not interpolate. A result that is NaN is the canonical one.
  DeepSlices(const QuantileProblem& problem, const Team& team, bool ranks_nans = false);
  DeepSlices(const DeepSlices&) = delete;  // it refers to its own members

  void slice(Arena& arena);
  void slice_worker(Arena& arena) const { Worker{arena, *this}; }
  void run() const;

  // For a problem that has become shorter than it was at first, and may have moved.
  void follow_length();

 private:
  struct Worker {
    Worker(Arena& arena, const DeepSlices& engine);

    SliceReader::Staging staging;
    std::byte* keys;
    std::byte* spare;
  };

  // The searches of one tile.
  struct Searches {
    Searches(Arena& arena, const DeepSlices& engine);

    RankSearch* each;
    std::byte* spare_pool;
  };

  Worker worker(int number) const;
  void start(const Offsets<3>& slice, RankSearch& search, const Worker& own) const;
  void pass(const Tile<3>& tile, const Searches& searches, int number) const;
  void order_zeros(const Offsets<3>& slice, const RankSearch& search, const Worker& own) const;
  void serve(const Tile<3>& tile, int number) const;

  const QuantileProblem& problem_;
  const Team& team_;
  const QuantileKernels& kernels_;
  bool ranks_nans_;
  SliceReader reader_;
  SortedQuantiles quantiles_;
  Encoding encoding_;
  int64_t width_;  // of a tile
  int64_t chunk_;
  int64_t largest_sample_;
  int64_t sample_;
  bool is_shared_;  // all workers read each tile together; otherwise each has tiles of its own
  RankSearch::Setup setup_;
  std::byte* searches_ = nullptr;
  int64_t searches_bytes_ = 0;
};

}  // namespace strida::cpu
