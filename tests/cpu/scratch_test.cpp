// The bounds on scratch memory that docs/operators.md gives, on shapes of up to 2^40 elements.

#include <bit>

#include "conformance/oracle/statistics.hpp"
#include "conformance/suite.hpp"

namespace conformance {
namespace {

constexpr int64_t kMiB = 1 << 20;

class Scratch : public testing::Test {
 protected:
  strida_tensor any_tensor(Type type, int rank) {
    Ints& shape = dims_.emplace_back();
    do {
      shape = any_shape(rank, int64_t{1} << dice().between(10, 40));
    } while (count_of(shape) == 0);
    const Ints& strides = dims_.emplace_back(readable_strides(shape));
    return {nullptr, {STRIDA_CPU, 0}, rank, type, shape.data(), strides.data()};
  }

  strida_tensor dense(Type type, Ints shape) {
    const Ints& kept = dims_.emplace_back(std::move(shape));
    return {nullptr, {STRIDA_CPU, 0}, static_cast<int32_t>(kept.size()), type, kept.data()};
  }

  static testing::AssertionResult within(const Arguments& call, int64_t per_lane, int64_t shared) {
    const int32_t lanes = dice().pick({1, 2, 7, 64});
    const auto never_run = [](void*, int32_t, void (*)(void*, int32_t), void*) {};
    const strida_executor executor{sizeof executor, never_run, nullptr, lanes};
    const strida_context context{.struct_size = sizeof context, .executor = &executor};
    strida_plan plan{sizeof plan};
    if (call.query(&context, &plan) != STRIDA_OK) {
      return testing::AssertionFailure() << strida_last_error();
    }
    const auto size = static_cast<int64_t>(plan.workspace_size);
    if (size <= lanes * per_lane + shared) return testing::AssertionSuccess();
    return testing::AssertionFailure()
           << name_of(call.op, call.reduction) << " takes " << size << " bytes on " << lanes
           << " lanes, for " << describe(Ints(call.x.shape, call.x.shape + call.x.ndim));
  }

