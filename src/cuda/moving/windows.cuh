// The engines of moving and moving_quantile.
#pragma once

#include "core/workspace.hpp"
#include "cuda/runtime/queue.hpp"
#include "cuda/sort/sort.cuh"
#include "ops/moving.hpp"

namespace strida::cuda {

class MovingFolds {
 public:
  MovingFolds() = default;
  MovingFolds(Arena& arena, const MovingProblem& problem);

  void run(const Queue& queue, const MovingProblem& problem) const;

 private:
  template <WindowFold kFold, class Real, class Element>
  void run_as(const Queue& queue, const MovingProblem& problem) const;

  int64_t segments_;  // of each series
  // Those of single segments, and two arrays in which those of cores grow by turns.
  std::byte* states_[3];
  uint32_t* asks_again_;  // as WindowItems::only_if; null if no second try can be needed
};

class MovingQuantiles {
 public:
  // 32 bits of a level, and how many of those before them are set.
  struct alignas(16) LevelWord {
    int64_t before;
    uint32_t bits;
  };

  MovingQuantiles() = default;
  MovingQuantiles(Arena& arena, const MovingQuantileProblem& problem);

  void run(const Queue& queue, const MovingQuantileProblem& problem) const;

 private:
  int64_t results_ = 0;  // of a piece
  int64_t length_ = 0;   // of a piece
  int64_t pieces_at_once_ = 0;
  int rank_bits_ = 0;
  PairLists pairs_{};
  int64_t* ranks_ = nullptr;
  LevelWord* levels_ = nullptr;
};

}  // namespace strida::cuda
