// Quantiles of slices that are too long to hold: passes over a tile of them, with a RankSearch for
// each.
#pragma once

#include "cpu/quantile/rank_search.hpp"

namespace strida::cpu {

class DeepSlices {
 public:
  static double work(const QuantileProblem& problem) { return quantile_work(problem); }

  DeepSlices(const QuantileProblem& problem, const Team& team);

  void slice(Arena& arena);
  void slice_worker(Arena& arena) const { Worker{arena, *this}; }
  void run() const;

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
  SliceReader reader_;
  SortedQuantiles quantiles_;
  Encoding encoding_;
  int64_t width_;  // of a tile
  int64_t chunk_;
  int64_t sample_;
  bool is_shared_;  // all workers read each tile together; otherwise each has tiles of its own
  RankSearch::Setup setup_;
  std::byte* searches_ = nullptr;
  int64_t searches_bytes_ = 0;
};

}  // namespace strida::cpu
