// Valid cases with everything drawn at random: rank, shape, layout, type, options and data.
#pragma once

#include "conformance/harness/case.hpp"

namespace conformance {

// No tensor has many more than `most` elements.
Case any_case(Operator op, int64_t most);

// Its branches, each in its family's file.
Case any_reduce_case(int64_t most);
Case any_moments_case(int64_t most);
Case any_pairs_case(Operator op, int64_t most);
Case any_moving_case(Operator op, int64_t most);
Case any_group_reduce_case(int64_t most);
Case any_selection_case(Operator op, int64_t most);
Case any_topk_update_case(int64_t most);
Case any_quantile_case(int64_t most);
Case any_group_quantile_case(int64_t most);
Case any_token_case(Operator op, int64_t most);

int any_rank(int least);

// Draw only what the arguments leave open.
Case any_reduce(strida_reduction reduction, Tensor x, const Axes& axes);
Case any_topk(Tensor x, int64_t k, int32_t axis);
Case any_kth_value(Tensor x, int64_t k, int32_t axis);
// `lengths` has an entry for each axis of x: its index's length, or kWhole.
inline constexpr int64_t kWhole = -1;
Case any_mesh(Operator op, Tensor x, const Ints& lengths, bool batched);
// With `dense`, the tensors are row-major.
Case any_list(Operator op, const std::vector<Ints>& shapes, bool dense = false);

// Data on which the reduction shows its order of operations, or else any data.
Tensor data_for(strida_reduction reduction, Type type, const Ints& shape);
// The real types that mesh_add takes as values for an x of this type.
std::vector<Type> types_held_by(Type type);

// Any type, but most often a float type.
Type any_real_type();
// Any type that the operator takes.
Type any_type_for(Operator op);

}  // namespace conformance
