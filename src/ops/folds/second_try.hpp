// What both back ends need for the second try of core/folds/folds.hpp.
#pragma once

#include "core/folds/unbounded.hpp"
#include "ops/folds/fold_problem.hpp"

namespace strida {

// A first try can leave this in the place of a result in doubt. No other NaN has the sign.
STRIDA_HD constexpr uint64_t doubt_mark(DType type) {
  return canonical_nan_bits(type) | sign_bit(type);
}

// What float64 loses of a 64-bit integer. The two add up to it exactly.
STRIDA_HD inline double rest_of(uint64_t bits, DType type) {
  if (!is_integer(type) || size_of(type) < 8) return 0;
  const auto low = static_cast<double>(bits & 0x7ff);
  bits &= ~uint64_t{0x7ff};
  const double high = type == DType::kInt64 ? static_cast<double>(static_cast<int64_t>(bits))
                                            : static_cast<double>(bits);
  return (high - (high + low)) + low;
}

// One element of each input.
struct Observation {
  STRIDA_HD bool is_a_nan() const { return is_present && (is_nan(values.x) || is_nan(values.y)); }

  bool is_present;
  Pair<double> values;  // y is the second input: the weight, and 1 where there is none
  Pair<double> rests;
};

// Whether one NaN makes every result but a count NaN. A pair's other variable keeps its moments.
inline bool a_nan_decides(const FoldProblem& problem) {
  return problem.fold != Fold::kComoments || problem.result_count == 1;
}

template <class Fold>
struct CombineStates {
  using State = typename Fold::State;
  STRIDA_HD State operator()(const State& a, const State& b) const { return Fold::combine(a, b); }
};

// The terms of an element, in a leaf with these anchors.
template <class Fold, class Real>
STRIDA_FORMULA typename Fold::Sums terms_of(const Observation& element, Pair<Real> anchors) {
  const auto number = [&](double value) { return constant<Real>(element.is_present ? value : 0); };
  Pair<Real> values{number(element.values.x), number(element.values.y)};
  const Real weight = Fold::kIsWeighted ? values.y : number(1);
  if (Fold::kAnchors > 0 && element.is_present)
    values.x = (values.x - anchors.x) + number(element.rests.x);
  if (Fold::kAnchors > 1 && element.is_present)
    values.y = (values.y - anchors.y) + number(element.rests.y);
  return Fold::terms(weight, values);
}

// Reads single elements of any type, in the machine's byte order.
struct ElementReader {
  ElementReader() = default;
  explicit ElementReader(const FoldProblem& problem)
      : x(problem.x),
        where(problem.operands.where),
        second(problem.operands.second),
        twin(problem.operands.twin),
        x_type(problem.input),
        second_type(problem.operands.second_type),
        skipna(problem.operands.skipna),
        is_pair(problem.fold == Fold::kComoments) {}

  STRIDA_HD Observation operator()(const Offsets<Operands::kInputs>& at) const {
    const auto rest = [](const std::byte* from, DType type) {
      return size_of(type) == 8 ? rest_of(load<uint64_t>(from), type) : 0;
    };
    Observation element{where == nullptr || where[at[Operands::kWhere]] != std::byte{0},
                        {load_double(x + at[Operands::kX], x_type), 1},
                        {rest(x + at[Operands::kX], x_type), 0}};
    if (second != nullptr) {
      element.values.y = load_double(second + at[Operands::kSecond], second_type);
      element.rests.y = rest(second + at[Operands::kSecond], second_type);
    }
    const bool has_nan =
        is_nan(element.values.x) || (is_pair && is_nan(element.values.y)) ||
        (twin != nullptr && is_nan(load_double(twin + at[Operands::kTwin], x_type)));
    element.is_present = element.is_present && !(skipna && has_nan);
    return element;
  }

  const std::byte* x;
  const std::byte* where;  // each of these three may be null
  const std::byte* second;
  const std::byte* twin;
  DType x_type;
  DType second_type;
  bool skipna;
  bool is_pair;
};

// Adds a group's next member in a second try.
template <Tally kTally>
STRIDA_FORMULA void add_member(RunningTally<kTally, Unbounded, true>& tally,
                               const Observation& member) {
  if (!member.is_present) return;
  const double rest = TallyOf<kTally, double>::kAnchors > 0 ? member.rests.x : 0;
  tally.add(true, Unbounded(member.values.y), Unbounded(member.values.x), Unbounded(rest));
}

}  // namespace strida
