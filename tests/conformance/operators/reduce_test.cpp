#include "conformance/suite.hpp"

namespace conformance {
namespace {

// Half of the time a sum, whose bits are the most sensitive.
strida_reduction any_reduction() { return dice().coin() ? STRIDA_SUM : dice().pick(kReductions); }

testing::AssertionResult dense_conforms(strida_reduction reduction, Type type, const Ints& shape,
                                        const Axes& axes) {
  if (!worth_running(count_of(shape))) return testing::AssertionSuccess();
  return conforms(any_reduce(reduction, data_for(reduction, type, shape), axes));
}

TEST(Reduce, EveryPermutationAndAxisSubset) {
  for (const Ints& shape :
       {Ints{7}, Ints{5, 19}, Ints{3, 37, 5}, Ints{3, 2, 7, 5}, Ints{4, 1, 17}}) {
    const auto rank = static_cast<int32_t>(shape.size());
    Ints order = iota(rank);
    do {
      for (int subset = 0; subset < 1 << rank; ++subset) {
        AxisList axes;
        for (int32_t axis = 0; axis < rank; ++axis) {
          if ((subset >> axis & 1) != 0) axes.push_back(axis);
        }
        for (const strida_reduction reduction : kReductions) {
          const bool all = std::ssize(axes) == rank;
          if (gives_position(reduction) && axes.size() != 1 && !all) continue;
          if (!worth_running(count_of(shape))) continue;
          Ints strides = permuted_strides(shape, order);
          for (int64_t& stride : strides) stride *= dice().one_in(5) ? -1 : 1;
          const Tensor x = laid_out(data_for(reduction, any_real_type(), shape), strides);
          ASSERT_TRUE(conforms(any_reduce(reduction, x, all ? Axes() : axes)));
        }
      }
    } while (std::next_permutation(order.begin(), order.end()));
  }
}

TEST(Reduce, EveryReductionAndTypeInEveryKernelShape) {
  for (const strida_reduction reduction : kReductions) {
    for (const Type type : kRealTypes) {
      for (const Ints& shape : {Ints{131, 3}, Ints{67, 16}, Ints{9, 131}, Ints{3, 2179}}) {
        ASSERT_TRUE(dense_conforms(reduction, type, shape, AxisList{1}));
        ASSERT_TRUE(dense_conforms(reduction, type, {shape[1], shape[0]}, AxisList{0}));
      }
    }
  }
}

TEST(Reduce, EveryResultType) {
  for (const Type from : kRealTypes) {
    for (const Type to : kRealTypes) {
      for (const strida_reduction reduction : kReductions) {
        if (picks_an_element(reduction)) continue;
        const bool needs_float = is_float(from) || always_gives_float(reduction);
        if (to == kBool || (needs_float && !is_float(to)) || !worth_running(1000)) continue;
        const Tensor x = data_for(reduction, from, {21, 43});
        ASSERT_TRUE(conforms(reduce(reduction, x, AxisList{dice().pick({0, 1})}, {.dtype = to})));
      }
    }
  }
}

TEST(Reduce, EveryLengthOfARowAndAColumn) {
  for (int64_t length = 1; length <= 2100; ++length) {
    ASSERT_TRUE(dense_conforms(STRIDA_SUM, kF32, {2, length}, AxisList{1}));
    const int64_t others = dice().size(length <= 130 ? 200 : 6);
    ASSERT_TRUE(dense_conforms(any_reduction(), any_real_type(), {others, length}, AxisList{1}));
    ASSERT_TRUE(dense_conforms(any_reduction(), any_real_type(), {length, others}, AxisList{0}));
  }
}

TEST(Reduce, EveryNarrowWidthOfRowsAndColumns) {
  for (int64_t width = 1; width <= 70; ++width) {
    for (const Type type : {kF32, any_real_type()}) {
      const Ints shape{dice().between(1000, 2000) * (1 + 16 / width), width};
      ASSERT_TRUE(dense_conforms(any_reduction(), type, shape, AxisList{0}));
      ASSERT_TRUE(dense_conforms(any_reduction(), type, {shape[0] / 4, width}, AxisList{1}));
    }
  }
}

TEST(Reduce, EveryKindOfData) {
  for (int kind = 0; kind < kDataKinds; ++kind) {
    for (const Type type : kRealTypes) {
      for (const strida_reduction reduction : kReductions) {
        const Ints shape = any_shape(2, 3000);
        if (!takes(reduction, type) || count_of(shape) == 0 || !worth_running(count_of(shape)))
          continue;
        const Tensor x = generate(type, shape, static_cast<Data>(kind));
        ASSERT_TRUE(conforms(reduce(reduction, x, AxisList{dice().pick({0, 1})})));
      }
    }
  }
}

TEST(Reduce, ShapesThatAreSharedOutAmongThreads) {
  const std::vector<std::pair<Ints, Axes>> problems{
      {{600'011}, std::nullopt},       {{3, 140'009}, AxisList{1}},
      {{401, 1031}, AxisList{1}},      {{50'021, 8}, AxisList{1}},
      {{140'009, 3}, AxisList{0}},     {{6151, 64}, AxisList{0}},
      {{1301, 331}, AxisList{0}},      {{5, 80'021}, AxisList{0}},
      {{7, 1201, 47}, AxisList{1}},    {{37, 9, 1100}, AxisList{0, 2}},
      {{301, 29, 49}, AxisList{0, 2}}, {{613, 617}, std::nullopt},
      {{301, 1009}, AxisList{}}};
  for (const auto& [shape, axes] : problems) {
    const strida_reduction last = axes && axes->size() != 1 ? STRIDA_MAX : STRIDA_ARGMAX;
    ASSERT_TRUE(dense_conforms(STRIDA_SUM, kF32, shape, axes));
    ASSERT_TRUE(dense_conforms(STRIDA_LOGSUMEXP, dice().pick(kFloatTypes), shape, axes));
    ASSERT_TRUE(dense_conforms(last, any_real_type(), shape, axes));
    if (!worth_running(count_of(shape))) continue;
    const auto reduction = static_cast<strida_reduction>(dice().between(STRIDA_SUM, last));
    const Tensor x = readable(data_for(reduction, any_real_type(), shape));
    ASSERT_TRUE(conforms(any_reduce(reduction, x, axes)));
  }
}

TEST(Reduce, FindsALoneExtremeOrNanAtEveryPosition) {
  for (const Type type : kRealTypes) {
    for (const strida_reduction reduction :
         {STRIDA_MIN, STRIDA_MAX, STRIDA_ARGMIN, STRIDA_ARGMAX}) {
      constexpr int64_t kLength = 139;
      if (!worth_running(kLength * kLength)) continue;
      const bool largest = reduction == STRIDA_MAX || reduction == STRIDA_ARGMAX;
      Tensor x = filled(type, {kLength, kLength}, largest ? 0 : 1);
      const double lone = is_float(type) && dice().coin() ? kNan : static_cast<double>(largest);
      for (int64_t i = 0; i < kLength; ++i) x.values[i * kLength + i] = from_double(type, lone);
      ASSERT_TRUE(conforms(reduce(reduction, x, AxisList{0})));
      ASSERT_TRUE(conforms(reduce(reduction, x, AxisList{1})));
    }
  }
}

TEST(Reduce, NarrowIntegersDoNotWrapInLongSums) {
  for (const Type type : {kI8, kU8, kI16, kU16, kI32, kU32, kBool}) {
    for (const Bits bits : {lowest(type), highest(type)}) {
      if (!worth_running(140'002)) continue;
      Tensor x = filled(type, {70'001, 2}, 0);
      std::fill(x.values.begin(), x.values.end(), bits);
      ASSERT_TRUE(conforms(reduce(STRIDA_SUM, x, dice().pick<Axes>({std::nullopt, AxisList{0}}))));
      ASSERT_TRUE(conforms(reduce(STRIDA_SUM_SQUARES, x)));
    }
  }
}

TEST(Reduce, NothingToReduce) {
  for (const Type type : kRealTypes) {
    const Tensor x = filled(type, {2, 0}, 0);
    EXPECT_TRUE(gives(reduce(STRIDA_SUM, x, AxisList{1}), {0, 0}));
    EXPECT_TRUE(gives(reduce(STRIDA_SUM_SQUARES, x), {0}));
    EXPECT_TRUE(gives(reduce(STRIDA_PROD, x, AxisList{-1}), {1, 1}));
    EXPECT_TRUE(gives(reduce(STRIDA_MEAN, x), {kNan}));
    EXPECT_TRUE(gives(reduce(STRIDA_LOGSUMEXP, x), {-kInf}));
    for (const strida_reduction reduction : kReductions) {
      if (!takes(reduction, type)) continue;
      EXPECT_TRUE(gives(reduce(reduction, x, AxisList{0}), {}));
    }
  }
}

TEST(Reduce, SignedZeros) {
  for (const Type type : kFloatTypes) {
    const Tensor x = tensor_of(type, {2, 2}, {0.0, -0.0, -0.0, 0.0});
    EXPECT_TRUE(gives(reduce(STRIDA_MIN, x, AxisList{1}), {-0.0, -0.0}));
    EXPECT_TRUE(gives(reduce(STRIDA_MAX, x, AxisList{1}), {0.0, 0.0}));
    EXPECT_TRUE(gives(reduce(STRIDA_ARGMIN, x, AxisList{1}), {0, 0}));
    EXPECT_TRUE(gives(reduce(STRIDA_ARGMAX, x, AxisList{1}), {0, 0}));
    EXPECT_TRUE(gives(reduce(STRIDA_SUM, filled(type, {1100}, -0.0)), {-0.0}));
  }
}

TEST(Reduce, RoundsOnceToA16BitResult) {
  // Rounding through float32 would lose the last term, meet a tie, and give 1.
  const Tensor half = tensor_of(kF64, {3}, {1, 0x1p-11, 0x1p-40});
  EXPECT_TRUE(gives(reduce(STRIDA_SUM, half, std::nullopt, {.dtype = kF16}), {1 + 0x1p-10}));
  const Tensor brain = tensor_of(kF64, {3}, {1, 0x1p-8, 0x1p-40});
  EXPECT_TRUE(gives(reduce(STRIDA_SUM, brain, std::nullopt, {.dtype = kBF16}), {1 + 0x1p-7}));
}

TEST(Reduce, Float32SumsAreAccurateAlongAnyAxis) {
  for (const Ints& shape : {Ints{500'009, 1}, Ints{100'003, 4}, Ints{3001, 97}}) {
    if (!fits(count_of(shape))) continue;
    Tensor x = filled(kF32, shape, 0);
    std::vector<long double> exact(shape[1]);
    for (size_t i = 0; i < x.values.size(); ++i) {
      x.values[i] = from_double(kF32, dice().fraction());
      exact[i % shape[1]] += to_double(kF32, x.values[i]);
    }
    const Case call = reduce(STRIDA_SUM, x, AxisList{0});
    ASSERT_TRUE(conforms(call));
    const Numbers sums = call.result();
    for (size_t i = 0; i < sums.size(); ++i)
      ASSERT_LT(std::abs(sums[i] - exact[i]), 1e-6 * exact[i]);
  }
}

}  // namespace
}  // namespace conformance
