// The tally of var, std and moments, whole or by groups, with or without weights. folds.hpp
// describes the form, and includes this file. Its numbers are float64 whatever the input's type, so
// no narrower type overflows, underflows or loses digits in it.
//
// Elements are measured from an origin near their mean, so a large mean cancels before anything is
// squared, and equal elements have deviations of exactly 0. The origin is rounded, and the sum of
// the deviations keeps what it misses. Nothing on the way divides by a sum of weights that could be
// near 0, so weights may have either sign.

// Adds the smallest normal number to a square unless `factor` is 0. That leaves a moderate square
// as it is, and keeps one that underflowed from passing for 0.
template <class Real>
STRIDA_FORMULA Real unless_vanished(Real square, Real factor) {
  return square + lesser(magnitude_of(factor), constant<Real>(0x1p-1022));
}

template <class Real, bool kWeighted = false>
struct Moments {
  static constexpr int kAnchors = 1;
  static constexpr bool kIsWeighted = kWeighted;
  using Sums = Reals<Real, 3>;

  struct State {
    Real weight;  // or the count
    Real origin;
    Real sum;      // of weight * (element - origin)
    Real squares;  // of weight * (element - origin)^2
  };

  static STRIDA_FORMULA State identity() { return {number(0), number(0), number(0), number(0)}; }

  // kMayVanish changes nothing for unweighted elements that float32 holds.
  template <bool kMayVanish = true>
  static STRIDA_FORMULA Sums terms(Real weight, Pair<Real> deviations) {
    Real weighted = deviations.x;
    if constexpr (kWeighted) weighted = weight * weighted;
    Real square = weighted * deviations.x;
    if constexpr (kMayVanish || kWeighted)
      square = unless_vanished(square, if_weighed(weight, deviations.x));
    return {{weight, weighted, square}};
  }

  // How a leaf's origin moves from its anchor to its mean.
  struct Centring {
    Real offset;  // to the mean
    Real origin;
    Real rest;  // from the origin to the mean
    Real sum;
  };

  static STRIDA_FORMULA Centring centring(Real anchor, const Sums& sums) {
    const auto [weight, sum, squares] = sums.at;
    Real offset = sum / (kWeighted ? weight : larger(weight, number(1)));
    if constexpr (kWeighted) {
      // Weights that cancel can put the mean far from every element.
      const auto is_near = magnitude_of(sum * offset) <= number(2) * magnitude_of(squares);
      offset = choose(is_near, offset, number(0));
    }
    const Real origin = anchor + offset;
    const Real rest = (anchor - origin) + offset;
    if constexpr (!kWeighted) return {offset, origin, rest, weight * rest};
    return {offset, origin, rest, choose(offset == number(0), sum, weight * rest)};
  }

  static STRIDA_FORMULA State of_leaf(Pair<Real> anchors, const Sums& sums) {
    const Centring moved = centring(anchors.x, sums);
    const Real centred = sums.at[2] - sums.at[1] * moved.offset;
    return {sums.at[0], moved.origin, moved.sum, centred + moved.sum * moved.rest};
  }

  // An anchor that is an outlier costs digits.
  static STRIDA_FORMULA Pair<Real> better_anchors(Pair<Real> anchors, const Sums& sums,
                                                  const Tolerance& tolerance) {
    const Centring moved = centring(anchors.x, sums);
    const Real centred = sums.at[2] - sums.at[1] * moved.offset;
    const auto cancels =
        magnitude_of(centred) * number(tolerance.cancellation) < magnitude_of(sums.at[2]);
    return {choose(cancels, moved.origin, anchors.x), anchors.y};
  }

  // How two states move to one origin.
  struct Joining {
    Real origin;
    Real sum;
    Real gap;   // between the two origins
    Real step;  // b's share of that
    Real shift_a;
    Real shift_b;
    Real span_a;  // the sum before the shift, and after it
    Real span_b;
  };

  static STRIDA_FORMULA Joining joining(const State& a, const State& b) {
    const Real gap = b.origin - a.origin;
    Real step = gap * (b.weight / larger(a.weight + b.weight, number(1)));
    Real origin = a.origin + step;
    if constexpr (kWeighted) {
      // From the heavier side, since the other's origin may be vast and count for nothing.
      const Real of_a = magnitude_of(a.weight);
      const Real of_b = magnitude_of(b.weight);
      step = gap * (lesser(of_a, of_b) / choose(of_a + of_b > number(0), of_a + of_b, number(1)));
      origin = choose(of_a < of_b, b.origin - step, a.origin + step);
    }
    origin = choose(magnitude_of(gap) < number(HUGE_VAL), origin, a.origin + b.origin);
    const Real shift_a = origin - a.origin;
    const Real shift_b = origin - b.origin;
    const Real sum_a = a.sum - a.weight * shift_a;
    const Real sum_b = b.sum - b.weight * shift_b;
    return {origin, sum_a + sum_b, gap, step, shift_a, shift_b, a.sum + sum_a, b.sum + sum_b};
  }

