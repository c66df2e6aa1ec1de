// The second try of core/folds/folds.hpp. A warp folds a slice, or a chunk of one, element by
// element. A block that has written whole plain sums mends its own marks, which saves a launch.
#pragma once

#include "core/sum_order.hpp"
#include "cuda/fold/outputs.cuh"
#include "ops/folds/reduce.hpp"

namespace strida::cuda {

// Step 4 of core/sum_order.hpp, for states that the whole warp has. Lane i keeps level i.
template <class Fold>
class WarpTree {
 public:
  using State = typename Fold::State;

  STRIDA_DEVICE void push(State state, bool is_last) {
    int level = 0;
    STRIDA_NO_UNROLL
    for (; is_last ? count_ >> level != 0 : (count_ >> level & 1) != 0; ++level) {
      if ((count_ >> level & 1) != 0) state = Fold::combine(shuffle(pending_, level), state);
    }
    if (is_last || lane_id() == level) pending_ = state;
    ++count_;
  }

  // After the last push.
  STRIDA_DEVICE const State& total() const { return pending_; }

 private:
  State pending_ = Fold::identity();
  uint32_t count_ = 0;
};

// A plain sum reads x alone, which spares registers.
template <bool kIsPlain = false>
struct SecondTry {
  SecondTry() = default;
  explicit SecondTry(const ReduceProblem& problem)
      : read(problem),
        outputs(problem),
        kept(strides_of<0, 1, 2, 3>(problem.operands.kept)),
        reduced(problem.operands.reduced),
        line_length(problem.reduced.inner().extent),
        leaves_per_line(leaves_in_line(line_length)),
        leaves(problem.count / line_length * leaves_in_line(line_length)),
        nan_decides(a_nan_decides(problem)) {}

  // The whole block calls this, after a barrier behind the writes of these results.
  template <Tally kTally, class Real>
  STRIDA_DEVICE void mend(int64_t first, int64_t end) const {
    STRIDA_NO_UNROLL
    for (first += warp_id() * kWarpSize; first < end; first += tuning::kFoldThreads)
      for_marked<kTally, Real>(first, static_cast<int>(smaller(end - first, kWarpSize)), 0, leaves);
  }

  // The whole warp calls this. For each marked one of up to 32 results, it folds the leaves from
  // `begin` to `end`. It writes the result, or else leaves the state in `chunk`.
  template <Tally kTally, class Real, class Fold = TallyOf<kTally, Real>>
  STRIDA_DEVICE void for_marked(int64_t first, int count, int64_t begin, int64_t end,
                                typename Fold::State* chunk = nullptr) const {
    const int64_t own = first + lane_id();
    uint32_t marked = ballot(lane_id() < count && outputs.is_marked(own) &&
                             (chunk != nullptr || !starts_with_nan(own)));
    STRIDA_NO_UNROLL
    for (; marked != 0; marked &= marked - 1) {
      const int lane = lowest_set_bit(marked);
      const auto state = fold_leaves<kTally, Real>(first + lane, begin, end);
      if (lane_id() != lane) continue;
      if (chunk != nullptr) *chunk = state;
      if (chunk == nullptr) write<Fold>(first + lane, state);
    }
  }

  // The whole warp calls this for a subtree. It stops at a NaN that decides.
  template <Tally kTally, class Real, class Fold = TallyOf<kTally, Real>>
  STRIDA_DEVICE typename Fold::State fold_leaves(int64_t result, int64_t leaf, int64_t end) const {
    WarpTree<Fold> tree;
    STRIDA_NO_UNROLL
    while (leaf < end) {
      uint64_t line = leaf;
      const auto in_line = static_cast<int64_t>(leaves_per_line.peel(line)) * kLeafLength;
      const Leaf own{result, static_cast<int64_t>(line) * line_length + in_line,
                     static_cast<int>(smaller(line_length - in_line, kLeafLength))};
      bool has_nan = false;
      const auto state = state_of<Fold, Real>(own, has_nan);
      leaf = ballot(has_nan && nan_decides) != 0 ? end : leaf + 1;
      tree.push(state, leaf == end);
    }
    return tree.total();
  }

  // The count of the first try stands.
  template <class Fold>
  STRIDA_DEVICE void write(int64_t result, const typename Fold::State& state) const {
    outputs.template write<Fold>(result, state, outputs.count > 1 ? 1 : 0);
  }

  ElementReader read;
  Outputs outputs;
  Indexer<Operands::kInputs> kept;
  Indexer<Operands::kInputs> reduced;
  int64_t line_length;
  Divisor<uint64_t> leaves_per_line;
  int64_t leaves;
  bool nan_decides;

 private:
  struct Leaf {
    int64_t result;
    int64_t first;
    int length;
  };

