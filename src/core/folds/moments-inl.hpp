// The fold of var, std and moments. Included like core/exp_log-inl.hpp. Its numbers are float64
// whatever the input's type, so no narrower type overflows, underflows or loses digits in it.
//
// A leaf takes one pass, over the deviations from one of its own elements:
//
//  1. The anchor is anchor_of(the first present element). "First" is in the order of the tree: it
//     is what a fold by halves leaves if element i gives way to i + h only when it is absent. That
//     is element 0 if that is present, and else the lowest index with its ten bits reversed.
//  2. Each present element has a deviation, and each absent one has 0. The deviations are added by
//     halves, and so are their squares. The scale is 1.
//  3. If is_too_wide(the squares' sum), step 2 is done again with the scale kShrink. Only float64
//     elements need this step: it changes no result of any other type.
//
// An element is no further from the mean than all are together, so at most ten bits cancel in
// of_leaf. Equal elements have deviations of exactly 0.
template <class Real>
struct Moments {
  struct State {
    Real count;
    Real mean;
    Real squares;  // the sum of ((element - mean) * scale)^2
    Real scale;    // 1 or kShrink
  };
  static constexpr double kShrink = 0x1p-600;

  static STRIDA_FORMULA State identity() { return {number(0), number(0), number(0), number(1)}; }

  // An infinite anchor would make the mean NaN.
  static STRIDA_FORMULA Real anchor_of(Real element) {
    return choose(magnitude_of(element) < number(HUGE_VAL), element, number(0));
  }

  static STRIDA_FORMULA Real deviation(Real element, Real anchor) { return element - anchor; }
  static STRIDA_FORMULA Real shrunk_deviation(Real element, Real anchor) {
    return element * number(kShrink) - anchor * number(kShrink);
  }

  static STRIDA_FORMULA auto is_too_wide(Real squares) { return squares > number(0x1p900); }

  // With a count of 0 the sums are 0, and the anchor may be any finite number.
  static STRIDA_FORMULA State of_leaf(Real anchor, Real count, Real sum, Real squares, Real scale) {
    const Real shift = sum / larger(count, number(1));
    const Real centred = squares - sum * shift;
    return {count, (anchor * scale + shift) * inverse(scale),
            choose(centred < number(0), number(0), centred), scale};
  }

  static STRIDA_FORMULA State combine(State a, State b) {
    const Real count = a.count + b.count;
    Real scale = choose(a.scale < b.scale, a.scale, b.scale);
    scale = choose(magnitude_of(b.mean - a.mean) > number(0x1p450), number(kShrink), scale);
    const Real gap = b.mean * scale - a.mean * scale;
    const Real step = gap * (b.count / larger(count, number(1)));
    const Real mean = choose(magnitude_of(gap) < number(HUGE_VAL),
                             (a.mean * scale + step) * inverse(scale), a.mean + b.mean);
    const Real squares = (squares_at(a, scale) + squares_at(b, scale)) + gap * step * a.count;
    return unless_empty(a, unless_empty(b, {count, mean, squares, scale}, a), b);
  }

  // Each of these is then rounded once to the result's type.
  static STRIDA_FORMULA Real mean(State state) {
    return choose(state.count > number(0), state.mean, number(NAN));
  }
  static STRIDA_FORMULA Real variance(State state, Real ddof) {
    return scaled_variance(state, ddof) * inverse(state.scale) * inverse(state.scale);
  }
  static STRIDA_FORMULA Real standard_deviation(State state, Real ddof) {
    return square_root(scaled_variance(state, ddof)) * inverse(state.scale);
  }

 private:
  static STRIDA_FORMULA Real number(double value) { return constant<Real>(value); }

  static STRIDA_FORMULA Real inverse(Real scale) {
    return choose(scale < number(1), number(1 / kShrink), number(1));
  }

  static STRIDA_FORMULA Real squares_at(State state, Real scale) {
    const Real factor = choose(scale < state.scale, scale, number(1));
    return state.squares * factor * factor;
  }

  static STRIDA_FORMULA State unless_empty(State tested, State usual, State otherwise) {
    const auto has_some = tested.count > number(0);
    return {choose(has_some, usual.count, otherwise.count),
            choose(has_some, usual.mean, otherwise.mean),
            choose(has_some, usual.squares, otherwise.squares),
            choose(has_some, usual.scale, otherwise.scale)};
  }

  static STRIDA_FORMULA Real scaled_variance(State state, Real ddof) {
    return state.squares / choose(state.count > ddof, state.count - ddof, number(NAN));
  }
};
