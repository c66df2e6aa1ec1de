// The tuned numbers of selection. cpu/runtime/tuning.hpp says how to read them.
#pragma once

#include <cstdint>

namespace strida::cpu::tuning::topk {

// The sizes of a worker's batch (the sweeps of top-k over length, k and axis): the longest row
// that is ranked directly, the winners and the rows of a batch, and the bytes for gathered rows
// and for transposed short ones.
inline constexpr int64_t kLeastScores = 64 << 10;
inline constexpr int64_t kWinnersInBatch = 8 << 10;
inline constexpr int64_t kMostRowsInBatch = 8192;
inline constexpr int64_t kStagedBytes = 512 << 10;
inline constexpr int64_t kShortRowsBytes = 16 << 10;

// From the same sweeps: the shortest row that is cut into groups, and the sizes of a group.
inline constexpr int64_t kLeastGroupedLength = 2048;
inline constexpr int64_t kLeastGroup = 32;
inline constexpr int64_t kMostGroup = 1024;

// From the same sweeps: rows are transposed and taken side by side if there are this many, and if
// they are short. That is up to the first length for k = 1, and else up to the second over k.
inline constexpr int64_t kLeastRowsAcross = 8;
inline constexpr int64_t kLongestTransposedForOne = 48;
inline constexpr int64_t kLongestTransposedTimesK = 512;

// Reasoned: the elements that a tile of rows, and a line of a scattered tensor, should at least
// have.
inline constexpr int64_t kLeastTileElements = 128;
inline constexpr int64_t kLeastScatteredLine = 64;

// Reasoned: side by side, a sweep reads a band of rows that fits the level-1 cache.
inline constexpr int64_t kBandBytes = 16 << 10;

// Reasoned: up to this many scores are ranked by comparing all pairs.
inline constexpr int64_t kFewScores = 32;

// More candidates would leave too few of 32 bits for the score (top-k with k of 1024 to 16384).
inline constexpr int64_t kMostSortedIn32Bits = 8192;

// A piece of a row costs a ranking of its own, so it should be this many times k (top-k of one row
// of 128,256 to 30,000,000).
inline constexpr int64_t kPieceLengthPerK = 8192;

// With row lengths, rows up to this long are padded, so that they can still be ranked in batches
// (top-k with lengths, of rows of 32 to 1024).
inline constexpr int64_t kLongestPadded = 128;
inline constexpr int64_t kPaddedBytes = 16 << 10;

// Reasoned: the work of ranking one element, of counting one, and of writing one winner.
inline constexpr double kWorkPerRanked = 12;
inline constexpr double kWorkPerCounted = 8;
inline constexpr double kWorkPerWinner = 64;

// A k-th value is found as a quantile if the row is this long, and k is above both a share of it
// and the last two numbers' bound for the layout (the sweep of kth_value over k).
inline constexpr int64_t kLeastCountedLength = 16 << 10;
inline constexpr int64_t kCountedShare = 128;
inline constexpr int64_t kMostBatchedK = 1 << 16;
inline constexpr int64_t kMostBatchedStridedK = 1 << 20;

// A k-th value of rows up to this long is found by sorting them side by side (medians of 17 to 200
// frames).
inline constexpr int64_t kLongestSortedAcross = 128;

// ---- Filtered selection and the running top-k ---------------------------------------------------

// Reasoned: up to this many unfilled slots are not worth a kernel call.
inline constexpr int64_t kMostPaddedSingly = 8;

// Masked rows up to this long are ranked in batches, and longer ones are filtered (top-k with a
// mask, of rows of 256 to 4096).
inline constexpr int64_t kLongestMasked = 2048;

// Reasoned: a batch of masked rows fits the level-1 cache. One of columns fits the level-2 cache,
// so that it can be several cache lines wide.
inline constexpr int64_t kMaskedRowElements = 4 << 10;
inline constexpr int64_t kMaskedColumnElements = 64 << 10;

// Reasoned: a filter without a cut-off lets everything pass, so it first takes only this many
// elements for each winner. It then cuts its list whenever that has 2k and some more.
inline constexpr int64_t kFirstFilteredPerK = 32;
inline constexpr int64_t kLeastFirstFiltered = 256;
inline constexpr int64_t kListSlack = 64;

// If more than so many full lists pass from one chunk, its ends go first (topk_update of ascending
// tiles).
inline constexpr int64_t kCrowdedLists = 4;

// Reasoned: a row rises if elements pass at this many times the rate of a random one.
inline constexpr double kRisingLists = 1.5;

// Reasoned: strided rows are gathered together, in blocks that are several cache lines wide and
// that fit the level-2 cache. So should their lists.
inline constexpr int64_t kMostFilteredTogether = 64;
inline constexpr int64_t kGatheredChunk = 512;
inline constexpr int64_t kListsBytes = 2 << 20;

// Reasoned: a piece of a filtered row starts without a cut-off, which these lengths repay.
inline constexpr int64_t kLeastFilteredPiece = 16 << 10;
inline constexpr int64_t kFilteredPiecePerK = 16;

// Reasoned: the work of starting on a filtered row, and of checking one slot of an update.
inline constexpr double kWorkPerFilteredRow = 512;
inline constexpr double kWorkPerSlot = 16;

// Reasoned: so few slots or newcomers of an update are not worth a kernel call, nor a memmove.
inline constexpr int64_t kFewSlots = 4;

// Reasoned: a newcomer looks for its slot in steps of this many, and then singly.
inline constexpr int64_t kSlotsPerStep = 8;

}  // namespace strida::cpu::tuning::topk
