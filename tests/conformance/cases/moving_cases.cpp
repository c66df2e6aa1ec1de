#include "conformance/cases/moving_cases.hpp"

#include <algorithm>
#include <utility>

#include "conformance/cases/quantile_cases.hpp"
#include "conformance/harness/any_case.hpp"
#include "conformance/harness/dice.hpp"
#include "conformance/harness/generate.hpp"
#include "conformance/oracle/statistics.hpp"

namespace conformance {
namespace {

Case window_case(Operator op, Tensor x, Tensor out, const WindowOptions& options,
                 const std::string& text) {
  Case call = start(op, out,
                    text + " window " + std::to_string(options.window) + " axis " +
                        std::to_string(options.axis) + flag(options.center, "center") +
                        " min_count " + std::to_string(options.min_count.value_or(options.window)));
  call.arguments.k = options.window;
  call.arguments.axis = options.axis;
  call.arguments.min_count = options.min_count;
  call.arguments.moving.center = call.arguments.moving_quantile.center = options.center ? 1 : 0;
  call.arguments.moving.ddof = options.ddof;
  call.arguments.moving_quantile.method = options.method;
  call.operands.push_back({Role::kX, std::move(x)});
  add_result(call, Role::kOut, std::move(out));
  return call;
}

}  // namespace

Case moving(strida_reduction reduction, Tensor x, const WindowOptions& options) {
  Tensor out = oracle::moving(reduction, x, options);
  Case call = window_case(Operator::kMoving, std::move(x), std::move(out), options,
                          std::string(" ") + name_of(Operator::kReduce, reduction) + " ddof " +
                              std::to_string(options.ddof));
  call.arguments.reduction = reduction;
  return call;
}

Case moving_quantile(Tensor x, double q, const WindowOptions& options) {
  Tensor out = oracle::moving_quantile(x, q, options);
  Case call = window_case(Operator::kMovingQuantile, std::move(x), std::move(out), options,
                          " q " + std::to_string(q) + " method " + std::to_string(options.method));
  call.arguments.q = {q};
  return call;
}

Case any_moving(Operator op, Tensor x, int64_t window, int32_t axis) {
  WindowOptions options{.window = window, .axis = axis, .center = dice().coin()};
  if (!dice().one_in(4)) options.min_count = dice().coin() ? dice().below(2) : dice().size(window);
  if (op == Operator::kMovingQuantile) {
    options.method = static_cast<int32_t>(dice().below(kQuantileMethods));
    return moving_quantile(std::move(x), any_q(1)[0], options);
  }
  const strida_reduction reduction = dice().pick(kGroupReductions);
  if (reduction == STRIDA_VAR || reduction == STRIDA_STD)
    options.ddof = dice().pick({0.0, 1.0, 2.5});
  return moving(reduction, std::move(x), options);
}

Case any_moving_case(Operator op, int64_t most) {
  const int rank = any_rank(1);
  const Ints shape = any_shape(rank, most);
  const auto longest = static_cast<int>(std::ranges::max_element(shape) - shape.begin());
  const int axis = dice().coin() ? longest : static_cast<int>(dice().below(rank));
  // The oracle's time for a quantile grows with the window.
  const int64_t reach =
      std::min<int64_t>(3 * shape[axis] + 2, op == Operator::kMoving ? most : 20'000);
  return any_moving(op, readable(generate(any_real_type(), shape, any_data())),
                    dice().one_in(40) && shape[axis] < 20'000 ? INT64_MAX : dice().size(reach),
                    any_name(axis, rank));
}

}  // namespace conformance
