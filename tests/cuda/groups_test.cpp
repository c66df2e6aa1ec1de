// The paths of group_reduce that generated cases seldom take, its launches and its scratch memory.
#include "conformance/cases/group_reduce_cases.hpp"
#include "conformance/cases/reduce_cases.hpp"
#include "conformance/suite.hpp"
#include "cuda/runtime/queue.hpp"
#include "launches.hpp"

namespace conformance {
namespace {

// The tables, the report of a bad label and a join. A sort takes no memset for these types.
constexpr Launches kInTables{.kernels = 3, .memsets = 1};

// The label of position i is label_of(i).
template <class LabelOf>
Tensor labels_by(int64_t length, LabelOf label_of) {
  Tensor labels = filled(kI32, {length}, 0);
  for (int64_t i = 0; i < length; ++i) labels.values[i] = truncated(kI32, label_of(i));
  return labels;
}

Tensor scattered(int64_t length, int64_t size) {
  return labels_by(length, [&](int64_t) { return dice().below(size + 1) - 1; });
}

size_t workspace_of(strida_reduction reduction, Type type, const Ints& shape, int64_t size) {
  backend::configure(1);
  const strida_device device = backend::traits().device;
  const Arguments call{.op = Operator::kGroupReduce,
                       .reduction = reduction,
                       .k = size,
                       .x = {nullptr, device, 2, type, shape.data()},
                       .indices = {nullptr, device, 1, kI64, shape.data()}};
  const strida_context context = backend::context();
  strida_plan plan{sizeof plan};
  EXPECT_EQ(call.query(&context, &plan), STRIDA_OK) << strida_last_error();
  return plan.workspace_size;
}

TEST(CudaGroups, FewLabelsTakeFourLaunches) {
  const auto monthly = [](int64_t days) {
    return group_reduce(STRIDA_MEAN, generate(kF32, {days, 9}, Data::kNoise),
                        generate_labels(days, 12), 12);
  };
  EXPECT_EQ(launches_of(monthly(730)), Launches{4});
  EXPECT_EQ(launches_of(monthly(2048)), Launches{4});
}

TEST(CudaGroups, RunsOfEveryLengthUpToTwoRoundsOfLoads) {
  Numbers labels;
  for (int group = 0; group <= 33; ++group) labels.insert(labels.end(), group, group);
  const auto length = static_cast<int64_t>(labels.size());
  for (const strida_reduction reduction : kGroupReductions) {
    for (const Type type : {kF32, kF64, kI16}) {
      ASSERT_TRUE(conforms(group_reduce(reduction, generate(type, {3, length, 2}, Data::kNoise),
                                        tensor_of(kI32, {length}, labels), 34, 1)));
    }
  }
}

TEST(CudaGroups, FewGroupsNeedNoSort) {
  // A segment for each SM: of 16,384 labels for 1000 groups, and 64 of 1024 for the smallest teams.
  const int64_t sms = strida::cuda::limits_of(0).sm_count;
  for (const auto& [length, size] : {std::pair<int64_t, int64_t>{700, 12},
                                     {50'001, 200},
                                     {sms * 16'384 + 77, 1000},
                                     {sms * 32'768 + 5, 40},
                                     {sms * 65'536, 3}}) {
    if (!fits(length)) continue;
    const Tensor x = generate(kF32, {length}, Data::kNoise);
    EXPECT_EQ(launches_of(group_reduce(STRIDA_MEAN, x, scattered(length, size), size)), kInTables);
  }
  const Tensor columns = generate(kF32, {5000, 4}, Data::kNoise);
  for (const strida_reduction reduction : kGroupReductions)
    EXPECT_EQ(launches_of(group_reduce(reduction, columns, scattered(5000, 70), 70)), kInTables);
}

// Of 5000 groups, a few have nearly all members: one, or as many as a block helps, or more.
TEST(CudaGroups, ABlockHelpsWithLongRuns) {
  for (const auto& [shape, giants] :
       {std::pair{Ints{9000}, 1}, {{4000, 3}, 5}, {{700, 32}, 2}, {{900, 33}, 3}}) {
    const int64_t size = shape.size() == 1 ? 5000 : 300;
    const Tensor labels = labels_by(shape[0], [&, giants = giants](int64_t) {
      return dice().below(dice().one_in(50) ? size : 1 + dice().below(giants));
    });
    for (const strida_reduction reduction : {STRIDA_SUM, STRIDA_MAX, STRIDA_VAR}) {
      for (const Type type : {kF32, dice().pick({kF64, kI16})}) {
        const Tensor x = with_holes(generate(type, shape, Data::kNoise));
        ReduceOptions options{.skipna = true};
        if (type != kF32) options.where = generate_where(shape);
        if (type == kF64 && reduction != STRIDA_MAX)
          options.weights = generate(kF32, {shape[0]}, Data::kNearOne);
        ASSERT_TRUE(conforms(group_reduce(reduction, x, labels, size, 0, options)));
      }
    }
  }
}

// Group 0 starts with an outlier, so it is added again from a better anchor. Group 1 overflows, and
// gets a second try. Group 2 ends in a NaN, which settles that.
TEST(CudaGroups, SomeGroupsAreAddedAgain) {
  constexpr int64_t kLength = 9000;
  Tensor x = generate(kF64, {kLength}, Data::kNearOne);
  x.values[0] = from_double(kF64, 1e9);
  x.values[1] = x.values[5] = from_double(kF64, 1.7e308);
  x.values[kLength - 2] = from_double(kF64, kNan);
  const Tensor labels = labels_by(kLength, [](int64_t i) { return i % 4; });
  for (const strida_reduction reduction : {STRIDA_MEAN, STRIDA_STD}) {
    EXPECT_EQ(launches_of(group_reduce(reduction, x, labels, 4)), (Launches{4, 1}));
    EXPECT_TRUE(conforms(group_reduce(reduction, x, labels, 4)));
    EXPECT_TRUE(conforms(group_reduce(reduction, x, labels, 5000)));
  }
}

// With small capacities, the longer vectors have several stretches.
TEST(CudaGroups, TheFirstOfSeveralBadLabelsIsReported) {
  for (const auto& [length, first] : {std::pair{40, 17}, {20'000, 17}, {20'000, 9000}}) {
    for (const int64_t size : {3, 200, 899}) {
      Case call =
          group_reduce(STRIDA_SUM, filled(kF32, {length}, 1), filled(kI16, {length}, -1), size);
      Values& labels = call.operand(Role::kIndices).tensor.values;
      labels[first] = 900;
      labels[first + 1] = size;
      if (first == 17) labels[length - 1] = size;
      const Staged staged(call);
      const strida_context context = backend::context();
      for (const int configuration : {0, 1}) {
        backend::configure(configuration);
        EXPECT_TRUE(refused(finish(staged.arguments.run(&context)), STRIDA_ERROR_INDEX,
                            {"900", "position " + std::to_string(first)}));
        EXPECT_TRUE(staged.is_untouched());
      }
    }
  }
}

// The bounds of docs/cuda.md.
TEST(CudaGroups, ScratchMemoryFollowsOneStretch) {
  for (int round = 0; round < 2000; ++round) {
    const Ints shape{dice().size(int64_t{1} << 40), dice().coin() ? 1 : dice().size(1000)};
    const int64_t size = dice().size(dice().coin() ? 4000 : INT32_MAX);
    const Type type = dice().pick({kF32, kF64});
    const strida_reduction reduction = dice().pick({STRIDA_MAX, STRIDA_SUM, STRIDA_VAR});
    const bool tries_again = type == kF64 && reduction != STRIDA_MAX;
    const int64_t stretch = std::max(int64_t{1} << 24, 32 * size);
    const int64_t sorted = tries_again ? shape[0] : std::min(shape[0], stretch);
    const int64_t folded = std::max(sorted, std::min(shape[0], int64_t{1} << 28));
    const int64_t stretches = shape[0] / std::max(int64_t{1} << 24, 16 * size);
    const int64_t bound = (128 << 10) + (size + shape[0] < (1 << 30) ? 26 : 42) * sorted +
                          3 * folded * shape[1] + 33 * (stretches + 3) * size * shape[1];
    ASSERT_LE(workspace_of(reduction, type, shape, size), bound) << shape[0] << " " << size;
  }
}

TEST(CudaGroups, TheLongestVectorsNeedLittleScratchMemory) {
  const Ints shape{int64_t{1} << 36, 1};
  EXPECT_LE(workspace_of(STRIDA_COUNT, kU8, shape, 2), 1U << 20);
  EXPECT_LE(workspace_of(STRIDA_SUM, kF64, shape, 1000), 300U << 20);
  EXPECT_LE(workspace_of(STRIDA_MEAN, kF32, shape, 10'000), 1100U << 20);
}

}  // namespace
}  // namespace conformance
