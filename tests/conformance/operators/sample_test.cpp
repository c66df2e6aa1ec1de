// sample and kept_tokens against their contract, and their bits in the shapes that take different
// methods.
#include <numeric>

#include "conformance/cases/token_cases.hpp"
#include "conformance/suite.hpp"

namespace conformance {
namespace {

constexpr double kLastUniform = 1 - 0x1p-53;

// Logits whose weights are these, over the largest.
Tensor weighing(Numbers weights) {
  for (double& weight : weights) weight = std::log(weight);
  return tensor_of(kF32, {std::ssize(weights)}, weights);
}

// Draws from copies of one row, once for each uniform.
Case draws(const Tensor& row, const Numbers& uniforms, TokenOptions options = {}) {
  const int64_t count = std::ssize(uniforms);
  Tensor logits{row.type, {count, row.shape[0]}, {0, 1}, {}};
  for (int64_t i = 0; i < count; ++i) {
    logits.values.insert(logits.values.end(), row.values.begin(), row.values.end());
  }
  options.uniform = tensor_of(kF64, {count}, uniforms);
  return sample(logits, options);
}

testing::AssertionResult gives_ids(const Case& call, const Numbers& ids) {
  return gives(call, ids, Role::kIndices);
}

// Whether a sweep of uniforms draws just these tokens.
testing::AssertionResult keeps(const Tensor& row, const TokenOptions& options,
                               const Numbers& expected) {
  Numbers uniforms{kLastUniform};
  for (int i = 0; i < 64; ++i) uniforms.insert(uniforms.end() - 1, i / 64.0);
  const Case call = draws(row, uniforms, options);
  Numbers ids = call.result(Role::kIndices);
  ids.erase(std::unique(ids.begin(), ids.end()), ids.end());
  if (ids == expected) return conforms(call);
  return testing::AssertionFailure() << "it keeps " << testing::PrintToString(ids);
}

// Whether sample draws just these tokens, and kept_tokens marks just these.
testing::AssertionResult keeps_and_marks(const Tensor& row, const TokenOptions& options,
                                         const Numbers& expected) {
  double word = 0;
  for (const double id : expected) word += std::exp2(id);
  const testing::AssertionResult marks = gives(kept_tokens(row, options), {word});
  return marks ? keeps(row, options, expected) : marks;
}

// Whether the default mode names the first bad row and its cause, and writes all rows all the same.
testing::AssertionResult reports_its_bad_row(const Case& call) {
  Staged staged(call);
  staged.arguments.sample_mode = STRIDA_SAMPLE_RAISE;
  for (int configuration = 0; configuration < backend::traits().configurations; ++configuration) {
    staged.reset();
    backend::configure(configuration);
    const strida_context context = backend::context();
    const strida_status status = staged.arguments.run(&context);
    if ((status == STRIDA_OK) != backend::traits().defers_bad_index) {
      return testing::AssertionFailure() << "the call itself gave the status " << status;
    }
    testing::AssertionResult result =
        refused(finish(status), STRIDA_ERROR_VALUE,
                {call.cause, "in row " + std::to_string(call.bad_row) + ";"});
    if (result) result = staged.holds_the_answer();
    if (result) result = refused(finish(STRIDA_OK), STRIDA_OK, {});
    if (!result) return result << "\nin " << call.describe();
  }
  return testing::AssertionSuccess();
}

TEST(Sample, DrawsByAscendingIndex) {
  const Case call = draws(weighing({0, 1, 4, 0, 3, 2, 0}), {0, 0.09, 0.11, 0.49, 0.51, 0.81});
  EXPECT_TRUE(gives_ids(call, {1, 1, 2, 2, 4, 5}));
  EXPECT_NEAR(call.result()[2], std::log(0.4), 1e-6);
  // The running weight must exceed the point, and a dropped token is never drawn.
  EXPECT_TRUE(gives_ids(draws(weighing({1, 1, 1, 1, 0}), {0.25, 0.5, kLastUniform}), {1, 2, 3}));
}

TEST(Sample, CutsInTheOrderOfTheContract) {
  const Tensor row = weighing({1, 4, 2, 10, 3});
  EXPECT_TRUE(keeps(row, {.top_k = integer(2)}, {1, 3}));
  EXPECT_TRUE(keeps(row, {.top_k = integer(-2)}, {0, 1, 2, 3, 4}));
  EXPECT_TRUE(keeps(row, {.top_p = real(0.8)}, {1, 3, 4}));
  EXPECT_TRUE(keeps(row, {.top_p = real(0)}, {3}));
  EXPECT_TRUE(keeps(row, {.min_p = real(0.19)}, {1, 2, 3, 4}));
  EXPECT_TRUE(keeps(row, {.min_p = real(1)}, {3}));
  // top_p takes its share of what top_k leaves, and min_p comes after it.
  EXPECT_TRUE(keeps(row, {.top_k = integer(3), .top_p = real(0.8)}, {1, 3}));
  EXPECT_TRUE(keeps(row, {.top_p = real(0.6), .min_p = real(0.35)}, {1, 3}));
  EXPECT_NEAR(draws(row, {0}, {.top_k = integer(2)}).result()[0], std::log(4.0 / 14), 1e-6);
}

TEST(Sample, EachOrderHasItsOwnCuts) {
  const Tensor row = weighing({1, 4, 2, 10, 3});
  // 10 is 71% of what min_p leaves, and half of the whole row.
  TokenOptions options{.top_p = real(0.65), .min_p = real(0.35)};
  EXPECT_TRUE(keeps_and_marks(row, options, {1, 3}));
  options.order = STRIDA_CUTS_VLLM;
  EXPECT_TRUE(keeps_and_marks(row, options, {3}));
  // At this temperature the weights are squared.
  options = {.temperature = real(0.5), .top_p = real(0.75)};
  EXPECT_TRUE(keeps_and_marks(row, options, {3}));
  options.order = STRIDA_CUTS_LLAMA_CPP;
  EXPECT_TRUE(keeps_and_marks(row, options, {1, 3, 4}));
  EXPECT_NEAR(draws(row, {0}, options).result()[0], std::log(16.0 / 125), 1e-6);
  // A token that weighs nothing to the cuts may weigh much in the draw.
  options = {.temperature = real(1000), .top_k = integer(3), .order = STRIDA_CUTS_LLAMA_CPP};
  const Tensor steep = tensor_of(kF32, {4}, {-300, 0, -200, -100});
  EXPECT_TRUE(keeps_and_marks(steep, options, {1, 2, 3}));
  options.min_p = real(1e-60);
  EXPECT_TRUE(keeps_and_marks(steep, options, {1, 3}));
}

TEST(KeptTokens, AGreedyRowKeepsOneAndABadRowNone) {
  const Tensor logits =
      tensor_of(kF16, {5, 3}, {1, 5, 5, 1, 5, -kInf, 1, kNan, 2, -kInf, -kInf, -kInf, 1, 2, 3});
  EXPECT_TRUE(
      gives(kept_tokens(logits, {.temperature = tensor_of(kF32, {5, 1}, {0, 1e-3, 1, 1, -1})}),
            {0b010, 0b011, 0, 0, 0}));
  EXPECT_TRUE(
      gives(kept_tokens(filled(kF32, {35}, 0), {.bitmask = filled(kI32, {3}, -1)}), {-1, 7}));
}

TEST(KeptTokens, UnderItsMaskLogProbsGivesTheBitsOfSample) {
  constexpr int64_t kRows = 8;
  for (int round = 0; round < 3 * std::ssize(kFloatTypes); ++round) {
    const Tensor logits =
        readable(normal_logits(kFloatTypes.at(round / 3), {kRows, dice().size(3000)}, 3));
    TokenOptions options{
        .temperature = tensor_of(kF32, {kRows}, {0, 0.6, 1, 2, 0.8, 0.8, 30, 0.01}),
        .top_k = tensor_of(kI32, {kRows}, {5, 0, 20, 0, 900, 0, 7, 50}),
        .top_p = tensor_of(kF32, {kRows}, {1, 0.9, 0.8, 1, 0.95, 0.99, 1, 1}),
        .min_p = tensor_of(kF32, {kRows}, {0, 0, 0, 0.1, 0, 0.01, 0, 0}),
        .order = round % 3};
    const Tensor kept = oracle::kept_tokens(logits, options);
    ASSERT_TRUE(conforms(kept_tokens(logits, options)));
    options.seed = integer(round);
    const Case drawn = sample(logits, options);
    ASSERT_TRUE(conforms(drawn));
    const Tensor ids = tensor_of(kI64, {kRows}, drawn.result(Role::kIndices));
    EXPECT_TRUE(gives(log_probs(logits, ids, {.temperature = options.temperature, .bitmask = kept}),
                      drawn.result()));
  }
}

TEST(Sample, OfEqualsTheLowestIndicesStay) {
  const Tensor row = tensor_of(kBF16, {6}, {-0.0, 0, -0.0, 1, 0, 0});
  EXPECT_TRUE(keeps(row, {.top_k = integer(3)}, {0, 1, 3}));
  EXPECT_TRUE(keeps(row, {.top_p = real(0.7)}, {0, 1, 2, 3}));
  EXPECT_TRUE(keeps(filled(kF64, {10}, 7), {.top_p = real(0.3)}, {0, 1, 2}));
  EXPECT_TRUE(keeps(filled(kF32, {3}, 7), {.min_p = real(1)}, {0, 1, 2}));
}

TEST(Sample, AGreedyRowNeedsNoRandomness) {
  const Case call = sample(tensor_of(kF32, {3, 3}, {1, 5, 5, 1, 5, 5, -0.0, 0, -1}),
                           {.temperature = tensor_of(kF64, {3}, {0, 1, 1e-50})});
  EXPECT_TRUE(gives_ids(call, {1, -1, 0}));
  EXPECT_TRUE(gives(call, {0, kNan, 0}));
}

TEST(Sample, ExtremeLogitsAndTemperaturesKeepTheirMeaning) {
  const Tensor infinite = tensor_of(kF16, {4}, {kInf, 60000, -kInf, kInf});
  EXPECT_TRUE(keeps(infinite, {.top_p = real(0.9), .min_p = real(0.5)}, {0, 3}));
  EXPECT_NEAR(draws(infinite, {0}).result()[0], std::log(0.5), 1e-6);
  // The weights are 1 / e^2 and 1 in each, so the first token has 11.9%.
  EXPECT_TRUE(gives_ids(
      draws(tensor_of(kF32, {2}, {-3e38, 3e38}), {0.119, 0.12}, {.temperature = real(3e38)}),
      {0, 1}));
  EXPECT_TRUE(gives_ids(
      draws(tensor_of(kF32, {2}, {0, 0x1p-148}), {0.119, 0.12}, {.temperature = real(0x1p-149)}),
      {0, 1}));
  EXPECT_TRUE(keeps(tensor_of(kF64, {2}, {1e17 - 16, 1e17}),
                    {.temperature = real(10), .min_p = real(0.3)}, {1}));
}

TEST(Sample, ARowThatCannotBeServedSparesTheOthers) {
  const Case rows = sample(tensor_of(kF32, {4, 2}, {1, kNan, -kInf, -kInf, kNan, 1, 1, 2}),
                           {.uniform = real(0), .bitmask = tensor_of(kI32, {4, 1}, {3, 3, 2, 4})});
  EXPECT_TRUE(gives_ids(rows, {-1, -1, 1, -1}));
  EXPECT_TRUE(gives(rows, {kNan, kNan, 0, kNan}));
  EXPECT_TRUE(gives_ids(sample(filled(kF32, {2, 0}, 0), {.seed = integer(1)}), {-1, -1}));

  for (const auto setting : {&TokenOptions::temperature, &TokenOptions::top_p, &TokenOptions::min_p,
                             &TokenOptions::uniform}) {
    TokenOptions options{.uniform = real(0)};
    const double too_high = setting == &TokenOptions::temperature ? 1e39 : 1 + 1e-15;
    options.*setting = tensor_of(kF64, {5}, {-1e-60, 0.25, too_high, kInf, kNan});
    EXPECT_TRUE(gives_ids(sample(filled(kF32, {5, 2}, 0), options), {-1, 0, -1, -1, -1}));
  }
}

TEST(Sample, ByDefaultTheFirstBadRowIsAnError) {
  const auto names = [](const Case& call, int64_t row, std::string_view cause) {
    EXPECT_EQ(call.bad_row, row);
    EXPECT_EQ(call.cause, cause);
    EXPECT_TRUE(reports_its_bad_row(call));
  };
  // The rows lie in memory in reverse, so the first bad one is not the first to be met.
  for (const Ints& shape : {Ints{40, 3}, Ints{5, 700}, Ints{3, 5000}}) {
    const int64_t length = shape[1];
    const Ints rows{shape[0]};
    const auto with_rows_of = [&](double second, double third) {
      Tensor logits = normal_logits(kF32, shape, 1);
      logits.values[2 * length - 1] = from_double(kF32, second);
      std::fill_n(logits.values.begin() + 2 * length, length, from_double(kF32, third));
      return laid_out(logits, {-length, 1});
    };
    names(sample(with_rows_of(kNan, -kInf), {.seed = integer(1)}), 1, "a NaN");
    names(sample(with_rows_of(0, -kInf), {.temperature = real(0)}), 2, "no token left");
    names(sample(with_rows_of(0, kNan), {.top_k = integer(2), .seed = integer(1)}), 2, "a NaN");
    const Tensor logits = with_rows_of(0, 0);
    const auto setting = [&](double usual, double bad) {
      Tensor all = filled(kF64, rows, usual);
      all.values[1] = all.values[2] = from_double(kF64, bad);
      return all;
    };
    names(sample(logits, {.temperature = setting(1, -1), .seed = integer(1)}), 1, "temperature: ");
    names(sample(logits, {.top_p = setting(1, 1.5), .seed = integer(1)}), 1, "top_p: ");
    names(sample(logits, {.min_p = setting(0, kNan), .seed = integer(1)}), 1, "min_p: ");
    names(sample(logits, {.uniform = setting(0.5, 1)}), 1, "uniform: ");
    names(sample(logits, {.temperature = setting(0, 1)}), 1, "seed: ");
    names(sample(logits, {.seed = integer(1), .where = filled(kBool, {}, 0)}), 0, "no token left");
  }
  names(sample(filled(kF32, {2, 0}, 0), {.seed = integer(1)}), 0, "no token left");
}

TEST(Sample, AnyBadRowIsReported) {
  for (int round = 0; round < 200; ++round) {
    const int64_t most = round % 20 == 0 ? 200'000 : 3000;
    if (!worth_running(most)) continue;
    const Case call = any_case(Operator::kSample, most);
    ASSERT_TRUE(call.bad_row < 0 ? conforms(call) : reports_its_bad_row(call));
  }
}

// The first 24 bits of this seed's uniform are 0.
TEST(Sample, ASeedNeverFavoursAnUnlikelyFirstToken) {
  constexpr uint32_t kSeed = 12'121'362;
  ASSERT_EQ(oracle::philox({0, 0, 0, 0}, {kSeed, 0})[0] >> 8, 0U);
  EXPECT_TRUE(gives_ids(sample(tensor_of(kF32, {2}, {-30, 0}), {.seed = integer(kSeed)}), {1}));
  // A first token of chance 1e-7 still has all of those uniforms.
  EXPECT_TRUE(gives_ids(sample(tensor_of(kF32, {2}, {-16, 0}), {.seed = integer(kSeed)}), {0}));
}

// From kat_vectors of Random123.
TEST(Sample, PhiloxGivesItsPublishedVectors) {
  using oracle::Words;
  EXPECT_EQ(oracle::philox({0, 0, 0, 0}, {0, 0}),
            (Words{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}));
  EXPECT_EQ(oracle::philox({~0U, ~0U, ~0U, ~0U}, {~0U, ~0U}),
            (Words{0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd}));
  EXPECT_EQ(
      oracle::philox({0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344}, {0xa4093822, 0x299f31d0}),
      (Words{0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}));

  // A flat row shows the first word's leading bits.
  const Tensor flat = filled(kF32, {2, 4096}, 0);
  const auto leading = [](Words counter) -> double {
    return oracle::philox(counter, {0x89abcdef, 0xf1234567})[0] >> 20;
  };
  EXPECT_TRUE(gives_ids(sample(flat, {.seed = filled(kU8, {2}, 0)}), {0x662, 0x662}));
  EXPECT_TRUE(gives_ids(sample(flat, {.seed = integer(0xf123456789abcdef), .step = integer(-2)}),
                        {leading({~1U, ~0U, 0, 0}), leading({~1U, ~0U, 1, 0})}));
}

TEST(Sample, SeededDrawsFollowTheDistribution) {
  constexpr int64_t kRows = 2000;
  const Numbers weights{5, 1, 8, 0.1, 3, 2, 6};
  Tensor logits = draws(weighing(weights), Numbers(kRows)).operand(Role::kX).tensor;
  Numbers counting(kRows);
  std::iota(counting.begin(), counting.end(), 0);
  const Tensor each = tensor_of(kI32, {kRows}, counting);
  for (TokenOptions options : {TokenOptions{.seed = integer(7)}, TokenOptions{.seed = each},
                               TokenOptions{.seed = filled(kI8, {kRows}, 7), .step = each}}) {
    options.top_k = integer(6);
    const Case call = sample(logits, options);
    const Numbers ids = call.result(Role::kIndices);
    double chi_square = 0;
    for (const int id : {0, 1, 2, 4, 5, 6}) {
      const double expected = kRows * weights[id] / 25;
      chi_square += std::pow(std::count(ids.begin(), ids.end(), id) - expected, 2) / expected;
    }
    EXPECT_LT(chi_square, 20.5);  // the 99.9% point for five degrees of freedom
    EXPECT_TRUE(conforms(call));
  }
}

TEST(Sample, ARequestGetsTheSameTokenAloneAndInAnyBatch) {
  for (const int64_t length : {9, 300, 5000}) {
    constexpr int64_t kRows = 6;
    const Tensor logits = normal_logits(kF32, {kRows, length}, 2);
    const TokenOptions batch{.temperature = tensor_of(kF32, {kRows}, {1, 0, 0.7, 2, 1, 0.9}),
                             .top_k = tensor_of(kI32, {kRows}, {0, 5, 5, 0, 4000, 0}),
                             .top_p = tensor_of(kF32, {kRows}, {1, 1, 0.9, 0.9, 0.99, 1}),
                             .min_p = tensor_of(kF32, {kRows}, {0, 0, 0, 0, 0.001, 0.05}),
                             .seed = generate(kU64, {kRows}, Data::kAnyBits)};
    const Case together = sample(laid_out(logits, {1, kRows}), batch);
    ASSERT_TRUE(conforms(together));
    for (int64_t row = 0; row < kRows; ++row) {
      const auto own = [&](const std::optional<Tensor>& all) {
        return Tensor{all->type, {}, {}, {all->values[row]}};
      };
      const auto first = logits.values.begin() + row * length;
      const Case alone = sample({kF32, {length}, {1}, Values(first, first + length)},
                                {own(batch.temperature), own(batch.top_k), own(batch.top_p),
                                 own(batch.min_p), own(batch.seed)});
      EXPECT_TRUE(gives_ids(alone, {together.result(Role::kIndices)[row]}));
      EXPECT_TRUE(gives(alone, {together.result()[row]}));
    }
  }
}

TEST(Sample, WithoutCutsItReportsTheBitsOfLogProbs) {
  for (const Type type : {kBF16, kF32, kF64}) {
    const Tensor logits = normal_logits(type, {5, 3001}, 3);
    const Case drawn = sample(logits, {.temperature = real(0.8), .seed = integer(3)});
    const Tensor ids = tensor_of(kI64, {5}, drawn.result(Role::kIndices));
    EXPECT_TRUE(conforms(drawn));
    EXPECT_TRUE(gives(log_probs(laid_out(logits, {1, 5}), ids, {.temperature = real(0.8)}),
                      drawn.result()));
  }
}

TEST(Sample, ANucleusMayBeMostOfALongRow) {
  for (const int64_t length : {40'000, 2'100'000}) {
    if (!fits(length)) continue;
    const Case call = draws(filled(kBF16, {length}, -3), {kLastUniform}, {.top_p = real(0.75)});
    EXPECT_TRUE(gives_ids(call, {0.75 * length - 1}));
    EXPECT_NEAR(call.result()[0], -std::log(0.75 * length), 4e-6 * 14);
  }
}

TEST(Sample, FindsTheFewTokensThatAMaskAllows) {
  constexpr int64_t kLength = 50'257;
  if (!fits(kLength)) return;
  Tensor bitmask = filled(kI32, {kLength / 32 + 1}, 0);
  bitmask.values[700] = 1U << 31;
  bitmask.values.back() = ~0U << 16;
  for (const double uniform : {0.0, kLastUniform}) {
    const Case call = sample(
        normal_logits(kF32, {kLength}, 1),
        {.top_k = integer(50), .min_p = real(1e-9), .uniform = real(uniform), .bitmask = bitmask});
    EXPECT_TRUE(gives_ids(call, {uniform == 0 ? 700 * 32 + 31.0 : kLength - 1}));
  }
}

// Each row has its own cuts, which between them take every method.
TEST(Sample, EveryCutConformsOnEveryKindOfRow) {
  constexpr int64_t kRows = 9;
  for (int kind = 0; kind < kDataKinds + 6; ++kind) {
    const int64_t length = dice().pick({700, 3000, 9000, 30'000}) + dice().below(300);
    if (!worth_running(kRows * length)) continue;
    const Type type = dice().pick({kF32, kF32, kBF16, kF16, kF64});
    const Ints shape{kRows, length};
    const Tensor logits = kind < kDataKinds
                              ? generate(type, shape, static_cast<Data>(kind))
                              : normal_logits(type, shape, std::pow(4, kind - kDataKinds - 3));
    const double most = 0.8 * static_cast<double>(length);
    TokenOptions options{
        .temperature = real(0.8),
        .top_k = tensor_of(kI64, {kRows}, {0, 50, 1, 600, std::floor(most), 0, 0, 0, 0}),
        .top_p = tensor_of(kF64, {kRows}, {1, 0.9, 1, 1, 0.95, 0.9, 0.9999, 1, 0.5}),
        .min_p = tensor_of(kF64, {kRows}, {0, 0, 0, 0.01, 0, 0, 0, 0.05, 1e-4}),
        .order = kind % 3};
    ASSERT_TRUE(conforms(kept_tokens(logits, options)));
    options.seed = integer(dice().bits());
    ASSERT_TRUE(conforms(sample(logits, options)));
  }
}

TEST(Sample, ConformsOnFewLongRowsAndOnManyShortOnes) {
  for (const Ints& shape : {Ints{1, 151'936}, Ints{140'001}, Ints{3, 50'257}, Ints{40, 2049},
                            Ints{130, 1000}, Ints{700, 100}, Ints{3000, 10}, Ints{3, 900, 2}}) {
    for (int i = 0; i < 4; ++i) {
      if (!worth_running(count_of(shape))) continue;
      Tensor logits = any_logits(dice().pick({kF32, kF32, kBF16, kF64}), shape);
      if (i == 0) logits = laid_out(logits, permuted_strides(shape, shuffled(iota(logits.rank()))));
      ASSERT_TRUE(conforms(any_tokens(Operator::kSample, logits)));
      if (i >= 2) continue;
      ASSERT_TRUE(conforms(any_tokens(Operator::kKeptTokens, logits)));
    }
  }
}

TEST(BadSample, NamesTheArgument) {
  const Tensor logits = filled(kF32, {3, 40}, 0);
  const auto refuses_extra = [&](Extra extra, const Tensor& tensor, strida_status status) {
    Case call = sample(logits, {.seed = integer(1)});
    add_extra(call, extra, tensor);
    return refuses(Staged(call), status, kExtraNames.at(static_cast<size_t>(extra)));
  };
  EXPECT_TRUE(refuses_extra(Extra::kUniform, real(0.5), STRIDA_ERROR_VALUE));
  EXPECT_TRUE(refuses_extra(Extra::kTopK, real(5), STRIDA_ERROR_TYPE));
  EXPECT_TRUE(refuses_extra(Extra::kStep, filled(kBool, {3}, 1), STRIDA_ERROR_TYPE));
  EXPECT_TRUE(refuses_extra(Extra::kTopP, integer(1), STRIDA_ERROR_TYPE));
  EXPECT_TRUE(refuses_extra(Extra::kMinP, filled(kF32, {4}, 0), STRIDA_ERROR_VALUE));
  EXPECT_TRUE(refuses_extra(Extra::kTemperature, filled(kF32, {3, 2}, 1), STRIDA_ERROR_VALUE));
  EXPECT_TRUE(refuses_extra(Extra::kBitmask, filled(kI32, {3, 1}, 1), STRIDA_ERROR_VALUE));
  EXPECT_TRUE(refuses_extra(Extra::kWhere, filled(kU8, {40}, 1), STRIDA_ERROR_TYPE));

  const Case call = sample(logits, {.top_p = filled(kF32, {3}, 1), .seed = integer(1)});
  const auto changed = [&](strida_status status, const char* word, void (*change)(Arguments&)) {
    Staged staged(call);
    change(staged.arguments);
    return refuses(staged, status, word);
  };
  EXPECT_TRUE(changed(STRIDA_ERROR_VALUE, "neither", [](Arguments& a) { a.extras = {}; }));
  EXPECT_TRUE(changed(STRIDA_ERROR_VALUE, "mode", [](Arguments& a) { a.sample_mode = 2; }));
  EXPECT_TRUE(changed(STRIDA_ERROR_VALUE, "order", [](Arguments& a) { a.cut_order = 3; }));
  EXPECT_TRUE(changed(STRIDA_ERROR_TYPE, "logits", [](Arguments& a) { a.x.dtype = kI32; }));
  EXPECT_TRUE(changed(STRIDA_ERROR_VALUE, "logits", [](Arguments& a) { a.x.ndim = 0; }));
  EXPECT_TRUE(changed(STRIDA_ERROR_TYPE, "ids", [](Arguments& a) { a.indices.dtype = kI32; }));
  EXPECT_TRUE(changed(STRIDA_ERROR_VALUE, "overlaps top_p",
                      [](Arguments& a) { a.out = *a.extras[static_cast<size_t>(Extra::kTopP)]; }));
}

}  // namespace
}  // namespace conformance
