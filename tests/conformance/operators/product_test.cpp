// No partial product overflows or vanishes if the whole fits.
#include "conformance/suite.hpp"

namespace conformance {
namespace {

TEST(Product, TensAndTenthsGiveAboutOne) {
  Numbers factors;
  for (int pair = 0; pair < 50; ++pair) factors.insert(factors.end(), {10, 0.1});
  const Case call = reduce(STRIDA_PROD, tensor_of(kF32, {100}, factors));
  EXPECT_NEAR(call.result()[0], 1, 1e-5);
  EXPECT_TRUE(conforms(call));
}

TEST(Product, AZeroOutweighsFactorsThatWouldOverflow) {
  Numbers factors(58);
  for (size_t i = 0; i < factors.size(); ++i) factors[i] = static_cast<double>(i);
  EXPECT_TRUE(gives(reduce(STRIDA_PROD, tensor_of(kF32, {58}, factors)), {0}));
}

// The exponents of each half add up to more than a float32 can count.
TEST(Product, ExtremeFactorsCancelAlongAnyAxis) {
  for (const Type type : {kBF16, kF32, kF64}) {
    const int power = type == kF64 ? 1023 : 127;
    const int64_t half = type == kF32 ? 150'001 : 2500;
    if (!fits(4 * half + 2)) continue;
    Numbers factors(2 * half, std::ldexp(1, power));
    factors.insert(factors.end(), 2 * half, std::ldexp(1, -power));
    factors.insert(factors.end(), {3, -5});
    const Tensor x = tensor_of(type, {2 * half + 1, 2}, factors);
    EXPECT_TRUE(gives(reduce(STRIDA_PROD, x, AxisList{0}), {3, -5}));
    EXPECT_TRUE(gives(reduce(STRIDA_PROD, x), {-15}));
  }
}

// The first pair to be multiplied is subnormal, and would lose most of its digits.
TEST(Product, APartialProductThatRecoversFromUnderflowLosesNothing) {
  for (const int64_t length : {4, 64, 1024}) {
    Numbers factors(length, 1);
    factors[0] = 0x1.234568p-70;
    factors[length / 2] = 0x1p-75;
    factors[1] = 0x1p120;
    const Tensor x = tensor_of(kF32, {length}, factors);
    EXPECT_TRUE(gives(reduce(STRIDA_PROD, x), {0x1.234568p-25}));
  }
}

TEST(Product, AResultOutOfRangeIsWhatAPlainProductGives) {
  const Tensor x = tensor_of(kF32, {7, 2},
                             {0x1p100, -0x1p100, 0x1p-100, -0x1p-100, 0x1p-100, 0x1.8p-48, 0x1p-149,
                              0x1p127, kInf, 0, -kInf, 0x1p-149, kNan, 0});
  EXPECT_TRUE(gives(reduce(STRIDA_PROD, x, AxisList{1}),
                    {-kInf, -0.0, 0x1.8p-148, 0x1p-22, kNan, -kInf, kNan}));
}

}  // namespace
}  // namespace conformance
