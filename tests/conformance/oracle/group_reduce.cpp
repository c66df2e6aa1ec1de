#include <cmath>

#include "conformance/oracle/statistics.hpp"
#include "conformance/oracle/tallies.hpp"
#include "conformance/oracle/values/scaled.hpp"

namespace conformance::oracle {
namespace {

// The members of a group, as a slice. Segments count positions, so each gets a stretch of its own,
// and absent elements fill what its members leave.
Slice members_of(const Slice& slice, const Ints& positions, Order& order) {
  const int64_t segments = std::ssize(slice.elements) / order.segment + 1;
  Ints counts(segments, 0);
  int64_t most = 1;
  for (const int64_t position : positions)
    most = std::max(most, ++counts[position / order.segment]);
  Slice members{Values(segments * most), std::vector<bool>(segments * most),
                std::vector<double>(slice.weights.empty() ? 0 : segments * most), 0};
  std::ranges::fill(counts, 0);
  for (const int64_t position : positions) {
    const int64_t at = position / order.segment * most + counts[position / order.segment]++;
    members.elements[at] = slice.elements[position];
    members.present[at] = true;
    if (!slice.weights.empty()) members.weights[at] = slice.weights[position];
  }
  order.segment = most;
  return members;
}

template <class Number>
double sum_or_mean(std::pair<Number, Number> sums, bool is_mean) {
  if (!is_mean) return static_cast<double>(sums.first);
  return sums.second == 0 ? NAN : static_cast<double>(sums.first / sums.second);
}

double float_result(strida_reduction reduction, Type from, const Slice& slice,
                    const Ints& positions, int64_t size, double ddof, Type to) {
  const bool is_weighted = !slice.weights.empty();
  Order order{0, 1024, is_weighted || !is_float(from) || from == kF64 || to == kF64};
  while (order.segment < 16 * size) order.segment *= 2;
  const Slice members = members_of(slice, positions, order);
  if (is_spread(reduction)) {
    const Spreads all = spreads_of({{from, &members}}, order, ddof, to);
    return reduction == STRIDA_VAR ? all.variance[0] : all.deviation;
  }
  const bool is_mean = reduction == STRIDA_MEAN;
  const auto sums = sums_in_turn<double>(from, members, order);
  const auto weights = is_weighted ? std::optional(sums.second) : std::nullopt;
  if (!sum_is_in_doubt(sums.first, weights, is_mean, std::ssize(slice.elements), false))
    return sum_or_mean(sums, is_mean);
  return sum_or_mean(sums_in_turn<Scaled>(from, members, {0, INT64_MAX / 2, true}), is_mean);
}

}  // namespace

Tensor group_reduce(strida_reduction reduction, const Tensor& x, const Tensor& labels, int64_t size,
                    int32_t axis, const ReduceOptions& options) {
  const int along = wrapped_axis(axis, x.rank());
  Ints shape = x.shape;
  shape[along] = size;
  Tensor out =
      filled(result_type(reduction, x.type, options.dtype, options.weights.has_value()), shape, 0);
  const Ints starts = offsets_of(without(shape, along), without(out.strides, along));

  const auto visit = [&](size_t i, const Slice& slice) {
    std::vector<Ints> groups(size);
    for (int64_t j = 0; j < x.shape[along]; ++j) {
      const auto label = static_cast<int64_t>(widened(labels.type, labels.values[j]));
      if (label >= 0 && slice.present[j]) groups.at(label).push_back(j);
    }
    for (int64_t group = 0; group < size; ++group) {
      Bits& result = out.values[starts[i] + group * out.strides[along]];
      if (is_float(out.type) && !picks_an_element(reduction)) {
        result = from_double(out.type, float_result(reduction, x.type, slice, groups[group], size,
                                                    options.ddof, out.type));
      } else {
        Values present;
        for (const int64_t position : groups[group]) present.push_back(slice.elements[position]);
        result = unordered_result(reduction, x.type, std::move(present), out.type);
      }
    }
  };
  for_each_slice(x, std::vector<int32_t>{axis}, options, false, visit);
  return out;
}

}  // namespace conformance::oracle
