// The engine for tokens. Each slice_for function takes the scratch memory that its run needs. The
// problems have at least one row. A draw that skips bad rows gets no record.
#pragma once

#include "core/workspace.hpp"
#include "cuda/runtime/fault_record.hpp"
#include "cuda/runtime/queue.hpp"
#include "ops/tokens.hpp"

namespace strida::cuda::drawing {

// Short rows need no scratch memory.
bool fits_teams(const SampleProblem& problem);
bool fits_teams(const LogProbsProblem& problem);
void draw_in_teams(const Queue& queue, const SampleProblem& problem, FaultRecord* record);
void score_in_teams(const Queue& queue, const LogProbsProblem& problem, FaultRecord* record);

std::byte* slice_for_draw(const SampleProblem& problem, const Limits& limits, Arena& arena);
void draw_in_blocks(const Queue& queue, const SampleProblem& problem, std::byte* scratch,
                    FaultRecord* record);

// Scores, or their gradient.
std::byte* slice_for_scores(const LogProbsProblem& problem, const Limits& limits, Arena& arena);
void score_in_blocks(const Queue& queue, const LogProbsProblem& problem, std::byte* scratch,
                     FaultRecord* record);

// Edits the tokens that the rows name. What `out` needs of the other logits is already queued.
std::byte* slice_for_penalties(const PenalizeProblem& problem, const Limits& limits, Arena& arena);
void apply_penalties(const Queue& queue, const PenalizeProblem& problem, std::byte* scratch,
                     FaultRecord* record);

}  // namespace strida::cuda::drawing
