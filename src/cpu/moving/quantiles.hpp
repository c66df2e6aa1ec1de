// The engines of moving_quantile. Their kernels' files give the methods.
#pragma once

#include "cpu/moving/panels.hpp"

namespace strida::cpu {

// Short windows, in the lanes of panels.
class SlidQuantiles {
 public:
  static bool suits(const MovingQuantileProblem& problem);
  static double work(const MovingQuantileProblem& problem);

  SlidQuantiles(const MovingQuantileProblem& problem, const Team& team);

  struct Scratch {
    Panels::Buffers buffers;
    std::byte* sorted;
  };
  void slice(Arena& arena);
  Scratch slice_worker(Arena& arena) const;

  void run() const;

 private:
  const MovingQuantileProblem& problem_;
  const Team& team_;
  Panels panels_;
  Ranks* ranks_ = nullptr;  // by count
};

// Long windows, a piece of one series at a time.
class RankedQuantiles {
 public:
  static double work(const MovingQuantileProblem& problem);

  RankedQuantiles(const MovingQuantileProblem& problem, const Team& team);

  void slice(Arena& /*arena*/) {}
  RankedPiece slice_worker(Arena& arena) const;

  void run() const;

 private:
  const MovingQuantileProblem& problem_;
  const Team& team_;
  int64_t results_;  // of a piece
};

}  // namespace strida::cpu
