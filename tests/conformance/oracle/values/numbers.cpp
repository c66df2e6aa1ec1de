#include "conformance/oracle/values/numbers.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

namespace conformance {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

int fraction_bits(Type type) {
  if (type.bits == 8) return type == kE4M3 ? 3 : 2;
  if (type.bits == 16) return type.code == STRIDA_BFLOAT ? 7 : 10;
  return type.bits == 32 ? 23 : 52;
}

Bits sign_bit(Type type) { return Bits{1} << (type.bits - 1); }
// e4m3 has no infinity, and rounds whatever is too large to 448.
Bits infinity_bits(Type type) {
  return type == kE4M3 ? 0x7e : sign_bit(type) - (Bits{1} << fraction_bits(type));
}
int least_exponent(Type type) { return type == kE4M3 ? -6 : type == kBF16 ? -126 : -14; }

std::vector<double> all_values_of(Type type) {
  const int fraction = fraction_bits(type);
  std::vector<double> table(2 * sign_bit(type));
  for (int bits = 0; bits < static_cast<int>(sign_bit(type)); ++bits) {
    const int binade = std::max((bits >> fraction) - 1, 0);
    double value =
        std::ldexp(bits - (binade << fraction), binade + least_exponent(type) - fraction);
    if (bits == static_cast<int>(infinity_bits(type)) && type != kE4M3) value = kInfinity;
    if (is_nan(type, bits)) value = std::nan("");
    table[bits] = value;
    table[bits + sign_bit(type)] = -value;
  }
  return table;
}

Bits round_to_narrow(Type type, double value) {
  const int fraction = fraction_bits(type);
  const double magnitude = std::min(std::abs(value), 0x1p128);
  const int exponent = std::max(std::ilogb(magnitude), least_exponent(type));
  const auto steps = static_cast<Bits>(std::rint(std::ldexp(magnitude, fraction - exponent)));
  const Bits bits = (static_cast<Bits>(exponent - least_exponent(type)) << fraction) + steps;
  return std::min(bits, infinity_bits(type)) | (std::signbit(value) ? sign_bit(type) : 0);
}

}  // namespace

std::string name_of(Type type) {
  if (type == kBool) return "bool";
  if (type.bits == 8 && is_float(type)) return type == kE4M3 ? "float8_e4m3fn" : "float8_e5m2";
  constexpr std::array kFamilies{"int", "uint", "float", "handle", "bfloat", "complex"};
  return kFamilies.at(type.code) + std::to_string(type.bits);
}

uint64_t widened(Type type, Bits bits) {
  if (type.code == STRIDA_BOOL) return bits != 0 ? 1 : 0;
  const bool negative = type.code == STRIDA_INT && (bits & sign_bit(type)) != 0;
  return negative ? bits | ~truncated(type, ~Bits{0}) : bits;
}

double to_double(Type type, Bits bits) {
  static const std::vector<double> float16 = all_values_of(kF16);
  static const std::vector<double> bfloat16 = all_values_of(kBF16);
  static const std::vector<double> e4m3 = all_values_of(kE4M3);
  static const std::vector<double> e5m2 = all_values_of(kE5M2);
  if (type == kF32) return std::bit_cast<float>(static_cast<uint32_t>(bits));
  if (type == kF64) return std::bit_cast<double>(bits);
  if (is_float(type) && type.bits == 8) return (type == kE4M3 ? e4m3 : e5m2)[bits];
  if (is_float(type)) return (type == kF16 ? float16 : bfloat16)[bits];
  if (type == kU64) return static_cast<double>(bits);
  return static_cast<double>(static_cast<int64_t>(widened(type, bits)));
}

Bits from_double(Type type, double value) {
  if (!is_float(type)) return truncated(type, static_cast<int64_t>(value));
  if (std::isnan(value) && type == kE4M3) return 0x7f;
  if (std::isnan(value)) return infinity_bits(type) | Bits{1} << (fraction_bits(type) - 1);
  if (type == kF32) return std::bit_cast<uint32_t>(static_cast<float>(value));
  if (type == kF64) return std::bit_cast<Bits>(value);
  return round_to_narrow(type, value);
}

Bits lowest(Type type) {
  if (is_float(type)) return sign_bit(type) | infinity_bits(type);
  return type.code == STRIDA_INT ? sign_bit(type) : 0;
}

Bits highest(Type type) {
  if (is_float(type)) return infinity_bits(type);
  return type == kBool ? 1 : truncated(type, ~lowest(type));
}

bool is_nan(Type type, Bits bits) {
  return is_float(type) && (bits & ~sign_bit(type)) > infinity_bits(type);
}

uint64_t rank_of(Type type, Bits bits) {
  constexpr uint64_t kZero = uint64_t{1} << 63;
  if (!is_float(type)) return widened(type, bits) + (type.code == STRIDA_INT ? kZero : 0);
  if (is_nan(type, bits)) return std::numeric_limits<uint64_t>::max();
  const Bits magnitude = bits & ~sign_bit(type);
  return magnitude == bits ? kZero + magnitude : kZero - magnitude;
}

void store(Type type, Bits bits, uint8_t* to) {
  const std::array<Bits, 2> halves{bits, bits * 0x9e3779b97f4a7c15};
  switch (type.bits) {  // Constant sizes make each copy one instruction.
    case 8:
      std::memcpy(to, halves.data(), 1);
      break;
    case 16:
      std::memcpy(to, halves.data(), 2);
      break;
    case 32:
      std::memcpy(to, halves.data(), 4);
      break;
    case 64:
      std::memcpy(to, halves.data(), 8);
      break;
    default:
      std::memcpy(to, halves.data(), 16);
  }
}

Bits load(Type type, const uint8_t* from) {
  Bits bits = 0;
  std::memcpy(&bits, from, std::min<size_t>(size_of(type), sizeof bits));
  return bits;
}

}  // namespace conformance
