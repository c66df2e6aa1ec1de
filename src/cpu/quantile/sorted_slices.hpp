// Very many quantiles of long slices: each slice is sorted whole.
#pragma once

#include "cpu/quantile/slices.hpp"

namespace strida::cpu {

class SortedSlices {
 public:
  static bool suits(const QuantileProblem& problem, int workers);

  SortedSlices(const QuantileProblem& problem, const Team& team);

  void slice(Arena& arena) { keys_ = arena.take(at_once_, pitch_); }
  void slice_worker(Arena& arena) const { Worker{arena, *this}; }
  void run() const;

 private:
  struct Worker {
    Worker(Arena& arena, const SortedSlices& engine);

    SliceReader::Staging staging;
    std::byte* zeros;
  };

  int64_t sort(const Offsets<3>& slice, std::byte* keys, const Worker& own) const;
  void order_zeros(const Offsets<3>& slice, std::byte* keys, const Worker& own) const;
  void write(const Offsets<3>& slice, const std::byte* keys, int64_t present) const;

  const QuantileProblem& problem_;
  const Team& team_;
  const QuantileKernels& kernels_;
  Encoding encoding_;
  int64_t at_once_;  // slices
  int64_t pitch_;    // from the keys of one to the next
  std::byte* keys_ = nullptr;
};

}  // namespace strida::cpu
