// Real buffers of more than 2^32 elements. They are too large for ctest's runs on the CPU. A back
// end that takes no such tensor only queries each call, to check that the case would fit.

#include "conformance/suite.hpp"

namespace conformance {
namespace {

constexpr int64_t kCount = (int64_t{1} << 32) + 4;
constexpr int64_t kLast = kCount - 1;

// The memory that docs/internals/testing.md asks for.
int64_t most_bytes() {
  return int64_t{backend::traits().device.type == STRIDA_CPU ? 13 : 16} << 30;
}

// A buffer whose size counts towards that. Where calls are only queried, it has no memory.
class Counted : public Buffer {
 public:
  explicit Counted(int64_t size) : Buffer(fits(kCount) ? size : 0), size_(size) { total += size_; }
  ~Counted() { total -= size_; }

  void set(Type type, int64_t position, Bits bits) const {
    if (fits(kCount)) set_element(type, position, bits);
  }

  static inline int64_t total = 0;

 private:
  int64_t size_;
};

// Zeros, but for a one in the last place.
class Sparse : public Counted {
 public:
  explicit Sparse(Type type) : Counted(kCount * size_of(type)) {
    const int64_t size = fits(kCount) ? kCount * size_of(type) : 0;
    Bytes zeros(1 << 24);
    for (int64_t at = 0; at < size; at += std::ssize(zeros)) {
      zeros.resize(std::min(std::ssize(zeros), size - at));
      write(zeros, at);
    }
    set(type, kLast, from_double(type, 1));
  }
};

double number(const Buffer& buffer, Type type, int64_t position = 0) {
  return to_double(type, buffer.element(type, position));
}

class Huge : public testing::Test {
 protected:
  void SetUp() override { backend::configure(backend::traits().configurations - 1); }

  // Whether there are results to look at. An error fails the test.
  static bool ran(const Arguments& call) {
    SCOPED_TRACE(name_of(call.op, call.reduction));
    const strida_context context = backend::context();
    strida_plan plan{sizeof plan};
    EXPECT_EQ(call.query(&context, &plan), STRIDA_OK) << strida_last_error();
    EXPECT_LE(Counted::total + plan.workspace_size, most_bytes());
    if (!fits(kCount) || HasFailure()) return false;
    EXPECT_EQ(finish(call.run(&context)), STRIDA_OK) << strida_last_error();
    return !HasFailure();
  }

