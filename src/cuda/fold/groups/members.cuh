// How the members of a group are loaded and added, in the order of ops/folds/group_reduce.hpp.
// A running fold is a joiner of join.cuh, and also has:
//
//   Joiner                       the base that is all the joins need
//   Running, start()             what it keeps of one result and segment
//   add(running, member)         whether the member is a NaN that settles a second try
//   finish(running, has_moved)   the state. As RunningTally::finish
#pragma once

#include "cuda/fold/groups/tuning.hpp"
#include "cuda/fold/join.cuh"
#include "cuda/fold/outputs.cuh"
#include "ops/folds/group_reduce.hpp"

namespace strida::cuda {

// Its cell holds a double, unless the fold keeps integers.
template <bool kIsWeighted>
struct Member {
  static constexpr double weight = 1;
  uint64_t cell;
};
template <>
struct Member<true> {
  uint64_t cell;
  double weight;
};

template <bool kIsWeighted>
struct Members {
  static constexpr int kSize = tuning::kGroupCellsInFlight / (kIsWeighted ? 2 : 1);
  Pack<Member<kIsWeighted>, kSize> all;
  uint32_t present;  // a bit for each
};

template <class Raw, class Positions>
STRIDA_DEVICE auto load_each(const std::byte* start, int64_t stride, Positions positions) {
  return make_pack<Positions::kSize>(
      [&](int i) { return load_input<Raw>(start + positions[i] * stride); });
}

// Of any real type, as doubles or else as integers.
template <class Positions>
STRIDA_DEVICE auto load_cells(const std::byte* start, int64_t stride, DType type,
                              Positions positions, bool keeps_integers) {
  const auto load_all = [&]<class Raw>(Numbers<Raw> numbers) {
    const auto raw = load_each<Raw>(start, stride, positions);
    if (keeps_integers) return numbers.template values<uint64_t>(raw);
    return bit_cast<Pack<uint64_t, Positions::kSize>>(numbers.template values<double>(raw));
  };
  if (size_of(type) == 4) return load_all(Numbers<uint32_t>{type});
  if (size_of(type) == 8) return load_all(Numbers<uint64_t>{type});
  return size_of(type) == 2 ? load_all(Numbers<uint16_t>{type}) : load_all(Numbers<uint8_t>{type});
}

// What the launches of one call tell one another. It is cleared before the first.
struct GroupFindings {
  STRIDA_DEVICE bool is_called_off() const { return load_input<int32_t>(has_failed) != 0; }

  STRIDA_DEVICE void note_nan(int64_t result) const {
    if (nans != nullptr) atomic_or(nans + result / 32, 1U << result % 32);
  }
  STRIDA_DEVICE bool has_nan(int64_t result) const {
    return (nans[result / 32] >> result % 32 & 1) != 0;
  }

  int32_t* has_failed;
  uint64_t* bad_label;  // only with tables: the first one's position, with all bits flipped
  uint32_t* nans;       // only for a second try: a bit for results with a present NaN
};

struct MemberReader {
  using Column = Offsets<Operands::kInputs>;

  explicit MemberReader(const GroupReduceProblem& problem)
      : inputs(problem),
        keeps_integers(!is_float(problem.input) && !is_float(problem.accumulator)),
        columns(strides_of<0, 1, 2, 3>(problem.operands.kept)),
        step(problem.step()) {}

  STRIDA_DEVICE Column at(uint64_t column, int64_t position = 0) const {
    Column offsets = columns(column);
    STRIDA_EACH(input, Operands::kInputs) offsets[input] += position * step[input];
    return offsets;
  }

  // All the positions must exist, but only the `wanted` ones can be present.
  template <class Fold, class Positions>
  STRIDA_DEVICE auto load(const Column& from, Positions positions, uint32_t wanted) const {
    constexpr int kSize = Positions::kSize;
    const auto drop_nans = [&](auto values) {
      wanted &= ~flags_where<kSize>([&](int i) { return is_nan(values[i]); });
    };
    if (inputs.where != nullptr) {
      const auto bytes = load_each<uint8_t>(inputs.where + from[Operands::kWhere],
                                            step[Operands::kWhere], positions);
      wanted &= flags_where<kSize>([&](int i) { return bytes[i] != 0; });
    }
    if (Fold::kTakesComplex && inputs.twin != nullptr) {
      const std::byte* twin = inputs.twin + from[Operands::kTwin];
      size_of(inputs.x_type) == 4
          ? drop_nans(load_each<float>(twin, step[Operands::kTwin], positions))
          : drop_nans(load_each<double>(twin, step[Operands::kTwin], positions));
    }
    using Doubles = Pack<double, kSize>;
    const auto cells = load_cells(inputs.x + from[Operands::kX], step[Operands::kX], inputs.x_type,
                                  positions, Fold::kIsExact && keeps_integers);
    if (inputs.skipna) drop_nans(bit_cast<Doubles>(cells));
    if constexpr (Fold::kIsWeighted) {
      const auto weights = bit_cast<Doubles>(load_cells(inputs.second + from[Operands::kSecond],
                                                        step[Operands::kSecond], inputs.second_type,
                                                        positions, false));
      return Members<true>{make_pack<kSize>([&](int i) {
                             return Member<true>{cells[i], weights[i]};
                           }),
                           wanted};
    } else {
      return Members<false>{bit_cast<Pack<Member<false>, kSize>>(cells), wanted};
    }
  }

