// The rules of a quantile that both back ends share: its ranks, the order of the elements, and the
// result.
#pragma once

#include "core/formulas.hpp"
#include "core/scalar.hpp"

namespace strida {

#include "core/quantile-inl.hpp"

enum class QuantileMethod : uint8_t {
  kLinear = STRIDA_QUANTILE_LINEAR,
  kLower = STRIDA_QUANTILE_LOWER,
  kHigher = STRIDA_QUANTILE_HIGHER,
  kNearest = STRIDA_QUANTILE_NEAREST,
  kMidpoint = STRIDA_QUANTILE_MIDPOINT,
  kInvertedCdf = STRIDA_QUANTILE_INVERTED_CDF,
  kAveragedInvertedCdf = STRIDA_QUANTILE_AVERAGED_INVERTED_CDF,
  kClosestObservation = STRIDA_QUANTILE_CLOSEST_OBSERVATION,
  kInterpolatedInvertedCdf = STRIDA_QUANTILE_INTERPOLATED_INVERTED_CDF,
  kHazen = STRIDA_QUANTILE_HAZEN,
  kWeibull = STRIDA_QUANTILE_WEIBULL,
  kMedianUnbiased = STRIDA_QUANTILE_MEDIAN_UNBIASED,
  kNormalUnbiased = STRIDA_QUANTILE_NORMAL_UNBIASED,
};

// The other methods always give one of the elements.
constexpr bool interpolates(QuantileMethod method) {
  using enum QuantileMethod;
  return method != kLower && method != kHigher && method != kNearest && method != kInvertedCdf &&
         method != kClosestObservation;
}

// NumPy's "virtual index", with the same roundings. It may lie beyond the ends.
STRIDA_HD inline double quantile_place(QuantileMethod method, double q, int64_t count) {
  if (method <= QuantileMethod::kMidpoint) return static_cast<double>(count - 1) * q;
  const double share = static_cast<double>(count) * q;
  if (method == QuantileMethod::kClosestObservation) return share - 1 - 0.5;
  if (method <= QuantileMethod::kInterpolatedInvertedCdf) return share - 1;
  // Hyndman and Fan's alpha, which is also their beta.
  const double alpha = method == QuantileMethod::kHazen            ? 0.5
                       : method == QuantileMethod::kWeibull        ? 0
                       : method == QuantileMethod::kMedianUnbiased ? 1.0 / 3
                                                                   : 0.375;
  return share + (alpha + q * (1 - alpha - alpha)) - 1;
}

// Where a quantile lies among the sorted elements, whose ranks count from 0.
struct Ranks {
  // For a count of 1 or more, and q in [0, 1]. Neither rank falls as q rises.
  STRIDA_HD static Ranks of(QuantileMethod method, double q, int64_t count) {
    const double place = quantile_place(method, q, count);
    if (place < 0) return {0, 0};
    const auto below = static_cast<int64_t>(place);
    if (below >= count - 1) return {count - 1, 0};
    const double beyond = place - static_cast<double>(below);
    switch (method) {
      case QuantileMethod::kLower:
        return {below, 0};
      case QuantileMethod::kHigher:
      case QuantileMethod::kInvertedCdf:
        return {below + (beyond > 0 ? 1 : 0), 0};
      case QuantileMethod::kNearest:
        return {below + (beyond > 0.5 ? 1 : beyond == 0.5 ? below & 1 : 0), 0};
      case QuantileMethod::kClosestObservation:
        return {beyond > 0 ? below + 1 : below | 1, 0};
      case QuantileMethod::kMidpoint:
        return {below, beyond > 0 ? 0.5 : 0};
      case QuantileMethod::kAveragedInvertedCdf:
        return beyond > 0 ? Ranks{below + 1, 0} : Ranks{below, 0.5};
      default:
        return {below, beyond};
    }
  }

  STRIDA_HD int64_t upper() const { return lower + (fraction > 0 ? 1 : 0); }

  int64_t lower;
  double fraction;  // of the way to the next rank
};

// Maps elements to unsigned keys in ascending order, from which the elements can be had back. A key
// may be wider than its element. The key of all ones stands for an absent element or a NaN, though
// an integer may have it too.
//
// The two zeros tie, and of equals the earlier comes first. So the keys of floats leave room for
// the zeros, and a zero's key holds its position above a bit that is set for +0. A sort of keys is
// then stable wherever that shows. A slice that is too long for this gives every zero position 0.
struct QuantileKey {
  // As many positions as fit where float32 has its NaNs.
  static constexpr int64_t kMostPositions = 1 << 21;

  STRIDA_HD static QuantileKey of(DType type, int64_t positions) {
    if (is_float(type))
      return {type, infinity_bits(type), 2 * static_cast<uint64_t>(positions) - 1};
    return {type, is_signed_integer(type) ? sign_bit(type) : 0, 0};
  }

  // Bits is as wide as the element. Both types are unsigned.
  template <class Key, class Bits>
  STRIDA_HD Key encode(Bits bits, Key position) const {
    const auto first_zero = static_cast<Key>(zero);
    constexpr int kSignPlace = 8 * sizeof(Bits) - 1;
    const Key sign = bits >> kSignPlace;
    const Key magnitude = bits & ((Key{1} << kSignPlace) - 1);
    const Key of_number = sign != 0 ? Key{0} - magnitude : static_cast<Key>(room) + magnitude;
    const Key of_float = first_zero + (magnitude == 0 ? 2 * position + (sign ^ 1) : of_number);
    const Key of_integer =
        (sizeof(Bits) == 1 && type == DType::kBool && bits > 1 ? 1 : bits) ^ first_zero;
    // Only the keys of floats have room.
    return room == 0 ? of_integer : magnitude > first_zero ? ~Key{0} : of_float;
  }

  // The element's bits. A true bool is 1.
  STRIDA_HD uint64_t decode(uint64_t key) const {
    if (!is_float(type)) return key ^ zero;
    if (key < zero) return sign_bit(type) | (zero - key);
    if (key - zero > room) return key - zero - room;
    return ((zero + room - key) & 1) != 0 ? sign_bit(type) : 0;
  }

  DType type;
  uint64_t zero;  // the lowest key of a zero; for floats, also the magnitude of infinity
  uint64_t room;  // how many more keys the zeros have
};

// The result's bits for a slice with nothing present, or with a NaN: NaN, or else the highest
// value.
STRIDA_HD inline uint64_t no_quantile(DType result) {
  if (is_float(result)) return canonical_nan_bits(result);
  if (result == DType::kBool) return 1;
  return (sign_bit(result) - 1) | (is_signed_integer(result) ? 0 : sign_bit(result));
}

// The result's bits, from the keys at the two ranks.
STRIDA_HD inline uint64_t quantile_between(const QuantileKey& key, uint64_t lower, uint64_t upper,
                                           double fraction, DType result) {
  if (fraction == 0 && result == key.type) return key.decode(lower);
  const uint64_t ends[2] = {key.decode(lower), key.decode(upper)};
  return round_to_bits(
      interpolated(load_double(&ends[0], key.type), load_double(&ends[1], key.type), fraction),
      result);
}

}  // namespace strida
