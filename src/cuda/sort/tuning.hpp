// The tuned numbers of radix selection. Each names the measurement that set it, on an H200, or says
// "Reasoned".
#pragma once

#include <cstdint>

namespace strida::cuda::tuning {

// Reasoned: an SM then has 32 KB in flight from loads of four bytes, and the rows that all the
// blocks are reading fit the L2 cache up to 32,768 floats each. 64-bit keys get half the blocks.
inline constexpr int kRadixThreads = 512;
inline constexpr int kRadixBlocksPerSm = 2;
// Reasoned: a block's bins take 32 KiB, and three quantiles of float32 take three passes.
inline constexpr int kRadixLogBinsPerThread = 4;
// Reasoned: columns that are counted together have at most this many ranks, which leaves 6 bits.
inline constexpr int kRadixMostRanksInTile = 128;
// Reasoned: what is left of half an SM of sm_80.
inline constexpr int kRadixListBytes = 24 << 10;
// Reasoned: by instruction count, one block's passes over so many elements take as long as the
// launches that would share them.
inline constexpr int64_t kRadixLeastSplitTile = 131'072;
// Reasoned: a part has as many elements as its block has bins to clear and to add up.
inline constexpr int64_t kRadixShortestPart = kRadixThreads << kRadixLogBinsPerThread;

}  // namespace strida::cuda::tuning
