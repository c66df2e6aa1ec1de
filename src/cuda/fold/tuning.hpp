// The tuned numbers of the CUDA folds. Each names the measurement that set it, on an H200, or says
// "Reasoned".
#pragma once

#include <cstdint>

namespace strida::cuda::tuning {

// ---- Folds --------------------------------------------------------------------------------------

// On an H200, float32 sums reached the read rate with blocks of this size.
inline constexpr int kFoldLogThreads = 8;
inline constexpr int kFoldThreads = 1 << kFoldLogThreads;

// The blocks that must fit an SM, which caps a thread's registers at 64, 80 and 128. Reasoned: the
// most for which nothing spills, when a thread's values are few, usual in number, or many.
inline constexpr int kFoldLightBlocksPerSm = 4;
inline constexpr int kFoldUsualBlocksPerSm = 3;
inline constexpr int kFoldHeavyBlocksPerSm = 2;

// Along rows, the leaves that a group of lanes folds in turn. Reasoned: finding a warp's leaves
// costs about 200 instructions, which this many share.
inline constexpr int kFoldAlongTurns = 8;
// Tiles shrink until each SM gets this many. Reasoned: the last wave of blocks is then a small
// share.
inline constexpr int kFoldAlongTilesPerSm = 16;
// They do not shrink below a whole result that takes this many turns. Reasoned: a turn waits about
// 0.7 us for memory, and a second launch was measured at 2.5 us on an H200.
inline constexpr int kFoldAlongTurnsInOneLaunch = 4;
// Shorter lines are folded as if across rows. Reasoned: each of a group's two lanes gets a pack.
inline constexpr int kFoldAlongLeastBytes = 32;

// Where the order is free, the packs that a lane has in flight. On an H200, an argmax with eight
// reached the read rate. Reasoned: integers take four, which halves their code.
inline constexpr int kFoldScanPacks = 8;
inline constexpr int kFoldScanPacksOfIntegers = 4;
// There a leaf has any length. Reasoned: from one round of a warp's loads, up to four, which share
// the 150 instructions that join the lanes.
inline constexpr int kFoldScanLeastLeafBytes = 4096;
inline constexpr int kFoldScanMostLeafBytes = 16384;

// Across rows, a block reads 2^this packs side by side. Reasoned: a cache line of each row.
inline constexpr int kFoldAcrossLogPacks = 3;
// A thread folds up to 2^this rows. Reasoned: they share about 450 instructions of finding and
// joining, and more would need another level of shared memory.
inline constexpr int kFoldAcrossLogRows = 5;
// The bytes of a thread's running values. Reasoned: more would spill, beside four rows of loads.
inline constexpr int kFoldAcrossRunningBytes = 64;
// For a fold of two passes, the bytes that a thread keeps in shared memory between them. Reasoned:
// two blocks fit an SM of sm_90, and one fits sm_86's.
inline constexpr int kFoldAcrossKeptBytes = 256;
// Tiles shrink until each SM gets this many, but stay 2^this packs wide. Reasoned: 64 bytes are
// what memory delivers at once.
inline constexpr int kFoldAcrossTilesPerSm = 2;
inline constexpr int kFoldAcrossLeastLogPacks = 2;
// Up to this size, tiles get as narrow as one launch needs. Reasoned: the cache serves the rest of
// each sector, and the whole read is quicker than a second launch.
inline constexpr int64_t kFoldAcrossBytesInOneLaunch = 1 << 20;

// Dense rows of up to this many elements go through shared memory. On an H200, rows of 49 reached
// 56% of the limit with a group of lanes each, and rows of 3 reached 58% as columns.
inline constexpr int kFoldShortRow = 64;
// Reasoned: a fold of two passes holds the row in registers, and its code is five times as long.
inline constexpr int kFoldShortRowOfTwoPasses = 32;
// Reasoned: 32 KiB in flight for each block.
inline constexpr int kFoldShortRowsPacks = 8;

// A later launch joins 2^this states in a block. Reasoned: those of 32 bytes fill 32 KiB of shared
// memory, and two such launches join 2^34 elements.
inline constexpr int kFoldLogFanIn = 10;

// A second try splits results until each SM has this many warps, into chunks of at least this many
// leaves. Reasoned: its registers leave room for about half as many, and a result that took one
// launch then takes one more.
inline constexpr int kSecondTryWarpsPerSm = 16;
inline constexpr int kSecondTryLeastLeaves = 32;

// ---- Staged folds -------------------------------------------------------------------------------

// A thread stages up to 2^this packs, or half as many beside their weights. Reasoned: they share
// about 700 instructions of finding and joining, and three blocks of 64 KiB fit an SM of sm_90.
inline constexpr int kStagedLogTurns = 4;
// Reasoned: a block loads nothing while it folds, so it has twice the usual packs in flight.
inline constexpr int kStagedPacksInFlight = 8;
// Reasoned: a pack of several loads takes more registers and code, so four are in flight.
inline constexpr int kStagedSplitPacksInFlight = 4;
// A result that is split has chunks of at least 2^this elements. Reasoned: their states are then a
// thirtieth of a float32 input.
inline constexpr int kStagedLeastLogChunk = 8;

// ---- Folds over lists ---------------------------------------------------------------------------

// A warp takes up to this many leaves, or rounds of loads, from one tensor. Reasoned: they share
// the 150 instructions that find the tensor.
inline constexpr int kFoldListTurns = 8;
// It takes fewer until each SM gets this many warps' work. Reasoned: as kFoldAlongTilesPerSm.
inline constexpr int kFoldListTilesPerSm = 128;
// The totals that a lane joins in a later launch. Reasoned: two such launches join 2^28 elements.
inline constexpr int kFoldListJoinedTotals = 16;

// The accesses that a lane has in flight. On an H200, a float32 unscale reached 97% of the limit.
inline constexpr int kFiniteSlots = 8;
// One block checks a list up to these sizes, so its flag needs no memset. Reasoned: that is four
// rounds of loads, which take about as long as the memset's launch.
inline constexpr int kFiniteFewThreads = 512;
inline constexpr int kFiniteFewTiles = 64;
inline constexpr int kFiniteFewTensors = 32;

}  // namespace strida::cuda::tuning
