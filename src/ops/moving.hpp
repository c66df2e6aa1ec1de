// moving and moving_quantile: checks, and the normal form that the back ends take.
#pragma once

#include "core/quantile.hpp"
#include "core/windows.hpp"
#include "ops/checks.hpp"

namespace strida {

// A series is the elements along the axis.
struct WindowProblem {
  enum Tensor { kX, kOut };

  bool is_empty() const { return windows.length == 0 || series.count() == 0; }

  Result result;
  DType input;
  Windows windows;  // neither side reaches further than the axis is long
  const std::byte* x;
  std::byte* out;
  Offsets<2> step;  // along the axis
  Axes<2> series;   // in x's memory order; x's strides are never negative; rank >= 1
};

struct MovingProblem : WindowProblem {
  // Whether plain float64 could leave its range, or round an integer whose deviation counts.
  bool may_need_second_try() const;

  WindowStatistic statistic;
};

// A zero counts as +0. Otherwise core/quantile.hpp has the rules.
struct MovingQuantileProblem : WindowProblem {
  QuantileMethod method;
  double q;
  int64_t least;  // with fewer present, the result is NaN; 1 or more
};

struct WindowArguments {
  const strida_tensor* x;
  int64_t window;
  int32_t axis;
  const strida_tensor* out;
};

MovingProblem plan_moving(strida_reduction reduction, const WindowArguments& arguments,
                          const strida_moving_options& options, Step step);
MovingQuantileProblem plan_moving_quantile(const WindowArguments& arguments, double q,
                                           const strida_moving_quantile_options& options,
                                           Step step);

}  // namespace strida