  ElementReader inputs;
  bool keeps_integers;
  Indexer<Operands::kInputs> columns;
  Column step;
};

// Counts, extremes and sums of integers, whose order is free.
struct ExactFold {
  using Joiner = ExactFold;
  struct alignas(16) State {
    uint64_t value;  // a sum, or a key
    int64_t count;
  };
  using Running = State;
  static constexpr bool kIsExact = true;
  static constexpr bool kIsWeighted = false;
  static constexpr bool kTakesComplex = false;
  static constexpr bool kHasAnchor = false;
  static constexpr bool kMayTryAgain = false;

  explicit ExactFold(const GroupReduceProblem& problem)
      : outputs(problem, problem.out_stride),
        counts(problem.fold == Fold::kCount),
        picks(is_extreme(problem.fold)),
        key(picks ? key_of_cells(problem.fold, problem.input, DType::kFloat64) : ExtremeKey{}),
        empty(problem.empty) {}

  STRIDA_DEVICE static Running start() { return {}; }
  STRIDA_DEVICE bool add(Running& running, Member<false> member) const {
    running = combine(running, {key.encode(member.cell), 1});
    return false;
  }
  STRIDA_DEVICE static State finish(Running& running, bool& /*has_moved*/) { return running; }

  STRIDA_DEVICE State combine(State a, State b) const {
    return {picks ? std::max(a.value, b.value) : a.value + b.value, a.count + b.count};
  }
  STRIDA_DEVICE void write(uint64_t result, State state) const {
    std::byte* out = outputs.address(result);
    if (picks && state.count == 0) return store_bits(out, outputs.type, empty);
    if (is_float(outputs.type))
      return store_float(out, bit_cast<double>(key.decode(state.value)), outputs.type);
    store_bits(out, outputs.type, counts ? state.count : state.value ^ key.flip);
  }

  Outputs outputs;
  bool counts;
  bool picks;
  ExtremeKey key;
  uint64_t empty;
};

template <Tally kTally>
struct TallyFold : Tallied<kTally> {
  using Joiner = Tallied<kTally>;
  using Running = RunningTally<kTally, double, true>;
  static constexpr bool kIsExact = false;
  static constexpr bool kIsWeighted = Joiner::Fold::kIsWeighted;
  static constexpr bool kHasAnchor = Joiner::Fold::kAnchors > 0;
  static constexpr bool kTakesComplex = !kHasAnchor;
  static constexpr bool kMayTryAgain = true;

  explicit TallyFold(const GroupReduceProblem& problem)
      : Joiner{Outputs(problem, problem.out_stride)}, compensates(problem.compensates) {}

  STRIDA_DEVICE static Running start() {
    Running running;
    running.start(NAN);
    return running;
  }
  STRIDA_DEVICE static bool add(Running& running, Member<kIsWeighted> member) {
    running.add(true, member.weight, bit_cast<double>(member.cell));
    return is_nan(bit_cast<double>(member.cell)) || is_nan(member.weight);
  }
  STRIDA_DEVICE auto finish(Running& running, bool& has_moved) const {
    if (!compensates) running.lost = {};
    return running.finish(this->outputs.tolerance, has_moved);
  }

  bool compensates;
};

// As a TallyFold, but it keeps no number that a plain sum does not use, so more tables fit an SM.
template <bool kCompensates>
struct SumFold : TallyFold<Tally::kSum> {
  struct alignas(kCompensates ? 8 : 16) Running {
    Reals<double, kCompensates ? 3 : 2> sums;  // the count, the sum, and what that has lost
  };
  static constexpr bool kMayTryAgain = kCompensates;

  using TallyFold::TallyFold;

  STRIDA_DEVICE static Running start() { return {}; }
  STRIDA_DEVICE static bool add(Running& running, Member<false> member) {
    auto& sums = running.sums.at;
    const auto value = bit_cast<double>(member.cell);
    sums[0] += 1;
    if constexpr (kCompensates) add_compensated(sums[1], sums[2], value);
    if constexpr (!kCompensates) sums[1] += value;
    return kMayTryAgain && is_nan(value);
  }
  STRIDA_DEVICE static State finish(Running& running, bool& /*has_moved*/) {
    const auto& sums = running.sums.at;
    if constexpr (kCompensates) return {sums[0], compensated_total(sums[1], sums[2])};
    return {sums[0], sums[1]};
  }
};

}  // namespace strida::cuda
