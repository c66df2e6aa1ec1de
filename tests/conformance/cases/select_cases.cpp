// Builds and draws the cases of topk and kth_value.
#include "conformance/cases/select_cases.hpp"

#include <algorithm>
#include <utility>

#include "conformance/harness/any_case.hpp"
#include "conformance/harness/dice.hpp"
#include "conformance/harness/generate.hpp"

namespace conformance {
namespace {

TopkOptions any_options(const Tensor& x, int32_t axis) {
  TopkOptions options{dice().coin(), dice().one_in(3), {}, dice().one_in(3) ? kI32 : kI64};
  const int along = wrapped_axis(axis, x.rank());
  if (dice().one_in(4)) options.lengths = generate_lengths(without(x.shape, along), x.shape[along]);
  return options;
}

}  // namespace

Case topk(Tensor x, int64_t k, int32_t axis, const TopkOptions& options) {
  oracle::Selected out = oracle::topk(x, k, axis, options);
  Case call = start(Operator::kTopk, out.values,
                    " k " + std::to_string(k) + " axis " + std::to_string(axis) +
                        flag(options.smallest, "smallest") + flag(options.unsorted, "unsorted") +
                        flag(options.skipna, "skipna"));
  call.arguments.k = k;
  call.arguments.axis = axis;
  call.arguments.topk.smallest = options.smallest ? 1 : 0;
  call.arguments.topk.unsorted = options.unsorted ? 1 : 0;
  call.arguments.topk.skipna = options.skipna ? 1 : 0;
  if (dice().coin()) call.arguments.topk.index_dtype = options.index_type;
  call.arguments.has_option_tensor = options.lengths.has_value();
  call.operands.push_back({Role::kX, std::move(x)});
  if (options.lengths) call.operands.push_back({Role::kOption, *options.lengths});
  add_extra(call, Extra::kWhere, options.where);
  add_extra(call, Extra::kBitmask, options.bitmask);
  add_result(call, Role::kIndices, std::move(out.indices));
  add_result(call, Role::kOut, std::move(out.values));
  return call;
}

Case kth_value(Tensor x, int64_t k, int32_t axis, const KthValueOptions& options) {
  Tensor out = oracle::kth_value(x, k, axis, options);
  Case call = start(Operator::kKthValue, out,
                    " k " + std::to_string(k) + " axis " + std::to_string(axis) +
                        flag(options.largest, "largest") + flag(options.keepdims, "keepdims"));
  call.arguments.k = k;
  call.arguments.axis = axis;
  call.arguments.kth_value.largest = options.largest ? 1 : 0;
  call.arguments.kth_value.keepdims = options.keepdims ? 1 : 0;
  call.operands.push_back({Role::kX, std::move(x)});
  add_result(call, Role::kOut, std::move(out));
  return call;
}

Case any_topk(Tensor x, int64_t k, int32_t axis) {
  const TopkOptions options = any_options(x, axis);
  return topk(std::move(x), k, axis, options);
}

Case any_filtered_topk(Tensor x, int64_t k, int32_t axis) {
  TopkOptions options = any_options(x, axis);
  const bool is_last = wrapped_axis(axis, x.rank()) == x.rank() - 1;
  options.skipna = dice().one_in(3);
  if (is_last && dice().one_in(3)) options.bitmask = generate_bitmask(x.shape);
  const bool has_filter = options.bitmask || (options.skipna && is_float(x.type));
  if (!has_filter || dice().coin()) options.where = generate_where(x.shape);
  return topk(std::move(x), k, axis, options);
}

Case any_kth_value(Tensor x, int64_t k, int32_t axis) {
  return kth_value(std::move(x), k, axis, {dice().coin(), dice().coin()});
}

Case any_selection_case(Operator op, int64_t most) {
  const int rank = any_rank(1);
  Ints shape = any_shape(rank, most);
  const auto longest = std::max_element(shape.begin(), shape.end()) - shape.begin();
  const auto axis = static_cast<int>(dice().coin() ? longest : dice().below(rank));
  if (op == Operator::kKthValue && shape[axis] == 0) shape[axis] = 1;
  const int64_t k = dice().coin() ? dice().size(shape[axis]) : dice().between(1, shape[axis] + 2);
  Tensor x = readable(generate(any_real_type(), shape, any_data()));
  if (op == Operator::kKthValue) return any_kth_value(std::move(x), k, any_name(axis, rank));
  return (dice().one_in(3) ? any_filtered_topk : any_topk)(std::move(x), dice().one_in(30) ? 0 : k,
                                                           any_name(axis, rank));
}

}  // namespace conformance
