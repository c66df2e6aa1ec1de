// A tensor as the tests think of it: its values in row-major order, and the strides it will have.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "conformance/oracle/values/numbers.hpp"

namespace conformance {

using Ints = std::vector<int64_t>;

struct Tensor {
  Type type{};
  Ints shape;
  Ints strides;
  Values values;

  int rank() const { return static_cast<int>(shape.size()); }
};

int64_t count_of(const Ints& shape);
Ints dense_strides(const Ints& shape);

// The offset of every element, in row-major order.
Ints offsets_of(const Ints& shape, const Ints& strides);

// The least and the greatest of those offsets. The shape must not be empty.
struct Reach {
  int64_t first = 0;
  int64_t last = 0;
};
Reach reach_of(const Ints& shape, const Ints& strides);

// Where `strides` put several elements at one address, they all take the last one's value.
Tensor laid_out(Tensor tensor, Ints strides);

// A dense tensor of the given numbers.
Tensor tensor_of(Type type, const Ints& shape, const std::vector<double>& numbers);
Tensor filled(Type type, const Ints& shape, double number);
std::vector<double> numbers_of(const Tensor& tensor);

inline int wrapped_axis(int64_t axis, int rank) {
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

Ints without(Ints items, int position);

std::string describe(const Ints& items);
std::string describe(const Tensor& tensor);

}  // namespace conformance
