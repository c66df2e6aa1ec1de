// The formulas of core/formulas.hpp, for vectors. That file gives the meaning of each operation.
// Included once for each Highway target.
#if defined(STRIDA_VECTOR_FORMULAS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef STRIDA_VECTOR_FORMULAS_INL
#undef STRIDA_VECTOR_FORMULAS_INL
#else
#define STRIDA_VECTOR_FORMULAS_INL
#endif

#include "core/formulas.hpp"
#include "cpu/runtime/kernels/numbers-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace strida::cpu::HWY_NAMESPACE {

template <class V>
struct Numbers {
  using Number = hn::TFromV<V>;
  static HWY_INLINE V all(Number value) { return hn::Set(hn::DFromV<V>(), value); }
};

template <class V>
using NumberOf = typename Numbers<V>::Number;

template <class V>
HWY_INLINE V constant(double value) {
  return Numbers<V>::all(static_cast<NumberOf<V>>(value));
}

template <class V>
HWY_INLINE auto is_nan(V x) {
  return hn::IsNaN(x);
}

template <class Mask, class V>
HWY_INLINE V choose(Mask condition, V if_true, V if_false) {
  return hn::IfThenElse(condition, if_true, if_false);
}

// x86 gives the second operand where one is NaN, and Arm gives the number.
template <class V>
HWY_INLINE V larger(V x, V floor) {
  return hn::Max(x, floor);
}

template <class V>
HWY_INLINE V magnitude_of(V x) {
  return hn::Abs(x);
}

template <class V>
HWY_INLINE V square_root(V x) {
  return hn::Sqrt(x);
}

template <class V>
HWY_INLINE V significand_of(V x) {
  return hn::BitwiseIfThenElse(constant<V>(HUGE_VAL), constant<V>(1), x);
}

template <class V>
HWY_INLINE auto bits_of(V x) {
  return hn::BitCast(hn::RebindToUnsigned<hn::DFromV<V>>(), x);
}

template <class V>
HWY_INLINE V low_bits_as_exponent(V x) {
  constexpr int kShift = FloatFormat<NumberOf<V>>::kMantissaBits;
  return hn::BitCast(hn::DFromV<V>(), hn::ShiftLeft<kShift>(bits_of(x)));
}

template <class V>
HWY_INLINE V exponent_as_low_bits(V x) {
  using Format = FloatFormat<NumberOf<V>>;
  const auto field = hn::ShiftRight<Format::kMantissaBits>(bits_of(x));
  return hn::Or(hn::BitCast(hn::DFromV<V>(), field), constant<V>(Format::kWhole));
}

// Several vectors as one Real. A formula is a long chain of steps that wait for each other, and a
// processor looks too little ahead to overlap such chains by itself. This interleaves them. Four
// did best (logsumexp of 1 x 151936, in the cache).
template <class V, int kCount = 4>
struct Several {
  static constexpr int kSize = kCount;

  template <class Make>
  static HWY_INLINE Several of(Make make) {
    Several all;
#pragma GCC unroll 8
    for (int i = 0; i < kCount; ++i) all.each[i] = make(i);
    return all;
  }

  V each[kCount];
};

template <class V>
struct Numbers<Several<V>> {
  using Number = NumberOf<V>;
  static HWY_INLINE Several<V> all(Number value) {
    return Several<V>::of([=](int /*i*/) HWY_ATTR { return Numbers<V>::all(value); });
  }
};

#define STRIDA_FOR_SEVERAL(name, step)                                                 \
  template <class V>                                                                   \
  HWY_INLINE Several<V> name(const Several<V>& a, const Several<V>& b) {               \
    return Several<V>::of([&](int i) HWY_ATTR { return step(a.each[i], b.each[i]); }); \
  }
STRIDA_FOR_SEVERAL(operator+, hn::Add)
STRIDA_FOR_SEVERAL(operator-, hn::Sub)
STRIDA_FOR_SEVERAL(operator*, hn::Mul)
STRIDA_FOR_SEVERAL(larger, larger)
#undef STRIDA_FOR_SEVERAL

template <class V>
HWY_INLINE Several<V> low_bits_as_exponent(const Several<V>& x) {
  return Several<V>::of([&](int i) HWY_ATTR { return low_bits_as_exponent(x.each[i]); });
}

#include "core/exp_log-inl.hpp"

}  // namespace strida::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
