// Each way to find quantiles at its edges, and the launches that it takes. `launches_of` checks the
// answer too, with normal capacities.
#include "conformance/cases/group_reduce_cases.hpp"
#include "conformance/cases/quantile_cases.hpp"
#include "conformance/suite.hpp"
#include "cuda/runtime/queue.hpp"
#include "launches.hpp"

namespace conformance {
namespace {

constexpr int64_t kDeepLength = 21'504;         // the least that does not fit shared memory
constexpr int64_t kSplitSliceLength = 131'072;  // the least, with normal capacities

// Group i has lengths[i] members, which lie anywhere.
Tensor labels_with(const Ints& lengths) {
  Numbers labels;
  for (size_t group = 0; group < lengths.size(); ++group)
    labels.insert(labels.end(), lengths[group], static_cast<double>(group));
  const auto count = static_cast<int64_t>(labels.size());
  for (int64_t i = 1; i < count; ++i) std::swap(labels[i], labels[dice().below(i + 1)]);
  return tensor_of(kI32, {count}, labels);
}

TEST(CudaQuantile, SlicesThatFitSharedMemoryTakeOneLaunch) {
  for (const Ints& shape : {Ints{300, 8}, Ints{130, 9}, Ints{9, 256}, Ints{35, 257}, Ints{33, 1343},
                            Ints{9, 2688}, Ints{1, 10'751}}) {
    for (const Type type : {kU8, kBF16, kF32, kI64}) {
      const int32_t axis = dice().coin() ? 0 : 1;
      const Tensor x = generate(type, {shape[1 - axis], shape[axis]}, any_data());
      EXPECT_EQ(launches_of(any_quantile(x, any_q(dice().size(3)), AxisList{axis})), kOneKernel);
    }
  }
}

// A tile is then as wide as a sector.
TEST(CudaQuantile, NarrowColumnsShareAWarp) {
  for (const Type type : {kI8, kF16}) {
    const Tensor x = generate(type, {257, 131}, any_data());
    EXPECT_TRUE(conforms(any_quantile(x, any_q(2), AxisList{0})));
  }
}

TEST(CudaQuantile, OnlyAFewVeryLongSlicesAreSplit) {
  const auto medians_of = [](int64_t slices, int64_t length) {
    return launches_of(
        quantile(generate(kI16, {slices, length}, Data::kNoise), {0.5}, AxisList{1}));
  };
  for (const int64_t length : {kDeepLength - 1, kDeepLength, kSplitSliceLength - 1})
    EXPECT_EQ(medians_of(1, length), kOneKernel);
  for (const int64_t slices : {1, 2})
    EXPECT_EQ(medians_of(slices, kSplitSliceLength), (Launches{.kernels = 4, .memsets = 1}));
}

// An odd length starts each slice at another place in a pack.
TEST(CudaQuantile, LaunchesDoNotGrowWithTheSlices) {
  for (const int64_t slices : {2, 17}) {
    const Tensor x = generate(kF32, {slices, kDeepLength + 1}, Data::kSprinkled);
    EXPECT_EQ(launches_of(any_quantile(x, {0.5}, AxisList{1})), kOneKernel);
  }
}

// Few such columns fit shared memory, so radix selection takes them if they are many.
TEST(CudaQuantile, LongColumnsAreReadASectorAtATime) {
  const int64_t columns = 8 * strida::cuda::limits_of(0).sm_count + 11;
  EXPECT_TRUE(
      conforms(any_quantile(generate(kF32, {381, columns}, any_data()), {0.5}, AxisList{0})));
  const Tensor x = generate(kF32, {10'957, 43}, Data::kNoise);
  EXPECT_EQ(launches_of(quantile(x, {0.5}, AxisList{0})), kOneKernel);
}

TEST(CudaQuantile, ALongListOfQTravelsInLaunchesOfItsOwn) {
  const Tensor x = generate(kF32, {3, 300}, Data::kNoise);
  EXPECT_EQ(launches_of(quantile(x, any_q(16), AxisList{1})), kOneKernel);
  EXPECT_EQ(launches_of(quantile(x, any_q(17), AxisList{1})), Launches{.kernels = 2});
  EXPECT_EQ(launches_of(quantile(x, any_q(2049), AxisList{1})), Launches{.kernels = 3});
}

TEST(CudaQuantile, ThreeQuantilesOfASplitSliceShareTheirPasses) {
  const Numbers q{0.75, 0.25, 0.5};
  EXPECT_EQ(launches_of(quantile(generate(kU8, {kSplitSliceLength}, Data::kNoise), q)).kernels, 2);
  // Three passes, and two that read nothing unless a result is a zero.
  EXPECT_EQ(launches_of(quantile(generate(kF32, {kSplitSliceLength}, Data::kZeros), q)).kernels,
            10);
}

// With small capacities these are split, and with normal ones they are not.
TEST(CudaQuantile, LongSlicesOfEachWidthAndLayout) {
  for (const Type type : {kE4M3, kF16, kU32, kF64}) {
    const Tensor x = generate(type, {43, 501, 2}, any_data());
    EXPECT_TRUE(conforms(any_quantile(x, any_q(3), AxisList{0, 1})));
    EXPECT_TRUE(conforms(any_quantile(readable(x), any_q(2), {})));
  }
}

// The passes that tell the zeros apart are left out unless one before them has met a negative zero.
TEST(CudaQuantile, ALoneNegativeZeroIsFoundAtItsRank) {
  for (const Type type : {kE5M2, kBF16, kF32, kF64}) {
    // With many ones, the zeros fit the list in shared memory.
    for (const int64_t zeros : {int64_t{9}, kDeepLength + 1}) {
      Tensor x = filled(type, {kDeepLength + 1}, 1);
      std::fill_n(x.values.begin(), zeros, 0);
      const int64_t middle = zeros / 2;
      x.values[middle] = from_double(type, -0.0);
      const double q = static_cast<double>(middle) / kDeepLength;
      EXPECT_TRUE(gives(quantile(x, {0, q}, {}, {.method = STRIDA_QUANTILE_NEAREST}), {0, -0.0}));
    }
  }
}

TEST(CudaQuantile, BatchesOfQShareTheirLaunches) {
  const Tensor x = generate(kI16, {kDeepLength}, Data::kNoise);
  for (const int64_t count : {256, 257, 2048})
    EXPECT_EQ(launches_of(quantile(x, any_q(count))), Launches{.kernels = 1 + 1});
  EXPECT_TRUE(conforms(quantile(generate(kF32, {kDeepLength}, Data::kSpecial), any_q(70))));
}

TEST(CudaQuantile, TheLaunchesOfVeryManyQOnlyUploadThem) {
  const Tensor x = generate(kF32, {21'504}, Data::kSprinkled);
  const auto kernels = [&](int64_t count) {
    return launches_of(quantile(x, any_q(count), {}, {.skipna = true})).kernels;
  };
  const auto few = kernels(2049);
  EXPECT_LE(few, 12);
  EXPECT_EQ(kernels(2049 + 3 * 2048), few + 3);
}

TEST(CudaQuantile, TheLaunchesOfGroupsFollowOnlyTheAxis) {
  const auto launches = [](int64_t length, int64_t slices, int64_t size) {
    const Tensor x = generate(kF32, {length, slices}, Data::kSprinkled);
    return launches_of(any_group_quantile(x, generate_labels(length, size), size, any_q(2), 0));
  };
  for (const auto& [slices, size] : {std::pair{1, 1}, {1, 500}, {70, 1}, {40, 30}}) {
    EXPECT_EQ(launches(256, slices, size), Launches{.kernels = 4});
    EXPECT_EQ(launches(257, slices, size), Launches{.kernels = 5});
  }
}

TEST(CudaQuantile, AGiantGroupIsSplitAmongBlocks) {
  const auto launches = [](const Ints& lengths) {
    const Tensor labels = labels_with(lengths);
    return launches_of(
        group_quantile(generate(kI16, labels.shape, Data::kNoise), labels, 3, {0.5}));
  };
  const Launches whole = launches({kSplitSliceLength - 301, 300});
  EXPECT_EQ(launches({300, kSplitSliceLength, 7}),
            (Launches{whole.kernels + 4, whole.memsets + 1}));
}

// With small capacities, parts have a few thousand members, and begin and end anywhere in the giant
// groups. Many groups are found by their members' places, and few by their numbers.
TEST(CudaQuantile, GiantLongAndShortGroupsSideBySide) {
  const Tensor labels = labels_with({65, 7001, 0, 2100, 64, 257, 5000, 1801, 1});
  for (const auto& [slices, size] : {std::pair{1, 9}, {1, 400}, {3, 9}, {11, 400}}) {
    const Data data = slices == 3 ? Data::kZeros : any_data();
    const Tensor x = generate(dice().pick({kBF16, kF32, kF64}), {labels.shape[0], slices}, data);
    EXPECT_TRUE(conforms(any_group_quantile(x, labels, size, any_q(2), 0)));
  }
}

TEST(CudaQuantile, TheWorkspaceOfGroupsIsBounded) {
  for (int round = 0; round < 200; ++round) {
    const Ints shape{dice().size(int64_t{1} << 33), dice().size(1000)};
    const strida_device device = backend::traits().device;
    const Arguments call{.op = Operator::kGroupQuantile,
                         .k = dice().size(int64_t{1} << 33),
                         .q = {0.5},
                         .q_count = 1,
                         .x = {nullptr, device, 2, kF64, shape.data()},
                         .indices = {nullptr, device, 1, kI64, shape.data()}};
    const strida_context context = backend::context();
    strida_plan plan{sizeof plan};
    ASSERT_EQ(call.query(&context, &plan), STRIDA_OK) << strida_last_error();
    const int64_t parts =
        std::max<int64_t>(2 * strida::cuda::limits_of(0).sm_count, (shape[0] >> 29) * shape[1]);
    EXPECT_LE(plan.workspace_size, 40 * shape[0] + 8 * call.k + (128 << 10) + parts * (80 << 10));
  }
}

}  // namespace
}  // namespace conformance
