// One thread's share of a tile, and the folds over a leaf that its team makes together.
//
// The thread keeps its elements in shared memory, as "cells" that no other thread touches. So the
// code that loads them knows no fold, and the folds know no input type, layout or mask.
//
// An operation has neutral() and add(a, b). If it has kKeepsOrder, a is the first operand of a fold
// by halves. Otherwise the two may be swapped.
#pragma once

#include "core/sum_order.hpp"
#include "cuda/fold/staged/plan.cuh"

namespace strida::cuda::staged {

template <class Operation>
concept KeepsOrder = Operation::kKeepsOrder;

template <class T>
struct Adding {
  STRIDA_DEVICE static T neutral() { return static_cast<T>(-0.0); }
  STRIDA_DEVICE static T add(T a, T b) { return a + b; }
};

template <class T, int kCount>
struct AddingEach {
  using Terms = Pack<T, kCount>;
  STRIDA_DEVICE static Terms neutral() {
    return make_pack<kCount>([](int) { return -T{0}; });
  }
  STRIDA_DEVICE static Terms add(Terms a, Terms b) { return add_each(Adding<T>{}, a, b); }
};

template <class Real>
struct Share {
  using Cell = Bits<sizeof(Real)>;
  using Cells = Pack<Cell>;
  static constexpr int kItems = Cells::kSize;
  using Flags = Bits<kMostTurns * kItems / 8>;
  static constexpr auto kFirstItems = static_cast<Flags>(UINT64_MAX / ((1 << kItems) - 1));
  template <class T>
  using Items = Pack<T, kItems>;

  STRIDA_DEVICE Share(const Tiling& all, int64_t column, int64_t chunk) : tiling(all) {
    uint64_t line = (chunk << tiling.leaves.log_run) + leaf_in_run();
    const bool has_leaf = static_cast<int64_t>(line) < tiling.leaves.states;
    const auto in_line = static_cast<int64_t>(tiling.leaves_per_line.peel(line)) * kLeafLength;
    first_element = static_cast<int64_t>(line) * tiling.line_length + in_line;
    const Tiling::Results own = tiling.results_at(column, place_of_result());
    result = own.first;
    if (!has_leaf || result < 0) return;

    const auto length = static_cast<int>(smaller(tiling.line_length - in_line, kLeafLength));
    slots = ((length - index_of(0, 0) - 1) >> tiling.log_step) + 1;
    if (slots == 0) return;
    last_items = static_cast<int>(
        smaller(tiling.is_along ? length - index_of(slots - 1, 0) : own.rest_of_row, kItems));
    present = static_cast<Flags>(tiling.bits_of_slots[slots]) * ((1 << last_items) - 1);
    if (tiling.is_along)
      present |= static_cast<Flags>(tiling.bits_of_slots[slots - 1]) * ((1 << kItems) - 1);
  }

  STRIDA_DEVICE int turns() const { return 1 << tiling.log_turns; }
  STRIDA_DEVICE int slot_of(int turn) const { return reverse_bits(turn, tiling.log_turns); }
  STRIDA_DEVICE int member() const {
    return low_bits(thread_id() >> tiling.log_packs, tiling.log_team);
  }
  STRIDA_DEVICE int leaf_in_run() const {
    return low_bits(thread_id() >> (tiling.log_packs + tiling.log_team), tiling.leaves.log_run);
  }
  // In the tile, for the first item.
  STRIDA_DEVICE int place_of_result() const {
    return tiling.is_along ? thread_id() >> (tiling.log_team + tiling.leaves.log_run)
                           : low_bits(thread_id(), tiling.log_packs) * kItems;
  }
  // In the leaf.
  STRIDA_DEVICE int index_of(int slot, int item) const {
    return (slot << tiling.log_step) + (tiling.is_along ? member() * kItems + item : member());
  }

  STRIDA_DEVICE static std::byte* address_of(int turn, int area = 0) {
    return shared_memory<std::byte>(area + turn * kTurnBytes + thread_id() * kPackBytes);
  }

