#include <algorithm>
#include <utility>

#include "conformance/cases/reduce_cases.hpp"
#include "conformance/harness/any_case.hpp"
#include "conformance/harness/dice.hpp"
#include "conformance/harness/generate.hpp"

namespace conformance {

Case moments(Tensor x, const Axes& axes, const ReduceOptions& options) {
  oracle::Moments out = oracle::moments(x, axes, options);
  Case call = start_reduction(Operator::kMoments, out.count, std::move(x), axes, options);
  add_result(call, Role::kIndices, std::move(out.count));
  add_result(call, Role::kValues, std::move(out.mean));
  add_result(call, Role::kOut, std::move(out.variance));
  return call;
}

Case any_moments(Tensor x, const Axes& axes) {
  ReduceOptions options = any_statistic_options(STRIDA_VAR, x);
  options.weights.reset();
  return moments(holed_for(options, std::move(x)), axes, options);
}

Case pairs(Operator op, Tensor x, Tensor y, const Axes& axes, const ReduceOptions& options) {
  Tensors all = oracle::comoments(x, y, axes, options);
  const size_t first = op == Operator::kComoments ? 0 : (op == Operator::kCov ? 5 : 6);
  Case call = start_reduction(op, all[first], std::move(x), axes, options);
  call.operands.push_back({Role::kValues, std::move(y)});
  if (op != Operator::kComoments) {
    add_result(call, Role::kOut, std::move(all[first]));
    return call;
  }
  call.arguments.list.resize(6);
  for (size_t item = 0; item < 6; ++item) {
    add_result(call, Role::kList, std::move(all[item]));
    call.operands.back().item = item;
  }
  return call;
}

Case any_pairs(Operator op, Tensor x, Tensor y, const Axes& axes) {
  ReduceOptions options =
      any_statistic_options(STRIDA_VAR, filled(kF32, oracle::common_shape(x.shape, y.shape), 0));
  options.weights.reset();
  if (op == Operator::kCorr) options.ddof = 0;
  x = holed_for(options, std::move(x));
  return pairs(op, std::move(x), holed_for(options, std::move(y)), axes, options);
}

Case any_pairs_case(Operator op, int64_t most) {
  const Ints shape = any_shape(any_rank(0), most);
  const Type type = any_real_type();
  Tensor x = data_for(STRIDA_VAR, type, any_broadcast_shape(shape));
  Tensor y =
      data_for(STRIDA_VAR, dice().coin() ? type : any_real_type(), any_broadcast_shape(shape));
  const Axes axes = any_axes(std::max(x.rank(), y.rank()));
  x = readable(std::move(x));
  return any_pairs(op, std::move(x), readable(std::move(y)), axes);
}

Case any_moments_case(int64_t most) {
  const int rank = any_rank(0);
  Tensor x = readable(data_for(STRIDA_VAR, any_real_type(), any_shape(rank, most)));
  return any_moments(std::move(x), any_axes(rank));
}

}  // namespace conformance
