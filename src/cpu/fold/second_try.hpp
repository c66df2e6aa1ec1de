// The rare work of a tally, one element at a time: see core/folds/folds.hpp.
#pragma once

#include <cfenv>
#include <span>

#include "ops/folds/reduce.hpp"
#include "ops/folds/second_try.hpp"

namespace strida::cpu {

// Data with NaNs is ordinary, and must not pay for a second try. The processor's flag tells such a
// NaN from that of an overflow, at no cost to the kernels. The thread gets its own flag back.
class OverflowWatch {
 public:
  explicit OverflowWatch(const FoldProblem& problem)
      : is_on_(problem.may_need_second_try()), was_set_(saw_overflow()) {
    if (!was_set_) return;
    std::fegetexceptflag(&saved_, FE_OVERFLOW);
    std::feclearexcept(FE_OVERFLOW);
  }
  ~OverflowWatch() {
    if (was_set_) std::fesetexceptflag(&saved_, FE_OVERFLOW);
  }
  OverflowWatch(const OverflowWatch&) = delete;
  OverflowWatch& operator=(const OverflowWatch&) = delete;

  bool saw_overflow() const { return is_on_ && std::fetestexcept(FE_OVERFLOW) != 0; }

 private:
  bool is_on_;
  bool was_set_;
  std::fexcept_t saved_{};
};

// A second try reads integers anew, which could change the results beside a NaN.
inline Tolerance tolerance_after(const FoldProblem& problem, bool overflowed) {
  Tolerance tolerance = problem.tolerance();
  tolerance.may_have_overflowed =
      overflowed ||
      (problem.result_count > 1 && (tolerance.x_is_rounded || tolerance.y_is_rounded));
  return tolerance;
}

// Leaves the state of a leaf, in float64, from the best anchors.
void fold_leaf(Tally tally, std::span<const Observation> leaf, const Tolerance& tolerance,
               std::byte* state);

// Overwrites the results at these offsets.
void try_again(const ReduceProblem& problem, const Offsets<Operands::kTensors>& start);

}  // namespace strida::cpu
