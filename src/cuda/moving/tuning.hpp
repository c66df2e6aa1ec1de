// The tuned numbers of the moving windows. All are reasoned: none has been timed on a GPU.
#pragma once

#include <cstdint>

namespace strida::cuda::tuning {

inline constexpr int kWindowThreads = 128;

// A thread's results. The heads of eight variances take 48 registers.
inline constexpr int kWindowResults = 8;

// A quantile's window that one thread sorts, in 32 registers.
inline constexpr int kMostSortedByThread = 16;

// A longer window's piece has this many elements, which one block sorts, or else two windows.
inline constexpr int64_t kLeastPieceLength = 2048;
inline constexpr int kPieceThreads = 256;

// The elements of the pieces that are sorted at once.
inline constexpr int64_t kPieceElementsAtOnce = 1 << 23;

}  // namespace strida::cuda::tuning
