#include <cmath>

#include "conformance/oracle/presence.hpp"
#include "conformance/oracle/statistics.hpp"
#include "conformance/oracle/tallies.hpp"

namespace conformance::oracle {
namespace {

// With strides of 0 where it repeats.
Tensor stretched(const Tensor& tensor, const Ints& shape) {
  Tensor wide = broadcast_to(tensor, shape);
  wide.strides = tensor.strides;
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    if (tensor.shape[axis] == 1) wide.strides[axis] = 0;
  }
  wide.strides.insert(wide.strides.begin(), shape.size() - tensor.shape.size(), 0);
  return wide;
}

Type type_of_pairs(Type x, Type y) {
  if (x.bits != y.bits) return result_type(STRIDA_MEAN, x.bits > y.bits ? x : y, kDefault);
  if (!is_float(x) || !is_float(y)) return kF64;
  return x == y ? result_type(STRIDA_MEAN, x, kDefault) : kF32;
}

}  // namespace

Moments moments(const Tensor& x, const Axes& axes, const ReduceOptions& options) {
  const Type type = result_type(STRIDA_VAR, x.type, options.dtype);
  const Tensor zeros = filled(type, reduced_shape(x, axes, options.keepdims), 0);
  Moments out{filled(kI64, zeros.shape, 0), zeros, zeros, zeros};
  for_each_slice(x, axes, options, true, [&](size_t i, const Slice& slice) {
    const Spreads all = spreads_of({{x.type, &slice}}, {slice.line}, options.ddof, type);
    if (!options.weights) out.count.values[i] = static_cast<Bits>(all.count);
    out.mean.values[i] = from_double(type, all.mean[0]);
    out.variance.values[i] = from_double(type, all.variance[0]);
    out.deviation.values[i] = from_double(type, all.deviation);
  });
  return out;
}

Ints common_shape(const Ints& x, const Ints& y) {
  Ints shape = x.size() > y.size() ? x : y;
  const Ints& other = x.size() > y.size() ? y : x;
  std::transform(other.rbegin(), other.rend(), shape.rbegin(), shape.rbegin(),
                 [](int64_t a, int64_t b) { return b == 1 ? a : b; });
  return shape;
}

Tensors comoments(const Tensor& x, const Tensor& y, const Axes& axes,
                  const ReduceOptions& options) {
  const Ints shape = common_shape(x.shape, y.shape);
  const Tensor xs = stretched(x, shape);
  Tensor ys = broadcast_to(y, shape);
  ys.strides = xs.strides;  // x sets the order
  std::vector<Slice> of_y;
  for_each_slice(ys, axes, options, true,
                 [&](size_t, const Slice& slice) { of_y.push_back(slice); });

  const Type type = options.dtype != kDefault ? options.dtype : type_of_pairs(x.type, y.type);
  Tensors out(7, filled(type, reduced_shape(xs, axes, options.keepdims), 0));
  out[0] = filled(kI64, out[1].shape, 0);
  for_each_slice(xs, axes, options, true, [&](size_t i, Slice both) {
    for (size_t j = 0; j < both.present.size(); ++j)
      both.present[j] = both.present[j] && of_y[i].present[j];
    const Spreads all =
        spreads_of({{x.type, &both}, {y.type, &of_y[i]}}, {both.line}, options.ddof, type);
    const std::array numbers{all.count,       all.mean[0],    all.mean[1],    all.variance[0],
                             all.variance[1], all.covariance, all.correlation};
    for (size_t k = 0; k < out.size(); ++k)
      out[k].values[i] = from_double(out[k].type, numbers.at(k));
  });
  return out;
}

}  // namespace conformance::oracle
