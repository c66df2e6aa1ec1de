// The folds as runs over a moving window. core/windows.hpp gives the order, and includes this file.
// Like folds-inl.hpp, it is included again for vectors.
//
//   start()                      nothing is present
//   start(state)                 goes on from a state
//   add(x, rule)                 takes in the next element, unless it is NaN
//   state()                      to be joined with combine(a, b)
//   result(head, anchor, rule)   of the window whose tail this is, from its head's sums and anchor
//
// The first sum, and the first number of a state, is the count. The rule is a MovingRule, or a
// quicker one that gives its bits for the elements at hand.

template <class Real>
struct MovingRule {
  STRIDA_FORMULA explicit MovingRule(const WindowStatistic& given)
      : least(constant<Real>(static_cast<double>(given.least))),
        ddof(constant<Real>(given.ddof)),
        sign(constant<Real>(given.is_minimum ? -1 : 1)),
        statistic(given.statistic) {}

  STRIDA_FORMULA Real plus(Real x, Real sum, Real term) const {
    return plus_if_present(x, sum, term);
  }

  STRIDA_FORMULA Real quotient(Real dividend, Real divisor) const { return dividend / divisor; }

  STRIDA_FORMULA Real if_enough(Real count, Real result) const {
    return choose(count < least, constant<Real>(NAN), result);
  }

  Real least;
  Real ddof;
  Real sign;
  Statistic statistic;
};

// What the runs share. They change member by member: GCC copies a whole struct of vectors through
// memory.
template <class Real, int kSums>
struct MovingRun {
  using Sums = Reals<Real, kSums>;

  STRIDA_FORMULA void start() {
    anchor = constant<Real>(0);
    STRIDA_EACH(i, kSums) sums.at[i] = constant<Real>(0);
  }

  template <class Rule>
  STRIDA_FORMULA void add_terms(Real x, const Sums& terms, const Rule& rule) {
    STRIDA_EACH(i, kSums) sums.at[i] = rule.plus(x, sums.at[i], terms.at[i]);
  }

  Real anchor;
  Sums sums;
};

// Sums, means and counts.
template <class Real>
struct MovingSum : MovingRun<Real, 2> {
  using Fold = Sum<Real, false>;
  using State = Reals<Real, 2>;
  using MovingRun<Real, 2>::start;

  STRIDA_FORMULA void start(const State& from) {
    start();
    STRIDA_EACH(i, 2) this->sums.at[i] = from.at[i];
  }

  template <class Rule, class... Rest>
  STRIDA_FORMULA void add(Real x, const Rule& rule, Rest... /*rest*/) {
    this->add_terms(x, Fold::terms(constant<Real>(1), {x, x}), rule);
  }

  STRIDA_FORMULA State state() const { return {{this->sums.at[0], this->sums.at[1]}}; }

  static STRIDA_FORMULA State combine(const State& a, const State& b) {
    const auto both = Fold::combine({a.at[0], a.at[1]}, {b.at[0], b.at[1]});
    return {{both.weight, both.sum}};
  }

  template <class Rule>
  STRIDA_FORMULA Real result(const State& head, Real /*anchor*/, const Rule& rule) const {
    const State all = combine(head, this->sums);
    const auto [count, sum] = all.at;
    if (rule.statistic == Statistic::kCount) return count;
    return rule.if_enough(count,
                          rule.statistic == Statistic::kMean ? rule.quotient(sum, count) : sum);
  }
};

// Maxima, and minima as those of the negated elements.
template <class Real>
struct MovingExtreme : MovingRun<Real, 2> {
  using State = Reals<Real, 2>;

  STRIDA_FORMULA void start() { start({{constant<Real>(0), constant<Real>(-HUGE_VAL)}}); }

  STRIDA_FORMULA void start(const State& from) {
    MovingRun<Real, 2>::start();
    STRIDA_EACH(i, 2) this->sums.at[i] = from.at[i];
  }

