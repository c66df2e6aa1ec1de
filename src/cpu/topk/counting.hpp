// The engine that selects by counting passes over a row, with scratch memory that does not grow
// with the rank that it looks for.
#pragma once

#include "cpu/topk/deep_row.hpp"
#include "cpu/topk/task.hpp"

namespace strida::cpu {

class CountingSelection {
 public:
  // For a k-th value too deep in a row for the batches' cut-off to help, and for a top-k that is
  // too large for batches.
  static bool suits(const SelectTask& task);
  static double work(const SelectTask& task);

  CountingSelection(const SelectTask& task, const Team& team) : task_(task), team_(team) {}

  void slice(Arena& arena) { winners_ = arena.take<int64_t>(is_kth_only() ? 0 : task_.k); }
  static void slice_worker(Arena& arena) { DeepRow::slice_worker(arena); }
  void run() const;

 private:
  bool is_kth_only() const { return task_.selection == Selection::kKthValue; }
  void write_top(const Offsets<4>& at, const DeepRow& row, int64_t length) const;

  const SelectTask& task_;
  const Team& team_;
  int64_t* winners_ = nullptr;
};

}  // namespace strida::cpu
