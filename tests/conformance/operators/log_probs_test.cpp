// log_probs, token_scores and their gradients against their contract, and their bits in many
// shapes.
#include <numbers>

#include "conformance/cases/token_cases.hpp"
#include "conformance/suite.hpp"

namespace conformance {
namespace {

Tensor ids_of(const Ints& shape, const Numbers& ids) { return tensor_of(kI64, shape, ids); }

// The whole table, of one row.
std::vector<long double> true_log_softmax(const Tensor& row, float temperature) {
  const Numbers logits = numbers_of(row);
  const long double top = *std::max_element(logits.begin(), logits.end());
  std::vector<long double> table;
  long double sum = 0;
  for (const double logit : logits)
    sum += std::exp(table.emplace_back((logit - top) / temperature));
  const long double log_sum = std::log(sum);
  for (long double& entry : table) entry -= log_sum;
  return table;
}

// At the best token and at some others.
testing::AssertionResult is_accurate(const Tensor& row, float temperature) {
  const int64_t length = row.shape[0];
  if (!fits(length)) return testing::AssertionSuccess();
  const std::vector<long double> table = true_log_softmax(row, temperature);
  Numbers ids{static_cast<double>(std::max_element(table.begin(), table.end()) - table.begin())};
  while (ids.size() < 8) ids.push_back(static_cast<double>(dice().below(length)));
  const Case call = log_probs(row, ids_of({8}, ids), {.temperature = real(temperature)});
  const Numbers results = call.result();
  const double bound = row.type == kF64 ? 1e-14 : 4e-6;
  for (size_t i = 0; i < ids.size(); ++i) {
    const long double expected = table[static_cast<size_t>(ids[i])];
    if (std::abs(results[i] - expected) <= bound * std::max(1.0L, std::abs(expected))) continue;
    return testing::AssertionFailure()
           << results[i] << " is not " << expected << ", in " << call.describe();
  }
  return conforms(call);
}

TEST(LogProbs, IsAccurateAtAnyScaleOffsetAndTemperature) {
  for (const Type type : {kF32, kF64, kBF16}) {
    for (const int64_t length : {1, 7, 100, 5003}) {
      for (const double unit : {1e-40, 1e-3, 1.0, 1e30, 2e37}) {
        Numbers logits = numbers_of(normal_logits(kF64, {length}, 3));
        const double offset = unit > 1e30 ? 0 : dice().pick({0.0, -40.0, 1e5});
        for (double& logit : logits) logit = unit * (logit + offset);
        const auto temperature = static_cast<float>(unit * dice().pick({0.1, 0.8, 15.0}));
        EXPECT_TRUE(is_accurate(tensor_of(type, {length}, logits), temperature));
      }
    }
  }
}

// Every small weight is rounded in the same direction: to nothing, or with most of the total.
TEST(LogProbs, IsAccurateWhereMillionsOfTokensRoundAlike) {
  for (const double low : {-25.0, -11.3}) {
    Tensor row = filled(kF32, {fits(2'100'000) ? 2'100'000 : 50'000}, low);
    row.values[777] = from_double(kF32, 0.01);
    EXPECT_TRUE(is_accurate(row, 0.8F));
  }
}

TEST(LogProbs, ADifferenceMayOverflow) {
  EXPECT_TRUE(is_accurate(tensor_of(kF32, {2}, {3e38, -3e38}), 4));
  EXPECT_TRUE(is_accurate(tensor_of(kF64, {2}, {1.7e308, -1.7e308}), 4));
  EXPECT_TRUE(
      gives(log_probs(tensor_of(kF32, {2}, {3e38, -3e38}), ids_of({2}, {0, 1})), {0, -kInf}));
}

TEST(LogProbs, PaddingIsZeroAndAnAbsentTokenIsImpossible) {
  const Tensor logits =
      tensor_of(kF32, {4, 3}, {5, kNan, -kInf, kNan, 1, 1, kInf, 1, 1, -kInf, 1, -kInf});
  const Tensor ids =
      laid_out(ids_of({4, 4}, {0, 1, 2, -1, 0, 1, 2, -1, 0, 1, 2, -1, 0, 1, 2, -100}), {0, 1});
  EXPECT_TRUE(gives(
      log_probs(logits, ids, {.where = tensor_of(kBool, {3}, {1, 0, 1})}),
      {0, -kInf, -kInf, 0, kNan, -kInf, kNan, 0, 0, -kInf, -kInf, 0, -kInf, -kInf, -kInf, 0}));
  EXPECT_TRUE(gives(log_probs(filled(kF16, {5, 1}, 2), ids_of({5}, {0, 0, 0, 0, 0}),
                              {.temperature = tensor_of(kF64, {5}, {0, -1, 1, kInf, kNan})}),
                    {kNan, kNan, 0, kNan, kNan}));
}

TEST(LogProbsGradient, IsTheDerivative) {
  for (const Type type : {kF32, kF64}) {
    const Tensor row = normal_logits(type, {300}, 3);
    const Case call =
        log_probs_gradient(row, ids_of({4}, {7, -1, 299, 7}),
                           tensor_of(type, {4}, {0.5, kNan, -2, 4}), {.temperature = real(0.75)});
    const std::vector<long double> table = true_log_softmax(row, 0.75);
    const Numbers gradient = call.result();
    for (size_t id = 0; id < table.size(); ++id) {
      const double own = id == 7 ? 4.5 : id == 299 ? -2 : 0;
      const auto taken = static_cast<double>(2.5 * std::exp(table[id]));
      EXPECT_NEAR(gradient[id], (own - taken) / 0.75,
                  (type == kF32 ? 1e-5 : 1e-13) * (std::abs(own) + taken));
    }
    EXPECT_TRUE(conforms(call));
  }
}

TEST(LogProbsGradient, AbsentTokensAndPaddedRowsGetZero) {
  const Tensor logits = tensor_of(kBF16, {4, 3}, {1, 9, 1, kNan, 9, 1, kNan, 9, 1, 1, 9, 1});
  EXPECT_TRUE(gives(log_probs_gradient(logits, ids_of({4}, {0, 2, -1, 1}), filled(kF32, {4}, 2),
                                       {.bitmask = filled(kI32, {4, 1}, 5)}),
                    {1, 0, -1, kNan, 0, kNan, 0, 0, 0, -1, 0, -1}));
  EXPECT_TRUE(gives(log_probs_gradient(tensor_of(kF32, {3}, {1, 2, -kInf}), ids_of({}, {1}),
                                       filled(kF32, {}, 1), {.temperature = real(1e-44)}),
                    {0, 0, 0}));
}

// Log-probabilities, entropies, logsumexps and ranks.
std::array<Numbers, 4> scores_of(const Case& call) {
  std::array<Numbers, 4> scores;
  for (const Operand& operand : call.operands) {
    if (operand.role != Role::kList) continue;
    scores.at(operand.item) = numbers_of({.type = operand.tensor.type, .values = *operand.after});
  }
  return scores;
}

TEST(TokenScores, AreAccurateAndSoIsTheirGradient) {
  for (const Type type : {kF32, kF64, kBF16}) {
    for (const int64_t length : {1, 7, 100, 5003}) {
      for (const float temperature : {0.05F, 0.75F, 40.0F}) {
        const Tensor row = normal_logits(type, {length}, 3);
        const Numbers logits = numbers_of(row);
        const std::vector<long double> table = true_log_softmax(row, temperature);
        long double entropy = 0;
        for (const long double entry : table) entropy -= std::exp(entry) * entry;
        const int64_t id = dice().below(length);
        const Tensor ids = ids_of({}, {static_cast<double>(id)});
        const Case call = token_scores(row, ids, {.temperature = real(temperature)});
        const double bound = type == kF64 ? 1e-13 : 1e-6;
        const auto is_near = [&](double result, long double expected) {
          return std::abs(result - expected) <= bound * std::max(1.0L, std::abs(expected));
        };
        EXPECT_TRUE(is_near(scores_of(call)[1][0], entropy));
        EXPECT_TRUE(is_near(scores_of(call)[2][0], logits[id] / temperature - table[id]));
        EXPECT_EQ(scores_of(call)[3][0],
                  std::ranges::count_if(logits, [&](double x) { return x >= logits[id]; }));
        EXPECT_TRUE(conforms(call));
        if (type == kBF16) continue;

        const Case back = token_scores_gradient(
            row, ids, {filled(type, {}, 0.5), filled(type, {}, -2), filled(type, {}, 3)},
            {.temperature = real(temperature)});
        const Numbers gradient = back.result();
        for (int64_t i = 0; i < length; ++i) {
          const long double others = std::exp(table[i]) * (3 - 0.5 + 2 * (table[i] + entropy));
          ASSERT_TRUE(is_near(gradient[i] * temperature, (i == id ? 0.5 : 0) + others)) << i;
        }
        EXPECT_TRUE(conforms(back));
      }
    }
  }
}

// The many unlikely tokens hold most of the entropy.
TEST(TokenScores, TheEntropyIsAccurateWhereMillionsOfTokensRoundAlike) {
  const int64_t length = fits(2'100'000) ? 2'100'000 : 50'000;
  for (const double low : {-31.0, -16.0}) {
    Tensor row = filled(kF32, {length}, low);
    row.values[777] = 0;
    const double rest = static_cast<double>(length - 1) * std::exp(low);
    const double entropy = std::log1p(rest) - low * rest / (1 + rest);
    const Case call = token_scores(row, ids_of({}, {777}));
    EXPECT_NEAR(scores_of(call)[1][0], entropy, 2e-6 * std::max(entropy, 1.0));
    EXPECT_TRUE(conforms(call));
  }
}

TEST(TokenScores, AtTheEdges) {
  const auto are = [](const Numbers& logits, double id, double temperature,
                      const Numbers& expected) {
    const Case call =
        token_scores(tensor_of(kF32, {4}, logits), ids_of({}, {id}),
                     {.temperature = real(temperature), .bitmask = filled(kI32, {1}, 0b0111)});
    for (size_t score = 0; score < 4; ++score) {
      EXPECT_EQ(from_double(kF32, scores_of(call).at(score)[0]), from_double(kF32, expected[score]))
          << "score " << score << " of " << call.describe();
    }
    EXPECT_TRUE(conforms(call));
  };
  are({kNan, 1, 2, 3}, -1, 1, {0, 0, 0, 0});
  are({-kInf, 4, -kInf, kNan}, 1, 2, {0, 0, 2, 1});
  are({-kInf, 4, -kInf, 9}, 0, 2, {-kInf, 0, 2, 3});
  are({-kInf, 4, -kInf, 9}, 3, 2, {-kInf, 0, 2, 0});
  are({-kInf, -kInf, -kInf, 9}, 0, 1, {-kInf, 0, -kInf, 3});
  are({kInf, 4, kInf, kInf}, 0, 1, {-std::numbers::ln2, std::numbers::ln2, kInf, 2});
  are({kNan, 1, 2, 3}, 1, 1, {kNan, kNan, kNan, 2});
  are({0, 1, 2, 3}, 2, -1, {kNan, kNan, kNan, 1});
  are({-kInf, 4, -kInf, 9}, 1, 0, {0, 0, kNan, 1});
  are({-3e38, 3e38, -kInf, 9}, 1, 0, {kNan, kNan, kNan, 1});
}

TEST(LogProbs, ConformsOnFewLongRowsAndOnManyShortOnes) {
  for (const Ints& shape : {Ints{1, 151'936}, Ints{3, 50'257}, Ints{40, 2049}, Ints{130, 1000},
                            Ints{700, 100}, Ints{3000, 10}, Ints{3, 900, 2}}) {
    for (int i = 0; i < 6; ++i) {
      if (!worth_running(count_of(shape))) continue;
      Tensor logits = any_logits(dice().pick({kF32, kF32, kBF16, kF16, kF64}), shape);
      if (i < 2) logits = laid_out(logits, permuted_strides(shape, shuffled(iota(logits.rank()))));
      const Operator op = i % 2 == 0 ? Operator::kLogProbs : Operator::kLogProbsGradient;
      ASSERT_TRUE(conforms(any_tokens(op, logits)));
      if (i >= 4) continue;
      ASSERT_TRUE(conforms(any_tokens(
          i % 2 == 0 ? Operator::kTokenScores : Operator::kTokenScoresGradient, logits)));
    }
  }
}

TEST(BadLogProbs, AnIdPastTheRowIsAnIndexError) {
  const Tensor logits = laid_out(filled(kF32, {2, 3, 40}, 0), {40, 80, 1});
  const Tensor ids = filled(kU64, {2, 3, 2}, 39);
  for (const Bits bad : {Bits{40}, ~Bits{0}}) {
    for (Case call :
         {log_probs(logits, ids), log_probs_gradient(logits, ids, filled(kF32, ids.shape, 1))}) {
      call.operand(Role::kIndices).tensor.values[7] = bad;
      const Staged staged(call);
      const strida_context context = backend::context();
      EXPECT_TRUE(refused(finish(staged.arguments.run(&context)), STRIDA_ERROR_INDEX,
                          {"below 40", "got " + std::to_string(bad), "position 7"}));
      EXPECT_TRUE(backend::traits().defers_bad_index || staged.is_untouched());
    }
  }
}

TEST(BadLogProbs, NamesTheArgument) {
  const Case good = log_probs_gradient(filled(kF16, {3, 40}, 0), filled(kI32, {3, 2}, 1),
                                       filled(kF32, {3, 2}, 1));
  const auto replaced = [&](Role role, const Tensor& tensor, strida_status status) {
    Case call = good;
    call.operand(role).tensor = tensor;
    return refuses(Staged(call), status, call.operand(role).name(call.arguments.op));
  };
  EXPECT_TRUE(replaced(Role::kIndices, filled(kF32, {3, 2}, 1), STRIDA_ERROR_TYPE));
  EXPECT_TRUE(replaced(Role::kIndices, filled(kI32, {2, 2}, 1), STRIDA_ERROR_VALUE));
  EXPECT_TRUE(replaced(Role::kIndices, filled(kI32, {3, 2, 1}, 1), STRIDA_ERROR_VALUE));
  EXPECT_TRUE(replaced(Role::kIndices, filled(kI32, {}, 1), STRIDA_ERROR_VALUE));
  EXPECT_TRUE(replaced(Role::kValues, filled(kF16, {3, 2}, 1), STRIDA_ERROR_TYPE));
  EXPECT_TRUE(replaced(Role::kValues, filled(kF32, {3}, 1), STRIDA_ERROR_VALUE));
  Case two_ids = token_scores(filled(kF16, {3, 40}, 0), filled(kI32, {3}, 1));
  two_ids.operand(Role::kIndices).tensor = filled(kI32, {3, 2}, 1);
  EXPECT_TRUE(refuses(Staged(two_ids), STRIDA_ERROR_VALUE, "ids: "));
  Staged in_place(good);
  in_place.arguments.out = in_place.arguments.x;
  EXPECT_TRUE(refuses(in_place, STRIDA_ERROR_VALUE, "overlaps logits"));
}

}  // namespace
}  // namespace conformance
