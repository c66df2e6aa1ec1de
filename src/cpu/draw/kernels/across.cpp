// The passes across short rows of tokens.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/draw/kernels/across.cpp"
#include "cpu/runtime/kernels/targets.hpp"
// After targets.hpp:
#include "cpu/draw/kernels/weights-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace strida::cpu::HWY_NAMESPACE {
namespace {

template <class Real>
struct Across {
  using D = Full<Real>;
  using Limbs = typename LimbSums<Real>::Limbs;
  using Many = TokenVectors<Real>;

  static HWY_INLINE Many load_many(const Real* from) {
    return Many::of([&](int i) HWY_ATTR { return hn::LoadU(D(), from + i * kLanes<D>); });
  }

  static HWY_INLINE void store_many(const Many& values, Real* to) {
    for_token_vectors([&](int i) HWY_ATTR { hn::StoreU(values.each[i], D(), to + i * kLanes<D>); });
  }

  static HWY_INLINE void rank(const TokenColumns<Real>& columns, const ColumnScores<Real>& scores) {
    for (int64_t row = 0; row < columns.width; row += kLanes<D>) {
      const auto bars = hn::LoadU(D(), scores.bars + row);
      auto ranks = hn::Zero(Limbs());
      for (int64_t token = 0; token < columns.length; ++token) {
        const auto logits = hn::LoadU(D(), columns.values + token * columns.width + row);
        ranks = hn::Sub(ranks, hn::BitCast(Limbs(), hn::VecFromMask(D(), hn::Ge(logits, bars))));
      }
      hn::StoreU(ranks, Limbs(), scores.ranks + row);
    }
  }

  static HWY_INLINE void add_surprises(const TokenColumns<Real>& columns,
                                       const ColumnScores<Real>& scores) {
    for (int64_t row = 0; row < columns.width; row += kLanes<D>) {
      LimbSums<Real> sums;
      for (int64_t token = 0; token < columns.length; ++token) {
        sums.add(hn::LoadU(D(), scores.surprises + token * columns.width + row));
      }
      hn::StoreU(sums.high(), Limbs(), scores.high + row);
      hn::StoreU(sums.low(), Limbs(), scores.low + row);
    }
  }

  HWY_FLATTEN static void weigh(const TokenColumns<Real>& given, const Real* scales, Real* largest,
                                Limb<Real>* high, Limb<Real>* low,
                                const ColumnScores<Real>* scores) {
    const TokenColumns<Real> columns = given;
    const int64_t end = columns.length * columns.width;
    if (scores != nullptr) rank(columns, *scores);
    for (int64_t row = 0; row < columns.width; row += kTokenStep<Real>) {
      Many best = load_many(columns.values + row);
      for (int64_t at = row + columns.width; at < end; at += columns.width) {
        const Many logits = load_many(columns.values + at);
        best = Many::of([&](int i) HWY_ATTR {
          return hn::IfThenElse(hn::IsEitherNaN(best.each[i], logits.each[i]), hn::NaN(D()),
                                hn::Max(best.each[i], logits.each[i]));
        });
      }
      store_many(best, largest + row);

      const Many scale = load_many(scales + row);
      Real* surprises = scores != nullptr ? scores->surprises : nullptr;
      LimbSums<Real> sums[Many::kSize];
      for (int64_t at = row; at < end; at += columns.width) {
        const Many powers = (load_many(columns.values + at) - best) * scale;
        const Many weights = two_to_the(powers);
        store_many(weights, columns.values + at);
        if (surprises != nullptr) store_many(surprises_of(weights, powers), surprises + at);
        for_token_vectors([&](int i) HWY_ATTR { sums[i].add(weights.each[i]); });
      }
      for_token_vectors([&](int i) HWY_ATTR {
        hn::StoreU(sums[i].high(), Limbs(), high + row + i * kLanes<D>);
        hn::StoreU(sums[i].low(), Limbs(), low + row + i * kLanes<D>);
      });
    }
    if (scores != nullptr) add_surprises(columns, *scores);
  }

  // Counts the tokens whose running weight, less the point and less 1, is negative.
  HWY_FLATTEN static void pick(const TokenColumns<Real>& given, Limb<Real>* high,
                               const Limb<Real>* low) {
    const TokenColumns<Real> columns = given;
    for (int64_t row = 0; row < columns.width; row += kLanes<D>) {
      auto high_excess = hn::Neg(hn::LoadU(Limbs(), high + row));
      auto low_excess = hn::Not(hn::LoadU(Limbs(), low + row));
      auto passed = hn::Zero(Limbs());
      for (int64_t token = 0; token < columns.length; ++token) {
        LimbSums<Real> one;
        one.add(hn::LoadU(D(), columns.values + token * columns.width + row));
        high_excess = hn::Add(high_excess, one.high());
        low_excess = hn::Add(low_excess, one.low());
        const auto excess = hn::Add(high_excess, hn::ShiftRight<kLimbBits<Real>>(low_excess));
        passed = hn::Sub(passed, hn::BroadcastSignBit(excess));
      }
      hn::StoreU(passed, Limbs(), high + row);
    }
  }

  HWY_FLATTEN static void gradient(const TokenColumns<Real>& given, const Real* factors,
                                   const ColumnScores<Real>* scores) {
    const TokenColumns<Real> columns = given;
    for (int64_t token = 0; token < columns.length; ++token) {
      for (int64_t row = 0; row < columns.width; row += kTokenStep<Real>) {
        const int64_t at = token * columns.width + row;
        Many taken = load_many(columns.values + at) * load_many(factors + row);
        if (scores != nullptr) {
          taken = taken - load_many(scores->surprises + at) * load_many(scores->slopes + row);
        }
        store_many(Numbers<Many>::all(0) - taken, columns.values + at);
      }
    }
  }
};

template <class Real>
constexpr ColumnKernels<Real> kKernels{&Across<Real>::weigh, &Across<Real>::pick,
                                       &Across<Real>::gradient};

}  // namespace
}  // namespace strida::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace strida::cpu {

template <class Real>
const ColumnKernels<Real>& column_kernels() {
  return STRIDA_FOR_ISA(kKernels<Real>);
}
template const ColumnKernels<float>& column_kernels();
template const ColumnKernels<double>& column_kernels();

}  // namespace strida::cpu
#endif
