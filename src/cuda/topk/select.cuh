// The selection engine: the k best of each row, or its k-th value.
#pragma once

#include "cuda/topk/candidates.cuh"
#include "cuda/topk/paths.cuh"

namespace strida::cuda {

// For a problem with at least one result.
class Selector {
 public:
  Selector() = default;
  // Takes from the arena what the problem needs.
  Selector(Arena& arena, const SelectProblem& problem, const Limits& limits);

  // Queues the selection, for that problem on a device with those limits.
  void run(const Queue& queue, const SelectProblem& problem) const;

 private:
  void run_in_rounds(const Queue& queue, SelectProblem problem) const;

  // Rounds write to these in turn, each less than the one before.
  selecting::Candidates candidates_[2];
  selecting::RadixScratch radix_ = {};
};

}  // namespace strida::cuda
