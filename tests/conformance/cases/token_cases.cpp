#include "conformance/cases/token_cases.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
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
  call.options = text.str();
  return call;
}

// For all rows, or one for each.
Tensor any_setting(Type type, const Ints& rows, const std::function<Bits()>& draw) {
  Tensor setting = filled(type, dice().coin() ? rows : Ints{}, 0);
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

void draw_cuts_and_randomness(TokenOptions& options, const Ints& rows, int64_t length) {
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
    options.min_p = any_reals(rows, 0, {0.05, 1e-3, 1e-3, 1e-6, 1e-20, 1e-300, 0, 1, -0.5, NAN});
  }
  const auto any_bits = [] { return dice().coin() ? dice().bits() : dice().bits() % 100; };
  if (dice().coin()) options.step = any_integers(rows, any_bits);
  if (options.temperature && dice().one_in(30)) return;
  if (dice().coin()) {
    options.seed = any_integers(rows, any_bits);
  } else {
    options.uniform = any_reals(rows, 0, {0, 0, 0.5, 1 - 0x1p-53, 1 - 0x1p-24, 1, -0.5, NAN});
  }
}

Tensor any_ids(Ints shape, int64_t length) {
  const int64_t count = dice().one_in(4) ? dice().size(length + 9) : dice().below(6);
  if (dice().coin()) shape.push_back(count);
  Tensor ids = generate_positions(shape, length, false);
  if (length > 0) return ids;
  return filled(dice().pick({kI8, kI64}), shape, -1);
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
  Tensor out = oracle::log_probs_gradient(logits, ids, upstream, options);
  Case call = start_tokens(Operator::kLogProbsGradient, out, std::move(logits), options);
  call.operands.push_back({Role::kIndices, std::move(ids)});
  call.operands.push_back({Role::kValues, std::move(upstream)});
  add_result(call, Role::kOut, std::move(out));
  return call;
}

Tensor normal_logits(Type type, const Ints& shape, double spread) {
  Dice& roll = dice();
  Tensor logits = filled(type, shape, 0);
  for (Bits& bits : logits.values) {
    const double radius = std::sqrt(-2 * std::log(1 - roll.fraction()));
    bits = from_double(type, spread * radius * std::cos(2 * M_PI * roll.fraction()));
  }
  return logits;
}

Tensor any_logits(Type type, const Ints& shape) {
  if (dice().coin()) return generate(type, shape, any_data());
  return normal_logits(type, shape, dice().pick({0.01, 1.0, 3.0, 3.0, 10.0}));
}

Case any_tokens(Operator op, Tensor logits) {
  const Ints rows = without(logits.shape, logits.rank() - 1);
  const int64_t length = logits.shape.back();
  TokenOptions options;
  if (!dice().one_in(4)) {
    options.temperature =
        any_reals(rows, 0.4, {0, 0, 0.01, 30, 1e-33, 1e-44, 1e-50, 1e33, 3e38, 1e39, -1, NAN});
  }
  if (dice().one_in(5)) options.where = generate_where(logits.shape);
  if (dice().one_in(5)) options.bitmask = generate_bitmask(logits.shape);
  if (op == Operator::kSample) {
    draw_cuts_and_randomness(options, rows, length);
    return sample(std::move(logits), options);
  }
  Tensor ids = any_ids(rows, length);
  if (op == Operator::kLogProbs) return log_probs(std::move(logits), std::move(ids), options);
  Tensor upstream =
      generate(log_prob_type(logits.type), ids.shape, dice().one_in(4) ? any_data() : Data::kNoise);
  return log_probs_gradient(std::move(logits), std::move(ids), readable(std::move(upstream)),
                            options);
}

Case any_token_case(Operator op, int64_t most) {
  Ints shape = any_shape(any_rank(1), most);
  if (dice().coin()) std::iter_swap(std::max_element(shape.begin(), shape.end()), shape.end() - 1);
  const Type type = dice().coin() ? kF32 : dice().pick(kFloatTypes);
  return any_tokens(op, readable(any_logits(type, shape)));
}

}  // namespace conformance
