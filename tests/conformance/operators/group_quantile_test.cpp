#include "conformance/cases/group_reduce_cases.hpp"
#include "conformance/cases/quantile_cases.hpp"
#include "conformance/suite.hpp"

namespace conformance {
namespace {

// The groups have these lengths, and a few labels are negative. They are shuffled or in runs.
Tensor labels_with(const Ints& lengths) {
  Numbers sorted(3, -1);
  for (size_t group = 0; group < lengths.size(); ++group)
    sorted.insert(sorted.end(), lengths[group], static_cast<double>(group));
  Ints order = iota(std::ssize(sorted));
  if (!dice().one_in(4)) order = shuffled(order);
  Numbers labels;
  for (const int64_t place : order) labels.push_back(sorted[place]);
  return tensor_of(dice().pick({kI32, kI64}), {std::ssize(labels)}, labels);
}

// For slices that lie side by side along axis 0, or one after another along axis 1.
testing::AssertionResult serves(Type type, int64_t slices, const Ints& lengths, int32_t axis,
                                Data data) {
  Tensor labels = labels_with(lengths);
  Ints shape{slices, slices};
  shape[axis] = labels.shape[0];
  if (!worth_running(count_of(shape))) return testing::AssertionSuccess();
  return conforms(any_group_quantile(generate(type, shape, data), std::move(labels),
                                     std::ssize(lengths), any_q(dice().size(4)), axis));
}

TEST(GroupQuantile, RanksTheSlicesThatShareALabel) {
  const Tensor x = tensor_of(kF32, {7}, {1, 2, 100, 4, kNan, 8, 0});
  const Tensor labels = tensor_of(kI8, {7}, {0, 2, -1, 0, 2, 2, 0});
  EXPECT_TRUE(gives(group_quantile(x, labels, 3, {0.5}), {1, kNan, kNan}));
  EXPECT_TRUE(gives(group_quantile(x, labels, 3, {0.75, 0}, 0, {.skipna = true}),
                    {2.5, kNan, 6.5, 0, kNan, 2}));
  const Tensor where = tensor_of(kBool, {7}, {0, 1, 1, 1, 0, 1, 1});
  EXPECT_TRUE(gives(group_quantile(x, labels, 3, {0.5}, 0, {.where = where}), {2, kNan, 5}));
  const Tensor fives = filled(kI8, {7}, 5);
  EXPECT_TRUE(gives(group_quantile(fives, labels, 3, {0.5}), {5, kNan, 5}));
  EXPECT_TRUE(
      gives(group_quantile(fives, labels, 3, {0.5}, 0, {STRIDA_QUANTILE_LOWER}), {5, 127, 5}));
  EXPECT_TRUE(
      gives(group_quantile(filled(kF64, {0}, 0), filled(kU8, {0}, 0), 2, {0.5}), {kNan, kNan}));
}

TEST(GroupQuantile, OneGroupOfAllGivesTheQuantile) {
  for (int round = 0; round < 40; ++round) {
    const Tensor x = generate(any_real_type(), {dice().size(500), dice().size(9)}, any_data());
    const Numbers q = any_q(3);
    const QuantileOptions options{.method = round % kQuantileMethods, .keepdims = true};
    const Case call = group_quantile(x, filled(kU8, {x.shape[0]}, 0), 1, q, 0, options);
    EXPECT_EQ(oracle::group_quantile(x, filled(kU8, {x.shape[0]}, 0), 1, q, 0, options).values,
              oracle::quantile(x, q, AxisList{0}, options).values);
    ASSERT_TRUE(conforms(call));
  }
}

TEST(GroupQuantile, EveryTypeWithEveryShortLength) {
  for (const Type type : kRealTypes) {
    ASSERT_TRUE(serves(type, dice().size(3), shuffled(iota(140)), 0, any_data()));
    for (const int32_t axis : {0, 1})
      ASSERT_TRUE(serves(type, dice().between(6, 70), {0, 1, 4, 5, 8, 9, 17, 0, 65, 130}, axis,
                         any_data()));
  }
}

TEST(GroupQuantile, EveryKindOfDataInGroupsOfAllSizes) {
  for (int kind = 0; kind < kDataKinds; ++kind) {
    for (const int64_t slices : {1, 7}) {
      ASSERT_TRUE(serves(any_real_type(), slices, {127, 128, 3, 256, 257, 0, 769, 1025, 4097},
                         dice().coin() ? 0 : 1, static_cast<Data>(kind)));
    }
  }
}

// As the rows of a map of regions.
TEST(GroupQuantile, GroupsInRunsOfAnyLength) {
  for (const Type type : kRealTypes) {
    Numbers labels;
    while (labels.size() < 1500)
      labels.insert(labels.end(), dice().between(1, 30), static_cast<double>(dice().below(3)));
    const int64_t length = std::ssize(labels);
    if (!worth_running(9 * length)) continue;
    ASSERT_TRUE(conforms(any_group_quantile(generate(type, {9, length}, any_data()),
                                            tensor_of(kI32, {length}, labels), 3, any_q(3), 1)));
  }
}

TEST(GroupQuantile, ZerosTieAndTheEarlierComesFirst) {
  const int64_t giant = runs_large_cases() ? 140'000 : 4200;
  for (const int64_t slices : {1, 6}) {
    Tensor labels = labels_with({50, 1500, giant});
    Tensor x = generate(dice().pick(kFloatTypes), {labels.shape[0], slices}, Data::kZeros);
    for (Bits& bits : x.values) bits |= dice().one_in(3) ? 1 : 0;
    x = laid_out(x, {-slices, 1});
    ASSERT_TRUE(conforms(group_quantile(x, labels, 3, any_q(20), 0, {STRIDA_QUANTILE_LOWER})));
  }
}

TEST(GroupQuantile, GiantGroupsBesideSmallOnes) {
  if (!runs_large_cases()) GTEST_SKIP();
  for (const Data data : {Data::kSprinkled, any_data()}) {
    ASSERT_TRUE(serves(kF64, dice().size(2), {9, 150'000, 0, 65'536, 65'537}, 0, data));
    ASSERT_TRUE(serves(kF32, 37, {17'000, 20, 2000}, 0, data));
  }
  ASSERT_TRUE(serves(any_real_type(), 6, {5, 140'000}, 1, any_data()));
}

TEST(GroupQuantile, ShapesThatAreSharedOutAmongThreads) {
  if (!runs_large_cases()) GTEST_SKIP();
  for (const auto& [shape, size] : {std::pair{Ints{200'000, 1}, 100},
                                    {{200'000, 1}, 4000},
                                    {{50'000, 2}, 70'000},
                                    {{9000, 20}, 900},
                                    {{60, 5000}, 12}}) {
    for (const int32_t axis : {0, 1}) {
      const Tensor x =
          generate(dice().pick({kF32, kF64}), {shape[axis], shape[1 - axis]}, Data::kSprinkled);
      ASSERT_TRUE(
          conforms(any_group_quantile(x, generate_labels(shape[0], size), size, any_q(2), axis)));
    }
  }
}

TEST(GroupQuantile, ManyQ) {
  for (const int64_t slices : {1, 8}) {
    const Tensor labels = labels_with({3, 40, 0, 300});
    const Tensor x = generate(any_real_type(), {labels.shape[0], slices}, any_data());
    ASSERT_TRUE(conforms(any_group_quantile(x, labels, 4, any_q(35), 0)));
  }
}

TEST(GroupQuantile, AnyCall) {
  for (const auto& [count, most] : {std::pair{400, 60}, {300, 6000}}) {
    for (int round = 0; round < count; ++round) {
      if (!worth_running(most)) continue;
      ASSERT_TRUE(conforms(any_group_quantile_case(most)));
    }
  }
}

TEST(GroupQuantile, ABadLabelIsAnIndexErrorAndNothingIsWritten) {
  for (const Ints& shape : {Ints{9}, Ints{9, 0}, Ints{400, 10}, Ints{40'000}}) {
    for (const Type type : {kU8, kI32, kI64, kU64}) {
      if (!fits(count_of(shape))) continue;
      Case call = group_quantile(filled(kF32, shape, 1), filled(type, {shape[0]}, 6), 7, {0.5});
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

TEST(GroupQuantile, BadArgumentsAreRefused) {
  const Case call = group_quantile(filled(kI64, {3}, 1), filled(kI64, {3}, 0), 3, {0.5}, 0,
                                   {.method = STRIDA_QUANTILE_LOWER, .lone_q = true});
  const auto is_refused = [&](strida_status status, const char* word, auto spoil) {
    Staged staged(call);
    spoil(staged.arguments);
    return refuses(staged, status, word);
  };
  const int64_t two = 2;
  EXPECT_TRUE(is_refused(STRIDA_ERROR_VALUE, "q", [](auto& all) { all.q[0] = 1.5; }));
  EXPECT_TRUE(
      is_refused(STRIDA_ERROR_VALUE, "method", [](auto& all) { all.group_quantile.method = -1; }));
  EXPECT_TRUE(is_refused(STRIDA_ERROR_VALUE, "size", [](auto& all) { all.k = -1; }));
  EXPECT_TRUE(is_refused(STRIDA_ERROR_VALUE, "axis", [](auto& all) { all.axis = 1; }));
  EXPECT_TRUE(
      is_refused(STRIDA_ERROR_VALUE, "labels", [&](auto& all) { all.indices.shape = &two; }));
  EXPECT_TRUE(is_refused(STRIDA_ERROR_TYPE, "labels", [](auto& all) { all.indices.dtype = kF64; }));
  EXPECT_TRUE(is_refused(STRIDA_ERROR_VALUE, "overlaps x", [](auto& all) { all.out = all.x; }));
  EXPECT_TRUE(
      is_refused(STRIDA_ERROR_VALUE, "overlaps labels", [](auto& all) { all.out = all.indices; }));
}

}  // namespace
}  // namespace conformance
