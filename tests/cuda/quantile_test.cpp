// Each way to find quantiles at its edges, and the launches that it takes. `launches_of` checks the
// answer too, with normal capacities.
#include "conformance/cases/group_reduce_cases.hpp"
#include "conformance/cases/quantile_cases.hpp"
#include "conformance/suite.hpp"
#include "launches.hpp"

namespace conformance {
namespace {

constexpr Launches kOneKernel{.kernels = 1};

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

TEST(CudaQuantile, TheLongestHeldSlice) {
  const auto median_of = [](int64_t length) {
    return launches_of(quantile(generate(kI32, {length}, Data::kNoise), {0.5}));
  };
  EXPECT_EQ(median_of(21'503), kOneKernel);
  EXPECT_EQ(median_of(21'504), (Launches{.kernels = 6, .memsets = 1}));
}

TEST(CudaQuantile, ALongListOfQTravelsInLaunchesOfItsOwn) {
  const Tensor x = generate(kF32, {3, 300}, Data::kNoise);
  EXPECT_EQ(launches_of(quantile(x, any_q(16), AxisList{1})), kOneKernel);
  EXPECT_EQ(launches_of(quantile(x, any_q(17), AxisList{1})), Launches{.kernels = 2});
  EXPECT_EQ(launches_of(quantile(x, any_q(2049), AxisList{1})), Launches{.kernels = 3});
}

TEST(CudaQuantile, ThreeQuantilesOfALongSliceShareTheirPasses) {
  const Numbers q{0.75, 0.25, 0.5};
  EXPECT_EQ(launches_of(quantile(generate(kU8, {30'001}, Data::kNoise), q)).kernels, 2);
  // Three passes, and two that read nothing unless a result is a zero.
  for (const Data data : {Data::kNoise, Data::kZeros})
    EXPECT_EQ(launches_of(quantile(generate(kF32, {30'001}, data), q)).kernels, 10);
}

TEST(CudaQuantile, LongSlicesOfEachWidthAndLayout) {
  for (const Type type : {kE4M3, kF16, kU32, kF64}) {
    const Tensor x = generate(type, {43, 501, 2}, any_data());
    EXPECT_EQ(launches_of(any_quantile(x, any_q(3), AxisList{0, 1})).memsets, 1);
    EXPECT_EQ(launches_of(any_quantile(readable(x), any_q(2), {})).memsets, 1);
  }
}

TEST(CudaQuantile, EachSeriesOfPassesServes256Q) {
  const Tensor x = generate(kI16, {21'504}, Data::kNoise);
  EXPECT_EQ(launches_of(quantile(x, any_q(256))).kernels, 1 + 4);
  EXPECT_EQ(launches_of(quantile(x, any_q(257))).kernels, 1 + 4 + 4);
  EXPECT_TRUE(conforms(quantile(generate(kF32, {2000}, Data::kSpecial), any_q(70))));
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

// An odd length starts each slice at another place in a pack.
TEST(CudaQuantile, MoreLongSlicesThanAreInFlight) {
  EXPECT_EQ(
      launches_of(quantile(generate(kI8, {9, 21'505}, Data::kNoise), {0.3}, AxisList{1})).memsets,
      1);
  EXPECT_TRUE(
      conforms(any_quantile(generate(kF32, {1501, 70}, Data::kSprinkled), {0.5}, AxisList{0})));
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

TEST(CudaQuantile, TheWorkspaceOfGroupsFollowsOnlyTheLabels) {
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
    EXPECT_LE(plan.workspace_size, 40 * shape[0] + 8 * call.k + (128 << 10));
  }
}

}  // namespace
}  // namespace conformance
