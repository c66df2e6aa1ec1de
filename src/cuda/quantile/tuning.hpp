// The tuned numbers of quantiles. Each names the measurement that set it, on an H200, or says
// "Reasoned".
#pragma once

#include <cstdint>

namespace strida::cuda::tuning {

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

// Reasoned: so many q take eight series of six passes, which move as many bytes as a merge sort.
inline constexpr int kQuantileMostSearched = 2048;
// Reasoned: a batch of slices that is sorted together fills the GPU many times.
inline constexpr int64_t kQuantileSortedElements = 1 << 22;

// Reasoned: the keys of a group that a block keeps take 32 KiB, so four blocks fit an SM.
inline constexpr int64_t kQuantileGroupHeldKeys = 4096;

}  // namespace strida::cuda::tuning
