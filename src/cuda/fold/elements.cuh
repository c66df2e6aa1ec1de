// How reducers read elements. The usual floats have a class each, so that their loops hold no test
// of the type. The other cases share code by width, and test the type once for a whole pack.
#pragma once

#include "cuda/fold/reducer.cuh"

namespace strida::cuda {

// Bit i is test(i).
template <int kCount, class Test>
STRIDA_DEVICE uint32_t flags_where(Test test) {
  uint32_t flags = 0;
  STRIDA_UNROLL
  for (int i = 0; i < kCount; ++i) flags |= test(i) ? 1U << i : 0;
  return flags;
}

// As the instruction for floats.
STRIDA_DEVICE double larger_or_nan(double a, double b) {
  const uint64_t tie = a == b ? bit_cast<uint64_t>(a) & bit_cast<uint64_t>(b) : INT64_MAX;
  return a > b ? a : (b > a ? b : bit_cast<double>(tie));
}
STRIDA_DEVICE float larger_or_nan(float a, float b) { return max_or_nan(a, b); }

template <DType kFloat>
struct Floats {
  using Raw = Bits<size_of(kFloat)>;
  using Real = std::conditional_t<sizeof(Raw) == 8, double, float>;
  static constexpr Kernels kKernels = sizeof(Raw) == 8 ? Kernels::kAcrossAndAlong : Kernels::kAll;
  static constexpr DType type = kFloat;

  template <class Number, class Items>
  STRIDA_DEVICE static Pack<Number, Items::kSize> values(Items items) {
    return make_pack<Items::kSize>([&](int i) -> Number { return to_real(items[i], kFloat); });
  }

  // For the 16-bit types, of which a word holds a pair.
  STRIDA_DEVICE static uint32_t pair_of(float low, float high) {
    return kFloat == DType::kFloat16 ? narrow_to_float16_pair(low, high)
                                     : narrow_to_bfloat16_pair(low, high);
  }
  STRIDA_DEVICE static uint32_t larger_pair(uint32_t a, uint32_t b) {
    return kFloat == DType::kFloat16 ? max_or_nan_float16_pair(a, b)
                                     : max_or_nan_bfloat16_pair(a, b);
  }

  // The largest value, or NaN, after each element's bits are masked by `keep` and flipped by
  // `flip`. Both touch only the sign, in one instruction.
  STRIDA_DEVICE static Real largest(Packed<Raw> pack, Raw flip,
                                    Raw keep = static_cast<Raw>(UINT64_MAX)) {
    if constexpr (sizeof(Raw) == 2) {
      const uint32_t flips = join_halves(flip, flip);
      const uint32_t keeps = join_halves(keep, keep);
      uint32_t pair = (pack.units[0] & keeps) ^ flips;
      STRIDA_UNROLL
      for (int i = 1; i < 4; ++i) pair = larger_pair(pair, (pack.units[i] & keeps) ^ flips);
      const auto halves = values<float>(Packed<Raw, 2>{{pair}});
      return larger_or_nan(halves[0], halves[1]);
    } else {
      Real top = bit_cast<Real>((pack[0] & keep) ^ flip);
      STRIDA_UNROLL
      for (int i = 1; i < pack.kSize; ++i)
        top = larger_or_nan(top, bit_cast<Real>((pack[i] & keep) ^ flip));
      return top;
    }
  }
};

// Named, so that their kernels are too.
struct Float16 : Floats<DType::kFloat16> {};
struct BFloat16 : Floats<DType::kBFloat16> {};
struct Float32 : Floats<DType::kFloat32> {};
struct Float64 : Floats<DType::kFloat64> {};

// Both 8-bit floats. They have no instructions of their own to gain from a class each.
struct Float8 {
  using Raw = uint8_t;
  using Real = float;
  static constexpr Kernels kKernels = Kernels::kAcrossAndAlong;

  DType type;

  template <class Number, class Items>
  STRIDA_DEVICE Pack<Number, Items::kSize> values(Items items) const {
    return make_pack<Items::kSize>([&](int i) -> Number { return to_real(items[i], type); });
  }
};

// Any real type of one width.
template <class RawBits>
struct Numbers {
  using Raw = RawBits;
  static constexpr Kernels kKernels = Kernels::kAcrossAndAlong;

  DType type;

  // For a type that is no float.
  STRIDA_DEVICE auto integer(Raw bits) const {
    using Signed = std::conditional_t<sizeof(Raw) < 4, int32_t, int64_t>;
    if constexpr (sizeof(Raw) == 8) return static_cast<Signed>(bits);
    const Raw sign = is_signed_integer(type) ? Raw{1} << (8 * sizeof(Raw) - 1) : 0;
    const Raw most = sizeof(Raw) == 1 && type == DType::kBool ? 1 : static_cast<Raw>(~Raw{0});
    return static_cast<Signed>((bits < most ? bits : most) ^ sign) - static_cast<Signed>(sign);
  }

  // As a float that holds the type, or for a type that is no float as double or uint64_t.
  template <class Number, class Items>
  STRIDA_DEVICE Pack<Number, Items::kSize> values(Items items) const {
    constexpr int kSize = Items::kSize;
    if constexpr (std::is_floating_point_v<Number>) {
      if (std::is_same_v<Number, float> || is_float(type)) {
        return make_pack<kSize>([&](int i) -> Number { return to_real(items[i], type); });
      }
      if (sizeof(Raw) == 8 && type == DType::kUInt64) {
        return make_pack<kSize>([&](int i) { return static_cast<Number>(items[i]); });
      }
    }
    return make_pack<kSize>([&](int i) { return static_cast<Number>(integer(items[i])); });
  }
};

// Each of these returns visit(the class that reads `type`). The first is for floats of 16 and
// 32 bits, and the second adds float64.
template <class Visit>
STRIDA_HD auto with_narrow_float(DType type, Visit visit) {
  if (type == DType::kFloat16) return visit(Float16{});
  return type == DType::kBFloat16 ? visit(BFloat16{}) : visit(Float32{});
}

template <class Visit>
STRIDA_HD auto with_float(DType type, Visit visit) {
  return type == DType::kFloat64 ? visit(Float64{}) : with_narrow_float(type, visit);
}

// For the floats that float32 holds.
template <class Visit>
auto with_single_float(DType type, Visit visit) {
  return size_of(type) == 1 ? visit(Float8{type}) : with_narrow_float(type, visit);
}

template <class Visit>
auto with_numbers(DType type, Visit visit) {
  if (size_of(type) == 1) return visit(Numbers<uint8_t>{type});
  if (size_of(type) == 2) return visit(Numbers<uint16_t>{type});
  return size_of(type) == 4 ? visit(Numbers<uint32_t>{type}) : visit(Numbers<uint64_t>{type});
}

// Rounds once to a float type. Only a double goes to float64. Rounding to 8 bits takes much code,
// which a kernel can do without.
template <bool kMayHave8Bits = true, class Real>
STRIDA_DEVICE void store_float(std::byte* out, Real value, DType type) {
  if (sizeof(Real) == 8 && type == DType::kFloat64)
    return store(out, from_real<uint64_t>(value, type));
  if (type == DType::kFloat32) return store(out, from_real<uint32_t>(value, type));
  if (kMayHave8Bits && size_of(type) == 1) return store(out, from_real<uint8_t>(value, type));
  store(out, from_real<uint16_t>(value, type));
}

}  // namespace strida::cuda