  template <class Rule, class... Rest>
  STRIDA_FORMULA void add(Real x, const Rule& rule, Rest... /*rest*/) {
    // Under any rule, since only the count tells of a NaN.
    this->sums.at[0] = plus_if_present(x, this->sums.at[0], constant<Real>(1));
    // The product makes a NaN quiet.
    this->sums.at[1] = higher(larger(x * rule.sign, constant<Real>(-HUGE_VAL)), this->sums.at[1]);
  }

  STRIDA_FORMULA State state() const { return {{this->sums.at[0], this->sums.at[1]}}; }

  static STRIDA_FORMULA State combine(const State& a, const State& b) {
    return {{a.at[0] + b.at[0], higher(a.at[1], b.at[1])}};
  }

  template <class Rule>
  STRIDA_FORMULA Real result(const State& head, Real /*anchor*/, const Rule& rule) const {
    const State all = combine(head, this->sums);
    return rule.if_enough(all.at[0], all.at[1] * rule.sign);
  }
};

// A run measures its elements from the first present one, which lies in every window that has any
// of them. One that goes on from a core measures them from the core's mean. So the squares cancel
// by a factor of two tiles' lengths at most, whatever the window.
template <class Real>
struct MovingMoments : MovingRun<Real, 3> {
  using Fold = Moments<Real>;
  using Sums = Reals<Real, 3>;
  using State = Reals<Real, 4>;
  using MovingRun<Real, 3>::start;

  STRIDA_FORMULA void start(const State& from) {
    this->sums.at[0] = from.at[0];
    this->anchor = from.at[1];
    this->sums.at[1] = from.at[2];
    this->sums.at[2] = from.at[3];
  }

  // `rest` is what x lacks of an integer.
  template <class Rule, class... Rest>
  STRIDA_FORMULA void add(Real x, const Rule& rule, Rest... rest) {
    this->anchor = choose(is_empty(), x, this->anchor);
    const Real deviation = ((x - this->anchor) + ... + rest);
    this->add_terms(x, Fold::template terms<false>(constant<Real>(1), {deviation, x}), rule);
  }

  STRIDA_FORMULA State state() const {
    return parts_of(Fold::of_leaf({anchor_of(this->anchor), constant<Real>(0)}, this->sums));
  }

  static STRIDA_FORMULA State combine(const State& a, const State& b) {
    return parts_of(
        Fold::combine({a.at[0], a.at[1], a.at[2], a.at[3]}, {b.at[0], b.at[1], b.at[2], b.at[3]}));
  }

  // Moves the head to the tail's anchor. Unlike combine, this divides only once.
  template <class Rule>
  STRIDA_FORMULA Real result(const Sums& head, Real anchor, const Rule& rule) const {
    const Real gap = choose(is_empty(), constant<Real>(0), anchor - this->anchor);
    const Real moved = head.at[1] + head.at[0] * gap;
    const Real count = head.at[0] + this->sums.at[0];
    const Real sum = moved + this->sums.at[1];
    const Real squares = (head.at[2] + gap * (head.at[1] + moved)) + this->sums.at[2];
    const Real variance = rule.quotient(count * squares - sum * sum, count * (count - rule.ddof));
    const bool takes_root = rule.statistic == Statistic::kStandardDeviation;
    return rule.if_enough(count, takes_root ? square_root(variance) : variance);
  }

 private:
  STRIDA_FORMULA auto is_empty() const { return this->sums.at[0] == constant<Real>(0); }

  static STRIDA_FORMULA State parts_of(const typename Fold::State& state) {
    return {{state.weight, state.origin, state.sum, state.squares}};
  }
};

template <WindowFold kFold, class Real>
using MovingOf = std::conditional_t<
    kFold == WindowFold::kSum, MovingSum<Real>,
    std::conditional_t<kFold == WindowFold::kExtreme, MovingExtreme<Real>, MovingMoments<Real>>>;
