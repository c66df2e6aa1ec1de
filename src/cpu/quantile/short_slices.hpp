// Quantiles of many short slices: each lane of a vector sorts a slice of its own.
#pragma once

#include "cpu/quantile/slices.hpp"

namespace strida::cpu {

class ShortSlices {
 public:
  static bool suits(const QuantileProblem& problem);
  static double work(const QuantileProblem& problem) { return quantile_work(problem); }

  ShortSlices(const QuantileProblem& problem, const Team& team);

  void slice(Arena& /*arena*/) {}
  void slice_worker(Arena& arena) const { Worker{arena, *this}; }
  void run() const;

 private:
  struct Worker {
    Worker(Arena& arena, const ShortSlices& engine);

    SliceReader::Staging staging;
    std::byte* keys;
    std::byte* counts;
  };

  void load(const Tile<3>& tile, const Worker& worker, const Panels& panels) const;
  void write(const Panels& panels, double q, std::byte* out, int64_t out_stride) const;

  const QuantileProblem& problem_;
  const Team& team_;
  const QuantileKernels& kernels_;
  SliceReader reader_;
  Encoding encoding_;
  int64_t panel_pitch_;
  int64_t width_;  // of a tile
  int64_t band_;   // how many elements of each slice are read at a time
};

}  // namespace strida::cpu
