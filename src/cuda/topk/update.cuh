// The running top-k: merges each row of x into its k slots.
#pragma once

#include "cuda/runtime/fault_record.hpp"
#include "cuda/topk/candidates.cuh"

namespace strida::cuda {

// For a problem that must_check_ids. The update leaves out the elements that this reports.
void check_ids(const Queue& queue, const TopkUpdateProblem& problem, FaultRecord* record);

// For a problem with at least one slot.
class Updater {
 public:
  Updater() = default;
  // Takes from the arena what the problem needs.
  Updater(Arena& arena, const TopkUpdateProblem& problem, const Limits& limits);

  // Queues the update, for that problem on a device with those limits.
  void run(const Queue& queue, const TopkUpdateProblem& problem) const;

 private:
  int64_t parts_ = 1;                 // of a row
  selecting::Candidates candidates_;  // if there are several
  std::byte* lists_ = nullptr;        // if they are too long for shared memory
};

}  // namespace strida::cuda
