// Real buffers of more than 2^32 elements. They need up to 13 GiB, so ctest leaves them out.

#include "conformance/suite.hpp"

namespace conformance {
namespace {

constexpr int64_t kCount = (int64_t{1} << 32) + 4;
constexpr int64_t kLast = kCount - 1;

// Zeros, but for a one in the last place.
class Sparse : public Buffer {
 public:
  explicit Sparse(Type type) : Buffer(kCount * size_of(type)) {
    const int64_t size = kCount * size_of(type);
    Bytes zeros(1 << 24);
    for (int64_t at = 0; at < size; at += std::ssize(zeros)) {
      zeros.resize(std::min(std::ssize(zeros), size - at));
      write(zeros, at);
    }
    set_element(type, kLast, from_double(type, 1));
  }
};

class Huge : public testing::Test {
 protected:
  void SetUp() override {
    if (!fits(kCount)) GTEST_SKIP();
    backend::configure(backend::traits().configurations - 1);
  }

  static testing::AssertionResult runs(const Arguments& call) {
    const strida_context context = backend::context();
    if (finish(call.run(&context)) == STRIDA_OK) return testing::AssertionSuccess();
    return testing::AssertionFailure() << strida_last_error();
  }

  const Ints line_{kCount};
  const Ints two_rows_{2, kCount / 2};
  const Ints two_columns_{kCount / 2, 2};
  const Ints scalar_{};
  const Ints one_{1};
  const Ints two_{2};
  const Buffer out_{16};
  const Buffer positions_{16};
};

TEST_F(Huge, Reductions) {
  const Sparse x(kU8);
  Arguments call{.op = Operator::kReduce,
                 .reduction = STRIDA_ARGMAX,
                 .axis_count = STRIDA_ALL_AXES,
                 .x = view_of(x, kU8, line_),
                 .out = view_of(out_, kI64, scalar_)};
  ASSERT_TRUE(runs(call));
  EXPECT_EQ(out_.element(kI64, 0), kLast);

  call.reduction = STRIDA_MEAN;
  call.out.dtype = kF64;
  ASSERT_TRUE(runs(call));
  EXPECT_EQ(to_double(kF64, out_.element(kF64, 0)), 1.0 / kCount);

  call.reduction = STRIDA_SUM;
  call.axis_count = 1;
  call.out = view_of(out_, kU64, two_);
  for (const int32_t axis : {0, 1}) {
    call.axes = {axis};
    call.x = view_of(x, kU8, axis == 0 ? two_columns_ : two_rows_);
    ASSERT_TRUE(runs(call));
    EXPECT_EQ(out_.element(kU64, 0), 0U);
    EXPECT_EQ(out_.element(kU64, 1), 1U);
  }
}

TEST_F(Huge, Windows) {
  const Sparse x(kU8);
  const Ints apart{kLast};
  Arguments call{.k = 2, .q = {0.5}, .x = view_of(x, kU8, two_), .out = view_of(out_, kF64, two_)};
  call.x.strides = apart.data();
  for (const Operator op : {Operator::kMoving, Operator::kMovingQuantile}) {
    call.op = op;
    ASSERT_TRUE(runs(call));
    EXPECT_EQ(to_double(kF64, out_.element(kF64, 1)), op == Operator::kMoving ? 1 : 0.5);
  }
}

TEST_F(Huge, Statistics) {
  const Sparse x(kU8);
  const Buffer mean(8);
  Arguments call{.op = Operator::kMoments,
                 .axis_count = STRIDA_ALL_AXES,
                 .q = {0.5, 1},
                 .q_count = 2,
                 .x = view_of(x, kU8, line_),
                 .out = view_of(out_, kF64, scalar_),
                 .indices = view_of(positions_, kI64, scalar_),
                 .values = view_of(mean, kF64, scalar_)};
  ASSERT_TRUE(runs(call));
  EXPECT_EQ(positions_.element(kI64, 0), kCount);
  EXPECT_NEAR(to_double(kF64, mean.element(kF64, 0)) * kCount, 1, 1e-12);
  EXPECT_NEAR(to_double(kF64, out_.element(kF64, 0)) * kCount, 1 - 1.0 / kCount, 1e-12);

  call.op = Operator::kQuantile;
  call.out = view_of(out_, kF64, two_);
  ASSERT_TRUE(runs(call));
  EXPECT_EQ(out_.element(kF64, 0), from_double(kF64, 0));
  EXPECT_EQ(out_.element(kF64, 1), from_double(kF64, 1));

  // As its own labels, x puts its last element alone in group 1.
  call.op = Operator::kGroupReduce;
  call.reduction = STRIDA_COUNT;
  call.k = 2;
  call.indices = call.x;
  call.out.dtype = kI64;
  ASSERT_TRUE(runs(call));
  EXPECT_EQ(out_.element(kI64, 0), kLast);
  EXPECT_EQ(out_.element(kI64, 1), 1U);

  // As its own mask, it leaves only that element.
  call.op = Operator::kReduce;
  call.reduction = STRIDA_ARGMIN;
  call.extras[static_cast<size_t>(Extra::kWhere)] = view_of(x, kBool, line_);
  call.out = view_of(out_, kI64, scalar_);
  ASSERT_TRUE(runs(call));
  EXPECT_EQ(out_.element(kI64, 0), kLast);
}

TEST_F(Huge, Tokens) {
  const Sparse x(kE5M2);
  const Buffer settings(8);
  const Ints rows{4, kCount / 4};
  const Ints four{4};
  const Buffer ids(32);
  settings.set_element(kF64, 0, from_double(kF64, 0.5));
  Arguments call{.op = Operator::kSample,
                 .x = view_of(x, kE5M2, rows),
                 .out = view_of(out_, kF32, four),
                 .indices = view_of(ids, kI64, four)};
  // Beside the one, a zero weighs less than a half.
  call.extras[static_cast<size_t>(Extra::kMinP)] = view_of(settings, kF64, scalar_);
  call.extras[static_cast<size_t>(Extra::kUniform)] = view_of(settings, kF64, scalar_);
  ASSERT_TRUE(runs(call));
  EXPECT_EQ(ids.element(kI64, 0), kCount / 8);
  EXPECT_EQ(ids.element(kI64, 3), kCount / 4 - 1);

  call.op = Operator::kLogProbs;
  ASSERT_TRUE(runs(call));
  EXPECT_NEAR(to_double(kF32, out_.element(kF32, 3)), 1 - std::log(kCount / 4.0), 1e-4);

  call.op = Operator::kTopkUpdate;
  call.x = view_of(x, kE5M2, line_);
  call.out = view_of(out_, kE5M2, one_);
  call.indices = view_of(ids, kI64, one_);
  ids.set_element(kI64, 0, -1);
  ASSERT_TRUE(runs(call));
  EXPECT_EQ(ids.element(kI64, 0), kLast);
}

TEST_F(Huge, Selection) {
  const Sparse x(kU8);
  Arguments call{.op = Operator::kTopk, .x = view_of(x, kU8, line_)};
  for (const Ints* shape : {&one_, &two_}) {
    call.k = shape->front();
    call.out = view_of(out_, kU8, *shape);
    call.indices = view_of(positions_, kI64, *shape);
    ASSERT_TRUE(runs(call));
    EXPECT_EQ(out_.element(kU8, 0), 1U);
    EXPECT_EQ(positions_.element(kI64, 0), kLast);
  }
  EXPECT_EQ(positions_.element(kI64, 1), 0U);

  call.op = Operator::kKthValue;
  call.out = view_of(out_, kU8, scalar_);
  for (const int64_t k : {kLast, kCount}) {
    call.k = k;
    ASSERT_TRUE(runs(call));
    EXPECT_EQ(out_.element(kU8, 0), k == kCount ? 1U : 0U);
  }
}

TEST_F(Huge, AKOfMoreThanAQuarterBillion) {
  const Sparse x(kU8);
  const Ints shape{(int64_t{1} << 28) + 5};
  const Buffer values(shape[0]);
  const Buffer indices(8 * shape[0]);
  Arguments call{.op = Operator::kTopk,
                 .k = shape[0],
                 .x = view_of(x, kU8, line_),
                 .out = view_of(values, kU8, shape),
                 .indices = view_of(indices, kI64, shape)};
  for (const bool sorted : {false, true}) {
    call.topk.unsorted = sorted ? 0 : 1;
    ASSERT_TRUE(runs(call));
    const int64_t place_of_one = sorted ? 0 : call.k - 1;
    EXPECT_EQ(values.element(kU8, place_of_one), 1U);
    EXPECT_EQ(indices.element(kI64, place_of_one), kLast);
    for (int64_t place = 1; place < call.k - 1; place += 1'000'003) {
      ASSERT_EQ(indices.element(kI64, place), sorted ? place - 1 : place);
    }
  }
}

TEST_F(Huge, Mesh) {
  const Sparse x(kU8);
  positions_.set_element(kI64, 0, kLast);
  positions_.set_element(kI64, 1, -2);
  Arguments call{.op = Operator::kMeshTake,
                 .x = view_of(x, kU8, line_),
                 .out = view_of(out_, kU8, two_),
                 .values = view_of(out_, kU8, two_),
                 .index = {{0, view_of(positions_, kI64, two_)}}};
  ASSERT_TRUE(runs(call));
  EXPECT_EQ(out_.read(2), (Bytes{1, 0}));

  out_.write({5, 7});
  call.op = Operator::kMeshSet;
  ASSERT_TRUE(runs(call));
  call.op = Operator::kMeshAdd;
  ASSERT_TRUE(runs(call));
  EXPECT_EQ(x.read(4, kCount - 4), (Bytes{0, 0, 14, 10}));
  EXPECT_EQ(x.read(4), Bytes(4));

  // Swapping the two rows makes the selection itself huge.
  const Buffer swapped(kCount);
  positions_.set_element(kI64, 0, 1);
  call.op = Operator::kMeshTake;
  call.x = view_of(x, kU8, two_rows_);
  call.out = view_of(swapped, kU8, two_rows_);
  swapped.write({9, 9}, kCount - 2);
  ASSERT_TRUE(runs(call));
  EXPECT_EQ(swapped.read(3, kCount / 2 - 2), (Bytes{14, 10, 0}));
  EXPECT_EQ(swapped.read(2, kCount - 2), Bytes(2));
}

TEST_F(Huge, FlattenAndUnflatten) {
  const Sparse x(kU8);
  const Buffer flat(kCount);
  x.set_element(kU8, kCount / 2 - 1, 2);
  Arguments call{.op = Operator::kFlatten,
                 .x = view_of(flat, kU8, line_),
                 .out = view_of(flat, kU8, line_),
                 .list = {view_of(x, kU8, two_rows_)}};
  call.flatten.order = STRIDA_ORDER_F;
  ASSERT_TRUE(runs(call));
  EXPECT_EQ(flat.read(3, kCount - 3), (Bytes{0, 2, 1}));

  call.op = Operator::kUnflatten;
  call.flatten.order = STRIDA_ORDER_C;
  ASSERT_TRUE(runs(call));
  EXPECT_EQ(x.read(3, kCount - 3), (Bytes{0, 2, 1}));
  EXPECT_EQ(x.element(kU8, kCount / 2 - 1), 0U);
}

TEST_F(Huge, NormAndCheck) {
  const Sparse x(kF16);
  Arguments call{.op = Operator::kGlobalNorm,
                 .out = view_of(out_, kF32, scalar_),
                 .list = {view_of(x, kF16, line_)}};
  ASSERT_TRUE(runs(call));
  EXPECT_EQ(out_.element(kF32, 0), from_double(kF32, 1));

  positions_.set_element(kF32, 0, from_double(kF32, 1e5));
  call.op = Operator::kCheckNonFinite;
  call.out.dtype = kI32;
  call.option_tensor = view_of(positions_, kF32, scalar_);
  call.has_option_tensor = true;
  ASSERT_TRUE(runs(call));
  EXPECT_EQ(out_.element(kI32, 0), 1U);
  EXPECT_EQ(x.element(kF16, kLast), highest(kF16));
}

}  // namespace
}  // namespace conformance
