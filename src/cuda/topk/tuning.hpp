// The tuned numbers of selection. Each names the measurement that set it, on an H200, or says
// "Reasoned". The measurements come from a prototype of the same design, on dense rows.
#pragma once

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

// Reasoned: so many rows fill the device three times.
inline constexpr int kSelectRadixRowsPerSm = 6;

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

}  // namespace strida::cuda::tuning