  // Folds the leaf by halves, and gives each thread of the team the sums. The whole block calls
  // this. terms(turn, flags) gives a turn's Items, and bit i of `flags` says that item i is
  // present. The cell of an absent element holds anything.
  template <class Operation, class Terms>
  STRIDA_DEVICE auto fold_turns(Operation operation, Terms terms) const {
    const auto neutral = make_pack<kItems>([&](int) { return operation.neutral(); });
    const auto add = [&](auto a, auto b) { return add_each(operation, a, b); };
    static_assert(kMostTurns == 16 && kLogLeastTurns == 2, "two loops of two make the tree");
    auto total = neutral;
    const int end = slots == 0 ? 0 : turns();
    STRIDA_NO_UNROLL
    for (int turn = 0; turn < end;) {
      auto half = neutral;
      STRIDA_NO_UNROLL
      do {
        const auto flags = static_cast<uint32_t>(present >> turn * kItems);
        const auto own = [&](int i) { return terms(turn + i, flags >> i * kItems); };
        const auto left = add(own(0), own(1));
        half = add(half, add(left, add(own(2), own(3))));
        turn += 4;
      } while (turn % 8 != 0 && turn < end);
      total = add(total, half);
    }
    return fold_team(operation, total);
  }

  // The same, with term(cell, whether it is present, item).
  template <class Operation, class Term>
  STRIDA_DEVICE auto fold(Operation operation, Term term) const {
    return fold_turns(operation, [&](int turn, uint32_t flags) {
      const auto cells = load<Cells>(address_of(turn));
      return make_pack<kItems>([&](int i) { return term(cells[i], (flags >> i & 1) != 0, i); });
    });
  }

  // The last steps of a fold, from each thread's sums over its turns.
  template <class Operation, class Term>
  STRIDA_DEVICE Items<Term> fold_team(Operation operation, Items<Term> own) const {
    STRIDA_NO_UNROLL
    for (int bit = tiling.log_packs + tiling.log_team - 1; bit >= tiling.log_packs; --bit) {
      const Items<Term> other = exchange(own, 1 << bit);
      const bool swaps = KeepsOrder<Operation> && (thread_id() >> bit & 1) != 0;
      own = make_pack<kItems>([&](int i) {
        return operation.add(swaps ? other[i] : own[i], swaps ? own[i] : other[i]);
      });
    }
    if (!tiling.is_along) return own;
    const Term total = add_items(operation, own);
    return make_pack<kItems>([&](int) { return total; });
  }

  // Bit turn * kItems says that the item is present.
  STRIDA_DEVICE Flags flags_of(int item) const { return present >> item & kFirstItems; }

  // The number of present elements in each item's leaf. The whole block calls this.
  STRIDA_DEVICE Cells counts() const {
    return fold_team(
        Adding<Cell>{}, make_pack<kItems>([&](int item) -> Cell {
          const uint64_t flags = flags_of(item);
          return popcount(static_cast<uint32_t>(flags) | static_cast<uint32_t>(flags >> 32) << 1);
        }));
  }

  // Ends the use of the cells: the leaves' states take their place, as RunJoin wants them.
  template <class State = AnyState, class StateOf>
  STRIDA_DEVICE void leave(StateOf state_of_item) const {
    sync_block();
    if (member() != 0) return;
    State* states = shared_memory<State>() + leaf_in_run();
    STRIDA_UNROLL
    for (int item = 0; item < kItems; ++item) {
      State& state = states[(place_of_result() + item) << tiling.leaves.log_run];
      if constexpr (std::is_same_v<State, AnyState>) {
        state = State::of(state_of_item(item));
      } else {
        state = state_of_item(item);
      }
      if (tiling.is_along) break;
    }
  }

  const Tiling& tiling;
  int64_t result;         // of the first item
  int64_t first_element;  // of the leaf
  int slots = 0;          // that have elements
  int last_items = 0;     // of the last of them; across lines, of each
  Flags present = 0;      // bit turn * kItems + item

 private:
  STRIDA_DEVICE static int low_bits(int number, int count) { return number & ((1 << count) - 1); }

  // The value of the thread whose number differs in this bit. Between warps it goes through the
  // shared memory behind the cells.
  template <class T>
  STRIDA_DEVICE T exchange(T value, int bit) const {
    if (bit < kWarpSize) return shuffle_xor(value, bit);
    auto pieces = bit_cast<Pack<Cells, sizeof(T) / kPackBytes>>(value);
    std::byte* passage = shared_memory<std::byte>(tiling.staged_bytes);
    STRIDA_UNROLL
    for (int piece = 0; piece < pieces.kSize; ++piece) {
      store(passage + thread_id() * kPackBytes, pieces[piece]);
      sync_block();
      pieces[piece] = load<Cells>(passage + (thread_id() ^ bit) * kPackBytes);
      sync_block();
    }
    return bit_cast<T>(pieces);
  }
};

}  // namespace strida::cuda::staged
