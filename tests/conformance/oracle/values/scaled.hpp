// A float64 whose exponent has no bounds, for second tries.
#pragma once

#include <algorithm>
#include <cmath>

namespace conformance::oracle {

struct Scaled {
  Scaled(double value = 0, int64_t scale = 0) : fraction(value) {
    if (value == 0 || !std::isfinite(value)) return;
    int own = 0;
    fraction = std::frexp(value, &own);
    power = own + scale;
  }

  explicit operator double() const { return std::scalbln(fraction, power); }

  friend Scaled operator+(Scaled a, Scaled b) {
    const int64_t top =
        a.fraction == 0 ? b.power : (b.fraction == 0 ? a.power : std::max(a.power, b.power));
    return {std::scalbln(a.fraction, a.power - top) + std::scalbln(b.fraction, b.power - top), top};
  }
  friend Scaled operator-(Scaled a, Scaled b) { return a + Scaled(-b.fraction, b.power); }
  friend Scaled operator*(Scaled a, Scaled b) {
    return {a.fraction * b.fraction, a.power + b.power};
  }
  friend Scaled operator/(Scaled a, Scaled b) {
    return {a.fraction / b.fraction, a.power - b.power};
  }
  friend bool operator<(Scaled a, Scaled b) { return (a - b).fraction < 0; }
  friend bool operator==(Scaled a, Scaled b) {
    return a.fraction == b.fraction && a.power == b.power;
  }
  friend Scaled abs(Scaled a) { return {std::abs(a.fraction), a.power}; }
  friend Scaled sqrt(Scaled a) {
    const int64_t half = a.power / 2;
    return {std::sqrt(std::scalbln(a.fraction, a.power - 2 * half)), half};
  }
  friend bool isfinite(Scaled a) { return std::isfinite(a.fraction); }

  double fraction;
  int64_t power = 0;
};

}  // namespace conformance::oracle
