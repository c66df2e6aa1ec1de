// The list of the folds, and what the tallies share. It has no guard and no namespace: it is
// included after the operations on each kind of Real.

// An infinite anchor would make the mean NaN.
template <class Real>
STRIDA_FORMULA Real anchor_of(Real element) {
  return choose(magnitude_of(element) < constant<Real>(HUGE_VAL), element, constant<Real>(0));
}

// The same condition in every lane.
template <class Real>
STRIDA_FORMULA auto everywhere(bool condition) {
  return constant<Real>(condition ? 1 : 0) > constant<Real>(0);
}

// NOLINTBEGIN(readability-duplicate-include)
#include "core/folds/logsumexp-inl.hpp"
#include "core/folds/moments-inl.hpp"
#include "core/folds/product-inl.hpp"
#include "core/folds/sum-inl.hpp"
// After moments-inl.hpp:
#include "core/folds/comoments-inl.hpp"
// NOLINTEND(readability-duplicate-include)

template <Tally kTally, class Real>
using TallyOf =
    std::conditional_t<kTally == Tally::kSum || kTally == Tally::kWeightedSum,
                       Sum<Real, kTally != Tally::kSum>,
                       std::conditional_t<kTally == Tally::kComoments, Comoments<Real>,
                                          Moments<Real, kTally == Tally::kWeightedMoments>>>;

// Adds elements in turn to the sums of a tally of one variable. With kCompensates they do not
// drift. The anchor is the first present element, and NaN until that has come.
template <Tally kTally, class Real, bool kCompensates>
struct RunningTally {
  using Fold = TallyOf<kTally, Real>;
  using Sums = typename Fold::Sums;

  STRIDA_FORMULA void start(Real from) {
    anchor = from;
    STRIDA_EACH(i, Sums::kSize) sums.at[i] = lost.at[i] = constant<Real>(0);
  }

  // `rest` is what x lacks of an integer.
  template <bool kMayVanish = true, class Condition, class... Rest>
  STRIDA_FORMULA void add(Condition is_present, Real weight, Real x, Rest... rest) {
    const Real zero = constant<Real>(0);
    if constexpr (Fold::kAnchors > 0) {
      anchor = choose(both(is_nan(anchor), is_present), anchor_of(x), anchor);
      x = x - anchor;
    }
    const Sums terms = Fold::template terms<kMayVanish>(
        choose(is_present, weight, zero), {choose(is_present, (x + ... + rest), zero), zero});
    STRIDA_EACH(i, Sums::kSize) {
      if (kCompensates && (i > 0 || Fold::kIsWeighted)) {
        add_compensated(sums.at[i], lost.at[i], terms.at[i]);
      } else {
        sums.at[i] = sums.at[i] + terms.at[i];
      }
    }
  }

  // Gives the state, and starts afresh from the better anchor. If that has moved, the elements must
  // be added again.
  template <class Condition>
  STRIDA_FORMULA typename Fold::State finish(const Tolerance& tolerance, Condition& has_moved) {
    if constexpr (kCompensates) {
      STRIDA_EACH(i, Sums::kSize) sums.at[i] = compensated_total(sums.at[i], lost.at[i]);
    }
    const Pair<Real> used{anchor_of(anchor), constant<Real>(0)};
    const auto state = Fold::of_leaf(used, sums);
    start(Fold::better_anchors(used, sums, tolerance).x);
    has_moved = anchor != used.x;
    return state;
  }

  Real anchor;
  Sums sums;
  Sums lost;
};