  STRIDA_DEVICE Observation element(int64_t result, int64_t number) const {
    Offsets<Operands::kInputs> at = kept(result);
    const Offsets<Operands::kInputs> within = reduced(number);
    STRIDA_UNROLL
    for (int input = 0; input < Operands::kInputs; ++input) at[input] += within[input];
    if constexpr (!kIsPlain) return read(at);
    return {true, {load_double(read.x + at[Operands::kX], read.x_type), 1}, {}};
  }

  // Short slices and land are settled here, by a thread each.
  STRIDA_DEVICE bool starts_with_nan(int64_t result) const {
    STRIDA_NO_UNROLL
    for (int i = 0; nan_decides && i < smaller(line_length, kWarpSize); ++i) {
      if (!element(result, i).is_a_nan()) continue;
      store_bits(outputs.address(result, outputs.count - 1), outputs.type,
                 outputs.mark ^ sign_bit(outputs.type));
      return true;
    }
    return false;
  }

  STRIDA_DEVICE Pair<double> first_present(const Leaf& leaf) const {
    uint32_t turn = UINT32_MAX;
    STRIDA_NO_UNROLL
    for (int i = lane_id(); i < leaf.length; i += kWarpSize) {
      const uint32_t own = reverse_bits(i, 10);
      if (own < turn && element(leaf.result, leaf.first + i).is_present) turn = own;
    }
    turn = warp_min(turn);
    if (turn == UINT32_MAX) return {};
    return element(leaf.result, leaf.first + reverse_bits(static_cast<int>(turn), 10)).values;
  }

  template <class Fold, class Real>
  STRIDA_DEVICE typename Fold::State state_of(const Leaf& leaf, bool& has_nan) const {
    Pair<double> found{};
    if constexpr (Fold::kAnchors > 0) found = first_present(leaf);
    Pair<Real> anchors{Real(anchor_of(found.x)), Real(anchor_of(found.y))};
    STRIDA_NO_UNROLL
    for (int round = 1;; ++round) {
      const auto sums = sums_of<Fold>(leaf, anchors, has_nan);
      const Pair<Real> better = Fold::better_anchors(anchors, sums, outputs.tolerance);
      if (Fold::kAnchors == 0 || round == kMostAnchorRounds ||
          (better.x == anchors.x && better.y == anchors.y))
        return Fold::of_leaf(anchors, sums);
      anchors = better;
    }
  }

  // One sum at a time, which spares registers.
  template <class Fold, class Real>
  STRIDA_DEVICE typename Fold::Sums sums_of(const Leaf& leaf, Pair<Real> anchors,
                                            bool& has_nan) const {
    using Sums = typename Fold::Sums;
    Sums sums{{Real(leaf.length)}};
    STRIDA_NO_UNROLL
    for (int which = kIsPlain ? 1 : 0; which < Sums::kSize; ++which) {
      const Real sum = add_by_halves<Real>(leaf.length, [&](int index) {
        const Observation next = element(leaf.result, leaf.first + index);
        has_nan = has_nan || next.is_a_nan();
        Sums terms = terms_of<Fold>(next, anchors);
        STRIDA_EACH(i, Sums::kSize) terms.at[0] = i == which ? terms.at[i] : terms.at[0];
        return terms.at[0];
      });
      STRIDA_EACH(i, Sums::kSize) sums.at[i] = i == which ? sum : sums.at[i];
    }
    return sums;
  }

  // A lane takes its terms in bit-reversed order, which makes the fold a tree of pairs.
  template <class Real, class Term>
  STRIDA_DEVICE static Real add_by_halves(int length, Term term) {
    const int log_turns = 32 - leading_zeros(static_cast<uint32_t>(length - 1) / kWarpSize);
    Pack<Real, kLogWarpSize> waiting{};
    Real sum{};
    STRIDA_NO_UNROLL
    for (int turn = 0; turn < 1 << log_turns; ++turn) {
      const int index = reverse_bits(turn, log_turns) * kWarpSize + lane_id();
      sum = index < length ? term(index) : Real(-0.0);
      const int joins = lowest_set_bit(~turn);
      STRIDA_UNROLL
      for (int level = 0; level < kLogWarpSize; ++level) {
        if (level < joins) sum = waiting[level] + sum;
        waiting[level] = level == joins ? sum : waiting[level];
      }
    }
    return across_lanes(sum, kWarpSize, [](Real a, Real b) { return a + b; });
  }
};

// For sums in Accumulator. float64 has the range for those of float32.
template <class Accumulator>
using WiderThan = std::conditional_t<sizeof(Accumulator) == 4, double, Unbounded>;

}  // namespace strida::cuda
