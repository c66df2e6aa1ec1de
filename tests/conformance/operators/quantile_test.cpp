#include <cfloat>

#include "conformance/cases/quantile_cases.hpp"
#include "conformance/suite.hpp"

namespace conformance {
namespace {

// Runs a few quantiles of a dense tensor, with any options.
testing::AssertionResult serves(Type type, const Ints& shape, Data data, const Axes& axes,
                                int64_t q_count = 0) {
  if (!worth_running(count_of(shape))) return testing::AssertionSuccess();
  const Numbers q = any_q(q_count > 0 ? q_count : dice().size(5));
  return conforms(any_quantile(generate(type, shape, data), q, axes));
}

// The same for slices that lie one after another, or side by side.
testing::AssertionResult serves_slices(Type type, int64_t slices, int64_t length, Data data,
                                       int64_t q_count = 0) {
  if (dice().coin()) return serves(type, {slices, length}, data, AxisList{1}, q_count);
  return serves(type, {length, slices}, data, AxisList{0}, q_count);
}

// The answers are numpy.quantile's.
TEST(Quantile, EachMethodTakesItsRanks) {
  const Tensor x = tensor_of(kI32, {5}, {50, 10, 80, 20, 30});
  const Numbers q{0.875, 0, 0.125, 0.375, 0.5, 1, 0.3125};
  const auto with = [&](int32_t method) { return quantile(x, q, {}, {.method = method}); };
  EXPECT_TRUE(gives(with(STRIDA_QUANTILE_LINEAR), {65, 10, 15, 25, 30, 80, 22.5}));
  EXPECT_TRUE(gives(with(STRIDA_QUANTILE_LOWER), {50, 10, 10, 20, 30, 80, 20}));
  EXPECT_TRUE(gives(with(STRIDA_QUANTILE_HIGHER), {80, 10, 20, 30, 30, 80, 30}));
  EXPECT_TRUE(gives(with(STRIDA_QUANTILE_NEAREST), {80, 10, 10, 30, 30, 80, 20}));
  EXPECT_TRUE(gives(with(STRIDA_QUANTILE_MIDPOINT), {65, 10, 15, 25, 30, 80, 25}));
  EXPECT_EQ(with(STRIDA_QUANTILE_MIDPOINT).planned_type, kF64);
  EXPECT_EQ(with(STRIDA_QUANTILE_NEAREST).planned_type, kI32);
}

// So are these.
TEST(Quantile, TheMethodsOfHyndmanAndFan) {
  const Tensor x = tensor_of(kI32, {4}, {480, 0, 96, 192});
  const Numbers q{0, 0.125, 0.375, 0.5, 0.625, 0.9375, 1};
  const auto with = [&](int32_t method) { return quantile(x, q, {}, {.method = method}); };
  EXPECT_TRUE(gives(with(STRIDA_QUANTILE_INVERTED_CDF), {0, 0, 96, 96, 192, 480, 480}));
  EXPECT_TRUE(gives(with(STRIDA_QUANTILE_AVERAGED_INVERTED_CDF), {0, 0, 96, 144, 192, 480, 480}));
  EXPECT_TRUE(gives(with(STRIDA_QUANTILE_CLOSEST_OBSERVATION), {0, 0, 96, 96, 96, 480, 480}));
  EXPECT_TRUE(
      gives(with(STRIDA_QUANTILE_INTERPOLATED_INVERTED_CDF), {0, 0, 48, 96, 144, 408, 480}));
  EXPECT_TRUE(gives(with(STRIDA_QUANTILE_HAZEN), {0, 0, 96, 144, 192, 480, 480}));
  EXPECT_TRUE(gives(with(STRIDA_QUANTILE_WEIBULL), {0, 0, 84, 144, 228, 480, 480}));
  EXPECT_TRUE(gives(with(STRIDA_QUANTILE_MEDIAN_UNBIASED),
                    {0, 0, 92.00000000000001, 144, 204.00000000000009, 480, 480}));
  EXPECT_TRUE(gives(with(STRIDA_QUANTILE_NORMAL_UNBIASED), {0, 0, 93, 144, 201, 480, 480}));
  EXPECT_EQ(with(STRIDA_QUANTILE_CLOSEST_OBSERVATION).planned_type, kI32);
  EXPECT_EQ(with(STRIDA_QUANTILE_AVERAGED_INVERTED_CDF).planned_type, kF64);
}

TEST(Quantile, RanksAreComputedInFloat64) {
  const Ints places = iota(101);
  const Tensor x = tensor_of(kF32, {101}, Numbers(places.begin(), places.end()));
  EXPECT_TRUE(gives(quantile(x, {0.29}, {}, {.method = STRIDA_QUANTILE_LOWER}), {28}));
  EXPECT_TRUE(gives(quantile(x, {0.07}, {}, {.method = STRIDA_QUANTILE_HIGHER}), {8}));
}

TEST(Quantile, InfinitiesWinAndNothingOverflows) {
  const Tensor x =
      tensor_of(kF64, {6, 2},
                {1, kInf, -kInf, 1, kInf, kInf, kInf, -kInf, -DBL_MAX, DBL_MAX, DBL_MAX, DBL_MAX});
  EXPECT_TRUE(gives(quantile(x, {0.5}, AxisList{1}), {kInf, -kInf, kInf, kNan, 0, DBL_MAX}));
  EXPECT_TRUE(gives(quantile(x, {0}, AxisList{1}), {1, -kInf, kInf, -kInf, -DBL_MAX, DBL_MAX}));
  EXPECT_TRUE(gives(quantile(tensor_of(kF64, {2}, {DBL_MAX, -DBL_MAX}), {0.5}), {0}));
  EXPECT_TRUE(gives(quantile(tensor_of(kI8, {2}, {127, -128}), {0.5}), {-0.5}));
}

TEST(Quantile, LargeIntegersAreRankedExactly) {
  Tensor x = filled(kI64, {3}, 0);
  x.values = {(Bits{1} << 62) + 2, Bits{1} << 62, (Bits{1} << 62) + 1};
  const Case call = quantile(x, {0.5}, {}, {.method = STRIDA_QUANTILE_LOWER});
  EXPECT_EQ(call.operands.back().after, Values{x.values[2]});
  EXPECT_TRUE(conforms(call));
}

TEST(Quantile, EachSliceHasItsOwnCount) {
  const Tensor x = tensor_of(kF32, {3, 3}, {1, kNan, 4, kNan, kNan, kNan, 3, 9, 5});
  const Tensor where = tensor_of(kBool, {3}, {1, 0, 1});
  EXPECT_TRUE(gives(quantile(x, {0.5}, AxisList{1}), {kNan, kNan, 5}));
  EXPECT_TRUE(gives(quantile(x, {0.5}, AxisList{1}, {.skipna = true}), {2.5, kNan, 5}));
  EXPECT_TRUE(gives(quantile(x, {0.5}, AxisList{1}, {.where = where}), {2.5, kNan, 4}));
}

TEST(Quantile, NothingPresentGivesNanOrTheHighestInteger) {
  const Tensor none = filled(kBool, {}, 0);
  for (const Ints& shape : {Ints{0}, Ints{7}, Ints{3000}}) {
    const Tensor x = filled(kI16, shape, 3);
    EXPECT_TRUE(gives(quantile(x, {0.5}, {}, {.where = none}), {kNan}));
    EXPECT_TRUE(gives(quantile(x, {0.5}, {}, {STRIDA_QUANTILE_LOWER, false, none}), {32767}));
  }
}

TEST(Quantile, ZerosTieAndTheEarlierComesFirst) {
  for (const Type type : kFloatTypes) {
    const Tensor x = tensor_of(type, {5}, {0.0, -0.0, -1, -0.0, 0.0});
    EXPECT_TRUE(gives(quantile(x, {0.25, 0.5, 0.75, 1, 0.625}), {0.0, -0.0, -0.0, 0.0, 0.0}));
  }
  for (const Ints& shape : {Ints{9, 40, 7}, Ints{70, 2, 50}, Ints{401, 1, 400}}) {
    if (!fits(count_of(shape))) continue;
    Tensor x = generate(dice().pick(kFloatTypes), shape, Data::kZeros);
    for (Bits& bits : x.values) bits |= dice().one_in(3) ? 1 : 0;
    x = laid_out(x, permuted_strides(shape, {2, 1, 0}));
    ASSERT_TRUE(
        conforms(quantile(x, any_q(30), AxisList{2, 0}, {.method = STRIDA_QUANTILE_LOWER})));
  }
}

TEST(Quantile, EveryShortLength) {
  for (int64_t length = 0; length <= 300; length += length < 70 ? 1 : dice().between(1, 16)) {
    ASSERT_TRUE(serves_slices(any_real_type(), dice().size(150), length, any_data()));
  }
}

TEST(Quantile, EveryTypeAndKindOfData) {
  for (const Type type : kRealTypes) {
    for (int kind = 0; kind < kDataKinds; ++kind) {
      const auto data = static_cast<Data>(kind);
      ASSERT_TRUE(serves_slices(type, dice().between(6, 80), dice().size(60), data));
      ASSERT_TRUE(serves_slices(type, dice().size(3), dice().between(100, 3000), data));
    }
    ASSERT_TRUE(serves_slices(type, dice().between(6, 70), dice().between(128, 800), any_data()));
  }
}

TEST(Quantile, AnyAxesAndLayout) {
  for (int round = 0; round < 400; ++round) {
    const int64_t most = dice().size(10'000);
    if (!worth_running(most)) continue;
    ASSERT_TRUE(conforms(any_quantile_case(most)));
  }
}

TEST(Quantile, ShapesThatAreSharedOutAmongThreads) {
  if (!runs_large_cases()) GTEST_SKIP();
  for (const Ints& shape : {Ints{30'011, 3}, Ints{3001, 25}, Ints{131, 730}, Ints{37, 1024},
                            Ints{19, 5000}, Ints{17, 33'000}, Ints{3, 140'000}}) {
    ASSERT_TRUE(serves(kF32, shape, Data::kSprinkled, AxisList{1}));
    ASSERT_TRUE(serves(any_real_type(), {shape[1], shape[0]}, any_data(), AxisList{0}));
  }
}

TEST(Quantile, LoneLongSlicesOfEveryKindOfData) {
  if (!runs_large_cases()) GTEST_SKIP();
  for (int kind = 0; kind < kDataKinds; ++kind) {
    const auto data = static_cast<Data>(kind);
    ASSERT_TRUE(serves(kF64, {dice().between(66'000, 90'000)}, data, {}));
    if (!worth_running(140'000)) continue;
    const Tensor x = readable(generate(any_real_type(), {5, 9000, 3}, data));
    ASSERT_TRUE(conforms(any_quantile(x, any_q(dice().size(40)), {})));
  }
}

TEST(Quantile, ThousandsOfQ) {
  if (!runs_large_cases()) GTEST_SKIP();
  for (const Ints& shape : {Ints{9, 20}, Ints{2, 3000}, Ints{1, 140'000}}) {
    ASSERT_TRUE(serves_slices(kF32, shape[0], shape[1], Data::kNoise, 4100));
    ASSERT_TRUE(serves_slices(any_real_type(), shape[0], shape[1], any_data(), 700));
  }
}

// These are sorted whole, on a GPU from 2049 q on.
TEST(Quantile, VeryManyQOfLongSlices) {
  const int64_t length = runs_large_cases() ? 140'000 : 2500;
  for (const Data data : {Data::kZeros, Data::kSprinkled, Data::kMostlyHighest, Data::kAnyBits}) {
    for (const Type type : {dice().pick({kF16, kF32, kF64}), dice().pick({kBool, kI32, kU64})}) {
      const Ints shape{length / 50, dice().size(3), 50};
      const Tensor x = laid_out(generate(type, shape, data), permuted_strides(shape, {2, 1, 0}));
      ASSERT_TRUE(conforms(any_quantile(x, any_q(2100), AxisList{0, 2})));
    }
  }
}

// More lies near the ranks than the CPU can keep, so it counts in bins first.
TEST(Quantile, ManyQOfAVeryLongSlice) {
  if (!runs_large_cases()) GTEST_SKIP();
  ASSERT_TRUE(serves(kF64, {1'300'000}, Data::kNoise, {}, 300));
  ASSERT_TRUE(serves(kI64, {140'000, 8}, Data::kClustered, AxisList{0}, 60));
}

TEST(Quantile, BadArgumentsAreRefused) {
  const Case call = quantile(filled(kF32, {2, 3}, 1), {0.25, 0.5}, AxisList{1});
  const auto refuses_with = [&](const auto& change, const char* word) {
    Staged staged(call);
    change(staged.arguments);
    return refuses(staged, STRIDA_ERROR_VALUE, word);
  };
  for (const double q : {-1e-300, 1 + DBL_EPSILON, kNan, kInf})
    EXPECT_TRUE(refuses_with([=](Arguments& given) { given.q[1] = q; }, "q[1]"));
  EXPECT_TRUE(refuses_with([](Arguments& given) { given.q_count = -2; }, "count"));
  EXPECT_TRUE(refuses_with([](Arguments& given) { given.q = Numbers(); }, "null"));
  EXPECT_TRUE(refuses_with([](Arguments& given) { given.quantile.method = 13; }, "method"));
  EXPECT_TRUE(refuses_with([](Arguments& given) { given.quantile.reserved = 1; }, "reserved"));

  const Case empty = quantile(filled(kF32, {2, 0}, 1), {0.5}, AxisList{1}, {.skipna = true});
  Staged without_options(empty);
  without_options.arguments.quantile.skipna = 0;
  EXPECT_TRUE(refuses(without_options, STRIDA_ERROR_VALUE, "empty axis"));

  const Case full_rank = quantile(filled(kF32, Ints(8, 1), 1), {0.5}, AxisList{}, {.lone_q = true});
  Staged with_list(full_rank);
  with_list.arguments.q_count = 1;
  EXPECT_TRUE(refuses(with_list, STRIDA_ERROR_VALUE, "rank"));
}

}  // namespace
}  // namespace conformance
