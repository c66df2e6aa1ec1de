// What each reduction computes: its fold, its types, and its result for no elements.
#pragma once

#include <span>

#include "core/folds/folds.hpp"
#include "core/ordered_key.hpp"
#include "core/view.hpp"

namespace strida {

enum class Fold : uint8_t {
  kSum,
  kSumSquares,
  kProduct,
  kMin,
  kMax,
  kAbsMax,
  kLogSumExp,
  kCount,
  kMoments,
  kComoments
};

// A row of the table of reductions.
struct Reduction {
  enum Input : uint8_t { kReals, kRealsOrComplex, kFloats, kPairsOfReals };
  // The type of its results, other than a count.
  enum Output : uint8_t { kTotal, kFraction, kElement, kInt64 };
  enum Option : uint8_t { kWeights = 1, kDdof = 2, kGroups = 4 };

  struct Result {
    const char* name;
    Statistic statistic;
  };

  bool takes(Option option) const { return (options & option) != 0; }

  const char* name;
  Fold fold;  // a position's is that of its extreme
  Input input;
  Output output;
  int options;
  std::span<const Result> results;
};

// Refuses a number that is no reduction.
const Reduction& reduction_of(strida_reduction number);

// The name for messages, also of a number that is no reduction.
const char* reduction_name(strida_reduction number);

// Refuses a reduction that has no form by groups.
const Reduction& group_reduction_of(strida_reduction number);

// These have entry points of their own.
extern const Reduction kMomentsReduction;
extern const Reduction kComomentsReduction;
extern const Reduction kCovReduction;
extern const Reduction kCorrReduction;

// These pick an element by comparing keys, so they need no order.
STRIDA_HD constexpr bool is_extreme(Fold fold) {
  return fold == Fold::kMin || fold == Fold::kMax || fold == Fold::kAbsMax;
}

STRIDA_HD constexpr bool is_spread(Fold fold) {
  return fold == Fold::kMoments || fold == Fold::kComoments;
}

constexpr bool carries_state(Fold fold, DType accumulator) {
  return fold == Fold::kLogSumExp || is_spread(fold) ||
         (fold == Fold::kProduct && is_float(accumulator));
}

STRIDA_HD inline ExtremeKey extreme_key(Fold fold, DType type) {
  return fold == Fold::kAbsMax ? ExtremeKey::of_magnitude(type)
                               : ExtremeKey::of(type, fold == Fold::kMax);
}

// For kMin and kMax. Every NaN is below all numbers, so it wins only where there is nothing else.
STRIDA_HD inline ExtremeKey extreme_key_skipping_nan(Fold fold, DType type) {
  ExtremeKey key = extreme_key(fold, type);
  key.rotation = 0 - key.rotation;
  return key;
}

// `asked` is the caller's dtype option.
DType result_type(const Reduction& reduction, DType input, strida_dtype asked, bool is_weighted);

// The input that decides the type of a pair's results.
DType wider_input(DType x, DType y);

constexpr DType float_accumulator(DType input, DType result) {
  const bool is_wide = !is_float(input) || input == DType::kFloat64 || result == DType::kFloat64;
  return is_wide ? DType::kFloat64 : DType::kFloat32;
}

// The result's bits from an exact total of integers: the mean's division, then one rounding.
STRIDA_HD inline uint64_t finish_total(uint64_t total, DType result, bool mean, int64_t count) {
  if (!is_float(result)) return total;
  const auto sum = static_cast<double>(static_cast<int64_t>(total));
  return round_to_bits(mean ? sum / static_cast<double>(count) : sum, result);
}

// The result's bits when nothing is present.
STRIDA_HD inline uint64_t empty_total(Fold fold, DType result, bool mean) {
  if (fold == Fold::kLogSumExp) return infinity_bits(result) | sign_bit(result);
  const bool picks = fold == Fold::kMin || fold == Fold::kMax;
  const uint64_t identity = fold == Fold::kProduct ? 1 : 0;
  if (!is_float(result)) return picks ? worst_bits(result, fold == Fold::kMax) : identity;
  if (mean || picks || is_spread(fold)) return canonical_nan_bits(result);
  return round_to_bits(static_cast<double>(identity), result);
}

}  // namespace strida
