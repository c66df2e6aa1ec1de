// The tally of comoments, cov and corr: the moments of x and of y, and the sum of the products of
// their deviations. folds.hpp describes the form, and includes this file. Swapping x and y changes
// no bit, and the products of x with itself have the bits of its squares.
template <class Real>
struct Comoments {
  static constexpr int kAnchors = 2;
  static constexpr bool kIsWeighted = false;
  using One = Moments<Real>;
  using Sums = Reals<Real, 6>;  // the count, the two of x, the two of y, and the products

  struct State {
    Real weight;
    Pair<Real> origin;
    Pair<Real> sum;
    Pair<Real> squares;
    Real products;
  };

  static STRIDA_FORMULA State identity() {
    return state_of(One::identity(), One::identity(), constant<Real>(0));
  }

  template <bool kMayVanish = true>
  static STRIDA_FORMULA Sums terms(Real weight, Pair<Real> deviations) {
    const auto x = One::template terms<kMayVanish>(weight, deviations);
    const auto y = One::template terms<kMayVanish>(weight, swapped(deviations));
    return {{weight, x.at[1], x.at[2], y.at[1], y.at[2], deviations.x * deviations.y}};
  }

  static STRIDA_FORMULA State of_leaf(Pair<Real> anchors, const Sums& sums) {
    const auto x = One::centring(anchors.x, of_x(sums));
    const auto y = One::centring(anchors.y, of_y(sums));
    const Real centred = sums.at[5] - One::midway(sums.at[1] * y.offset, sums.at[3] * x.offset);
    return state_of(One::of_leaf(anchors, of_x(sums)), One::of_leaf(swapped(anchors), of_y(sums)),
                    centred + One::midway(x.sum * y.rest, y.sum * x.rest));
  }

  static STRIDA_FORMULA Pair<Real> better_anchors(Pair<Real> anchors, const Sums& sums,
                                                  const Tolerance& tolerance) {
    return {One::better_anchors(anchors, of_x(sums), tolerance).x,
            One::better_anchors(swapped(anchors), of_y(sums), tolerance).x};
  }

  static STRIDA_FORMULA State combine(const State& a, const State& b) {
    const Real products =
        One::joined_products(a.products + b.products, a.weight, One::joining(of_x(a), of_x(b)),
                             One::joining(of_y(a), of_y(b)));
    return state_of(One::combine(of_x(a), of_x(b)), One::combine(of_y(a), of_y(b)),
                    One::unless_empty(of_x(a), of_x(b), a.products, b.products, products));
  }

  static STRIDA_FORMULA Real result(const State& state, Statistic statistic, Real ddof) {
    const auto x = of_x(state);
    const auto y = of_y(state);
    if (statistic == Statistic::kMeanOfY) return One::result(y, Statistic::kMean, ddof);
    if (statistic == Statistic::kVarianceOfY) return One::result(y, Statistic::kVariance, ddof);
    if (statistic != Statistic::kCovariance && statistic != Statistic::kCorrelation)
      return One::result(x, statistic, ddof);
    const Real products = One::centred(state.products, x, y);
    if (statistic == Statistic::kCovariance) return products / One::divisor(state.weight, ddof);

    const Real one = constant<Real>(1);
    const Real spread = square_root(One::centred(x.squares, x, x) * One::centred(y.squares, y, y));
    const Real ratio = products / choose(spread > constant<Real>(0), spread, constant<Real>(NAN));
    return choose(magnitude_of(ratio) > one, choose(ratio > one, one, constant<Real>(-1)), ratio);
  }

  static STRIDA_FORMULA auto is_in_doubt(const State& state, const Tolerance& tolerance) {
    Tolerance of_y_alone = tolerance;
    of_y_alone.x_is_rounded = tolerance.y_is_rounded;
    return either(One::is_in_doubt(of_x(state), tolerance),
                  One::is_in_doubt(of_y(state), of_y_alone));
  }

 private:
  using Single = typename One::State;

  static STRIDA_FORMULA Pair<Real> swapped(Pair<Real> pair) { return {pair.y, pair.x}; }

  static STRIDA_FORMULA typename One::Sums of_x(const Sums& sums) {
    return {{sums.at[0], sums.at[1], sums.at[2]}};
  }
  static STRIDA_FORMULA typename One::Sums of_y(const Sums& sums) {
    return {{sums.at[0], sums.at[3], sums.at[4]}};
  }
  static STRIDA_FORMULA Single of_x(const State& state) {
    return {state.weight, state.origin.x, state.sum.x, state.squares.x};
  }
  static STRIDA_FORMULA Single of_y(const State& state) {
    return {state.weight, state.origin.y, state.sum.y, state.squares.y};
  }
  static STRIDA_FORMULA State state_of(const Single& x, const Single& y, Real products) {
    return {x.weight, {x.origin, y.origin}, {x.sum, y.sum}, {x.squares, y.squares}, products};
  }
};
