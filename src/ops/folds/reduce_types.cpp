#include "ops/folds/reduce_types.hpp"

#include "ops/checks.hpp"

namespace strida {
namespace {

using enum Reduction::Input;
using enum Reduction::Output;
using enum Reduction::Option;

template <Statistic kStatistic>
constexpr Reduction::Result kOnly[] = {{"out", kStatistic}};
constexpr auto& kValue = kOnly<Statistic::kTotal>;

// By strida_reduction.
constexpr Reduction kReductions[] = {
    {"sum", Fold::kSum, kRealsOrComplex, kTotal, kWeights | kGroups, kValue},
    {"mean", Fold::kSum, kRealsOrComplex, kFraction, kWeights | kGroups, kOnly<Statistic::kMean>},
    {"sum_squares", Fold::kSumSquares, kReals, kTotal, 0, kValue},
    {"prod", Fold::kProduct, kReals, kTotal, 0, kValue},
    {"min", Fold::kMin, kReals, kElement, kGroups, kValue},
    {"max", Fold::kMax, kReals, kElement, kGroups, kValue},
    {"argmin", Fold::kMin, kReals, kInt64, 0, kValue},
    {"argmax", Fold::kMax, kReals, kInt64, 0, kValue},
    {"logsumexp", Fold::kLogSumExp, kReals, kFraction, 0, kValue},
    {"abs_max", Fold::kAbsMax, kFloats, kElement, 0, kValue},
    {"count", Fold::kCount, kReals, kInt64, kGroups, kOnly<Statistic::kCount>},
    {"var", Fold::kMoments, kReals, kFraction, kWeights | kDdof | kGroups,
     kOnly<Statistic::kVariance>},
    {"std", Fold::kMoments, kReals, kFraction, kWeights | kDdof | kGroups,
     kOnly<Statistic::kStandardDeviation>},
};

constexpr Reduction::Result kMomentsResults[] = {
    {"count", Statistic::kCount}, {"mean", Statistic::kMean}, {"var", Statistic::kVariance}};
constexpr Reduction::Result kComomentsResults[] = {
    {"count", Statistic::kCount},       {"mean_x", Statistic::kMean},
    {"mean_y", Statistic::kMeanOfY},    {"var_x", Statistic::kVariance},
    {"var_y", Statistic::kVarianceOfY}, {"cov", Statistic::kCovariance}};

bool is_reduction(strida_reduction number) {
  return number >= 0 && number < std::ssize(kReductions);
}

DType total_type(DType input, bool is_fractional, strida_dtype asked) {
  if (is_unset(asked)) {
    if (is_float(input) || is_complex(input)) return size_of(input) == 1 ? DType::kFloat32 : input;
    if (is_fractional) return DType::kFloat64;
    return is_signed_integer(input) || input == DType::kBool ? DType::kInt64 : DType::kUInt64;
  }
  const DType result = checked_dtype(asked, "dtype");
  if (is_complex(input)) {
    if (result == DType::kComplex64 || result == DType::kComplex128) return result;
    fail(STRIDA_ERROR_TYPE, "dtype", "expected complex64 or complex128 for %s input, got %s",
         name_of(input), name_of(result));
  }
  const bool needs_float = is_fractional || is_float(input);
  if (!is_float(result) && (needs_float || !is_integer(result))) {
    fail(STRIDA_ERROR_TYPE, "dtype", "expected a float%s type for %s input, got %s",
         needs_float ? "" : " or integer", name_of(input), name_of(result));
  }
  return result;
}

DType fixed_type(DType result, strida_dtype asked) {
  if (!is_unset(asked) && checked_dtype(asked, "dtype") != result) {
    fail(STRIDA_ERROR_TYPE, "dtype", "expected none or %s, got %s", name_of(result),
         name_of(checked_dtype(asked, "dtype")));
  }
  return result;
}

}  // namespace

constexpr Reduction kMomentsReduction{"moments", Fold::kMoments, kReals,
                                      kFraction, kDdof,          kMomentsResults};
constexpr Reduction kComomentsReduction{"comoments", Fold::kComoments, kPairsOfReals, kFraction,
                                        kDdof,       kComomentsResults};
constexpr Reduction kCovReduction{
    "cov", Fold::kComoments, kPairsOfReals, kFraction, kDdof, kOnly<Statistic::kCovariance>};
constexpr Reduction kCorrReduction{
    "corr", Fold::kComoments, kPairsOfReals, kFraction, 0, kOnly<Statistic::kCorrelation>};

const Reduction& reduction_of(strida_reduction number) {
  if (is_reduction(number)) return kReductions[number];
  fail(STRIDA_ERROR_VALUE, "reduction", "expected a strida_reduction constant, got %d", number);
}

const char* reduction_name(strida_reduction number) {
  return is_reduction(number) ? kReductions[number].name : "reduce";
}

const Reduction& group_reduction_of(strida_reduction number) {
  if (is_reduction(number) && kReductions[number].takes(kGroups)) return kReductions[number];
  fail(STRIDA_ERROR_VALUE, "reduction",
       "expected sum, mean, count, min, max, var or std, got %s (%d)", reduction_name(number),
       number);
}

DType result_type(const Reduction& reduction, DType input, strida_dtype asked, bool is_weighted) {
  if (reduction.output == kInt64) return fixed_type(DType::kInt64, asked);
  if (reduction.output == kElement) return fixed_type(input, asked);
  return total_type(input, is_weighted || reduction.output == kFraction, asked);
}

DType wider_input(DType x, DType y) {
  if (x == y || size_of(x) != size_of(y)) return size_of(x) > size_of(y) ? x : y;
  // Of one width, an integer has the wider mean, and neither of two floats holds the other.
  if (is_float(x) && is_float(y)) return DType::kFloat32;
  return is_float(x) ? y : x;
}

}  // namespace strida
