// logsumexp as docs/internals/architecture.md defines its bits. logsumexp_test.cpp measures its
// accuracy.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "conformance/oracle/oracle.hpp"
#include "conformance/oracle/values/exp_log.hpp"

namespace conformance::oracle {
namespace {

template <class Number>
Number weight(Number difference) {
  return power_of_two(difference * static_cast<Number>(std::numbers::log2e));
}

template <class Number>
struct ScaledSum {
  Number top;
  Number sum;
};

template <class Number>
ScaledSum<Number> leaf(const double* first, int64_t length) {
  const auto top = static_cast<Number>(*std::max_element(first, first + length));
  std::vector<Number> weights(length);
  for (int64_t i = 0; i < length; ++i) weights[i] = weight(static_cast<Number>(first[i]) - top);
  for (int64_t half = 512; half >= 1; half /= 2) {
    for (int64_t i = 0; i + half < length; ++i) weights[i] += weights[i + half];
    length = std::min(length, half);
  }
  return {top, weights[0]};
}

template <class Number>
ScaledSum<Number> joined(ScaledSum<Number> a, ScaledSum<Number> b) {
  const Number top = std::max(a.top, b.top);
  return {top, a.sum * weight(a.top - top) + b.sum * weight(b.top - top)};
}

}  // namespace

template <class Number>
double logsumexp(const std::vector<double>& terms, int64_t line) {
  double top = -HUGE_VAL;
  for (const double term : terms) {
    if (std::isnan(term)) return term;
    top = std::max(top, term);
  }
  if (std::isinf(top)) return top;

  std::vector<ScaledSum<Number>> level;
  for (int64_t start = 0; start < std::ssize(terms); start += line) {
    for (int64_t along = 0; along < line; along += 1024) {
      level.push_back(leaf<Number>(&terms[start + along], std::min<int64_t>(1024, line - along)));
    }
  }
  for (size_t step = 1; step < level.size(); step *= 2) {
    for (size_t i = 0; i + step < level.size(); i += 2 * step) {
      level[i] = joined(level[i], level[i + step]);
    }
  }
  return plus_log(level[0].top, level[0].sum);
}

template double logsumexp<float>(const std::vector<double>&, int64_t);
template double logsumexp<double>(const std::vector<double>&, int64_t);

}  // namespace conformance::oracle
