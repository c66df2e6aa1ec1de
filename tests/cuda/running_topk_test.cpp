// topk_update at the edges of its lists. A case runs with normal and with small capacities.
#include "launches.hpp"
#include "selection.hpp"

namespace conformance {
namespace {

Case first_tile(const Tensor& x, int64_t k, const TopkUpdateOptions& options = {}) {
  Ints shape = x.shape;
  shape.back() = k;
  return topk_update(oracle::no_best(x.type, shape, options.smallest), x, options);
}

// The slots are those that another tile like x has left.
Case later_tile(const Tensor& x, Data data, int64_t k, const TopkUpdateOptions& options = {}) {
  const Tensor earlier = generate(x.type, x.shape, data);
  return topk_update(oracle::topk(earlier, k, -1, {.smallest = options.smallest}), x, options);
}

// An odd length starts each row at another place in a pack.
TEST(CudaTopkUpdate, EveryTypeFiltersALaterTileInBothDirections) {
  for (const Type type : kRealTypes) {
    for (int options = 0; options < 4; ++options) {
      const Data data = dice().pick({Data::kAnyBits, Data::kSpecial, Data::kSprinkled});
      ASSERT_TRUE(conforms(later_tile(generate(type, {2, 1501}, data), data, 9,
                                      {.smallest = options % 2 == 0, .skipna = options >= 2})));
    }
  }
}

TEST(CudaTopkUpdate, SortedRowsFillTheListAgainAndAgain) {
  for (const Data data : {Data::kAscending, Data::kDescending}) {
    expect_right(first_tile(generate(dice().pick({kF32, kI64}), {3001}, data), 20));
  }
}

// The bar's id lies before the tile, inside it, and behind it.
TEST(CudaTopkUpdate, TiesWithTheBarPassOnlyUpToItsId) {
  for (const Type type : kOneOfEachWidth) {
    const oracle::Selected best{filled(type, {3}, 1), tensor_of(kI64, {3}, {1, 2, 5000})};
    for (const int64_t first_id : {5001, 5000, 4999, 4000, 0}) {
      Tensor x = filled(type, {1200}, 0);
      const int64_t last_winner = std::clamp<int64_t>(4999 - first_id, 0, 1199);
      std::fill(x.values.begin() + last_winner, x.values.end(), best.values.values[0]);
      expect_right(topk_update(best, x, {.first_id = first_id}));
    }
  }
}

TEST(CudaTopkUpdate, AConstantRowWithFallingIdsKeepsItsEnd) {
  Numbers ids(1500);
  for (size_t i = 0; i < ids.size(); ++i) ids[i] = static_cast<double>(ids.size() - i);
  expect_right(first_tile(filled(kU32, {1500}, 0), 30, {.x_ids = tensor_of(kI32, {1500}, ids)}));
}

TEST(CudaTopkUpdate, ListsMoveToTheWorkspaceOnlyForALargeK) {
  for (const auto& [type, k] : {std::pair{kF32, 2048}, {kF32, 2049}, {kF64, 1365}, {kF64, 1366}}) {
    const Case call = any_topk_update(generate(type, {2, 500}, Data::kNoise), k);
    EXPECT_EQ(launches_of(call), Launches{1}) << k;
    strida_plan plan{sizeof plan};
    const strida_context context = backend::context();
    ASSERT_EQ(Staged(call).arguments.query(&context, &plan), STRIDA_OK);
    EXPECT_EQ(plan.workspace_size == 0, k == 2048 || k == 1365) << k;
  }
}

// With small capacities, there are more rows than lists.
TEST(CudaTopkUpdate, RowsTakeTurnsAtTheListsInTheWorkspace) {
  expect_right(any_topk_update(generate(kI16, {11, 150}, Data::kFewValues), 101));
}

// With small capacities, so many rows are not split, and each has two stretches.
TEST(CudaTopkUpdate, IdsAndMasksFollowALongRow) {
  const Tensor x = generate(kBF16, {5, 40'100}, Data::kNoise);
  const Tensor ids = generate(kI32, {40'100}, Data::kAnyBits);
  Tensor where = filled(kBool, {40'100}, 0);
  for (int64_t i = 39'000; i < 40'100; ++i) where.values[i] = dice().below(2);
  expect_right(first_tile(x, 40, {.first_id = 7, .where = where}));
  expect_right(first_tile(x, 40, {.x_ids = ids, .where = where}));
}

TEST(CudaTopkUpdate, ATileTakesOneLaunchAndAVeryLongRowTwo) {
  for (const auto& [length, launches] :
       {std::pair{100, 1}, {4096, 1}, {262'144, 1}, {262'145, 2}}) {
    const Tensor x = generate(kF32, {length}, Data::kNoise);
    EXPECT_EQ(launches_of(later_tile(x, Data::kNoise, 100)), Launches{launches}) << length;
  }
}

}  // namespace
}  // namespace conformance
