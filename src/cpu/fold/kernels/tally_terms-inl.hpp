// What each tally makes of a vector of elements, and of a leaf's sums. Included once for each
// Highway target.
#if defined(STRIDA_TALLY_TERMS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef STRIDA_TALLY_TERMS_INL
#undef STRIDA_TALLY_TERMS_INL
#else
#define STRIDA_TALLY_TERMS_INL
#endif

#include "core/sum_order.hpp"
#include "cpu/fold/kernels/states-inl.hpp"
#include "cpu/fold/kernels/tallies.hpp"

HWY_BEFORE_NAMESPACE();
namespace strida::cpu::HWY_NAMESPACE {

template <class D>
class Presence {
 public:
  HWY_INLINE explicit Presence(Absent absent)
      : highest_(hn::Set(Bits(), static_cast<hn::TFromD<Bits>>(highest_present(
                                     absent, FloatFormat<hn::TFromD<D>>::kType)))) {}

  HWY_INLINE hn::Mask<D> operator()(hn::Vec<D> x) const {
    const auto magnitude = hn::BitCast(Bits(), hn::Abs(x));
    if constexpr (kHasMasks) return hn::RebindMask(D(), hn::Le(magnitude, highest_));
    return hn::Not(hn::RebindMask(D(), hn::Gt(magnitude, highest_)));
  }

 private:
  using Bits = hn::RebindToSigned<D>;

  hn::Vec<Bits> highest_;
};

// A tally whose states are held in float64, but whose arithmetic is Number's. Rounding a float64
// sum or quotient of two float32s gives the bits of float32 arithmetic. A count stays exact.
template <Tally kTally, class Number>
struct HeldWide {
  template <class V>
  struct Single : TallyOf<kTally, V> {
    using Fold = TallyOf<kTally, V>;
    using State = typename Fold::State;

    static HWY_INLINE V rounded(V x) {
      return hn::PromoteTo(Full<double>(), hn::DemoteTo(hn::Rebind<float, Full<double>>(), x));
    }
    static HWY_INLINE State combine(State a, State b) {
      const State joined = Fold::combine(a, b);
      return {Fold::kIsWeighted ? rounded(joined.weight) : joined.weight, rounded(joined.sum)};
    }
    static HWY_INLINE V result(State state, Statistic statistic, V ddof) {
      if (statistic != Statistic::kMean) return Fold::result(state, statistic, ddof);
      return rounded(Fold::result({rounded(state.weight), state.sum}, statistic, ddof));
    }
  };

  template <class V>
  using Formulas = std::conditional_t<sizeof(Number) == 4, Single<V>, TallyOf<kTally, V>>;
  using States = StateFold<Formulas, double>;
};

template <Tally kTally, class In, class Real>
class TallyTerms {
 public:
  using Number = Real;
  using Element = In;
  using D = Full<Real>;
  using V = hn::Vec<D>;
  using Input = hn::Rebind<In, D>;
  using Fold = TallyOf<kTally, V>;
  using Sums = typename Fold::Sums;
  using States = typename HeldWide<kTally, Real>::States;
  static constexpr int kAnchors = Fold::kAnchors;
  static constexpr bool kHasSecond = Fold::kIsWeighted || kAnchors == 2;
  static constexpr int64_t kStateBytes = States::kParts * sizeof(double);

  HWY_INLINE explicit TallyTerms(Absent absent) : of_x_(absent), of_y_(absent_in_y(absent)) {}

  static HWY_INLINE V widened(hn::Vec<Input> stored) {
    return widen<FloatFormat<In>::kType>(D(), stored);
  }

  // Sums change in place, member by member: GCC copies a whole struct of vectors through memory.
  static HWY_INLINE void assign(Sums& sums, const Sums& other) {
    STRIDA_EACH(i, Sums::kSize) sums.at[i] = other.at[i];
  }
  static HWY_INLINE void add(Sums& sums, const Sums& other) {
    STRIDA_EACH(i, Sums::kSize) sums.at[i] = hn::Add(sums.at[i], other.at[i]);
  }

  HWY_INLINE hn::Mask<D> is_present(V x, V second) const {
    return kAnchors == 2 ? hn::And(of_x_(x), of_y_(second)) : of_x_(x);
  }

  // Calls add(whether a square may vanish, as a type). No deviation from a moderate anchor is small
  // enough, so the usual float64 variance goes without the guard.
  template <class Add>
  static HWY_INLINE void with_guard_for(const Pair<V>& anchors, Add add) {
    // Beside elements of float32, y may still be float64.
    constexpr bool kIsDouble = std::is_same_v<In, double>;
    if constexpr (kTally == (kIsDouble ? Tally::kMoments : Tally::kComoments)) {
      if (hn::AllFalse(D(), hn::Abs(kIsDouble ? anchors.x : anchors.y) < constant<V>(0x1p-400)))
        return add(std::false_type());
    }
    add(std::bool_constant<(kIsDouble || kAnchors == 2)>());
  }

  template <class MayVanish>
  HWY_INLINE void operator()(MayVanish /*guard*/, V x, V second, const Pair<V>& anchors,
                             Sums& sums) const {
    const auto present = is_present(x, second);
    const V weight = hn::IfThenElseZero(present, Fold::kIsWeighted ? second : constant<V>(1));
    const Pair<V> values{hn::IfThenElseZero(present, kAnchors > 0 ? x - anchors.x : x),
                         hn::IfThenElseZero(present, second - anchors.y)};
    assign(sums, Fold::template terms<MayVanish::value>(weight, values));
  }

  // Stores a state for each lane. Returns whether one of the first `count` has better anchors.
  static HWY_INLINE bool store_states(const Sums& sums, const Pair<V>& found,
                                      const Tolerance& tolerance, int64_t count, std::byte* to) {
    if constexpr (std::is_same_v<Real, double>) {
      const Pair<V> anchors{anchor_of(found.x), anchor_of(found.y)};
      auto state = Fold::of_leaf(anchors, sums);
      auto moves = hn::FirstN(D(), 0);
      // Without weights, a leaf cancels by at most its length.
      if (kAnchors > 0 && (Fold::kIsWeighted || tolerance.cancellation <= kLeafLength)) {
        const Pair<V> better = Fold::better_anchors(anchors, sums, tolerance);
        moves = kAnchors == 2 ? hn::Or(better.x != anchors.x, better.y != anchors.y)
                              : better.x != anchors.x;
        moves = hn::And(moves, hn::FirstN(D(), count));
        state.weight = hn::IfThenElse(moves, hn::NaN(D()), state.weight);
      }
      States::store_state(state, to);
      return !hn::AllFalse(D(), moves);
    } else {
      const Full<double> wide;
      States::store_state(
          {hn::PromoteLowerTo(wide, sums.at[0]), hn::PromoteLowerTo(wide, sums.at[1])}, to);
      States::store_state(
          {hn::PromoteUpperTo(wide, sums.at[0]), hn::PromoteUpperTo(wide, sums.at[1])},
          to + kLanes<Full<double>> * kStateBytes);
      return false;
    }
  }

 private:
  Presence<D> of_x_;
  Presence<D> of_y_;
};

}  // namespace strida::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
