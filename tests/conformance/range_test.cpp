// Sums and means whose results fit, though a partial result does not.
#include "conformance/cases/group_reduce_cases.hpp"
#include "conformance/cases/reduce_cases.hpp"
#include "conformance/suite.hpp"

namespace conformance {
namespace {

// Powers of two, whose sums are exact.
constexpr std::array<std::pair<Type, double>, 3> kVast{
    {{kBF16, 0x1p127}, {kF32, 0x1p127}, {kF64, 0x1p1023}}};

TEST(Range, TheMeanOfFillValuesIsTheFillValue) {
  EXPECT_TRUE(gives(reduce(STRIDA_MEAN, filled(kF32, {100}, 9.97e36)), {9.97e36F}));
  for (const auto& [type, vast] : kVast) {
    for (const int64_t length : {2, 1025, 70'000}) {
      const Tensor x = filled(type, {length}, vast);
      EXPECT_TRUE(gives(reduce(STRIDA_MEAN, x), {vast}));
      EXPECT_TRUE(gives(reduce(STRIDA_MEAN, x, {}, {.skipna = true}), {vast}));
      EXPECT_TRUE(gives(reduce(STRIDA_SUM, x), {kInf}));
      EXPECT_TRUE(gives(group_reduce(STRIDA_MEAN, x, filled(kI8, {length}, 1), 2), {kNan, vast}));
    }
  }
}

TEST(Range, VastElementsCancel) {
  for (const auto& [type, vast] : kVast) {
    EXPECT_TRUE(gives(reduce(STRIDA_SUM, tensor_of(type, {4}, {vast, -vast, vast, -vast})), {0}));
    EXPECT_TRUE(gives(reduce(STRIDA_SUM, tensor_of(type, {4}, {vast, -kInf, vast, 1})), {-kInf}));
    EXPECT_TRUE(gives(reduce(STRIDA_SUM, tensor_of(type, {3}, {vast, kNan, vast})), {kNan}));
    const Tensor x = tensor_of(type, {5}, {vast, vast, -vast, -vast, 3});
    EXPECT_TRUE(gives(group_reduce(STRIDA_SUM, x, filled(kI8, {5}, 0), 1), {3}));
  }
}

TEST(Range, AWeightedMeanDoesNotDependOnTheScaleOfTheWeights) {
  EXPECT_TRUE(gives(
      reduce(STRIDA_MEAN, filled(kF32, {1000}, 0.01), {}, {.weights = filled(kF32, {1000}, 8e36)}),
      {0.01F}));
  for (const auto& [type, most] : {std::pair{kF32, 125}, {kF64, 1021}}) {
    for (const int of_x : {-most, 0, most - 1}) {
      for (const int of_weights : {-most - 20, -40, 0, most + 1}) {
        const Tensor x = tensor_of(type, {2}, {std::ldexp(1, of_x), std::ldexp(5, of_x)});
        const ReduceOptions options{
            .weights =
                tensor_of(type, {2}, {std::ldexp(1, of_weights), std::ldexp(3, of_weights)})};
        const double mean = std::ldexp(4, of_x);
        EXPECT_TRUE(gives(reduce(STRIDA_MEAN, x, {}, options), {mean}));
        EXPECT_TRUE(
            gives(group_reduce(STRIDA_MEAN, x, filled(kI8, {2}, 0), 1, 0, options), {mean}));
      }
    }
  }
}

// The squares of y vanish, though x is of a type whose own squares cannot.
TEST(Range, FloatsCorrelateWithTinyDoubles) {
  for (const int32_t axis : {0, 1}) {
    for (const double first : {0.0, 0x1p-700}) {
      Numbers x, y;
      for (int at = 0; at < 40 * 40; ++at) {
        x.push_back(axis == 0 ? at / 40 : at % 40);
        y.push_back(first + std::ldexp(x.back(), -700));
      }
      EXPECT_TRUE(gives(pairs(Operator::kCorr, tensor_of(kF32, {40, 40}, x),
                              tensor_of(kF64, {40, 40}, y), AxisList{axis}),
                        Numbers(40, 1)));
    }
  }
}

// Among ordinary results and NaNs, wherever a thread or a block meets them.
TEST(Range, OnlySomeResultsNeedASecondTry) {
  for (const Ints& shape :
       {Ints{3000, 3}, Ints{150, 70}, Ints{9, 2500}, Ints{3, 70'000}, Ints{5, 60, 41}}) {
    for (const auto& [type, vast] : kVast) {
      for (int32_t axis = 0; axis < std::ssize(shape) && worth_running(count_of(shape)); ++axis) {
        Tensor x = generate(type, shape, Data::kNoise);
        for (int64_t run = 0; run < 12; ++run) {
          const int64_t step = dense_strides(shape)[axis];
          const double value = dice().pick({vast, vast, -vast, kNan});
          for (int64_t at = dice().below(count_of(shape)), left = 3;
               left > 0 && at < count_of(shape); --left, at += step)
            x.values[at] = from_double(type, value);
        }
        ASSERT_TRUE(conforms(reduce(STRIDA_MEAN, x, AxisList{axis})));
        ASSERT_TRUE(
            conforms(any_statistic(dice().pick({STRIDA_MEAN, STRIDA_STD}), x, AxisList{axis})));
        ASSERT_TRUE(conforms(any_group_reduce(dice().pick({STRIDA_MEAN, STRIDA_STD}), x, 2, axis)));
      }
    }
  }
}

}  // namespace
}  // namespace conformance
