#include "conformance/oracle/quantile.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "conformance/oracle/presence.hpp"

namespace conformance::oracle {
namespace {

// Counted from 0, and perhaps beyond the ends. Hyndman and Fan's methods count from 1.
double place_of(double q, size_t count, int32_t method) {
  const auto n = static_cast<double>(count);
  const double linear = (n - 1) * q;
  const auto plotted = [=](double a, double b) { return n * q + (a + q * (1 - a - b)) - 1; };
  switch (method) {
    case STRIDA_QUANTILE_LOWER:
      return std::floor(linear);
    case STRIDA_QUANTILE_HIGHER:
      return std::ceil(linear);
    case STRIDA_QUANTILE_NEAREST:
      return std::nearbyint(linear);
    case STRIDA_QUANTILE_MIDPOINT:
      return 0.5 * (std::floor(linear) + std::ceil(linear));
    case STRIDA_QUANTILE_INVERTED_CDF:
      return std::ceil(n * q) - 1;
    case STRIDA_QUANTILE_AVERAGED_INVERTED_CDF:
      return 0.5 * (std::ceil(n * q) + std::floor(n * q) + 1) - 1;
    case STRIDA_QUANTILE_CLOSEST_OBSERVATION:
      return std::nearbyint(n * q) - 1;
    case STRIDA_QUANTILE_INTERPOLATED_INVERTED_CDF:
      return plotted(0, 1);
    case STRIDA_QUANTILE_HAZEN:
      return plotted(0.5, 0.5);
    case STRIDA_QUANTILE_WEIBULL:
      return plotted(0, 0);
    case STRIDA_QUANTILE_MEDIAN_UNBIASED:
      return plotted(1 / 3.0, 1 / 3.0);
    case STRIDA_QUANTILE_NORMAL_UNBIASED:
      return plotted(3 / 8.0, 3 / 8.0);
    default:
      return linear;
  }
}

double between(double a, double b, double t) {
  if (std::isinf(a) || std::isinf(b)) return a + b;
  if (a == 0) a = 0;
  if (b == 0) b = 0;
  if (std::isinf(b - a)) return a * (1 - t) + b * t;
  return t < 0.5 ? a + (b - a) * t : b - (b - a) * (1 - t);
}

Type result_of(Type type, int32_t method) {
  for (const int32_t picking :
       {STRIDA_QUANTILE_LOWER, STRIDA_QUANTILE_HIGHER, STRIDA_QUANTILE_NEAREST,
        STRIDA_QUANTILE_INVERTED_CDF, STRIDA_QUANTILE_CLOSEST_OBSERVATION}) {
    if (method == picking) return type;
  }
  return is_float(type) ? type : kF64;
}

Values sorted_elements(const Tensor& x, const Ints& places) {
  std::vector<std::pair<uint64_t, int64_t>> ranked;
  for (const int64_t place : places) ranked.emplace_back(rank_of(x.type, x.values[place]), place);
  std::sort(ranked.begin(), ranked.end());
  Values sorted;
  for (const auto& [rank, place] : ranked) sorted.push_back(x.values[place]);
  return sorted;
}

}  // namespace

Bits quantile_of_sorted(const Values& sorted, Type type, double q, int32_t method, Type result) {
  if (sorted.empty() || std::isnan(to_double(type, sorted.back())))
    return is_float(result) ? from_double(result, NAN) : highest(result);
  const double place =
      std::clamp(place_of(q, sorted.size(), method), 0.0, static_cast<double>(sorted.size() - 1));
  const auto rank = static_cast<size_t>(place);
  const double lower = to_double(type, sorted[rank]);
  if (place != std::floor(place)) {
    return from_double(
        result, between(lower, to_double(type, sorted[rank + 1]), place - std::floor(place)));
  }
  return result == type && type != kBool ? sorted[rank] : from_double(result, lower);
}

Tensor quantile(const Tensor& x, const std::vector<double>& q, const Axes& axes,
                const QuantileOptions& options) {
  std::vector<bool> is_reduced(x.rank(), !axes);
  for (const int32_t axis : axes.value_or(std::vector<int32_t>{}))
    is_reduced[wrapped_axis(axis, x.rank())] = true;
  Ints kept = x.shape;
  Ints reduced = x.shape;
  Ints shape(options.lone_q ? 0 : 1, std::ssize(q));
  for (int axis = 0; axis < x.rank(); ++axis) {
    (is_reduced[axis] ? kept : reduced)[axis] = 1;
    if (!is_reduced[axis] || options.keepdims) shape.push_back(kept[axis]);
  }
  Tensor out = filled(result_of(x.type, options.method), shape, 0);

  const std::vector<bool> present = presence(x, options.where, options.skipna);
  const Ints starts = offsets_of(kept, dense_strides(x.shape));
  const Ints steps = offsets_of(reduced, dense_strides(x.shape));
  for (size_t slice = 0; slice < starts.size(); ++slice) {
    Ints places;
    for (const int64_t step : steps) {
      if (present[starts[slice] + step]) places.push_back(starts[slice] + step);
    }
    const Values sorted = sorted_elements(x, places);
    for (size_t i = 0; i < q.size(); ++i)
      out.values[i * starts.size() + slice] =
          quantile_of_sorted(sorted, x.type, q[i], options.method, out.type);
  }
  return out;
}

Tensor group_quantile(const Tensor& x, const Tensor& labels, int64_t size,
                      const std::vector<double>& q, int32_t axis, const QuantileOptions& options) {
  const int along = wrapped_axis(axis, x.rank());
  Ints each = x.shape;
  each[along] = size;
  Ints shape(options.lone_q ? 0 : 1, std::ssize(q));
  shape.insert(shape.end(), each.begin(), each.end());
  Tensor out = filled(result_of(x.type, options.method), shape, 0);

  const std::vector<bool> present = presence(x, options.where, options.skipna);
  const Ints strides = dense_strides(x.shape);
  const Ints out_strides = dense_strides(each);
  const Ints starts = offsets_of(without(each, along), without(strides, along));
  const Ints out_starts = offsets_of(without(each, along), without(out_strides, along));
  for (size_t slice = 0; slice < starts.size(); ++slice) {
    std::vector<Ints> groups(size);
    for (int64_t j = 0; j < x.shape[along]; ++j) {
      const auto label = static_cast<int64_t>(widened(labels.type, labels.values[j]));
      const int64_t place = starts[slice] + j * strides[along];
      if (label >= 0 && present[place]) groups.at(label).push_back(place);
    }
    for (int64_t group = 0; group < size; ++group) {
      const Values sorted = sorted_elements(x, groups[group]);
      for (int64_t i = 0; i < std::ssize(q); ++i) {
        out.values[i * count_of(each) + out_starts[slice] + group * out_strides[along]] =
            quantile_of_sorted(sorted, x.type, q[i], options.method, out.type);
      }
    }
  }
  return out;
}

}  // namespace conformance::oracle
