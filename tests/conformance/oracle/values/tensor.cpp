#include "conformance/oracle/values/tensor.hpp"

#include <algorithm>
#include <utility>

namespace conformance {

int64_t count_of(const Ints& shape) {
  int64_t count = 1;
  for (const int64_t extent : shape) count *= extent;
  return count;
}

Ints dense_strides(const Ints& shape) {
  Ints strides(shape.size());
  int64_t step = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = step;
    step *= std::max<int64_t>(shape[axis], 1);
  }
  return strides;
}

Ints offsets_of(const Ints& shape, const Ints& strides) {
  Ints offsets(count_of(shape));
  if (offsets.empty()) return offsets;
  int64_t block = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    for (int64_t i = block; i < block * shape[axis]; ++i) {
      offsets[i] = offsets[i - block] + strides[axis];
    }
    block *= shape[axis];
  }
  return offsets;
}

Reach reach_of(const Ints& shape, const Ints& strides) {
  Reach reach;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    (strides[axis] < 0 ? reach.first : reach.last) += (shape[axis] - 1) * strides[axis];
  }
  return reach;
}

Tensor laid_out(Tensor tensor, Ints strides) {
  tensor.strides = std::move(strides);
  if (tensor.values.empty() || tensor.strides == dense_strides(tensor.shape)) return tensor;
  const Ints offsets = offsets_of(tensor.shape, tensor.strides);
  const Reach reach = reach_of(tensor.shape, tensor.strides);
  Values memory(reach.last - reach.first + 1);
  for (size_t i = 0; i < offsets.size(); ++i) memory[offsets[i] - reach.first] = tensor.values[i];
  for (size_t i = 0; i < offsets.size(); ++i) tensor.values[i] = memory[offsets[i] - reach.first];
  return tensor;
}

Tensor tensor_of(Type type, const Ints& shape, const std::vector<double>& numbers) {
  Tensor tensor = filled(type, shape, 0);
  for (size_t i = 0; i < tensor.values.size(); ++i) {
    tensor.values[i] = from_double(type, numbers.at(i));
  }
  return tensor;
}

Tensor filled(Type type, const Ints& shape, double number) {
  return {type, shape, dense_strides(shape), Values(count_of(shape), from_double(type, number))};
}

std::vector<double> numbers_of(const Tensor& tensor) {
  std::vector<double> numbers;
  numbers.reserve(tensor.values.size());
  for (const Bits bits : tensor.values) numbers.push_back(to_double(tensor.type, bits));
  return numbers;
}

Ints without(Ints items, int position) {
  items.erase(items.begin() + position);
  return items;
}

std::string describe(const Ints& items) {
  std::string text = "[";
  for (const int64_t item : items) text += (text.size() > 1 ? ", " : "") + std::to_string(item);
  return text + "]";
}

std::string describe(const Tensor& tensor) {
  return name_of(tensor.type) + describe(tensor.shape) + " with strides " +
         describe(tensor.strides);
}

}  // namespace conformance
