// Operators on lists of tensors: checks, and the normal forms that the back ends take.
#pragma once

#include <cmath>

#include "core/scalar.hpp"
#include "ops/lists/tensor_list.hpp"

namespace strida {

// A product above this does not round to a float8_e4m3fn. It saturates, and sets the flag.
inline constexpr float kMostE4M3Product = 464;

// The scale is rounded to float32 for tensors of up to 32 bits.
struct NonFiniteProblem {
  Result result;
  TensorList tensors;  // float types only
  std::byte* flag;     // an int32
  bool scaled;
  const std::byte* device_scale;  // null if the scale lies in host memory
  DType scale_dtype;
  double host_scale;
};

// Each tensor's squares are summed in float64, in the order of core/sum_order.hpp over
// tensors.elements(item). The totals, 0 for an empty tensor, are joined by the same pairwise tree.
// With a float64 tensor in the list, the sum is taken again if norm_rescale asks for it.
struct NormProblem {
  Result result;
  TensorList tensors;  // float types only
  std::byte* out;
};

// The factor to apply to each element in a second pass, or 1 if this total lost nothing to overflow
// or underflow. The squares of narrower types always fit.
STRIDA_HD inline double norm_rescale(double total) {
  if (total > 0x1.fffffffffffffp1023) return 0x1p-600;
  return total < 0x1p-800 ? 0x1p600 : 1.0;
}

STRIDA_HD inline uint64_t finish_norm(double total, double rescale, DType result) {
  return round_to_bits(sqrt(total) / rescale, result);
}

// Different types are both float types; the conversion rounds once and makes NaN canonical.
struct CopyProblem {
  enum Tensor { kFrom, kTo };

  const std::byte* from;
  std::byte* to;
  DType from_dtype;
  DType to_dtype;
  int64_t count;
  Axes<2>
      axes;  // strides by Tensor, in the destination's memory order and forwards in it; rank >= 1
};

struct FlattenProblem {
  // The copy for one tensor; `start` is the number of elements in the tensors before it.
  CopyProblem piece(int64_t item, int64_t start) const;

  Result result;  // the flat tensor
  TensorList tensors;
  std::byte* flat;
  int64_t flat_stride;
  bool first_axis_fastest;
  bool into_tensors;  // unflatten
};

NonFiniteProblem plan_check_non_finite(const strida_tensor* tensors, size_t count,
                                       const strida_tensor* out,
                                       const strida_check_non_finite_options& options, Step step);

NormProblem plan_global_norm(const strida_tensor* tensors, size_t count, const strida_tensor* out,
                             Step step);

FlattenProblem plan_flatten(const strida_tensor* tensors, size_t count, const strida_tensor* flat,
                            bool into_tensors, const strida_flatten_options& options, Step step);

}  // namespace strida
