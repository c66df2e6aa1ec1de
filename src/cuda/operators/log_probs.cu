// log_probs, token_scores and their gradients: a team of lanes for each short row, and otherwise
// blocks.
#include "cuda/draw/draw.hpp"
#include "cuda/operators/operators.hpp"

namespace strida::cuda {

void log_probs(const LogProbsProblem& problem, Job& job) {
  if (problem.rows.count() == 0 || (problem.ids.count == 0 && !problem.is_gradient)) return;
  const bool is_short = drawing::fits_teams(problem);
  std::byte* scratch = nullptr;
  const auto slice = [&](Arena& arena) {
    if (!is_short) scratch = drawing::slice_for_scores(problem, job.queue.limits, arena);
  };
  if (!job.reserve(slice)) return;
  FaultRecord* record = fault_record(job.given_fault_record());
  if (is_short) return drawing::score_in_teams(job.queue, problem, record);
  drawing::score_in_blocks(job.queue, problem, scratch, record);
}

}  // namespace strida::cuda
