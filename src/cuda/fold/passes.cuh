// Runs a reducer: one launch over the input, then launches over the chunks' states until one is
// left.
#pragma once

#include <new>

#include "cuda/fold/across.cuh"
#include "cuda/fold/along.cuh"
#include "cuda/fold/join.cuh"
#include "cuda/fold/short_rows.cuh"

namespace strida::cuda {

template <class Reducer>
constexpr ReducerTraits traits_of() {
  return {.element_size = sizeof(typename Reducer::Raw),
          .state_size = sizeof(typename Reducer::State),
          .columns = columns_of<Reducer>(),
          .is_ordered = Reducer::kOrdered,
          .has_anchor = HasAnchor<Reducer>,
          .finds_position = FindsPosition<Reducer>,
          .folds_along = Reducer::kKernels != Kernels::kAcross};
}

// Returns the chunks of each result. If they are several, their states are in `buffer`.
template <class Reducer>
int64_t fold_input(const Queue& queue, const Reducer& reducer, const Slices& slices,
                   std::byte* buffer) {
  static constexpr ReducerTraits kTraits = traits_of<Reducer>();
  if constexpr (Reducer::kKernels == Kernels::kAll) {
    if (ShortRowsPlan::suits(slices, kTraits)) {
      const ReduceShortRows<Reducer> kernel{reducer, ShortRowsPlan(slices, kTraits, queue.limits),
                                            slices.x, slices.out};
      launch(queue, kernel, kernel.plan.tiles);
      return 1;
    }
  }
  if constexpr (kTraits.folds_along) {
    if (AlongPlan::suits(slices.reduced, kTraits)) {
      const AlongPlan plan(slices, kTraits, queue.limits);
      const auto chunks = static_cast<int64_t>(plan.chunks.value());
      const PassOutput output(slices, chunks, kTraits.state_size, buffer);
      const ReduceAlong<Reducer> kernel{reducer, plan, Indexer<2>(output.kept), slices.x,
                                        output.sink};
      launch(queue, kernel, kernel.tiles());
      return chunks;
    }
  }
  AcrossPlan plan(slices, kTraits, queue.limits);
  PassOutput output(slices, plan.chunks, kTraits.state_size, buffer);
  plan.column = output.kept.remove(output.kept.rank - 1);
  const ReduceAcross<Reducer> kernel{reducer, plan, Indexer<2>(output.kept), slices.x, output.sink};
  launch(queue, kernel, kernel.tiles(), kernel.extra_shared_bytes());
  return plan.chunks;
}

// A reducer's joiner, as join.cuh wants it.
template <class Joiner>
struct Addressed : Joiner {
  Indexer<1> kept;
  std::byte* out;

  STRIDA_DEVICE void write(uint64_t result, typename Joiner::State state) const {
    Joiner::write(out + kept(result)[0], state);
  }
};

template <class Reducer>
AnyReducer AnyReducer::of(const Reducer& reducer) {
  static_assert(sizeof(Reducer) <= sizeof(reducer_) && std::is_trivially_copyable_v<Reducer>);
  AnyReducer any;
  new (any.reducer_) Reducer(reducer);
  any.traits_ = traits_of<Reducer>();
  any.run_ = [](const void* stored, const Queue& queue, const Slices& slices, PassBuffers buffers) {
    const Reducer& typed = *static_cast<const Reducer*>(stored);
    const int64_t chunks = fold_input(queue, typed, slices, buffers.first);
    if (chunks == 1) return true;
    const Addressed<typename Reducer::Joiner> joiner{typed, Indexer<1>(strides_of<1>(slices.kept)),
                                                     slices.out};
    join_chunks(queue, joiner, slices.kept.count(), chunks, buffers);
    return false;
  };
  return any;
}

}  // namespace strida::cuda
