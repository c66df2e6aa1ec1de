#include <algorithm>
#include <cmath>
#include <functional>

#include "conformance/oracle/statistics.hpp"
#include "conformance/oracle/tallies.hpp"
#include "conformance/oracle/values/scaled.hpp"

namespace conformance::oracle {
namespace {

// Rounding a float64 result to float32 equals float32 arithmetic, since float64 has more than twice
// the digits.
double rounded(double value, bool single) { return single ? static_cast<float>(value) : value; }

// In a float format whose exponent has no bounds, until the end.
double product(const std::vector<double>& factors, int64_t line, bool single) {
  if (factors.empty()) return 1;
  std::vector<Scaled> terms(factors.begin(), factors.end());
  const Scaled all = join_in_order(terms, line, [&](Scaled a, Scaled b) {
    return Scaled(rounded(a.fraction * b.fraction, single), a.power + b.power);
  });
  return rounded(static_cast<double>(all), single);
}

double second_try(Type from, const Slice& slice, bool is_mean) {
  std::vector<Scaled> terms(slice.elements.size());
  std::vector<Scaled> weights = terms;
  for (size_t i = 0; i < terms.size(); ++i) {
    if (!slice.present[i]) continue;
    weights[i] = slice.weights.empty() ? 1 : slice.weights[i];
    terms[i] = weights[i] * to_double(from, slice.elements[i]);
  }
  const Scaled sum = join_in_order(terms, slice.line, std::plus<>());
  const Scaled divisor = is_mean ? join_in_order(weights, slice.line, std::plus<>()) : 1;
  return divisor == 0 ? NAN : static_cast<double>(sum / divisor);
}

Bits float_result(strida_reduction reduction, Type from, const Slice& slice, bool single, Type to) {
  double nothing = reduction == STRIDA_PROD ? 1 : 0;
  if (reduction == STRIDA_LOGSUMEXP) nothing = -HUGE_VAL;
  std::vector<double> terms(slice.elements.size(), nothing);
  std::vector<double> weights(slice.weights.size(), 0);
  int64_t count = 0;
  for (size_t i = 0; i < terms.size(); ++i) {
    if (!slice.present[i]) continue;
    ++count;
    const double value = to_double(from, slice.elements[i]);
    terms[i] = reduction == STRIDA_SUM_SQUARES ? rounded(value * value, single) : value;
    if (weights.empty()) continue;
    weights[i] = slice.weights[i];
    terms[i] = rounded(value * weights[i], single);
  }
  if (reduction == STRIDA_PROD) return from_double(to, product(terms, slice.line, single));
  if (reduction == STRIDA_LOGSUMEXP) {
    return from_double(to, (single ? logsumexp<float> : logsumexp<double>)(terms, slice.line));
  }
  const auto add = [=](double a, double b) { return rounded(a + b, single); };
  const double total = terms.empty() ? 0 : join_in_order(terms, slice.line, add);
  const bool is_mean = reduction == STRIDA_MEAN;
  std::optional<double> weight;
  if (!weights.empty()) weight = join_in_order(weights, slice.line, add);
  if (reduction != STRIDA_SUM_SQUARES &&
      sum_is_in_doubt(total, weight, is_mean, std::ssize(slice.elements), single))
    return from_double(to, second_try(from, slice, is_mean));
  if (!is_mean) return from_double(to, total);
  const double divisor = weight.value_or(rounded(static_cast<double>(count), single));
  return from_double(to, divisor == 0 ? NAN : rounded(total / divisor, single));
}

Bits integer_result(strida_reduction reduction, Type from, const Values& row, Type to) {
  uint64_t total = reduction == STRIDA_PROD ? 1 : 0;
  for (const Bits bits : row) {
    const uint64_t value = widened(from, bits);
    if (reduction == STRIDA_SUM) total += value;
    if (reduction == STRIDA_SUM_SQUARES) total += value * value;
    if (reduction == STRIDA_PROD) total *= value;
  }
  return truncated(to, total);
}

Bits extreme_position(Type type, const Values& row, bool largest) {
  size_t best = 0;
  for (size_t i = 0; i < row.size(); ++i) {
    if (is_nan(type, row[i])) return i;
    const uint64_t rank = rank_of(type, row[i]);
    const uint64_t to_beat = rank_of(type, row[best]);
    if (largest ? rank > to_beat : rank < to_beat) best = i;
  }
  return best;
}

Bits extreme_value(Type type, const Values& row, bool largest) {
  const Bits best = row[extreme_position(type, row, largest)];
  if (!is_float(type)) return truncated(type, widened(type, best));
  const double value = to_double(type, best);
  const Bits better_zero = from_double(type, largest ? 0.0 : -0.0);
  if (value == 0 && std::find(row.begin(), row.end(), better_zero) != row.end()) return better_zero;
  return from_double(type, value);
}

double sum_of_squares(const Tensors& tensors, double factor) {
  std::vector<double> totals;
  for (Tensor tensor : tensors) {
    for (Bits& bits : tensor.values)
      bits = from_double(kF64, to_double(tensor.type, bits) * factor);
    tensor.type = kF64;
    totals.push_back(numbers_of(oracle::reduce(STRIDA_SUM_SQUARES, tensor, std::nullopt, {}))[0]);
  }
  return totals.empty() ? 0 : join_in_pairs(totals, std::plus<>());
}

}  // namespace

Type result_type(strida_reduction reduction, Type type, Type asked, bool is_weighted) {
  if (gives_position(reduction) || reduction == STRIDA_COUNT) return kI64;
  if (asked != kDefault) return asked;
  if (picks_an_element(reduction)) return type;
  if (is_float(type)) return type.bits == 8 ? kF32 : type;
  if (is_weighted || always_gives_float(reduction) || is_spread(reduction)) return kF64;
  return type.code == STRIDA_UINT ? kU64 : kI64;
}

Bits unordered_result(strida_reduction reduction, Type from, Values present, Type to) {
  if (reduction == STRIDA_COUNT)
    return std::ranges::count_if(present, [=](Bits bits) { return !is_nan(from, bits); });
  if (!picks_an_element(reduction)) return integer_result(reduction, from, present, to);
  if (reduction == STRIDA_ABS_MAX) {
    for (Bits& bits : present) bits = from_double(from, std::abs(to_double(from, bits)));
    present.push_back(0);
  }
  if (!present.empty()) return extreme_value(from, present, reduction != STRIDA_MIN);
  if (is_float(from)) return from_double(from, NAN);
  return reduction == STRIDA_MAX ? lowest(from) : highest(from);
}

Tensor reduce(strida_reduction reduction, const Tensor& x, const Axes& axes,
              const ReduceOptions& options) {
  if (is_spread(reduction)) {
    Moments all = oracle::moments(x, axes, options);
    return std::move(reduction == STRIDA_VAR ? all.variance : all.deviation);
  }
  Tensor out = filled(result_type(reduction, x.type, options.dtype, options.weights.has_value()),
                      reduced_shape(x, axes, options.keepdims), 0);
  const bool single =
      is_float(x.type) && x.type != kF64 && out.type != kF64 &&
      (!options.weights || (is_float(options.weights->type) && options.weights->type != kF64));
  const bool ordered = is_float(out.type) && !picks_an_element(reduction);
  for_each_slice(x, axes, options, ordered, [&](size_t i, const Slice& slice) {
    if (ordered) {
      out.values[i] = float_result(reduction, x.type, slice, single, out.type);
      return;
    }
    Values present;
    Values positions;
    for (size_t j = 0; j < slice.elements.size(); ++j) {
      if (!slice.present[j]) continue;
      present.push_back(slice.elements[j]);
      positions.push_back(j);
    }
    if (!gives_position(reduction)) {
      out.values[i] = unordered_result(reduction, x.type, std::move(present), out.type);
    } else if (present.empty()) {
      out.values[i] = ~Bits{0};
    } else {
      out.values[i] = positions[extreme_position(x.type, present, reduction == STRIDA_ARGMAX)];
    }
  });
  return out;
}

Tensor global_norm(const Tensors& tensors) {
  const bool wide = std::any_of(tensors.begin(), tensors.end(),
                                [](const Tensor& tensor) { return tensor.type == kF64; });
  double total = sum_of_squares(tensors, 1);
  double factor = 1;
  if (wide && (std::isinf(total) || total < 0x1p-800)) {
    factor = std::isinf(total) ? 0x1p-600 : 0x1p600;
    total = sum_of_squares(tensors, factor);
  }
  return filled(wide ? kF64 : kF32, {}, std::sqrt(total) / factor);
}

}  // namespace conformance::oracle
