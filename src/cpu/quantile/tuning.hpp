// The tuned numbers of quantiles. cpu/runtime/tuning.hpp says how to read them.
#pragma once

#include <cstdint>

namespace strida::cpu::tuning::quantile {

// Reasoned: the work of one element, and of one result.
inline constexpr double kWorkPerElement = 12;
inline constexpr double kWorkPerResult = 32;

// Up to this length, sorting a slice in each lane beats partitioning each by itself. It does so for
// longer where the slices lie side by side, as nothing is transposed (medians of 30 million floats,
// in slices of 100 to 8000).
inline constexpr int64_t kLongestSortedAlong = 768;
inline constexpr int64_t kLongestSortedAcross = 1024;

// The same with more than a few q, which cost a sort little, or with keys of 8 bits that lie side
// by side (8 to 99 quantiles of float32, and medians of uint8, in slices of 2000 to 5000).
inline constexpr int64_t kLongestSorted = 4096;
inline constexpr int64_t kFewQuantiles = 8;

// Reasoned: fewer slices than this leave too many lanes idle.
inline constexpr int64_t kLeastSortedSlices = 6;

// Reasoned: the keys of a tile fit the level-1 cache, and so does a staged band of it.
inline constexpr int64_t kTileBytes = 24 << 10;
inline constexpr int64_t kStagedBytes = 16 << 10;

// A tile of slices that lie side by side is at least this wide, as long as it fits the level-2
// cache (medians along the first axis of 730x144x288).
inline constexpr int64_t kLeastRunBytes = 512;
inline constexpr int64_t kMostTileBytes = 512 << 10;

// Longer slices that lie side by side are read in runs of this length (medians along the first axis
// of 5000x6000 and 100000x300).
inline constexpr int64_t kSharedRunBytes = 128;

// Reasoned: such a tile is read in bands of as many rows as the prefetchers follow.
inline constexpr int64_t kBandRows = 16;

// Reasoned: a slice's keys and their spare copy fit the level-2 cache, and a staged tile of
// neighbouring slices nearly does.
inline constexpr int64_t kMostHeldBytes = 512 << 10;
inline constexpr int64_t kMostHeldTileBytes = 2 << 20;

// Longer slices are sorted whole for this many q, if their keys take no more memory than a search's
// counts would. With so many q for each worker that would share the search, the sort is faster, and
// may take the memory of its pools too (1000 to a million quantiles of 10 million).
inline constexpr int64_t kLeastSortedQuantiles = 1024;
inline constexpr int64_t kSortedBytesPerQuantile = 1024;
inline constexpr int64_t kSortedQuantilesPerWorker = 2048;

// Reasoned: the staged chunks of a tile of deep slices fit the level-2 cache. A slice that is read
// alone takes longer ones, as it does with many q, so that each bucket gets a few vectors of keys.
inline constexpr int64_t kChunk = 2048;
inline constexpr int64_t kLoneChunk = 8192;
inline constexpr int64_t kChunkPerQuantile = 128;
inline constexpr int64_t kLongestChunk = 64 << 10;

// A sample has length^(2/3) times this many elements, which balances its cost against that of the
// keys that are kept (three quantiles of 30 million).
inline constexpr double kSampleFactor = 0.5;
inline constexpr int64_t kLargestSample = 128 << 10;

// Reasoned: skipping a bucket costs two comparisons for every key, which pays if it has one in so
// many.
inline constexpr int64_t kSkippedShare = 16;

// Reasoned: one band in a thousand misses its quantile, which costs one or two more passes.
inline constexpr double kBandDeviations = 3.3;

// Reasoned: the most bytes of keys that a pass keeps, and how many a worker claims at a time.
inline constexpr int64_t kPoolBytes = 8 << 20;
inline constexpr int64_t kPoolClaim = 512;

// Reasoned: a slice's bins fit the level-2 cache, and narrow each bucket at least 16-fold.
inline constexpr int64_t kLeastBins = 4096;
inline constexpr int64_t kLeastBinsPerBucket = 16;

// Reasoned: the slices that are read together have at most this many quantiles among them.
inline constexpr int64_t kMostQuantilesInTile = 2048;

// ---- Groups -------------------------------------------------------------------------------------

// Reasoned: the work of sorting one label, and that of starting on a group, as elements.
inline constexpr double kWorkPerLabel = 32;
inline constexpr int64_t kElementsPerGroup = 8;

// Reasoned: a worker sorts at least this many labels, and reads as many at once as fit level 1.
inline constexpr int64_t kLeastSortedPart = 8192;
inline constexpr int64_t kLabelsAtOnce = 1024;

// Labels are fetched so many bytes ahead. With more groups than this, so are the places of the
// rows, by so many rows (medians of 5 million float64 by 100 to a million labels).
inline constexpr int64_t kLabelLead = 2048;
inline constexpr int64_t kMostStreamedGroups = 32 << 10;
inline constexpr int64_t kDealtLead = 24;

// Reasoned: a slice that the level-3 cache holds can be read in any order. A longer one is dealt.
inline constexpr int64_t kMostListedBytes = 8 << 20;

// Reasoned: listed rows are fetched as far ahead as a core has loads in flight.
inline constexpr int64_t kListedRowLead = 12;

// This many listed elements are copied at once if they are neighbours (medians by basin).
inline constexpr int64_t kListedRun = 8;

// Reasoned: a group's rows are read in runs of a few pages.
inline constexpr int64_t kGroupRunBytes = 16 << 10;

// Slices that lie one after another are transposed a tile at a time, if that fits this much of the
// level-2 cache (a quantile by 73 groups, with time contiguous).
inline constexpr int64_t kTurnedBytes = 256 << 10;

// The groups of a dealt slice that are sorted together, one in each lane, and the longest such
// group (medians of 5 million float64 by 100,000 labels).
inline constexpr int64_t kGroupsInLanes = 32;
inline constexpr int64_t kLongestGroupInLane = 127;

}  // namespace strida::cpu::tuning::quantile
