// The tuned numbers of the CUDA engines. Each names the measurement that set it, on an H200, or
// says "Reasoned". The measurements of selection come from a prototype of the same design, on dense
// rows.
#pragma once

#include <cstddef>
#include <cstdint>

namespace strida::cuda::tuning {

// ---- Selection by a team of lanes ---------------------------------------------------------------

// Reasoned: by instruction count, rows that share a warp beat a warp each up to this length,
inline constexpr int kSelectTeamLength = 64;
// and up to twice that length if k is at most this.
inline constexpr int kSelectTeamSmallK = 4;
// Measured with top-8 of 256 and medians of 365. It serves teams and whole warps alike.
inline constexpr int kSelectShortThreads = 256;

// ---- Selection by a warp ------------------------------------------------------------------------

// Measured with top-32 of 1024: a warp ranks up to this many candidates against one another.
inline constexpr int kSelectWarpCandidates = 64;
// Reasoned: up to this k, taking the best lane k times costs less than bisecting,
inline constexpr int kSelectWarpPickedK = 16;
// and up to this one, a cut-off from the lanes' bests seldom lets too many candidates pass.
inline constexpr int kSelectWarpCutOffK = 40;
// Reasoned: ranking so many costs less than the rounds of bisection that would part them.
inline constexpr int kSelectWarpKthCandidates = 16;
// Reasoned: with so many loads of four elements, an SM has up to 64 KB of float32 in flight.
inline constexpr int kSelectQuadsInFlight = 4;
// Reasoned: as many as fit with no register spilled. 64-bit types get half.
inline constexpr int kSelectWarpBlocksPerSm = 4;
// Reasoned: the ranks of eight such rows fit the 99 KB that every supported GPU gives a block.
inline constexpr int kSelectWarpRowBytes = 9216;
// Measured with medians down 365 x 360,000: a tile of 32 columns, four of which fit on an SM.
inline constexpr int kSelectMostColumns = 32;
inline constexpr int kSelectTileBytes = 50 * 1024;
// Reasoned: a row's team loads at least one line of the cache at a time, in float32.
inline constexpr int kSelectLeastLoadingLanes = 8;
// Reasoned: with fewer neighbours than this, turning a tile saves little.
inline constexpr int kSelectLeastNeighbours = 4;
// Reasoned: a stretch of a long column repays a selection, and 16 of them fit in a tile.
inline constexpr int kSelectColumnStretch = 640;

// ---- Selection by a block -----------------------------------------------------------------------

// Reasoned: the candidates for this k fit beside a second block's, even with 64-bit ranks.
inline constexpr int kSelectBlockMostK = 2048;
// Reasoned: up to this length, one block's passes over a row in the cache beat the radix launches.
inline constexpr int kSelectBlockKthLength = 65536;
// Reasoned: one count of a median's ranks seldom leaves more than this in the k-th's bin.
inline constexpr int kSelectKthCandidates = 512;
// Measured with top-50 of 1 to 2048 rows of 151,936: the threads for few rows, and for many.
inline constexpr int kSelectFewRowsThreads = 1024;
inline constexpr int kSelectManyRowsThreads = 512;
// Reasoned: shorter rows get fewer threads, since each warp pays for every step of a selection.
// A row that is read once repays that with more bytes than one that must stay in the cache.
inline constexpr int kSelectLeastThreads = 64;
inline constexpr int kSelectStreamedBytesPerThread = 512;
inline constexpr int kSelectCachedBytesPerThread = 128;
inline constexpr int kSelectWinnersPerThread = 4;
// Measured with top-50, top-512 and top-2048: groups of 128 bytes, down to 32 as k grows.
inline constexpr int kSelectGroupBytes = 128;
inline constexpr int kSelectGroupsPerWinner = 16;
// Reasoned: with fewer groups than this for each winner, too many elements pass their cut-off.
inline constexpr int kSelectLeastGroupsPerWinner = 3;
// Reasoned: the groups' bests of two blocks fit on an SM. Longer rows get larger groups.
inline constexpr int kSelectBestsBytes = 64 * 1024;
// Measured in the same cases: a cut may keep k + k / 8 + 16, and there is room for k + k / 2 + 128.
inline constexpr int kSelectCutSlackShare = 8;
inline constexpr int kSelectCutSlack = 16;
inline constexpr int kSelectRoomShare = 2;
inline constexpr int kSelectRoomSlack = 128;
// Measured in the same cases: a thread compares a candidate with at most so many others.
inline constexpr int kSelectMostComparisons = 192;
// Measured with 1 and 32 rows of 151,936: a second launch gains 2 us at best. Reasoned: from this
// length on, few rows are split, into parts that each repay a block and yield an eighth at most.
inline constexpr int64_t kSelectUnsplitLength = 262'144;
inline constexpr int64_t kSelectShortestPart = 32'768;
inline constexpr int64_t kSelectPartLengthPerWinner = 8;

// ---- Radix selection ----------------------------------------------------------------------------

// Reasoned: three blocks keep 48 KB of float32 loads in flight on an SM. Gathering needs the
// registers of half as many again.
inline constexpr int kSelectRadixThreads = 256;
inline constexpr int kSelectRadixPerThread = 16;
inline constexpr int kSelectRadixBlocksPerSm = 3;
inline constexpr int kSelectGatherBlocksPerSm = 2;
// Reasoned: three digits cover 32 bits, and their bins take 8 KB.
inline constexpr int kSelectDigitBits = 11;
// Reasoned: so many rows or parts fill the device, and a part of this length repays its bins.
inline constexpr int kSelectRadixPartsPerSm = 6;
inline constexpr int kSelectRadixShortestPart = 16'384;

// ---- Filtered selection and the running top-k ---------------------------------------------------

// Reasoned: so many packs and their masks fit a lane's registers.
inline constexpr int kSelectFilteredLoads = 4;

// Reasoned: an SM has registers for so many threads, which keep 32 KB in flight: in one block, or
// with many rows in four.
inline constexpr int kUpdateMostThreads = 512;
inline constexpr int kUpdateManyRowsThreads = 128;
// Reasoned: a thread gets at least one round of loads.
inline constexpr int kUpdateBytesPerThread = 64;
// Reasoned: a first tile of 4096 then takes three merges for k = 10, and five for k = 100.
inline constexpr int kUpdateLeastRoom = 256;
// Reasoned: the sorting network counts in an int.
inline constexpr int kUpdateMostRoom = 1 << 24;
// Reasoned: three such lists fit the 99 KB that every supported GPU gives a block.
inline constexpr int kUpdateListBytes = 32 * 1024;

// ---- Quantiles ----------------------------------------------------------------------------------

// Reasoned: so many q travel in every kernel's argument. Finding each by itself then costs about as
// much as sorting the slice, which is done for more.
inline constexpr int kQuantilesInArgument = 16;
// Reasoned: more q are copied to the workspace in arguments of 16 KiB.
inline constexpr int kQuantilesInUpload = 2048;

// Reasoned: eight warps, each with a slice, make a tile of float32 as wide as a sector.
inline constexpr int kQuantileHeldThreads = 256;
// Reasoned: a block fits the 99 KiB that every chip allows, and two fit an SM of an H100.
inline constexpr int kQuantileHeldBytes = 84 << 10;
// Reasoned: a thread's loads in flight.
inline constexpr int kQuantileLoads = 8;

// Reasoned: the bins of a block take 32 KiB, so four blocks fit an SM, and three quantiles of
// float32 take three passes.
inline constexpr int kQuantileLogBins = 13;
inline constexpr int kQuantileCountThreads = 256;
inline constexpr int kQuantileCountBlocksPerSm = 4;
// Reasoned: a part has as many elements as its block has bins to clear and to add up.
inline constexpr int64_t kQuantileShortestPart = 1 << kQuantileLogBins;
// Reasoned: the ranks of one series of passes, whose digits then have 4 bits.
inline constexpr int kQuantileMostRanks = 512;
// Reasoned: slices that are counted together have at most this many ranks, which leaves 7 bits.
inline constexpr int kQuantileMostRanksInTile = 64;
// Reasoned: the tiles in flight fill the GPU with two parts each.
inline constexpr int kQuantileTilesPerSm = 2;

// ---- Tokens -------------------------------------------------------------------------------------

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

// ---- Lists of tensors ---------------------------------------------------------------------------

// Reasoned: about the size of any other kernel's argument, with room for one layer's tensors. With
// a table of 32 KB, flatten of 4 small tensors took 2.8 us on an H200 for a kernel of 1.5 us.
inline constexpr size_t kBatchShortTableBytes = 2048;
// Reasoned: a table that holds fewer entries is seldom enough, and not worth a second kernel.
inline constexpr int kBatchLeastShortTableEntries = 32;

// ---- Copies -------------------------------------------------------------------------------------

inline constexpr int kCopyThreads = 256;

// The loads that a lane has in flight in a dense run, and the blocks that share an SM. With these,
// flatten of gpt2-medium reached 97% of the copy rate on an H200.
inline constexpr int kCopyRunLoads = 8;
inline constexpr int kCopyRunBlocksPerSm = 3;

// At least 128 bytes a side up to 4-byte elements. With these, a float32 transpose reached 89%.
inline constexpr int kCopyTileBytes = 16384;
inline constexpr int kCopyTileBlocksPerSm = 4;

// Reasoned: 1024 threads with two to four loads each keep at least 32 KB in flight on an SM.
inline constexpr int kCopyChannelBlocksPerSm = 4;
// Reasoned: a warp finds its place once for this many bytes of each channel. A shorter line would
// leave lanes idle.
inline constexpr int kCopyChannelLineBytes = 2048;
// Reasoned: from this size, the time that the channel kernel saves pays for a launch of its own.
inline constexpr int64_t kCopyChannelLeastBytes = int64_t{4} << 20;

// ---- Mesh indexing ------------------------------------------------------------------------------

inline constexpr int kMeshThreads = 256;

// Up to this many index entries, each block reads all of them and one launch does the whole call.
// In an experiment on an H200, that set 64 rows in 2.2 us for 11.3, and added 512 in 6.5 for 18.3.
inline constexpr int kMeshShortEntries = 1024;

// Reasoned: the kernels that read a long index fill each SM with threads, and no more.
inline constexpr int kMeshIndexBlocksPerSm = 8;

// The loads that a thread of a take or set has in flight: from 4-byte units up, at least 32 KB on
// an SM. With these, takes of rows reached 94 to 99% of the copy rate on an H200.
inline constexpr int kMeshMoveBlocksPerSm = 4;
inline constexpr int kMeshMoveWideLoads = 4;    // units of 8 or 16 bytes
inline constexpr int kMeshMoveNarrowLoads = 8;  // smaller ones
// Reasoned: a thread finds its place once for up to this many trips, as long as the grid still
// fills the device so many times that its last blocks are a small share.
inline constexpr int kMeshMostTrips = 4;
inline constexpr int kMeshLeastWaves = 32;

// Reasoned: an add gives neighbouring positions to neighbouring threads only if it writes at least
// this many elements. Fewer would put all their scattered loads on a handful of SMs.
inline constexpr int64_t kMeshLeastWritersByPosition = 2048;

// A thread of an add owns one unit in each of `strips`, and loads the values of `ahead` duplicates
// before it adds them.
struct MeshAddShape {
  int strips;
  int ahead;
};
// In an experiment on an H200, eight loads ahead added Zipf-distributed rows in 1870 us for 3480.
inline constexpr MeshAddShape kMeshAddRepeatedPacks = {1, 8};
// Reasoned: where few positions repeat, the loads in flight have to come from more destinations.
inline constexpr MeshAddShape kMeshAddPacks = {2, 4};
inline constexpr MeshAddShape kMeshAddElements = {4, 4};
inline constexpr MeshAddShape kMeshAddLoneElements = {1, 16};
// Reasoned: three blocks leave a thread 80 registers. Those hold its loads, offsets and sums,
// unless a unit widens to 8 sums or it has 16 loads of 8 bytes. nvcc would spill those, so they get
// two.
constexpr int mesh_add_blocks_per_sm(int sums_per_unit, int wide_loads) {
  return sums_per_unit >= 8 || wide_loads >= 16 ? 2 : 3;
}

}  // namespace strida::cuda::tuning
