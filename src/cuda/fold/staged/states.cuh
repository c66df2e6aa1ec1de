// What the staged folds leave of some elements, and how those states are joined and written. A
// kernel is compiled for each tally with anchors, and one for all the other folds.
#pragma once

#include "cuda/fold/join.cuh"
#include "cuda/fold/outputs.cuh"

namespace strida::cuda::staged {

using tuning::kFoldLogThreads;
using tuning::kFoldThreads;

// The folds of the joiner Mixed. Each has the state that is named beside it.
enum class Method : uint8_t {
  kSum,             // Totals
  kWeightedSum,     // Totals; in a sum of squares, each element is its own weight
  kCount,           // Counted
  kIntegerSum,      // Counted; with `squares`, of squares
  kIntegerProduct,  // Counted
  kExtreme,         // Counted, of keys
  kPosition,        // Counted, of keys
  kProduct,         // Product::State
  kLogSumExp,       // LogSumExp::State
};

// Absent elements are left out of the sums, which start from -0.
template <class Real>
struct Totals {
  typename Sum<Real, true>::State sums;
  int64_t count;
};

struct Counted {
  uint64_t value;
  int64_t count;
  int64_t position;
};

// Holds any of them.
struct alignas(16) AnyState {
  template <class Typed>
  STRIDA_DEVICE static AnyState of(Typed typed) {
    static_assert(sizeof typed <= sizeof(AnyState));
    AnyState state{};
    memcpy(&state, &typed, sizeof typed);
    return state;
  }

  template <class Typed>
  STRIDA_DEVICE Typed as() const {
    Typed typed;
    memcpy(&typed, this, sizeof typed);
    return typed;
  }

  uint64_t words[4];
};

// What is computed, and where it goes. A spread needs only the outputs.
struct Recipe {
  Method method;
  bool squares = false;
  int64_t elements = 0;  // of one result, present or not
  ExtremeKey key;        // of a cell
  uint64_t empty;        // the bits of an extreme or a position of nothing
  Outputs outputs;
};

// The joiner of the folds whose state is small, chosen at run time.
template <class Real>
struct Mixed : Recipe {
  using State = AnyState;

  STRIDA_DEVICE State combine(State first, State second) const {
    const auto by = [&]<class Formula>(Formula) {
      using Typed = typename Formula::State;
      return State::of(Formula::combine(first.as<Typed>(), second.as<Typed>()));
    };
    const auto a = first.as<Counted>();
    const auto b = second.as<Counted>();
    switch (method) {
      case Method::kSum:
      case Method::kWeightedSum: {
        const auto left = first.as<Totals<Real>>();
        const auto right = second.as<Totals<Real>>();
        return State::of(Totals<Real>{Sum<Real, true>::combine(left.sums, right.sums),
                                      left.count + right.count});
      }
      case Method::kCount:
      case Method::kIntegerSum:
        return State::of(Counted{a.value + b.value, a.count + b.count, 0});
      case Method::kIntegerProduct:
        return State::of(Counted{a.value * b.value, a.count + b.count, 0});
      case Method::kExtreme:
      case Method::kPosition: {
        // Leaves follow the order of memory, which need not be that of the positions.
        const bool a_wins = a.value != b.value ? a.value > b.value : a.position < b.position;
        return State::of(Counted{a_wins ? a.value : b.value, a.count + b.count,
                                 a_wins ? a.position : b.position});
      }
      case Method::kProduct:
        return by(Product<Real>{});
      case Method::kLogSumExp:
        return by(LogSumExp<Real>{});
    }
    __builtin_unreachable();
  }

  STRIDA_DEVICE void write(uint64_t result, State state) const {
    std::byte* out = outputs.address(result);
    const auto counted = state.as<Counted>();
    const bool picks = method == Method::kExtreme || method == Method::kPosition;
    const bool is_empty = picks && counted.count == 0;
    if (is_empty || !is_float(outputs.type)) {
      uint64_t bits = method == Method::kCount ? counted.count : counted.value;
      if (picks) bits = method == Method::kPosition ? counted.position : bits ^ key.flip;
      return store_bits(out, outputs.type, is_empty ? empty : bits);
    }
    const auto [weight, sum] = state.as<Totals<Real>>().sums;
    if (method == Method::kWeightedSum
            ? outputs.mark_if_in_doubt<Sum<double, true>>(out, {weight, sum})
            : outputs.mark_if_in_doubt<Sum<double, false>>(out, {weight, sum})) {
      return;
    }
    store_float(out, finish(state), outputs.type);
  }

 private:
  // The result, if that is a float.
  STRIDA_DEVICE double finish(State state) const {
    const auto counted = state.as<Counted>();
    const Statistic statistic = outputs.statistics[0];
    switch (method) {
      case Method::kSum:
      case Method::kWeightedSum: {
        auto [sums, count] = state.as<Totals<Real>>();
        // Absent elements count as +0, which shows only where all the others are -0.
        if (count < elements) sums.sum += Real{0};
        if (method == Method::kSum) sums.weight = static_cast<Real>(count);
        return Sum<Real, true>::result(sums, statistic, 0);
      }
      case Method::kCount:
      case Method::kIntegerSum:
      case Method::kIntegerProduct:
        if constexpr (sizeof(Real) == 4) break;
        return Sum<double, false>::result(
            {static_cast<double>(counted.count),
             static_cast<double>(static_cast<int64_t>(counted.value))},
            statistic, 0);
      case Method::kExtreme:
      case Method::kPosition:
        return bit_cast<Real>(key.decode(static_cast<Bits<sizeof(Real)>>(counted.value)));
      case Method::kProduct:
        return Product<Real>::finish(state.as<typename Product<Real>::State>());
      case Method::kLogSumExp:
        return LogSumExp<Real>::finish(state.as<typename LogSumExp<Real>::State>());
    }
    __builtin_unreachable();
  }
};

}  // namespace strida::cuda::staged
