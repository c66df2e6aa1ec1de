// The choice among the ways to select, and the rounds that share a few long rows among blocks.
//
// Each part of a row yields its own k best, in the order of their positions. Laid end to end these
// are a shorter row in which equal elements keep their order, and the next round selects from that.
#include "cuda/topk/select.cuh"

namespace strida::cuda {
namespace {

using namespace selecting;

enum class Path : uint8_t { kTeams, kWarps, kBlocks, kRadix };

Path choose_path(const SelectProblem& problem, const Limits& limits) {
  if (suits_teams(problem)) return Path::kTeams;
  if (fits_warps(problem, limits)) return Path::kWarps;
  if (fits_teams(problem)) return Path::kTeams;
  return fits_blocks(problem) ? Path::kBlocks : Path::kRadix;
}

Parts cut_rows(const SelectProblem& problem, int64_t length, const Limits& limits) {
  return {length, parts_to_fill_device(problem, length, limits)};
}

// Only the last part can have fewer than k elements, so the filled slots are a prefix.
int64_t candidate_count(int64_t length, int64_t k, const Parts& parts) {
  const int64_t full = parts.per_row() - 1;
  return full * k + std::min(k, length - full * parts.length);
}

}  // namespace

Selector::Selector(Arena& arena, const SelectProblem& problem, const Limits& limits) {
  const Path path = choose_path(in_order_of_filters(problem), limits);
  if (path == Path::kRadix) radix_ = slice_for_radix(arena, problem, limits);
  if (path != Path::kBlocks) return;
  int64_t length = problem.length;
  for (Candidates& candidates : candidates_) {
    const Parts parts = cut_rows(problem, length, limits);
    if (parts.per_row() == 1) return;
    candidates = {arena, problem, parts.per_row(), problem.filters.any()};
    length = candidate_count(length, problem.k, parts);
  }
}

void Selector::run_in_rounds(const Queue& queue, SelectProblem problem) const {
  const int64_t* origins = nullptr;
  for (int round = 0;; ++round) {
    const Parts parts = cut_rows(problem, problem.length, queue.limits);
    if (parts.per_row() == 1) {
      return select_in_blocks(queue, problem, parts, WriteWinners(problem, origins));
    }
    const Candidates& next = candidates_[round % 2];
    const SelectProblem step = next.as_result_of(problem, parts.per_row());
    select_in_blocks(queue, step, parts, WriteWinners(step, origins), next.filled);
    problem = next.as_input_of(problem, parts.per_row(),
                               candidate_count(problem.length, problem.k, parts));
    origins = next.origins;
  }
}

void Selector::run(const Queue& queue, const SelectProblem& given) const {
  const SelectProblem problem = in_order_of_filters(given);
  switch (choose_path(problem, queue.limits)) {
    case Path::kTeams:
      return select_in_teams(queue, problem, WriteWinners(problem));
    case Path::kWarps:
      return select_in_warps(queue, problem, WriteWinners(problem));
    case Path::kBlocks:
      return run_in_rounds(queue, problem);
    case Path::kRadix:
      return select_by_radix(queue, problem, radix_);
  }
}

}  // namespace strida::cuda
