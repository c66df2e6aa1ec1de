// The tally of sums and means of floats. folds.hpp describes the form, and includes this file.

// A step of a running sum that does not drift. Both start as +0, and `lost` adds up the exact
// rounding error of each addition.
template <class Real>
STRIDA_FORMULA void add_compensated(Real& sum, Real& lost, Real term) {
  const Real next = sum + term;
  const Real taken = next - sum;
  lost = lost + ((sum - (next - taken)) + (term - taken));
  sum = next;
}

// After an infinity, `lost` is NaN.
template <class Real>
STRIDA_FORMULA Real compensated_total(Real sum, Real lost) {
  return choose(is_nan(lost), sum, sum + lost);
}

template <class Real, bool kWeighted>
struct Sum {
  static constexpr int kAnchors = 0;
  static constexpr bool kIsWeighted = kWeighted;
  using Sums = Reals<Real, 2>;

  struct State {
    Real weight;
    Real sum;
  };

  static STRIDA_FORMULA State identity() { return {constant<Real>(-0.0), constant<Real>(-0.0)}; }

  template <bool kMayVanish = true>
  static STRIDA_FORMULA Sums terms(Real weight, Pair<Real> values) {
    if constexpr (kWeighted) values.x = values.x * weight;
    return {{weight, values.x}};
  }

  static STRIDA_FORMULA State of_leaf(Pair<Real> /*anchors*/, const Sums& sums) {
    return {sums.at[0], sums.at[1]};
  }

  static STRIDA_FORMULA Pair<Real> better_anchors(Pair<Real> anchors, const Sums& /*sums*/,
                                                  const Tolerance& /*tolerance*/) {
    return anchors;
  }

  static STRIDA_FORMULA State combine(State a, State b) {
    return {a.weight + b.weight, a.sum + b.sum};
  }

  static STRIDA_FORMULA Real result(State state, Statistic statistic, Real /*ddof*/) {
    if (statistic == Statistic::kCount) return state.weight;
    if (statistic != Statistic::kMean) return state.sum;
    return state.sum / choose(state.weight != constant<Real>(0), state.weight, constant<Real>(NAN));
  }

  static STRIDA_FORMULA auto is_in_doubt(State state, const Tolerance& tolerance) {
    const auto overflowed = everywhere<Real>(tolerance.may_have_overflowed);
    const auto sum_is_lost = both(overflowed, is_nan(state.sum - state.sum));
    if constexpr (!kWeighted) return sum_is_lost;
    const Real zero = constant<Real>(0);
    const Real size = magnitude_of(state.sum);
    const Real weight = tolerance.divides ? magnitude_of(state.weight) : zero;
    const auto is_light = both(weight > zero, weight < constant<Real>(tolerance.least_weight));
    const auto is_tiny =
        both(size < constant<Real>(tolerance.least_sum), either(size > zero, is_light));
    // Even an infinity of the data's own takes its sign from the weights' sum.
    const auto is_infinite = size == constant<Real>(HUGE_VAL);
    return either(either(sum_is_lost, both(overflowed, is_nan(weight - weight))),
                  either(is_tiny, is_infinite));
  }
};
