// strida.hpp: each operator and option reaches the C ABI as meant.

#include <dlpack/dlpack.h>
#include <gtest/gtest.h>

#include <cmath>
#include <cstddef>

#include "strida/strida.hpp"
#include "support/allocations.hpp"

namespace {

struct Half {
  uint16_t bits;
};

}  // namespace

template <>
inline constexpr strida::DType strida::dtype_of<Half> = strida::kFloat16;

namespace {

using Floats = std::vector<float>;
using Positions = std::vector<int64_t>;
using strida::ConstView;
using strida::Dims;
using strida::scalar;
using strida::View;

static_assert(std::is_convertible_v<View, ConstView> && !std::is_constructible_v<View, ConstView>);
static_assert(!std::is_constructible_v<View, const float*, Dims>);
static_assert(!std::is_constructible_v<View, const Floats&> &&
              !std::is_constructible_v<View, Floats>);
static_assert(std::is_convertible_v<std::span<float>, View>);
static_assert(std::is_convertible_v<std::vector<std::complex<float>>&, View>);
static_assert(!std::is_constructible_v<ConstView, std::vector<Floats>&>);
static_assert(!std::is_constructible_v<strida::ViewList, std::vector<ConstView>&>);
static_assert(!std::is_constructible_v<strida::ViewList, const std::vector<Floats>&>);
static_assert(strida::dtype_of<bool> == strida::DType{kDLBool, 8, 1});
static_assert(strida::dtype_of<int16_t> == strida::DType{kDLInt, 16, 1});
static_assert(strida::dtype_of<uint64_t> == strida::DType{kDLUInt, 64, 1});
static_assert(strida::dtype_of<double> == strida::DType{kDLFloat, 64, 1});
static_assert(strida::dtype_of<std::complex<double>> == strida::DType{kDLComplex, 128, 1});
static_assert(strida::kBFloat16 == strida::DType{kDLBfloat, 16, 1});

static_assert(sizeof(strida_tensor) == sizeof(DLTensor));
static_assert(offsetof(strida_tensor, data) == offsetof(DLTensor, data));
static_assert(offsetof(strida_tensor, device.type) == offsetof(DLTensor, device.device_type));
static_assert(offsetof(strida_tensor, device.id) == offsetof(DLTensor, device.device_id));
static_assert(offsetof(strida_tensor, ndim) == offsetof(DLTensor, ndim));
static_assert(offsetof(strida_tensor, dtype.code) == offsetof(DLTensor, dtype.code));
static_assert(offsetof(strida_tensor, dtype.bits) == offsetof(DLTensor, dtype.bits));
static_assert(offsetof(strida_tensor, dtype.lanes) == offsetof(DLTensor, dtype.lanes));
static_assert(offsetof(strida_tensor, shape) == offsetof(DLTensor, shape));
static_assert(offsetof(strida_tensor, strides) == offsetof(DLTensor, strides));
static_assert(offsetof(strida_tensor, byte_offset) == offsetof(DLTensor, byte_offset));
static_assert(int{STRIDA_CPU} == kDLCPU && int{STRIDA_CUDA} == kDLCUDA);
static_assert(int{STRIDA_CUDA_HOST} == kDLCUDAHost && int{STRIDA_CUDA_MANAGED} == kDLCUDAManaged);

TEST(CppViews, AVectorOfATypeWithItsOwnDtypeConverts) {
  const std::vector<Half> halves{{0x3c00}, {0x4000}, {0x4200}};  // 1, 2 and 3
  std::vector<Half> total(1);
  strida::sum(halves, total, {.keepdims = true});
  EXPECT_EQ(total[0].bits, 0x4600);
}

template <class Call>
strida_status status_of(Call call) {
  try {
    call();
  } catch (const strida::Error& error) {
    return error.status();
  }
  return STRIDA_OK;
}

class CppInterface : public testing::Test {
 protected:
  Floats data_{1, 5, 3, 6, 2, 4};
  const View x_{data_.data(), {2, 3}};
  Floats two_ = Floats(2);
  Floats four_ = Floats(4);
  Floats six_ = Floats(6);
};

TEST_F(CppInterface, Reductions) {
  const auto rows = [&](auto op) { return op(x_, two_, {.axes = 1}), two_; };
  EXPECT_EQ(rows(strida::sum), (Floats{9, 12}));
  EXPECT_EQ(rows(strida::mean), (Floats{3, 4}));
  EXPECT_EQ(rows(strida::sum_squares), (Floats{35, 56}));
  EXPECT_EQ(rows(strida::prod), (Floats{15, 48}));
  EXPECT_EQ(rows(strida::min), (Floats{1, 2}));
  EXPECT_EQ(rows(strida::max), (Floats{5, 6}));
  int64_t position = -1;
  strida::argmax(x_, scalar(position));
  EXPECT_EQ(position, 3);
  strida::argmin(x_, scalar(position));
  EXPECT_EQ(position, 0);

  EXPECT_EQ(strida::sum.query(x_).shape, Dims());
  EXPECT_EQ(strida::sum.query(x_, {.axes = 0}).shape, Dims{3});
  EXPECT_EQ(strida::sum.query(x_, {.axes = {0}}).shape, Dims{3});
  EXPECT_EQ(strida::sum.query(x_, {.axes = strida::Axes::none()}).count(), 6U);
  EXPECT_EQ(strida::sum.query(x_, {.axes = std::vector<int>{}}).count(), 6U);
  EXPECT_EQ(strida::sum.query(x_, {.axes = {0, -1}, .keepdims = true}).shape, (Dims{1, 1}));
  Half half{};
  strida::sum(x_, scalar(half), {.dtype = strida::kFloat16});
  EXPECT_EQ(half.bits, 0x4d40);  // 21
}

TEST_F(CppInterface, AbsentElementsAndWeights) {
  data_[0] = NAN;
  const std::array<bool, 3> where{true, true, false};
  strida::sum(x_, two_, {.axes = 1, .where = where, .skipna = true});
  EXPECT_EQ(two_, (Floats{5, 8}));
  const Floats weights{2, 1, 3};
  strida::mean(x_, two_, {.axes = 1, .skipna = true, .weights = weights});
  EXPECT_EQ(two_, (Floats{3.5, 26.0F / 6}));
  Positions found(2);
  strida::count(x_, found, {.axes = 1, .where = where});
  EXPECT_EQ(found, (Positions{1, 2}));
  const std::array<int32_t, 2> words{0b101, 0b110};
  strida::topk(x_, {two_.data(), {2, 1}}, {found.data(), {2, 1}},
               {.skipna = true, .bitmask = ConstView(words.data(), {2, 1})});
  EXPECT_EQ(found, (Positions{2, 2}));
  strida::topk(x_, {two_.data(), {2, 1}}, {found.data(), {2, 1}},
               {.largest = false, .where = where, .skipna = true});
  EXPECT_EQ(found, (Positions{1, 1}));
}

TEST_F(CppInterface, Statistics) {
  strida::var(x_, two_, {.axes = 1, .ddof = 1});
  EXPECT_EQ(two_, (Floats{4, 4}));
  strida::stddev(x_, two_, {.axes = 1, .ddof = 1});
  EXPECT_EQ(two_, (Floats{2, 2}));
  Positions counts(2);
  Floats means(2);
  strida::moments(x_, counts, means, two_, {.axes = 1, .ddof = 2});
  EXPECT_EQ(std::tie(counts, means, two_), std::tuple(Positions{3, 3}, Floats{3, 4}, Floats{8, 8}));
  EXPECT_EQ(strida::moments.query_each(x_)[0].dtype, strida::dtype_of<int64_t>);

  const Floats ramp{0, 1, 2};
  const Floats rows{1, 3, 5, 6, 4, 2};
  const ConstView matrix(rows.data(), {2, 3});
  strida::corr(matrix, ramp, two_, {.axes = 1});
  EXPECT_EQ(two_, (Floats{1, -1}));
  strida::cov(ramp, matrix, two_, {.axes = 1, .ddof = 1});
  EXPECT_EQ(two_, (Floats{2, -2}));
  std::vector<Floats> each(5, Floats(2));
  strida::comoments(matrix, ramp, counts, each[0], each[1], each[2], each[3], each[4],
                    {.axes = 1, .ddof = 1});
  EXPECT_EQ(each, (std::vector<Floats>{{3, 4}, {1, 1}, {4, 4}, {1, 1}, {2, -2}}));
  EXPECT_EQ(strida::comoments.query_each(matrix, ramp)[5].dtype, strida::dtype_of<float>);
  const Positions halves{0, 0, 0, 1, 1, 1};
  const Floats weights{1, 0, 1, 1, 1, 0};
  strida::group_reduce(rows, halves, two_,
                       {.size = 2, .op = strida::GroupOp::kStd, .weights = weights});
  EXPECT_EQ(two_, (Floats{2, 1}));

  strida::median(x_, two_, {.axes = 1});
  EXPECT_EQ(two_, (Floats{3, 4}));
  const std::array q{0.1, 1.0};
  EXPECT_EQ(strida::quantile.query(x_, q, {.axes = 0}).shape, (Dims{2, 3}));
  strida::quantile(x_, q, two_, {.method = strida::QuantileMethod::kHigher});
  EXPECT_EQ(two_, (Floats{2, 6}));

  const Positions labels{1, -1, 1};
  const strida::GroupReduceOptions groups{.size = 2, .op = strida::GroupOp::kSum, .axis = 1};
  strida::group_reduce(
      x_, labels, {four_.data(), strida::group_reduce.query(x_, labels, groups).shape}, groups);
  EXPECT_EQ(four_, (Floats{0, 4, 0, 10}));

  const strida::GroupQuantileOptions highest{.size = 2,
                                             .method = strida::QuantileMethod::kInvertedCdf};
  EXPECT_EQ(strida::group_quantile.query(rows, halves, q, highest).shape, (Dims{2, 2}));
  strida::group_quantile(rows, halves, 1.0, two_, highest);
  EXPECT_EQ(two_, (Floats{5, 6}));
}

TEST_F(CppInterface, Windows) {
  const Floats series{1, 5, 2, 8};
  const strida::MovingOptions counts{.window = 2, .op = strida::GroupOp::kCount};
  EXPECT_EQ(strida::moving.query(series, counts).dtype.code, STRIDA_INT);
  strida::moving(series, four_, {.window = 2, .min_count = 1});
  EXPECT_EQ(four_, (Floats{1, 3, 3.5, 5}));
  EXPECT_EQ(strida::moving_quantile.query(series, 0.5, {.window = 3}).shape, (Dims{4}));
  strida::moving_quantile(
      series, 0.5, four_,
      {.window = 3, .center = true, .min_count = 0, .method = strida::QuantileMethod::kHigher});
  EXPECT_EQ(four_, (Floats{5, 2, 5, 8}));
}

TEST_F(CppInterface, RunningTopk) {
  Positions ids(2, -1);
  const Floats first{4, 1, 9};
  strida::topk_update(two_, ids, first, {.first_id = 10, .largest = false});
  const Floats second{0, 4};
  const Positions second_ids{-1, 3};
  strida::topk_update(two_, ids, second, {.x_ids = second_ids, .largest = false});
  EXPECT_EQ(std::tie(two_, ids), std::tuple(Floats{1, 4}, Positions{11, 3}));
}

TEST_F(CppInterface, Tokens) {
  Positions ids(2);
  const Floats temperatures{0, 2};
  strida::sample(x_, ids, two_, {.temperature = temperatures, .top_k = 2, .uniform = 0.9});
  EXPECT_EQ(ids, (Positions{1, 2}));
  EXPECT_EQ(two_[0], 0);
  EXPECT_NEAR(two_[1], -std::log1p(std::exp(1.0)), 1e-6);

  strida::sample(x_, ids, two_, {.temperature = 0.5, .seed = 7, .step = 3});
  Floats again(2);
  strida::log_probs(x_, ids, again, {.temperature = 0.5});
  EXPECT_EQ(again, two_);
  const Floats upstream{1, 0};
  strida::log_probs_gradient(x_, ids, upstream, {six_.data(), {2, 3}}, {.temperature = 0.5});
  EXPECT_NEAR(six_[ids[0]], 2 * (1 - std::exp(two_[0])), 1e-6);

  const Floats shares{0.5, 2};
  EXPECT_EQ(status_of([&] { strida::sample(x_, ids, two_, {.top_p = shares, .seed = 1}); }),
            STRIDA_ERROR_VALUE);
  strida::sample(x_, ids, two_, {.top_p = shares, .seed = 1, .mode = strida::SampleMode::kSkip});
  EXPECT_EQ(ids[1], -1);

  const std::vector<strida::SampleOptions> bad{{.temperature = -1, .seed = 1},
                                               {.temperature = 1e39, .seed = 1},
                                               {.top_p = 1.5, .seed = 1},
                                               {.min_p = NAN, .seed = 1},
                                               {.uniform = 1},
                                               {.temperature = 1},
                                               {},
                                               {.seed = 1, .uniform = 0.5}};
  for (const strida::SampleOptions& options : bad) {
    EXPECT_EQ(status_of([&] { strida::sample(x_, ids, two_, options); }), STRIDA_ERROR_VALUE);
  }
  EXPECT_EQ(status_of([&] { strida::log_probs(x_, ids, two_, {.temperature = 0}); }),
            STRIDA_ERROR_VALUE);
}

TEST_F(CppInterface, ARequestAndItsScores) {
  const Positions seen{1, 2, 2};
  const Positions banned{0};
  EXPECT_EQ(strida::penalize.query(x_, {.history = seen}).shape, (Dims{2, 3}));
  strida::penalize(x_, x_,
                   {.history = seen,
                    .bias_ids = banned,
                    .bias_values = -INFINITY,
                    .prompt_length = 1,
                    .repetition = 2,
                    .frequency = 0.25,
                    .presence = 1});
  EXPECT_EQ(data_, (Floats{-INFINITY, 2.5, 0, -INFINITY, 1, 0.5}));

  std::vector<int32_t> words(2);
  const View kept(words.data(), {2, 1});
  strida::kept_tokens(x_, kept,
                      {.temperature = 100, .top_p = 0.8, .order = strida::CutOrder::kLlamaCpp});
  EXPECT_EQ(words, (std::vector{0b010, 0b110}));

  const Positions ids{1, 2};
  Floats entropy(2);
  Floats logsumexp(2);
  Positions rank(2);
  EXPECT_EQ(strida::token_scores.query_each(x_, ids)[3].dtype, strida::dtype_of<int64_t>);
  strida::token_scores(x_, ids, two_, entropy, logsumexp, rank, {.bitmask = kept});
  EXPECT_EQ((Floats{two_[0], entropy[0], logsumexp[0]}), (Floats{0, 0, 2.5}));
  EXPECT_EQ(rank, (Positions{1, 2}));
  const Floats ones{1, 1};
  strida::token_scores_gradient(x_, ids, {.logsumexp = ones}, {six_.data(), {2, 3}},
                                {.bitmask = kept});
  EXPECT_NEAR(six_[5], std::exp(two_[1]), 1e-6);
  EXPECT_EQ(status_of([&] { strida::penalize(x_, x_, {.repetition = 0}); }), STRIDA_ERROR_VALUE);
  EXPECT_EQ(status_of([&] { strida::kept_tokens(x_, kept, {.top_p = 2}); }), STRIDA_ERROR_VALUE);
}

TEST_F(CppInterface, Selection) {
  Positions positions(4);
  const View values(four_.data(), {2, 2});
  const View indices(positions.data(), {2, 2});
  strida::topk(x_, values, indices, {.k = 2});
  EXPECT_EQ(four_, (Floats{5, 3, 6, 4}));
  strida::topk(x_, values, indices, {.k = 2, .largest = false});
  EXPECT_EQ(positions, (Positions{0, 2, 1, 2}));
  const std::array lengths{2, 1};
  strida::topk(x_, values, indices, {.k = 2, .sorted = false, .lengths = lengths});
  EXPECT_EQ(positions, (Positions{0, 1, 0, -1}));
  EXPECT_EQ(strida::topk.query(x_, {.k = 1, .axis = 0}).shape, (Dims{1, 3}));
  EXPECT_THROW(
      strida::topk(x_, values, indices, {.k = 2, .index_dtype = strida::dtype_of<int32_t>}),
      strida::Error);

  strida::kth_value(x_, two_, {.k = 1, .largest = true});
  EXPECT_EQ(two_, (Floats{5, 6}));
  EXPECT_EQ(strida::kth_value.query(x_, {.axis = 0, .keepdims = true}).shape, (Dims{1, 3}));
}

TEST_F(CppInterface, Mesh) {
  const Positions columns{2, -1};
  const View out(four_.data(), {2, 2});
  strida::mesh_take(x_, {{1, columns}}, out);
  EXPECT_EQ(four_, (Floats{3, 3, 4, 4}));
  strida::mesh_take(x_, {{1, columns}}, out,
                    {.mode = strida::MeshMode::kSkip, .fill = scalar(9.0F)});
  EXPECT_EQ(four_, (Floats{3, 9, 4, 9}));
  EXPECT_EQ(status_of([&] {
              strida::mesh_take(x_, {{1, columns}}, out, {.fill = scalar(9.0)});
            }),
            STRIDA_ERROR_TYPE);
  EXPECT_EQ(strida::mesh_take.query(x_, {{0, columns}, {1, columns}}).shape, (Dims{2, 2}));

  strida::mesh_add(x_, {{1, columns}}, scalar(10.0F));
  EXPECT_EQ(data_, (Floats{1, 5, 23, 6, 2, 24}));
  const Positions per_row{0, 1};
  strida::mesh_set(x_, {{1, ConstView(per_row.data(), {2, 1})}}, scalar(0.0F), {.batched = true});
  EXPECT_EQ(data_, (Floats{0, 5, 23, 6, 0, 24}));
  EXPECT_EQ(strida::mesh_set.query(x_, {{1, columns}}, scalar(0.0F)).count(), 4U);
}

TEST_F(CppInterface, Lists) {
  strida::flatten({x_}, six_, {.order = strida::Order::kF});
  EXPECT_EQ(six_, (Floats{1, 6, 5, 2, 3, 4}));
  EXPECT_EQ(strida::flatten.query({x_, x_}, {.dtype = strida::kFloat16}).dtype, strida::kFloat16);

  std::vector<Floats> pieces{Floats(2), Floats(4)};
  const strida::ViewList list(pieces);
  EXPECT_EQ(strida::unflatten.query(six_, list).shape, Dims{6});
  strida::unflatten(Floats{3, 4, 0, 0, 12, 0}, list);
  float norm = 0;
  strida::global_norm(list, scalar(norm));
  EXPECT_EQ(norm, 13);
  EXPECT_EQ(strida::global_norm.query(list).dtype, strida::dtype_of<float>);

  int32_t flag = -1;
  strida::check_non_finite(list, scalar(0.5), scalar(flag));
  EXPECT_EQ(flag, 0);
  EXPECT_EQ(pieces[0], (Floats{1.5, 2}));
  pieces[1][3] = NAN;
  strida::check_non_finite(list, scalar(flag), {.stream = nullptr});
  EXPECT_EQ(flag, 1);
  EXPECT_EQ(strida::check_non_finite.query(list).dtype, strida::dtype_of<int32_t>);
  EXPECT_EQ(strida::check_non_finite.query(list, scalar(0.5)).count(), 1U);
}

TEST_F(CppInterface, AViewCopiesADescriptor) {
  Positions shape{2};
  const Positions strides{3};
  const ConstView column(strida_tensor{data_.data(), strida::kCpu, 1, strida::dtype_of<float>,
                                       shape.data(), strides.data(), 4});
  shape[0] = 99;
  strida::flatten({column}, two_);
  EXPECT_EQ(two_, (Floats{5, 2}));
}

TEST_F(CppInterface, ErrorsCarryTheStatusAndTheMessage) {
  try {
    strida::mesh_take(x_, {{0, Positions{7}}}, View(six_.data(), {1, 3}));
    FAIL();
  } catch (const strida::Error& error) {
    EXPECT_EQ(error.status(), STRIDA_ERROR_INDEX);
    EXPECT_STREQ(error.what(), strida_last_error());
  }
  EXPECT_EQ(status_of([&] { return View(data_.data(), Positions(9, 1)); }), STRIDA_ERROR_VALUE);
  EXPECT_EQ(status_of([&] { return View(data_.data(), {2, 3}, {1}); }), STRIDA_ERROR_VALUE);
  EXPECT_EQ(status_of([] { strida::set_num_threads(0); }), STRIDA_ERROR_VALUE);
  EXPECT_EQ(status_of([] { strida::synchronize(strida::kCpu, {}); }), STRIDA_OK);
}

TEST_F(CppInterface, RunsOnAHostsThreadsAndWorkspaceWithoutAllocating) {
  int most_lanes = 0;
  const auto run = [&](int32_t lanes, auto task) {
    most_lanes = std::max(most_lanes, lanes);
    for (int32_t lane = 0; lane < lanes; ++lane) task(lane);
  };
  const strida_executor executor = strida::make_executor(run, 3);
  Floats row(1 << 21);
  row[12345] = 1;
  const strida::ViewList list{row};
  Positions positions(2);
  float norm = 0;
  std::vector<std::byte> arena(
      std::max(strida::topk.query(row, {.k = 2}, {.executor = &executor}).workspace_size,
               strida::global_norm.query(list, {.executor = &executor}).workspace_size));
  const strida::Context context{.executor = &executor, .workspace = arena};

  const uint64_t before = support::allocation_count();
  strida::topk(row, two_, positions, {.k = 2}, context);
  strida::global_norm(list, scalar(norm), context);
  EXPECT_EQ(support::allocation_count(), before);
  EXPECT_EQ(positions, (Positions{12345, 0}));
  EXPECT_EQ(norm, 1);
  EXPECT_TRUE(most_lanes == 2 || most_lanes == 3);

  const uint64_t without_workspace = support::allocation_count();
  strida::topk(row, two_, positions, {.k = 2}, {.executor = &executor});
  EXPECT_GT(support::allocation_count(), without_workspace);
}

}  // namespace
