// The engines that find the best element of a whole tensor whose memory order is not the order of
// its positions. They read lines in memory order, and take the best of their bests.
#pragma once

#include "cpu/topk/masked.hpp"
#include "cpu/topk/tuning.hpp"

namespace strida::cpu {

// What one worker has found.
struct alignas(kCacheLine) BestElement {
  static constexpr int64_t kNowhere = INT64_MAX;

  void challenge(const BestElement& other) {
    if (other.key > key || (other.key == key && other.position < position)) *this = other;
  }

  uint64_t key = 0;
  int64_t position = kNowhere;
};

class ScatteredSelection {
 public:
  enum Tensor { kX, kPosition };

  // `axes` are in x's memory order, with the position's step as their second stride.
  ScatteredSelection(const Ranking& ranking, const std::byte* x, const Axes<2>& axes,
                     const Team& team);

  void slice(Arena& arena) { bests_ = arena.take<BestElement>(team_.workers()); }
  void slice_worker(Arena& arena) const { Selector(arena, ranking_, capacity_); }

  // The lowest position among the best elements.
  int64_t run() const;

 private:
  const Ranking& ranking_;
  const std::byte* x_;
  const Team& team_;
  Axes<2> rows_;
  Axis<2> line_;
  SelectCapacity capacity_;
  BestElement* bests_ = nullptr;
};

// The same under a mask. The task's line is one of the tensor's axes, and its rows are the others.
// The strides of its indices are the position's steps.
class MaskedScatteredSelection {
 public:
  MaskedScatteredSelection(const FilteredTask& task, const Team& team)
      : task_(task),
        team_(team),
        plan_(task, std::min(task.line.extent, tuning::topk::kLongestMasked)) {}

  void slice(Arena& arena) { bests_ = arena.take<BestElement>(team_.workers()); }
  void slice_worker(Arena& arena) const { MaskedSelector(arena, plan_); }

  // -1 if nothing is present.
  int64_t run() const;

 private:
  const FilteredTask& task_;
  const Team& team_;
  MaskedSelector::Plan plan_;
  BestElement* bests_ = nullptr;
};

}  // namespace strida::cpu