  // The sum of the products of two variables' deviations, from its two parts. The plain formula for
  // pooling takes the origins for the exact means, and stands where that makes no difference.
  static STRIDA_FORMULA Real joined_products(Real parts, Real weight_a, const Joining& x,
                                             const Joining& y) {
    const Real exact = parts - (midway(x.shift_a * y.span_a, y.shift_a * x.span_a) +
                                midway(x.shift_b * y.span_b, y.shift_b * x.span_b));
    if constexpr (kWeighted) return exact;
    const Real plain = parts + midway(x.gap * y.step, y.gap * x.step) * weight_a;
    return choose(magnitude_of(exact - plain) < magnitude_of(plain) * number(0x1p-50), plain,
                  exact);
  }

  static STRIDA_FORMULA State combine(State a, State b) {
    const Joining x = joining(a, b);
    const Real squares = unless_vanished(joined_products(a.squares + b.squares, a.weight, x, x),
                                         if_weighed(a.weight, if_weighed(b.weight, x.gap)));
    return {a.weight + b.weight, unless_empty(a, b, a.origin, b.origin, x.origin),
            unless_empty(a, b, a.sum, b.sum, x.sum),
            unless_empty(a, b, a.squares, b.squares, squares)};
  }

  // An empty state leaves the other's number as it is.
  static STRIDA_FORMULA Real unless_empty(const State& a, const State& b, Real of_a, Real of_b,
                                          Real joined) {
    return choose(is_empty(a), of_b, choose(is_empty(b), of_a, joined));
  }

  // Products of deviations from the origins, as those from the means. What is left of a complete
  // cancellation is only rounding.
  static STRIDA_FORMULA Real centred(Real products, const State& x, const State& y) {
    const Real left = products - midway(x.sum * (y.sum / y.weight), y.sum * (x.sum / x.weight));
    return choose(magnitude_of(left) < magnitude_of(products) * number(0x1p-48), number(0), left);
  }

  static STRIDA_FORMULA Real divisor(Real weight, Real ddof) {
    if constexpr (kWeighted) return choose(weight != number(0), weight, number(NAN));
    return choose(weight > ddof, weight - ddof, number(NAN));
  }

  static STRIDA_FORMULA Real result(State state, Statistic statistic, Real ddof) {
    if (statistic == Statistic::kCount) return state.weight;
    if (statistic == Statistic::kMean)
      return choose(state.weight > number(0), state.origin, number(NAN));
    const Real variance = centred(state.squares, state, state) / divisor(state.weight, ddof);
    return statistic == Statistic::kStandardDeviation ? square_root(variance) : variance;
  }

  static STRIDA_FORMULA auto is_in_doubt(State state, const Tolerance& tolerance) {
    auto doubt = is_immoderate(state.squares, tolerance);
    if constexpr (kWeighted) doubt = either(doubt, is_immoderate(state.weight, tolerance));
    if (!tolerance.x_is_rounded) return doubt;
    // Rounding an integer to float64 shows where the mean dwarfs the spread.
    const Real size = magnitude_of(state.origin);
    const Real least_squares = magnitude_of(state.weight) * (size * size * number(0x1p-8));
    return either(doubt, both(size > number(0x1p52), magnitude_of(state.squares) < least_squares));
  }

  static STRIDA_FORMULA Real midway(Real a, Real b) { return (a + b) * number(0.5); }

 private:
  static STRIDA_FORMULA Real number(double value) { return constant<Real>(value); }

  static STRIDA_FORMULA Real if_weighed(Real weight, Real value) {
    if constexpr (!kWeighted) return value;
    return choose(weight == number(0), number(0), value);
  }

  static STRIDA_FORMULA auto is_empty(const State& state) {
    if constexpr (!kWeighted) return state.weight == number(0);
    return magnitude_of(state.weight) + magnitude_of(state.sum) + magnitude_of(state.squares) ==
           number(0);
  }

  // The product and the quotient of two moderate numbers stay in range.
  static STRIDA_FORMULA auto is_immoderate(Real value, const Tolerance& tolerance) {
    const Real size = magnitude_of(value);
    return either(either(size > number(0x1p450), both(size > number(0), size < number(0x1p-450))),
                  both(is_nan(size), everywhere<Real>(tolerance.may_have_overflowed)));
  }
};
