// The arithmetic that both back ends share, for single floats and doubles.
//
// A formula is written once, for any Real, with operators and the few operations below. The CPU's
// kernels define the same operations for vectors, and include the formulas again.
#pragma once

#include <cmath>
#include <limits>
#include <type_traits>

#include "core/dtype.hpp"

#ifdef __CUDACC__
#define STRIDA_FORMULA __host__ __device__ __forceinline__
#else
#define STRIDA_FORMULA inline __attribute__((always_inline))
#endif

namespace strida {

template <class Number>
struct FloatFormat {
  using Bits = std::conditional_t<sizeof(Number) == 4, uint32_t, uint64_t>;
  static constexpr DType kType = sizeof(Number) == 4 ? DType::kFloat32 : DType::kFloat64;
  static constexpr int kMantissaBits = mantissa_bits(kType);
  static constexpr int kBias = exponent_bias(kType);
  // From here to twice this, the numbers are the whole ones, and the mantissa counts them.
  static constexpr double kWhole = static_cast<double>(uint64_t{1} << kMantissaBits);
};

// The type of one of a Real's numbers.
template <class Real>
using NumberOf = Real;

template <class Real>
STRIDA_FORMULA Real constant(double value) {
  return static_cast<Real>(value);
}

template <class Real>
STRIDA_FORMULA bool is_nan(Real x) {
  return x != x;
}

template <class Real>
STRIDA_FORMULA Real choose(bool condition, Real if_true, Real if_false) {
  return condition ? if_true : if_false;
}

// `floor` is a number other than zero, and is the result where x is a quiet NaN.
template <class Real>
STRIDA_FORMULA Real larger(Real x, Real floor) {
  return std::fmax(x, floor);
}

template <class Real>
STRIDA_FORMULA Real magnitude_of(Real x) {
  return std::fabs(x);
}

// Correctly rounded, as IEEE 754 demands.
template <class Real>
STRIDA_FORMULA Real square_root(Real x) {
  return std::sqrt(x);
}

// x with the exponent field of 1.
template <class Real>
STRIDA_FORMULA Real significand_of(Real x) {
  using Format = FloatFormat<Real>;
  using Bits = typename Format::Bits;
  constexpr auto kField = static_cast<Bits>(infinity_bits(Format::kType));
  return bit_cast<Real>((bit_cast<Bits>(x) & ~kField) | bit_cast<Bits>(Real{1}));
}

// The number whose sign and exponent field are the lowest bits of x, and whose mantissa is 0.
template <class Real>
STRIDA_FORMULA Real low_bits_as_exponent(Real x) {
  using Format = FloatFormat<Real>;
  return bit_cast<Real>(bit_cast<typename Format::Bits>(x) << Format::kMantissaBits);
}

// FloatFormat::kWhole plus the exponent field of x, which is not negative.
template <class Real>
STRIDA_FORMULA Real exponent_as_low_bits(Real x) {
  using Format = FloatFormat<Real>;
  using Bits = typename Format::Bits;
  return bit_cast<Real>(bit_cast<Bits>(x) >> Format::kMantissaBits |
                        bit_cast<Bits>(constant<Real>(Format::kWhole)));
}

#include "core/exp_log-inl.hpp"

}  // namespace strida
