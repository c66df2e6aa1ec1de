#include <algorithm>
#include <tuple>
#include <utility>

#include "conformance/oracle/oracle.hpp"
#include "conformance/oracle/presence.hpp"
#include "conformance/oracle/topk_update.hpp"

namespace conformance::oracle {
namespace {

int64_t clamped_length(const Tensor& lengths, size_t row, int64_t extent) {
  const double length = to_double(lengths.type, lengths.values[row]);
  return static_cast<int64_t>(std::clamp(length, 0.0, static_cast<double>(extent)));
}

Ints row_starts(const Tensor& tensor, int axis) {
  return offsets_of(without(tensor.shape, axis), without(dense_strides(tensor.shape), axis));
}

}  // namespace

Selected no_best(Type type, const Ints& shape, bool smallest) {
  Selected out{filled(type, shape, 0), filled(kI64, shape, -1)};
  std::ranges::fill(out.values.values, smallest ? highest(type) : lowest(type));
  return out;
}

Selected topk(const Tensor& x, int64_t k, int32_t axis, const TopkOptions& options) {
  axis = wrapped_axis(axis, x.rank());
  const int64_t extent = x.shape[axis];
  Ints shape = x.shape;
  shape[axis] = std::min(k, extent);
  Selected out = no_best(x.type, shape, options.smallest);
  out.indices = filled(options.index_type, shape, -1);

  const Ints from = row_starts(x, axis);
  const Ints to = row_starts(out.values, axis);
  const int64_t step = dense_strides(x.shape)[axis];
  const std::vector<bool> present = presence(x, options.where, options.skipna, options.bitmask);
  std::vector<std::pair<uint64_t, int64_t>> ranked;  // the best is the least
  for (size_t row = 0; row < from.size(); ++row) {
    const int64_t length = options.lengths ? clamped_length(*options.lengths, row, extent) : extent;
    ranked.clear();
    for (int64_t i = 0; i < length; ++i) {
      if (!present[from[row] + i * step]) continue;
      const uint64_t rank = rank_of(x.type, x.values[from[row] + i * step]);
      ranked.emplace_back(options.smallest ? rank : ~rank, i);
    }
    if (k < std::ssize(ranked)) {
      std::nth_element(ranked.begin(), ranked.begin() + k, ranked.end());
      ranked.resize(k);
    }
    if (options.unsorted) {
      for (auto& entry : ranked) entry.first = 0;
    }
    std::sort(ranked.begin(), ranked.end());
    for (int64_t i = 0; i < std::ssize(ranked); ++i) {
      out.values.values[to[row] + i * step] = x.values[from[row] + ranked[i].second * step];
      out.indices.values[to[row] + i * step] = ranked[i].second;
    }
  }
  return out;
}

Selected updated_topk(const Selected& best, const Tensor& x, const TopkUpdateOptions& options) {
  const int64_t k = best.values.shape.back();
  const int64_t length = x.shape.back();
  const std::vector<bool> present = presence(x, options.where, options.skipna);
  const Tensor x_ids = options.x_ids ? broadcast_to(*options.x_ids, x.shape) : Tensor{};
  Selected out = no_best(x.type, best.values.shape, options.smallest);
  for (int64_t row = 0; row * k < std::ssize(out.values.values); ++row) {
    std::vector<std::tuple<uint64_t, int64_t, Bits>> ranked;  // the best is the least
    const auto enter = [&](Bits bits, uint64_t id) {
      const uint64_t rank = rank_of(x.type, bits);
      if (id <= INT64_MAX) ranked.emplace_back(options.smallest ? rank : ~rank, id, bits);
    };
    for (int64_t i = row * k; i < (row + 1) * k; ++i) {
      enter(best.values.values[i], best.indices.values[i]);
    }
    for (int64_t column = 0, i = row * length; column < length; ++column, ++i) {
      if (!present[i]) continue;
      enter(x.values[i],
            options.x_ids ? widened(x_ids.type, x_ids.values[i]) : options.first_id + column);
    }
    const int64_t kept = std::min<int64_t>(k, std::ssize(ranked));
    std::partial_sort(ranked.begin(), ranked.begin() + kept, ranked.end());
    for (int64_t slot = 0; slot < kept; ++slot) {
      out.indices.values[row * k + slot] = std::get<1>(ranked[slot]);
      out.values.values[row * k + slot] = std::get<2>(ranked[slot]);
    }
  }
  return out;
}

Tensor kth_value(const Tensor& x, int64_t k, int32_t axis, const KthValueOptions& options) {
  axis = wrapped_axis(axis, x.rank());
  const Tensor best = oracle::topk(x, k, axis, {.smallest = !options.largest}).values;
  const int64_t last = (best.shape[axis] - 1) * best.strides[axis];
  Ints shape = x.shape;
  shape[axis] = 1;
  Tensor out = filled(x.type, options.keepdims ? shape : without(shape, axis), 0);
  const Ints starts = row_starts(best, axis);
  for (size_t row = 0; row < starts.size(); ++row)
    out.values[row] = best.values[starts[row] + last];
  return out;
}

}  // namespace conformance::oracle