  static constexpr int kCases = 3000;
  std::deque<Ints> dims_;
};

TEST_F(Scratch, Reductions) {
  for (int i = 0; i < kCases; ++i) {
    const auto rank = static_cast<int32_t>(dice().between(1, 4));
    const Arguments call{.op = Operator::kReduce,
                         .reduction = dice().pick(kReductions),
                         .axes = {static_cast<int32_t>(dice().below(rank))},
                         .axis_count = dice().pick({1, STRIDA_ALL_AXES}),
                         .x = any_tensor(any_real_type(), rank)};
    if (!takes(call.reduction, call.x.dtype)) continue;
    ASSERT_TRUE(within(call, 12 * kMiB, 0));
  }
}

TEST_F(Scratch, SpreadsOfOneAndTwoInputs) {
  for (int i = 0; i < kCases; ++i) {
    const auto rank = static_cast<int32_t>(dice().between(1, 4));
    Arguments call{.op = dice().pick({Operator::kReduce, Operator::kComoments}),
                   .reduction = STRIDA_VAR,
                   .axes = {static_cast<int32_t>(dice().below(rank))},
                   .axis_count = dice().pick({1, STRIDA_ALL_AXES}),
                   .x = any_tensor(any_real_type(), rank)};
    const Ints shape(call.x.shape, call.x.shape + rank);
    call.values = dense(kF64, shape);
    call.extras[static_cast<size_t>(Extra::kWhere)] = dense(kBool, shape);
    if (call.op == Operator::kReduce)
      call.extras[static_cast<size_t>(Extra::kWeights)] = call.values;
    ASSERT_TRUE(within(call, 12 * kMiB, 0));
  }
}

// A table is at most 512 KiB or 1 KiB for each group, and the axis adds one for each doubling.
TEST_F(Scratch, Groups) {
  for (int i = 0; i < kCases; ++i) {
    Arguments call{.op = Operator::kGroupReduce,
                   .reduction = dice().pick(kGroupReductions),
                   .k = dice().size(1 << 20),
                   .x = any_tensor(any_real_type(), static_cast<int>(dice().between(1, 3)))};
    call.indices = dense(kI32, {call.x.shape[0]});
    const int64_t tables = 12 + std::bit_width<uint64_t>(call.x.shape[0] / 1024);
    ASSERT_TRUE(within(call, tables * std::max(kMiB / 2, 1024 * (call.k + 17)), 0));
  }
}

TEST_F(Scratch, Windows) {
  for (int i = 0; i < kCases; ++i) {
    const auto rank = static_cast<int32_t>(dice().between(1, 3));
    Arguments call{.op = dice().pick({Operator::kMoving, Operator::kMovingQuantile}),
                   .reduction = dice().pick(kGroupReductions),
                   .axis = static_cast<int32_t>(dice().below(rank)),
                   .q = {0.5},
                   .x = any_tensor(any_real_type(), rank)};
    call.k = dice().size(2 * call.x.shape[call.axis]);
    call.moving.center = call.moving_quantile.center = dice().coin() ? 1 : 0;
    ASSERT_TRUE(within(call, 4 * kMiB + 96 * call.k, 0));
  }
}

TEST_F(Scratch, Selection) {
  for (int i = 0; i < kCases; ++i) {
    Arguments call{.op = dice().pick({Operator::kTopk, Operator::kKthValue}),
                   .x = any_tensor(any_real_type(), static_cast<int>(dice().between(1, 3)))};
    call.k = dice().size(call.x.shape[0]);
    ASSERT_TRUE(within(call, 12 * kMiB + 3072 * call.k, 0));
  }
}

TEST_F(Scratch, FilteredSelectionAndUpdates) {
  for (int i = 0; i < kCases; ++i) {
    const auto rank = static_cast<int32_t>(dice().between(1, 3));
    Arguments call{.op = dice().pick({Operator::kTopk, Operator::kTopkUpdate, Operator::kReduce}),
                   .reduction = STRIDA_ARGMAX,
                   .axes = {rank - 1},
                   .axis_count = dice().pick({1, STRIDA_ALL_AXES}),
                   .x = any_tensor(any_real_type(), rank)};
    Ints shape(call.x.shape, call.x.shape + rank);
    call.extras[static_cast<size_t>(Extra::kWhere)] = dense(kBool, shape);
    if (call.op == Operator::kTopkUpdate && dice().coin()) {
      call.extras[static_cast<size_t>(Extra::kXIds)] = dense(kI64, shape);
    }
    const int64_t most = std::min<int64_t>(shape.back(), 1 << 28);
    call.axis = -1;
    call.k = shape.back() = call.op == Operator::kReduce ? 1 : dice().size(most);
    if (call.op == Operator::kTopkUpdate) {
      call.out = dense(call.x.dtype, shape);
      call.indices = dense(kI64, shape);
    }
    ASSERT_TRUE(within(call, 12 * kMiB + 3072 * call.k, 0));
  }
}

TEST_F(Scratch, Mesh) {
  for (int i = 0; i < kCases; ++i) {
    const Operator op = dice().pick({Operator::kMeshTake, Operator::kMeshSet, Operator::kMeshAdd});
    Arguments call{.op = op, .x = any_tensor(any_type_for(op), 3)};
    call.x.strides = nullptr;
    call.values = dense(call.x.dtype, {});
    call.mesh.batched = dice().coin() ? 1 : 0;
    int64_t entries = 0;
    for (int32_t axis = call.mesh.batched; axis < 3 && call.index.size() < 2; ++axis) {
      if (dice().coin()) continue;
      Ints shape{dice().size(call.x.shape[axis] * 500)};
      if (call.mesh.batched != 0) shape.insert(shape.begin(), call.x.shape[0]);
      entries += count_of(shape);
      call.index.push_back({axis, dense(kI64, shape)});
    }
    const bool narrow_sums =
        op == Operator::kMeshAdd && is_float(call.x.dtype) && size_of(call.x.dtype) < 4;
    ASSERT_TRUE(within(call, 2 * kMiB, narrow_sums ? 48 * entries : 0));
  }
}

TEST_F(Scratch, Lists) {
  for (int i = 0; i < kCases / 10; ++i) {
    Arguments call{
        .op = dice().pick({Operator::kCheckNonFinite, Operator::kGlobalNorm, Operator::kFlatten})};
    call.list.assign(dice().size(20'000), any_tensor(dice().pick(kFloatTypes), 2));
    ASSERT_TRUE(within(call, kMiB, 48 * std::ssize(call.list)));
  }
}

TEST_F(Scratch, Quantiles) {
  for (int i = 0; i < kCases; ++i) {
    const auto rank = static_cast<int32_t>(dice().between(1, 3));
    Arguments call{.op = Operator::kQuantile,
                   .axes = {static_cast<int32_t>(dice().below(rank))},
                   .axis_count = dice().pick({1, STRIDA_ALL_AXES}),
                   .x = any_tensor(any_real_type(), rank)};
    call.q_count = dice().size(20'000);
    call.q.assign(call.q_count, 0.5);
    ASSERT_TRUE(within(call, 20 * kMiB + 1280 * call.q_count, 0));
  }
}

TEST_F(Scratch, GroupedQuantiles) {
  for (int i = 0; i < kCases; ++i) {
    Arguments call{.op = Operator::kGroupQuantile,
                   .k = dice().size(1 << 20),
                   .x = any_tensor(any_real_type(), static_cast<int>(dice().between(1, 3)))};
    const int64_t length = call.x.shape[0];
    call.indices = dense(kI32, {length});
    if (dice().coin())
      call.extras[static_cast<size_t>(Extra::kWhere)] =
          dense(kBool, Ints(call.x.shape, call.x.shape + call.x.ndim));
    call.q_count = count_of(Ints(call.x.shape, call.x.shape + call.x.ndim)) > (1 << 28)
                       ? 1
                       : dice().size(2000);
    call.k = std::min(call.k, length * 100);
    call.q.assign(call.q_count, 0.5);
    ASSERT_TRUE(within(call, 28 * kMiB + 1280 * call.q_count + 16 * call.k, 9 * length));
  }
}

TEST_F(Scratch, AMillionQuantilesTakeTheMemoryOfASort) {
  Arguments call{
      .op = Operator::kQuantile, .axis_count = STRIDA_ALL_AXES, .x = dense(kF32, {10'000'000})};
  call.q_count = 1'000'000;
  call.q.assign(call.q_count, 0.5);
  for (int i = 0; i < 20; ++i) ASSERT_TRUE(within(call, kMiB / 8, 40'000'000));
}

}  // namespace
}  // namespace conformance
