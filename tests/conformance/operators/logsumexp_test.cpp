// logsumexp against its contract. reduce_test.cpp compares its bits in every shape and layout.
#include <cmath>

#include "conformance/suite.hpp"

namespace conformance {
namespace {

long double true_logsumexp(const Numbers& row) {
  const long double top = *std::max_element(row.begin(), row.end());
  long double sum = 0;
  for (const double value : row) sum += std::exp(value - top);
  return top + std::log(sum);
}

// Along the last axis, whose rows are whole in `values`, in either memory order.
testing::AssertionResult is_accurate(Type type, int64_t length, const Numbers& values) {
  if (!fits(std::ssize(values))) return testing::AssertionSuccess();
  const int64_t rows = std::ssize(values) / length;
  const Tensor x = tensor_of(type, {rows, length}, values);
  const Case call =
      reduce(STRIDA_LOGSUMEXP, dice().coin() ? x : laid_out(x, {1, rows}), AxisList{1});
  const Numbers stored = numbers_of(x);
  const Numbers results = call.result();
  const double bound = type == kF32 ? 4e-6 : 8e-15;
  for (int64_t row = 0; row < rows; ++row) {
    const auto first = stored.begin() + row * length;
    const long double expected = true_logsumexp(Numbers(first, first + length));
    if (std::abs(results[row] - expected) <= bound * std::max(1.0L, std::abs(expected))) continue;
    return testing::AssertionFailure() << "row " << row << " of length " << length << " gives "
                                       << results[row] << ", not " << expected;
  }
  return conforms(call);
}

TEST(LogSumExp, IsAccurateAtAnyLengthScaleAndOffset) {
  for (const Type type : {kF32, kF64}) {
    for (const int64_t length : {2, 7, 100, 1025, 20'011}) {
      Numbers values;
      for (const double spread : {1e-3, 1.0, 30.0, 2000.0}) {
        // The second offset brings the result near 0, where the bound is tightest.
        for (const double offset : {0.0, -std::log(length), -1e4, 1e30}) {
          for (int64_t i = 0; i < length; ++i)
            values.push_back(offset - spread * dice().fraction());
        }
      }
      EXPECT_TRUE(is_accurate(type, length, values));
    }
  }
}

TEST(LogSumExp, IsAccurateWhereEveryLeafRaisesTheMaximum) {
  constexpr int64_t kLength = 300'007;
  Numbers values(kLength);
  for (int64_t i = 0; i < kLength; ++i) values[i] = -14 + 2.0 * static_cast<double>(i) / kLength;
  EXPECT_TRUE(is_accurate(kF32, kLength, values));
}

TEST(LogSumExp, IsAccurateWhereManySmallTermsOutweighTheLargest) {
  Numbers values(300'007, -12.61);
  values[777] = -0.3;
  EXPECT_TRUE(is_accurate(kF32, std::ssize(values), values));
}

TEST(LogSumExp, NeverOverflows) {
  const auto twice = [](Type type, double value) {
    return reduce(STRIDA_LOGSUMEXP, tensor_of(type, {3}, {value, -value, value}));
  };
  EXPECT_TRUE(gives(twice(kF16, 65504), {65504}));
  EXPECT_TRUE(gives(twice(kF32, 0x1.fffffep127), {0x1.fffffep127}));
  EXPECT_TRUE(gives(twice(kF64, 0x1.fffffffffffffp1023), {0x1.fffffffffffffp1023}));
}

// On the diagonal, so that the lone value meets every place in a vector, and several leaves.
TEST(LogSumExp, ALoneValueAmongOthersDecides) {
  struct Mix {
    double lone;
    double others;
    double expected;
  };
  for (const Type type : kWideFloatTypes) {
    for (const Mix mix : {Mix{-kInf, -kInf, -kInf}, Mix{-5.25, -kInf, -5.25}, Mix{kInf, 3, kInf},
                          Mix{kInf, -kInf, kInf}, Mix{-kInf, kInf, kInf}, Mix{kNan, 3, kNan},
                          Mix{kNan, kInf, kNan}, Mix{-kNan, -kInf, kNan}}) {
      constexpr int64_t kRows = 19;
      const int64_t step = dice().pick({1, 7, 171});
      Tensor x = filled(type, {kRows, kRows * step}, mix.others);
      for (int64_t i = 0; i < kRows; ++i) {
        x.values[i * kRows * step + i * step] = from_double(type, mix.lone);
      }
      if (dice().coin()) x = laid_out(x, {1, kRows});
      ASSERT_TRUE(gives(reduce(STRIDA_LOGSUMEXP, x, AxisList{1}), Numbers(kRows, mix.expected)));
    }
  }
}

}  // namespace
}  // namespace conformance
