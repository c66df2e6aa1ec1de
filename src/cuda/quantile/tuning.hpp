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

// Reasoned: so many q take eight series of six passes, which move as many bytes as a merge sort.
inline constexpr int kQuantileMostSearched = 2048;
// Reasoned: a batch of slices that is sorted together fills the GPU many times.
inline constexpr int64_t kQuantileSortedElements = 1 << 22;
inline constexpr int kQuantileSortedThreads = 256;

}  // namespace strida::cuda::tuning
