// topk, argmin and argmax with absent elements.
#include "conformance/cases/select_cases.hpp"
#include "conformance/suite.hpp"

namespace conformance {
namespace {

testing::AssertionResult selects_filtered(Type type, const Ints& shape, Data data, int64_t k,
                                          int32_t axis = -1) {
  if (!worth_running(count_of(shape))) return testing::AssertionSuccess();
  return conforms(any_filtered_topk(generate(type, shape, data), k, axis));
}

TEST(FilteredSelect, EveryShortLength) {
  for (int64_t length = 0; length <= 270; ++length) {
    ASSERT_TRUE(
        selects_filtered(any_real_type(), {dice().size(40), length}, any_data(), dice().size(9)));
    ASSERT_TRUE(selects_filtered(any_real_type(), {length, dice().size(40)}, any_data(),
                                 dice().size(9), 0));
    ASSERT_TRUE(
        selects_filtered(any_real_type(), {3, length}, any_data(), dice().between(0, length + 1)));
  }
}

TEST(FilteredSelect, EveryTypeAndKindOfData) {
  for (const Type type : kRealTypes) {
    for (int kind = 0; kind < kDataKinds; ++kind) {
      const auto data = static_cast<Data>(kind);
      ASSERT_TRUE(selects_filtered(type, {9, dice().size(300)}, data, dice().size(16)));
      ASSERT_TRUE(selects_filtered(type, {2, dice().between(300, 2048)}, data, dice().size(256)));
      ASSERT_TRUE(selects_filtered(type, {dice().between(2049, 12'000)}, data, dice().size(3000)));
    }
  }
}

TEST(FilteredSelect, AnyLayout) {
  for (int round = 0; round < 60; ++round) {
    const Ints shape =
        shuffled({dice().size(3), dice().size(20), dice().pick<int64_t>({70, 2100})});
    if (!worth_running(count_of(shape))) continue;
    const auto axis = static_cast<int32_t>(std::ranges::max_element(shape) - shape.begin());
    const Tensor x = readable(generate(any_real_type(), shape, any_data()));
    ASSERT_TRUE(conforms(any_filtered_topk(x, dice().size(70), axis)));
  }
}

TEST(FilteredSelect, ShapesThatAreSharedOutAmongThreads) {
  for (const Ints& shape :
       {Ints{20'011, 8}, Ints{531, 256}, Ints{131, 2053}, Ints{3, 100'003}, Ints{1, 300'007}}) {
    const int64_t k = dice().size(std::min<int64_t>(shape[1] / 4, 100));
    ASSERT_TRUE(selects_filtered(kF32, shape, Data::kNoise, k));
    ASSERT_TRUE(selects_filtered(any_real_type(), {shape[1], shape[0]}, any_data(), k, 0));
  }
}

TEST(FilteredSelect, KFromOneToAllOfALongRow) {
  constexpr int64_t kLength = 70'001;
  for (const int64_t k : Ints{1, 50, 2049, 20'000, kLength}) {
    ASSERT_TRUE(selects_filtered(dice().pick({kF32, kBF16}), {kLength}, Data::kNoise, k));
  }
}

TEST(FilteredSelect, APresentElementWithTheWorstValueWinsASlot) {
  for (const Type type : kRealTypes) {
    for (const int64_t length : {9, 300, 2500}) {
      if (!fits(length)) continue;
      const bool smallest = dice().coin();
      Tensor x = filled(type, {length}, 0);
      std::ranges::fill(x.values, smallest ? highest(type) : lowest(type));
      x.values[0] = x.values[7] = smallest ? lowest(type) : highest(type);
      Tensor where = filled(kBool, {length}, 0);
      where.values[5] = where.values[7] = where.values[length - 1] = 1;
      const auto last = static_cast<double>(length - 1);
      TopkOptions options{.smallest = smallest, .where = where};
      EXPECT_TRUE(gives(topk(x, 4, 0, options), {7, 5, last, -1}, Role::kIndices));
      options.unsorted = true;
      EXPECT_TRUE(gives(topk(x, 4, 0, options), {5, 7, last, -1}, Role::kIndices));
      EXPECT_TRUE(gives(topk(x, 2, 0, options), {5, 7}, Role::kIndices));
    }
  }
}

TEST(FilteredSelect, TheFiltersCombine) {
  const Tensor x = tensor_of(kF32, {7}, {kNan, 5, -kInf, 7, 6, 1, 9});
  TopkOptions options{.skipna = true};
  EXPECT_TRUE(gives(topk(x, 7, 0, options), {6, 3, 4, 1, 5, 2, -1}, Role::kIndices));
  options.lengths = tensor_of(kI32, {}, {6});
  options.where = tensor_of(kBool, {7}, {1, 1, 1, 0, 1, 1, 1});
  options.bitmask = tensor_of(kI32, {1}, {~0b10000});
  EXPECT_TRUE(gives(topk(x, 4, 0, options), {1, 5, 2, -1}, Role::kIndices));
  EXPECT_TRUE(gives(topk(x, 4, 0, options), {5, 1, -kInf, -kInf}));
}

TEST(FilteredSelect, BadMasksAreRefused) {
  const Tensor x = generate(kF32, {4, 40}, Data::kNoise);
  const Case call =
      topk(x, 2, 1, {.where = filled(kBool, {40}, 1), .bitmask = filled(kI32, {4, 2}, -1)});
  const auto mask = [](Staged& staged, Extra extra) -> strida_tensor& {
    return staged.arguments.extras.at(static_cast<size_t>(extra)).value();
  };
  const auto refuses_after = [&](auto spoil, strida_status status, std::string_view word) {
    Staged staged(call);
    spoil(staged);
    return refuses(staged, status, word);
  };
  static constexpr std::array<int64_t, 2> kTooShort{4, 1};
  EXPECT_TRUE(refuses_after([&](Staged& s) { mask(s, Extra::kWhere).dtype = kU8; },
                            STRIDA_ERROR_TYPE, "where"));
  EXPECT_TRUE(refuses_after([&](Staged& s) { mask(s, Extra::kWhere).shape = kTooShort.data(); },
                            STRIDA_ERROR_VALUE, "where"));
  EXPECT_TRUE(refuses_after([&](Staged& s) { mask(s, Extra::kBitmask).shape = kTooShort.data(); },
                            STRIDA_ERROR_VALUE, "bitmask"));
  EXPECT_TRUE(refuses_after([&](Staged& s) { s.arguments.topk.also_reserved = 1; },
                            STRIDA_ERROR_VALUE, "reserved"));

  const Case down = topk(x, 2, 0, {.bitmask = filled(kI32, {4, 2}, -1)});
  EXPECT_TRUE(refuses(Staged(down), STRIDA_ERROR_VALUE, "last axis"));
}

TEST(FilteredSelect, PositionsAlongRowsAcrossThemAndInAWholeTensor) {
  for (const Ints& shape : {Ints{301, 3}, Ints{37, 70}, Ints{9, 2101}, Ints{2, 40'003}}) {
    for (int round = 0; round < 18; ++round) {
      if (!worth_running(count_of(shape))) continue;
      ReduceOptions options{.skipna = round % 2 == 0};
      if (!options.skipna || dice().coin()) options.where = generate_where(shape);
      const Data data = dice().pick({Data::kMostlyNan, Data::kMostlyLowest, any_data()});
      const Tensor x = laid_out(generate(any_real_type(), shape, data),
                                permuted_strides(shape, shuffled({0, 1})));
      const Axes axes = round % 3 == 2 ? Axes() : AxisList{round % 3};
      ASSERT_TRUE(
          conforms(reduce(dice().coin() ? STRIDA_ARGMAX : STRIDA_ARGMIN, x, axes, options)));
    }
  }
}

}  // namespace
}  // namespace conformance
