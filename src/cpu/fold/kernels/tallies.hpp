// Kernels that fold leaves into the states of a tally (core/folds/folds.hpp), held in float64.
#pragma once

#include "cpu/fold/kernels/absent.hpp"
#include "cpu/fold/kernels/fold.hpp"

namespace strida::cpu {

// Which elements are absent. A "marked" one has all bits set, and any other NaN is then canonical.
enum class Absent : uint8_t { kNone, kMarked, kEveryNan };

// The bits of the largest magnitude that is present. A marked float32 is still above the canonical
// NaN when it is widened.
constexpr uint64_t highest_present(Absent absent, DType type) {
  if (absent == Absent::kNone) return sign_bit(type) - 1;
  return absent == Absent::kMarked ? canonical_nan_bits(type) : infinity_bits(type);
}

inline bool is_present(double x, Absent absent) {
  return bit_cast<uint64_t>(std::fabs(x)) <= highest_present(absent, DType::kFloat64);
}

// No mask marks y.
constexpr Absent absent_in_y(Absent absent) {
  return absent == Absent::kMarked ? Absent::kNone : absent;
}

struct TallyPiece {
  Plane elements;
  Plane second;  // the weights or y, of the accumulator's type
  int64_t rows;
  int64_t columns;
  Absent absent;
  bool is_staged;  // nothing worth fetching follows it
  const Tolerance& tolerance;
};

// Both folds leave a state for each leaf. They return whether any leaf has better anchors, and mark
// those by a weight of NaN.
struct TallyKernels {
  bool (*along)(const TallyPiece& piece, std::byte* states);  // each row is a leaf
  // Each column is a leaf, and a row has a cache line of them or more.
  bool (*across)(const TallyPiece& piece, std::byte* pending, std::byte* states);
  // The room that `across` needs for each column, with a cache line of columns to spare.
  int64_t pending_bytes;

  // Writes float64, or int64 for a count, in whole vectors.
  void (*finish)(const std::byte* states, int64_t count, Statistic statistic, double ddof,
                 std::byte* results);
  // The first state from `first` on that is in doubt, or else `count`.
  int64_t (*find_doubt)(const std::byte* states, int64_t first, int64_t count,
                        const Tolerance& tolerance);
  TotalKernels totals;  // only to join
};

// Both types are float32 or float64, and the accumulator is no narrower.
const TallyKernels& tally_kernels(Tally tally, DType input, DType accumulator);

}  // namespace strida::cpu
