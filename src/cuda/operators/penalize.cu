// penalize: a copy unless it works in place, and then the edits.
#include "cuda/copy/copier.cuh"
#include "cuda/draw/draw.hpp"
#include "cuda/operators/operators.hpp"

namespace strida::cuda {

void penalize(const PenalizeProblem& problem, Job& job) {
  if (problem.rows.count() == 0) return;
  std::byte* scratch = nullptr;
  const auto slice = [&](Arena& arena) {
    scratch = drawing::slice_for_penalties(problem, job.queue.limits, arena);
  };
  if (!job.reserve(slice)) return;
  FaultRecord* record = fault_record(job.given_fault_record());
  if (problem.copy.count > 0) {
    Copier copier(job.queue);
    copier.add(problem.copy);
    copier.flush();
  }
  drawing::apply_penalties(job.queue, problem, scratch, record);
}

}  // namespace strida::cuda
