// Each way to draw a token or to score one, at its edges. The cases have so many elements that
// `conforms` runs them with normal and with small capacities, which send them down different paths.
// In the shim, one or two rows are few enough to be split.
#include <cuda_runtime.h>

#include "conformance/cases/token_cases.hpp"
#include "conformance/suite.hpp"
#include "launches.hpp"
#include "stream.hpp"

namespace conformance {
namespace {

using strida::cuda::check;

constexpr int64_t kLargeCase = 16'384;
constexpr int64_t kSplitLength = 49'152;  // the least, with normal capacities
constexpr Type kOneOfEachWidth[] = {kE4M3, kBF16, kF32, kF64};

struct Cuts {
  double top_k = 0;
  double top_p = 1;
  double min_p = 0;
  double temperature = 0.8;
};

// One for each method: greedy, all tiles weighed, peaks counted, tokens counted. With a large top_k
// and a top_p, the nucleus ends above the first window.
std::vector<Cuts> every_method(int64_t length) {
  const double most = std::floor(0.7 * static_cast<double>(length));
  return {{.temperature = 0}, {},     {.min_p = 0.01}, {3, 0.9},
          {0, 0.9},           {most}, {most, 0.8},     {0, 0.999, 0.2}};
}

// Settings in device memory. The rows take the cuts in turn.
TokenOptions for_each_row(int64_t rows, const std::vector<Cuts>& cuts) {
  const auto column = [&](Type type, double Cuts::*field) {
    Numbers numbers;
    for (int64_t row = 0; row < rows; ++row) numbers.push_back(cuts[row % cuts.size()].*field);
    return tensor_of(type, {rows}, numbers);
  };
  return {column(kF32, &Cuts::temperature), column(kI32, &Cuts::top_k), column(kF64, &Cuts::top_p),
          column(kF64, &Cuts::min_p), generate(kU64, {rows}, Data::kAnyBits)};
}

Tensor any_ids(int64_t rows, int64_t count, int64_t length) {
  Tensor ids = filled(kI64, {rows, count}, 0);
  for (Bits& id : ids.values) id = dice().between(-1, length - 1);
  return ids;
}

Case gradient_of(const Tensor& logits, const Tensor& ids, const TokenOptions& options = {}) {
  return log_probs_gradient(logits, ids,
                            generate(log_prob_type(logits.type), ids.shape, Data::kNoise), options);
}

void expect_right_scores(const Tensor& logits, int64_t id_count, const TokenOptions& options = {}) {
  const Tensor ids = any_ids(logits.shape[0], id_count, logits.shape[1]);
  EXPECT_TRUE(conforms(log_probs(logits, ids, options)));
  EXPECT_TRUE(conforms(gradient_of(logits, ids, options)));
  const Tensor one_id = any_ids(logits.shape[0], 1, logits.shape[1]);
  const Tensor upstream = generate(log_prob_type(logits.type), one_id.shape, Data::kNoise);
  EXPECT_TRUE(conforms(token_scores(logits, one_id, options)));
  EXPECT_TRUE(conforms(token_scores_gradient(logits, one_id, {upstream, upstream}, options)));
}

void expect_right_draws(const Tensor& logits, TokenOptions options) {
  EXPECT_TRUE(conforms(sample(logits, options)));
  options.seed.reset();
  EXPECT_TRUE(conforms(kept_tokens(logits, options)));
}

void expect_right_in_every_way(const Tensor& logits, const TokenOptions& masks = {}) {
  TokenOptions options = for_each_row(logits.shape[0], every_method(logits.shape[1]));
  options.where = masks.where;
  options.bitmask = masks.bitmask;
  options.order = static_cast<int32_t>(dice().below(3));
  expect_right_draws(logits, options);
  expect_right_scores(logits, 2, masks);
}

// The rows do not fill the last block. A top_k or a top_p makes teams give way earlier.
TEST(CudaTokens, TeamsOfEverySizeAndTheFirstRowsBeyondThem) {
  for (const int64_t length : {1, 8, 9, 17, 64, 96, 97, 256, 257}) {
    const Tensor logits = any_logits(dice().pick(kOneOfEachWidth), {19, length});
    const Tensor ids = any_ids(19, 3, length);
    for (const Case& call : {sample(logits, for_each_row(19, every_method(length))),
                             sample(logits, {.min_p = real(0.1), .seed = integer(1)}),
                             log_probs(logits, ids), gradient_of(logits, ids)}) {
      EXPECT_EQ(launches_of(call), Launches{1}) << call.describe();
    }
  }
}

// An odd pitch starts each row at another place in a pack. The weight lies at both ends, and the
// gaps between the rows hold something else.
TEST(CudaTokens, TheFirstAndLastPacksCountAtEveryAddress) {
  constexpr int64_t kRows = 9;
  constexpr int64_t kLength = 2046;
  for (const Type type : {kF16, kF32, kF64}) {
    Tensor logits = normal_logits(type, {kRows, kLength}, 1);
    for (int64_t row = 0; row < kRows; ++row) {
      logits.values[row * kLength + row % 2] = from_double(type, 9);
      logits.values[(row + 1) * kLength - 1 - row % 3] = from_double(type, 9);
    }
    logits = laid_out(logits, {kLength + 3, 1});
    expect_right_in_every_way(logits);
    expect_right_in_every_way(
        logits, {.where = generate_where(logits.shape), .bitmask = generate_bitmask(logits.shape)});
  }
}

TEST(CudaTokens, RowsWithGapsOrReversedAreReadByTokens) {
  for (const Type type : kOneOfEachWidth) {
    const Ints strides = dice().pick<Ints>({{1, 8}, {2050, -1}, {6200, 3}});
    expect_right_in_every_way(laid_out(normal_logits(type, {8, 2050}, 2), strides));
  }
}

// The gradient is stored by packs only if it starts where the logits do within one.
TEST(CudaTokens, AGradientMayBeInOrOutOfStepWithItsLogits) {
  for (const Type type : {kBF16, kF32}) {
    const Tensor logits = laid_out(normal_logits(type, {8, 2100}, 2), {2101, 1});
    Case call = gradient_of(logits, any_ids(8, 1, 2100));
    call.operand(Role::kOut).tensor.strides = {2102, 1};
    EXPECT_TRUE(conforms(call));
  }
}

// A greedy row, or one with a small top_k, skips the launches that the row beside it needs.
TEST(CudaTokens, SplitRowsTakeEveryMethod) {
  const std::vector<Cuts> cuts = every_method(kSplitLength);
  for (size_t i = 0; i < cuts.size(); i += 2) {
    const Tensor logits = normal_logits(kOneOfEachWidth[i / 2], {2, kSplitLength + 77}, 3);
    expect_right_draws(logits, for_each_row(2, {cuts[i], cuts[i + 1]}));
  }
  expect_right_scores(normal_logits(kBF16, {2, kSplitLength + 77}, 3), 1);
}

// In llama.cpp's order, a row whose window is closed above is swept again at its own temperature.
TEST(CudaTokens, EveryOrderTakesEveryMethodAtEveryTemperature) {
  constexpr int64_t kLength = 2100;
  std::vector<Cuts> cuts = every_method(kLength);
  for (const int32_t order : {STRIDA_CUTS_VLLM, STRIDA_CUTS_LLAMA_CPP}) {
    for (const double temperature : {0.05, 30.0, 1e33}) {
      for (Cuts& each : cuts) each.temperature = temperature;
      cuts[0] = {1500, 0.9, 1e-3, temperature};
      TokenOptions options = for_each_row(8, cuts);
      options.order = order;
      expect_right_draws(normal_logits(kF32, {8, kLength}, temperature == 30 ? 40 : 2), options);
    }
  }
}

// Ties and infinite logits overflow the list, so that the searches read the row itself. In a sorted
// row, all the tokens of the best slices reach the k-th peak.
TEST(CudaTokens, CandidatesThatDoNotFitTheListAreFoundInTheRow) {
  constexpr int64_t kLength = 4500;
  for (const Data data : {Data::kConstant, Data::kFewValues, Data::kAscending, Data::kClustered}) {
    const Tensor logits = generate(dice().pick({kF32, kF64}), {4, kLength}, data);
    expect_right_draws(logits, for_each_row(4, {{30, 0.5}, {0, 0.6}, {4400}, {0, 1, 1}}));
  }
  const Tensor infinite = filled(kF16, {4, kLength}, kInf);
  expect_right_draws(infinite, for_each_row(4, {{}, {0, 0.6}, {4400, 0.9}, {1}}));
  expect_right_scores(infinite, 1);
}

// More rows than there are notes in the workspace, or blocks in a small grid. Each leaves its block
// in another state.
TEST(CudaTokens, ABlockForgetsItsEarlierRows) {
  Tensor logits = normal_logits(kF32, {19, 1000}, 2);
  for (const int64_t row : {1, 12}) logits.values[row * 1000 + 999] = from_double(kF32, kNan);
  expect_right_in_every_way(logits);
}

// Above 32 ids, tables of bits tell which ones repeat. With small capacities, tokens share bits.
TEST(CudaTokens, RepeatedIdsAddUpInOrder) {
  for (const int64_t count : {3, 32, 33, 700}) {
    const Tensor logits = normal_logits(kF32, {2, kLargeCase / 2}, 1);
    Tensor ids = any_ids(2, count, kLargeCase / 2);
    for (size_t i = 2; i < ids.values.size(); i += 3) ids.values[i] = ids.values[i / 3];
    EXPECT_TRUE(conforms(gradient_of(logits, ids)));
  }
}

// So many ids split even a short row, and most of its parts have no tokens.
TEST(CudaTokens, IdsMayOutnumberTheTokens) {
  EXPECT_EQ(launches_of(log_probs(normal_logits(kF32, {1, 70}, 1), any_ids(1, kSplitLength, 70))),
            Launches{3});
  expect_right_scores(normal_logits(kBF16, {1, 5}, 1), 1200);
  expect_right_scores(filled(kF32, {2, 0}, 0), 40);
}

// Stages that the host's own numbers rule out are not launched.
TEST(CudaTokens, OnlyAFewLongRowsTakeMoreThanOneLaunch) {
  const auto launches = [](const Tensor& logits, TokenOptions options, bool on_host = true) {
    options.seed = integer(1);
    Case call = sample(logits, options);
    for (Operand& operand : call.operands) operand.on_host = on_host && operand.tensor.rank() == 0;
    return launches_of(call).kernels;
  };
  const Tensor row = normal_logits(kBF16, {1, kSplitLength}, 3);
  EXPECT_EQ(launches(row, {.temperature = real(0)}), 1);
  EXPECT_EQ(launches(row, {.top_k = integer(50), .top_p = real(0.9)}), 1);
  EXPECT_EQ(launches(row, {.min_p = real(0.05)}), 3);
  EXPECT_EQ(launches(row, {.top_p = real(0.9)}), 4);
  EXPECT_EQ(launches(row, {.top_k = integer(50)}, false), 4);
  EXPECT_EQ(launches(normal_logits(kBF16, {1, kSplitLength - 1}, 3), {.top_p = real(0.9)}), 1);
  EXPECT_EQ(launches(normal_logits(kBF16, {1, 262'145}, 3), {.top_k = integer(50)}), 2);

  const Tensor ids = any_ids(1, 5, kSplitLength);
  EXPECT_EQ(launches_of(log_probs(row, ids)), Launches{3});
  EXPECT_EQ(launches_of(gradient_of(row, ids)), Launches{3});
}

TEST(CudaTokens, TheWorkspaceDoesNotFollowTheBatch) {
  backend::configure(1);
  const auto workspace = [](Operator op, int64_t rows, int64_t length) {
    const Ints shape{rows, length};
    const strida_device device = backend::traits().device;
    Arguments call{.op = op};
    call.x = {nullptr, device, 2, kF32, shape.data()};
    call.indices = {nullptr, device, 1, kI64, shape.data()};
    if (op == Operator::kSample) call.extras[static_cast<size_t>(Extra::kSeed)] = call.indices;
    strida_plan plan{sizeof plan};
    const strida_context context = backend::context();
    EXPECT_EQ(call.query(&context, &plan), STRIDA_OK) << strida_last_error();
    return plan.workspace_size;
  };
  EXPECT_EQ(workspace(Operator::kSample, 100'000, 262'144), 0U);
  EXPECT_EQ(workspace(Operator::kSample, 100'000, 2'000'000),
            workspace(Operator::kSample, 1000, 2'000'000));
  EXPECT_LT(workspace(Operator::kSample, 1, 2'000'000), 600'000U);
  EXPECT_EQ(workspace(Operator::kLogProbs, 1000, 2'000'000), 0U);
  EXPECT_LT(workspace(Operator::kLogProbs, 1, 2'000'000'000), 20'000U);
}

// A server captures its step once. Between replays it changes the step and the requests' settings.
TEST(CudaTokens, AGraphDrawsAnewWhenItsSettingsChangeOnTheDevice) {
  backend::configure(1);
  const Ints rows{2};
  for (const int64_t length : {int64_t{50}, int64_t{3000}, kSplitLength}) {
    const Tensor logits = normal_logits(kF32, {2, length}, 1);
    TokenOptions options = for_each_row(2, {{}});
    const Case call = sample(logits, options);
    Staged staged(call);
    const Buffer step(8);
    const Buffer top_p(16);
    const Buffer ids(16);
    staged.arguments.extras[static_cast<size_t>(Extra::kStep)] = view_of(step, kI64, {});
    staged.arguments.extras[static_cast<size_t>(Extra::kTopP)] = view_of(top_p, kF64, rows);
    staged.arguments.indices = view_of(ids, kI64, rows);

    const Stream stream;
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t executable = nullptr;
    check(cudaStreamBeginCapture(stream.handle(), cudaStreamCaptureModeGlobal), "begin capture");
    EXPECT_EQ(staged.arguments.run(&stream.context), STRIDA_OK) << strida_last_error();
    check(cudaStreamEndCapture(stream.handle(), &graph), "cudaStreamEndCapture");
    check(cudaGraphInstantiate(&executable, graph), "cudaGraphInstantiate");

    Values earlier;
    for (const auto& [number, share] : {std::pair{0, 1.0}, {1, 1.0}, {1, 0.0}}) {
      options.step = integer(number);
      options.top_p = tensor_of(kF64, rows, {share, share / 2});
      step.set_element(kI64, 0, number);
      for (const int row : {0, 1}) top_p.set_element(kF64, row, options.top_p->values[row]);
      check(cudaGraphLaunch(executable, stream.handle()), "cudaGraphLaunch");
      EXPECT_EQ(stream.wait(), STRIDA_OK);
      const Values drawn{ids.element(kI64, 0), ids.element(kI64, 1)};
      EXPECT_EQ(drawn, oracle::sample(logits, options).ids.values) << length;
      EXPECT_NE(drawn, std::exchange(earlier, drawn)) << length;
    }
    check(cudaGraphExecDestroy(executable), "cudaGraphExecDestroy");
    check(cudaGraphDestroy(graph), "cudaGraphDestroy");
  }
}

// In teams, in blocks and in parts, and in a row that has no token to read. The rows lie in memory
// in reverse, so the first bad id is not the first to be met.
TEST(CudaTokens, TheFirstBadIdGoesToTheCallsFaultRecord) {
  backend::configure(1);
  const Buffer record(STRIDA_FAULT_RECORD_SIZE);
  record.write(Bytes(STRIDA_FAULT_RECORD_SIZE));
  Stream stream;
  stream.context.fault_record = record.data();
  for (const auto& [length, count] :
       {std::pair<int64_t, int64_t>{9, 4}, {1000, 4}, {kSplitLength, 4}, {0, 40}}) {
    const Tensor logits = laid_out(filled(kF16, {2, length}, 0), {-length - 1, 1});
    const Tensor ids = filled(kI64, {2, count}, -1);
    const TokenOptions options{.bitmask = generate_bitmask(logits.shape)};
    for (Case call : {log_probs(logits, ids, options), gradient_of(logits, ids, options)}) {
      Values& entries = call.operand(Role::kIndices).tensor.values;
      entries[2] = length + 7;
      entries[3] = entries[count] = INT64_MAX;
      const Staged staged(call);
      ASSERT_EQ(staged.arguments.run(&stream.context), STRIDA_OK) << strida_last_error();
      check(cudaStreamSynchronize(stream.handle()), "cudaStreamSynchronize");
      EXPECT_EQ(finish(STRIDA_OK), STRIDA_OK);  // the device's own record
      EXPECT_TRUE(refused(stream.wait(), STRIDA_ERROR_INDEX,
                          {"got " + std::to_string(length + 7), "position 2"}));
      EXPECT_EQ(stream.wait(), STRIDA_OK);
    }
  }
}

// One logit stands for the whole row. The shim takes a shorter one.
TEST(CudaTokens, PositionsAndTotalsMayExceed32And64Bits) {
  backend::configure(1);
  const Ints shape{fits(int64_t{1} << 33) ? int64_t{1} << 33 : 1 << 16};
  const Ints strides{0};
  const Case call = sample(filled(kF32, {1}, 5), {.uniform = real(0.75)});
  Staged staged(call);
  const Buffer id(8);
  const Buffer log_prob(4);
  staged.arguments.x.shape = shape.data();
  staged.arguments.x.strides = strides.data();
  staged.arguments.indices = view_of(id, kI64, {});
  staged.arguments.out = view_of(log_prob, kF32, {});
  const strida_context context = backend::context();
  ASSERT_EQ(finish(staged.arguments.run(&context)), STRIDA_OK) << strida_last_error();
  EXPECT_EQ(id.element(kI64, 0), shape[0] / 4 * 3);
  EXPECT_NEAR(to_double(kF32, log_prob.element(kF32, 0)), -std::log(shape[0]), 1e-5);
}

}  // namespace
}  // namespace conformance
