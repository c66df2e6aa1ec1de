// Each way to select, at its edges. A case runs with normal and with small capacities, which send
// it down different paths.
#include "launches.hpp"
#include "selection.hpp"

namespace conformance {
namespace {

// The k best in order, the same by position, and the k-th value. The rest is drawn.
void expect_right_in_every_form(const Tensor& x, int64_t k, int32_t axis) {
  if (!worth_running(count_of(x.shape))) return;
  for (const bool unsorted : {false, true}) {
    TopkOptions options{dice().coin(), unsorted, {}, dice().pick({kI32, kI64})};
    if (dice().one_in(3)) options.lengths = generate_lengths(without(x.shape, axis), x.shape[axis]);
    expect_right(topk(x, k, axis, options));
  }
  expect_right(kth_value(x, k, axis, {.largest = dice().coin()}));
}

Data tied_or_sorted() {
  return dice().pick({Data::kAscending, Data::kDescending, Data::kConstant, Data::kFewValues,
                      Data::kMostlyLowest, Data::kMostlyNan, Data::kZeros});
}

TEST(CudaSelect, EveryTypeFindsItsGroupsBestsInBothDirections) {
  for (const Type type : kRealTypes) {
    for (const Data data : {Data::kAnyBits, Data::kSpecial, Data::kMostlyNan, Data::kTiny}) {
      const Tensor x = generate(type, {2, 2501}, data);
      expect_right(topk(x, 5, 1));
      expect_right(topk(x, 5, 1, {.smallest = true}));
    }
  }
}

// An odd pitch starts each row at another place in a pack. The winners sit at both ends, and the
// gaps between the rows hold something else.
TEST(CudaSelect, WinnersInTheFirstAndLastPacksAreFound) {
  constexpr int64_t kRows = 16;
  constexpr int64_t kLength = 2050;
  Numbers numbers(kRows * kLength, 1);
  for (int64_t row = 0; row < kRows; ++row) {
    numbers[row * kLength + row % 3] = 2;
    numbers[(row + 1) * kLength - 1 - row % 5] = 3;
  }
  for (const Type type : kOneOfEachWidth) {
    const Tensor x = laid_out(tensor_of(type, {kRows, kLength}, numbers), {kLength + 3, 1});
    expect_right(topk(x, 3, 1));
  }
}

// What stands in for an absent element ties with these.
TEST(CudaSelect, RowsOfTheWorstValueKeepTheirFirstPositions) {
  for (const int64_t length : {7, 101, 301, 2501}) {
    const Ints shape{3, length};
    EXPECT_TRUE(gives(topk(filled(kU8, shape, 0), 2), {0, 1, 0, 1, 0, 1}, Role::kIndices));
    for (const Tensor& x : {filled(kF32, shape, kNan), filled(kU32, shape, UINT32_MAX)}) {
      expect_right(topk(x, 5, 1, {true, dice().coin(), tensor_of(kI32, {3}, {3, 6, 1e6})}));
    }
    expect_right_in_every_form(filled(kU64, shape, 0), 5, 1);
  }
}

TEST(CudaSelect, GroupsOfEverySize) {
  for (const Type type : kOneOfEachWidth) {
    for (const int64_t k : {1, 12, 30, 70}) {
      expect_right_in_every_form(generate(type, {9, 2000 + k}, any_data()), k, 1);
    }
  }
  expect_right(topk(generate(kF64, {150'001}, Data::kNoise), 40));
}

TEST(CudaSelect, RowsWithGapsOrReversedAreGroupedToo) {
  for (const Type type : kOneOfEachWidth) {
    for (const int64_t stride : {-1, 3, 0}) {
      const Tensor x = laid_out(generate(type, {3001}, any_data()), {stride});
      expect_right_in_every_form(x, dice().size(20), 0);
    }
  }
}

// Sorted rows overflow the candidates' room, ties are cut by position, and few values crowd a bin.
TEST(CudaSelect, SortedAndTiedLongRows) {
  for (const Data data : {Data::kAscending, Data::kDescending, Data::kConstant, Data::kFewValues}) {
    expect_right_in_every_form(generate(dice().pick(kOneOfEachWidth), {9001}, data), 50, 0);
    expect_right_in_every_form(generate(dice().pick(kOneOfEachWidth), {4096}, data), 2048, 0);
  }
}

TEST(CudaSelect, MediansOfLongRowsKeepOnlyTheMiddle) {
  for (const Data data : {Data::kNoise, Data::kZeros, Data::kMostlyNan, Data::kClustered}) {
    for (const int64_t length : {379, 5001}) {
      const Tensor x = generate(dice().pick(kFloatTypes), {2, length}, data);
      expect_right(kth_value(x, length / 2));
      expect_right(kth_value(x, length));
    }
  }
}

TEST(CudaSelect, ShortRowsOnEitherSideOfEachLimit) {
  for (const int64_t length : {64, 65, 128, 129, 256, 257, 512, 1152, 1153, 1920, 1921}) {
    for (const int64_t k : {4, 16, 17, 40, 41, 64, 65}) {
      const Data data = dice().coin() ? any_data() : tied_or_sorted();
      expect_right_in_every_form(generate(dice().pick(kOneOfEachWidth), {2, length}, data), k, 1);
    }
  }
}

// With so many rows a warp takes several, and the last warp has fewer.
TEST(CudaSelect, ShortRowsShareAWarp) {
  expect_right_in_every_form(generate(kF32, {515, 132}, Data::kSprinkled), 9, 1);
  expect_right_in_every_form(generate(kBF16, {259, 131}, Data::kFewValues), 64, 1);
  expect_right_in_every_form(generate(kF64, {7, 199}, Data::kNoise), 20, 1);
}

TEST(CudaSelect, MediansDownColumns) {
  for (const Type type : kOneOfEachWidth) {
    for (const Ints& shape : {Ints{365, 37}, Ints{1152, 9}, Ints{129, 5}}) {
      const Data data = dice().coin() ? any_data() : tied_or_sorted();
      expect_right(kth_value(generate(type, shape, data), shape[0] / 2, 0));
    }
  }
  // So many columns get the widest tiles, which here span two slices.
  expect_right(kth_value(generate(kF32, {2, 70, 259}, Data::kSprinkled), 35, 1));
}

// With normal capacities, the first shape's third stretch ends the column exactly.
TEST(CudaSelect, LongColumnsCarryTheirBestFromStretchToStretch) {
  expect_right_in_every_form(generate(kF64, {640 + 2 * 632, 33}, Data::kFewValues), 8, 0);
  expect_right_in_every_form(generate(kF32, {1921, 33}, Data::kNoise), 3, 0);
  expect_right_in_every_form(generate(kF16, {1921, 32}, Data::kAscending), 64, 0);
  expect_right_in_every_form(generate(kI8, {500, 34}, Data::kMostlyLowest), 37, 0);
}

// With small capacities this takes three rounds, and a part has 2400 elements.
TEST(CudaSelect, LengthsPassThroughEveryRound) {
  constexpr int64_t kLength = 19'200;
  const Tensor x = generate(kF16, {kLength}, Data::kSprinkled);
  for (const int64_t length : Ints{0, 3, 2400, 2403, 17'777, kLength}) {
    const TopkOptions options{dice().coin(), dice().coin(), filled(kI32, {}, length)};
    ASSERT_TRUE(conforms(topk(x, 90, 0, options)));
  }
}

// NaN is worse than the +inf that an unfilled slot holds.
TEST(CudaSelect, UnfilledCandidatesDoNotCompete) {
  const Tensor x = filled(kF32, {2, 40'000}, kNan);
  const TopkOptions options{.smallest = true, .lengths = tensor_of(kI64, {2}, {2, 20'001})};
  EXPECT_TRUE(gives(topk(x, 3, 1, options), {0, 1, -1, 0, 1, 2}, Role::kIndices));
}

TEST(CudaSelect, TheLargestKOfABlock) {
  for (const Type type : {kU8, kBF16, kF32, kI64}) {
    for (const Data data : {Data::kAscending, Data::kFewValues}) {
      ASSERT_TRUE(conforms(topk(generate(type, {20'011}, data), 2048, 0, {.unsorted = true})));
    }
  }
}

TEST(CudaSelect, RadixSelectionTakesRowsInBatches) {
  const Tensor x = generate(kI16, {53, 390}, Data::kFewValues);
  EXPECT_TRUE(conforms(topk(x, 150, 1, {.lengths = generate_lengths({53}, 390)})));
  EXPECT_TRUE(conforms(topk(x, 150, 1, {.unsorted = true})));
  EXPECT_TRUE(conforms(kth_value(x, 150, 1)));
}

// One launch finds the k-th and one gathers, unless a few long rows are split.
TEST(CudaSelect, TheLaunchesOfRadixSelection) {
  const auto launches = [](int64_t length) {
    return launches_of(topk(generate(kBF16, {length}, Data::kNoise), 3000, 0, {.unsorted = true}));
  };
  EXPECT_EQ(launches(131'071), Launches{2});
  EXPECT_EQ(launches(131'072), (Launches{.kernels = 4 + 2, .memsets = 1}));
}

// With small capacities these rows are split, and the ties run through several parts.
TEST(CudaSelect, PartsOfARowShareItsTies) {
  for (const Data data : {Data::kNoise, Data::kFewValues, Data::kConstant}) {
    for (const Type type : kOneOfEachWidth) {
      expect_right_in_every_form(generate(type, {2, 8200}, data), 5000, 1);
    }
  }
}

TEST(CudaSelect, TheWorkspaceFollowsKAndNotTheRows) {
  backend::configure(1);
  const auto workspace = [](int64_t rows, int64_t length, int64_t k) {
    const Ints shape{rows, length};
    Arguments call{.op = Operator::kTopk, .k = k, .axis = 1};
    call.x = {nullptr, backend::traits().device, 2, kF32, shape.data()};
    strida_plan plan{sizeof plan};
    const strida_context context = backend::context();
    EXPECT_EQ(call.query(&context, &plan), STRIDA_OK) << strida_last_error();
    return plan.workspace_size;
  };
  EXPECT_EQ(workspace(100'000, 131'072, 2048), 0U);
  EXPECT_EQ(workspace(1, 1'000'000'000, 50), workspace(1, 100'000'000, 50));
  EXPECT_EQ(workspace(1'000'000, 1'000'000, 5000), workspace(100'000, 100'000, 5000));
}

// Such rows are split, and their parts' winners are selected from again.
TEST(CudaSelect, AVeryLongRowTakesTwoLaunches) {
  const Tensor x = generate(kBF16, {262'145}, Data::kNoise);
  EXPECT_EQ(launches_of(topk(x, 100)), Launches{2});
}

TEST(CudaSelect, ADenseRowOfUpTo200000TakesOneLaunch) {
  for (const auto& [type, k] : {std::pair{kF32, 2048}, {kF64, 2048}, {kBF16, 50}, {kU8, 1}}) {
    const Tensor x = generate(type, {200'000}, Data::kNoise);
    EXPECT_EQ(launches_of(topk(x, k, 0, {.unsorted = type == kF64})), Launches{1}) << k;
  }
  for (const int64_t length : {1, 100, 1000, 3000, 20'000}) {
    const Tensor x = generate(kF32, {3, length}, Data::kNoise);
    const TopkOptions options{.smallest = true, .lengths = generate_lengths({3}, length)};
    EXPECT_EQ(launches_of(topk(x, 8, 1, options)), Launches{1}) << length;
    EXPECT_EQ(launches_of(topk(x, 2048)), Launches{1}) << length;
  }
}

}  // namespace
}  // namespace conformance
