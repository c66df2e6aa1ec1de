#include "cpu/fold/method.hpp"

#include <tuple>
#include <utility>

#include "cpu/fold/tuning.hpp"

namespace strida::cpu {
namespace {

// The kernels are null if the input must be converted to the accumulator's type first.
std::pair<const FoldKernels*, const TotalKernels*> pass_kernels(Fold fold, DType input,
                                                                DType accumulator) {
  switch (fold) {
    case Fold::kSum:
      if (!is_float(accumulator)) return {integer_sum_kernels(input), &integer_sum_totals()};
      return {float_sum_kernels(input, accumulator), &float_sum_totals(accumulator)};
    case Fold::kSumSquares:
      if (!is_float(accumulator)) return {integer_square_kernels(input), &integer_sum_totals()};
      return {float_square_kernels(input, accumulator), &float_sum_totals(accumulator)};
    case Fold::kProduct:
      return {product_kernels(input, accumulator), &product_totals(accumulator)};
    case Fold::kMin:
    case Fold::kMax:
    case Fold::kAbsMax:
      return {&extreme_kernels(input), &extreme_totals(input)};
    case Fold::kLogSumExp:
    case Fold::kCount:
    case Fold::kMoments:
    case Fold::kComoments:
      break;
  }
  fail(STRIDA_ERROR_INTERNAL, "fold", "expected one with a single pass");
}

// A sum alone needs no tally, but one spares it a copy of each piece.
bool needs_tally(const ReduceProblem& problem) {
  const Operands& operands = problem.operands;
  if (problem.fold != Fold::kSum) return problem.fold == Fold::kCount || is_spread(problem.fold);
  return operands.has_second || (problem.is_mean() && operands.leaves_some_out()) ||
         (operands.skipna && !operands.has_where && size_of(problem.input) >= 4);
}

FoldMethod tally_method(const ReduceProblem& problem) {
  const Operands& operands = problem.operands;
  const DType loaded = float_accumulator(problem.input, problem.input);
  // An exact sum of integers has the same bits in float64.
  const DType accumulator = is_float(problem.accumulator) ? problem.accumulator : loaded;

  FoldMethod method(Fold::kSum, DType::kFloat64, DType::kFloat64, 0);
  method.input = loaded;
  method.tally_kind = problem.tally();
  method.tolerance = problem.tolerance();
  method.tally = &tally_kernels(method.tally_kind, loaded, accumulator);
  method.totals = &method.tally->totals;
  method.total_size = 8 * method.totals->parts;
  method.most_results = tuning::pieces::kTallyResults;
  method.loading = {&problem, loaded, accumulator, {}};
  if (operands.has_where) method.loading->stand_ins = marks_of(loaded);
  method.absent = absent_in(operands);
  return method;
}

// The fold is the usual one, on pieces in which each absent element is one that changes nothing.
FoldMethod method_with_stand_ins(const ReduceProblem& problem) {
  const Fold fold = problem.fold;
  const bool skipna = problem.operands.skipna;
  // Not every type has an infinity.
  const DType loaded = fold == Fold::kLogSumExp ? problem.accumulator : problem.input;
  FoldMethod method(fold, loaded, problem.accumulator, 0);
  const uint64_t neutral = empty_total(fold, loaded, false);
  StandIns stand_ins{neutral, is_float(loaded) && !skipna ? canonical_nan_bits(loaded) : neutral};
  if ((fold == Fold::kMin || fold == Fold::kMax) && is_float(loaded) && !skipna) {
    const MaskedExtreme extreme(fold, loaded);
    method.pass.key = extreme.key;
    stand_ins = extreme.stand_ins;
  }
  method.loading = {&problem, loaded, problem.accumulator, stand_ins};
  return method;
}

FoldMethod plain_method(const ReduceProblem& problem) {
  const Operands& operands = problem.operands;
  const bool key_skips =
      operands.skipna && (problem.fold == Fold::kMin || problem.fold == Fold::kMax);
  FoldMethod method =
      operands.has_where || (operands.skipna && !key_skips)
          ? method_with_stand_ins(problem)
          : FoldMethod(problem.fold, problem.input, problem.accumulator,
                       problem.kept.count() * problem.count * size_of(problem.input));
  if (operands.is_byte_swapped && !method.loading) {
    method.loading = {&problem, problem.input, problem.accumulator, {}};
    method.pass.source = Source::kCache;
  }
  if (key_skips) method.pass.key = extreme_key_skipping_nan(problem.fold, problem.input);
  return method;
}

}  // namespace

MaskedExtreme::MaskedExtreme(Fold fold, DType type) : key(extreme_key(fold, type)) {
  --key.rotation;
  const uint64_t lowest = worst_bits(type, fold == Fold::kMax) + 1;
  stand_ins = {lowest, lowest ^ sign_bit(type)};
}

FoldMethod FoldMethod::of(const ReduceProblem& problem) {
  return needs_tally(problem) ? tally_method(problem) : plain_method(problem);
}

FoldPass::FoldPass(Fold fold, DType input, DType accumulator)
    : input(input), accumulator(accumulator), loaded(input), key(extreme_key(fold, input)) {
  std::tie(kernels, totals) = pass_kernels(fold, input, accumulator);
  if (kernels != nullptr) return;
  loaded = accumulator;
  kernels = pass_kernels(fold, loaded, accumulator).first;
}

FoldMethod::FoldMethod(Fold fold, DType input, DType accumulator, int64_t bytes)
    : input(input),
      two_passes(fold == Fold::kLogSumExp ? &logsumexp_kernels(accumulator) : nullptr),
      pass(two_passes != nullptr ? two_passes->first_pass : fold,
           two_passes != nullptr ? accumulator : input, accumulator),
      ordered(is_float(accumulator) && !is_extreme(fold)),
      totals(two_passes != nullptr ? &two_passes->totals : pass.totals),
      total_size(size_of(accumulator) * totals->parts),
      most_results(tuning::fold::kTileBytes / total_size) {
  if (bytes > tuning::memory::kCachedBytes) pass.source = Source::kMemory;
  if (fold != Fold::kProduct || !is_float(accumulator)) return;
  shortcut = pass;
  shortcut->kernels = &product_shortcut(accumulator).kernels;
  shortcut->totals = &product_shortcut(accumulator).totals;
}

}  // namespace strida::cpu
