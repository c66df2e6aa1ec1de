// Where a fold's results go. They are numbered in the order of the kept axes.
#pragma once

#include <algorithm>

#include "cuda/fold/elements.cuh"
#include "cuda/runtime/indexer.cuh"
#include "ops/folds/second_try.hpp"

namespace strida::cuda {

struct Outputs {
  Outputs() = default;
  // There is at least one result. Groups are one more axis, outside the others.
  explicit Outputs(const FoldProblem& problem, int64_t stride_of_groups = 0)
      : Outputs(problem.operands, problem.outs[0], problem.type_of(problem.result_count - 1)) {
    count = problem.result_count;
    std::copy_n(problem.outs, count, data);
    std::copy_n(problem.statistics, count, statistics);
    ddof = problem.ddof;
    group_stride = stride_of_groups;
    tolerance = problem.tolerance();
    if (problem.may_need_second_try()) mark = doubt_mark(type);
  }
  Outputs(const Operands& operands, std::byte* out, DType result)
      : type(result),
        data{out},
        offsets(strides_of<kOut, kOut + 1, kOut + 2, kOut + 3, kOut + 4, kOut + 5>(operands.kept)),
        results_per_group(operands.kept.count()) {}

  STRIDA_DEVICE std::byte* address(uint64_t result, int output = 0) const {
    const auto all = offsets(results_per_group.peel(result));
    int64_t offset = all[0];
    STRIDA_UNROLL
    for (int later = 1; later < STRIDA_MAX_RESULTS; ++later)
      offset = output == later ? all[later] : offset;
    return data[output] + offset + static_cast<int64_t>(result) * group_stride;
  }

  template <class Fold>
  STRIDA_DEVICE void write(uint64_t result, const typename Fold::State& state,
                           int first = 0) const {
    using Real = decltype(state.weight);
    STRIDA_NO_UNROLL
    for (int output = first; output < count; ++output) {
      const auto value = static_cast<double>(Fold::result(state, statistics[output], Real(ddof)));
      std::byte* out = address(result, output);
      if (statistics[output] == Statistic::kCount) {
        store(out, static_cast<int64_t>(value));
      } else {
        store_float(out, value, type);
      }
    }
  }

  // A result that waits for its second try has a mark in the last output.
  template <class Fold>
  STRIDA_DEVICE bool mark_if_in_doubt(std::byte* last, const typename Fold::State& state) const {
    if (mark == 0 || !Fold::is_in_doubt(state, tolerance)) return false;
    store_bits(last, type, mark);
    return true;
  }
  STRIDA_DEVICE bool is_marked(uint64_t result) const {
    return load_bits(address(result, count - 1), type) == mark;
  }

  static constexpr int kOut = Operands::kOut;

  DType type;  // of all but a count
  int count = 1;
  Statistic statistics[STRIDA_MAX_RESULTS] = {};
  std::byte* data[STRIDA_MAX_RESULTS];
  Indexer<STRIDA_MAX_RESULTS> offsets;
  Divisor<uint64_t> results_per_group;
  int64_t group_stride = 0;
  double ddof = 0;
  Tolerance tolerance{};
  uint64_t mark = 0;  // unless no result can be in doubt
};

// The joiner of one tally, in float64. It writes the results, or a doubt_mark.
template <Tally kTally>
struct Tallied {
  static constexpr Tally kKind = kTally;
  using Fold = TallyOf<kTally, double>;
  using State = typename Fold::State;

  STRIDA_DEVICE static State combine(const State& a, const State& b) { return Fold::combine(a, b); }

  STRIDA_DEVICE void write(uint64_t result, const State& state) const {
    outputs.write<Fold>(result, state);
    outputs.mark_if_in_doubt<Fold>(outputs.address(result, outputs.count - 1), state);
  }

  Outputs outputs;
};

// The key of min, max or abs_max, for elements of this type that are held as `real` or as integers
// of 64 bits.
inline ExtremeKey key_of_cells(Fold fold, DType input, DType real) {
  if (is_float(input)) return extreme_key(fold, real);
  return extreme_key(fold, is_signed_integer(input) ? DType::kInt64 : DType::kUInt64);
}

}  // namespace strida::cuda
