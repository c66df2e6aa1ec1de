// The engine for long rows with absent elements, and for topk_update.
#pragma once

#include "cpu/topk/row_filter.hpp"

namespace strida::cpu {

// Where the rows are too few for the threads, each is cut into pieces, whose winners are joined.
class FilteredSelection {
 public:
  static double work(const FilteredTask& task);

  FilteredSelection(const FilteredTask& task, const Team& team)
      : task_(task), team_(team), plan_(task), pieces_(pieces()) {}

  void slice(Arena& arena);
  void slice_worker(Arena& arena) const { RowFilter(arena, plan_); }
  void run() const;

 private:
  int64_t pieces() const;
  void read(const RowFilter& filter, const FilteredTile& tile, int64_t begin, int64_t end) const;
  void run_whole(const RowFilter& filter, const FilteredTile& tile) const;
  void run_in_pieces(int axis) const;

  const FilteredTask& task_;
  const Team& team_;
  RowFilter::Plan plan_;
  int64_t pieces_;
  // The winners of each row's pieces.
  Candidates* piece_lists_ = nullptr;
  std::byte* piece_memory_ = nullptr;
};

}  // namespace strida::cpu
