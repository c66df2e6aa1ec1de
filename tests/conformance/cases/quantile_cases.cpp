#include "conformance/cases/quantile_cases.hpp"

#include <utility>

#include "conformance/harness/any_case.hpp"
#include "conformance/harness/dice.hpp"
#include "conformance/harness/generate.hpp"

namespace conformance {

Case quantile(Tensor x, const std::vector<double>& q, const Axes& axes,
              const QuantileOptions& options) {
  Tensor out = oracle::quantile(x, q, axes, options);
  std::string text = " " + std::to_string(q.size()) + " q:";
  for (size_t i = 0; i < q.size() && i < 6; ++i) text += " " + std::to_string(q[i]);
  Case call = start(Operator::kQuantile, out,
                    text + " method " + std::to_string(options.method) +
                        flag(options.keepdims, "keepdims") + flag(options.skipna, "skipna"));
  set_axes(call, axes);
  call.arguments.q = q;
  call.arguments.q_count = options.lone_q ? STRIDA_ONE_QUANTILE : std::ssize(q);
  call.arguments.quantile.method = options.method;
  call.arguments.quantile.keepdims = options.keepdims ? 1 : 0;
  call.arguments.quantile.skipna = options.skipna ? 1 : 0;
  call.operands.push_back({Role::kX, std::move(x)});
  add_extra(call, Extra::kWhere, options.where);
  add_result(call, Role::kOut, std::move(out));
  return call;
}

std::vector<double> any_q(int64_t count) {
  std::vector<double> q(count);
  for (double& one : q)
    one = dice().coin() ? dice().fraction() : dice().pick({0.0, 0.1, 0.25, 0.5, 0.5, 0.999, 1.0});
  return q;
}

Case any_quantile(Tensor x, const std::vector<double>& q, const Axes& axes) {
  QuantileOptions options{
      .method = static_cast<int32_t>(dice().below(kQuantileMethods)),
      .keepdims = dice().coin(),
      .skipna = x.values.empty() || !dice().one_in(3),
      .lone_q = q.size() == 1 && (x.rank() == STRIDA_MAX_RANK || dice().coin())};
  if (dice().one_in(3)) options.where = generate_where(x.shape);
  return quantile(std::move(x), q, axes, options);
}

Case any_quantile_case(int64_t most) {
  const int rank = any_rank(0);
  Axes axes;
  if (!dice().one_in(5)) {
    axes.emplace();
    for (const int64_t axis : shuffled(iota(rank))) {
      if (dice().coin()) axes->push_back(any_name(static_cast<int>(axis), rank));
    }
  }
  const int64_t count = rank == STRIDA_MAX_RANK ? 1 : dice().one_in(30) ? 0 : dice().size(6);
  return any_quantile(readable(generate(any_real_type(), any_shape(rank, most), any_data())),
                      any_q(count), axes);
}

}  // namespace conformance
