#include "conformance/cases/quantile_cases.hpp"

#include <algorithm>
#include <utility>

#include "conformance/cases/group_reduce_cases.hpp"
#include "conformance/harness/any_case.hpp"
#include "conformance/harness/dice.hpp"
#include "conformance/harness/generate.hpp"

namespace conformance {

namespace {

Case with_quantiles(Operator op, Tensor x, Tensor out, const std::vector<double>& q,
                    const QuantileOptions& options) {
  std::string text = " " + std::to_string(q.size()) + " q:";
  for (size_t i = 0; i < q.size() && i < 6; ++i) text += " " + std::to_string(q[i]);
  Case call = start(op, out,
                    text + " method " + std::to_string(options.method) +
                        flag(options.keepdims, "keepdims") + flag(options.skipna, "skipna"));
  Arguments& all = call.arguments;
  all.q = q;
  all.q_count = options.lone_q ? STRIDA_ONE_QUANTILE : std::ssize(q);
  all.quantile.method = all.group_quantile.method = options.method;
  all.quantile.keepdims = options.keepdims ? 1 : 0;
  all.quantile.skipna = all.group_quantile.skipna = options.skipna ? 1 : 0;
  call.operands.push_back({Role::kX, std::move(x)});
  add_extra(call, Extra::kWhere, options.where);
  add_result(call, Role::kOut, std::move(out));
  return call;
}

QuantileOptions any_options(const Tensor& x, const std::vector<double>& q) {
  QuantileOptions options{
      .method = static_cast<int32_t>(dice().below(kQuantileMethods)),
      .skipna = !dice().one_in(3),
      .lone_q = q.size() == 1 && (x.rank() == STRIDA_MAX_RANK || dice().coin())};
  if (dice().one_in(3)) options.where = generate_where(x.shape);
  return options;
}

std::vector<double> any_q_for(int rank) {
  return any_q(rank == STRIDA_MAX_RANK ? 1 : dice().one_in(30) ? 0 : dice().size(6));
}

}  // namespace

Case quantile(Tensor x, const std::vector<double>& q, const Axes& axes,
              const QuantileOptions& options) {
  Tensor out = oracle::quantile(x, q, axes, options);
  Case call = with_quantiles(Operator::kQuantile, std::move(x), std::move(out), q, options);
  set_axes(call, axes);
  return call;
}

Case group_quantile(Tensor x, Tensor labels, int64_t size, const std::vector<double>& q,
                    int32_t axis, const QuantileOptions& options) {
  Tensor out = oracle::group_quantile(x, labels, size, q, axis, options);
  Case call = with_quantiles(Operator::kGroupQuantile, std::move(x), std::move(out), q, options);
  call.options += " axis " + std::to_string(axis);
  call.arguments.k = size;
  call.arguments.axis = axis;
  call.operands.push_back({Role::kIndices, std::move(labels)});
  return call;
}

std::vector<double> any_q(int64_t count) {
  std::vector<double> q(count);
  for (double& one : q)
    one = dice().coin() ? dice().fraction() : dice().pick({0.0, 0.1, 0.25, 0.5, 0.5, 0.999, 1.0});
  return q;
}

Case any_quantile(Tensor x, const std::vector<double>& q, const Axes& axes) {
  QuantileOptions options = any_options(x, q);
  options.keepdims = dice().coin();
  options.skipna |= x.values.empty();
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
  return any_quantile(readable(generate(any_real_type(), any_shape(rank, most), any_data())),
                      any_q_for(rank), axes);
}

Case any_group_quantile(Tensor x, Tensor labels, int64_t size, const std::vector<double>& q,
                        int32_t axis) {
  const QuantileOptions options = any_options(x, q);
  return group_quantile(std::move(x), std::move(labels), size, q, axis, options);
}

Case any_group_quantile_case(int64_t most) {
  const int rank = any_rank(1);
  const Ints shape = any_shape(rank, most);
  const auto longest = std::max_element(shape.begin(), shape.end()) - shape.begin();
  const auto axis = static_cast<int>(dice().coin() ? longest : dice().below(rank));
  const int64_t room = most / 4 / std::max<int64_t>(count_of(without(shape, axis)), 1);
  const int64_t size =
      dice().one_in(30) ? 0 : dice().size(std::clamp<int64_t>(room, 1, 2 * shape[axis] + 5));
  return any_group_quantile(readable(generate(any_real_type(), shape, any_data())),
                            generate_labels(shape[axis], size), size, any_q_for(rank),
                            any_name(axis, rank));
}

}  // namespace conformance
