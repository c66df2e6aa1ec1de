// The tuned numbers of group_reduce on CUDA. None has been measured.
#pragma once

#include <cstdint>

namespace strida::cuda::tuning {

// The values and weights that a thread loads at once: in a sum of float32, and otherwise. Reasoned:
// an SM then has 48 KB of float32 or of float64 in flight, and more would spill.
inline constexpr int kGroupFloatsInFlight = 16;
inline constexpr int kGroupCellsInFlight = 8;
// The labels that are taken at a time, with tables and with a sort. Reasoned: each stretch takes
// ten times as long as its launches, and the first gives every SM a hundred segments.
inline constexpr int64_t kGroupStretchInTables = int64_t{1} << 28;
inline constexpr int64_t kGroupStretchInSort = int64_t{1} << 24;

// Reasoned: one block sorts so many labels in one launch, where the radix sort needs several.
inline constexpr int kGroupFewLabels = 2048;
// A thread folds so many members before it asks for help. Reasoned: they take about 30 us.
inline constexpr int kGroupMembersAlone = 256;
// A block helps up to so many of its threads. Reasoned: each then has four times the loads.
inline constexpr int kGroupMostHelped = 64;

// Reasoned: tables read the labels again for each column, and five cost about as much as a sort.
inline constexpr int kGroupMostColumnsInTables = 4;
// Reasoned: with fewer tables on an SM, its warps wait for memory longer than a sort takes.
inline constexpr int kGroupLeastTablesPerSm = 3;
// Longer segments get tables only if each SM has one. Reasoned: a warp takes as long for so many
// labels as the launches of a sort do.
inline constexpr int kGroupShortSegment = 4096;
// A table has at least 2^this lanes. Reasoned: they read whole sectors of float32.
inline constexpr int kGroupLeastLogLanes = 3;
// It has more, unless an SM gets and holds so many warps. Reasoned: as many as its registers allow.
inline constexpr int kGroupWarpsPerSm = 16;

}  // namespace strida::cuda::tuning
