// The tuned numbers of mesh indexing. cpu/runtime/tuning.hpp says how to read them.
#pragma once

#include <cstdint>

namespace strida::cpu::tuning::mesh {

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
// whose x stays in the level-2 cache (the everyday cases; a million entries into 256 KiB to 4 MiB).
inline constexpr int64_t kMostDirectEntries = 32;
inline constexpr int64_t kDirectTableBytes = 1 << 20;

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

}  // namespace strida::cpu::tuning::mesh
