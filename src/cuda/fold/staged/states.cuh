// What the staged folds and group_reduce leave of some elements, and how those states are joined
// and written. A kernel is compiled for a "family" of folds, which has:
//
//   State
//   combine(recipe, a, b)          two states as one
//   write(recipe, result, state)   the results, or a doubt_mark
#pragma once

#include "cuda/fold/fold.hpp"
#include "cuda/fold/outputs.cuh"
#include "cuda/fold/tuning.hpp"
#include "cuda/runtime/launch.cuh"

namespace strida::cuda::staged {

using tuning::kFoldLogThreads;
using tuning::kFoldThreads;

// The folds of the family Mixed. Each has the state that is named beside it.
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

// The key of min, max or abs_max, for elements of this type that are held as Real or as integers.
ExtremeKey key_of_cells(Fold fold, DType input, DType real);

// The folds whose state is small, chosen at run time.
template <class Real>
struct Mixed {
  using State = AnyState;

  STRIDA_DEVICE static State combine(const Recipe& recipe, State first, State second) {
    const auto by = [&]<class Formula>(Formula) {
      using Typed = typename Formula::State;
      return State::of(Formula::combine(first.as<Typed>(), second.as<Typed>()));
    };
    const auto a = first.as<Counted>();
    const auto b = second.as<Counted>();
    switch (recipe.method) {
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

  STRIDA_DEVICE static void write(const Recipe& recipe, uint64_t result, State state) {
    const Outputs& outputs = recipe.outputs;
    std::byte* out = outputs.address(result);
    const auto counted = state.as<Counted>();
    const bool picks = recipe.method == Method::kExtreme || recipe.method == Method::kPosition;
    const bool is_empty = picks && counted.count == 0;
    if (is_empty || !is_float(outputs.type)) {
      uint64_t bits = recipe.method == Method::kCount ? counted.count : counted.value;
      if (picks)
        bits = recipe.method == Method::kPosition ? counted.position : bits ^ recipe.key.flip;
      return store_bits(out, outputs.type, is_empty ? recipe.empty : bits);
    }
    const auto [weight, sum] = state.as<Totals<Real>>().sums;
    if (recipe.method == Method::kWeightedSum
            ? outputs.mark_if_in_doubt<Sum<double, true>>(out, {weight, sum})
            : outputs.mark_if_in_doubt<Sum<double, false>>(out, {weight, sum})) {
      return;
    }
    store_float(out, finish(recipe, state), outputs.type);
  }

 private:
  // The result, if that is a float.
  STRIDA_DEVICE static double finish(const Recipe& recipe, State state) {
    const auto counted = state.as<Counted>();
    const Statistic statistic = recipe.outputs.statistics[0];
    switch (recipe.method) {
      case Method::kSum:
      case Method::kWeightedSum: {
        auto [sums, count] = state.as<Totals<Real>>();
        // Absent elements count as +0, which shows only where all the others are -0.
        if (count < recipe.elements) sums.sum += Real{0};
        if (recipe.method == Method::kSum) sums.weight = static_cast<Real>(count);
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
        return bit_cast<Real>(recipe.key.decode(static_cast<Bits<sizeof(Real)>>(counted.value)));
      case Method::kProduct:
        return Product<Real>::finish(state.as<typename Product<Real>::State>());
      case Method::kLogSumExp:
        return LogSumExp<Real>::finish(state.as<typename LogSumExp<Real>::State>());
    }
    __builtin_unreachable();
  }
};

// One tally, in float64.
template <Tally kTally>
struct Tallied {
  static constexpr Tally kKind = kTally;
  using Fold = TallyOf<kTally, double>;
  using State = typename Fold::State;

  STRIDA_DEVICE static State combine(const Recipe& /*recipe*/, const State& a, const State& b) {
    return Fold::combine(a, b);
  }

  STRIDA_DEVICE static void write(const Recipe& recipe, uint64_t result, const State& state) {
    const Outputs& outputs = recipe.outputs;
    outputs.write<Fold>(result, state);
    outputs.mark_if_in_doubt<Fold>(outputs.address(result, outputs.count - 1), state);
  }
};

// Where a launch leaves the states of its chunks: the first result's, then the second's.
struct ChunkSink {
  // A result of one chunk is written instead.
  template <class Family>
  STRIDA_DEVICE void put(const Recipe& recipe, int64_t result, int64_t chunk,
                         const typename Family::State& state) const {
    if (chunks == 1) return Family::write(recipe, result, state);
    reinterpret_cast<typename Family::State*>(buffer)[result * chunks + chunk] = state;
  }

  int64_t chunks;
  std::byte* buffer;
};

// Joins each run of 2^log_run of a result's states into a chunk, as in step 4 of
// core/sum_order.hpp.
struct RunJoin {
  // The whole block calls this, with a run of the same chunk for each of `runs` results at the
  // start of shared memory. result_of(run) is negative for a result that does not exist.
  template <class Family, class ResultOf>
  STRIDA_DEVICE void join(const Recipe& recipe, int runs, int64_t chunk, ResultOf result_of) const {
    auto* table = shared_memory<typename Family::State>();
    const auto length = static_cast<int>(smaller(states - (chunk << log_run), 1 << log_run));
    sync_block();
    STRIDA_NO_UNROLL
    for (int distance = 1; distance < length; distance *= 2) {
      STRIDA_NO_UNROLL
      for (int first = 2 * distance * thread_id(); first < runs << log_run;
           first += 2 * distance * kFoldThreads) {
        if ((first & ((1 << log_run) - 1)) + distance >= length) continue;
        table[first] = Family::combine(recipe, table[first], table[first + distance]);
      }
      sync_block();
    }
    STRIDA_NO_UNROLL
    for (int run = thread_id(); run < runs; run += kFoldThreads) {
      const int64_t result = result_of(run);
      if (result >= 0) sink.put<Family>(recipe, result, chunk, table[run << log_run]);
    }
    sync_block();
  }

  int64_t states;  // of one result
  int log_run;
  ChunkSink sink;
};

inline int log_fan_in() { return capacity(tuning::kStagedLogFanIn, 2); }

PassBuffers::Sizes buffer_sizes(int64_t results, int64_t chunks, Fold fold);

// Joins the states in `buffers.first`, if each result has several. Nothing is written if
// `is_called_off` points to a number other than 0. It may be null.
template <class Family>
void join_chunks(const Queue& queue, const Recipe& recipe, int64_t results, int64_t chunks,
                 PassBuffers buffers, const int32_t* is_called_off);

}  // namespace strida::cuda::staged
