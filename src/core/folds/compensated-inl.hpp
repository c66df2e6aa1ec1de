// A running sum that does not drift. Included like core/exp_log-inl.hpp.

// It starts as {+0, +0}. `lost` adds up the exact rounding error of each addition.
template <class Real>
struct CompensatedSum {
  STRIDA_FORMULA void add(Real term) {
    const Real next = sum + term;
    const Real taken = next - sum;
    lost = lost + ((sum - (next - taken)) + (term - taken));
    sum = next;
  }

  // After an infinity, `lost` is NaN.
  STRIDA_FORMULA Real total() const { return choose(is_nan(lost), sum, sum + lost); }

  Real sum;
  Real lost;
};
