// A reducer says what the fold kernels compute. They turn the elements of a leaf into terms, add
// the terms, make the leaf's state from their sum, and combine the leaves' states.
//
//   Raw, Term        an element's bits, and what it becomes
//   kOrdered         whether terms must be added in the order of core/sum_order.hpp
//   kKernels         which kernels are compiled for it
//   padding          an element that changes no result
//   terms(items)     the terms of a Pack or a Packed
//   add(a, b)        two terms as one
//   Joiner           the reducer itself or a base of it, which has the rest:
//     State            of any size
//     identity()       a state that changes no other
//     combine(a, b)    two states as one; a's elements come first
//     write(out, s)    the result. It may return whether that can be a doubt_mark
//
// If it is not ordered, it also has neutral(), a term that changes no other, and sum_of(pack), the
// sum of a Packed's terms. A leaf's state is the sum of its terms, except in these two kinds:
//
// - A reducer of two passes is ordered, and has a member `anchor`. That is a reducer that is not
//   ordered, and its sum over the leaf goes to terms(items, anchors) and of_leaf(anchor, sum).
// - A reducer that finds a position is not ordered. Its add() picks the better term, and gives the
//   same bits for terms that tie. It has of_best(term, position), for the first of the best.
//
// A reducer that leaves marks has mend(first, end), which its block calls for those results.
//
// A reducer with is_needed() can call off its pass over the input from the device.
#pragma once

#include "cuda/fold/tuning.hpp"
#include "cuda/runtime/numbers.cuh"
#include "cuda/runtime/packs.cuh"

namespace strida::cuda {

inline constexpr int kLogWarpSize = 5;

enum class Kernels : uint8_t {
  // For rare cases. This kernel takes any layout.
  kAcross,
  kAcrossAndAlong,
  // With the kernel for short rows, for the types that most data has.
  kAll,
};

template <class Reducer>
concept HasAnchor = requires(Reducer reducer) {
  reducer.anchor;
};

template <class Reducer>
concept FindsPosition = requires {
  &Reducer::of_best;
};

template <class Reducer>
concept Mends = requires(Reducer reducer) {
  reducer.mend(0, 0);
};

template <class Reducer>
STRIDA_DEVICE bool is_called_off(const Reducer& reducer) {
  if constexpr (requires { reducer.is_needed(); }) return !reducer.is_needed();
  return false;
}

// Returns whether it left a mark.
template <class Joiner, class State>
STRIDA_DEVICE bool write_result(const Joiner& joiner, std::byte* out, State state) {
  if constexpr (std::is_void_v<decltype(joiner.write(out, state))>) {
    joiner.write(out, state);
    return false;
  } else {
    return joiner.write(out, state);
  }
}

// After a block's last tile, when its registers are free. first(tile) is a tile's first result,
// or beyond the last tile the number of results.
template <class Reducer, class First>
STRIDA_DEVICE void mend_tiles(const Reducer& reducer, bool has_marked, First first) {
  if constexpr (Mends<Reducer>) {
    if (sync_block_count(has_marked) == 0) return;
    STRIDA_NO_UNROLL
    for (int64_t tile = block_id(); first(tile) < first(tile + 1); tile += block_count())
      reducer.mend(first(tile), first(tile + 1));
  }
}

template <class Term>
STRIDA_DEVICE bool have_same_bits(Term a, Term b) {
  return bit_cast<Bits<sizeof(Term)>>(a) == bit_cast<Bits<sizeof(Term)>>(b);
}

// The sum so far, for a reducer that is not ordered. If it finds a position, terms must come in the
// order of their indices.
template <class Reducer>
struct Running {
  using Term = typename Reducer::Term;

  // Whether the term changed the sum.
  STRIDA_DEVICE bool take(const Reducer& reducer, Term term, int term_index) {
    const Term before = sum;
    sum = reducer.add(before, term);
    const bool changed = !have_same_bits(sum, before);
    index = changed ? term_index : index;
    return changed;
  }

  // Index i stands for the position first + i * step.
  STRIDA_DEVICE auto state(const Reducer& reducer, int64_t first, int64_t step) const {
    if constexpr (FindsPosition<Reducer>) {
      return reducer.of_best(sum, first + index * step);
    } else {
      return sum;
    }
  }

  Term sum;
  int index = 0;
};

template <class Reducer, class Term, int N>
STRIDA_DEVICE auto add_each(const Reducer& reducer, Pack<Term, N> a, Pack<Term, N> b) {
  return make_pack<N>([&](int i) { return reducer.add(a[i], b[i]); });
}

// Adds item(0) to item(kCount - 1) by halves, as in a leaf. An item is a Pack of terms.
template <int kCount, int kStep = 1, class Reducer, class Item>
STRIDA_DEVICE auto add_by_halves(const Reducer& reducer, Item item, int first = 0) {
  if constexpr (kStep == kCount) {
    return item(first);
  } else {
    const auto left = add_by_halves<kCount, 2 * kStep>(reducer, item, first);
    return add_each(reducer, left, add_by_halves<kCount, 2 * kStep>(reducer, item, first + kStep));
  }
}

template <class Reducer, class Term, int N>
STRIDA_DEVICE Term add_items(const Reducer& reducer, Pack<Term, N> terms) {
  return add_by_halves<N>(reducer, [&](int i) { return Pack<Term, 1>{{terms[i]}}; })[0];
}

// Combines the values of the lanes whose numbers differ only in bits below `lanes`, a power of two
// up to kMostLanes, by halves. The whole warp calls this, and every lane gets its group's result.
template <int kMostLanes = kWarpSize, class T, class Combine>
STRIDA_DEVICE T across_lanes(T value, int lanes, Combine combine) {
  STRIDA_UNROLL
  for (int distance = kMostLanes / 2; distance > 0; distance /= 2) {
    if (distance < lanes) value = combine(value, shuffle_xor(value, distance));
  }
  return value;
}

// Step 4 of core/sum_order.hpp. The whole warp calls this, and the first of each 2^log_lanes lanes
// gets their states as one.
template <class Joiner, class State>
STRIDA_DEVICE State join_lanes(const Joiner& joiner, State state, int log_lanes) {
  STRIDA_NO_UNROLL
  for (int level = 0; level < log_lanes; ++level)
    state = joiner.combine(state, shuffle_xor(state, 1 << level));
  return state;
}

}  // namespace strida::cuda
