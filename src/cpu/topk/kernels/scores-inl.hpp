// Loads elements as the scores of cpu/topk/kernels/select.hpp. Included once for each Highway
// target.
#if defined(STRIDA_SCORES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef STRIDA_SCORES_INL
#undef STRIDA_SCORES_INL
#else
#define STRIDA_SCORES_INL
#endif

#include <limits>

#include "core/ordered_key.hpp"
#include "cpu/runtime/kernels/numbers-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace strida::cpu::HWY_NAMESPACE {

template <class Bits>
using ScoreOf = std::conditional_t<sizeof(Bits) == 8, int64_t, int32_t>;

template <class Score>
inline constexpr Score kLowest = std::numeric_limits<Score>::min();

// A float's score is its magnitude's bits, negated if it counts as negative.
template <class Signed>
class FloatScores {
 public:
  using Score = ScoreOf<Signed>;
  using D = Full<Score>;
  using Input = hn::Rebind<Signed, D>;

  HWY_INLINE explicit FloatScores(const RankKey& key) {
    const bool reversed = static_cast<Signed>(key.flip) != kLowest<Signed>;
    const auto nan = static_cast<Score>(key.ceiling);
    infinity_ = hn::Set(D(), nan - 1);
    nan_ = hn::Set(D(), reversed ? -nan : nan);
    negate_ = hn::Set(D(), reversed != (key.negate != 0) ? kLowest<Score> : 0);
  }

  HWY_INLINE hn::Vec<D> operator()(hn::Vec<Input> elements) const {
    const auto bits = extend(D(), elements);
    const auto magnitude = hn::And(bits, hn::Set(D(), std::numeric_limits<Signed>::max()));
    return hn::IfThenElse(hn::Gt(magnitude, infinity_), nan_,
                          hn::IfNegativeThenNegOrUndefIfZero(hn::Xor(bits, negate_), magnitude));
  }

 private:
  hn::Vec<D> infinity_;
  hn::Vec<D> nan_;
  hn::Vec<D> negate_;
};

// An integer's score is its key; with the top bit flipped, if the key is as wide as the score.
template <class Unsigned>
class IntegerScores {
 public:
  using Score = ScoreOf<Unsigned>;
  using D = Full<Score>;
  using Input = hn::Rebind<Unsigned, D>;

  HWY_INLINE explicit IntegerScores(const RankKey& key)
      : ceiling_(hn::Set(Input(), static_cast<Unsigned>(key.ceiling))),
        flip_(hn::Set(
            D(), static_cast<Score>(key.flip) ^ (sizeof(Unsigned) < 4 ? 0 : kLowest<Score>))) {}

  HWY_INLINE hn::Vec<D> operator()(hn::Vec<Input> elements) const {
    if constexpr (sizeof(Unsigned) == 1) elements = hn::Min(elements, ceiling_);
    return hn::Xor(extend(D(), elements), flip_);
  }

 private:
  hn::Vec<Input> ceiling_;
  hn::Vec<D> flip_;
};

template <DType kType>
using ScoresOf =
    std::conditional_t<is_float(kType), FloatScores<hwy::SignedFromSize<size_of(kType)>>,
                       IntegerScores<hwy::UnsignedFromSize<size_of(kType)>>>;

// Positions in the width of a score, as the 32 bits that winners have.
template <class V>
HWY_INLINE auto as_winners(V positions) {
  const auto bits = hn::BitCast(hn::RebindToUnsigned<hn::DFromV<V>>(), positions);
  if constexpr (sizeof(hn::TFromV<V>) == 4) {
    return bits;
  } else {
    return hn::TruncateTo(hn::Rebind<uint32_t, hn::DFromV<V>>(), bits);
  }
}

}  // namespace strida::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
