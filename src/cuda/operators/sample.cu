// sample and kept_tokens: a team of lanes for each short row, and otherwise blocks.
#include "cuda/draw/draw.hpp"
#include "cuda/operators/operators.hpp"

namespace strida::cuda {

void sample(const SampleProblem& problem, Job& job) {
  if (problem.rows.count() == 0 || (problem.gives_kept && problem.logits.length == 0)) return;
  const bool is_short = drawing::fits_teams(problem);
  std::byte* scratch = nullptr;
  const auto slice = [&](Arena& arena) {
    if (!is_short) scratch = drawing::slice_for_draw(problem, job.queue.limits, arena);
  };
  if (!job.reserve(slice)) return;
  FaultRecord* record = problem.skips_bad_rows ? nullptr : fault_record(job.given_fault_record());
  if (is_short) return drawing::draw_in_teams(job.queue, problem, record);
  drawing::draw_in_blocks(job.queue, problem, scratch, record);
}

}  // namespace strida::cuda
