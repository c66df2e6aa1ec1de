// The running top-k: merges each row of x into its k slots.
#pragma once

#include "cuda/topk/candidates.cuh"

namespace strida::cuda {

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
