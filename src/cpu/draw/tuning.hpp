// The tuned numbers of tokens. cpu/runtime/tuning.hpp says how to read them.
#pragma once

#include <cstdint>

namespace strida::cpu::tuning::draw {

// Reasoned: the work of weighing a token, of starting on a row, and of serving an id.
inline constexpr int64_t kWorkPerToken = 8;
inline constexpr int64_t kWorkPerRow = 400;
inline constexpr int64_t kWorkPerId = 200;

// A table of a row's ids has so many slots for each, while it fits the level-2 cache (the suite
// "requests", penalize).
inline constexpr int64_t kSlotsPerId = 8;
inline constexpr int64_t kMostSparseSlots = 32 << 10;

// Reasoned: the logits of so many ids fit the level-2 cache.
inline constexpr int64_t kMostPrefetchedIds = 4096;

// Reasoned: when threads share a row, this much of its work is left to one of them.
inline constexpr int64_t kUnsharedWork = 160 << 10;

// Reasoned: a pass over fewer tokens is done before a second thread has begun.
inline constexpr int64_t kLeastSharedTokens = 32 << 10;

// Reasoned: a thread that starts late still finds a part of the row to do.
inline constexpr int kPartsPerWorker = 4;

// Reasoned: a tile of copied rows fits the level-2 cache.
inline constexpr int64_t kTileBytes = 256 << 10;
inline constexpr int64_t kMostTileRows = 256;

// Reasoned: transposed rows are copied a cache line at a time, for vocabularies up to 160,000.
inline constexpr int64_t kMostTransposedBytes = 10 << 20;

// Rows up to this long are weighed across, if there are this many (log_probs of rows of 10 to 200).
inline constexpr int64_t kLongestAcross = 128;
inline constexpr int64_t kFewestAcross = 16;

// Reasoned: a tile that is weighed across fits the level-1 cache.
inline constexpr int64_t kAcrossBytes = 16 << 10;

// Reasoned: in a shorter row, the groups' bests save less than they cost.
inline constexpr int64_t kLeastGrouped = 1024;

// Reasoned: up to this many groups, a total for each is cheaper than weighing a block twice.
inline constexpr int64_t kMostSingleGroups = 48;

// Reasoned: a list of candidates and its copies fit the level-2 cache. In a longer row the list
// takes a share that holds the band which a sample gives.
inline constexpr int64_t kListTokens = 32 << 10;
inline constexpr int64_t kTokensPerListed = 16;

// Reasoned: from this length on, a sample narrows the row down before it is listed.
inline constexpr int64_t kLeastSampledRow = 8 << 10;
inline constexpr int64_t kLeastSample = 1024;
inline constexpr int64_t kTokensPerSampled = 64;

// Reasoned: a band reaches this many standard deviations to each side, and after a miss that many.
inline constexpr double kBandSpreads[] = {3, 12};

// Reasoned: the sample says too little about the tokens above its few best.
inline constexpr int64_t kLeastSampledAbove = 8;

}  // namespace strida::cpu::tuning::draw
