// The tuned numbers of tokens. Each names the measurement that set it, on an H200, or says
// "Reasoned".
#pragma once

#include <cstdint>

namespace strida::cuda::tuning {

// As measured for top-50 of 1 to 2048 rows of 151,936: the threads for few rows, and for many.
// float64 needs twice the registers, and gets the smaller number in both cases.
inline constexpr int kDrawFewRowsThreads = 1024;
inline constexpr int kDrawManyRowsThreads = 512;
// Reasoned: with so many loads for each lane, an SM has 64 KB in flight.
inline constexpr int kDrawTileSlices = 4;

// Reasoned: one SM takes about 8 us to weigh a row of this length, which three more launches cost.
inline constexpr int64_t kDrawLeastSplitLength = 49'152;
// Measured for top-50: up to this length, a second launch gains 2 us at best where nothing is
// weighed.
inline constexpr int64_t kDrawUnsplitPeaksLength = 262'144;
// Reasoned: as many blocks as fit an SM at once.
inline constexpr int kDrawBlocksPerSm = 2;

// Reasoned: in a row of n normal logits, a window holds up to 50 n / bins tokens. A block has at
// least sqrt(n) threads, so the window fits if each thread has 8 bins and 8 places in the list.
inline constexpr int kDrawBinsPerThread = 8;
inline constexpr int kDrawMostBins = 4096;
// Reasoned: beyond that many bins, the list grows with the row by the same rule.
inline constexpr int kDrawLengthPerCandidate = 64;
// Reasoned: every supported GPU gives a block this much, and an SM of sm_90 has room for two.
inline constexpr int kDrawSharedBytes = 96 * 1024;

// Reasoned: comparing each of so many candidates with all the others costs as much as one more
// round of bins.
inline constexpr int kDrawComparedCandidates = 128;
// Reasoned: a row of this length is listed whole for less than it costs to guess a window.
inline constexpr int kDrawListedLength = 256;
// Reasoned: if k is this many eighths of the slices, about 2.4 k tokens reach the k-th peak.
inline constexpr int kDrawEighthsOfPeaks = 7;
// Reasoned: a thread that looks for candidates in the row itself takes at least a sector at a time.
inline constexpr int kDrawRunLength = 16;

// Reasoned: a lane of a team has a sector of float32, whose tokens share the work for their row.
inline constexpr int kDrawTokensPerLane = 8;
// Reasoned: six such blocks of a float64 draw fit the shared memory of an SM of sm_90.
inline constexpr int kDrawLogTeamThreads = 7;
inline constexpr int kDrawTeamThreads = 1 << kDrawLogTeamThreads;
// Reasoned: by instruction count, comparing all pairs of tokens beats a block up to this length.
inline constexpr int kDrawTeamCutLength = 96;

// Reasoned: up to this many ids in a row, each is compared with all the others in a gradient.
inline constexpr int kDrawComparedIds = 32;
// Reasoned: with more, two tables of this many bits find those that repeat. They take 64 KB, and
// tell apart the tokens of any usual vocabulary.
inline constexpr int kDrawMostIdBits = 262'144;

// Reasoned: a history of a thousand ids takes a few trips, and an SM holds several such blocks.
inline constexpr int kPenaltyThreads = 256;
inline constexpr int kPenaltyBlocksPerSm = 4;

}  // namespace strida::cuda::tuning
