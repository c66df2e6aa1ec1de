// The spreads against their contract. absent_test.cpp compares their bits in more shapes.
#include <numeric>

#include "conformance/cases/group_reduce_cases.hpp"
#include "conformance/cases/reduce_cases.hpp"
#include "conformance/suite.hpp"

namespace conformance {
namespace {

// By two passes in long double, which has the range for any square.
long double true_variance(const Numbers& values) {
  long double offset = 0;
  for (const double value : values) offset += static_cast<long double>(value) - values.back();
  const long double mean = offset / values.size();
  long double squares = 0;
  for (const double value : values)
    squares += std::pow(static_cast<long double>(value) - values.back() - mean, 2);
  return squares / values.size();
}

testing::AssertionResult is_accurate(strida_reduction reduction, Type type, const Numbers& values) {
  if (!fits(std::ssize(values))) return testing::AssertionSuccess();
  const Tensor x = tensor_of(type, {std::ssize(values)}, values);
  const long double variance = true_variance(numbers_of(x));
  const long double expected = reduction == STRIDA_STD ? std::sqrt(variance) : variance;
  const Case call = reduce(reduction, x);
  const double result = call.result()[0];
  if (std::abs(result - expected) <= (type == kF32 ? 1e-7 : 4e-15) * expected)
    return conforms(call);
  return testing::AssertionFailure()
         << values.size() << " elements give " << result << ", not " << expected;
}

Numbers noise(int64_t length, double mean, double spread) {
  Numbers values(length);
  for (double& value : values) value = mean + spread * (2 * dice().fraction() - 1);
  return values;
}

TEST(Moments, GiveTheCountTheMeanAndTheVariance) {
  const Tensor x = tensor_of(kF32, {3, 4}, {1, 2, 3, 6, 4, kNan, 8, kNan, kNan, 7, kNan, kNan});
  const Case skipping = moments(x, AxisList{1}, {.skipna = true, .ddof = 1});
  EXPECT_TRUE(gives(skipping, {4, 2, 1}, Role::kIndices));
  EXPECT_TRUE(gives(skipping, {3, 6, 7}, Role::kValues));
  EXPECT_TRUE(gives(skipping, {14.0F / 3, 8, kNan}));
  const Case keeping = moments(x, AxisList{1}, {.ddof = 0.5});
  EXPECT_TRUE(gives(keeping, {4, 4, 4}, Role::kIndices));
  EXPECT_TRUE(gives(keeping, {4, kNan, kNan}));
  EXPECT_TRUE(gives(moments(filled(kI8, {0, 2}, 0), AxisList{0}), {0, 0}, Role::kIndices));
}

TEST(Moments, AreAccurateWithALargeMeanAndAnOutlierFirst) {
  for (const Type type : {kF32, kF64}) {
    for (const int64_t length : {2, 9, 1024, 3000, 100'003}) {
      for (const double outlier : {0.0, 30.0, 1e4, -1e7}) {
        Numbers values = noise(length, 1e4, 1);
        values[0] += outlier;
        EXPECT_TRUE(is_accurate(STRIDA_VAR, type, values));
      }
    }
  }
  Numbers nearly_equal(5000, 0x1.fffffep23);
  nearly_equal[0] -= 1;
  EXPECT_TRUE(is_accurate(STRIDA_VAR, kF32, nearly_equal));
}

TEST(Moments, KeepTheDigitsOfFloat64HoweverLargeTheMeanIs) {
  for (const int64_t length : {100, 4096, 50'001}) {
    for (const double mean : {0.0, 300.0, 1e5, 1e8, 1e13, -1e15})
      EXPECT_TRUE(is_accurate(STRIDA_VAR, kF64, noise(length, mean, 1)));
  }
}

TEST(Moments, TakeTheDeviationsOfIntegersBeforeTheyAreRounded) {
  for (const auto& [type, first] : {std::pair{kI64, Bits{1'700'000'000'000'000'000}},
                                    {kI64, Bits{1} << 63},
                                    {kU64, ~Bits{0} - 5000}}) {
    for (const int64_t length : {100, 3000}) {
      Tensor times = filled(type, {length}, 0);
      std::iota(times.values.begin(), times.values.end(), first);
      const auto variance = static_cast<double>(length * length - 1) / 12;
      const Tensor labels = filled(kI8, {length}, 0);
      for (const Case& call :
           {reduce(STRIDA_VAR, times), group_reduce(STRIDA_VAR, times, labels, 1),
            pairs(Operator::kCov, times, times)}) {
        EXPECT_NEAR(call.result()[0], variance, 1e-13 * variance);
        EXPECT_TRUE(conforms(call));
      }
    }
  }
}

// Whatever lies under a weight of 0 counts for nothing, and the weights' scale for nothing either.
TEST(Moments, WithWeightsAreThoseOfRepeatedElements) {
  for (const int64_t length : {5, 3000}) {
    for (const double scale : {1.0, -0.25, 1e-300, 1e305}) {
      Numbers values = noise(length, 1e6, 1);
      Numbers weights(length);
      Numbers repeated;
      for (int64_t i = 0; i < length; ++i) {
        const int64_t times = i < length / 2 ? 0 : dice().between(1, 3);
        if (times == 0) values[i] = 9.97e36;
        weights[i] = scale * static_cast<double>(times);
        repeated.insert(repeated.end(), times, values[i]);
      }
      const Tensor x = tensor_of(kF64, {length}, values);
      const ReduceOptions options{.weights = tensor_of(kF64, {length}, weights)};
      const auto variance = static_cast<double>(true_variance(repeated));
      for (const Case& call :
           {reduce(STRIDA_VAR, x, {}, options),
            group_reduce(STRIDA_VAR, x, filled(kI8, {length}, 0), 1, 0, options)}) {
        EXPECT_NEAR(call.result()[0], variance, 1e-14 * variance);
        EXPECT_TRUE(conforms(call));
      }
    }
  }
}

TEST(Moments, TakeWeightsThatCancelInSomeLeaves) {
  Numbers values(2050);
  Numbers weights(2050, 1);
  for (int i = 0; i < 2048; ++i) {
    values[i] = i % 2;
    weights[i] = i % 2 == 0 ? -1 : 1;
  }
  // The weights sum to 2, and the weighted elements and their squares to 1024.
  EXPECT_TRUE(gives(reduce(STRIDA_VAR, tensor_of(kF64, {2050}, values), {},
                           {.weights = tensor_of(kF64, {2050}, weights)}),
                    {512 - 512 * 512}));
}

TEST(Moments, OfEqualElementsAreExact) {
  for (const int64_t length : {1, 7, 3001}) {
    for (const auto& [type, value] :
         {std::pair<Type, double>{kF32, 0.1F}, {kF32, 3e38F}, {kF64, 0.1}, {kF64, -1.7e308}}) {
      const Case call = moments(filled(type, {length, 2}, value), AxisList{0});
      EXPECT_TRUE(gives(call, {0, 0}));
      EXPECT_TRUE(gives(call, {value, value}, Role::kValues));
    }
  }
}

TEST(Moments, NothingLeavesTheRangeOnTheWay) {
  for (const int64_t length : {3, 1000, 5000}) {
    EXPECT_TRUE(is_accurate(STRIDA_STD, kF32, noise(length, 0, 3e38)));
    EXPECT_TRUE(is_accurate(STRIDA_STD, kF32, noise(length, 0, 1e-30)));
    EXPECT_TRUE(is_accurate(STRIDA_STD, kF64, noise(length, 0, 1.7e308)));
    EXPECT_TRUE(is_accurate(STRIDA_VAR, kF64, noise(length, 0, 1e154)));
    EXPECT_TRUE(is_accurate(STRIDA_STD, kF64, noise(length, 0, 1e-200)));
  }
  // The leaves are narrow, and only the gap between them is wide.
  Numbers steps(3000, -1.7e308);
  std::fill_n(steps.begin(), 1024, 1.7e308);
  EXPECT_TRUE(is_accurate(STRIDA_STD, kF64, steps));
  std::ranges::transform(steps, steps.begin(),
                         [](double step) { return std::copysign(1e-200, step); });
  EXPECT_TRUE(is_accurate(STRIDA_STD, kF64, steps));
  EXPECT_TRUE(is_accurate(STRIDA_STD, kF64, {1e-200, 3e-200}));
  EXPECT_TRUE(is_accurate(STRIDA_STD, kF64, {0, 1e-300, -1e-300}));
  // Only some of the results need a scale.
  Tensor mixed = generate(kF64, {40, 37}, Data::kNoise);
  mixed.values[100] = mixed.values[1000] = from_double(kF64, 1e200);
  for (const int32_t axis : {0, 1})
    EXPECT_TRUE(conforms(reduce(STRIDA_STD, mixed, AxisList{axis})));
}

TEST(Moments, AnInfinityIsTheMeanAndMakesTheVarianceNan) {
  for (const Type type : {kF32, kF64}) {
    for (const int64_t place : {0, 1, 2500}) {
      Tensor x = filled(type, {3000}, 1);
      x.values[place] = highest(type);
      EXPECT_TRUE(gives(moments(x), {kInf}, Role::kValues));
      EXPECT_TRUE(gives(reduce(STRIDA_STD, x), {kNan}));
      x.values[1500] = lowest(type);
      EXPECT_TRUE(gives(moments(x), {kNan}, Role::kValues));
    }
    EXPECT_TRUE(gives(reduce(STRIDA_VAR, filled(type, {1}, kInf)), {kNan}));
  }
}

TEST(Comoments, GiveBothMomentsAndTheCovarianceOfThePresentPairs) {
  const Tensor x = tensor_of(kF32, {2, 5}, {1, 2, 3, kNan, 9, 5, 5, 5, 5, 5});
  const Tensor y = tensor_of(kF16, {5}, {6, 4, 2, 7, kNan});
  const ReduceOptions options{.skipna = true, .ddof = 1};
  const Case all = pairs(Operator::kComoments, x, y, AxisList{1}, options);
  std::vector<Numbers> results;
  for (const Operand& result : all.operands) {
    if (result.after)
      results.push_back(numbers_of({.type = result.tensor.type, .values = *result.after}));
  }
  EXPECT_EQ(results,
            (std::vector<Numbers>{{3, 4}, {2, 5}, {4, 4.75}, {1, 0}, {4, 59.0F / 12}, {-2, 0}}));
  EXPECT_TRUE(conforms(all));
  EXPECT_TRUE(gives(pairs(Operator::kCov, y, x, AxisList{1}, options), {-2, 0}));
  EXPECT_TRUE(gives(pairs(Operator::kCorr, x, y, AxisList{1}, {.skipna = true}), {-1, kNan}));
  EXPECT_TRUE(gives(pairs(Operator::kCorr, x, y, AxisList{1}), {kNan, kNan}));
}

// The variance of a sum holds twice the covariance.
TEST(Comoments, AreAccurateAtAnyMeanAndScale) {
  for (const int64_t length : {3, 5000}) {
    for (const int power : {0, -600, 600}) {
      Numbers x = noise(length, 1e9, 1);
      Numbers y = noise(length, -1e7, 1);
      Numbers sums(length);
      for (int64_t i = 0; i < length; ++i) sums[i] = (x[i] - 1e9) + ((y[i] += x[i] - 1e9) + 1e7);
      const long double of_x = true_variance(x);
      const long double of_y = true_variance(y);
      const auto expected =
          static_cast<double>((true_variance(sums) - of_x - of_y) / 2 / std::sqrt(of_x * of_y));
      for (double& value : x) value = std::ldexp(value, power);
      const Tensor xs = tensor_of(kF64, {length}, x);
      const Case call = pairs(Operator::kCorr, xs, tensor_of(kF64, {length}, y));
      EXPECT_NEAR(call.result()[0], expected, 1e-14);
      EXPECT_TRUE(conforms(call));
      EXPECT_TRUE(gives(pairs(Operator::kCorr, xs, xs), {1}));
    }
  }
}

TEST(Comoments, AlongAndAcrossWithEitherInputBroadcast) {
  for (const Ints& shape : {Ints{70, 2100}, Ints{2100, 70}, Ints{500, 7}, Ints{9, 300}}) {
    for (const int32_t axis : {0, 1}) {
      for (int repeated = 0; repeated < 3 && worth_running(count_of(shape)); ++repeated) {
        Ints series = shape;
        series[1 - axis] = 1;
        const Type type = dice().pick({kF32, kF64});
        Tensor x = data_for(STRIDA_VAR, type, repeated == 1 ? series : shape);
        Tensor y = data_for(STRIDA_VAR, type, repeated == 2 ? series : shape);
        ASSERT_TRUE(conforms(
            any_pairs(dice().pick({Operator::kComoments, Operator::kCorr}), x, y, AxisList{axis})));
      }
    }
  }
}

TEST(Comoments, ShapesThatDoNotBroadcastAreRefused) {
  const Case call = pairs(Operator::kCov, filled(kF32, {2, 3}, 1), filled(kF32, {3}, 1));
  Staged staged(call);
  staged.arguments.values.shape = staged.arguments.x.shape;
  EXPECT_TRUE(refuses(staged, STRIDA_ERROR_VALUE, "broadcasts against"));
}

TEST(Moments, AnyCall) {
  for (const auto& [count, most] : {std::pair{400, 60}, {300, 4000}, {6, 300'000}}) {
    for (int round = 0; round < count; ++round) {
      if (!worth_running(most)) continue;
      ASSERT_TRUE(conforms(any_moments_case(most)));
    }
  }
}

TEST(Moments, ABadDdofAndResultsThatOverlapAreRefused) {
  const Case call = moments(filled(kF32, {2, 3}, 1), AxisList{0});
  for (const double ddof : {-1.0, kNan}) {
    Staged staged(call);
    staged.arguments.reduce.ddof = ddof;
    EXPECT_TRUE(refuses(staged, STRIDA_ERROR_VALUE, "ddof"));
  }
  Staged staged(call);
  staged.arguments.out = staged.arguments.values;
  EXPECT_TRUE(refuses(staged, STRIDA_ERROR_VALUE, "overlaps mean"));
}

}  // namespace
}  // namespace conformance
