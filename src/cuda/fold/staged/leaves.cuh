// The folds of the joiner Mixed over a staged leaf. Each leaves the leaf's state, and the whole
// block runs it.
#pragma once

#include "cuda/fold/staged/share.cuh"

namespace strida::cuda::staged {

// ---- Operations, as Share wants them ------------------------------------------------------------

struct Wrapping {
  STRIDA_DEVICE uint64_t neutral() const { return multiplies ? 1 : 0; }
  STRIDA_DEVICE uint64_t add(uint64_t a, uint64_t b) const { return multiplies ? a * b : a + b; }

  bool multiplies;
};

template <class Real>
struct Multiplying {
  using Factor = typename Product<Real>::State;
  STRIDA_DEVICE static Factor neutral() { return Product<Real>::identity(); }
  STRIDA_DEVICE static Factor add(Factor a, Factor b) { return Product<Real>::combine(a, b); }
};

template <class Key>
struct LargestKey {
  STRIDA_DEVICE static Key neutral() { return 0; }
  STRIDA_DEVICE static Key add(Key a, Key b) { return a > b ? a : b; }
};

template <class Real>
struct LargestOrNan {
  STRIDA_DEVICE static Real neutral() { return static_cast<Real>(-HUGE_VAL); }
  STRIDA_DEVICE static Real add(Real a, Real b) { return larger_or_nan(a, b); }
};

// ---- Folds --------------------------------------------------------------------------------------

template <class Real>
class LeafFolds {
  using Cell = typename Share<Real>::Cell;
  using Cells = typename Share<Real>::Cells;
  using Flags = typename Share<Real>::Flags;
  static constexpr int kItems = Share<Real>::kItems;

 public:
  STRIDA_DEVICE LeafFolds(const Share<Real>& share, const Plan& plan, const Recipe& recipe)
      : share_(share), plan_(plan), recipe_(recipe) {}

  STRIDA_DEVICE void leave_states() const {
    switch (recipe_.method) {
      case Method::kSum:
        return sum();
      case Method::kWeightedSum:
        return weighted_sum();
      case Method::kCount:
        return leave_counted([&](int, int count) { return Counted{0, count, 0}; });
      case Method::kIntegerSum:
      case Method::kIntegerProduct:
        if constexpr (sizeof(Real) == 8) integer_total();
        return;
      case Method::kExtreme:
      case Method::kPosition:
        return extreme();
      case Method::kProduct:
        return product();
      case Method::kLogSumExp:
        return logsumexp();
    }
  }

 private:
  // Leaves state_of(item, the number of present elements in its leaf).
  template <class StateOf>
  STRIDA_DEVICE void leave_counted(StateOf state_of) const {
    const Cells counts = share_.counts();
    share_.leave([&](int i) { return state_of(i, static_cast<int>(counts[i])); });
  }

  STRIDA_DEVICE static Real value_or(Cell cell, bool is_present, double otherwise) {
    return is_present ? bit_cast<Real>(cell) : static_cast<Real>(otherwise);
  }

  STRIDA_DEVICE void sum() const {
    const auto sums = share_.fold(Adding<Real>{}, [](Cell cell, bool is_present, int) {
      return value_or(cell, is_present, -0.0);
    });
    leave_counted([&](int i, int count) { return Totals<Real>{{0, sums[i]}, count}; });
  }

  STRIDA_DEVICE void weighted_sum() const {
    using Operation = AddingEach<Real, 2>;
    const auto sums = share_.fold_turns(Operation{}, [&](int turn, uint32_t flags) {
      const auto values = load<Pack<Real>>(share_.address_of(turn));
      const auto weights = load<Pack<Real>>(share_.address_of(turn, plan_.second_area));
      return make_pack<kItems>([&](int i) {
        const auto terms = Sum<Real, true>::terms(weights[i], {values[i], 0});
        return (flags >> i & 1) != 0 ? bit_cast<typename Operation::Terms>(terms)
                                     : Operation::neutral();
      });
    });
    leave_counted([&](int i, int count) { return Totals<Real>{{sums[i][0], sums[i][1]}, count}; });
  }

