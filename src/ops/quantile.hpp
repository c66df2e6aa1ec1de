// quantile and group_quantile: checks, the result's shape and type, and the normal form that the
// back ends take.
#pragma once

#include "core/quantile.hpp"
#include "ops/checks.hpp"
#include "ops/labels.hpp"

namespace strida {

// A slice is the elements that share a result for each q. core/quantile.hpp has the rules.
struct QuantileProblem {
  enum Tensor { kX, kWhere, kOut };

  // Stays in [0, 1], even if another thread changes the caller's numbers.
  double q_at(int64_t index) const {
    const double given = q[index];
    return given > 0 ? (given < 1 ? given : 1) : 0;
  }

  // Sets the pointers, the length and the other walks, once `by_position` has its axes.
  void lay_out(const Axes<3>& kept, std::byte* first_x, std::byte* first_where,
               std::byte* first_out);

  // How many slices lie side by side in so many bytes of x. It does not depend on out's layout.
  int64_t slices_within(int64_t bytes) const;

  Result result;
  DType input;
  QuantileMethod method;
  bool skipna;
  bool has_where;   // known in a query too
  const double* q;  // in host memory
  int64_t q_count;
  int64_t q_stride;  // of out
  int64_t length;    // of each slice; may be 0
  const std::byte* x;
  const std::byte* where;
  std::byte* out;
  Axes<3> slices;  // strides by Tensor, in x's memory order; x's are never negative; rank >= 1

  // A slice's elements, with strides by Tensor and rank >= 1. `by_position` is in row-major order,
  // which settles ties. `by_address` is in x's memory order, and starts at `lowest_address`.
  Axes<2> by_position;
  Axes<2> by_address;
  Offsets<2> lowest_address;

  // Only the CPU's engines set this, for slices of one axis: the positions of their elements.
  const int64_t* members = nullptr;
};

struct QuantileArguments {
  const strida_tensor* x;
  const double* q;
  int64_t q_count;
  const int32_t* axes;
  int32_t axis_count;
  const strida_tensor* out;
  strida_quantile_options options;
};

QuantileMethod checked_quantile_method(int32_t method);

QuantileProblem plan_quantile(const QuantileArguments& arguments, Step step);

// A slice is the whole labelled axis, and `out` has the results of its first group. A group with
// nothing present gives no_quantile().
struct GroupQuantileProblem : QuantileProblem {
  bool has_results() const { return q_count > 0 && labels.size > 0 && slices.count() > 0; }

  Labels labels;
  int64_t group_stride;  // of out
};

struct GroupQuantileArguments {
  const strida_tensor* x;
  const strida_tensor* labels;
  int64_t size;
  const double* q;
  int64_t q_count;
  int32_t axis;
  const strida_tensor* out;
  strida_group_quantile_options options;
};

GroupQuantileProblem plan_group_quantile(const GroupQuantileArguments& arguments, Step step);

}  // namespace strida
