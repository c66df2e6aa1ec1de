// The tuned numbers of the CPU's folds. In parentheses stands the benchmark case that set each.
// "Reasoned" marks one that was estimated instead. No result depends on any of them.
#pragma once

#include "cpu/runtime/tuning.hpp"

namespace strida::cpu::tuning {

// ---- Folds --------------------------------------------------------------------------------------
namespace fold {

// The widest tile of results, as bytes of totals. Narrower tiles of columns waste the prefetchers'
// work (column sums of 4096 x 4096).
inline constexpr int64_t kTileBytes = 16 << 10;

// A tile of rows should read at least this much, to outweigh its set-up. With 256 KiB, too few
// tiles remain for the threads (sum_squares of 2048 x 4096 in bfloat16).
inline constexpr int64_t kLeastTileInputBytes = 64 << 10;

// Reasoned: the leaves that are folded at once. A power of two, so that they are a subtree.
inline constexpr int64_t kLeavesAtOnce = 512;

// Reasoned: a fold that needs no order takes leaves this many times as long, for fewer calls.
inline constexpr int64_t kUnorderedLeafFactor = 8;

// Reasoned: with fewer elements in a kernel call, its overhead shows.
inline constexpr int64_t kElementsPerCall = 512;

// Tiles follow the innermost kept axis if its lines have this many elements (means of blocks of
// 2 x 2 to 10 x 10).
inline constexpr int64_t kLeastTiledElements = 128;

// Lines of more leaves are worth kernel calls of their own (row sums of 64 MB).
inline constexpr int64_t kMostLeavesInTiledLine = 16;

// Little is staged at once, so that the prefetches of one piece overlap the work on another (sum of
// 4,000,000 x 3 on axis 1).
inline constexpr int64_t kStagedRowsBytes = 6 << 10;

// Lines up to this long are transposed and folded across, if there are enough of them (sums of
// 4,000,000 x 2 to 16, and means of blocks of 4 x 4).
inline constexpr int64_t kShortLine = 4;
inline constexpr int64_t kLeastShortLines = 32;

// The same for a fold whose kernels only work across (prod of rows of 3 to 1000).
inline constexpr int64_t kShortLineOfStates = 128;

// A fold of two passes takes rows in pieces of this size, which stay in the cache between its two
// passes (logsumexp of 32 x 151936 and 4096 x 4096).
inline constexpr int64_t kTwoPassPieceBytes = 16 << 10;

// It takes columns in pieces at least this wide (logsumexp of 4096 x 4096 on axis 0).
inline constexpr int64_t kTwoPassColumnBytes = 512;

// It transposes lines up to this long (logsumexp of rows of 3 to 64).
inline constexpr int64_t kTwoPassShortLine = 7;

// The work of computing one term, beyond reading its element (logsumexp of 64 x 768, in the cache).
inline constexpr double kWorkPerTerm = 12;

// Reasoned: the non-finite check gathers runs that would not fill a vector, into a buffer that fits
// the level-1 cache.
inline constexpr int64_t kLeastCheckedRunBytes = 64;
inline constexpr int64_t kCheckedBlockBytes = 16 << 10;

}  // namespace fold

// ---- Folds with masks, weights or counts --------------------------------------------------------
namespace pieces {

// Reasoned: a piece of rows and its mask stay in the level-1 cache.
inline constexpr int64_t kBytes = 16 << 10;

// A piece of columns is this wide, and stays in the level-2 cache (masked means along time).
inline constexpr int64_t kColumnBytes = 1024;

// Lines up to this long are transposed (means of rows of 3 to 16 that skip NaN).
inline constexpr int64_t kTransposedLine = 16;

// The widest tile of results of a tally (mean and std along time).
inline constexpr int64_t kTallyResults = 1024;

// Reasoned: this many rows share one copy of their weights.
inline constexpr int64_t kRowsSharingWeights = 64;

// A leaf of rows this near is fetched as one stream (means of 16 to 100 columns).
inline constexpr int64_t kBlockRowBytes = 256;

}  // namespace pieces

// ---- Groups -------------------------------------------------------------------------------------
namespace groups {

// Reasoned: the totals and counts of this many results stay in the level-2 cache.
inline constexpr int64_t kCachedCells = 32 << 10;

// The columns of a tile (monthly and daily means along time).
inline constexpr int64_t kMostColumns = 512;
inline constexpr int64_t kLeastColumns = 32;

// In a larger table, a row's cells are fetched this many rows ahead (a vector by a million labels).
inline constexpr int64_t kCellLead = 16;

// The rows of a single column that are prepared at once (a vector by 12 to a million labels).
inline constexpr int64_t kColumnBatch = 64;

// The same for a large table, how many rows ahead its records are fetched, and how many bytes ahead
// the rows are (sums by a million labels, and std by 100,000).
inline constexpr int64_t kLargeColumnBatch = 1024;
inline constexpr int64_t kRecordLead = 48;
inline constexpr int64_t kPassingLead = 2048;

// Reasoned: workers share out the groups of a larger table, so that it is not there for each.
inline constexpr int64_t kMostRepeatedCells = 256 << 10;

// Reasoned: each stretch of the axis leaves a table, so a worker gets only a few.
inline constexpr int64_t kStretchesPerWorker = 4;

// Reasoned: staged rows and their labels stay in the level-1 cache.
inline constexpr int64_t kBlockBytes = 16 << 10;
inline constexpr int64_t kMostBlockRows = 1024;

// The work of finding a row's group (means of a vector by 12 labels).
inline constexpr double kWorkPerLabel = 16;

}  // namespace groups

}  // namespace strida::cpu::tuning
