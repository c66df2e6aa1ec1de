#include "conformance/oracle/tallies.hpp"

#include <cmath>

#include "conformance/oracle/values/scaled.hpp"

namespace conformance::oracle {
namespace {

using std::abs;
using std::isfinite;
using std::sqrt;
using Variables = std::vector<std::pair<Type, const Slice*>>;

template <class Number>
Number add_in_turn(const std::vector<Number>& terms, bool compensates) {
  Number sum = 0;
  Number errors = 0;
  for (const Number term : terms) {
    const Number before = sum;
    sum = before + term;
    const Number share = sum - before;
    errors = errors + ((before - (sum - share)) + (term - share));
  }
  return compensates && errors == errors ? sum + errors : sum;
}

// With one variable, only the first of each array counts.
template <class Number>
struct Part {
  Number weight = 0;
  std::array<Number, 2> origin{};
  std::array<Number, 2> sum{};
  std::array<Number, 3> products{};  // of x and x, of y and y, and of x and y
};
constexpr std::array<std::pair<int, int>, 3> kFactors{{{0, 0}, {1, 1}, {0, 1}}};

template <class Number>
class Spread {
 public:
  Spread(const Variables& variables, const Order& order, double cancellation)
      : variables_(variables),
        first_(*variables[0].second),
        order_(order),
        cancellation_(cancellation),
        is_weighted_(!first_.weights.empty()),
        count_(static_cast<int>(variables.size())),
        products_(count_ == 1 ? 1 : 3) {}

  Part<Number> whole() const {
    const int64_t length = std::ssize(first_.elements);
    const int64_t line = order_.segment > 0 ? length : order_.line;
    const int64_t most = order_.segment > 0 ? order_.segment : kLeaf;
    std::vector<Part<Number>> leaves;
    for (int64_t start = 0; start < length; start += line) {
      for (int64_t along = 0; along < line; along += most)
        leaves.push_back(leaf(start + along, std::min(most, line - along)));
    }
    if (leaves.empty()) return {};
    return join_in_pairs(leaves, [&](const auto& a, const auto& b) { return joined(a, b); });
  }

  Spreads results(const Part<Number>& all, double ddof) const {
    std::array<Number, 3> centred{};
    for (int k = 0; k < products_; ++k) {
      const auto [i, j] = kFactors.at(k);
      centred[k] = all.products[k] - halfway(all.sum[i] * (all.sum[j] / all.weight),
                                             all.sum[j] * (all.sum[i] / all.weight));
      if (abs(centred[k]) < abs(all.products[k]) * 0x1p-48) centred[k] = 0;
    }
    const bool divides = is_weighted_ ? !(all.weight == 0) : Number(ddof) < all.weight;
    const Number divisor = divides ? all.weight - ddof : Number(NAN);
    const Number spread = sqrt(centred[0] * centred[1]);
    const auto out = [](Number value) { return static_cast<double>(value); };
    const bool has_some = Number(0) < all.weight;
    return {out(all.weight),
            {has_some ? out(all.origin[0]) : NAN, has_some ? out(all.origin[1]) : NAN},
            {out(centred[0] / divisor), out(centred[1] / divisor)},
            out(sqrt(centred[0] / divisor)),
            out(centred[2] / divisor),
            Number(0) < spread ? std::clamp(out(centred[2] / spread), -1.0, 1.0) : NAN};
  }

 private:
  static constexpr bool kIsSecondTry = std::is_same_v<Number, Scaled>;

  static Number halfway(Number a, Number b) { return (a + b) * 0.5; }

  // In float64, a square of something other than 0 never comes out as 0.
  static Number kept(Number square, Number factor) {
    if constexpr (kIsSecondTry) {
      return square + 0;
    } else {
      return square + std::min(abs(factor), 0x1p-1022);
    }
  }

  double value(int variable, int64_t at) const {
    return to_double(variables_[variable].first, variables_[variable].second->elements[at]);
  }

  Number deviation(int variable, int64_t at, Number anchor) const {
    const auto [type, slice] = variables_[variable];
    const Number rounded = Number(value(variable, at)) - anchor;
    if (!kIsSecondTry || is_float(type) || type.bits < 64)
      return kIsSecondTry ? rounded + 0 : rounded;
    const Bits bits = slice->elements[at];
    const long double exact =
        type == kI64 ? static_cast<long double>(static_cast<int64_t>(bits)) : bits;
    return rounded + static_cast<double>(exact - value(variable, at));
  }

