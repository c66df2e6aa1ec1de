// What the reductions of axes and those by groups share: their inputs, their outputs, and when a
// result gets a second try.
#pragma once

#include <optional>

#include "ops/checks.hpp"
#include "ops/folds/reduce_types.hpp"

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
// lacks has strides of 0. The "second" input is the weights, or y. Further outputs follow kOut.
struct Operands {
  enum Tensor { kX, kWhere, kSecond, kTwin, kOut };
  static constexpr int kInputs = 4;
  static constexpr int kTensors = kInputs + STRIDA_MAX_RESULTS;

  bool leaves_some_out() const { return has_where || skipna; }

  bool skipna = false;  // only if x or y is of a float type
  bool has_where = false;
  bool has_second = false;
  // In complex numbers with `skipna`, each part is absent also where its "twin", the other, is NaN.
  bool has_twin = false;
  bool is_byte_swapped = false;  // x, and its twin
  DType second_type = DType::kFloat32;
  const std::byte* where = nullptr;
  const std::byte* second = nullptr;
  const std::byte* twin = nullptr;

  Axes<kTensors> kept;  // in x's memory order, where x's strides are never negative; rank >= 1
  // A result's elements, in the order of the fold. Axes merge only where they do in every input.
  Axes<kInputs> reduced;
};

struct FoldProblem {
  // The last result is a float, if any is.
  Statistic statistic() const { return statistics[result_count - 1]; }
  bool is_mean() const { return statistic() == Statistic::kMean; }
  bool is_weighted() const { return operands.has_second && fold != Fold::kComoments; }
  DType type_of(int number) const {
    return statistics[number] == Statistic::kCount ? DType::kInt64 : part_type(result.dtype);
  }

  // For kSum and kCount of floats, and for the spreads.
  Tally tally() const;
  Tolerance tolerance() const;
  // Whether finite inputs of these types can put a result in doubt.
  bool may_need_second_try() const;

  Result result;  // of the last
  Fold fold;
  DType input;
  // kFloat32, kFloat64 or kUInt64 (wrapping; signed inputs are sign-extended). For a fold with a
  // state, the float type of its parts.
  DType accumulator;
  int64_t count;   // the elements to read for each result, present or not
  uint64_t empty;  // the bits of a result with nothing present; a count beside it is 0
  double ddof;
  const std::byte* x;
  Operands operands;
  int result_count;
  Statistic statistics[STRIDA_MAX_RESULTS];
  std::byte* outs[STRIDA_MAX_RESULTS];
};

// The arguments that all reductions check alike.
struct FoldArguments {
  const Reduction& reduction;
  const strida_tensor* x;
  const strida_tensor* y;
  const int32_t* axes;
  int32_t axis_count;
  std::span<const strida_tensor* const> outs;
  strida_reduce_options options;
};

// Those arguments, checked. All inputs have x's shape.
class FoldInputs {
 public:
  FoldInputs(const FoldArguments& arguments, Step step);

  bool reduces(int axis) const { return (axis_set_ >> axis & 1) != 0; }
  Offsets<Operands::kInputs> strides(int axis) const;

  // `result` must be complete.
  View checked_result(int number);

  // Fills in all but the reduced axes, with the outputs that checked_result has given. The inputs
  // have moved by `start` already. Returns how far each tensor moves in all.
  Offsets<Operands::kTensors> bind(Operands& operands, Offsets<Operands::kInputs> start,
                                   bool keeps_axes) const;
  // The same for a whole problem, but for its accumulator.
  void bind(FoldProblem& problem, Offsets<Operands::kInputs> start, bool keeps_axes) const;

  const FoldArguments& arguments;
  View x;
  std::optional<View> where;
  std::optional<View> second;
  bool is_weighted;
  bool skipna;
  bool is_byte_swapped;
  Result result{};  // but for its shape
  int64_t count = 1;

 private:
  void read_pair();
  void read_weights();

  Step step_;
  unsigned axis_set_;
  int out_count_ = 0;
  View outs_[STRIDA_MAX_RESULTS];
};

}  // namespace strida
