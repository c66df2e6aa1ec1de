// Vectors of weights, and their exact sums. Included once for each Highway target.
#if defined(STRIDA_TOKEN_WEIGHTS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef STRIDA_TOKEN_WEIGHTS_INL
#undef STRIDA_TOKEN_WEIGHTS_INL
#else
#define STRIDA_TOKEN_WEIGHTS_INL
#endif

#include "cpu/draw/kernels/draw.hpp"
#include "cpu/runtime/kernels/formulas-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace strida::cpu::HWY_NAMESPACE {

template <class Real>
using TokenVectors = Several<hn::Vec<Full<Real>>>;

template <class Real>
inline constexpr int64_t kTokenStep = TokenVectors<Real>::kSize* kLanes<Full<Real>>;

// Calls body(i) for each of the vectors.
template <class Body>
HWY_INLINE void for_token_vectors(Body body) {
#pragma GCC unroll 8
  for (int i = 0; i < TokenVectors<float>::kSize; ++i) body(i);
}

// Softmax::relative_surprise, from the weights and their powers of two.
template <class Many>
HWY_INLINE Many surprises_of(const Many& weights, const Many& powers) {
  const Many lowest = constant<Many>(1 - FloatFormat<NumberOf<Many>>::kBias);
  return weights * (constant<Many>(0) - larger(powers, lowest));
}

// Softmax::relative_weight.
template <class Real>
class Weigher {
 public:
  // In a row with nothing above -inf, any finite largest gives the weights of 0.
  explicit Weigher(const Softmax<Real>& row) : row_(row), is_plain_(row.plain()) {
    if (row.largest == -kInfinite<Real>) row_.largest = 0;
  }

  HWY_INLINE TokenVectors<Real> operator()(const TokenVectors<Real>& logits) const {
    const auto weights = factors(logits);
    return weights.significand * weights.power;
  }

  HWY_INLINE ExactFactors<TokenVectors<Real>> factors(const TokenVectors<Real>& logits) const {
    return factors_of_two_to_the(powers(logits));
  }

  // Of two, which are the relative weights.
  HWY_INLINE TokenVectors<Real> powers(const TokenVectors<Real>& logits) const {
    using Many = TokenVectors<Real>;
    const Full<Real> d;
    Many gaps = logits - Numbers<Many>::all(row_.largest);
    if (HWY_UNLIKELY(!is_plain_)) {
      gaps = Many::of([&](int i) HWY_ATTR {
        const auto gap =
            logits.each[i] * hn::Set(d, row_.shrink) - hn::Set(d, row_.largest * row_.shrink);
        return hn::IfThenZeroElse(hn::Eq(logits.each[i], hn::Set(d, row_.largest)),
                                  gap * hn::Set(d, row_.stretch));
      });
    }
    return gaps * Numbers<Many>::all(row_.scale);
  }

 private:
  Softmax<Real> row_;
  bool is_plain_;
};

// Adds up Softmax::weight in each lane, with no conversion to 64 bits, which AVX2 lacks.
//
// Adding a constant rounds a relative weight to the high limb's grid, and leaves the limb in the
// sum's low bits. What the rounding dropped is exact, and gives the low limb in the same way.
template <class Real>
class LimbSums {
 public:
  using D = Full<Real>;
  using Limbs = hn::RebindToSigned<D>;

  HWY_INLINE LimbSums() : high_(hn::Zero(Limbs())), low_(high_) {}

  HWY_INLINE void add(hn::Vec<D> weights) {
    add_with([&](hn::Vec<D> rounder) HWY_ATTR { return weights + rounder; });
  }

  // The weights are an exact product, so the bits are the same with or without a fused operation.
  HWY_INLINE void add(hn::Vec<D> significands, hn::Vec<D> powers) {
    add_with([&](hn::Vec<D> rounder)
                 HWY_ATTR { return hn::MulAdd(significands, powers, rounder); });
  }

  HWY_INLINE hn::Vec<Limbs> high() const { return without(kHighRounder, high_); }
  HWY_INLINE hn::Vec<Limbs> low() const { return without(kLowRounder, low_); }

  // Of all lanes, which hold at most a block of tokens.
  HWY_INLINE Mass total() const {
    if (count_ == 0) return 0;
    return mass_of_limbs<Real>(static_cast<Bits>(hn::ReduceSum(Limbs(), high())),
                               hn::ReduceSum(Limbs(), low()));
  }

 private:
  using Bits = typename FloatFormat<Real>::Bits;
  static constexpr Real kLimb = static_cast<Real>(int64_t{1} << kLimbBits<Real>);
  static constexpr Real kHighRounder = static_cast<Real>(1.5 * FloatFormat<Real>::kWhole) / kLimb;
  static constexpr Real kLowRounder = kHighRounder / kLimb;

  // Both rounders and the high limb lie on the high limb's grid, so the difference is exact.
  template <class WeightsPlus>
  HWY_INLINE void add_with(WeightsPlus weights_plus) {
    const auto coarse = weights_plus(hn::Set(D(), kHighRounder));
    const auto fine = weights_plus(hn::Set(D(), kHighRounder + kLowRounder) - coarse);
    high_ = hn::Add(high_, hn::BitCast(Limbs(), coarse));
    low_ = hn::Add(low_, hn::BitCast(Limbs(), fine));
    ++count_;
  }

  // Takes the constant's bits out again. The lanes wrap.
  HWY_INLINE hn::Vec<Limbs> without(Real rounder, hn::Vec<Limbs> sums) const {
    const auto added = static_cast<Limb<Real>>(bit_cast<Bits>(rounder) * count_);
    return hn::Sub(sums, hn::Set(Limbs(), added));
  }

  hn::Vec<Limbs> high_;
  hn::Vec<Limbs> low_;
  Bits count_ = 0;
};

// Appends the chosen lanes, and may write a whole vector. Zen 4 is slow to compress straight into
// memory.
template <class V, class Mask>
HWY_INLINE void store_chosen(V values, Mask chosen, hn::TFromV<V>* to) {
  hn::StoreU(hn::Compress(values, chosen), hn::DFromV<V>(), to);
}

}  // namespace strida::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
