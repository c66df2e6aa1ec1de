// The fold engine, as operators see it. They pick a reducer, slice its buffers, and run it.
// reducer.cuh says how to write a reducer.
#pragma once

#include <algorithm>

#include "core/axes.hpp"
#include "core/workspace.hpp"
#include "cuda/runtime/queue.hpp"
#include "ops/folds/reduce.hpp"

namespace strida::cuda {

// There is at least one result, and at least one element for each.
struct Slices {
  const std::byte* x;
  std::byte* out;
  Axes<2> kept;     // strides of x and out
  Axes<2> reduced;  // x's stride, and the step of the position that argmin and argmax give
};

Axes<2> without_positions(const Axes<1>& reduced);

// Room for the states that one launch leaves to the next. The two buffers take turns.
struct PassBuffers {
  struct Sizes {
    // For the chunks of a first launch and of the next. A result of one chunk needs none.
    static Sizes of(int64_t results, int64_t chunks, int64_t state_size);

    void include(Sizes other) {
      for (int i = 0; i < 2; ++i) bytes[i] = std::max(bytes[i], other.bytes[i]);
    }

    int64_t bytes[2] = {};
  };

  void slice(Arena& arena, Sizes sizes) {
    first = arena.take(sizes.bytes[0]);
    second = arena.take(sizes.bytes[1]);
  }

  std::byte* first = nullptr;
  std::byte* second = nullptr;
};

// What the host needs to know of a reducer in order to plan its launches.
struct ReducerTraits {
  int element_size;
  int state_size;
  int columns;  // the results that a thread carries across rows
  bool is_ordered;
  bool has_anchor;
  bool finds_position;
  bool folds_along;
};

// A reducer of any type, with its kernels.
class AnyReducer {
 public:
  template <class Reducer>
  static AnyReducer of(const Reducer& reducer);  // in passes.cuh

  // They depend on neither the addresses nor the result's layout, which a query does not have.
  PassBuffers::Sizes buffer_sizes(const Slices& slices, const Limits& limits) const;

  // Returns whether the blocks of one launch wrote whole results, and so have mended their marks.
  bool run(const Queue& queue, const Slices& slices, PassBuffers buffers) const {
    return run_(reducer_, queue, slices, buffers);
  }

 private:
  alignas(16) std::byte reducer_[2048];
  ReducerTraits traits_;
  bool (*run_)(const void* reducer, const Queue&, const Slices&, PassBuffers);
};

struct FoldTypes {
  DType input;
  DType accumulator;  // kFloat32, kFloat64, or for sums kUInt64
  DType result;
};

AnyReducer sum_reducer(FoldTypes types, const ReduceProblem& problem);  // also of means
AnyReducer sum_of_squares_reducer(FoldTypes types);
AnyReducer logsumexp_reducer(FoldTypes types);
AnyReducer extreme_reducer(DType type, Fold fold);
AnyReducer position_reducer(DType type, bool largest);

// Replaces each doubt_mark among the results, if the problem can have any.
int64_t second_try_bytes(const ReduceProblem& problem, const Limits& limits);
void try_again(const Queue& queue, const ReduceProblem& problem, std::byte* buffer);

// Gives every result the same bits. `kept` has the strides of `out` second.
void fill_results(const Queue& queue, std::byte* out, const Axes<2>& kept, DType type,
                  uint64_t bits);

}  // namespace strida::cuda
