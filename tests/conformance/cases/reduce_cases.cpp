#include "conformance/cases/reduce_cases.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "conformance/harness/any_case.hpp"
#include "conformance/harness/dice.hpp"
#include "conformance/harness/generate.hpp"
#include "conformance/oracle/presence.hpp"

namespace conformance {

Case start_reduction(Operator op, const Tensor& planned, Tensor x, const Axes& axes,
                     const ReduceOptions& options) {
  Case call = start(op, planned,
                    flag(options.keepdims, "keepdims") + flag(options.skipna, "skipna") +
                        (options.ddof == 0 ? "" : " ddof " + std::to_string(options.ddof)));
  set_axes(call, axes);
  call.arguments.reduce.keepdims = options.keepdims ? 1 : 0;
  call.arguments.reduce.dtype = options.dtype;
  call.arguments.reduce.skipna = options.skipna ? 1 : 0;
  call.arguments.reduce.ddof = options.ddof;
  call.operands.push_back({Role::kX, std::move(x)});
  add_extra(call, Extra::kWhere, options.where);
  add_extra(call, Extra::kWeights, options.weights);
  return call;
}

Case reduce(strida_reduction reduction, Tensor x, const Axes& axes, const ReduceOptions& options) {
  Tensor out = oracle::reduce(reduction, x, axes, options);
  Case call = start_reduction(Operator::kReduce, out, std::move(x), axes, options);
  call.arguments.reduction = reduction;
  add_result(call, Role::kOut, std::move(out));
  return call;
}

Tensor with_holes(Tensor x) {
  if (!is_float(x.type) || x.values.empty()) return x;
  const int64_t per_mille = dice().pick<int64_t>({0, 3, 50, 50, 500, 995, 1000});
  const Tensor whole_slices = oracle::broadcast_to(generate_where(x.shape), x.shape);
  const bool has_whole_slices = dice().one_in(3);
  const Bits quiet = from_double(x.type, NAN);
  const Bits sign = Bits{1} << (x.type.bits - 1);
  const Bits lowest_payload = is_nan(x.type, highest(x.type) + 1) ? highest(x.type) + 1 : quiet;
  for (size_t i = 0; i < x.values.size(); ++i) {
    if (dice().below(1000) >= per_mille && !(has_whole_slices && whole_slices.values[i] == 0))
      continue;
    x.values[i] =
        dice().pick({quiet, quiet, lowest_payload, sign - 1}) | (dice().coin() ? sign : 0);
  }
  const Ints strides = x.strides;
  return laid_out(std::move(x), strides);
}

ReduceOptions any_statistic_options(strida_reduction reduction, const Tensor& x) {
  ReduceOptions options{.keepdims = dice().coin(), .skipna = dice().coin()};
  if (takes_weights(reduction) && dice().coin()) {
    // A vector would run along the reduced axis.
    Ints shape = any_broadcast_shape(x.shape);
    if (shape.size() == 1 && x.rank() > 1) shape.insert(shape.begin(), 1);
    if (shape.size() == 1) shape = x.shape;
    options.weights =
        generate(dice().coin() ? dice().pick({kF32, kF64}) : any_real_type(), shape,
                 dice().one_in(8) ? any_data()
                                  : dice().pick({Data::kNoise, Data::kNearOne, Data::kSprinkled}));
    if (dice().coin()) options.weights = readable(std::move(*options.weights));
  }
  const bool is_new_anyway =
      options.skipna || options.weights || is_spread(reduction) || reduction == STRIDA_COUNT;
  if (!is_new_anyway || dice().coin()) options.where = generate_where(x.shape);
  if (is_spread(reduction) && !options.weights)
    options.ddof = dice().pick({0.0, 0.0, 1.0, 1.0, 2.5});
  if (!picks_an_element(reduction) && reduction != STRIDA_COUNT && dice().one_in(4))
    options.dtype = dice().pick(kFloatTypes);
  return options;
}

Tensor holed_for(const ReduceOptions& options, Tensor x) {
  return options.skipna || dice().one_in(8) ? with_holes(std::move(x)) : x;
}

void weigh_along(int64_t extent, ReduceOptions& options) {
  if (options.weights && dice().one_in(3))
    options.weights = readable(generate(options.weights->type, {extent}, Data::kNoise));
}

Case any_statistic(strida_reduction reduction, Tensor x, const Axes& axes) {
  ReduceOptions options = any_statistic_options(reduction, x);
  if (axes && axes->size() == 1)
    weigh_along(x.shape[wrapped_axis(axes->front(), x.rank())], options);
  return reduce(reduction, holed_for(options, std::move(x)), axes, options);
}

Axes any_axes(int rank, bool at_most_one) {
  if (rank == 0 || dice().one_in(5)) return std::nullopt;
  Ints order = shuffled(iota(rank));
  order.resize(at_most_one ? 1 : dice().between(0, rank));
  std::vector<int32_t> axes;
  for (const int64_t axis : order) axes.push_back(any_name(static_cast<int>(axis), rank));
  return axes;
}

Case any_statistic_case(int64_t most) {
  const strida_reduction reduction = dice().pick(kStatistics);
  const Ints shape = any_shape(any_rank(0), most);
  return any_statistic(reduction, readable(data_for(reduction, any_real_type(), shape)),
                       any_axes(static_cast<int>(shape.size()), gives_position(reduction)));
}

Tensor data_for(strida_reduction reduction, Type type, const Ints& shape) {
  if (!takes(reduction, type)) type = dice().pick(kFloatTypes);
  if (picks_an_element(reduction) || dice().one_in(4)) return generate(type, shape, any_data());
  return generate(type, shape, reduction == STRIDA_PROD ? Data::kNearOne : Data::kNoise);
}

Case any_reduce(strida_reduction reduction, Tensor x, const Axes& axes) {
  ReduceOptions options{.keepdims = dice().coin()};
  if (!picks_an_element(reduction) && dice().one_in(3)) {
    const bool needs_float = is_float(x.type) || always_gives_float(reduction);
    options.dtype =
        needs_float || dice().coin() ? dice().pick(kFloatTypes) : dice().pick(kIntegerTypes);
  }
  return reduce(reduction, std::move(x), axes, options);
}

Case any_reduce_case(int64_t most) {
  const strida_reduction reduction = dice().pick(kReductions);
  const int rank = any_rank(0);
  Ints shape = any_shape(rank, most);
  const Axes axes = any_axes(rank, gives_position(reduction));
  if (picks_an_element(reduction)) {
    if (!axes) std::replace(shape.begin(), shape.end(), 0, 1);
    for (const int32_t axis : axes.value_or(std::vector<int32_t>())) {
      int64_t& extent = shape[wrapped_axis(axis, rank)];
      extent = std::max<int64_t>(extent, 1);
    }
  }
  return any_reduce(reduction, readable(data_for(reduction, any_real_type(), shape)), axes);
}

}  // namespace conformance
