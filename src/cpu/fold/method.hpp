// Which kernels compute a fold of one type.
#pragma once

#include <optional>

#include "cpu/fold/kernels/tallies.hpp"
#include "ops/folds/reduce.hpp"

namespace strida::cpu {

// One pass over a leaf, which leaves its total.
struct FoldPass {
  // `fold` needs no second pass.
  FoldPass(Fold fold, DType input, DType accumulator);

  int64_t total_size() const { return size_of(accumulator) * totals->parts; }

  DType input;
  DType accumulator;
  DType loaded;  // what `kernels` read: the input, or its conversion to the accumulator's type
  Source source = Source::kCache;
  ExtremeKey key;
  const FoldKernels* kernels = nullptr;
  const TotalKernels* totals = nullptr;
};

// How leaves are loaded in a fold with absent elements, weights or a tally: see pieces.hpp.
struct Loading {
  const FoldProblem* problem;
  DType loaded;                       // what the input is converted to
  DType accumulator;                  // and the second input
  std::optional<StandIns> stand_ins;  // in the loaded type
};

// A "total" is what a leaf or a subtree leaves: one number, or the state of a fold that has one.
struct FoldMethod {
  // `bytes` is the size of all that the call reads.
  FoldMethod(Fold fold, DType input, DType accumulator, int64_t bytes);

  // It refers to the problem.
  static FoldMethod of(const ReduceProblem& problem);

  DType input;                       // as loaded
  const TwoPassKernels* two_passes;  // null for a fold that needs only one
  FoldPass pass;                     // the only pass over a leaf, or the first of two
  bool ordered;  // whether the result depends on the order of core/sum_order.hpp
  const TotalKernels* totals;
  int64_t total_size;
  std::optional<FoldPass> shortcut;  // to try before `pass`: see Shortcut
  int64_t most_results;              // in a tile

  std::optional<Loading> loading;
  const TallyKernels* tally = nullptr;  // which takes the place of `pass`
  Absent absent = Absent::kNone;        // in the tally's pieces
  Tally tally_kind = Tally::kSum;
  Tolerance tolerance{};
};

// The stand-ins that mark the elements of a float type that a mask leaves out.
inline StandIns marks_of(DType type) { return {~uint64_t{0}, canonical_nan_bits(type)}; }

inline Absent absent_in(const Operands& operands) {
  if (operands.skipna) return Absent::kEveryNan;
  return operands.has_where ? Absent::kMarked : Absent::kNone;
}

// For the minimum or maximum of floats among which a NaN counts. The key puts one NaN, the
// stand-in for an absent element, below everything. The other stand-in is a NaN that wins.
struct MaskedExtreme {
  MaskedExtreme(Fold fold, DType type);

  ExtremeKey key;
  StandIns stand_ins;
};

}  // namespace strida::cpu
