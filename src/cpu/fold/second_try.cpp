#include "cpu/fold/second_try.hpp"

#include <algorithm>
#include <bit>

#include "core/sum_order.hpp"

namespace strida::cpu {
namespace {

using enum Operands::Tensor;
using Leaf = std::span<const Observation>;

// The first present one of the elements first, first + step, ..., in the order of the tree.
const Observation* first_present(Leaf leaf, size_t first = 0, size_t step = 1) {
  if (leaf[first].is_present) return &leaf[first];
  if (first + step >= leaf.size()) return nullptr;
  const Observation* found = first_present(leaf, first, 2 * step);
  return found != nullptr ? found : first_present(leaf, first + step, 2 * step);
}

template <class Fold, class Real>
typename Fold::Sums add_by_halves(Leaf leaf, Pair<Real> anchors) {
  using Sums = typename Fold::Sums;
  const auto add = [](Sums& sums, const Sums& later) {
    STRIDA_EACH(i, Sums::kSize) sums.at[i] = sums.at[i] + later.at[i];
  };
  Sums sums[kLeafLength / 2];
  size_t half = std::max<size_t>(std::bit_ceil(leaf.size()) / 2, 1);
  for (size_t i = 0; i < leaf.size(); ++i) {
    const Sums terms = terms_of<Fold>(leaf[i], anchors);
    if (i < half) sums[i] = terms;
    if (i >= half) add(sums[i - half], terms);
  }
  while ((half /= 2) > 0) {
    for (size_t i = 0; i < half; ++i) add(sums[i], sums[i + half]);
  }
  return sums[0];
}

template <Tally kTally, class Real, class Fold = TallyOf<kTally, Real>>
typename Fold::State state_of(Leaf leaf, const Tolerance& tolerance) {
  const Observation* first = Fold::kAnchors > 0 ? first_present(leaf) : nullptr;
  const Pair<double> found = first != nullptr ? first->values : Pair<double>{};
  Pair<Real> anchors{Real(anchor_of(found.x)), Real(anchor_of(found.y))};
  for (int round = 1;; ++round) {
    const auto sums = add_by_halves<Fold>(leaf, anchors);
    const Pair<Real> better = Fold::better_anchors(anchors, sums, tolerance);
    if (round == kMostAnchorRounds || (better.x == anchors.x && better.y == anchors.y))
      return Fold::of_leaf(anchors, sums);
    anchors = better;
  }
}

// Reads the elements of one result in turn.
class SliceReader {
 public:
  SliceReader(const FoldProblem& problem, const Offsets<Operands::kTensors>& start)
      : problem_(problem), start_(start), read_(problem) {}

  void read(std::span<Observation> elements) {
    const Axes<Operands::kInputs>& axes = problem_.operands.reduced;
    for (size_t done = 0; done < elements.size();) {
      Offsets<Operands::kInputs> at = axes.offsets(next_);
      for (int input = 0; input < Operands::kInputs; ++input) at[input] += start_[input];
      const auto [run, step] = axes.inner();
      for (int64_t left = run - next_ % run; left > 0 && done < elements.size(); --left, ++next_) {
        elements[done++] = problem_.operands.is_byte_swapped ? read_swapped(at) : read_(at);
        for (int input = 0; input < Operands::kInputs; ++input) at[input] += step[input];
      }
    }
  }

 private:
  Observation read_swapped(Offsets<Operands::kInputs> at) const {
    alignas(8) std::byte copies[2][8] = {};
    ElementReader of_copies = read_;
    const auto swap = [&](const std::byte*& data, int64_t& offset, std::byte* copy) {
      if (data == nullptr) return;
      std::reverse_copy(data + offset, data + offset + size_of(read_.x_type), copy);
      data = copy;
      offset = 0;
    };
    swap(of_copies.x, at[kX], copies[0]);
    swap(of_copies.twin, at[kTwin], copies[1]);
    return of_copies(at);
  }

  const FoldProblem& problem_;
  Offsets<Operands::kTensors> start_;
  ElementReader read_;
  int64_t next_ = 0;
};

template <Tally kTally, class Real>
void try_in(const ReduceProblem& problem, const Offsets<Operands::kTensors>& start) {
  using Fold = TallyOf<kTally, Real>;
  using State = typename Fold::State;
  PairwiseTree<State, CombineStates<Fold>> tree;
  SliceReader reader(problem, start);
  Observation elements[kLeafLength];
  const int64_t line = problem.reduced.inner().extent;
  for (int64_t done = 0; done < problem.count;) {
    const std::span leaf(elements, std::min(kLeafLength, line - done % line));
    reader.read(leaf);
    // The first try has written the NaNs already.
    if (a_nan_decides(problem) && std::ranges::any_of(leaf, &Observation::is_a_nan)) return;
    tree.push(state_of<kTally, Real>(leaf, problem.tolerance()));
    done += std::ssize(leaf);
  }
  const State state = tree.total();
  for (int out = 0; out < problem.result_count; ++out) {
    if (problem.statistics[out] == Statistic::kCount) continue;
    const Real result = Fold::result(state, problem.statistics[out], Real(problem.ddof));
    store_bits(problem.outs[out] + start[kOut + out], problem.type_of(out),
               round_to_bits(static_cast<double>(result), problem.type_of(out)));
  }
}

}  // namespace

void fold_leaf(Tally tally, Leaf leaf, const Tolerance& tolerance, std::byte* state) {
  with_tally(tally, [&]<Tally kTally>() {
    if constexpr (TallyOf<kTally, double>::kAnchors > 0)
      store(state, state_of<kTally, double>(leaf, tolerance));
  });
}

void try_again(const ReduceProblem& problem, const Offsets<Operands::kTensors>& start) {
  // With other inputs float64 has the range, and so gives the same bits sooner.
  const bool is_wide =
      problem.input == DType::kFloat64 ||
      (problem.operands.has_second && problem.operands.second_type == DType::kFloat64);
  with_tally(problem.tally(), [&]<Tally kTally>() {
    (is_wide ? try_in<kTally, Unbounded> : try_in<kTally, double>)(problem, start);
  });
}

}  // namespace strida::cpu
