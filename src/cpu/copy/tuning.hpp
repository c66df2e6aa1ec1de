// The tuned numbers of copies. cpu/runtime/tuning.hpp says how to read them.
#pragma once

#include <cstdint>

namespace strida::cpu::tuning::copy {

// Reasoned: a block and its copy fit the level-2 cache.
inline constexpr int64_t kBlockBytes = 64 << 10;

// Reasoned: only runs of several whole cache lines gain from being written past the cache.
inline constexpr int64_t kLeastStreamedRunBytes = 256;

// The run that a transposed block writes (flatten of 4096 x 4096 in "F" order).
inline constexpr int64_t kTransposedRunBytes = 512;

// Reasoned: a block of fewer elements costs more to find than to copy.
inline constexpr int64_t kLeastBlockElements = 48;

// Reasoned: from this length on, memcpy is worth its call.
inline constexpr int64_t kLeastMemcpyBytes = 2048;

// Reasoned: a strided conversion goes in pieces that fit the level-1 cache. Pieces of this many
// rows suit a transposition, and rows of this many elements are worth a kernel call.
inline constexpr int64_t kConvertedPiece = 1024;
inline constexpr int64_t kConvertedSide = 32;

}  // namespace strida::cpu::tuning::copy
