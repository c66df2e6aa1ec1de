// moving and moving_quantile.

#include <cfloat>

#include "conformance/cases/moving_cases.hpp"
#include "conformance/oracle/statistics.hpp"
#include "conformance/suite.hpp"

namespace conformance {
namespace {

constexpr std::array kBoth{Operator::kMoving, Operator::kMovingQuantile};

// In the shim, a long window's quantile costs as much as so many other results.
constexpr int64_t kSortCost = 64;

Tensor series(Type type, const Numbers& numbers) {
  return tensor_of(type, {std::ssize(numbers)}, numbers);
}

// Noise, of which about one element in `rarity` is NaN.
Tensor with_holes(Type type, const Ints& shape, int64_t rarity) {
  Tensor x = generate(type, shape, Data::kNoise);
  for (Bits& bits : x.values) {
    if (is_float(type) && dice().one_in(rarity)) bits = from_double(type, kNan);
  }
  return x;
}

TEST(Moving, EachStatistic) {
  const Tensor x = series(kF32, {1, 3, kNan, 7, 5});
  const WindowOptions pairs{.window = 2, .min_count = 1};
  EXPECT_TRUE(gives(moving(STRIDA_SUM, x, pairs), {1, 4, 3, 7, 12}));
  EXPECT_TRUE(gives(moving(STRIDA_MEAN, x, pairs), {1, 2, 3, 7, 6}));
  EXPECT_TRUE(gives(moving(STRIDA_VAR, x, pairs), {0, 1, 0, 0, 1}));
  EXPECT_TRUE(gives(moving(STRIDA_MIN, x, pairs), {1, 1, 3, 7, 5}));
  EXPECT_TRUE(gives(moving(STRIDA_MAX, x, pairs), {1, 3, 3, 7, 7}));
  EXPECT_TRUE(gives(moving(STRIDA_COUNT, x, {.window = 2}), {1, 2, 1, 1, 2}));
  EXPECT_TRUE(gives(moving(STRIDA_STD, x, {.window = 5, .min_count = 0, .ddof = 2}),
                    {kNan, kNan, kNan, std::sqrt(56.0F / 3), std::sqrt(10.0F)}));
  EXPECT_TRUE(gives(moving_quantile(x, 0.25, pairs), {1, 1.5, 3, 7, 5.5}));
}

TEST(Moving, EndsAndCounts) {
  const Tensor x = series(kI8, {1, 2, 4, 8, 16});
  EXPECT_TRUE(gives(moving(STRIDA_SUM, x, {.window = 3}), {kNan, kNan, 7, 14, 28}));
  EXPECT_TRUE(gives(moving(STRIDA_SUM, x, {.window = 4, .center = true, .min_count = 3}),
                    {kNan, 7, 15, 30, 28}));
  EXPECT_TRUE(gives(moving(STRIDA_MAX, x, {.window = 1}), {1, 2, 4, 8, 16}));
  EXPECT_TRUE(gives(moving(STRIDA_SUM, x, {.window = 6}), Numbers(5, kNan)));
  const WindowOptions all{.window = INT64_MAX, .center = true, .min_count = 5};
  EXPECT_TRUE(gives(moving(STRIDA_SUM, x, all), Numbers(5, 31)));
  EXPECT_TRUE(gives(moving_quantile(x, 0.5, all), Numbers(5, 4)));

  const Tensor nothing = series(kF64, {kNan, kNan});
  const WindowOptions any_count{.window = 2, .min_count = 0};
  EXPECT_TRUE(gives(moving(STRIDA_SUM, nothing, any_count), {0, 0}));
  for (const strida_reduction reduction : {STRIDA_MEAN, STRIDA_VAR, STRIDA_MIN, STRIDA_MAX})
    EXPECT_TRUE(gives(moving(reduction, nothing, any_count), {kNan, kNan}));
  EXPECT_TRUE(gives(moving_quantile(nothing, 0.5, any_count), {kNan, kNan}));
}

TEST(Moving, ZerosAndInfinities) {
  const WindowOptions pairs{.window = 2};
  const Tensor zeros = series(kF32, {0.0, -0.0, -0.0, 0.0});
  EXPECT_TRUE(gives(moving(STRIDA_MIN, zeros, pairs), {kNan, -0.0, -0.0, -0.0}));
  EXPECT_TRUE(gives(moving(STRIDA_MAX, zeros, pairs), {kNan, 0, -0.0, 0}));
  EXPECT_TRUE(gives(moving_quantile(zeros, 0, pairs), {kNan, 0, 0, 0}));
  const Tensor x = series(kF64, {1, kInf, -kInf, 3, 5});
  EXPECT_TRUE(gives(moving(STRIDA_MEAN, x, pairs), {kNan, kInf, kNan, -kInf, 4}));
  EXPECT_TRUE(gives(moving(STRIDA_VAR, x, pairs), {kNan, kNan, kNan, kNan, 1}));
  EXPECT_TRUE(gives(moving_quantile(x, 0.5, pairs), {kNan, kInf, kNan, -kInf, 4}));
}

TEST(Moving, ASpikeLeavesNoTrace) {
  EXPECT_TRUE(gives(moving(STRIDA_MEAN, series(kF64, {1, 2, 1e17, 3, 4}), {.window = 2}),
                    {kNan, 1.5, (1e17 + 2) / 2, (1e17 + 3) / 2, 3.5}));
  for (const int64_t window : {3, 64, 100, 300}) {
    const WindowOptions options{.window = window, .min_count = 1};
    for (const strida_reduction reduction : {STRIDA_MEAN, STRIDA_STD}) {
      Tensor x = with_holes(kF64, {1000}, 3);
      const Numbers calm = moving(reduction, x, options).result();
      for (const double spike : {1e17, -DBL_MAX, kInf}) {
        Tensor spiked = x;
        const int64_t at = dice().between(300, 600);
        spiked.values[at] = from_double(kF64, spike);
        const Case call = moving(reduction, spiked, options);
        Numbers expected = calm;
        std::copy_n(call.result().begin() + at, window, expected.begin() + at);
        EXPECT_TRUE(gives(call, expected));
      }
    }
  }
}

TEST(Moving, EqualElementsDoNotVary) {
  for (const int64_t window : {2, 77, 1000}) {
    for (const Tensor& x : {filled(kF32, {1500}, 0.1), filled(kF64, {1500}, 1e200 / 3),
                            Tensor{kI64, {1500}, {1}, Values(1500, (Bits{1} << 62) + 499)}})
      EXPECT_TRUE(gives(moving(STRIDA_VAR, x, {.window = window, .min_count = 1}), Numbers(1500)));
  }
}

TEST(Moving, NothingLeavesTheRangeOnTheWay) {
  const WindowOptions pairs{.window = 2};
  EXPECT_TRUE(gives(moving(STRIDA_MEAN, filled(kF32, {2}, FLT_MAX), pairs), {kNan, FLT_MAX}));
  EXPECT_TRUE(gives(moving(STRIDA_MEAN, filled(kF64, {2}, DBL_MAX), pairs), {kNan, DBL_MAX}));
  for (const double size : {0x1p1023, 0x1p-1070})
    EXPECT_TRUE(gives(moving(STRIDA_STD, series(kF64, {size, -size}), pairs), {kNan, size}));
  const Bits late = 1'700'000'000'000'000'001;
  EXPECT_TRUE(
      gives(moving(STRIDA_STD, {kI64, {3}, {1}, {late, late + 2, late + 8}}, pairs), {kNan, 1, 3}));
}

TEST(Moving, OnlySomeSeriesNeedASecondTry) {
  for (const int64_t window : {3, 300}) {
    for (const Ints& strides : {Ints{700, 1}, Ints{1, 5}}) {
      Tensor x = generate(kF64, {5, 700}, Data::kNoise);
      for (const int at : {750, 751, 3400, 3401}) x.values[at] = from_double(kF64, DBL_MAX);
      for (const strida_reduction op : {STRIDA_MEAN, STRIDA_STD})
        EXPECT_TRUE(conforms(moving(op, laid_out(x, strides), {.window = window})));
    }
  }
}

// Against sums of long doubles about the mean, at some positions.
void expect_accurate(const Tensor& x, int64_t window, double tolerance) {
  const Numbers numbers = numbers_of(x);
  const Case means = moving(STRIDA_MEAN, x, {.window = window});
  const Case variances = moving(STRIDA_VAR, x, {.window = window});
  EXPECT_TRUE(conforms(means));
  EXPECT_TRUE(conforms(variances));
  const Numbers mean = means.result();
  const Numbers variance = variances.result();
  for (int64_t probes = std::clamp<int64_t>(100'000 / window, 2, 500); probes > 0; --probes) {
    const int64_t last = dice().between(window - 1, std::ssize(numbers) - 1);
    long double sum = 0;
    long double squares = 0;
    for (int64_t at = last - window + 1; at <= last; ++at) {
      const long double deviation = static_cast<long double>(numbers[at]) - mean[last];
      sum += deviation;
      squares += deviation * deviation;
    }
    ASSERT_NEAR(sum / window / mean[last], 0, tolerance) << window;
    ASSERT_NEAR((squares - sum * sum / window) / window / variance[last], 1, tolerance) << window;
  }
}

TEST(Moving, AccuracyAtAnyWindowAndMean) {
  for (const int64_t window : {5, 64, 127, 1001, 70'001}) {
    const int64_t length = window + 3000;
    if (!fits(length)) continue;
    for (const bool is_single : {true, false}) {
      Numbers numbers(length);
      for (double& number : numbers) number = (is_single ? 1e4 : 1e12) + dice().fraction();
      // An outlier where a tile starts becomes the anchor.
      numbers[1280] += 1e3;
      expect_accurate(series(is_single ? kF32 : kF64, numbers), window, is_single ? 1e-7 : 1e-13);
    }
  }
}

TEST(Moving, EveryShortWindow) {
  for (int64_t window = 1; window <= 270; window += window < 132 ? 1 : 3) {
    for (const Operator op : kBoth) {
      const Ints shape{dice().between(window, 3 * window + 70), dice().pick({1, 3, 9, 17})};
      if (!worth_running(count_of(shape))) continue;
      ASSERT_TRUE(conforms(any_moving(
          op, with_holes(dice().pick({kF32, kF64}), shape, dice().pick({9, 2000})), window, 0)));
    }
  }
}

// The CPU has a quicker way for tiles with nothing absent.
TEST(Moving, FiniteElementsWithAFewExceptions) {
  for (const int64_t window : {1, 3, 7, 49, 63, 100, 200}) {
    for (const strida_reduction reduction : kGroupReductions) {
      Tensor x = generate(dice().pick({kF32, kF64, kF64}), {3 * window + 60, 24}, Data::kNoise);
      if (!worth_running(count_of(x.shape))) continue;
      for (const double odd : {kNan, kInf})
        x.values[dice().below(count_of(x.shape))] = from_double(x.type, odd);
      const double ddof = reduction == STRIDA_VAR ? dice().pick({0.0, 0.3, 1.0}) : 0;
      ASSERT_TRUE(conforms(
          moving(reduction, x, {.window = window, .axis = 0, .min_count = 1, .ddof = ddof})));
    }
  }
}

// Series side by side, one after another, and alone, in many panels and tasks.
TEST(Moving, LargeShapes) {
  const std::vector<std::pair<Ints, int32_t>> shapes{
      {{260, 1100}, 0}, {{40, 3000}, 1}, {{150'000}, 0}, {{30'000, 3}, 0}, {{9000, 11}, 1}};
  for (const auto& [shape, axis] : shapes) {
    for (const int64_t window : {7, 61, 250, 2500}) {
      for (const Operator op : kBoth) {
        if (!worth_running(count_of(shape) * (op == Operator::kMoving ? 1 : kSortCost))) continue;
        const Type type = dice().pick({kF32, kF32, kF64, kF64, kF16, kI64});
        Case call =
            any_moving(op, with_holes(type, shape, dice().pick({20, 20'000})), window, axis);
        if (!dice().one_in(4)) call.operand(Role::kOut).tensor.strides = dense_strides(shape);
        ASSERT_TRUE(conforms(call));
      }
    }
  }
}

// The window's elements lie at both ends of all that are sorted, and its median jumps between them.
TEST(Moving, QuantilesFarApart) {
  Numbers numbers(24'000);
  for (size_t i = 0; i < numbers.size(); ++i) {
    const bool is_extreme = i / 6000 % 2 == 1;
    numbers[i] = dice().fraction() + (is_extreme ? (i % 2 == 0 ? 10 : -10) : 0);
  }
  if (!fits(std::ssize(numbers))) GTEST_SKIP();
  for (const int64_t window : {4000, 4001})
    EXPECT_TRUE(conforms(moving_quantile(series(kF64, numbers), 0.5, {.window = window})));
}

TEST(Moving, WindowsOfMillions) {
  constexpr int64_t kWindow = 2'000'001;
  if (!fits(kWindow * kSortCost)) GTEST_SKIP();
  const Ints order = iota(kWindow + 100);
  const Tensor x{kI32, {kWindow + 100}, {1}, {order.begin(), order.end()}};
  const Case quartile = moving_quantile(x, 0.25, {.window = kWindow});
  EXPECT_EQ(quartile.result().back(), 500'100);
  EXPECT_TRUE(conforms(quartile));
  const Case variance = moving(STRIDA_VAR, x, {.window = kWindow});
  EXPECT_DOUBLE_EQ(variance.result().back(), (kWindow * kWindow - 1) / 12.0);
  EXPECT_TRUE(conforms(variance));
}

TEST(Moving, BadArgumentsAreRefused) {
  const Tensor x = filled(kF32, {2, 9}, 1);
  const Case mean = moving(STRIDA_MEAN, x, {.window = 3});
  const Case variance = moving(STRIDA_VAR, x, {.window = 3});
  const Case median = moving_quantile(x, 0.5, {.window = 3});
  const auto refuses_with = [&](const Case& call, const auto& change, const char* word) {
    Staged staged(call);
    change(staged.arguments);
    return refuses(staged, STRIDA_ERROR_VALUE, word);
  };
  for (const Case* call : {&mean, &median}) {
    for (const int64_t window : {int64_t{0}, int64_t{-1}, INT64_MIN})
      EXPECT_TRUE(refuses_with(
          *call, [=](Arguments& given) { given.k = window; }, "window"));
    for (const int64_t count : {-1, 4})
      EXPECT_TRUE(refuses_with(
          *call, [=](Arguments& given) { given.min_count = count; }, "min_count"));
    EXPECT_TRUE(refuses_with(
        *call, [](Arguments& given) { given.axis = 2; }, "axis"));
    EXPECT_TRUE(refuses_with(
        *call, [](Arguments& given) { given.out.ndim = 1; }, "out"));
    Staged complex(*call);
    complex.arguments.x.dtype = kC32;
    EXPECT_TRUE(refuses(complex, STRIDA_ERROR_TYPE, "complex"));
  }
  EXPECT_TRUE(refuses_with(
      mean, [](Arguments& given) { given.reduction = STRIDA_PROD; }, "prod"));
  EXPECT_TRUE(refuses_with(
      mean, [](Arguments& given) { given.moving.ddof = 1; }, "ddof"));
  EXPECT_TRUE(refuses_with(
      mean, [](Arguments& given) { given.moving.reserved = 1; }, "reserved"));
  for (const double bad : {-1.0, kNan}) {
    EXPECT_TRUE(refuses_with(
        variance, [=](Arguments& given) { given.moving.ddof = bad; }, "ddof"));
    EXPECT_TRUE(refuses_with(
        median, [=](Arguments& given) { given.q[0] = bad; }, "q: "));
  }
  EXPECT_TRUE(refuses_with(
      median, [](Arguments& given) { given.moving_quantile.method = 13; }, "method"));
}

}  // namespace
}  // namespace conformance
