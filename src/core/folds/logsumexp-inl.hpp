// The fold of logsumexp. folds.hpp describes the form, and includes this file.

// The state of some elements is their largest, and the sum of e^(element - largest). That sum is
// at most their number, so nothing overflows. It is never NaN: a NaN travels in `largest`.
template <class Real>
struct LogSumExp {
  struct State {
    Real largest;
    Real sum;
  };

  static STRIDA_FORMULA State identity() { return {constant<Real>(-HUGE_VAL), constant<Real>(0)}; }

  static STRIDA_FORMULA Real term(Real element, Real largest) { return exp_of(element - largest); }

  static STRIDA_FORMULA State of_leaf(Real largest, Real sum) { return {largest, sum}; }

  static STRIDA_FORMULA State combine(State a, State b) {
    const auto a_leads = a.largest > b.largest;
    const State high{choose(a_leads, a.largest, b.largest), choose(a_leads, a.sum, b.sum)};
    const State low{choose(a_leads, b.largest, a.largest), choose(a_leads, b.sum, a.sum)};
    return {choose(is_nan(a.largest), a.largest, high.largest),
            high.sum + low.sum * term(low.largest, high.largest)};
  }

  static STRIDA_FORMULA Real finish(State state) { return add_log(state.largest, state.sum); }
};