  STRIDA_DEVICE void integer_total() const {
    const Wrapping operation{recipe_.method == Method::kIntegerProduct};
    const auto totals = share_.fold(operation, [&](Cell cell, bool is_present, int) {
      if (!is_present) return operation.neutral();
      return recipe_.squares ? cell * cell : cell;
    });
    leave_counted([&](int i, int count) { return Counted{totals[i], count, 0}; });
  }

  // It may be any key if nothing is present.
  STRIDA_DEVICE Cells best_keys() const {
    const ExtremeKey& key = recipe_.key;
    if constexpr (sizeof(Real) == 8) {
      return share_.fold(LargestKey<Cell>{}, [&](Cell cell, bool is_present, int) {
        return is_present ? key.encode(cell) : 0;
      });
    } else {
      // These cells are always floats, whose own maximum is quicker. min flips their signs, as its
      // key flips all the other bits, and abs_max clears them.
      const auto flip = static_cast<Cell>(key.flip << 31);
      const auto keep = static_cast<Cell>(~key.negative_flip | INT32_MAX);
      const auto best = share_.fold(LargestOrNan<Real>{}, [&](Cell cell, bool is_present, int) {
        return value_or((cell & keep) ^ flip, is_present, -HUGE_VAL);
      });
      return make_pack<kItems>([&](int i) { return key.encode(bit_cast<Cell>(best[i]) ^ flip); });
    }
  }

  STRIDA_DEVICE void extreme() const {
    Cells best = best_keys();
    Pack<int64_t, kItems> positions{};
    if (recipe_.method == Method::kPosition) {
      best = make_pack<kItems>([&](int i) { return lowest_tie(best[i]); });
      positions = first_positions(best);
    }
    leave_counted([&](int i, int count) {
      return count == 0 ? Counted{0, 0, INT64_MAX} : Counted{best[i], count, positions[i]};
    });
  }

  // The lowest key that ties with this one.
  STRIDA_DEVICE Cell lowest_tie(Cell key) const {
    const Positions& positions = plan_.positions;
    if (!positions.has_ties) return key;
    const auto lowest_nan = static_cast<Cell>(positions.lowest_nan);
    if (key > lowest_nan) return lowest_nan;
    return key == static_cast<Cell>(positions.better_zero) ? key - 1 : key;
  }

  // Of the first element with at least this key: the one that is furthest from the leaf's end.
  STRIDA_DEVICE Pack<int64_t, kItems> first_positions(Cells least) const {
    const auto from_end = share_.fold_turns(LargestKey<Cell>{}, [&](int turn, uint32_t flags) {
      const auto cells = load<Cells>(share_.address_of(turn));
      return make_pack<kItems>([&](int i) -> Cell {
        const uint32_t distance = int{kLeafLength} - share_.index_of(share_.slot_of(turn), i);
        const uint32_t if_present = (flags >> i & 1) != 0 ? distance : 0;
        return recipe_.key.encode(cells[i]) >= least[i] ? if_present : 0;
      });
    });
    const Positions& positions = plan_.positions;
    const int64_t first = positions.of_element(share_.first_element)[0];
    return make_pack<kItems>([&](int i) {
      return first + (kLeafLength - static_cast<int>(from_end[i])) * positions.step;
    });
  }

  STRIDA_DEVICE void product() const {
    const auto products = share_.fold(Multiplying<Real>{}, [](Cell cell, bool is_present, int) {
      return Product<Real>::of_element(value_or(cell, is_present, 1));
    });
    share_.leave([&](int i) { return products[i]; });
  }

  STRIDA_DEVICE void logsumexp() const {
    const auto largest = share_.fold(LargestOrNan<Real>{}, [](Cell cell, bool is_present, int) {
      return value_or(cell, is_present, -HUGE_VAL);
    });
    const auto sums = share_.fold(Adding<Real>{}, [&](Cell cell, bool is_present, int i) {
      return LogSumExp<Real>::term(value_or(cell, is_present, -HUGE_VAL), largest[i]);
    });
    share_.leave([&](int i) { return LogSumExp<Real>::of_leaf(largest[i], sums[i]); });
  }

  const Share<Real>& share_;
  const Plan& plan_;
  const Recipe& recipe_;
};

}  // namespace strida::cuda::staged
