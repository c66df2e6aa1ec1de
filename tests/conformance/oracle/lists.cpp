#include <algorithm>
#include <cmath>

#include "conformance/oracle/oracle.hpp"

namespace conformance::oracle {
namespace {

Bits converted(Type from, Bits bits, Type to) {
  return from == to ? bits : from_double(to, to_double(from, bits));
}

// The places in tensor.values, in the order that flatten visits them.
Ints visiting_order(const Tensor& tensor, int32_t order) {
  Ints shape = tensor.shape;
  Ints steps = dense_strides(shape);
  if (order == STRIDA_ORDER_F) {
    std::reverse(shape.begin(), shape.end());
    std::reverse(steps.begin(), steps.end());
  }
  return offsets_of(shape, steps);
}

}  // namespace

Tensor check_non_finite(Tensors& tensors, const std::optional<Tensor>& scale) {
  bool found = false;
  for (Tensor& tensor : tensors) {
    double factor = scale ? numbers_of(*scale)[0] : 1;
    if (tensor.type != kF64) factor = static_cast<float>(factor);
    for (Bits& bits : tensor.values) {
      double value = to_double(tensor.type, bits);
      if (scale && std::isfinite(value)) {
        value *= factor;
        bits = from_double(tensor.type, tensor.type == kF64 ? value : static_cast<float>(value));
        // Beyond the middle between 448 and the next step, 480, it would be infinite if it could.
        found = found ||
                (tensor.type == kE4M3 && std::abs(static_cast<float>(value)) > (448 + 480) / 2.0F);
      }
      found = found || !std::isfinite(to_double(tensor.type, bits));
    }
  }
  return filled(kI32, {}, found ? 1 : 0);
}

Tensor flatten(const Tensors& tensors, int32_t order, Type type) {
  Values values;
  for (const Tensor& tensor : tensors) {
    for (const int64_t place : visiting_order(tensor, order)) {
      values.push_back(converted(tensor.type, tensor.values[place], type));
    }
  }
  return {type, {std::ssize(values)}, {1}, values};
}

void unflatten(const Tensor& flat, Tensors& tensors, int32_t order) {
  size_t next = 0;
  for (Tensor& tensor : tensors) {
    for (const int64_t place : visiting_order(tensor, order)) {
      tensor.values[place] = converted(flat.type, flat.values[next++], tensor.type);
    }
  }
}

}  // namespace conformance::oracle
