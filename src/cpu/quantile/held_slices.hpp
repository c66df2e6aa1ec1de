// Quantiles of slices that fit a cache: one quickselect of a slice's keys finds all its ranks.
#pragma once

#include "cpu/quantile/slices.hpp"

namespace strida::cpu {

class HeldSlices {
 public:
  static bool suits(const QuantileProblem& problem);
  static double work(const QuantileProblem& problem) { return quantile_work(problem); }

  HeldSlices(const QuantileProblem& problem, const Team& team);

  void slice(Arena& arena) { quantiles_.slice(arena); }
  void slice_worker(Arena& arena) const { Worker{arena, *this}; }
  void run() const;

 private:
  struct Worker {
    Worker(Arena& arena, const HeldSlices& engine);

    SliceReader::Staging staging;
    std::byte* keys;
    std::byte* spare;
    int64_t* ranks;
    uint64_t* found;
  };

  const QuantileProblem& problem_;
  const Team& team_;
  const QuantileKernels& kernels_;
  SortedQuantiles quantiles_;
  int64_t width_;  // of a tile
};

}  // namespace strida::cpu
