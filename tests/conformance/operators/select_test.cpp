#include "conformance/suite.hpp"

namespace conformance {
namespace {

// Runs topk, or now and then kth_value, on a dense tensor.
testing::AssertionResult selects(Type type, const Ints& shape, Data data, int64_t k,
                                 int32_t axis = -1) {
  if (!worth_running(count_of(shape))) return testing::AssertionSuccess();
  Tensor x = generate(type, shape, data);
  const bool has_kth = k > 0 && count_of(shape) > 0;
  return conforms((has_kth && dice().one_in(5) ? any_kth_value : any_topk)(std::move(x), k, axis));
}

TEST(Select, EveryKOfEveryShortLength) {
  for (int64_t length = 0; length <= 70; ++length) {
    for (int64_t k = 0; k <= length + 1; ++k) {
      ASSERT_TRUE(selects(any_real_type(), {dice().size(20), length}, any_data(), k));
    }
  }
}

TEST(Select, EveryLength) {
  for (int64_t length = 71; length <= 2100; ++length) {
    ASSERT_TRUE(selects(any_real_type(), {2, length}, any_data(), dice().size(length)));
  }
}

TEST(Select, EveryKOfAMediumRow) {
  for (int64_t k = 1; k <= 601; ++k) ASSERT_TRUE(selects(any_real_type(), {601}, any_data(), k));
}

TEST(Select, EveryTypeAndKindOfData) {
  for (const Type type : kRealTypes) {
    for (int kind = 0; kind < kDataKinds; ++kind) {
      const auto data = static_cast<Data>(kind);
      ASSERT_TRUE(selects(type, {19, dice().between(2, 256)}, data, dice().size(16)));
      ASSERT_TRUE(selects(type, {2, dice().between(257, 4000)}, data, dice().size(256)));
      ASSERT_TRUE(selects(type, {dice().between(4000, 20'000)}, data, dice().size(20'000)));
    }
  }
}

TEST(Select, EveryMode) {
  for (const Type type : kRealTypes) {
    for (int mode = 0; mode < 16; ++mode) {
      const int64_t length = dice().size(3000);
      if (!worth_running(5 * length)) continue;
      TopkOptions options{(mode & 1) != 0, (mode & 2) != 0, {}, (mode & 4) != 0 ? kI32 : kI64};
      if ((mode & 8) != 0) options.lengths = generate_lengths({5}, length);
      const Tensor x = generate(type, {5, length}, any_data());
      ASSERT_TRUE(conforms(topk(x, dice().size(length), 1, options)));
    }
  }
}

TEST(Select, EveryPermutationAndAxis) {
  const Ints shape{3, 41, 2, 7};
  Ints order = iota(4);
  do {
    for (int32_t axis = 0; axis < 4; ++axis) {
      if (!worth_running(count_of(shape))) continue;
      const Tensor x =
          laid_out(generate(any_real_type(), shape, any_data()), permuted_strides(shape, order));
      ASSERT_TRUE(conforms(any_topk(x, dice().size(shape[axis]), axis)));
      ASSERT_TRUE(conforms(any_kth_value(x, dice().size(shape[axis]), axis)));
    }
  } while (std::next_permutation(order.begin(), order.end()));
}

TEST(Select, LoneLongRowsOfEveryKindOfData) {
  for (int kind = 0; kind < kDataKinds; ++kind) {
    const auto data = static_cast<Data>(kind);
    const int64_t length = dice().between(100'000, 300'000);
    ASSERT_TRUE(selects(kF32, {length}, data, dice().size(2048)));
    ASSERT_TRUE(selects(any_real_type(), {length}, data, dice().size(length)));
  }
}

TEST(Select, KFromOneToAllOfALongRow) {
  constexpr int64_t kLength = 140'009;
  for (const int64_t k : Ints{1, 2, 50, 1024, 2049, 20'000, kLength / 2, kLength - 1, kLength}) {
    ASSERT_TRUE(selects(dice().pick({kF32, kBF16}), {kLength}, Data::kNoise, k));
  }
}

TEST(Select, ShapesThatAreSharedOutAmongThreads) {
  for (const Ints& shape : {Ints{30'011, 8}, Ints{4099, 64}, Ints{1031, 256}, Ints{131, 2053},
                            Ints{9, 32'768}, Ints{3, 100'003}, Ints{1, 1'100'009}}) {
    const int64_t k = dice().size(std::min<int64_t>(shape[1] / 4, 100));
    ASSERT_TRUE(selects(kF32, shape, Data::kNoise, k));
    ASSERT_TRUE(selects(any_real_type(), shape, any_data(), k));
    ASSERT_TRUE(selects(any_real_type(), {shape[1], shape[0]}, any_data(), k, 0));
  }
}

TEST(Select, NansRankHighestAndZerosTie) {
  for (const Type type : kFloatTypes) {
    Tensor x = tensor_of(type, {6}, {0.0, kInf, kNan, -0.0, kNan, -1});
    x.values[2] |= lowest(type) | 1;
    EXPECT_TRUE(gives(topk(x, 6), {2, 4, 1, 0, 3, 5}, Role::kIndices));
    EXPECT_TRUE(gives(topk(x, 6, 0, {.smallest = true}), {5, 0, 3, 1, 2, 4}, Role::kIndices));
    EXPECT_TRUE(gives(topk(x, 4, 0, {.unsorted = true}), {0, 1, 2, 4}, Role::kIndices));
    EXPECT_TRUE(gives(kth_value(x, 3), {-0.0}));
    EXPECT_TRUE(gives(kth_value(x, 99, 0, {.largest = true}), {-1}));
  }
}

TEST(Select, TheLargestKIsClamped) {
  EXPECT_TRUE(gives(topk(tensor_of(kI32, {3}, {1, 3, 2}), INT64_MAX), {3, 2, 1}));
  EXPECT_TRUE(gives(kth_value(tensor_of(kI32, {3}, {1, 3, 2}), INT64_MAX), {3}));
}

}  // namespace
}  // namespace conformance
