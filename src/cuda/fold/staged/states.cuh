// What the staged folds and group_reduce leave of some elements, and how those states are joined
// and written. The fold is chosen at run time, so one kernel serves them all.
#pragma once

#include "core/formulas.hpp"
#include "cuda/fold/elements.cuh"
#include "cuda/fold/fold.hpp"
#include "cuda/fold/tuning.hpp"
#include "cuda/runtime/indexer.cuh"
#include "cuda/runtime/launch.cuh"

namespace strida::cuda::staged {

using tuning::kFoldLogThreads;
using tuning::kFoldThreads;

// Each has the state that is named beside it.
enum class Method : uint8_t {
  kSum,             // Totals
  kWeightedSum,     // Totals; in a sum of squares, each element is its own weight
  kCount,           // Tally
  kIntegerSum,      // Tally; with `squares`, of squares
  kIntegerProduct,  // Tally
  kExtreme,         // Tally, of keys
  kPosition,        // Tally, of keys
  kProduct,         // Product::State
  kLogSumExp,       // LogSumExp::State
  kMoments,         // Moments::State
};

// Absent elements are left out of the sums, which start from -0.
template <class Real>
struct Totals {
  Real sum;
  Real weights;
  int64_t count;
};

struct Tally {
  uint64_t value;
  int64_t count;
  int64_t position;
};

// Holds any of them.
struct alignas(16) State {
  template <class Typed>
  STRIDA_DEVICE static State of(Typed typed) {
    static_assert(sizeof typed <= sizeof(State));
    State state{};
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

// What is computed, and where it goes. Results are numbered in the order of the kept axes.
struct Recipe {
  Method method;
  bool squares = false;
  bool mean = false;
  ReduceProblem::Spread spread = ReduceProblem::Spread::kVariance;
  double ddof = 0;
  int64_t elements = 0;  // of one result, present or not
  ExtremeKey key;        // of a cell
  uint64_t empty;        // the bits of an extreme or a position of nothing

  DType result;
  std::byte* out;
  std::byte* counts = nullptr;
  std::byte* means = nullptr;
  Indexer<3> offsets;  // in those three
  // Groups are one more axis, outside the others.
  Divisor<uint64_t> results_per_group;
  int64_t group_stride = 0;
};

// The key of min, max or abs_max, for elements of this type that are held as Real or as integers.
ExtremeKey key_of_cells(Fold fold, DType input, DType real);

template <class Real>
STRIDA_DEVICE State combine(Method method, State first, State second) {
  const auto by = [&]<class Formula>(Formula) {
    using Typed = typename Formula::State;
    return State::of(Formula::combine(first.as<Typed>(), second.as<Typed>()));
  };
  const Tally a = first.as<Tally>();
  const Tally b = second.as<Tally>();
  switch (method) {
    case Method::kSum:
    case Method::kWeightedSum: {
      const auto left = first.as<Totals<Real>>();
      const auto right = second.as<Totals<Real>>();
      return State::of(Totals<Real>{left.sum + right.sum, left.weights + right.weights,
                                    left.count + right.count});
    }
    case Method::kCount:
    case Method::kIntegerSum:
      return State::of(Tally{a.value + b.value, a.count + b.count, 0});
    case Method::kIntegerProduct:
      return State::of(Tally{a.value * b.value, a.count + b.count, 0});
    case Method::kExtreme:
    case Method::kPosition: {
      // Leaves follow the order of memory, which need not be that of the positions.
      const bool a_wins = a.value != b.value ? a.value > b.value : a.position < b.position;
      return State::of(
          Tally{a_wins ? a.value : b.value, a.count + b.count, a_wins ? a.position : b.position});
    }
    case Method::kProduct:
      return by(Product<Real>{});
    case Method::kLogSumExp:
      return by(LogSumExp<Real>{});
    case Method::kMoments:
      return by(Moments<double>{});
  }
  __builtin_unreachable();
}

// The result, if that is a float.
template <class Real>
STRIDA_DEVICE double finish(const Recipe& recipe, State state) {
  const Tally tally = state.as<Tally>();
  switch (recipe.method) {
    case Method::kSum:
    case Method::kWeightedSum: {
      // Absent elements count as +0, which shows only where all the others are -0.
      const auto totals = state.as<Totals<Real>>();
      const Real absent = totals.count < recipe.elements ? Real{0} : -Real{0};
      if (!recipe.mean) return totals.sum + absent;
      const bool is_weighted = recipe.method == Method::kWeightedSum;
      return (totals.sum + absent) /
             (is_weighted ? totals.weights + absent : static_cast<Real>(totals.count));
    }
    case Method::kCount:
    case Method::kIntegerSum:
    case Method::kIntegerProduct:
      if constexpr (sizeof(Real) == 4) break;
      return static_cast<double>(static_cast<int64_t>(tally.value)) /
             static_cast<double>(recipe.mean ? tally.count : 1);
    case Method::kExtreme:
    case Method::kPosition:
      return bit_cast<Real>(recipe.key.decode(static_cast<Bits<sizeof(Real)>>(tally.value)));
    case Method::kProduct:
      return Product<Real>::finish(state.as<typename Product<Real>::State>());
    case Method::kLogSumExp:
      return LogSumExp<Real>::finish(state.as<typename LogSumExp<Real>::State>());
    case Method::kMoments:
      const auto moments = state.as<Moments<double>::State>();
      return recipe.spread == ReduceProblem::Spread::kStandardDeviation
                 ? Moments<double>::standard_deviation(moments, recipe.ddof)
                 : Moments<double>::variance(moments, recipe.ddof);
  }
  __builtin_unreachable();
}

template <class Real>
STRIDA_DEVICE void write_result(const Recipe& recipe, uint64_t result, State state) {
  const Offsets<3> offsets = recipe.offsets(recipe.results_per_group.peel(result));
  std::byte* out = recipe.out + offsets[0] + static_cast<int64_t>(result) * recipe.group_stride;
  const Tally tally = state.as<Tally>();
  const bool picks = recipe.method == Method::kExtreme || recipe.method == Method::kPosition;
  const bool is_empty = picks && tally.count == 0;
  if (is_empty || !is_float(recipe.result)) {
    uint64_t bits = recipe.method == Method::kCount ? tally.count : tally.value;
    if (picks) bits = recipe.method == Method::kPosition ? tally.position : bits ^ recipe.key.flip;
    return store_bits(out, recipe.result, is_empty ? recipe.empty : bits);
  }

  store_float(out, finish<Real>(recipe, state), recipe.result);
  if (recipe.spread != ReduceProblem::Spread::kAll) return;
  const auto moments = state.as<Moments<double>::State>();
  store(recipe.counts + offsets[1], static_cast<int64_t>(moments.count));
  store_float(recipe.means + offsets[2], Moments<double>::mean(moments), recipe.result);
}

// Where a launch leaves the states of its chunks: the first result's, then the second's.
struct ChunkSink {
  // A result of one chunk is written instead.
  template <class Real>
  STRIDA_DEVICE void put(const Recipe& recipe, int64_t result, int64_t chunk, State state) const {
    if (chunks == 1) return write_result<Real>(recipe, result, state);
    buffer[result * chunks + chunk] = state;
  }

  int64_t chunks;
  State* buffer;
};

// Joins each run of 2^log_run of a result's states into a chunk, as in step 4 of
// core/sum_order.hpp.
struct RunJoin {
  // The whole block calls this, with a run of the same chunk for each of `runs` results at the
  // start of shared memory. result_of(run) is negative for a result that does not exist.
  template <class Real, class ResultOf>
  STRIDA_DEVICE void join(const Recipe& recipe, int runs, int64_t chunk, ResultOf result_of) const {
    State* table = shared_memory<State>();
    const auto length = static_cast<int>(smaller(states - (chunk << log_run), 1 << log_run));
    sync_block();
    STRIDA_NO_UNROLL
    for (int distance = 1; distance < length; distance *= 2) {
      STRIDA_NO_UNROLL
      for (int first = 2 * distance * thread_id(); first < runs << log_run;
           first += 2 * distance * kFoldThreads) {
        if ((first & ((1 << log_run) - 1)) + distance >= length) continue;
        table[first] = combine<Real>(recipe.method, table[first], table[first + distance]);
      }
      sync_block();
    }
    STRIDA_NO_UNROLL
    for (int run = thread_id(); run < runs; run += kFoldThreads) {
      const int64_t result = result_of(run);
      if (result >= 0) sink.put<Real>(recipe, result, chunk, table[run << log_run]);
    }
    sync_block();
  }

  int64_t states;  // of one result
  int log_run;
  ChunkSink sink;
};

inline int log_fan_in() { return capacity(tuning::kStagedLogFanIn, 2); }

PassBuffers::Sizes buffer_sizes(int64_t results, int64_t chunks);

// Joins the states in `buffers.first`, if each result has several. Nothing is written if
// `is_called_off` points to a number other than 0. It may be null.
template <class Real>
void join_chunks(const Queue& queue, const Recipe& recipe, int64_t results, int64_t chunks,
                 PassBuffers buffers, const int32_t* is_called_off);

}  // namespace strida::cuda::staged
