// The rare work of a tally, one element at a time: see core/folds/folds.hpp.
#pragma once

#include <cfenv>
#include <span>

#include "ops/folds/reduce.hpp"
#include "ops/folds/second_try.hpp"

namespace strida::cpu {

// Data with NaNs is ordinary, and must not pay for a second try. The processor's flags tell whether
// a number left its range, at no cost to the kernels. The thread gets its own flags back.
class RangeWatch {
 public:
  explicit RangeWatch(int flags) : flags_(flags), were_set_(has_left()) {
    if (!were_set_) return;
    std::fegetexceptflag(&saved_, flags_);
    std::feclearexcept(flags_);
  }
  explicit RangeWatch(const FoldProblem& problem)
      : RangeWatch(problem.may_need_second_try() ? FE_OVERFLOW : 0) {}
  ~RangeWatch() {
    if (were_set_) std::fesetexceptflag(&saved_, flags_);
  }
  RangeWatch(const RangeWatch&) = delete;
  RangeWatch& operator=(const RangeWatch&) = delete;

  bool has_left() const { return flags_ != 0 && std::fetestexcept(flags_) != 0; }

 private:
  int flags_;
  bool were_set_;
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
