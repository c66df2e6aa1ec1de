// Inputs whose bytes are in the other order.
#include "conformance/cases/reduce_cases.hpp"
#include "conformance/suite.hpp"

namespace conformance {
namespace {

TEST(ByteOrder, AViewGivesTheBitsOfItsDenseCopy) {
  for (int round = 0; round < 600; ++round) {
    const strida_reduction reduction = dice().pick(kStatistics);
    const int rank = any_rank(0);
    const Ints shape = any_shape(rank, round % 60 == 0 ? 200'000 : 3000);
    if (gives_position(reduction) || !worth_running(count_of(shape))) continue;
    const Ints order = shuffled(iota(rank));
    const Tensor copy =
        laid_out(data_for(reduction, any_real_type(), shape), permuted_strides(shape, order));
    if (copy.type.bits == 8) continue;
    const Axes axes = any_axes(rank);
    Case call = dice().coin() && count_of(shape) > 0 ? reduce(reduction, copy, axes)
                                                     : any_statistic(reduction, copy, axes);

    Tensor& view = call.operand(Role::kX).tensor;
    Ints padded = shape;
    for (int64_t& extent : padded) extent += dice().below(2);
    view.strides = permuted_strides(padded, order);
    for (int64_t& stride : view.strides) stride = dice().one_in(4) ? -stride : stride;
    for (Bits& bits : view.values) bits = __builtin_bswap64(bits) >> (64 - view.type.bits);
    call.arguments.reduce.byte_swapped = 1;
    ASSERT_TRUE(conforms(call));
  }
}

TEST(ByteOrder, PositionsPairsAndSingleBytesRefuseIt) {
  const Tensor x = filled(kF32, {3}, 1);
  for (const Case& call : {reduce(STRIDA_ARGMAX, x), pairs(Operator::kCov, x, x),
                           reduce(STRIDA_SUM, filled(kI8, {3}, 1))}) {
    Staged staged(call);
    staged.arguments.reduce.byte_swapped = 1;
    EXPECT_TRUE(refuses(staged, STRIDA_ERROR_VALUE, "byte_swapped"));
  }
}

}  // namespace
}  // namespace conformance
