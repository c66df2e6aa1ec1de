#include "conformance/cases/complex_cases.hpp"
#include "conformance/cases/group_reduce_cases.hpp"
#include "conformance/cases/reduce_cases.hpp"
#include "conformance/suite.hpp"

namespace conformance {
namespace {

testing::AssertionResult dense_conforms(strida_reduction reduction, Type type, const Ints& shape,
                                        int64_t size, int32_t axis) {
  if (!worth_running(std::max(count_of(shape), count_of(without(shape, axis)) * size)))
    return testing::AssertionSuccess();
  return conforms(any_group_reduce(reduction, data_for(reduction, type, shape), size, axis));
}

TEST(GroupReduce, JoinsTheSlicesThatShareALabel) {
  const Tensor x = tensor_of(kF32, {6}, {1, 2, 100, 4, kNan, 8});
  const Tensor labels = tensor_of(kI8, {6}, {0, 2, -1, 0, 2, 2});
  const auto groups = [&](strida_reduction reduction, bool skipna) {
    return group_reduce(reduction, x, labels, 3, 0, {.skipna = skipna});
  };
  EXPECT_TRUE(gives(groups(STRIDA_SUM, false), {5, 0, kNan}));
  EXPECT_TRUE(gives(groups(STRIDA_SUM, true), {5, 0, 10}));
  EXPECT_TRUE(gives(groups(STRIDA_MEAN, true), {2.5, kNan, 5}));
  EXPECT_TRUE(gives(groups(STRIDA_COUNT, false), {2, 0, 2}));
  EXPECT_TRUE(gives(groups(STRIDA_MIN, true), {1, kNan, 2}));
  EXPECT_TRUE(gives(groups(STRIDA_MAX, false), {4, kNan, kNan}));
  EXPECT_TRUE(gives(groups(STRIDA_VAR, true), {2.25, kNan, 9}));
  EXPECT_TRUE(gives(group_reduce(STRIDA_STD, x, labels, 3, 0, {.ddof = 1.5}), {3, kNan, kNan}));
  const ReduceOptions weighed{.where = tensor_of(kBool, {6}, {1, 1, 1, 1, 0, 1}),
                              .weights = tensor_of(kU8, {6}, {2, 1, 9, 1, 9, 2})};
  EXPECT_TRUE(gives(group_reduce(STRIDA_MEAN, x, labels, 3, 0, weighed), {2, kNan, 6}));
  EXPECT_TRUE(gives(group_reduce(STRIDA_VAR, x, labels, 3, 0, weighed), {2, kNan, 8}));
  EXPECT_TRUE(gives(group_reduce(STRIDA_MIN, filled(kI8, {6}, 5), labels, 3), {5, 127, 5}));
}

TEST(GroupReduce, EveryReductionAndTypeOnEveryKindOfAxis) {
  for (const strida_reduction reduction : kGroupReductions) {
    for (const Type type : kRealTypes) {
      ASSERT_TRUE(dense_conforms(reduction, type, {3100}, dice().size(200), 0));
      for (const Ints& shape : {Ints{1100, 3}, Ints{50, 77}}) {
        ASSERT_TRUE(dense_conforms(reduction, type, shape, dice().size(20), 0));
        ASSERT_TRUE(dense_conforms(reduction, type, {shape[1], shape[0]}, dice().size(20), 1));
      }
    }
  }
}

TEST(GroupReduce, FewAndManyGroupsThatThreadsShare) {
  for (const auto& [shape, size] : {std::pair{Ints{300'000}, 5},
                                    {{300'000}, 700},
                                    {{200'000}, 150'000},
                                    {{60'000, 5}, 12},
                                    {{9000, 20}, 9000},
                                    {{60, 5000}, 12},
                                    {{2100, 130}, 3}}) {
    for (const strida_reduction reduction :
         std::array<strida_reduction, 3>{STRIDA_MEAN, STRIDA_STD, dice().pick(kGroupReductions)})
      ASSERT_TRUE(dense_conforms(reduction, dice().pick({kF32, kF64}), shape, size, 0));
  }
}

TEST(GroupReduce, EveryReductionInATableThatOutgrowsTheCache) {
  for (const strida_reduction reduction : kGroupReductions) {
    for (const Type type : {kF32, kF64, kI64})
      ASSERT_TRUE(dense_conforms(reduction, type, {dice().between(9000, 9999)}, 140'000, 0));
  }
}

TEST(GroupReduce, AnyCall) {
  for (const auto& [count, most] : {std::pair{600, 60}, {400, 6000}, {10, 300'000}}) {
    for (int round = 0; round < count; ++round) {
      if (!worth_running(most)) continue;
      ASSERT_TRUE(conforms(any_group_reduce_case(most)));
    }
  }
}

TEST(GroupReduce, ALongGroupDoesNotDrift) {
  constexpr int64_t kLength = 1 << 19;
  if (!fits(kLength)) return;
  for (const Type type : {kF32, kF64}) {
    const Tensor x = filled(type, {kLength}, 0.1);
    for (const int64_t size : {1, 40'000}) {
      const Case call = group_reduce(STRIDA_MEAN, x, filled(kU8, {kLength}, 0), size);
      EXPECT_EQ(call.result()[0], to_double(type, x.values[0]));
      EXPECT_TRUE(conforms(call));
    }
  }
}

TEST(GroupReduce, AddsComplexNumbersPartByPart) {
  for (int round = 0; round < 60; ++round) {
    const int rank = dice().pick({1, 2, 3, STRIDA_MAX_RANK});
    const Ints shape = any_shape(rank, 2000);
    if (!worth_running(10 * count_of(shape))) continue;
    const auto axis = static_cast<int32_t>(dice().below(rank));
    const Tensor x =
        with_holes(complex_tensor(dice().pick({kF32, kF64}), shape, readable_strides(shape)));
    const bool skipna = dice().coin();
    Case call = as_complex(
        group_reduce(dice().pick({STRIDA_SUM, STRIDA_MEAN}), skipna ? with_shared_nans(x) : x,
                     generate_labels(shape[axis], 5), 5, axis, {.skipna = skipna}),
        {Role::kX, Role::kOut});
    call.operand(Role::kX).tensor = x;
    call.operand(Role::kOut).tensor.strides =
        strides_of_parts(writable_strides(call.planned_shape));
    ASSERT_TRUE(conforms(call));
  }
}

TEST(GroupReduce, ABadLabelIsAnIndexErrorAndNothingIsWritten) {
  for (const Ints& shape : {Ints{9}, Ints{9, 0}, Ints{40, 5000}, Ints{200'000}}) {
    for (const Type type : {kU8, kI32, kI64, kU64}) {
      if (!fits(count_of(shape))) continue;
      Case call = group_reduce(STRIDA_SUM, filled(kF32, shape, 1), filled(type, {shape[0]}, 6), 7);
      const int64_t position = dice().below(shape[0]);
      const Bits label = dice().coin() ? 7 : highest(type);
      call.operand(Role::kIndices).tensor.values[position] = label;
      const Staged staged(call);
      const strida_context context = backend::context();
      ASSERT_TRUE(
          refused(finish(staged.arguments.run(&context)), STRIDA_ERROR_INDEX,
                  {"labels", std::to_string(label), "position " + std::to_string(position)}));
      ASSERT_TRUE(staged.is_untouched());
    }
  }
}

TEST(GroupReduce, BadArgumentsAreRefused) {
  const Case call = group_reduce(STRIDA_MAX, filled(kI64, {3, 2}, 1), filled(kI64, {3}, 0), 3);
  const auto is_refused = [&](strida_status status, const char* word, auto spoil) {
    Staged staged(call);
    spoil(staged.arguments);
    return refuses(staged, status, word);
  };
  EXPECT_TRUE(
      is_refused(STRIDA_ERROR_VALUE, "prod", [](auto& all) { all.reduction = STRIDA_PROD; }));
  EXPECT_TRUE(is_refused(STRIDA_ERROR_VALUE, "size", [](auto& all) { all.k = -1; }));
  EXPECT_TRUE(is_refused(STRIDA_ERROR_VALUE, "axis", [](auto& all) { all.axis = 2; }));
  EXPECT_TRUE(is_refused(STRIDA_ERROR_VALUE, "labels", [](auto& all) { all.axis = 1; }));
  EXPECT_TRUE(is_refused(STRIDA_ERROR_TYPE, "labels", [](auto& all) { all.indices.dtype = kF64; }));
  EXPECT_TRUE(is_refused(STRIDA_ERROR_TYPE, "dtype", [](auto& all) { all.group.dtype = kF64; }));
  EXPECT_TRUE(is_refused(STRIDA_ERROR_VALUE, "overlaps x", [](auto& all) { all.out = all.x; }));
}

}  // namespace
}  // namespace conformance
