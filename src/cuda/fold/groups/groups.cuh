// The engine of group_reduce, with the segments of ops/folds/group_reduce.hpp. It takes the axis in
// "stretches", which share their scratch memory and each leave one state for each result. A stretch
// is folded in tables if the groups and the columns are few, and otherwise after a sort.
#pragma once

#include <optional>

#include "cuda/fold/groups/members.cuh"
#include "cuda/fold/groups/runs.cuh"

namespace strida::cuda {

class GroupFold {
 public:
  GroupFold(const GroupReduceProblem& problem, const Queue& queue);

  void slice(Arena& arena);
  // Writes nothing after a bad label.
  void run(FaultRecord* record) const;

 private:
  struct Tables {
    int log_lanes;
    int log_per_block;
  };

  std::optional<Tables> plan_tables(int bytes_per_group) const;
  GroupReduceProblem stretch(int64_t number) const;
  RunJoin segments_of(const GroupReduceProblem& part) const;
  const GroupRuns& runs_of(int64_t number) const { return runs_[number + 1 < stretches_ ? 0 : 1]; }

  template <class Fold>
  void run_as(FaultRecord* record) const;
  template <class Fold>
  void fold_sorted(int64_t number, RunJoin segments, FaultRecord* record) const;

  const GroupReduceProblem& problem_;
  const Queue& queue_;
  int64_t results_;
  int64_t state_size_;
  std::optional<Tables> tables_;
  int64_t stretch_length_;
  int64_t stretches_;

  GroupFindings findings_{};
  size_t cleared_bytes_ = 0;
  GroupRuns runs_[2];  // of a full stretch, and of the last
  PassBuffers chunks_;
  PassBuffers totals_;  // of the stretches
};

}  // namespace strida::cuda
