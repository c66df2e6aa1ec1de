// A Real with the digits of float64, and an exponent that has no bounds in practice. Where float64
// neither overflows nor underflows, every operation gives its bits.
#pragma once

#include "core/folds/folds.hpp"

namespace strida {

// Padding would cost a CUDA thread a register for each.
#pragma pack(push, 4)
class Unbounded {
 public:
  Unbounded() = default;

  // value * 2^power.
  STRIDA_HD explicit Unbounded(double value, int power = 0) : significand_(value), power_(kNone) {
    if (value == 0 || !(std::fabs(value) < HUGE_VAL)) return;
    const bool is_subnormal = std::fabs(value) < 0x1p-1022;
    const double normal = is_subnormal ? value * 0x1p64 : value;
    significand_ = significand_of(normal);
    power_ = power + static_cast<int>(bit_cast<uint64_t>(normal) >> 52 & 0x7ff) - 1023 -
             (is_subnormal ? 64 : 0);
  }

  // Only a subnormal number is rounded.
  STRIDA_HD explicit operator double() const {
    const int power = power_ < -2000 ? -2000 : (power_ > 2000 ? 2000 : power_);
    return significand_ * two_to(power / 2) * two_to(power - power / 2);
  }

  friend STRIDA_HD Unbounded operator+(Unbounded a, Unbounded b) {
    const int power = a.power_ > b.power_ ? a.power_ : b.power_;
    return Unbounded(a.in_units_of(power) + b.in_units_of(power), power);
  }
  friend STRIDA_HD Unbounded operator-(Unbounded a, Unbounded b) {
    b.significand_ = -b.significand_;
    return a + b;
  }
  friend STRIDA_HD Unbounded operator*(Unbounded a, Unbounded b) {
    return Unbounded(a.significand_ * b.significand_, a.power_ + b.power_);
  }
  friend STRIDA_HD Unbounded operator/(Unbounded a, Unbounded b) {
    return Unbounded(a.significand_ / b.significand_, a.power_ - b.power_);
  }

  friend STRIDA_HD bool operator<(Unbounded a, Unbounded b) {
    const int power = a.power_ > b.power_ ? a.power_ : b.power_;
    return a.in_units_of(power) < b.in_units_of(power);
  }
  friend STRIDA_HD bool operator==(Unbounded a, Unbounded b) {
    return a.significand_ == b.significand_ && a.power_ == b.power_;
  }
  friend STRIDA_HD bool operator!=(Unbounded a, Unbounded b) { return !(a == b); }
  friend STRIDA_HD bool operator>(Unbounded a, Unbounded b) { return b < a; }
  friend STRIDA_HD bool operator<=(Unbounded a, Unbounded b) { return a < b || a == b; }

  friend STRIDA_HD Unbounded larger(Unbounded x, Unbounded floor) { return x > floor ? x : floor; }
  friend STRIDA_HD Unbounded magnitude_of(Unbounded x) {
    x.significand_ = std::fabs(x.significand_);
    return x;
  }
  friend STRIDA_HD Unbounded square_root(Unbounded x) {
    const int odd = x.power_ & 1;
    return Unbounded(std::sqrt(x.significand_ * (1 + odd)), (x.power_ - odd) / 2);
  }
  friend STRIDA_HD Unbounded unless_vanished(Unbounded square, Unbounded /*factor*/) {
    return square + Unbounded(0);
  }

 private:
  // The power of zero, the infinities and NaN, which no scaling changes.
  static constexpr int kNone = -(1 << 28);

  STRIDA_HD static double two_to(int power) {
    return bit_cast<double>(static_cast<uint64_t>(power + 1023) << 52);
  }

  // `power` is at least its own. Far below a unit, only its sign matters.
  STRIDA_HD double in_units_of(int power) const {
    return significand_ * two_to(power_ - power < -200 ? -200 : power_ - power);
  }

  double significand_;  // of a magnitude in [1, 2), unless it is zero, infinite or NaN
  int power_;
};
#pragma pack(pop)

}  // namespace strida
