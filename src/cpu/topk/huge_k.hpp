// The engine for a top-k that is too large for batches, where speed is the lesser concern. It
// collects the winners of one row after another, and sorts them.
#pragma once

#include "cpu/topk/task.hpp"

namespace strida::cpu {

class HugeSelection {
 public:
  static bool suits(const SelectTask& task) { return task.k > SelectCapacity::kMostK; }
  static double work(const SelectTask& /*task*/) { return 0; }

  HugeSelection(const SelectTask& task, const Team& /*team*/) : task_(task) {}

  void slice(Arena& arena) { winners_ = arena.take<int64_t>(task_.k); }
  static void slice_worker(Arena& /*arena*/) {}
  void run() const;

 private:
  template <class Bits>
  void select(const Offsets<4>& at) const;

  const SelectTask& task_;
  int64_t* winners_ = nullptr;
};

}  // namespace strida::cpu
