// Every tuned number of the CPU back end. In parentheses stands the benchmark case that set it.
// "Reasoned" marks one that was estimated instead. No result depends on any of them.
#pragma once

#include <cstdint>

namespace strida::cpu::tuning {

// ---- Threads ------------------------------------------------------------------------------------
//
// "Work" is a job's size, as the bytes that a plain read would cover in the same time.
namespace threads {

// Less than this is done before a second thread has begun (the sweep of sum over lengths).
inline constexpr double kLeastWorkPerWorker = 192 << 10;

// Smaller tasks move a cached tensor from core to core (row sums of 0.5 to 4 MB).
inline constexpr double kLeastWorkPerTask = 512 << 10;

// Reasoned: the last task then delays a call by about 3%.
inline constexpr int kMostTasksPerWorker = 32;

// An idle thread spins for long enough to span the gap between calls from a Python loop. That is
// short beside the work of another library's threads (the alternating loop).
inline constexpr int kSpinMicroseconds = 50;

// The work of starting on one tensor of a list (2000 tensors of 16 to 768 elements).
inline constexpr int64_t kWorkPerTensor = 1024;

// Reasoned: scratch memory up to this size comes from the stack, which spares a small call malloc.
inline constexpr int64_t kStackScratchBytes = 12 << 10;

}  // namespace threads

// ---- Memory -------------------------------------------------------------------------------------
namespace memory {

// How far ahead of a stream to prefetch (sums of 256 MB, with distances from 512 to 8192).
inline constexpr int64_t kStreamLead = 4096;

// The same for each of up to eight streams that are read side by side (column sums and argmax).
inline constexpr int64_t kSideBySideLead = 1024;

// An input larger than this comes mostly from memory (row sums of 24 to 256 MB, on a processor with
// a level-3 cache of 32 MiB).
inline constexpr int64_t kCachedBytes = 36 << 20;

// A result this large would not stay in the cache, so it is written past it (flatten of 4 to 256
// MB; mesh_take 50257x768 with 768 to 16384 rows).
inline constexpr int64_t kLeastStreamedBytes = 16 << 20;

}  // namespace memory

// ---- Copies -------------------------------------------------------------------------------------
namespace copy {

// Reasoned: a block and its copy fit the level-2 cache.
inline constexpr int64_t kBlockBytes = 64 << 10;

// Reasoned: only runs of several whole cache lines gain from being written past the cache.
inline constexpr int64_t kLeastStreamedRunBytes = 256;

// The run that a transposed block writes (flatten of 4096 x 4096 in "F" order).
inline constexpr int64_t kTransposedRunBytes = 512;

// Reasoned: a block of fewer elements costs more to find than to copy.
inline constexpr int64_t kLeastBlockElements = 48;

// Reasoned: from this length on, memcpy is worth its call.
inline constexpr int64_t kLeastMemcpyBytes = 2048;

// Reasoned: a strided conversion goes in pieces that fit the level-1 cache. Pieces of this many
// rows suit a transposition, and rows of this many elements are worth a kernel call.
inline constexpr int64_t kConvertedPiece = 1024;
inline constexpr int64_t kConvertedSide = 32;

}  // namespace copy

// ---- Selection ----------------------------------------------------------------------------------
namespace select {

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

// A k-th value is found by counting if the row is this long, and k is above both a share of it and
// the last two numbers' bound for the layout (the sweep of kth_value over k).
inline constexpr int64_t kLeastCountedLength = 16 << 10;
inline constexpr int64_t kCountedShare = 128;
inline constexpr int64_t kMostBatchedK = 1 << 16;
inline constexpr int64_t kMostBatchedStridedK = 1 << 20;

// Reasoned: counting reads chunks that fit the level-1 cache, keeps as many scores as fit the
// level-2 cache, and sorts the others into 2^kBinBits bins.
inline constexpr int64_t kCountedChunk = 4096;
inline constexpr int64_t kKeptScores = 64 << 10;
inline constexpr int kBinBits = 12;

// A k-th value of rows up to this long is found by sorting them side by side (medians of 17 to 200
// frames).
inline constexpr int64_t kLongestSortedAcross = 128;

// Reasoned: a row of bools is searched, and not folded, if it fills a few vectors. The pieces of a
// long one take a few microseconds each.
inline constexpr int64_t kLeastSearchedBools = 256;
inline constexpr int64_t kSearchedPiece = 128 << 10;

// Reasoned: under a mask, runs of more elements are worth a vector copy each.
inline constexpr int64_t kLeastExpandedRun = 8;

// ---- Filtered selection and the running top-k ---------------------------------------------------

// Reasoned: up to this many unfilled slots are not worth a kernel call.
inline constexpr int64_t kMostPaddedSingly = 8;

// Masked rows up to this long are ranked in batches, and longer ones are sieved (top-k with a mask,
// of rows of 256 to 4096).
inline constexpr int64_t kLongestMasked = 2048;

// Reasoned: a batch of masked rows fits the level-1 cache. One of columns fits the level-2 cache,
// so that it can be several cache lines wide.
inline constexpr int64_t kMaskedRowElements = 4 << 10;
inline constexpr int64_t kMaskedColumnElements = 64 << 10;

// Reasoned: a sieve without a cut-off lets everything pass, so it first takes only this many
// elements for each winner. It then cuts its list whenever that has 2k and some more.
inline constexpr int64_t kFirstSievedPerK = 32;
inline constexpr int64_t kLeastFirstSieved = 256;
inline constexpr int64_t kSieveSlack = 64;

// Reasoned: strided rows are gathered together, in blocks that are several cache lines wide and
// that fit the level-2 cache. So should their lists.
inline constexpr int64_t kMostSievedTogether = 64;
inline constexpr int64_t kGatheredChunk = 512;
inline constexpr int64_t kSieveListsBytes = 2 << 20;

// Reasoned: a piece of a sieved row starts without a cut-off, which these lengths repay.
inline constexpr int64_t kLeastSievedPiece = 16 << 10;
inline constexpr int64_t kSievedPiecePerK = 16;

// Reasoned: the work of starting on a sieved row, and of checking one slot of an update.
inline constexpr double kWorkPerSievedRow = 512;
inline constexpr double kWorkPerSlot = 16;

// Reasoned: so few slots or newcomers of an update are not worth a kernel call, nor a memmove.
inline constexpr int64_t kFewSlots = 4;

// Reasoned: a newcomer looks for its slot in steps of this many, and then singly.
inline constexpr int64_t kSlotsPerStep = 8;

}  // namespace select

// ---- Quantiles ----------------------------------------------------------------------------------
namespace quantile {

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

// Keys are sorted and not partitioned if they are this few, or this few for each rank that is
// wanted (1 to 99 quantiles of slices of 5000).
inline constexpr int64_t kMostSortedKeys = 96;
inline constexpr int64_t kMostSortedKeysPerRank = 24;

// Reasoned: the staged chunks of a tile of deep slices fit the level-2 cache. A slice that is read
// alone takes longer ones, as it does with many q, so that each cell gets a few vectors of keys.
inline constexpr int64_t kChunk = 2048;
inline constexpr int64_t kLoneChunk = 8192;
inline constexpr int64_t kChunkPerQuantile = 128;
inline constexpr int64_t kLongestChunk = 64 << 10;

// A sample has length^(2/3) times this many elements, which balances its cost against that of the
// keys that are kept (three quantiles of 30 million).
inline constexpr double kSampleFactor = 0.5;
inline constexpr int64_t kLargestSample = 128 << 10;

// Reasoned: skipping a cell costs two comparisons for every key, which pays if it has one in so
// many.
inline constexpr int64_t kSkippedShare = 16;

// Reasoned: one band in a thousand misses its quantile, which costs one or two more passes.
inline constexpr double kBandDeviations = 3.3;

// Reasoned: the most bytes of keys that a pass keeps, and how many a worker claims at a time.
inline constexpr int64_t kPoolBytes = 8 << 20;
inline constexpr int64_t kPoolClaim = 512;

// Reasoned: a slice's bins fit the level-2 cache, and narrow each cell at least 16-fold.
inline constexpr int64_t kLeastBins = 4096;
inline constexpr int64_t kLeastBinsPerCell = 16;

// Reasoned: the slices that are read together have at most this many quantiles among them.
inline constexpr int64_t kMostQuantilesInTile = 2048;

}  // namespace quantile

// ---- Tokens -------------------------------------------------------------------------------------
namespace draw {

// Reasoned: the work of weighing a token, of starting on a row, and of serving an id.
inline constexpr int64_t kWorkPerToken = 8;
inline constexpr int64_t kWorkPerRow = 400;
inline constexpr int64_t kWorkPerId = 200;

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

}  // namespace draw

// ---- Mesh indexing ------------------------------------------------------------------------------
namespace mesh {

// Reasoned from the times of the mesh cases: the work of moving a lone element, and of an entry.
inline constexpr double kWorkPerLoneElement = 16;
inline constexpr double kWorkPerIndexEntry = 48;

// Reasoned: fewer entries are checked before a second thread has begun.
inline constexpr int64_t kLeastSharedEntries = 1 << 16;

// Reasoned: fewer entries are not worth a call of a vector kernel.
inline constexpr int64_t kLeastVectorEntries = 16;

// Shorter runs gain nothing from being written past the cache (mesh_take of 50257 rows).
inline constexpr int64_t kLeastStreamedRunBytes = 512;

// Reasoned: the places in a block. Outer blocks, and a list that is used once, stay in the level-1
// cache. A list that serves many rows is kept whole, up to a length where its cache misses outweigh
// resolving it again.
inline constexpr int64_t kOuterBlock = 256;
inline constexpr int64_t kListBlock = 1024;
inline constexpr int64_t kKeptList = 1 << 16;

// An item with up to this many entries looks each up directly, with no list of offsets. So does one
// whose x stays in the level-1 cache (the everyday cases).
inline constexpr int64_t kMostDirectEntries = 32;
inline constexpr int64_t kDirectTableBytes = 32 << 10;

// The same for narrow floats, whose entries are compared in pairs to find the duplicates.
inline constexpr int64_t kMostDirectNarrowEntries = 16;

// Reasoned: items with fewer entries share a kernel call.
inline constexpr int64_t kSmallItem = 256;

// Reasoned: the rows that one entry of a turned list visits, which fill a line of the other tensor.
inline constexpr int64_t kTurnedRows = 16;

// A strided piece spans about this many bytes, which leaves room in the level-1 cache. At multiples
// of kAliasingStride all its lines fall in one or two sets, so it has only as many as a set holds
// (mesh_take and mesh_set 2048x1024 permute=1,0).
inline constexpr int64_t kPieceBytes = 8192;
inline constexpr int64_t kLeastPiece = 16;
inline constexpr int64_t kAliasingStride = 2048;
inline constexpr int64_t kCacheWays = 8;

// Reasoned: a list this short costs more to enter than to do, so a long whole axis goes inside it.
inline constexpr int64_t kShortList = 8;
inline constexpr int64_t kLongRun = 32;

// Reasoned: tasks write stretches of a page if they can, since they share a line at each end.
inline constexpr int64_t kStretchBytes = 4096;
inline constexpr int64_t kLeastStretchBytes = 1024;

// Reasoned: every owner reads all of the index, which costs as much as moving kBytesPerScan for
// each entry. With less to move, owners only pay by overlapping the misses of an uncached x.
inline constexpr int64_t kBytesPerScan = 64;
inline constexpr int64_t kUncachedBytes = 2 << 20;

// Reasoned: prefetches run ahead by about what memory delivers in its latency.
inline constexpr int64_t kLeadBytes = 4096;
inline constexpr int64_t kMostLeadEntries = 32;

// Reasoned: a lone row up to this size stays in the level-2 cache.
inline constexpr int64_t kCachedRowBytes = 512 << 10;

// Reasoned: a run of one repeated value is worth filling a vector for from this length on.
inline constexpr int64_t kLeastRepeatedRun = 16;

// Reasoned from the times of both ways to add 16-bit floats. A float32 copy of x beats sorting
// while each index entry stands for few elements. With this many elements of x for each entry, it
// takes no more memory either.
inline constexpr double kMostSelectedPerEntry = 16;
inline constexpr double kMostWidenedPerEntry = 8;

// Reasoned: a tile's sums, or the counters of a digit, fit the level-1 cache, and the groups of a
// wave of items fit the level-2 cache. Up to kFewEntries are sorted by insertion.
inline constexpr int64_t kTileSums = 4096;
inline constexpr int kMostDigitBits = 11;
inline constexpr int64_t kWaveEntries = 1 << 15;
inline constexpr int64_t kFewEntries = 16;

// A tile of runs is smaller, so that its three steps keep memory busy together (mesh_add 50257x768
// and 50257x4096 in bfloat16).
inline constexpr int64_t kRunTileSums = 1024;

}  // namespace mesh

}  // namespace strida::cpu::tuning
