// The exponential and the logarithm with strida's bits. Number is float or double.
#pragma once

#include <cmath>
#include <limits>
#include <numbers>

namespace conformance::oracle {

// Of 2^f, from the highest power down to the first.
inline constexpr double kSingleCoefficients[] = {0x1.5bb9f4p-10, 0x1.3cea8ap-7, 0x1.c6b754p-5,
                                                 0x1.ebf9bcp-3, 0x1.62e42ap-1};
inline constexpr double kDoubleCoefficients[] = {
    0x1.e79bb4f8ae3c1p-32, 0x1.e61b501745fa2p-28, 0x1.b5267ce3c2e94p-24, 0x1.62bfc79cf0943p-20,
    0x1.ffcbfba97d8d0p-17, 0x1.4309130ed8fbcp-13, 0x1.5d87fe78cd6e1p-10, 0x1.3b2ab6fba0118p-7,
    0x1.c6b08d7049fe8p-5,  0x1.ebfbdff82c5a4p-3,  0x1.62e42fefa39efp-1};

template <class Number>
Number power_of_two(Number power) {
  const Number whole = std::nearbyint(power);
  if (!(whole >= std::numeric_limits<Number>::min_exponent)) return 0;
  Number value = 0;
  const auto evaluate = [&](const auto& coefficients) {
    for (const double one : coefficients)
      value = (value + static_cast<Number>(one)) * (power - whole);
  };
  sizeof(Number) == 4 ? evaluate(kSingleCoefficients) : evaluate(kDoubleCoefficients);
  return std::ldexp(1 + value, static_cast<int>(whole));
}

// offset + log(x), for x of 1 or more.
template <class Number>
Number plus_log(Number offset, Number x) {
  const int power = std::ilogb(x * static_cast<Number>(std::numbers::sqrt2));
  const Number rest = std::ldexp(x, -power);
  const Number ratio = (rest - 1) / (rest + 1);
  Number series = 0;
  for (int odd = sizeof(Number) == 4 ? 9 : 19; odd >= 1; odd -= 2) {
    series = static_cast<Number>(2.0 / odd) + ratio * ratio * series;
  }
  const Number coarse = offset + static_cast<Number>(power * 0x1.62e4p-1);
  return coarse + (power * static_cast<Number>(0x1.7f7d1cf79abcap-20) + ratio * series);
}

}  // namespace conformance::oracle
