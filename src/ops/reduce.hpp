// Reductions: their checks and shapes, and the normal form that the back ends take.
#pragma once

#include "ops/checks.hpp"
#include "ops/reduce_types.hpp"

namespace strida {

// The same nest, for some of its tensors.
template <int... kTensors, int N>
Axes<sizeof...(kTensors)> strides_of(const Axes<N>& axes) {
  Axes<sizeof...(kTensors)> some;
  for (; some.rank < axes.rank; ++some.rank)
    some[some.rank] = {axes[some.rank].extent, {axes[some.rank].stride[kTensors]...}};
  return some;
}

// Which elements count, and the strides of all the tensors of a reduction. A tensor that the call
// lacks has strides of 0. Only x's are sure not to be negative.
struct Operands {
  enum Tensor { kX, kWhere, kWeights, kTwin, kOut, kCounts, kMeans };
  static constexpr int kInputs = 4;
  static constexpr int kTensors = 7;

  bool leaves_some_out() const { return has_where || skipna; }

  bool skipna = false;  // only if x is of a float type
  bool has_where = false;
  bool has_weights = false;
  // In complex numbers with `skipna`, each part is absent also where its "twin", the other, is NaN.
  bool has_twin = false;
  DType weight_type = DType::kFloat32;
  const std::byte* where = nullptr;
  const std::byte* weights = nullptr;
  const std::byte* twin = nullptr;

  Axes<kTensors> kept;  // axis for axis as the problem's
  // The problem's reduced elements, in the same order. But one of its axes may be several here,
  // since they merge only where they do in every input.
  Axes<kInputs> reduced;
};

// Floats follow core/sum_order.hpp, with `reduced.inner()` as the line, whatever is absent.
//
//   Absent elements  count as +0 in sums, as 1 in a product, and as -inf in logsumexp. A result
//                    with nothing present is `empty`.
//   Weights          are converted to the accumulator. A present element's term is their product,
//                    and an absent one's is +0.
//   A mean           divides, in the accumulator, by the exact count rounded to it. With weights it
//                    divides by their sum, in the same order and with +0 for the absent.
//   kCount           counts the present elements of a float x, and has `skipna`. A count of other
//                    types arrives as a sum of the mask, or with nothing to read.
//   kMoments         is in core/folds/moments-inl.hpp.
struct ReduceProblem {
  // What kMoments writes to `out`. kAll is the variance, with `counts` (int64) and `means` besides.
  enum class Spread : uint8_t { kVariance, kStandardDeviation, kAll };

  Result result;
  Fold fold;
  DType input;
  // kFloat32, kFloat64 or kUInt64 (wrapping; signed inputs are sign-extended). For an extreme, the
  // input's type. For a fold with a state, the float type of its parts.
  DType accumulator;
  bool mean;
  int64_t count;   // the elements to read for each result, present or not
  uint64_t empty;  // the bits of `out` and `means` if that is 0; `counts` then gets 0
  const std::byte* x;
  std::byte* out;
  Axes<2> kept;     // strides of x (never negative) and out, in x's memory order; rank >= 1
  Axes<1> reduced;  // strides of x (never negative), in memory order; rank >= 1
  Operands operands;

  Spread spread = Spread::kVariance;
  double ddof = 0;
  std::byte* counts = nullptr;
  std::byte* means = nullptr;
};

// argmin and argmax. The result is int64: the lowest position among the best RankKey::for_position
// of the present elements, or -1 if there is none.
struct PositionProblem {
  Result result;
  bool largest;
  DType input;
  int64_t count;  // 0 if the axis is empty; all results are then -1
  const std::byte* x;
  std::byte* out;
  Axes<2> kept;  // as in ReduceProblem
  // x's stride, of any sign, and the position's step, which is positive. In memory order. Never
  // empty, and of rank 1 unless there is a single result.
  Axes<2> reduced;
  // It has no weights and no twin. Here its `reduced` is axis for axis as the one above.
  Operands operands;
};

struct ReduceArguments {
  strida_reduction reduction;
  const strida_tensor* x;
  const int32_t* axes;
  int32_t axis_count;
  const strida_tensor* out;
  strida_reduce_options options;
};

ReduceProblem plan_reduce(const ReduceArguments& arguments, Step step);
PositionProblem plan_position(const ReduceArguments& arguments, Step step);

// The arguments are those of `var`.
ReduceProblem plan_moments(const ReduceArguments& arguments, const strida_tensor* counts,
                           const strida_tensor* means, Step step);

Results results_of(const ReduceProblem& problem);

}  // namespace strida
