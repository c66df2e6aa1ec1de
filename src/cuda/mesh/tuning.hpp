// The tuned numbers of mesh indexing. Each names the measurement that set it, on an H200, or says
// "Reasoned".
#pragma once

#include <cstdint>

namespace strida::cuda::tuning {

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
// unless a unit widens to 8 sums or it has 16 dear loads: of 8 bytes, or of another type for one
// element. nvcc would spill those, so they get two.
constexpr int mesh_add_blocks_per_sm(int sums_per_unit, int dear_loads) {
  return sums_per_unit >= 8 || dear_loads >= 16 ? 2 : 3;
}

}  // namespace strida::cuda::tuning
