#include "conformance/cases/token_cases.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numbers>
#include <sstream>
#include <utility>

#include "conformance/harness/any_case.hpp"
#include "conformance/harness/dice.hpp"
#include "conformance/harness/generate.hpp"

namespace conformance {
namespace {

Case start_tokens(Operator op, const Tensor& planned, Tensor logits, const TokenOptions& options) {
  Case call = start(op, planned, "");
  call.operands.push_back({Role::kX, std::move(logits)});
  std::ostringstream text;
  using enum Extra;
  for (const auto& [extra, tensor] :
       {std::pair{kTemperature, &options.temperature}, std::pair{kTopK, &options.top_k},
        std::pair{kTopP, &options.top_p}, std::pair{kMinP, &options.min_p},
        std::pair{kSeed, &options.seed}, std::pair{kStep, &options.step},
        std::pair{kUniform, &options.uniform}, std::pair{kWhere, &options.where},
        std::pair{kBitmask, &options.bitmask}}) {
    add_extra(call, extra, *tensor);
    if (!*tensor || (*tensor)->values.size() != 1) continue;
    text << " " << kExtraNames.at(static_cast<size_t>(extra)) << " " << numbers_of(**tensor)[0];
  }
  call.options = text.str() + " order " + std::to_string(options.order);
  call.arguments.cut_order = options.order;
  return call;
}

// For all rows, or in any shape that broadcasts to them.
Tensor any_setting(Type type, Ints rows, const std::function<Bits()>& draw) {
  const size_t rank = rows.size();
  rows = dice().coin() ? any_broadcast_shape(rows) : Ints{};
  if (rows.size() == rank && dice().one_in(4)) rows.push_back(1);
  Tensor setting = filled(type, rows, 0);
  std::generate(setting.values.begin(), setting.values.end(), draw);
  return readable(std::move(setting));
}

// Mostly `least` + a fraction, and now and then one of `rare`.
Tensor any_reals(const Ints& rows, double least, std::initializer_list<double> rare) {
  const Type type = dice().coin() ? kF64 : dice().pick(kFloatTypes);
  return any_setting(type, rows, [&] {
    return from_double(type, dice().one_in(4) ? dice().pick(rare) : least + dice().fraction());
  });
}

Tensor any_integers(const Ints& rows, const std::function<Bits()>& draw) {
  const Type type = dice().coin() ? kI64 : dice().pick(kIntegerTypes);
  return any_setting(type, rows, [&] { return truncated(type, draw()); });
}

void draw_cuts(TokenOptions& options, const Ints& rows, int64_t length) {
  options.order = static_cast<int32_t>(dice().below(3));
  if (dice().coin()) {
    options.top_k = any_integers(rows, [&]() -> Bits {
      if (dice().one_in(8)) return dice().pick<int64_t>({0, -1, INT64_MAX, length, length - 1});
      return dice().one_in(4) ? dice().between(1, length + 2) : dice().size(length + 2);
    });
  }
  if (dice().coin()) {
    options.top_p = any_reals(rows, 0, {0.9, 0.9, 0.99, 0.99999, 0.5, 1, 0, 1e-30, 1.5, NAN});
  }
  if (dice().one_in(3)) {
    options.min_p =
        any_reals(rows, 0, {0.05, 1e-3, 1e-3, 1e-6, 1e-20, 1e-40, 1e-300, 1e-310, 0, 1, -0.5, NAN});
  }
}

void draw_randomness(TokenOptions& options, const Ints& rows) {
  const auto any_bits = [] { return dice().coin() ? dice().bits() : dice().bits() % 100; };
  if (dice().coin()) options.step = any_integers(rows, any_bits);
  if (options.temperature && dice().one_in(30)) return;
  if (dice().coin()) {
    options.seed = any_integers(rows, any_bits);
  } else {
    options.uniform = any_reals(rows, 0, {0, 0, 0.5, 1 - 0x1p-53, 1 - 0x1p-24, 1, -0.5, NAN});
  }
}

Tensor any_ids(const Ints& shape, int64_t length) {
  if (length == 0) return filled(dice().pick({kI8, kI64}), shape, -1);
  return generate_positions(shape, length, false);
}

Ints with_list(Ints rows, int64_t length) {
  rows.push_back(dice().one_in(4) ? dice().size(length + 9) : dice().below(6));
  return rows;
}

Case any_penalties(Tensor logits) {
  const Ints rows = without(logits.shape, logits.rank() - 1);
  const int64_t length = logits.shape.back();
  PenalizeOptions options{.in_place = dice().coin()};
  if (!dice().one_in(5))
    options.history = any_ids(with_list(any_broadcast_shape(rows), length), length);
  if (dice().coin()) {
    options.bias_ids = any_ids(with_list(any_broadcast_shape(rows), length), length);
    options.bias_values =
        readable(generate(dice().pick(kFloatTypes), any_broadcast_shape(options.bias_ids->shape),
                          dice().one_in(4) ? any_data() : Data::kNoise));
  }
  if (dice().coin())
    options.prompt_length = any_integers(rows, [] { return dice().size(100) - 1; });
  if (dice().coin()) options.repetition = any_reals(rows, 0.5, {1, 0.125, 400});
  if (dice().coin()) options.frequency = any_reals(rows, -0.3, {0, 400});
  if (dice().coin()) options.presence = any_reals(rows, -0.3, {0, -400});
  return penalize(options.in_place ? writable(std::move(logits)) : std::move(logits), options);
}

}  // namespace

Case sample(Tensor logits, const TokenOptions& options) {
  oracle::Drawn out = oracle::sample(logits, options);
  Case call = start_tokens(Operator::kSample, out.ids, std::move(logits), options);
  if (out.first_bad_row >= 0 || dice().coin()) call.arguments.sample_mode = STRIDA_SAMPLE_SKIP;
  call.bad_row = out.first_bad_row;
  call.cause = out.cause;
  add_result(call, Role::kIndices, std::move(out.ids));
  add_result(call, Role::kOut, std::move(out.log_probs));
  return call;
}

Case log_probs(Tensor logits, Tensor ids, const TokenOptions& options) {
  Tensor out = oracle::log_probs(logits, ids, options);
  Case call = start_tokens(Operator::kLogProbs, out, std::move(logits), options);
  call.operands.push_back({Role::kIndices, std::move(ids)});
  add_result(call, Role::kOut, std::move(out));
  return call;
}

Case log_probs_gradient(Tensor logits, Tensor ids, Tensor upstream, const TokenOptions& options) {
  Tensor out = oracle::scores_gradient(logits, ids, {.log_probs = upstream}, options);
  Case call = start_tokens(Operator::kLogProbsGradient, out, std::move(logits), options);
  call.operands.push_back({Role::kIndices, std::move(ids)});
  call.operands.push_back({Role::kValues, std::move(upstream)});
  add_result(call, Role::kOut, std::move(out));
  return call;
}

Case token_scores(Tensor logits, Tensor ids, const TokenOptions& options) {
  std::array<Tensor, 4> out = oracle::token_scores(logits, ids, options);
  Case call = start_tokens(Operator::kTokenScores, out[0], std::move(logits), options);
  call.operands.push_back({Role::kIndices, std::move(ids)});
  call.arguments.list.resize(out.size());
  for (size_t item = 0; item < out.size(); ++item) {
    add_result(call, Role::kList, std::move(out.at(item)));
    call.operands.back().item = item;
  }
  return call;
}

Case token_scores_gradient(Tensor logits, Tensor ids, const ScoresUpstream& upstream,
                           const TokenOptions& options) {
  Tensor out = oracle::scores_gradient(logits, ids, upstream, options);
  Case call = start_tokens(Operator::kTokenScoresGradient, out, std::move(logits), options);
  call.operands.push_back({Role::kIndices, std::move(ids)});
  add_extra(call, Extra::kLogProbsUpstream, upstream.log_probs);
  add_extra(call, Extra::kEntropyUpstream, upstream.entropy);
  add_extra(call, Extra::kLogsumexpUpstream, upstream.logsumexp);
  add_result(call, Role::kOut, std::move(out));
  return call;
}

Case kept_tokens(Tensor logits, const TokenOptions& options) {
  Tensor out = oracle::kept_tokens(logits, options);
  Case call = start_tokens(Operator::kKeptTokens, out, std::move(logits), options);
  add_result(call, Role::kOut, std::move(out));
  return call;
}

Case penalize(Tensor logits, const PenalizeOptions& options) {
  Tensor out = oracle::penalize(logits, options);
  Case call = start(Operator::kPenalize, {log_prob_type(logits.type), logits.shape},
                    flag(options.in_place, "in place"));
  call.arguments.penalizes_in_place = options.in_place;
  call.operands.push_back({Role::kX, std::move(logits)});
  if (options.in_place) {
    call.operands.back().after = std::move(out.values);
  } else {
    add_result(call, Role::kOut, std::move(out));
  }
  using enum Extra;
  for (const auto& [extra, tensor] :
       {std::pair{kHistory, &options.history}, std::pair{kBiasIds, &options.bias_ids},
        std::pair{kBiasValues, &options.bias_values},
        std::pair{kPromptLength, &options.prompt_length},
        std::pair{kRepetition, &options.repetition}, std::pair{kFrequency, &options.frequency},
        std::pair{kPresence, &options.presence}}) {
    add_extra(call, extra, *tensor);
  }
  return call;
}

Tensor normal_logits(Type type, const Ints& shape, double spread) {
  Dice& roll = dice();
  Tensor logits = filled(type, shape, 0);
  for (Bits& bits : logits.values) {
    const double radius = std::sqrt(-2 * std::log(1 - roll.fraction()));
    bits = from_double(type, spread * radius * std::cos(2 * std::numbers::pi * roll.fraction()));
  }
  return logits;
}

Tensor any_logits(Type type, const Ints& shape) {
  if (dice().coin()) return generate(type, shape, any_data());
  return normal_logits(type, shape, dice().pick({0.01, 1.0, 3.0, 3.0, 10.0}));
}

Case any_tokens(Operator op, Tensor logits) {
  if (op == Operator::kPenalize) return any_penalties(std::move(logits));
  const Ints rows = without(logits.shape, logits.rank() - 1);
  const int64_t length = logits.shape.back();
  TokenOptions options;
  if (!dice().one_in(4)) {
    options.temperature =
        any_reals(rows, 0.4, {0, 0, 0.01, 30, 1e-33, 1e-44, 1e-50, 1e33, 3e38, 1e39, -1, NAN});
  }
  if (dice().one_in(5)) options.where = generate_where(logits.shape);
  if (dice().one_in(5)) options.bitmask = generate_bitmask(logits.shape);
  if (op == Operator::kSample || op == Operator::kKeptTokens) {
    draw_cuts(options, rows, length);
    if (op == Operator::kKeptTokens) return kept_tokens(std::move(logits), options);
    draw_randomness(options, rows);
    return sample(std::move(logits), options);
  }
  Ints shape = dice().coin() ? with_list(rows, length) : rows;
  const bool has_one_id = op == Operator::kTokenScores || op == Operator::kTokenScoresGradient;
  if (has_one_id && shape != rows) shape.back() = 1;
  Tensor ids = any_ids(shape, length);
  if (op == Operator::kLogProbs) return log_probs(std::move(logits), std::move(ids), options);
  if (op == Operator::kTokenScores) return token_scores(std::move(logits), std::move(ids), options);
  const Type type = log_prob_type(logits.type);
  const auto any_upstream = [&] {
    return readable(generate(type, shape, dice().one_in(4) ? any_data() : Data::kNoise));
  };
  if (op == Operator::kLogProbsGradient) {
    return log_probs_gradient(std::move(logits), std::move(ids), any_upstream(), options);
  }
  ScoresUpstream upstream;
  for (std::optional<Tensor>* one : {&upstream.log_probs, &upstream.entropy, &upstream.logsumexp}) {
    if (!dice().one_in(4)) *one = any_upstream();
  }
  return token_scores_gradient(std::move(logits), std::move(ids), upstream, options);
}

Case any_token_case(Operator op, int64_t most) {
  Ints shape = any_shape(any_rank(1), most);
  if (dice().coin()) std::iter_swap(std::max_element(shape.begin(), shape.end()), shape.end() - 1);
  const Type type = dice().coin() ? kF32 : dice().pick(kFloatTypes);
  return any_tokens(op, readable(any_logits(type, shape)));
}

}  // namespace conformance
