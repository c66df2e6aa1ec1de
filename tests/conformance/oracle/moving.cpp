// Sums and spreads follow the order that docs/internals/architecture.md gives. moving_test.cpp
// measures their accuracy. The other statistics come from each window's sorted elements.
#include "conformance/oracle/moving.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <set>

#include "conformance/oracle/quantile.hpp"
#include "conformance/oracle/values/scaled.hpp"

namespace conformance::oracle {
namespace {

using std::abs;
using std::sqrt;

struct Series {
  // NaN beyond the ends.
  double operator[](int64_t at) const {
    return at < 0 || at >= std::ssize(elements) ? NAN : to_double(type, elements[at]);
  }

  // What float64 loses of an integer.
  double rest(int64_t at) const {
    if (type != kI64 && type != kU64) return 0;
    const Bits bits = elements[at];
    const long double exact =
        type == kI64 ? static_cast<long double>(static_cast<int64_t>(bits)) : bits;
    return static_cast<double>(exact - (*this)[at]);
  }

  Type type;
  Values elements;
  int64_t before;
  int64_t after;
};

// `results_of` gives a number for each position of a series.
template <class ResultsOf>
Tensor along_axis(const Tensor& x, const WindowOptions& options, Type type, ResultsOf results_of) {
  Tensor out = filled(type, x.shape, 0);
  if (out.values.empty()) return out;
  const int axis = wrapped_axis(options.axis, x.rank());
  const int64_t length = x.shape[axis];
  const int64_t step = dense_strides(x.shape)[axis];
  const int64_t before = options.center ? options.window / 2 : options.window - 1;
  const int64_t after = options.center ? (options.window - 1) / 2 : 0;
  for (const int64_t start :
       offsets_of(without(x.shape, axis), without(dense_strides(x.shape), axis))) {
    Series series{x.type, {}, std::min(before, length - 1), std::min(after, length - 1)};
    for (int64_t i = 0; i < length; ++i) series.elements.push_back(x.values[start + i * step]);
    const std::vector<double> results = results_of(series);
    for (int64_t i = 0; i < length; ++i)
      out.values[start + i * step] = from_double(type, results[i]);
  }
  return out;
}

// Calls leave(value) and enter(value) for the present elements as the window moves, and visit(i)
// when it is that of result i.
template <class Leave, class Enter, class Visit>
void slide(const Series& series, Leave leave, Enter enter, Visit visit) {
  for (int64_t i = -series.after; i < std::ssize(series.elements); ++i) {
    if (const double oldest = series[i - series.before - 1]; !std::isnan(oldest)) leave(oldest);
    if (const double newest = series[i + series.after]; !std::isnan(newest)) enter(newest);
    if (i >= 0) visit(i);
  }
}

// Without a spread, the origin stays 0 and the squares are not used.
template <class Number>
struct Run {
  Number count = 0;
  Number origin = 0;
  Number sum = 0;
  Number squares = 0;
};

template <class Number>
class Sums {
 public:
  Sums(const Series& series, bool is_spread)
      : series_(series),
        is_spread_(is_spread),
        window_(series.before + series.after + 1),
        tile_(std::min<int64_t>(window_, 64)) {}

  // Calls visit(i, all of window i), as measured from one origin.
  template <class Visit>
  void for_windows(Visit visit) {
    const int64_t length = std::ssize(series_.elements);
    const int64_t segments = window_ / tile_ - 1;
    for (int64_t first = 0; first < length; first += tile_) {
      const int64_t core = first + series_.after - segments * tile_;
      std::vector<Run<Number>> heads(1);  // by their lengths
      for (int64_t at = core - 1; at >= first - series_.before; --at)
        heads.push_back(with(heads.back(), at));
      Run<Number> tail = segments == 0 ? Run<Number>{} : span(core, segments);
      for (int64_t i = first; i < std::min(first + tile_, length); ++i) {
        tail = with(tail, i + series_.after);
        const Run<Number>& head = heads[core - (i - series_.before)];
        const Number gap = head.count == 0 || tail.count == 0 ? 0 : head.origin - tail.origin;
        const Number moved = head.sum + head.count * gap;
        visit(i, Run<Number>{head.count + tail.count, 0, (is_spread_ ? moved : head.sum) + tail.sum,
                             (head.squares + gap * (head.sum + moved)) + tail.squares});
      }
    }
  }

 private:
  Run<Number> with(Run<Number> run, int64_t at) const {
    const double value = series_[at];
    if (std::isnan(value)) return run;
    if (!is_spread_) return {run.count + 1, 0, run.sum + value};
    if (run.count == 0) run.origin = value;
    const Number deviation = (Number(value) - run.origin) + series_.rest(at);
    return {run.count + 1, run.origin, run.sum + deviation, run.squares + deviation * deviation};
  }

