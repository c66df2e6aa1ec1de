// The token operators. The library finds a bad setting only row by row, so one that is a plain
// number is refused here.
#include <cmath>
#include <string>

#include "call.hpp"
#include "element_types.hpp"
#include "operators/operators.hpp"
#include "views.hpp"

namespace strida::python {
namespace {

struct Range {
  const char* text;
  bool (*holds)(double);
};

// A temperature is rounded to float32, in which these become infinity and 0.
constexpr double kTooHot = 0x1.ffffffp127;
constexpr double kGreedy = 0x1p-150;

constexpr Range kTemperature{"a finite number of 0 or more",
                             [](double t) { return t >= 0 && t < kTooHot; }};
constexpr Range kPositiveTemperature{"a finite number above 0",
                                     [](double t) { return t > kGreedy && t < kTooHot; }};
constexpr Range kShare{"a number from 0 to 1", [](double p) { return p >= 0 && p <= 1; }};
constexpr Range kUniform{"a number from 0 to below 1", [](double u) { return u >= 0 && u < 1; }};
constexpr Range kPositive{"a finite number above 0",
                          [](double r) { return r > 0 && std::isfinite(r); }};
constexpr Range kFinite{"a finite number", [](double x) { return std::isfinite(x); }};
constexpr Range kAny{"a number", [](double /*x*/) { return true; }};

bool is_plain_number(const Call& call, nb::handle value) {
  return !call.is_deferred() && !value.is_none() && type_of(value).kind == Kind::kPlain &&
         is_number(value);
}

template <class Number>
const strida_tensor* host_number(Call& call, Number number, strida_dtype dtype) {
  return call.hold(strida_tensor{call.hold(number), kHost, 0, dtype, nullptr, nullptr, 0});
}

const strida_tensor* real_setting(Call& call, nb::handle value, const char* name, Range range) {
  if (!is_plain_number(call, value)) return call.borrow_option(value, name, "to_floats");
  const double number = to_real(value, call.argument(name));
  if (!range.holds(number)) call.argument(name).refuse_value(range.text, nb::float_(number));
  return host_number(call, number, kFloat64);
}

const strida_tensor* count_setting(Call& call, nb::handle value, const char* name) {
  if (!is_plain_number(call, value)) return call.borrow_option(value, name, "to_integers");
  return host_number(call, to_integer(value, call.argument(name)), kInt64);
}

// Taken modulo 2^64.
const strida_tensor* wrapping_setting(Call& call, nb::handle value, const char* name) {
  if (!is_plain_number(call, value)) return call.borrow_option(value, name, "to_wrapped");
  to_integer(value, call.argument(name));
  return host_number(call, PyLong_AsUnsignedLongLongMask(value.ptr()), kInt64);
}

int32_t cut_order(Call& call, nb::handle order) {
  if (order.is_none()) return STRIDA_CUTS_TRANSFORMERS;
  return to_choice(order, {"transformers", "vllm", "llama.cpp"}, call.argument("order"));
}

nb::object penalize(nb::handle logits, nb::handle history, nb::handle prompt_length,
                    nb::handle repetition, nb::handle frequency, nb::handle presence,
                    nb::handle bias_ids, nb::handle bias_values, nb::handle out) {
  Call call("penalize");
  // Borrowed once, since an array that needs a copy would otherwise get two.
  const bool is_in_place = out.is(logits) && !out.is_none();
  const strida_tensor input =
      call.borrow(logits, is_in_place ? Access::kWrite : Access::kRead, call.argument("logits"));
  const strida_penalize_options options{sizeof options,
                                        call.borrow_option(history, "history", "to_integers"),
                                        call.borrow_option(bias_ids, "bias_ids", "to_integers"),
                                        real_setting(call, bias_values, "bias_values", kAny),
                                        count_setting(call, prompt_length, "prompt_length"),
                                        real_setting(call, repetition, "repetition", kPositive),
                                        real_setting(call, frequency, "frequency", kFinite),
                                        real_setting(call, presence, "presence", kFinite)};
  if (const Argument length = call.argument("prompt_length");
      is_plain_number(call, prompt_length) && to_integer(prompt_length, length) < 0) {
    length.refuse_value("a length of 0 or more", prompt_length);
  }
  Output result =
      is_in_place ? Output{nb::borrow(out), input} : call.output(out, call.argument("out"));
  call.execute<strida_penalize_query, strida_penalize>(std::tuple(&input), options, result);
  return call.reply(result.array);
}

// What log_probs, token_scores and their gradients all take.
struct Scoring {
  Scoring(Call& call, nb::handle given_logits, nb::handle given_ids, nb::handle temperature,
          nb::handle where, nb::handle bitmask)
      : logits(call.borrow(given_logits, Access::kRead, call.argument("logits"))),
        ids(call.borrow_on_device(given_ids, call.argument("ids"))),
        options{sizeof options,
                real_setting(call, temperature, "temperature", kPositiveTemperature),
                call.borrow_option(where, "where", "to_mask"),
                call.borrow_option(bitmask, "bitmask", "to_words")} {}

