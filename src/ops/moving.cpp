#include "ops/moving.hpp"

#include <algorithm>

#include "ops/folds/reduce_types.hpp"
#include "ops/quantile.hpp"

namespace strida {
namespace {

// An axis that repeats an element can be longer. Three times this, in bytes of a state, fits int64.
constexpr int64_t kLongestAxis = int64_t{1} << 56;

int64_t checked_min_count(const int64_t* given, int64_t window) {
  if (given == nullptr) return window;
  if (reinterpret_cast<uintptr_t>(given) % alignof(int64_t) != 0)
    fail(STRIDA_ERROR_VALUE, "min_count", "expected a number, got a misaligned pointer");
  const int64_t count = *given;
  if (count < 0 || count > window) {
    fail(STRIDA_ERROR_VALUE, "min_count",
         "expected a number from 0 to the window, which is %" PRId64 ", got %" PRId64, window,
         count);
  }
  return count;
}

WindowProblem plan_windows(const WindowArguments& arguments, bool is_centred, bool counts,
                           Step step) {
  const View x = checked_view(arguments.x, "x", step);
  require_real(x, "x");
  const int axis = checked_axis(arguments.axis, x.shape.rank, "axis");
  if (arguments.window < 1)
    fail(STRIDA_ERROR_VALUE, "window", "expected 1 or more, got %" PRId64, arguments.window);
  const int64_t length = x.count == 0 ? 0 : x.shape.extent[axis];
  if (length > kLongestAxis)
    fail(STRIDA_ERROR_VALUE, "x", "expected an axis of at most 2^56, got %" PRId64, length);

  WindowProblem problem;
  problem.input = x.dtype;
  const DType real = is_float(x.dtype) ? x.dtype : DType::kFloat64;
  problem.result = {x.shape, counts ? DType::kInt64 : real, x.device};
  const View out = checked_output(arguments.out, problem.result, "out", step);
  require_apart(out, "out", x, "x");

  const int64_t after = is_centred ? (arguments.window - 1) / 2 : 0;
  const int64_t reach = std::max<int64_t>(length - 1, 0);
  problem.windows = {length, std::min(arguments.window - 1 - after, reach), std::min(after, reach),
                     0, 0};
  problem.windows.cut(kWindowTile);
  problem.step = {x.stride[axis], out.stride[axis]};
  for (int other = 0; other < x.shape.rank && length > 0; ++other) {
    if (other != axis)
      problem.series.push({x.shape.extent[other], {x.stride[other], out.stride[other]}});
  }
  const Offsets<2> moved = problem.series.walk_forwards(WindowProblem::kX);
  problem.series.simplify(WindowProblem::kX);
  problem.x = advance(x.data, moved[WindowProblem::kX]);
  problem.out = advance(out.data, moved[WindowProblem::kOut]);
  return problem;
}

// The least count that gives a result, whatever min_count is.
int64_t least_defined(const Reduction& reduction, double ddof) {
  if (reduction.fold == Fold::kMoments) return static_cast<int64_t>(std::min(ddof, 0x1p62)) + 1;
  return is_extreme(reduction.fold) ? 1 : 0;
}

}  // namespace

bool MovingProblem::may_need_second_try() const {
  if (size_of(input) < 8 || statistic.statistic == Statistic::kCount) return false;
  return statistic.fold == WindowFold::kMoments ||
         (statistic.fold == WindowFold::kSum && is_float(input));
}

MovingProblem plan_moving(strida_reduction number, const WindowArguments& arguments,
                          const strida_moving_options& options, Step step) {
  const Reduction& reduction = group_reduction_of(number);
  const bool counts = reduction.fold == Fold::kCount;
  const WindowProblem windows = plan_windows(arguments, options.center != 0, counts, step);
  const int64_t min_count = checked_min_count(options.min_count, arguments.window);
  require_unused(options.reserved, "options");
  if (options.ddof != 0 && !reduction.takes(Reduction::kDdof))
    fail(STRIDA_ERROR_VALUE, "ddof", "expected 0 except in a variance, got %g", options.ddof);
  if (!(options.ddof >= 0))
    fail(STRIDA_ERROR_VALUE, "ddof", "expected a number of 0 or more, got %g", options.ddof);

  const WindowFold fold = reduction.fold == Fold::kMoments ? WindowFold::kMoments
                          : is_extreme(reduction.fold)     ? WindowFold::kExtreme
                                                           : WindowFold::kSum;
  const int64_t least = counts ? 0 : std::max(min_count, least_defined(reduction, options.ddof));
  return {
      windows,
      {fold, reduction.results[0].statistic, reduction.fold == Fold::kMin, least, options.ddof}};
}

MovingQuantileProblem plan_moving_quantile(const WindowArguments& arguments, double q,
                                           const strida_moving_quantile_options& options,
                                           Step step) {
  const WindowProblem windows = plan_windows(arguments, options.center != 0, false, step);
  if (!(q >= 0 && q <= 1))
    fail(STRIDA_ERROR_VALUE, "q", "expected a number from 0 to 1, got %.17g", q);
  return {windows, checked_quantile_method(options.method), q,
          std::max<int64_t>(checked_min_count(options.min_count, arguments.window), 1)};
}

}  // namespace strida
