#include "conformance/suite.hpp"

namespace conformance {
namespace {

constexpr std::array kListOperators{Operator::kCheckNonFinite, Operator::kGlobalNorm,
                                    Operator::kFlatten, Operator::kUnflatten};

// Flattens the tensor, and unflattens into one like it.
testing::AssertionResult moves_both_ways(const Tensor& tensor, int32_t order, Type flat_type) {
  testing::AssertionResult result = conforms(flatten({tensor}, order, flat_type));
  if (!result) return result;
  const Tensor flat = generate(flat_type, {count_of(tensor.shape)}, Data::kAnyBits);
  return conforms(unflatten(flat, {tensor}, order));
}

Tensor every_value_of_16_bits(Type type) {
  Tensor tensor = filled(type, {65536}, 0);
  for (Bits bits = 0; bits < 65536; ++bits) tensor.values[bits] = bits;
  return tensor;
}

TEST(Lists, EveryLength) {
  for (int64_t length = 0; length <= 1100; length += length < 300 ? 1 : 7) {
    for (const Operator op : kListOperators) {
      if (worth_running(length)) {
        ASSERT_TRUE(conforms(any_list(op, {{length}}, true)));
      }
    }
  }
}

TEST(Lists, ThousandsOfSmallTensors) {
  for (const Operator op : kListOperators) {
    for (const int count : {300, 2500}) {
      std::vector<Ints> shapes(count);
      for (Ints& shape : shapes) shape = any_shape(dice().pick({0, 1, 2}), 200);
      if (fits(count * 20)) {
        ASSERT_TRUE(conforms(any_list(op, shapes, dice().coin())));
      }
    }
  }
}

TEST(Lists, LargeTensorsAmongSmallOnes) {
  const std::vector<Ints> shapes{{3},     {211, 1009},     {0},   {}, {70'001},
                                 {17, 5}, {13, 31, 7, 37}, {1025}};
  for (const Operator op : kListOperators) {
    for (const bool dense : {true, true, true, false, false}) {
      if (worth_running(400'000)) {
        ASSERT_TRUE(conforms(any_list(op, shapes, dense)));
      }
    }
  }
}

TEST(Lists, AnEmptyList) {
  EXPECT_TRUE(gives(check_non_finite({}), {0}));
  EXPECT_TRUE(gives(global_norm({}), {0}));
  EXPECT_TRUE(gives(flatten({}, STRIDA_ORDER_C, kI16), {}));
  EXPECT_TRUE(conforms(unflatten(filled(kF32, {0}, 0), {})));
}

TEST(CheckNonFinite, FindsALoneValueAtEveryPosition) {
  for (const Type type : kFloatTypes) {
    for (int64_t position = 0; position < 150; ++position) {
      if (!worth_running(150)) continue;
      Tensor x = filled(type, {150}, to_double(type, highest(type) - 1));
      x.values[position] =
          from_double(type, type == kE4M3 ? kNan : dice().pick({kInf, -kInf, kNan}));
      ASSERT_TRUE(gives(check_non_finite({x}), {1}));
      ASSERT_TRUE(gives(check_non_finite({x}, filled(kF32, {}, 0.5)), {1}));
    }
    const Tensor largest_finite = filled(type, {150}, -to_double(type, highest(type) - 1));
    ASSERT_TRUE(gives(check_non_finite({largest_finite}), {0}));
  }
}

TEST(CheckNonFinite, FindsALoneValueInALargeList) {
  constexpr int64_t kLength = 150'001;
  for (const int64_t position : Ints{0, 65'535, 65'536, kLength - 1}) {
    if (!worth_running(kLength)) continue;
    Tensors tensors(3, filled(dice().pick(kWideFloatTypes), {kLength}, 1));
    Tensor& spoiled = tensors[dice().below(3)];
    spoiled.values[position] = highest(spoiled.type);
    ASSERT_TRUE(gives(check_non_finite(tensors), {1}));
  }
}

TEST(CheckNonFinite, ScalesEvery16BitValue) {
  if (!fits(65536)) GTEST_SKIP();
  for (const Type type : {kF16, kBF16}) {
    for (const double scale : {1.0 / 3, 0x1p-10, 1.5}) {
      ASSERT_TRUE(
          conforms(check_non_finite({every_value_of_16_bits(type)}, filled(kF64, {}, scale))));
    }
  }
}

TEST(GlobalNorm, NeitherOverflowsNorVanishes) {
  const auto norm_of = [](Type type, double unit) {
    return global_norm(
        {filled(type, {9}, unit), filled(kF16, {2}, 0), filled(type, {4, 4}, -unit)});
  };
  EXPECT_TRUE(gives(norm_of(kF16, 60'000), {300'000}));
  for (const double unit : {0x1p120, 0x1p-130}) {
    EXPECT_TRUE(gives(norm_of(kBF16, unit), {5 * unit}));
    EXPECT_TRUE(gives(norm_of(kF32, unit), {5 * unit}));
  }
  for (const double unit : {0x1p1020, 0x1p512, 0x1p-410, 0x1p-1074}) {
    EXPECT_TRUE(gives(norm_of(kF64, unit), {5 * unit}));
  }
  EXPECT_TRUE(gives(norm_of(kF32, 0x1p127), {kInf}));
  EXPECT_TRUE(gives(norm_of(kF64, kInf), {kInf}));
  EXPECT_TRUE(gives(norm_of(kF64, kNan), {kNan}));
}

TEST(Flatten, EveryPermutationInBothOrders) {
  const Ints shape{3, 18, 2, 11};
  Ints order = iota(4);
  do {
    for (const Type type : kOneTypePerWidth) {
      if (!worth_running(count_of(shape))) continue;
      const Tensor x =
          laid_out(generate(type, shape, Data::kAnyBits), permuted_strides(shape, order));
      ASSERT_TRUE(moves_both_ways(x, STRIDA_ORDER_C, type));
      ASSERT_TRUE(moves_both_ways(x, STRIDA_ORDER_F, type));
    }
  } while (std::next_permutation(order.begin(), order.end()));
}

TEST(Flatten, TransposesOfEveryWidth) {
  for (const Type type : kOneTypePerWidth) {
    std::vector<Ints> shapes{{256, 512}, {389, 397}, {3, 30'011}, {30'011, 3}, {5, 131, 67}};
    for (int64_t rows = 1; rows <= 70; ++rows) shapes.push_back({rows, dice().size(140)});
    for (const Ints& shape : shapes) {
      if (!worth_running(count_of(shape))) continue;
      ASSERT_TRUE(moves_both_ways(generate(type, shape, Data::kAnyBits), STRIDA_ORDER_F, type));
    }
  }
}

TEST(Flatten, ConvertsBetweenAllFloatTypes) {
  for (const Type from : kFloatTypes) {
    for (const Type to : kFloatTypes) {
      for (const Data data : {Data::kAnyBits, Data::kNoise, Data::kSpecial}) {
        for (const int32_t order : {STRIDA_ORDER_C, STRIDA_ORDER_F}) {
          if (!worth_running(2500)) continue;
          ASSERT_TRUE(moves_both_ways(generate(from, {37, 67}, data), order, to));
        }
      }
      if (from.bits == 16 && worth_running(65536)) {
        ASSERT_TRUE(conforms(flatten({every_value_of_16_bits(from)}, STRIDA_ORDER_C, to)));
      }
    }
  }
}

TEST(Flatten, RoundsAtAndBesideEveryTieOfANarrowType) {
  if (!fits(100'000)) GTEST_SKIP();
  for (const Type to : {kF16, kBF16, kE4M3, kE5M2}) {
    for (const Type from : {kF32, kF64}) {
      Values values;
      for (Bits below = 1; below < highest(to); ++below) {
        const double step = to_double(to, below) - to_double(to, below - 1);
        const double above =
            below + 1 < highest(to) ? to_double(to, below + 1) : to_double(to, below) + step;
        const Bits tie = from_double(from, (to_double(to, below) + above) / 2);
        values.insert(values.end(), {tie - 1, tie, tie + 1});
      }
      ASSERT_TRUE(
          conforms(flatten({{from, {std::ssize(values)}, {1}, values}}, STRIDA_ORDER_C, to)));
    }
  }
}

}  // namespace
}  // namespace conformance
