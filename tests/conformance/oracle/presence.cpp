#include "conformance/oracle/presence.hpp"

#include <cmath>

namespace conformance::oracle {

Tensor broadcast_to(const Tensor& tensor, const Ints& shape) {
  Ints steps = dense_strides(tensor.shape);
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    if (tensor.shape[axis] == 1) steps[axis] = 0;
  }
  steps.insert(steps.begin(), shape.size() - steps.size(), 0);
  Tensor wide{tensor.type, shape, dense_strides(shape), {}};
  for (const int64_t place : offsets_of(shape, steps)) wide.values.push_back(tensor.values[place]);
  return wide;
}

Tensor for_each_row_of(const Tensor& x, const Tensor& lists) {
  Ints shape = x.shape;
  shape.back() = lists.shape.back();
  return broadcast_to(lists, shape);
}

std::vector<bool> presence(const Tensor& x, const std::optional<Tensor>& where, bool skipna,
                           const std::optional<Tensor>& bitmask) {
  const Values allowed = where ? broadcast_to(*where, x.shape).values : Values(x.values.size(), 1);
  const Values words = bitmask ? for_each_row_of(x, *bitmask).values : Values{};
  std::vector<bool> present(x.values.size());
  for (size_t i = 0; i < present.size(); ++i) {
    present[i] = allowed[i] != 0 && !(skipna && std::isnan(to_double(x.type, x.values[i])));
    if (!bitmask) continue;
    const size_t row = i / x.shape.back();
    const size_t column = i % x.shape.back();
    const Bits word = words[row * bitmask->shape.back() + column / 32];
    if ((word >> column % 32 & 1) == 0) present[i] = false;
  }
  return present;
}

}  // namespace conformance::oracle
