// Element types and their values, spelled out with no code from the library.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "strida/strida.h"

constexpr bool operator==(strida_dtype a, strida_dtype b) {
  return a.code == b.code && a.bits == b.bits && a.lanes == b.lanes;
}

namespace conformance {

using Type = strida_dtype;
inline constexpr Type kDefault{};
inline constexpr Type kF16{STRIDA_FLOAT, 16, 1}, kBF16{STRIDA_BFLOAT, 16, 1};
inline constexpr Type kE4M3{STRIDA_FLOAT8_E4M3FN, 8, 1}, kE5M2{STRIDA_FLOAT8_E5M2, 8, 1};
inline constexpr Type kF32{STRIDA_FLOAT, 32, 1}, kF64{STRIDA_FLOAT, 64, 1};
inline constexpr Type kI8{STRIDA_INT, 8, 1}, kI16{STRIDA_INT, 16, 1};
inline constexpr Type kI32{STRIDA_INT, 32, 1}, kI64{STRIDA_INT, 64, 1};
inline constexpr Type kU8{STRIDA_UINT, 8, 1}, kU16{STRIDA_UINT, 16, 1};
inline constexpr Type kU32{STRIDA_UINT, 32, 1}, kU64{STRIDA_UINT, 64, 1};
inline constexpr Type kBool{STRIDA_BOOL, 8, 1};
inline constexpr Type kC32{STRIDA_COMPLEX, 32, 1}, kC64{STRIDA_COMPLEX, 64, 1};
inline constexpr Type kC128{STRIDA_COMPLEX, 128, 1};

inline constexpr std::array kWideFloatTypes{kF16, kBF16, kF32, kF64};
inline constexpr std::array kFloatTypes{kF16, kBF16, kF32, kF64, kE4M3, kE5M2};
inline constexpr std::array kIntegerTypes{kI8, kI16, kI32, kI64, kU8, kU16, kU32, kU64};
inline constexpr std::array kRealTypes{kF16, kBF16, kF32, kF64, kI8,   kI16,  kI32, kI64,
                                       kU8,  kU16,  kU32, kU64, kBool, kE4M3, kE5M2};
inline constexpr std::array kAllTypes{kF16, kBF16, kF32, kF64,  kI8,  kI16, kI32,  kI64,  kU8,
                                      kU16, kU32,  kU64, kBool, kC32, kC64, kC128, kE4M3, kE5M2};
inline constexpr std::array kOneTypePerWidth{kU8, kBF16, kF32, kI64, kC128};

// One element's bits, zero-extended. Operators only ever move a complex128, so its upper half is
// a function of the lower (see `store`).
using Bits = uint64_t;
using Values = std::vector<Bits>;

inline bool is_float(Type type) {
  return type.code == STRIDA_FLOAT || type.code == STRIDA_BFLOAT || type == kE4M3 || type == kE5M2;
}
inline int64_t size_of(Type type) { return type.bits / 8; }
inline int64_t alignment_of(Type type) {
  return type.bits / (type.code == STRIDA_COMPLEX ? 16 : 8);
}
std::string name_of(Type type);

inline Bits truncated(Type type, Bits bits) {
  return type.bits >= 64 ? bits : bits & ((Bits{1} << type.bits) - 1);
}

// An integer or a bool as 64 bits of two's complement.
uint64_t widened(Type type, Bits bits);

// Exact but for 64-bit integers.
double to_double(Type type, Bits bits);

// To a float type: rounds once, to nearest even, and gives the canonical NaN. To any other type:
// `value` must be a whole number that fits int64, and wraps.
Bits from_double(Type type, double value);

// The ends of the type's order: the infinities for floats that have them.
Bits lowest(Type type);
Bits highest(Type type);

bool is_nan(Type type, Bits bits);

// An integer that orders as selection does: the zeros tie, and so do all NaNs, above +inf.
uint64_t rank_of(Type type, Bits bits);

void store(Type type, Bits bits, uint8_t* to);
Bits load(Type type, const uint8_t* from);

}  // namespace conformance
