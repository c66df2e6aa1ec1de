// The tuned numbers of the moving windows. cpu/runtime/tuning.hpp says how to read them.
#pragma once

#include <cstdint>

namespace strida::cpu::tuning::windows {

// Of a panel whose lanes lie side by side, and of each of its rows (the cube).
inline constexpr int64_t kPanelBytes = 512 << 10;
inline constexpr int64_t kRunBytes = 4096;

// How far ahead of a column its rows are fetched (the cube, with 0 to 256).
inline constexpr int64_t kColumnLead = 128;

// Of a panel that is turned in a buffer (1000 series of 20,000, with 8 to 64 KiB).
inline constexpr int64_t kTurnedPanelBytes = 16 << 10;

// The least rows of a panel: at all, and for each row that it reads before its first result (the
// cube's maximum of 7, and its median of 11).
inline constexpr int64_t kLeastRows = 16;
inline constexpr int64_t kHalosPerPanel = 4;

// A lane takes a whole series rather than a shorter stretch than this (series of 500 and 2000).
inline constexpr int64_t kLeastStretch = 64;

// Interleaved series that fill this much take a lane each, though lanes stay idle (4 to 10
// columns).
inline constexpr int64_t kLeastInterleavedBytes = 32;

// Reasoned: a task that reads a window's length before its first result has at least this many
// windows of results, if that leaves one for each worker.
inline constexpr int64_t kWindowsPerTask = 4;

// Reasoned: the states of a task's segments fit the level-2 cache, unless the window is too long.
inline constexpr int64_t kCoreBytes = 512 << 10;

// Reasoned: the heads of a tile of extremes take 64 KiB.
inline constexpr int64_t kExtremeTile = 512;

// Reasoned: the work of one element.
inline constexpr double kFoldWork = 24;
inline constexpr double kQuantileWork = 100;

// The longest window whose elements each lane keeps in order, in bytes of one lane (medians of 40
// to 256).
inline constexpr int64_t kMostSlidBytes = 1024;

// A longer window's elements are sorted together with this many windows of others, or with one if
// that would be more elements than the next number (medians of 1001 and 30,001, with 2 to 6).
inline constexpr int64_t kWindowsPerSort = 5;
inline constexpr int64_t kMostSortedBeside = 1 << 17;

}  // namespace strida::cpu::tuning::windows
