// Methods that only rows or results far larger than the cache call for.

#include "conformance/suite.hpp"

namespace conformance {
namespace {

TEST(Large, TheMiddleOfALongRow) {
  for (int kind = 0; kind < kDataKinds; ++kind) {
    const int64_t length = dice().between(200'000, kind % 6 == 0 ? 1'500'000 : 400'000);
    if (!worth_running(length)) continue;
    Tensor x = generate(any_real_type(), {length}, static_cast<Data>(kind));
    if (dice().one_in(3)) x = writable(std::move(x));
    ASSERT_TRUE(conforms(any_kth_value(x, dice().between(length / 4, length * 3 / 4), 0)));
  }
}

// Equal elements with other bits: the k-th must be the very one that the order of ties gives.
TEST(Large, TheKthOfManyZerosNansOrTrues) {
  for (const Type type : {kE4M3, kF16, kF32, kF64, kBool}) {
    for (const Data data : {Data::kZeros, Data::kMostlyNan, Data::kSpecial, Data::kAnyBits}) {
      const Ints shape{dice().size(3), dice().between(17'000, 90'000)};
      if (!worth_running(count_of(shape))) continue;
      Tensor x = generate(type, shape, data);
      if (dice().one_in(3)) x = laid_out(x, {-shape[1], 1});
      for (const int64_t k : {dice().between(400, shape[1]), shape[1] - dice().below(20)}) {
        ASSERT_TRUE(conforms(any_kth_value(x, k, 1)));
      }
    }
  }
}

// Rows from memory are read in another way than rows from a cache.
TEST(Large, SumsOfRowsBeyondTheCache) {
  for (const auto& [type, length] : {std::pair{kF32, 3563}, {kF32, 300}, {kF64, 1537}}) {
    const Ints shape{(37 << 20) / size_of(type) / length, length};
    if (!worth_running(count_of(shape))) continue;
    ASSERT_TRUE(conforms(reduce(STRIDA_SUM, generate(type, shape, Data::kNoise), AxisList{1})));
  }
}

TEST(Large, MeshRunsThatBypassTheCache) {
  for (const Operator op : {Operator::kMeshTake, Operator::kMeshSet}) {
    const Type type = dice().pick({kF32, kI64});
    const int64_t run = dice().between(130, 3000);
    const int64_t rows = (17 << 20) / size_of(type) / run;
    if (!worth_running(rows * run)) continue;
    const Mesh mesh{{{0, generate_positions({rows}, rows, true)}}, false, true, 5};
    const Tensor x = generate(type, {rows, run}, Data::kAnyBits);
    Case call = op == Operator::kMeshTake
                    ? mesh_take(x, mesh)
                    : mesh_set(x, mesh, generate(type, x.shape, Data::kAnyBits));
    for (Operand& operand : call.operands) {
      if (operand.role == Role::kOut) operand.tensor.strides = x.strides;
    }
    ASSERT_TRUE(conforms(call));
  }
}

TEST(Large, ListsThatBypassTheCache) {
  if (!worth_running(3'000'000)) GTEST_SKIP();
  const Tensors list{generate(kF64, {1'000'003}, Data::kAnyBits),
                     laid_out(generate(kF64, {701, 1009}, Data::kNoise), {1, 701}),
                     generate(kF16, {3}, Data::kNoise),
                     laid_out(generate(kF32, {903, 1001}, Data::kSprinkled), {1013, 1})};
  Case packing = flatten(list, STRIDA_ORDER_C, kF64);
  Tensor& flat = packing.operand(Role::kOut).tensor;
  flat.strides = {1};
  ASSERT_TRUE(conforms(packing));
  ASSERT_TRUE(conforms(unflatten(generate(kF32, flat.shape, Data::kAnyBits), list)));
}

}  // namespace
}  // namespace conformance
