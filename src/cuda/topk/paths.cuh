// The ways to select, each for a problem with at least one result.
#pragma once

#include "cuda/runtime/queue.hpp"
#include "cuda/sort/radix_plan.cuh"
#include "cuda/sort/sort.cuh"
#include "cuda/topk/parts.cuh"
#include "cuda/topk/tuning.hpp"
#include "cuda/topk/winners.cuh"

namespace strida::cuda::selecting {

// Teams are the fastest way for rows that suit them, and the next best for others that fit.
bool suits_teams(const SelectProblem& problem);
bool fits_teams(const SelectProblem& problem);
void select_in_teams(const Queue& queue, const SelectProblem& problem, const WriteWinners& writer);

bool fits_warps(const SelectProblem& problem, const Limits& limits);
void select_in_warps(const Queue& queue, const SelectProblem& problem, const WriteWinners& writer);

// The writer takes each part's own winners. If `filled` is not null, it gets for each row the
// number of winners in all its parts.
bool fits_blocks(const SelectProblem& problem);
void select_in_blocks(const Queue& queue, const SelectProblem& problem, const Parts& parts,
                      const WriteWinners& writer, int64_t* filled = nullptr);

// Radix selection takes any problem. No block ever holds all of a row's winners, so it
// writes them one by one.
struct RadixScratch {
  struct Kth;
  struct PartCounts;

  radix::Plan plan;
  Kth* kths;                // by row
  PartCounts* part_counts;  // by part, if a row has several
  PairLists pairs;          // for a sorted result
};
RadixScratch slice_for_radix(Arena& arena, const SelectProblem& problem, const Limits& limits);
void select_by_radix(const Queue& queue, const SelectProblem& problem, const RadixScratch& scratch);

}  // namespace strida::cuda::selecting
