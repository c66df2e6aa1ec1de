// The engine of moving: core/windows.hpp on panels.
#pragma once

#include "cpu/moving/panels.hpp"

namespace strida::cpu {

class MovingFolds {
 public:
  static double work(const MovingProblem& problem);

  MovingFolds(const MovingProblem& problem, const Team& team);

  struct Scratch {
    Panels::Buffers buffers;
    std::byte* heads;
    double* states;  // those of single segments, and then as many of cores
  };
  void slice(Arena& /*arena*/) {}
  Scratch slice_worker(Arena& arena) const;

  void run() const;

 private:
  int64_t segments_of(const WindowTask& task) const;
  StateArrays find_cores(const WindowTask& task, const Scratch& scratch) const;
  void try_first(const WindowTask& task, const Scratch& scratch) const;
  bool has_rounded_integers(const WindowTask& task, const Scratch& scratch) const;
  template <WindowFold kFold>
  void try_again(const WindowTask& task, Offsets<2> at, const Scratch& scratch) const;

  const MovingProblem& problem_;
  const Team& team_;
  Windows windows_;
  const MovingKernels& kernels_;
  Panels panels_;
  int64_t most_states_;  // of a task's segments, with room to spare
};

}  // namespace strida::cpu
