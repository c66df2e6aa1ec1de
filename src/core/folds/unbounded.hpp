// A Real with the digits of float64, and an exponent that has no bounds in practice. Where float64
// neither overflows nor underflows, every operation gives its bits.
#pragma once

#include "core/folds/folds.hpp"

namespace strida {

class Unbounded {
 public:
  Unbounded() = default;

  // value * 2^power.
  STRIDA_HD explicit Unbounded(double value, int power = 0) : power_(kNone) {
    set_significand(value);
    if (value == 0 || !(std::fabs(value) < HUGE_VAL)) return;
    const bool is_subnormal = std::fabs(value) < 0x1p-1022;
    const double normal = is_subnormal ? value * 0x1p64 : value;
    set_significand(significand_of(normal));
    power_ = power + static_cast<int>(bit_cast<uint64_t>(normal) >> 52 & 0x7ff) - 1023 -
             (is_subnormal ? 64 : 0);
  }

  // Only a subnormal number is rounded.
  STRIDA_HD explicit operator double() const {
    const int power = power_ < -2000 ? -2000 : (power_ > 2000 ? 2000 : power_);
    return significand() * two_to(power / 2) * two_to(power - power / 2);
  }

  friend STRIDA_HD Unbounded operator+(Unbounded a, Unbounded b) {
    const int power = a.power_ > b.power_ ? a.power_ : b.power_;
    return Unbounded(a.in_units_of(power) + b.in_units_of(power), power);
  }
  friend STRIDA_HD Unbounded operator-(Unbounded a, Unbounded b) {
    b.high_ ^= kSign;
    return a + b;
  }
  friend STRIDA_HD Unbounded operator*(Unbounded a, Unbounded b) {
    return Unbounded(a.significand() * b.significand(), a.power_ + b.power_);
  }
  friend STRIDA_HD Unbounded operator/(Unbounded a, Unbounded b) {
    return Unbounded(a.significand() / b.significand(), a.power_ - b.power_);
  }

  friend STRIDA_HD bool operator<(Unbounded a, Unbounded b) {
    const int power = a.power_ > b.power_ ? a.power_ : b.power_;
    return a.in_units_of(power) < b.in_units_of(power);
  }
  friend STRIDA_HD bool operator==(Unbounded a, Unbounded b) {
    return a.significand() == b.significand() && a.power_ == b.power_;
  }
  friend STRIDA_HD bool operator!=(Unbounded a, Unbounded b) { return !(a == b); }
  friend STRIDA_HD bool operator>(Unbounded a, Unbounded b) { return b < a; }
  friend STRIDA_HD bool operator<=(Unbounded a, Unbounded b) { return a < b || a == b; }

  friend STRIDA_HD Unbounded larger(Unbounded x, Unbounded floor) { return x > floor ? x : floor; }
  friend STRIDA_HD Unbounded magnitude_of(Unbounded x) {
    x.high_ &= ~kSign;
    return x;
  }
  friend STRIDA_HD Unbounded square_root(Unbounded x) {
    const int odd = x.power_ & 1;
    return Unbounded(std::sqrt(x.significand() * (1 + odd)), (x.power_ - odd) / 2);
  }
  friend STRIDA_HD Unbounded unless_vanished(Unbounded square, Unbounded /*factor*/) {
    return square + Unbounded(0);
  }

 private:
  // The power of zero, the infinities and NaN, which no scaling changes.
  static constexpr int kNone = -(1 << 28);
  static constexpr uint32_t kSign = 1U << 31;

  STRIDA_HD static double two_to(int power) {
    return bit_cast<double>(static_cast<uint64_t>(power + 1023) << 52);
  }

  // `power` is at least its own. Far below a unit, only its sign matters.
  STRIDA_HD double in_units_of(int power) const {
    return significand() * two_to(power_ - power < -200 ? -200 : power_ - power);
  }

  // Of a magnitude in [1, 2), unless it is zero, infinite or NaN.
  STRIDA_HD double significand() const { return bit_cast<double>(uint64_t{high_} << 32 | low_); }
  STRIDA_HD void set_significand(double value) {
    low_ = static_cast<uint32_t>(bit_cast<uint64_t>(value));
    high_ = static_cast<uint32_t>(bit_cast<uint64_t>(value) >> 32);
  }

  // In halves, since the padding beside a double would cost a CUDA thread a register.
  uint32_t low_;
  uint32_t high_;
  int power_;
};

}  // namespace strida