  Part<Number> sums_from(const std::array<Number, 2>& anchors, const Ints& places) const {
    const auto add_up = [&](auto term) {
      std::vector<Number> terms;
      for (const int64_t at : places) terms.push_back(first_.present[at] ? term(at) : Number(0));
      if (order_.segment > 0) return add_in_turn(terms, order_.compensates);
      return join_in_order(terms, std::ssize(terms), std::plus<>());
    };
    const auto weight = [&](int64_t at) { return Number(is_weighted_ ? first_.weights[at] : 1); };
    Part<Number> part{add_up(weight), anchors};
    for (int i = 0; i < count_; ++i)
      part.sum[i] = add_up([&](int64_t at) { return weight(at) * deviation(i, at, anchors[i]); });
    for (int k = 0; k < products_; ++k) {
      const int i = kFactors.at(k).first;
      const int j = kFactors.at(k).second;
      part.products[k] = add_up([&](int64_t at) {
        const Number other = deviation(j, at, anchors[j]);
        const Number product = weight(at) * deviation(i, at, anchors[i]) * other;
        return i != j ? product : kept(product, weight(at) == 0 ? Number(0) : other);
      });
    }
    return part;
  }

  Part<Number> leaf(int64_t start, int64_t length) const {
    Ints places;
    for (int64_t at = start; at < start + length; ++at) {
      if (order_.segment == 0 || first_.present[at]) places.push_back(at);
    }
    if (places.empty()) return {};
    Ints candidates = places;
    const int64_t first = order_.segment > 0
                              ? places[0]
                              : join_in_order(candidates, length, [&](int64_t a, int64_t b) {
                                  return first_.present[a] ? a : b;
                                });
    if (!first_.present[first]) return {};
    std::array<Number, 2> anchors{};
    for (int i = 0; i < count_; ++i) anchors[i] = isfinite(value(i, first)) ? value(i, first) : 0;

    for (int round = 1;; ++round) {
      const Part<Number> raw = sums_from(anchors, places);
      Part<Number> part = raw;
      std::array<Number, 2> offset{};
      std::array<Number, 2> rest{};
      for (int i = 0; i < count_; ++i) {
        offset[i] = raw.sum[i] / raw.weight;
        const Number moved = abs(raw.sum[i] * offset[i]);
        const Number most = abs(raw.products[i]) * 2;
        if (is_weighted_ && !(moved < most || moved == most)) offset[i] = 0;
        part.origin[i] = anchors[i] + offset[i];
        rest[i] = (anchors[i] - part.origin[i]) + offset[i];
        if (!is_weighted_ || !(offset[i] == 0)) part.sum[i] = raw.weight * rest[i];
        const Number centred = raw.products[i] - raw.sum[i] * offset[i];
        part.products[i] = centred + part.sum[i] * rest[i];
        if (abs(centred) * cancellation_ < abs(raw.products[i])) anchors[i] = part.origin[i];
      }
      part.products[2] = raw.products[2] - halfway(raw.sum[0] * offset[1], raw.sum[1] * offset[0]) +
                         halfway(part.sum[0] * rest[1], part.sum[1] * rest[0]);
      if (round == 48 || anchors == raw.origin) return part;
    }
  }

