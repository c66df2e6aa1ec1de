// The engine of group_reduce: it cuts the results into tiles and shares them among the threads.
// Where those are too few, it cuts the labelled axis too, or else the range of the groups.
#pragma once

#include "cpu/fold/groups/tables.hpp"

namespace strida::cpu {

class GroupEngine {
 public:
  static double work(const GroupReduceProblem& problem);

  GroupEngine(const GroupReduceProblem& problem, const Team& team);

  void slice(Arena& arena);
  void slice_worker(Arena& arena) const;

  // False, with nothing written, if a label is `size` or more.
  [[nodiscard]] bool run() const;

 private:
  GroupTables tables_of(int worker) const;
  GroupTable stored_table(int64_t number) const;
  Tiles<Operands::kTensors> cut_into_tiles() const;
  bool run_in_stretches(const Tiles<Operands::kTensors>& tiles, int64_t segments_each) const;

  const GroupReduceProblem& problem_;
  const Team& team_;
  GroupMethod method_;
  bool is_empty_;
  // These follow from the sizes alone, as the workspace must.
  GroupTables::Capacity capacity_{0, 1, 1};
  int64_t stored_tables_ = 0;  // for stretches of the axis that different workers fold
  std::byte* stored_ = nullptr;
};

}  // namespace strida::cpu
