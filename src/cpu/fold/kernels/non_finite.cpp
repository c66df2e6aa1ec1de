#include "cpu/fold/kernels/non_finite.hpp"

#include <cmath>

#include "cpu/runtime/kernels/by_type.hpp"
#include "ops/lists/lists.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/fold/kernels/non_finite.cpp"
#include "cpu/runtime/kernels/targets.hpp"
// After targets.hpp:
#include "cpu/runtime/kernels/numbers-inl.hpp"
#include "cpu/runtime/kernels/stream-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace strida::cpu::HWY_NAMESPACE {
namespace {

// The sum carries into the top bit only if the element has all of the bits.
template <DType kType, class D>
HWY_INLINE hn::Vec<D> top_bit_if_non_finite(D d, hn::Vec<D> bits) {
  using T = hn::TFromD<D>;
  return hn::Add(hn::And(bits, hn::Set(d, static_cast<T>(non_finite_bits(kType)))),
                 hn::Set(d, static_cast<T>(sign_bit(kType) - non_finite_bits(kType))));
}

template <DType kType>
using Bits = hwy::SignedFromSize<size_of(kType)>;

template <DType kType>
bool scan(const std::byte* run, int64_t count) {
  using D = Full<Bits<kType>>;
  auto seen = hn::Zero(D());
  const auto see = [&](hn::Vec<D> bits)
                       HWY_ATTR { seen = hn::Or(seen, top_bit_if_non_finite<kType>(D(), bits)); };
  const int64_t whole = count / kLanes<D>;
  Stream::by_policy().walk<kBytes<D>>(
      run, whole, [&](const std::byte* at) HWY_ATTR { see(load_vector(D(), at)); });
  see(load_part(D(), run + whole * kBytes<D>, count % kLanes<D>));
  return !hn::AllFalse(D(), hn::IsNegative(seen));
}

// A vector of elements times the factor. Without kMayMakeNaN, a NaN comes out as anything.
template <DType kType, bool kMayMakeNaN, class D>
HWY_INLINE hn::Vec<D> times(D d, hn::Vec<D> bits, double factor) {
  using Wide = std::conditional_t<kType == DType::kFloat64, double, float>;
  using W = Full<Wide>;
  const auto factors = hn::Set(W(), static_cast<Wide>(factor));
  const auto product = [&](auto part) HWY_ATTR {
    const auto wide = widen<kType>(W(), hn::BitCast(StoredTag<kType, W>(), part));
    return hn::BitCast(hn::DFromV<decltype(part)>(), narrow<kType>(W(), hn::Mul(wide, factors)));
  };
  if constexpr (kLanes<D> == kLanes<W>) {
    return product(bits);
  } else if constexpr (kType == DType::kBFloat16 && !kMayMakeNaN) {
    // Even and odd elements widen in place, with no shuffle.
    const Full<uint32_t> pairs;
    const auto high = hn::Set(pairs, 0xffff0000);
    const auto rounded = [&](auto wide) HWY_ATTR {
      return rounded_to_high_half(pairs,
                                  hn::BitCast(pairs, hn::Mul(hn::BitCast(W(), wide), factors)));
    };
    const auto even = rounded(hn::ShiftLeft<16>(hn::BitCast(pairs, bits)));
    const auto odd = rounded(hn::And(hn::BitCast(pairs, bits), high));
    return hn::BitCast(d, hn::OrAnd(hn::ShiftRight<16>(even), odd, high));
  } else {
    const hn::Half<D> half;
    return hn::Combine(d, times<kType, true>(half, hn::UpperHalf(half, bits), factor),
                       times<kType, true>(half, hn::LowerHalf(half, bits), factor));
  }
}

template <DType kType, bool kMayMakeNaN>
HWY_FLATTEN bool scale_by(std::byte* run, int64_t count, double factor) {
  using D = Full<Bits<kType>>;
  auto seen = hn::Zero(D());
  const auto scaled = [&](hn::Vec<D> bits) HWY_ATTR {
    return hn::IfThenElse(hn::IsNegative(top_bit_if_non_finite<kType>(D(), bits)), bits,
                          times<kType, kMayMakeNaN>(D(), bits, factor));
  };
  // What follows a small tensor may be another thread's to write.
  const Stream stream =
      count * size_of(kType) > kPageLead ? Stream::by_policy() : Stream::by_lines(0);
  const int64_t whole = count / kLanes<D>;
  stream.walk<kBytes<D>>(run, whole, [&](std::byte* at) HWY_ATTR {
    const auto bits = scaled(load_vector(D(), at));
    store_vector(D(), bits, at);
    seen = hn::Or(seen, top_bit_if_non_finite<kType>(D(), bits));
  });
  run += whole * kBytes<D>;
  count %= kLanes<D>;
  if (count > 0) {
    // An infinite factor would turn the padding into NaN.
    const auto bits =
        hn::IfThenElseZero(hn::FirstN(D(), count), scaled(load_part(D(), run, count)));
    store_part(D(), bits, run, count);
    seen = hn::Or(seen, top_bit_if_non_finite<kType>(D(), bits));
  }
  return !hn::AllFalse(D(), hn::IsNegative(seen));
}

bool saturates_e4m3(const std::byte* run, int64_t count, float factor) {
  if (!(std::fabs(factor) > 1)) return false;
  const Full<uint8_t> d;
  auto largest = hn::Zero(d);
  for (int64_t at = 0; at < count; at += kVectorBytes) {
    const auto bits = load_part(d, run + at, HWY_MIN(count - at, kVectorBytes));
    largest = hn::Max(largest, hn::And(bits, hn::Set(d, 0x7f)));
  }
  return float8_to_float(hn::ReduceMax(d, largest), DType::kFloat8E4M3) * std::fabs(factor) >
         kMostE4M3Product;
}

template <DType kType>
bool scale(std::byte* run, int64_t count, double factor) {
  if constexpr (kType == DType::kFloat8E4M3) {
    const bool saturates = saturates_e4m3(run, count, static_cast<float>(factor));
    return scale_by<kType, true>(run, count, factor) || saturates;
  }
  if constexpr (kType == DType::kBFloat16) {
    if (std::isfinite(static_cast<float>(factor)))
      return scale_by<kType, false>(run, count, factor);
  }
  return scale_by<kType, true>(run, count, factor);
}

constexpr auto kKernels = by_type([]<DType kType>() -> NonFiniteKernels {
  if constexpr (is_float(kType)) return {&scan<kType>, &scale<kType>};
  return {};
});

}  // namespace
}  // namespace strida::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace strida::cpu {

const NonFiniteKernels& non_finite_kernels(DType dtype) { return STRIDA_FOR_ISA(kKernels)[dtype]; }

}  // namespace strida::cpu
#endif
