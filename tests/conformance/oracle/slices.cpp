#include "conformance/oracle/slices.hpp"

#include <cstdlib>
#include <limits>

#include "conformance/oracle/presence.hpp"

namespace conformance::oracle {
namespace {

// The elements of one result: their row-major offsets in the order visited, and a line's length.
struct Walk {
  Ints offsets;
  int64_t line = 1;
};

Walk walk_in_logical_order(const Tensor& x, const std::vector<int>& axes) {
  const Ints dense = dense_strides(x.shape);
  Ints shape;
  Ints steps;
  for (const int axis : axes) {
    shape.push_back(x.shape[axis]);
    steps.push_back(dense[axis]);
  }
  return {offsets_of(shape, steps)};
}

Walk walk_in_memory_order(const Tensor& x, std::vector<int> axes) {
  const auto stride = [&](int axis) { return std::abs(x.strides[axis]); };
  const auto depth = [&](int axis) {
    return stride(axis) == 0 ? std::numeric_limits<int64_t>::max() : stride(axis);
  };
  std::erase_if(axes, [&](int axis) { return x.shape[axis] == 1; });
  std::sort(axes.begin(), axes.end(),
            [&](int a, int b) { return depth(a) != depth(b) ? depth(a) > depth(b) : a < b; });

  const Ints dense = dense_strides(x.shape);
  Ints shape;
  Ints steps;
  int64_t start = 0;
  int64_t line = 1;
  for (size_t i = 0; i < axes.size(); ++i) {
    const int axis = axes[i];
    const bool backwards = x.strides[axis] < 0;
    shape.push_back(x.shape[axis]);
    steps.push_back(backwards ? -dense[axis] : dense[axis]);
    if (backwards) start += (x.shape[axis] - 1) * dense[axis];
    const bool merges = i > 0 && stride(axes[i - 1]) == stride(axis) * x.shape[axis];
    line = (merges ? line : 1) * x.shape[axis];
  }
  Ints offsets = offsets_of(shape, steps);
  for (int64_t& offset : offsets) offset += start;
  return {offsets, line};
}

bool is_reduced(const Tensor& x, const Axes& axes, int axis) {
  const auto names_it = [&](int32_t given) { return wrapped_axis(given, x.rank()) == axis; };
  return !axes || std::any_of(axes->begin(), axes->end(), names_it);
}

}  // namespace

Ints reduced_shape(const Tensor& x, const Axes& axes, bool keepdims) {
  Ints shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const bool goes = is_reduced(x, axes, axis);
    if (!goes || keepdims) shape.push_back(goes ? 1 : x.shape[axis]);
  }
  return shape;
}

void for_each_slice(const Tensor& x, const Axes& axes, const ReduceOptions& options,
                    bool in_memory_order, const std::function<void(size_t, Slice&)>& visit) {
  std::vector<int> reduced;
  std::vector<int> kept;
  for (int axis = 0; axis < x.rank(); ++axis)
    (is_reduced(x, axes, axis) ? reduced : kept).push_back(axis);
  const Ints starts = walk_in_logical_order(x, kept).offsets;
  const Walk walk =
      in_memory_order ? walk_in_memory_order(x, reduced) : walk_in_logical_order(x, reduced);
  const bool masks = options.where || options.skipna;
  const std::vector<bool> present =
      masks ? presence(x, options.where, options.skipna) : std::vector<bool>();
  std::vector<double> weights;
  if (std::optional<Tensor> given = options.weights) {
    if (given->rank() == 1 && axes && axes->size() == 1)
      given->shape.resize(x.rank() - reduced[0], 1);
    weights = numbers_of(broadcast_to(*given, x.shape));
  }

  const size_t length = walk.offsets.size();
  Slice slice{Values(length), std::vector<bool>(length, true),
              std::vector<double>(options.weights ? length : 0), walk.line};
  for (size_t i = 0; i < starts.size(); ++i) {
    for (size_t j = 0; j < length; ++j) {
      const int64_t place = starts[i] + walk.offsets[j];
      slice.elements[j] = x.values[place];
      if (masks) slice.present[j] = present[place];
      if (options.weights) slice.weights[j] = weights[place];
    }
    visit(i, slice);
  }
}

}  // namespace conformance::oracle
