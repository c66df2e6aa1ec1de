// The rules of docs/operators.md as plain loops. Each function takes valid arguments and returns
// dense tensors.
#pragma once

#include <optional>
#include <vector>

#include "conformance/oracle/values/tensor.hpp"

namespace conformance {

using Axes = std::optional<std::vector<int32_t>>;  // without a value: every axis

struct ReduceOptions {
  bool keepdims = false;
  Type dtype{};
  std::optional<Tensor> where;
  std::optional<Tensor> weights;
  bool skipna = false;
  double ddof = 0;
};

struct TopkOptions {
  bool smallest = false;
  bool unsorted = false;
  std::optional<Tensor> lengths;
  Type index_type = kI64;
  std::optional<Tensor> where;
  std::optional<Tensor> bitmask;
  bool skipna = false;
};

struct KthValueOptions {
  bool largest = false;
  bool keepdims = false;
};

struct MeshIndex {
  int32_t axis = 0;
  Tensor positions;
};

struct Mesh {
  std::vector<MeshIndex> index;
  bool batched = false;
  bool skip = false;
  Bits fill = 0;
};

using Tensors = std::vector<Tensor>;

inline constexpr std::array<strida_reduction, 10> kReductions{
    STRIDA_SUM, STRIDA_MEAN,   STRIDA_SUM_SQUARES, STRIDA_PROD,      STRIDA_MIN,
    STRIDA_MAX, STRIDA_ARGMIN, STRIDA_ARGMAX,      STRIDA_LOGSUMEXP, STRIDA_ABS_MAX};

inline bool gives_position(strida_reduction reduction) {
  return reduction == STRIDA_ARGMIN || reduction == STRIDA_ARGMAX;
}
inline bool picks_an_element(strida_reduction reduction) {
  return reduction == STRIDA_MIN || reduction == STRIDA_MAX || reduction == STRIDA_ABS_MAX ||
         gives_position(reduction);
}
inline bool takes(strida_reduction reduction, Type type) {
  return reduction != STRIDA_ABS_MAX || is_float(type);
}
inline bool always_gives_float(strida_reduction reduction) {
  return reduction == STRIDA_MEAN || reduction == STRIDA_LOGSUMEXP;
}

namespace oracle {

Tensor reduce(strida_reduction reduction, const Tensor& x, const Axes& axes,
              const ReduceOptions& options);
Tensor global_norm(const Tensors& tensors);

// Of terms in the order of the sum, in lines of this length. Number is float or double.
template <class Number>
double logsumexp(const std::vector<double>& terms, int64_t line);

struct Selected {
  Tensor values;
  Tensor indices;
};
Selected topk(const Tensor& x, int64_t k, int32_t axis, const TopkOptions& options);
Tensor kth_value(const Tensor& x, int64_t k, int32_t axis, const KthValueOptions& options);

Ints selection_shape(const Ints& shape, const Mesh& mesh);
Tensor mesh_take(const Tensor& x, const Mesh& mesh);
// Both return the new values of x.
Values mesh_set(const Tensor& x, const Mesh& mesh, const Tensor& values);
Values mesh_add(const Tensor& x, const Mesh& mesh, const Tensor& values);

// Scales `tensors` in place.
Tensor check_non_finite(Tensors& tensors, const std::optional<Tensor>& scale);
Tensor flatten(const Tensors& tensors, int32_t order, Type type);
void unflatten(const Tensor& flat, Tensors& tensors, int32_t order);

}  // namespace oracle
}  // namespace conformance
