#include "conformance/cases/select_cases.hpp"
#include "conformance/suite.hpp"

namespace conformance {
namespace {

testing::AssertionResult updates(Type type, const Ints& shape, Data data, int64_t k) {
  if (!worth_running(std::max(count_of(shape), k))) return testing::AssertionSuccess();
  return conforms(any_topk_update(generate(type, shape, data), k));
}

oracle::Selected slots(const Numbers& values, const Numbers& ids) {
  const Ints shape{std::ssize(values)};
  return {tensor_of(kF32, shape, values), tensor_of(kI64, shape, ids)};
}

// Of the rows of a matrix.
Tensor columns_of(const Tensor& x, const Ints& columns) {
  Tensor tile = filled(x.type, {x.shape[0], std::ssize(columns)}, 0);
  for (size_t i = 0; i < tile.values.size(); ++i) {
    tile.values[i] = x.values[i / columns.size() * x.shape[1] + columns[i % columns.size()]];
  }
  return tile;
}

TEST(TopkUpdate, EveryShortLengthAndK) {
  for (int64_t size = 0; size <= 140; ++size) {
    ASSERT_TRUE(updates(any_real_type(), {dice().size(12), size}, any_data(), dice().size(40)));
    ASSERT_TRUE(updates(any_real_type(), {dice().size(12), dice().size(300)}, any_data(), size));
  }
}

TEST(TopkUpdate, EveryTypeAndKindOfData) {
  for (const Type type : kRealTypes) {
    for (int kind = 0; kind < kDataKinds; ++kind) {
      const auto data = static_cast<Data>(kind);
      ASSERT_TRUE(updates(type, {3, dice().size(1000)}, data, dice().size(100)));
      ASSERT_TRUE(updates(type, {dice().between(1000, 12'000)}, data, dice().size(3000)));
    }
  }
}

TEST(TopkUpdate, TransposedTiles) {
  for (int round = 0; round < 30; ++round) {
    const Ints shape{dice().size(70), dice().size(1500)};
    if (!worth_running(count_of(shape))) continue;
    const Tensor x =
        laid_out(generate(any_real_type(), shape, any_data()), permuted_strides(shape, {1, 0}));
    ASSERT_TRUE(conforms(any_topk_update(x, dice().size(100))));
  }
}

TEST(TopkUpdate, ShapesThatAreSharedOutAmongThreads) {
  for (const Ints& shape : {Ints{3001, 16}, Ints{67, 4096}, Ints{3, 100'003}, Ints{1, 300'007}}) {
    ASSERT_TRUE(updates(kF32, shape, Data::kNoise, dice().size(std::min<int64_t>(shape[1], 1000))));
    ASSERT_TRUE(updates(any_real_type(), shape, Data::kFewValues, dice().size(30)));
  }
  ASSERT_TRUE(updates(kF32, {60'001}, Data::kNoise, 20'000));
}

// Each step is checked on the back end, and the last against the oracle of topk.
TEST(TopkUpdate, AnyTilingInAnyOrderEqualsOneTopk) {
  for (int round = 0; round < 40; ++round) {
    const int64_t length = dice().size(3000);
    if (!worth_running(2 * length)) continue;
    const Tensor x = generate(any_real_type(), {2, length}, any_data());
    const int64_t k = dice().size(length);
    const bool smallest = dice().coin();
    const bool has_ids = dice().coin();
    const Ints columns = has_ids ? shuffled(iota(length)) : iota(length);
    Ints ends{0, length};
    for (int cut = 0; cut < 4; ++cut) ends.push_back(dice().between(0, length));
    std::ranges::sort(ends);

    oracle::Selected best = oracle::no_best(x.type, {2, k}, smallest);
    for (const int64_t tile : shuffled(iota(std::ssize(ends) - 1))) {
      const Ints own(columns.begin() + ends[tile], columns.begin() + ends[tile + 1]);
      TopkUpdateOptions options{.smallest = smallest, .first_id = has_ids ? 0 : ends[tile]};
      if (has_ids) options.x_ids = tensor_of(kI32, {std::ssize(own)}, {own.begin(), own.end()});
      ASSERT_TRUE(conforms(topk_update(best, columns_of(x, own), options)));
      best = oracle::updated_topk(best, columns_of(x, own), options);
    }
    const oracle::Selected whole = oracle::topk(x, k, 1, {.smallest = smallest});
    ASSERT_EQ(best.indices.values, whole.indices.values);
    ASSERT_EQ(best.values.values, whole.values.values);
  }
}

TEST(TopkUpdate, EmptySlotsMayStandAnywhereAndHoldAnything) {
  const oracle::Selected best = slots({kNan, 1, 99, 3, kInf}, {-1, 7, -5, 8, -1});
  const Case call = topk_update(best, tensor_of(kF32, {2}, {-kInf, 2}), {.first_id = 20});
  EXPECT_TRUE(gives(call, {8, 21, 7, 20, -1}, Role::kIndices));
  EXPECT_TRUE(gives(call, {3, 2, 1, -kInf, -kInf}));
  EXPECT_TRUE(
      gives(topk_update(best, filled(kF32, {0}, 0), {.smallest = true}), {1, 3, kInf, kInf, kInf}));
}

TEST(TopkUpdate, TiesGoToTheLowestIdAndRepeatedIdsAreKept) {
  const Tensor x = tensor_of(kF32, {6}, {0, 0, 9, 0, -0.0, 0});
  const Case call = topk_update(slots({-0.0, 0, 0, 0}, {2, 5, 6, 9}), x,
                                {.x_ids = tensor_of(kI8, {6}, {8, 5, -1, 2, 1, 7})});
  EXPECT_TRUE(gives(call, {1, 2, 2, 5}, Role::kIndices));
  EXPECT_TRUE(gives(call, {-0.0, 0, -0.0, 0}));
}

TEST(TopkUpdate, SkipnaLeavesTheSlotsAlone) {
  const Tensor x = tensor_of(kF32, {2}, {kNan, 4});
  EXPECT_TRUE(
      gives(topk_update(slots({kNan, 1}, {7, 8}), x, {.skipna = true}), {7, 1}, Role::kIndices));
  EXPECT_TRUE(gives(topk_update(slots({kNan, 1}, {7, 8}), x), {0, 7}, Role::kIndices));
}

TEST(TopkUpdate, AnIdBeyondInt64IsRefusedUnlessItIsMasked) {
  const oracle::Selected best = oracle::no_best(kF32, {2, 2}, false);
  const Tensor x = tensor_of(kF32, {2, 3}, {1, 9, 2, 3, 4, 5});
  Tensor ids = tensor_of(kU64, {3}, {7, 0, 0});
  ids.values[1] = (Bits{1} << 63) + 5;
  ids.values[2] = INT64_MAX;
  const Tensor first_row_only = tensor_of(kBool, {2, 3}, {1, 0, 1, 1, 1, 1});
  for (const std::optional<Tensor>& where :
       {std::optional<Tensor>(), std::optional(first_row_only)}) {
    const Case call = topk_update(best, x, {.x_ids = ids, .where = where});
    const Staged staged(call);
    const strida_context context = backend::context();
    EXPECT_TRUE(refused(finish(staged.arguments.run(&context)), STRIDA_ERROR_VALUE,
                        {"x_ids", "9223372036854775813"}));
    EXPECT_TRUE(backend::traits().defers_bad_index ? staged.holds_the_answer()
                                                   : staged.is_untouched());
  }
  EXPECT_TRUE(gives(topk_update(best, x, {.x_ids = ids, .where = tensor_of(kBool, {3}, {1, 0, 1})}),
                    {2, 1, 5, 3}));
}

TEST(TopkUpdate, LongRowsInWhichScoresAndIdsBothTie) {
  for (const Data data : {Data::kZeros, Data::kMostlyNan, Data::kConstant, Data::kFewValues}) {
    for (const double id : {0, 3}) {
      if (!worth_running(20'000)) continue;
      Tensor x = generate(kF32, {20'000}, data);
      // The lowest bits come last.
      std::ranges::sort(x.values, std::greater());
      ASSERT_TRUE(conforms(topk_update(oracle::no_best(kF32, {10}, false), x,
                                       {.x_ids = filled(kI32, x.shape, id)})));
    }
  }
}

// Such rows are not read from first to last, and ties must still go to the lowest id.
TEST(TopkUpdate, RowsThatRiseInStepsOrByTheirIds) {
  for (int round = 0; round < 24; ++round) {
    const Ints shape{dice().pick({1, 3}), dice().between(9000, 60'000)};
    if (!worth_running(count_of(shape))) continue;
    const int64_t step = dice().pick({1, 7, 700, 9000, 60'000});
    const int64_t peak = dice().coin() ? shape[1] : dice().below(shape[1]);
    Tensor x = filled(dice().pick({kF32, kF64, kI32}), shape, 0);
    Tensor ids = filled(dice().pick({kI32, kI64}), {shape[1]}, 0);
    for (int64_t i = 0; i < count_of(shape); ++i) {
      const int64_t level = (shape[1] - std::abs(i % shape[1] - peak)) / step;
      x.values[i] = from_double(x.type, static_cast<double>(level));
      ids.values[i % shape[1]] = shape[1] - i % shape[1];
    }
    if (dice().one_in(3)) x = laid_out(x, permuted_strides(shape, {1, 0}));
    const int64_t k = dice().pick({1, 10, 100, 1000});
    const Tensor where = generate_where(shape);
    const oracle::Selected none = oracle::no_best(x.type, {shape[0], k}, false);
    ASSERT_TRUE(conforms(topk_update(none, x, {.x_ids = ids})));
    ASSERT_TRUE(conforms(topk_update(none, x, {.where = where})));
    ASSERT_TRUE(conforms(topk(x, k, 1, {.unsorted = dice().coin(), .where = where})));
  }
}

TEST(TopkUpdate, BadArgumentsAreRefused) {
  const Tensor x = generate(kF32, {3, 5}, Data::kNoise);
  const oracle::Selected best = oracle::no_best(kF32, {3, 2}, false);
  const Case plain = topk_update(best, x);
  const Case with_ids = topk_update(best, x, {.x_ids = filled(kI32, {5}, 1)});
  const auto refuses_after = [](const Case& call, auto spoil, strida_status status,
                                std::string_view word) {
    Staged staged(call);
    spoil(staged.arguments);
    return refuses(staged, status, word);
  };
  constexpr strida_status kValue = STRIDA_ERROR_VALUE;
  constexpr strida_status kType = STRIDA_ERROR_TYPE;
  for (const int64_t first : Ints{-1, INT64_MIN, INT64_MAX - 3}) {
    EXPECT_TRUE(refuses_after(
        plain, [&](Arguments& a) { a.update.first_id = first; }, kValue, "first_id"));
  }
  EXPECT_TRUE(refuses_after(
      with_ids, [](Arguments& a) { a.update.first_id = 1; }, kValue, "x_ids"));
  EXPECT_TRUE(refuses_after(
      with_ids, [](Arguments& a) { a.extras.at(static_cast<size_t>(Extra::kXIds))->dtype = kF32; },
      kType, "x_ids"));
  EXPECT_TRUE(refuses_after(
      plain, [](Arguments& a) { a.out.dtype = kI32; }, kType, "values"));
  EXPECT_TRUE(refuses_after(
      plain, [](Arguments& a) { a.indices.dtype = kI32; }, kType, "ids"));
  EXPECT_TRUE(refuses_after(
      plain, [](Arguments& a) { a.x.ndim = 0; }, kValue, "rank"));
  EXPECT_TRUE(refuses_after(
      plain, [](Arguments& a) { a.out.ndim = 0; }, kValue, "values"));
  static constexpr std::array<int64_t, 2> kNarrower{3, 1};
  EXPECT_TRUE(refuses_after(
      plain, [](Arguments& a) { a.indices.shape = kNarrower.data(); }, kValue, "ids"));
  EXPECT_TRUE(refuses_after(
      plain, [](Arguments& a) { a.x = a.out; }, kValue, "overlaps x"));
}

}  // namespace
}  // namespace conformance