  Part<Number> joined(const Part<Number>& a, const Part<Number>& b) const {
    const auto is_empty = [](const Part<Number>& part) {
      return part.weight == 0 && part.sum[0] == 0 && part.products[0] == 0;
    };
    if (is_empty(a)) return b;
    if (is_empty(b)) return a;
    Part<Number> both{a.weight + b.weight};
    struct {
      std::array<Number, 2> gap, step, shift_a, shift_b, span_a, span_b;
    } of{};
    const bool from_b = is_weighted_ && abs(a.weight) < abs(b.weight);
    const Number total = abs(a.weight) + abs(b.weight);
    const Number share = total == 0 ? total : abs(from_b ? a.weight : b.weight) / total;
    for (int i = 0; i < count_; ++i) {
      of.gap[i] = b.origin[i] - a.origin[i];
      of.step[i] = of.gap[i] * share;
      both.origin[i] = from_b ? b.origin[i] - of.step[i] : a.origin[i] + of.step[i];
      if (!isfinite(of.gap[i])) both.origin[i] = a.origin[i] + b.origin[i];
      of.shift_a[i] = both.origin[i] - a.origin[i];
      of.shift_b[i] = both.origin[i] - b.origin[i];
      const Number sum_a = a.sum[i] - a.weight * of.shift_a[i];
      const Number sum_b = b.sum[i] - b.weight * of.shift_b[i];
      both.sum[i] = sum_a + sum_b;
      of.span_a[i] = a.sum[i] + sum_a;
      of.span_b[i] = b.sum[i] + sum_b;
    }
    for (int k = 0; k < products_; ++k) {
      const int i = kFactors.at(k).first;
      const int j = kFactors.at(k).second;
      const auto crossed = [&](const auto& p, const auto& q) {
        return halfway(p[i] * q[j], p[j] * q[i]);
      };
      const Number parts = a.products[k] + b.products[k];
      Number sum = parts - (crossed(of.shift_a, of.span_a) + crossed(of.shift_b, of.span_b));
      const Number plain = parts + crossed(of.gap, of.step) * a.weight;
      if (!is_weighted_ && abs(sum - plain) < abs(plain) * 0x1p-50) sum = plain;
      both.products[k] =
          i != j ? sum : kept(sum, a.weight == 0 || b.weight == 0 ? Number(0) : of.gap[i]);
    }
    return both;
  }

  const Variables& variables_;
  const Slice& first_;
  Order order_;
  double cancellation_;
  bool is_weighted_;
  int count_;
  int products_;
};

bool is_moderate(double value) {
  return value == 0 || (abs(value) >= 0x1p-450 && abs(value) <= 0x1p450);
}

}  // namespace

bool sum_is_in_doubt(double sum, std::optional<double> weights, bool is_mean, int64_t elements,
                     bool single) {
  if (!isfinite(sum) || (weights && is_mean && !isfinite(*weights))) return true;
  const auto count = static_cast<double>(elements);
  if (!weights || abs(sum) >= std::ldexp(count, single ? -126 : -1022)) return false;
  return sum != 0 ||
         (is_mean && *weights != 0 && abs(*weights) < std::ldexp(count, single ? -24 : -53));
}

template <class Number>
std::pair<Number, Number> sums_in_turn(Type type, const Slice& slice, const Order& order) {
  std::vector<Number> sums;
  std::vector<Number> weights;
  for (size_t start = 0; start == 0 || start < slice.elements.size(); start += order.segment) {
    std::vector<Number> terms;
    std::vector<Number> own;
    for (size_t at = start; at < std::min<size_t>(start + order.segment, slice.elements.size());
         ++at) {
      if (!slice.present[at]) continue;
      own.emplace_back(slice.weights.empty() ? 1 : slice.weights[at]);
      terms.push_back(own.back() * to_double(type, slice.elements[at]));
    }
    sums.push_back(add_in_turn(terms, order.compensates));
    weights.push_back(add_in_turn(own, true));
  }
  return {join_in_pairs(sums, std::plus<>()), join_in_pairs(weights, std::plus<>())};
}
template std::pair<double, double> sums_in_turn(Type, const Slice&, const Order&);
template std::pair<Scaled, Scaled> sums_in_turn(Type, const Slice&, const Order&);

Spreads spreads_of(const Variables& variables, const Order& order, double ddof, Type result) {
  const double cancellation = result == kF64 ? 32 : 65536;
  const Spread<double> first(variables, order, cancellation);
  const Part<double> all = first.whole();
  bool is_sure = is_moderate(all.weight);
  for (size_t i = 0; i < variables.size(); ++i) {
    const Type type = variables[i].first;
    const double size = abs(all.origin.at(i));
    const bool is_coarse = (type == kI64 || type == kU64) && size > 0x1p52 &&
                           abs(all.products.at(i)) < abs(all.weight) * (size * size / 256);
    is_sure = is_sure && is_moderate(all.products.at(i)) && !is_coarse;
  }
  if (is_sure) return first.results(all, ddof);
  const Spread<Scaled> second(variables, order.segment > 0 ? Order{0, INT64_MAX / 2, true} : order,
                              cancellation);
  return second.results(second.whole(), ddof);
}

}  // namespace conformance::oracle
