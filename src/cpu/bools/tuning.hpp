// The tuned numbers of bools. cpu/runtime/tuning.hpp says how to read them.
#pragma once

#include <cstdint>

namespace strida::cpu::tuning::bools {

// Reasoned: a row of bools is searched, and not folded, if it fills a few vectors. The pieces of a
// long one take a few microseconds each.
inline constexpr int64_t kLeastSearchedBools = 256;
inline constexpr int64_t kSearchedPiece = 128 << 10;

// Reasoned: under a mask, runs of more elements are worth a vector copy each.
inline constexpr int64_t kLeastExpandedRun = 8;

}  // namespace strida::cpu::tuning::bools
