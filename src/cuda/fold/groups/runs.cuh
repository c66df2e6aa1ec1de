// A stable sort of the labels brings each group's members together, in the order of their
// positions. Those in one segment of the axis are a "run".
#pragma once

#include "cuda/runtime/fault_record.hpp"
#include "cuda/sort/sort.cuh"
#include "ops/labels.hpp"

namespace strida::cuda {

struct GroupRuns {
  GroupRuns() = default;
  // Without results, the labels are only checked.
  GroupRuns(Arena& arena, const Labels& labels, int64_t segment_length, bool has_results);

  // Fills in the arrays, or else records the first bad label. The labels may be a later part of a
  // vector, from `first_position` on, and then an earlier failure stands.
  void find(const Queue& queue, int64_t member_step, FaultRecord* record,
            int64_t first_position = 0) const;

  int64_t segments() const { return std::max<int64_t>(ceil_div(labels.count, segment_length), 1); }

  Labels labels{};
  int64_t segment_length = 1;
  int64_t count = 0;
  PairLists pairs{};
  int64_t* members = nullptr;  // their positions, times member_step
  int64_t* firsts = nullptr;   // the first member of each run, by group and then by segment
  int32_t* has_failed = nullptr;
};

}  // namespace strida::cuda
