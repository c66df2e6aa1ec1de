// The engine that sums the squares of a list of float tensors in float64, in the order that
// NormProblem gives.
#pragma once

#include "cpu/fold/subtrees.hpp"
#include "cpu/runtime/list_work.hpp"
#include "ops/lists/lists.hpp"

namespace strida::cpu {

// Each tensor's leaves are cut into subtrees of about half a task, with a slot for each total.
class ListSquares {
 public:
  ListSquares(const TensorList& list, const ListWork& work, const Team& team)
      : list_(list), work_(work), team_(team) {}

  void slice(Arena& arena);
  void slice_worker(Arena& arena) const;

  // Multiplies each element by `factor` before it is squared.
  double run(double factor) const;

 private:
  int64_t subtrees() const { return team_.workers() == 1 ? 1 : 4 * team_.balanced_tasks(); }
  int64_t first_slot(int64_t item) const;
  SubtreeFold::Capacity capacity() const { return {1, list_.total_count()}; }
  void add_portion(int64_t item, const Portion& portion, int worker, double factor) const;

  const TensorList& list_;
  const ListWork& work_;
  const Team& team_;
  double* totals_ = nullptr;
  int64_t* used_ = nullptr;  // how many of its slots each tensor fills
};

}  // namespace strida::cpu
