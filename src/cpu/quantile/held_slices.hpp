// Quantiles of slices that fit a cache: one quickselect of a slice's keys finds all its ranks.
#pragma once

#include "cpu/quantile/slices.hpp"

namespace strida::cpu {

// A worker's room for one slice at a time.
class Quickselect {
 public:
  Quickselect(Arena& arena, const QuantileProblem& problem, const SortedQuantiles& quantiles,
              int64_t longest);

  void write_quantiles(const MaskedRows& row, int64_t length, std::byte* out) const;

 private:
  const SortedQuantiles& quantiles_;
  const QuantileKernels& kernels_;
  Encoding encoding_;
  std::byte* keys_;
  std::byte* spare_;
  int64_t* ranks_;
  uint64_t* found_;
};

class HeldSlices {
 public:
  // For the problem's type and layout.
  static int64_t longest(const QuantileProblem& problem);
  static bool suits(const QuantileProblem& problem) { return problem.length <= longest(problem); }
  static double work(const QuantileProblem& problem) { return quantile_work(problem); }

  HeldSlices(const QuantileProblem& problem, const Team& team);

  void slice(Arena& arena) { quantiles_.slice(arena); }
  void slice_worker(Arena& arena) const { Worker{arena, *this}; }
  void run() const;

 private:
  struct Worker {
    Worker(Arena& arena, const HeldSlices& engine);

    SliceReader::Staging staging;
    Quickselect select;
  };

  const QuantileProblem& problem_;
  const Team& team_;
  SortedQuantiles quantiles_;
  int64_t width_;  // of a tile
};

}  // namespace strida::cpu
