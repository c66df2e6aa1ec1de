// The engine for a k-th value that lies too deep in a long row for the batches' cut-off to help. It
// is a quantile that does not interpolate.
#pragma once

#include "cpu/quantile/deep_slices.hpp"
#include "cpu/topk/task.hpp"

namespace strida::cpu {

class DeepKth {
 public:
  static bool suits(const SelectTask& task);
  static double work(const SelectTask& task);

  DeepKth(const SelectTask& task, const Team& team);

  void slice(Arena& arena) { search_.slice(arena); }
  void slice_worker(Arena& arena) const { search_.slice_worker(arena); }
  void run() const;

 private:
  template <class Bits>
  void restore_bits(const Offsets<4>& row) const;

  const SelectTask& task_;
  const Team& team_;
  double q_;
  QuantileProblem problem_;
  DeepSlices search_;
};

}  // namespace strida::cpu
