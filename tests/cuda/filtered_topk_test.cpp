// Each way to select, with absent elements. A case runs with normal and with small capacities.
#include "launches.hpp"
#include "selection.hpp"

namespace conformance {
namespace {

// Allows about one element in `one_in`. Any byte but 0 is true.
Tensor dense_where(const Ints& shape, int one_in) {
  Tensor where = filled(kBool, shape, 0);
  for (Bits& byte : where.values) byte = dice().one_in(one_in) ? Bits{1} << dice().below(8) : 0;
  return where;
}

// Allows half of the elements, and has no word to spare.
Tensor dense_bitmask(int64_t rows, int64_t length) {
  return generate(kI32, {rows, (length + 31) / 32}, Data::kAnyBits);
}

// Many present elements are the worst of their type, and so are as bad as the absent ones.
void expect_right_with_few_present(Type type, const Ints& shape, int64_t k, int32_t axis) {
  const bool smallest = dice().coin();
  Tensor x = generate(type, shape, Data::kNoise);
  for (Bits& bits : x.values) {
    if (!dice().one_in(4)) bits = smallest ? highest(type) : lowest(type);
  }
  for (const bool unsorted : {false, true}) {
    // Some rows have more than k, and some fewer.
    const Tensor where = dense_where(shape, std::max(static_cast<int>(shape[axis] / k), 2));
    expect_right(topk(x, k, axis, {.smallest = smallest, .unsorted = unsorted, .where = where}));
  }
}

// An odd length starts each row, and each row of the mask, at another place in a pack.
TEST(CudaFilteredTopk, EveryTypeFindsItsGroupsBestsUnderEachFilter) {
  constexpr int64_t kRows = 3;
  constexpr int64_t kLength = 2049;
  for (const Type type : kRealTypes) {
    for (int filters = 1; filters < 8; ++filters) {
      TopkOptions options{.smallest = dice().coin(), .skipna = (filters & 1) != 0};
      const Ints mask_shape = dice().coin() ? Ints{kLength} : Ints{kRows, kLength};
      if ((filters & 2) != 0) options.where = dense_where(mask_shape, 2);
      if ((filters & 4) != 0) options.bitmask = dense_bitmask(kRows, kLength);
      const Data data = dice().pick({Data::kAnyBits, Data::kSpecial, Data::kMostlyNan});
      ASSERT_TRUE(conforms(topk(generate(type, {kRows, kLength}, data), 5, 1, options)));
    }
  }
}

// Row i allows only the i-th element from each end, so each is tried beside the interior's edges.
TEST(CudaFilteredTopk, ElementsNearTheEndsAreFound) {
  constexpr int64_t kRows = 50;
  constexpr int64_t kLength = 1921;
  Tensor where = filled(kBool, {kRows, kLength}, 0);
  for (int64_t row = 0; row < kRows; ++row) {
    where.values[row * kLength + row] = where.values[(row + 1) * kLength - 1 - row] = 1;
  }
  for (const Type type : kOneOfEachWidth) {
    ASSERT_TRUE(conforms(topk(generate(type, where.shape, Data::kNoise), 3, 1, {.where = where})));
  }
}

TEST(CudaFilteredTopk, TheWorstValueBeatsAnAbsentElementInEveryWay) {
  for (const Type type : {kU8, kF32, kI32, kU64}) {
    expect_right_with_few_present(type, {9, 20}, 3, 1);      // teams that pick
    expect_right_with_few_present(type, {9, 60}, 20, 1);     // teams that sort
    expect_right_with_few_present(type, {5, 190}, 30, 1);    // warps, with a cut-off
    expect_right_with_few_present(type, {3, 700}, 60, 1);    // warps that bisect
    expect_right_with_few_present(type, {190, 5}, 10, 0);    // columns
    expect_right_with_few_present(type, {3, 2500}, 6, 1);    // blocks, with groups
    expect_right_with_few_present(type, {2, 2500}, 300, 1);  // blocks without, or radix
  }
}

TEST(CudaFilteredTopk, LongColumnsCarryUnfilledSlots) {
  expect_right_with_few_present(kI64, {1300, 32}, 7, 0);
  expect_right(topk(generate(kF16, {1921, 32}, Data::kMostlyNan), 64, 0, {.skipna = true}));
}

// A stretch of such a row starts in the middle of a word.
TEST(CudaFilteredTopk, ABitmaskFollowsRowsThatLieSideBySide) {
  const Tensor x = laid_out(generate(kF32, {33, 1931}, Data::kNoise), {1, 33});
  expect_right(topk(x, 10, 1, {.bitmask = dense_bitmask(33, 1931)}));
}

// With small capacities this takes three rounds, and parts start in the middle of a word.
TEST(CudaFilteredTopk, UnfilledSlotsOfPartsDoNotCompete) {
  constexpr int64_t kLength = 19'300;
  const Tensor x = generate(kF32, {kLength}, Data::kMostlyNan);
  for (const int one_in : {2, 300}) {
    expect_right(topk(x, 90, 0,
                      {.smallest = true,
                       .lengths = filled(kI32, {}, 17'777),
                       .where = dense_where({kLength}, one_in),
                       .bitmask = generate(kI32, {604}, Data::kAnyBits)}));
  }
}

TEST(CudaFilteredTopk, RadixSelectionCountsWhatIsPresent) {
  for (const Type type : {kI8, kI16, kI32}) expect_right_with_few_present(type, {2, 5001}, 2100, 1);
  const Tensor x = generate(kF16, {53, 390}, Data::kMostlyNan);
  EXPECT_TRUE(conforms(topk(x, 150, 1, {.bitmask = dense_bitmask(53, 390), .skipna = true})));
}

TEST(CudaFilteredTopk, FiltersCostNoLaunch) {
  for (const auto& [length, k] :
       {std::pair{50, 8}, {1000, 8}, {50'257, 50}, {262'145, 100}, {6000, 3000}}) {
    const Tensor x = generate(kBF16, {1, length}, Data::kSprinkled);
    const TopkOptions options{
        .where = dense_where({length}, 2), .bitmask = dense_bitmask(1, length), .skipna = true};
    EXPECT_EQ(launches_of(topk(x, k, 1, options)), launches_of(topk(x, k, 1))) << length;
  }
}

}  // namespace
}  // namespace conformance
