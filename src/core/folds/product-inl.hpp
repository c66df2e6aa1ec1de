// The fold of a product of floats. folds.hpp describes the form, and includes this file.

// The state is significand * 2^(low + high), so no partial product overflows or vanishes. Scaling
// by two is exact. So where a plain product stays among the normal numbers, this has its bits.
template <class Real>
struct Product {
  using Format = FloatFormat<NumberOf<Real>>;

  struct State {
    Real significand;  // of a magnitude in [1, 2), unless it is zero, infinite or NaN
    Real low;          // a whole number of magnitude at most kCarry / 2
    Real high;         // a multiple of kCarry, which stays exact where one float would not
  };
  static constexpr double kCarry = 1 << 20;

  static STRIDA_FORMULA State identity() {
    return {constant<Real>(1), constant<Real>(0), constant<Real>(0)};
  }

  static STRIDA_FORMULA State of_element(Real x) {
    const Real size = magnitude_of(x);
    const auto is_subnormal = size < constant<Real>(std::numeric_limits<NumberOf<Real>>::min());
    const Real normal = x * choose(is_subnormal, constant<Real>(Format::kWhole), constant<Real>(1));
    const Real zero_power =
        choose(is_subnormal, constant<Real>(Format::kWhole + Format::kBias + Format::kMantissaBits),
               constant<Real>(Format::kWhole + Format::kBias));
    const Real finite = choose(size > constant<Real>(0), significand_of(normal), x);
    return {choose(size < constant<Real>(HUGE_VAL), finite, x),
            exponent_as_low_bits(magnitude_of(normal)) - zero_power, constant<Real>(0)};
  }

  static STRIDA_FORMULA State combine(State a, State b) {
    const Real product = a.significand * b.significand;
    const auto is_below_two = magnitude_of(product) < constant<Real>(2);
    const Real low = a.low + b.low + choose(is_below_two, constant<Real>(0), constant<Real>(1));
    const Real carry = nearest_multiple(low, kCarry);
    return {choose(is_below_two, product, product * constant<Real>(0.5)), low - carry,
            a.high + b.high + carry};
  }

  // The power goes on in two halves, each of which is a normal number. Only the second can round.
  static STRIDA_FORMULA Real finish(State state) {
    const Real most = constant<Real>(2 * Format::kBias - 2);
    Real power = larger(state.low + state.high, constant<Real>(2 - 2 * Format::kBias));
    power = choose(power < most, power, most);
    const Real half = nearest_multiple(power * constant<Real>(0.5), 1);
    const Real zero_power = constant<Real>(Format::kWhole + Format::kBias);
    return state.significand * low_bits_as_exponent(zero_power + half) *
           low_bits_as_exponent(zero_power + (power - half));
  }

 private:
  // `unit` is a power of two.
  static STRIDA_FORMULA Real nearest_multiple(Real x, double unit) {
    const Real rounder = constant<Real>(1.5 * Format::kWhole * unit);
    return (x + rounder) - rounder;
  }
};