  strida_tensor logits;
  strida_tensor ids;
  strida_log_probs_options options;
};

nb::object log_probs(nb::handle logits, nb::handle ids, nb::handle temperature, nb::handle where,
                     nb::handle bitmask, nb::handle out) {
  Call call("log_probs");
  const Scoring in(call, logits, ids, temperature, where, bitmask);
  Output result = call.output(out, call.argument("out"));
  call.execute<strida_log_probs_query, strida_log_probs>(std::tuple(&in.logits, &in.ids),
                                                         in.options, result);
  return call.reply(result.array);
}

nb::object log_probs_gradient(nb::handle logits, nb::handle ids, nb::handle upstream,
                              nb::handle temperature, nb::handle where, nb::handle bitmask) {
  Call call("log_probs_gradient");
  const Scoring in(call, logits, ids, temperature, where, bitmask);
  const strida_tensor weights = call.borrow(upstream, Access::kRead, call.argument("upstream"));
  Output result;
  call.execute<strida_log_probs_gradient_query, strida_log_probs_gradient>(
      std::tuple(&in.logits, &in.ids, &weights), in.options, result);
  return call.reply(result.array);
}

nb::object token_scores(nb::handle logits, nb::handle ids, nb::handle temperature, nb::handle where,
                        nb::handle bitmask) {
  Call call("token_scores");
  const Scoring in(call, logits, ids, temperature, where, bitmask);
  Output chances;
  Output entropy;
  Output logsumexp;
  Output rank;
  call.execute<strida_token_scores_query, strida_token_scores>(
      std::tuple(&in.logits, &in.ids), in.options, chances, entropy, logsumexp, rank);
  if (call.is_deferred()) return call.reply({});
  static NamedTuple named("TokenScores");
  return named({chances.array, entropy.array, logsumexp.array, rank.array});
}

nb::object token_scores_gradient(nb::handle logits, nb::handle ids, nb::handle log_probs_upstream,
                                 nb::handle entropy_upstream, nb::handle logsumexp_upstream,
                                 nb::handle temperature, nb::handle where, nb::handle bitmask) {
  Call call("token_scores_gradient");
  const Scoring in(call, logits, ids, temperature, where, bitmask);
  const strida_tensor* of_log_probs =
      call.borrow_option(log_probs_upstream, "log_probs_upstream", "to_floats");
  const strida_tensor* of_entropy =
      call.borrow_option(entropy_upstream, "entropy_upstream", "to_floats");
  const strida_tensor* of_logsumexp =
      call.borrow_option(logsumexp_upstream, "logsumexp_upstream", "to_floats");
  Output result;
  call.execute<strida_token_scores_gradient_query, strida_token_scores_gradient>(
      std::tuple(&in.logits, &in.ids, of_log_probs, of_entropy, of_logsumexp), in.options, result);
  return call.reply(result.array);
}

nb::object kept_tokens(nb::handle logits, nb::handle temperature, nb::handle top_k,
                       nb::handle top_p, nb::handle min_p, nb::handle order, nb::handle where,
                       nb::handle bitmask, nb::handle out) {
  Call call("kept_tokens");
  const strida_tensor input = call.borrow(logits, Access::kRead, call.argument("logits"));
  const strida_kept_tokens_options options{
      sizeof options,
      real_setting(call, temperature, "temperature", kTemperature),
      count_setting(call, top_k, "top_k"),
      real_setting(call, top_p, "top_p", kShare),
      real_setting(call, min_p, "min_p", kShare),
      call.borrow_option(where, "where", "to_mask"),
      call.borrow_option(bitmask, "bitmask", "to_words"),
      cut_order(call, order),
      0};
  Output result = call.output(out, call.argument("out"));
  call.execute<strida_kept_tokens_query, strida_kept_tokens>(std::tuple(&input), options, result);
  return call.reply(result.array);
}

nb::object sample(nb::handle logits, nb::handle temperature, nb::handle top_k, nb::handle top_p,
                  nb::handle min_p, nb::handle seed, nb::handle step, nb::handle uniform,
                  nb::handle where, nb::handle bitmask, nb::handle out, nb::handle mode,
                  nb::handle order) {
  Call call("sample");
  const strida_tensor input = call.borrow(logits, Access::kRead, call.argument("logits"));
  const strida_sample_options options{
      sizeof options,
      real_setting(call, temperature, "temperature", kTemperature),
      count_setting(call, top_k, "top_k"),
      real_setting(call, top_p, "top_p", kShare),
      real_setting(call, min_p, "min_p", kShare),
      wrapping_setting(call, seed, "seed"),
      wrapping_setting(call, step, "step"),
      real_setting(call, uniform, "uniform", kUniform),
      call.borrow_option(where, "where", "to_mask"),
      call.borrow_option(bitmask, "bitmask", "to_words"),
      mode.is_none() ? STRIDA_SAMPLE_RAISE
                     : to_choice(mode, {"raise", "skip"}, call.argument("mode")),
      cut_order(call, order)};
  std::array<Output, 2> results = call.output_pair(out, "(ids, log_probs)");
  Output& ids = results[0];
  Output& chances = results[1];
  if (call.is_deferred()) return call.reply({});
  if (seed.is_none() && uniform.is_none() && is_plain_number(call, temperature) &&
      to_real(temperature, call.argument("temperature")) > kGreedy) {
    call.argument("seed").refuse(PyExc_ValueError,
                                 "a seed or `uniform` unless the temperature is 0", "neither");
  }

  std::string bad_row;
  call.execute(
      {&ids, &chances},
      [&](const strida_context* context, strida_plan* plan) {
        return strida_sample_query(&input, &options, context, plan);
      },
      [&](const strida_context* context) {
        const strida_status status =
            strida_sample(&input, &ids.view, &chances.view, &options, context);
        if (status != STRIDA_ERROR_VALUE || out.is_none()) return status;
        // After a bad row, the others must still reach an `out` that is served through a copy. The
        // call succeeds without the check only if a row was the cause.
        std::string message = strida_last_error();
        strida_sample_options skipping = options;
        skipping.mode = STRIDA_SAMPLE_SKIP;
        const strida_status again =
            strida_sample(&input, &ids.view, &chances.view, &skipping, context);
        if (again == STRIDA_OK) bad_row = std::move(message);
        return again;
      });
  if (!bad_row.empty()) throw nb::value_error(bad_row.c_str());
  static NamedTuple named("Sample");
  return named({ids.array, chances.array});
}

}  // namespace

void add_tokens(nb::module_& module) {
  define(module, "log_probs", log_probs, "logits", "ids", "temperature", "where", "bitmask", "out");
  define(module, "log_probs_gradient", log_probs_gradient, "logits", "ids", "upstream",
         "temperature", "where", "bitmask");
  define(module, "sample", sample, "logits", "temperature", "top_k", "top_p", "min_p", "seed",
         "step", "uniform", "where", "bitmask", "out", "mode", "order");
  define(module, "kept_tokens", kept_tokens, "logits", "temperature", "top_k", "top_p", "min_p",
         "order", "where", "bitmask", "out");
  define(module, "token_scores", token_scores, "logits", "ids", "temperature", "where", "bitmask");
  define(module, "token_scores_gradient", token_scores_gradient, "logits", "ids",
         "log_probs_upstream", "entropy_upstream", "logsumexp_upstream", "temperature", "where",
         "bitmask");
  define(module, "penalize", penalize, "logits", "history", "prompt_length", "repetition",
         "frequency", "presence", "bias_ids", "bias_values", "out");
}

}  // namespace strida::python