  // Of whole segments from this position on.
  Run<Number> span(int64_t start, int64_t segments) {
    if (const auto known = spans_.find({start, segments}); known != spans_.end())
      return known->second;
    const int64_t first = segments % 2 == 0 ? segments / 2 : segments - 1;
    return spans_[{start, segments}] =
               segments == 1
                   ? segment(start)
                   : joined(span(start, first), span(start + first * tile_, segments - first));
  }

  // A spread's origin moves to its mean.
  Run<Number> segment(int64_t start) const {
    Run<Number> run;
    for (int64_t at = start; at < start + tile_; ++at) run = with(run, at);
    if (!is_spread_ || run.count == 0) return run;
    const Number offset = run.sum / run.count;
    const Number mean = run.origin + offset;
    const Number rest = (run.origin - mean) + offset;
    return {run.count, mean, run.count * rest,
            (run.squares - run.sum * offset) + run.count * rest * rest};
  }

  Run<Number> joined(const Run<Number>& a, const Run<Number>& b) const {
    if (!is_spread_) return {a.count + b.count, 0, a.sum + b.sum};
    if (a.count == 0 || b.count == 0) return a.count == 0 ? b : a;
    const Number gap = b.origin - a.origin;
    const Number step = gap * (b.count / (a.count + b.count));
    const Number mean = a.origin + step;
    const Number sum_a = a.sum - a.count * (mean - a.origin);
    const Number sum_b = b.sum - b.count * (mean - b.origin);
    const Number parts = a.squares + b.squares;
    const Number exact =
        parts - ((mean - a.origin) * (a.sum + sum_a) + (mean - b.origin) * (b.sum + sum_b));
    const Number plain = parts + gap * step * a.count;
    return {a.count + b.count, mean, sum_a + sum_b,
            abs(exact - plain) < abs(plain) * 0x1p-50 ? plain : exact};
  }

  const Series& series_;
  bool is_spread_;
  int64_t window_;
  int64_t tile_;
  std::map<std::pair<int64_t, int64_t>, Run<Number>> spans_;
};

template <class Number>
std::vector<double> sums_of(strida_reduction reduction, const Series& series, double least,
                            double ddof) {
  std::vector<double> results(series.elements.size(), NAN);
  const bool is_spread = reduction == STRIDA_VAR || reduction == STRIDA_STD;
  Sums<Number>(series, is_spread).for_windows([&](int64_t i, const Run<Number>& all) {
    const auto count = static_cast<double>(all.count);
    if (reduction == STRIDA_COUNT) results[i] = count;
    if (reduction == STRIDA_COUNT || count < least || (is_spread && count <= ddof)) return;
    Number result = reduction == STRIDA_MEAN ? all.sum / all.count : all.sum;
    if (is_spread)
      result = (all.count * all.squares - all.sum * all.sum) / (all.count * (all.count - ddof));
    results[i] = static_cast<double>(reduction == STRIDA_STD ? sqrt(result) : result);
  });
  return results;
}

}  // namespace

Tensor moving(strida_reduction reduction, const Tensor& x, const WindowOptions& options) {
  const Type type = reduction == STRIDA_COUNT ? kI64 : is_float(x.type) ? x.type : kF64;
  const int64_t least = options.min_count.value_or(options.window);
  return along_axis(x, options, type, [&](const Series& series) {
    if (reduction != STRIDA_MIN && reduction != STRIDA_MAX) {
      // Narrower types cannot leave float64's range.
      return (x.type == kF64 ? sums_of<Scaled> : sums_of<double>)(reduction, series, least,
                                                                  options.ddof);
    }
    std::vector<double> results(series.elements.size(), NAN);
    std::multiset<std::pair<double, bool>> held;  // with whether it is above -0
    slide(
        series,
        [&](double value) {
          held.erase(held.find({value, !std::signbit(value)}));
        },
        [&](double value) { held.emplace(value, !std::signbit(value)); },
        [&](int64_t i) {
          if (held.empty() || std::ssize(held) < least) return;
          results[i] = reduction == STRIDA_MIN ? held.begin()->first : held.rbegin()->first;
        });
    return results;
  });
}

Tensor moving_quantile(const Tensor& x, double q, const WindowOptions& options) {
  const int64_t least = std::max<int64_t>(options.min_count.value_or(options.window), 1);
  return along_axis(x, options, is_float(x.type) ? x.type : kF64, [&](const Series& series) {
    std::vector<double> results(series.elements.size(), NAN);
    Values sorted;
    const auto place = [&](double value) {
      return std::ranges::lower_bound(sorted, value, {},
                                      [](Bits bits) { return std::bit_cast<double>(bits); });
    };
    slide(
        series, [&](double value) { sorted.erase(place(value)); },
        [&](double value) { sorted.insert(place(value), std::bit_cast<Bits>(value + 0.0)); },
        [&](int64_t i) {
          if (std::ssize(sorted) < least) return;
          results[i] = to_double(kF64, quantile_of_sorted(sorted, kF64, q, options.method, kF64));
        });
    return results;
  });
}

}  // namespace conformance::oracle
