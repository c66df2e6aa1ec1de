#include "conformance/cases/group_reduce_cases.hpp"

#include <algorithm>
#include <utility>

#include "conformance/cases/reduce_cases.hpp"
#include "conformance/harness/any_case.hpp"
#include "conformance/harness/dice.hpp"
#include "conformance/harness/generate.hpp"

namespace conformance {

Case group_reduce(strida_reduction reduction, Tensor x, Tensor labels, int64_t size, int32_t axis,
                  const ReduceOptions& options) {
  Tensor out = oracle::group_reduce(reduction, x, labels, size, axis, options);
  Case call = start(Operator::kGroupReduce, out,
                    std::string(" ") + name_of(Operator::kReduce, reduction) + " axis " +
                        std::to_string(axis) + flag(options.skipna, "skipna"));
  call.arguments.reduction = reduction;
  call.arguments.k = size;
  call.arguments.axis = axis;
  call.arguments.group.dtype = options.dtype;
  call.arguments.group.skipna = options.skipna ? 1 : 0;
  call.arguments.group.ddof = options.ddof;
  call.operands.push_back({Role::kX, std::move(x)});
  call.operands.push_back({Role::kIndices, std::move(labels)});
  add_extra(call, Extra::kWhere, options.where);
  add_extra(call, Extra::kWeights, options.weights);
  add_result(call, Role::kOut, std::move(out));
  return call;
}

Tensor generate_labels(int64_t length, int64_t size) {
  Dice& roll = dice();
  Type type = roll.pick(kIntegerTypes);
  if (size == 0 || static_cast<Bits>(size - 1) > highest(type)) type = roll.pick({kI32, kI64});
  Tensor labels = filled(type, {length}, 0);
  const int64_t style = roll.below(5);
  const int64_t run = roll.size(100);
  const bool has_skips = type.code == STRIDA_INT && roll.coin();
  for (int64_t i = 0; i < length; ++i) {
    Bits label = size == 0 ? 0 : roll.below(size);
    if (style == 0) label = i * size / length;
    if (style == 1 && size > 0) label = i / run % size;
    if (style == 2 && !roll.one_in(20)) label = size / 2;
    if (size == 0 || (has_skips && roll.one_in(9))) label = roll.pick({~Bits{0}, lowest(type)});
    labels.values[i] = truncated(type, label);
  }
  return roll.coin() ? labels : readable(std::move(labels));
}

Case any_group_reduce(strida_reduction reduction, Tensor x, int64_t size, int32_t axis) {
  ReduceOptions options{.skipna = dice().coin()};
  if (dice().coin()) options = any_statistic_options(reduction, x);
  weigh_along(x.shape[wrapped_axis(axis, x.rank())], options);
  if (takes_weights(reduction) && dice().one_in(4)) {
    const bool needs_float = is_float(x.type) || reduction != STRIDA_SUM || options.weights;
    options.dtype =
        needs_float || dice().coin() ? dice().pick(kFloatTypes) : dice().pick(kIntegerTypes);
  }
  Tensor labels = generate_labels(x.shape[wrapped_axis(axis, x.rank())], size);
  x = holed_for({.skipna = options.skipna || reduction == STRIDA_COUNT}, std::move(x));
  return group_reduce(reduction, std::move(x), std::move(labels), size, axis, options);
}

Case any_group_reduce_case(int64_t most) {
  const strida_reduction reduction = dice().pick(kGroupReductions);
  const int rank = any_rank(1);
  const Ints shape = any_shape(rank, most);
  const auto longest = std::max_element(shape.begin(), shape.end()) - shape.begin();
  const auto axis = static_cast<int>(dice().coin() ? longest : dice().below(rank));
  const int64_t room = most / std::max<int64_t>(count_of(without(shape, axis)), 1);
  const int64_t size =
      dice().one_in(30) ? 0 : dice().size(std::clamp<int64_t>(room, 1, 2 * shape[axis] + 5));
  return any_group_reduce(reduction, readable(data_for(reduction, any_real_type(), shape)), size,
                          any_name(axis, rank));
}

}  // namespace conformance