  const Ints line_{kCount};
  const Ints two_rows_{2, kCount / 2};
  const Ints two_columns_{kCount / 2, 2};
  const Ints four_rows_{4, kCount / 4};
  const Ints scalar_{};
  const Ints one_{1};
  const Ints two_{2};
  const Ints four_{4};
  const Buffer out_{48};
  const Buffer positions_{32};
};

TEST_F(Huge, Reductions) {
  const Sparse x(kU8);
  Arguments call{.op = Operator::kReduce,
                 .reduction = STRIDA_ARGMAX,
                 .axis_count = STRIDA_ALL_AXES,
                 .x = view_of(x, kU8, line_),
                 .out = view_of(out_, kI64, scalar_)};
  if (ran(call)) {
    EXPECT_EQ(out_.element(kI64, 0), kLast);
  }

  call.reduction = STRIDA_MEAN;
  call.out.dtype = kF64;
  if (ran(call)) {
    EXPECT_EQ(number(out_, kF64), 1.0 / kCount);
  }

  call.reduction = STRIDA_SUM;
  call.axis_count = 1;
  call.out = view_of(out_, kU64, two_);
  for (const int32_t axis : {0, 1}) {
    call.axes = {axis};
    call.x = view_of(x, kU8, axis == 0 ? two_columns_ : two_rows_);
    if (!ran(call)) continue;
    EXPECT_EQ(out_.element(kU64, 0), 0U);
    EXPECT_EQ(out_.element(kU64, 1), 1U);
  }
}

TEST_F(Huge, Windows) {
  const Sparse x(kE5M2);
  const Counted out(kCount);
  out.set(kU8, kLast - 1, 9);
  Arguments call{.op = Operator::kMoving,
                 .k = 2,
                 .q = {0.5},
                 .x = view_of(x, kE5M2, line_),
                 .out = view_of(out, kE5M2, line_)};
  if (ran(call)) {
    EXPECT_EQ(number(out, kE5M2, kLast - 1), 0);
    EXPECT_EQ(number(out, kE5M2, kLast), 1);
  }

  const Ints apart{kLast};
  call.x.shape = call.out.shape = two_.data();
  call.x.strides = call.out.strides = apart.data();
  call.op = Operator::kMovingQuantile;
  if (ran(call)) {
    EXPECT_EQ(number(out, kE5M2, kLast), 0.5);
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
  if (ran(call)) {
    EXPECT_EQ(positions_.element(kI64, 0), kCount);
    EXPECT_NEAR(number(mean, kF64) * kCount, 1, 1e-12);
    EXPECT_NEAR(number(out_, kF64) * kCount, 1 - 1.0 / kCount, 1e-12);
  }

  call.op = Operator::kQuantile;
  call.out = view_of(out_, kF64, two_);
  if (ran(call)) {
    EXPECT_EQ(out_.element(kF64, 0), from_double(kF64, 0));
    EXPECT_EQ(out_.element(kF64, 1), from_double(kF64, 1));
  }

  // As its own mask, x leaves only its last element.
  call.op = Operator::kReduce;
  call.reduction = STRIDA_ARGMIN;
  call.extras[static_cast<size_t>(Extra::kWhere)] = view_of(x, kBool, line_);
  call.out = view_of(out_, kI64, scalar_);
  if (ran(call)) {
    EXPECT_EQ(out_.element(kI64, 0), kLast);
  }
}

// y is x backwards, so the two ones do not meet.
TEST_F(Huge, Pairs) {
  const Sparse x(kU8);
  const Ints backwards{-1};
  Arguments call{.op = Operator::kComoments,
                 .axis_count = STRIDA_ALL_AXES,
                 .x = view_of(x, kU8, line_),
                 .values = view_of(x, kU8, line_)};
  call.values.strides = backwards.data();
  call.values.byte_offset = kLast;
  for (size_t i = 0; i < 6; ++i) {
    call.list.emplace_back(view_of(out_, i == 0 ? kI64 : kF64, scalar_)).byte_offset = 8 * i;
  }
  if (!ran(call)) return;
  EXPECT_EQ(out_.element(kI64, 0), kCount);
  for (const int i : {1, 2, 3, 4}) EXPECT_NEAR(number(out_, kF64, i) * kCount, 1, 1e-9) << i;
  EXPECT_NEAR(number(out_, kF64, 5) * kCount * kCount, -1, 1e-3);
}

// As its own labels, x puts its last element alone in group 1.
TEST_F(Huge, Groups) {
  const Sparse x(kU8);
  Arguments call{.op = Operator::kGroupReduce,
                 .reduction = STRIDA_COUNT,
                 .k = 2,
                 .x = view_of(x, kU8, line_),
                 .out = view_of(out_, kI64, two_),
                 .indices = view_of(x, kU8, line_)};
  if (!ran(call)) return;
  EXPECT_EQ(out_.element(kI64, 0), kLast);
  EXPECT_EQ(out_.element(kI64, 1), 1U);
}

// Scratch memory follows the labels, so they are only x's last row.
TEST_F(Huge, GroupQuantiles) {
  constexpr int64_t kLength = 53'300;
  static_assert(kCount % kLength == 0);
  const Sparse x(kU8);
  const Ints rows{kCount / kLength, kLength};
  const Ints row{kLength};
  const Ints results{1, rows[0], 2};
  const Counted out(8 * count_of(results));
  Arguments call{.op = Operator::kGroupQuantile,
                 .k = 2,
                 .axis = 1,
                 .q = {0.5},
                 .q_count = 1,
                 .x = view_of(x, kU8, rows),
                 .out = view_of(out, kF64, results),
                 .indices = view_of(x, kU8, row)};
  call.indices.byte_offset = kCount - kLength;
  if (!ran(call)) return;
  for (const int back : {1, 2, 3}) {
    EXPECT_EQ(number(out, kF64, count_of(results) - back), back == 1 ? 1 : 0);
  }
}

TEST_F(Huge, Tokens) {
  constexpr int64_t kLength = kCount / 4;
  const Sparse x(kE5M2);
  const Buffer half(8);
  half.set_element(kF64, 0, from_double(kF64, 0.5));
  Arguments call{.op = Operator::kSample,
                 .x = view_of(x, kE5M2, four_rows_),
                 .out = view_of(out_, kF32, four_),
                 .indices = view_of(positions_, kI64, four_)};
  // Beside the one, a zero weighs less than a half.
  call.extras[static_cast<size_t>(Extra::kMinP)] = view_of(half, kF64, scalar_);
  call.extras[static_cast<size_t>(Extra::kUniform)] = view_of(half, kF64, scalar_);
  if (ran(call)) {
    EXPECT_EQ(positions_.element(kI64, 0), kLength / 2);
    EXPECT_EQ(positions_.element(kI64, 3), kLength - 1);
  }

  call.op = Operator::kLogProbs;
  if (ran(call)) {
    EXPECT_NEAR(number(out_, kF32, 3), 1 - std::log(kLength), 1e-4);
  }

  const Buffer ranks(32);
  call.op = Operator::kTokenScores;
  for (size_t i = 0; i < 3; ++i) call.list.emplace_back(call.out).byte_offset = 16 * i;
  call.list.push_back(view_of(ranks, kI64, four_));
  if (ran(call)) {
    EXPECT_NEAR(number(out_, kF32, 7), std::log(kLength), 1e-3);   // the last row's entropy
    EXPECT_NEAR(number(out_, kF32, 11), std::log(kLength), 1e-4);  // and its logsumexp
    EXPECT_EQ(ranks.element(kI64, 0), kLength);
    EXPECT_EQ(ranks.element(kI64, 3), 1U);
  }

  const Ints words{4, kLength / 32 + 1};
  const Counted bitmask(4 * count_of(words));
  call.op = Operator::kKeptTokens;
  call.out = view_of(bitmask, kI32, words);
  if (ran(call)) {
    EXPECT_EQ(bitmask.element(kU32, 3 * words[1] - 2), UINT32_MAX);
    EXPECT_EQ(bitmask.element(kU32, 4 * words[1] - 2), 0U);
    EXPECT_EQ(bitmask.element(kU32, 4 * words[1] - 1), 1U);
  }

  call.op = Operator::kTopkUpdate;
  call.x = view_of(x, kE5M2, line_);
  call.out = view_of(out_, kE5M2, one_);
  call.indices = view_of(positions_, kI64, one_);
  positions_.set_element(kI64, 0, -1);
  if (ran(call)) {
    EXPECT_EQ(positions_.element(kI64, 0), kLast);
  }
}

TEST_F(Huge, Penalties) {
  const Sparse x(kE5M2);
  const Buffer half(8);
  half.set_element(kF64, 0, from_double(kF64, 0.5));
  positions_.set_element(kI64, 0, kLast);
  positions_.set_element(kI64, 1, kLast - 1);
  Arguments call{
      .op = Operator::kPenalize, .x = view_of(x, kE5M2, line_), .penalizes_in_place = true};
  call.extras[static_cast<size_t>(Extra::kHistory)] = view_of(positions_, kI64, two_);
  call.extras[static_cast<size_t>(Extra::kPresence)] = view_of(half, kF64, scalar_);
  if (!ran(call)) return;
  EXPECT_EQ(number(x, kE5M2, kLast), 0.5);
  EXPECT_EQ(number(x, kE5M2, kLast - 1), -0.5);
  EXPECT_EQ(x.read(4), Bytes(4));
}

TEST_F(Huge, Selection) {
  const Sparse x(kU8);
  Arguments call{.op = Operator::kTopk, .x = view_of(x, kU8, line_)};
  for (const Ints* shape : {&one_, &two_}) {
    call.k = shape->front();
    call.out = view_of(out_, kU8, *shape);
    call.indices = view_of(positions_, kI64, *shape);
    if (!ran(call)) continue;
    EXPECT_EQ(out_.element(kU8, 0), 1U);
    EXPECT_EQ(positions_.element(kI64, 0), kLast);
    EXPECT_EQ(positions_.element(kI64, call.k - 1), call.k == 1 ? kLast : 0);
  }

  call.op = Operator::kKthValue;
  call.out = view_of(out_, kU8, scalar_);
  for (const int64_t k : {kLast, kCount}) {
    call.k = k;
    if (!ran(call)) continue;
    EXPECT_EQ(out_.element(kU8, 0), k == kCount ? 1U : 0U);
  }
}

TEST_F(Huge, AKOfMoreThanAQuarterBillion) {
  const Sparse x(kU8);
  const Ints shape{(int64_t{1} << 28) + 5};
  const Counted values(shape[0]);
  const Counted indices(8 * shape[0]);
  Arguments call{.op = Operator::kTopk,
                 .k = shape[0],
                 .x = view_of(x, kU8, line_),
                 .out = view_of(values, kU8, shape),
                 .indices = view_of(indices, kI64, shape)};
  for (const bool sorted : {false, true}) {
    call.topk.unsorted = sorted ? 0 : 1;
    if (!ran(call)) continue;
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
  if (ran(call)) {
    EXPECT_EQ(out_.read(2), (Bytes{1, 0}));
  }

  out_.write({5, 7});
  call.op = Operator::kMeshSet;
  ran(call);
  call.op = Operator::kMeshAdd;
  if (ran(call)) {
    EXPECT_EQ(x.read(4, kCount - 4), (Bytes{0, 0, 14, 10}));
    EXPECT_EQ(x.read(4), Bytes(4));
  }

  // Swapping the two rows makes the selection itself huge.
  const Counted swapped(kCount);
  positions_.set_element(kI64, 0, 1);
  call.op = Operator::kMeshTake;
  call.x = view_of(x, kU8, two_rows_);
  call.out = view_of(swapped, kU8, two_rows_);
  swapped.set(kU16, kLast / 2, 0x0909);
  if (!ran(call)) return;
  EXPECT_EQ(swapped.read(3, kCount / 2 - 2), (Bytes{14, 10, 0}));
  EXPECT_EQ(swapped.read(2, kCount - 2), Bytes(2));
}

TEST_F(Huge, FlattenAndUnflatten) {
  const Sparse x(kU8);
  const Counted flat(kCount);
  x.set(kU8, kCount / 2 - 1, 2);
  Arguments call{.op = Operator::kFlatten,
                 .x = view_of(flat, kU8, line_),
                 .out = view_of(flat, kU8, line_),
                 .list = {view_of(x, kU8, two_rows_)}};
  call.flatten.order = STRIDA_ORDER_F;
  if (ran(call)) {
    EXPECT_EQ(flat.read(3, kCount - 3), (Bytes{0, 2, 1}));
  }

  call.op = Operator::kUnflatten;
  call.flatten.order = STRIDA_ORDER_C;
  if (!ran(call)) return;
  EXPECT_EQ(x.read(3, kCount - 3), (Bytes{0, 2, 1}));
  EXPECT_EQ(x.element(kU8, kCount / 2 - 1), 0U);
}

TEST_F(Huge, NormAndCheck) {
  const Sparse x(kF16);
  Arguments call{.op = Operator::kGlobalNorm,
                 .out = view_of(out_, kF32, scalar_),
                 .list = {view_of(x, kF16, line_)}};
  if (ran(call)) {
    EXPECT_EQ(out_.element(kF32, 0), from_double(kF32, 1));
  }

  positions_.set_element(kF32, 0, from_double(kF32, 1e5));
  call.op = Operator::kCheckNonFinite;
  call.out.dtype = kI32;
  call.option_tensor = view_of(positions_, kF32, scalar_);
  call.has_option_tensor = true;
  if (!ran(call)) return;
  EXPECT_EQ(out_.element(kI32, 0), 1U);
  EXPECT_EQ(x.element(kF16, kLast), highest(kF16));
}

}  // namespace
}  // namespace conformance
