// docs/internals/architecture.md defines the bits. The tests measure their accuracy.
#include "conformance/oracle/tokens.hpp"

#include <algorithm>
#include <map>
#include <numbers>
#include <numeric>

#include "conformance/oracle/presence.hpp"
#include "conformance/oracle/values/exp_log.hpp"

namespace conformance::oracle {
namespace {

__extension__ using Sum = unsigned __int128;

double as_double(Sum sum) {
  return std::ldexp(static_cast<double>(static_cast<uint64_t>(sum >> 64)), 64) +
         static_cast<double>(static_cast<uint64_t>(sum));
}

// Of rank 0, or with an entry for each row.
std::optional<Tensor> spread(const std::optional<Tensor>& setting, const Tensor& logits) {
  if (!setting || setting->rank() == 0) return setting;
  Ints shape = without(logits.shape, logits.rank() - 1);
  if (setting->rank() == logits.rank()) shape.push_back(1);
  return broadcast_to(*setting, shape);
}

double real_setting(const std::optional<Tensor>& setting, int64_t row, double by_default) {
  if (!setting) return by_default;
  return to_double(setting->type, setting->values[setting->rank() == 0 ? 0 : row]);
}

uint64_t integer_setting(const std::optional<Tensor>& setting, int64_t row) {
  return setting ? widened(setting->type, setting->values[setting->rank() == 0 ? 0 : row]) : 0;
}

// A negative id, and only that, gives -1.
int64_t id_at(const Tensor& ids, int64_t place) {
  return std::max<int64_t>(static_cast<int64_t>(widened(ids.type, ids.values[place])), -1);
}

struct Batch {
  Batch(const Tensor& logits, const TokenOptions& given)
      : logits(logits),
        options(given),
        present(presence(logits, options.where, false, options.bitmask)),
        shape(without(logits.shape, logits.rank() - 1)),
        rows(count_of(shape)),
        length(logits.shape.back()) {
    for (std::optional<Tensor>* setting :
         {&options.temperature, &options.top_k, &options.top_p, &options.min_p, &options.seed,
          &options.step, &options.uniform}) {
      *setting = spread(*setting, logits);
    }
  }

  const Tensor& logits;
  TokenOptions options;
  std::vector<bool> present;
  Ints shape;
  int64_t rows;
  int64_t length;
};

template <class Number>
struct Row {
  static constexpr int kGrid = sizeof(Number) == 4 ? 44 : 62;

  Row(const Batch& batch, int64_t row)
      : Row(batch, row, real_setting(batch.options.temperature, row, 1)) {}

  // A greedy row has scores if a bitmask leaves it only one token that weighs anything.
  static Row for_scores(const Batch& batch, int64_t number) {
    Row row(batch, number);
    if (row.is_bad || row.temperature != 0 || !batch.options.bitmask) return row;
    Row hottest(batch, number, std::numeric_limits<float>::max());
    hottest.is_greedy = true;
    return hottest.total == Sum{1} << kGrid ? hottest : row;
  }

  Row(const Batch& batch, int64_t row, double given) {
    temperature = static_cast<float>(given);
    is_bad = has_bad_temperature = !(given >= 0) || std::isinf(temperature);
    for (int64_t i = row * batch.length; i < (row + 1) * batch.length; ++i) {
      const double logit = to_double(batch.logits.type, batch.logits.values[i]);
      logits.push_back(static_cast<Number>(batch.present[i] ? logit : -HUGE_VAL));
      is_bad = is_bad || std::isnan(logits.back());
      top = std::max(top, logits.back());
    }
    if (has_no_weights()) return;
    for (const Number logit : logits) {
      weights.push_back(std::llrint(std::ldexp(unrounded_weight(logit), kGrid)));
      total += weights.back();
      surprise += std::llrint(std::ldexp(unrounded_surprise(logit), kGrid));
    }
  }

  bool has_no_weights() const { return is_bad || temperature == 0; }

  // The base-2 logarithm of a token's weight over the best one's.
  Number log_weight(Number logit) const {
    if (std::isinf(logit) || std::isinf(top)) return logit == HUGE_VAL ? 0 : -HUGE_VAL;
    if (temperature > 0x1p100) {
      const Number gap = std::ldexp(logit, -64) - std::ldexp(top, -64);
      return gap * static_cast<Number>(std::numbers::log2e / temperature * 0x1p64);
    }
    const int lift = temperature < 0x1p-100 ? 64 : 0;
    return std::ldexp(logit - top, lift) *
           static_cast<Number>(std::ldexp(std::numbers::log2e / temperature, -lift));
  }

  Number unrounded_weight(Number logit) const { return power_of_two(log_weight(logit)); }

  Number unrounded_surprise(Number logit) const {
    const Number weight = unrounded_weight(logit);
    return weight == 0 ? 0 : weight * std::abs(log_weight(logit));
  }

  double relative_total() const { return std::ldexp(as_double(total), -kGrid); }
  double mean_depth() const { return as_double(surprise) / as_double(total) * std::numbers::ln2; }

  Number log_prob(int64_t id, Sum among) const {
    const Number logit = logits[id];
    if (logit == -HUGE_VAL) return logit;
    Number depth = logit == top ? 0 : (top - logit) / temperature;
    if (std::isinf(top - logit)) depth = 2 * ((top / 2 - logit / 2) / temperature);
    return 0 - plus_log(depth, static_cast<Number>(std::ldexp(as_double(among), -kGrid)));
  }

  std::vector<Number> logits;
  std::vector<uint64_t> weights;
  Sum total = 0;
  Sum surprise = 0;
  Number top = -HUGE_VAL;
  Number temperature;
  bool is_bad;
  bool has_bad_temperature;
  bool is_greedy = false;
};

template <class Number>
void fill_log_probs(const Batch& batch, const Tensor& ids, Tensor& out) {
  for (int64_t number = 0; number < batch.rows; ++number) {
    const auto row = Row<Number>::for_scores(batch, number);
    const int64_t count = std::ssize(ids.values) / batch.rows;
    for (int64_t place = number * count; place < (number + 1) * count; ++place) {
      const int64_t id = id_at(ids, place);
      if (id < 0) continue;
      double value = -HUGE_VAL;
      if (batch.present[number * batch.length + id]) {
        value = row.has_no_weights() ? NAN : row.log_prob(id, row.total);
      }
      out.values[place] = from_double(out.type, value);
    }
  }
}

template <class Number>
void fill_other_scores(const Batch& batch, const Tensor& ids, std::array<Tensor, 4>& out) {
  for (int64_t number = 0; number < batch.rows; ++number) {
    const int64_t id = id_at(ids, number);
    if (id < 0) continue;
    const auto row = Row<Number>::for_scores(batch, number);
    double entropy = row.has_no_weights() ? NAN : 0;
    double logsumexp = row.has_no_weights() || row.is_greedy ? NAN : -HUGE_VAL;
    if (row.total != 0) {
      entropy = plus_log(row.mean_depth(), row.relative_total());
      const double best = static_cast<double>(row.top) / row.temperature;
      if (!row.is_greedy) logsumexp = plus_log(best, row.relative_total());
    }
    out[1].values[number] = from_double(out[1].type, entropy);
    out[2].values[number] = from_double(out[2].type, logsumexp);
    const int64_t first = number * batch.length;
    const double bar = to_double(batch.logits.type, batch.logits.values[first + id]);
    for (int64_t token = 0; token < batch.length; ++token) {
      if (batch.present[first + token] && row.logits[token] >= bar) ++out[3].values[number];
    }
  }
}

// `all` is the upstream of the row's log-probabilities, less that of its logsumexp.
template <class Number>
double gradient_of(const Row<Number>& row, int64_t id, std::optional<double> own, double all,
                   double of_entropy) {
  if (row.has_no_weights()) return NAN;
  const Number weight = row.unrounded_weight(row.logits[id]);
  const Number surprise = row.unrounded_surprise(row.logits[id]);
  const bool is_empty = row.total == 0;
  const double share = is_empty ? 0 : (all + of_entropy * row.mean_depth()) / row.relative_total();
  const double lean = is_empty ? 0 : of_entropy * std::numbers::ln2 / row.relative_total();
  if (own)
    return static_cast<Number>((*own - (weight * share - surprise * lean)) / row.temperature);
  const auto scaled = [&](double number) {
    constexpr Number kMost = std::numeric_limits<Number>::max();
    const auto ratio = static_cast<Number>(number / row.temperature);
    return std::isfinite(number) ? std::clamp(ratio, -kMost, kMost) : ratio;
  };
  return 0 - (weight * scaled(share) - surprise * scaled(lean));
}

template <class Number>
void fill_gradient(const Batch& batch, const Tensor& ids, const ScoresUpstream& upstream,
                   Tensor& out) {
  for (int64_t number = 0; number < batch.rows; ++number) {
    const int64_t count = std::ssize(ids.values) / batch.rows;
    std::vector<std::optional<double>> own(batch.length);
    std::optional<double> all;
    for (int64_t place = number * count; place < (number + 1) * count; ++place) {
      const int64_t id = id_at(ids, place);
      if (id < 0) continue;
      const double value = real_setting(upstream.log_probs, place, 0);
      own[id] = own[id].value_or(0) + value;
      all = all.value_or(0) + value;
    }
    if (!all) continue;
    *all -= real_setting(upstream.logsumexp, number, 0);
    const double of_entropy = real_setting(upstream.entropy, number, 0);
    const auto row = Row<Number>::for_scores(batch, number);
    for (int64_t id = 0, at = number * batch.length; id < batch.length; ++id, ++at) {
      if (!batch.present[at]) continue;
      out.values[at] = from_double(out.type, gradient_of(row, id, own[id], *all, of_entropy));
    }
  }
}

double uniform_for(const TokenOptions& options, int64_t row) {
  if (!options.seed) return real_setting(options.uniform, row, NAN);
  const uint64_t seed = integer_setting(options.seed, row);
  const uint64_t step = integer_setting(options.step, row);
  const uint64_t stream = options.seed->rank() == 0 ? row : 0;
  const auto half = [](uint64_t bits, int which) {
    return static_cast<uint32_t>(bits >> (32 * which));
  };
  const Words words = philox({half(step, 0), half(step, 1), half(stream, 0), half(stream, 1)},
                             {half(seed, 0), half(seed, 1)});
  const uint64_t bits = uint64_t{words[0]} << 32 | words[1];
  return bits >> 40 == 0 ? std::ldexp(bits, -64) : std::ldexp(bits >> 40, -24);
}

// The tokens that the three cuts leave, by ascending index.
template <class Number>
Ints cut(const Row<Number>& row, uint64_t top_k, double top_p, double min_p, bool min_p_is_first) {
  Ints kept(row.logits.size());
  std::iota(kept.begin(), kept.end(), 0);
  std::erase_if(kept, [&](int64_t id) { return row.logits[id] == -HUGE_VAL; });
  if (top_k == 0 && top_p == 1 && min_p == 0) return kept;
  const auto apply_min_p = [&] {
    if (min_p < 0x1p-1000) return;
    const double reach = row.temperature * plus_log(0.0, 1 / min_p);
    auto lowest = static_cast<Number>(row.top - reach);
    if (static_cast<double>(row.top) - lowest > reach) lowest = std::nextafter(lowest, row.top);
    std::erase_if(kept, [&](int64_t id) { return row.logits[id] < lowest; });
  };
  if (min_p_is_first) apply_min_p();
  std::stable_sort(kept.begin(), kept.end(),
                   [&](int64_t a, int64_t b) { return row.logits[a] > row.logits[b]; });
  if (top_k > 0 && top_k < kept.size()) kept.resize(top_k);

  if (top_p < 1) {
    Sum left = 0;
    for (const int64_t id : kept) left += row.weights[id];
    const auto wanted = static_cast<Sum>(top_p * as_double(left));
    size_t count = 1;
    for (Sum run = row.weights[kept[0]]; run < wanted && count < kept.size(); ++count) {
      run += row.weights[kept[count]];
    }
    kept.resize(count);
  }
  if (!min_p_is_first) apply_min_p();
  std::sort(kept.begin(), kept.end());
  return kept;
}

struct Draw {
  int64_t id = -1;
  double log_prob = NAN;
  Ints kept;
  const char* cause = nullptr;  // if there is no token
};

template <class Number>
Draw draw(const Batch& batch, int64_t number) {
  const Row<Number> row(batch, number);
  const double top_p = real_setting(batch.options.top_p, number, 1);
  const double min_p = real_setting(batch.options.min_p, number, 0);
  const double uniform = uniform_for(batch.options, number);
  const auto is_share = [](double value) { return value >= 0 && value <= 1; };
  if (row.has_bad_temperature) return {.cause = "temperature: "};
  if (!is_share(top_p)) return {.cause = "top_p: "};
  if (!is_share(min_p)) return {.cause = "min_p: "};
  if (row.temperature != 0 && (!is_share(uniform) || uniform == 1)) {
    return {.cause = batch.options.uniform ? "uniform: " : "seed: "};
  }
  if (row.is_bad) return {.cause = "a NaN"};
  if (row.top == -HUGE_VAL) return {.cause = "no token left"};
  if (row.temperature == 0) {
    const int64_t best =
        std::find(row.logits.begin(), row.logits.end(), row.top) - row.logits.begin();
    return {best, 0, {best}};
  }

  const int32_t order = batch.options.order;
  const Ints kept =
      cut(order == STRIDA_CUTS_LLAMA_CPP ? Row<Number>(batch, number, 1) : row,
          integer_setting(batch.options.top_k, number), top_p, min_p, order == STRIDA_CUTS_VLLM);
  Sum total = 0;
  for (const int64_t id : kept) total += row.weights[id];
  const Sum point = std::min(static_cast<Sum>(uniform * as_double(total)), total - 1);
  size_t place = 0;
  for (Sum run = row.weights[kept[0]]; run <= point;) run += row.weights[kept[++place]];
  return {kept[place], row.log_prob(kept[place], total), kept};
}

template <class Number>
void apply_penalties(const Tensor& logits, const PenalizeOptions& options, Tensor& out) {
  const Tensor none = filled(kI64, {0}, 0);
  const Tensor history = for_each_row_of(logits, options.history.value_or(none));
  const Tensor bias_ids = for_each_row_of(logits, options.bias_ids.value_or(none));
  const std::vector<double> biases =
      numbers_of(broadcast_to(options.bias_values.value_or(none), bias_ids.shape));
  const auto prompt = spread(options.prompt_length, logits);
  const auto repetition = spread(options.repetition, logits);
  const auto frequency = spread(options.frequency, logits);
  const auto presence = spread(options.presence, logits);
  const int64_t length = logits.shape.back();
  for (int64_t row = 0; row * length < std::ssize(logits.values); ++row) {
    std::map<int64_t, Number> edited;
    const auto logit = [&](int64_t id) -> Number& {
      const double given = to_double(logits.type, logits.values[row * length + id]);
      return edited.try_emplace(id, static_cast<Number>(given)).first->second;
    };
    for (int64_t place = 0; place < bias_ids.shape.back(); ++place) {
      const int64_t at = row * bias_ids.shape.back() + place;
      if (id_at(bias_ids, at) >= 0) logit(id_at(bias_ids, at)) += static_cast<Number>(biases[at]);
    }
    std::map<int64_t, int64_t> counts;
    for (int64_t place = 0; place < history.shape.back(); ++place) {
      const int64_t id = id_at(history, row * history.shape.back() + place);
      if (id >= 0)
        counts[id] += static_cast<uint64_t>(place) >= integer_setting(prompt, row) ? 1 : 0;
    }
    for (const auto& [id, count] : counts) {
      Number& value = logit(id);
      const auto penalty = static_cast<Number>(real_setting(repetition, row, 1));
      value = value > 0 ? value / penalty : value * penalty;
      if (count == 0) continue;
      value -= static_cast<Number>(real_setting(frequency, row, 0)) * static_cast<Number>(count);
      value -= static_cast<Number>(real_setting(presence, row, 0));
    }
    for (const auto& [id, value] : edited)
      out.values[row * length + id] = from_double(out.type, value);
  }
}

}  // namespace

Words philox(Words counter, std::array<uint32_t, 2> key) {
  constexpr std::array<uint64_t, 2> kMultipliers{0xD2511F53, 0xCD9E8D57};
  constexpr std::array<uint32_t, 2> kKeySteps{0x9E3779B9, 0xBB67AE85};
  for (uint32_t round = 0; round < 10; ++round) {
    const Words before = counter;
    for (size_t pair = 0; pair < 2; ++pair) {
      const uint64_t product = kMultipliers[1 - pair] * before[2 - 2 * pair];
      counter[2 * pair] =
          (product >> 32) ^ before[2 * pair + 1] ^ (key[pair] + round * kKeySteps[pair]);
      counter[2 * pair + 1] = static_cast<uint32_t>(product);
    }
  }
  return counter;
}

Tensor log_probs(const Tensor& logits, const Tensor& ids, const TokenOptions& options) {
  Tensor out = filled(log_prob_type(logits.type), ids.shape, 0);
  const auto fill = logits.type == kF64 ? fill_log_probs<double> : fill_log_probs<float>;
  fill(Batch(logits, options), ids, out);
  return out;
}

std::array<Tensor, 4> token_scores(const Tensor& logits, const Tensor& ids,
                                   const TokenOptions& options) {
  const Tensor zeros = filled(log_prob_type(logits.type), ids.shape, 0);
  std::array out{oracle::log_probs(logits, ids, options), zeros, zeros, filled(kI64, ids.shape, 0)};
  const auto fill = logits.type == kF64 ? fill_other_scores<double> : fill_other_scores<float>;
  fill(Batch(logits, options), ids, out);
  return out;
}

Tensor scores_gradient(const Tensor& logits, const Tensor& ids, const ScoresUpstream& upstream,
                       const TokenOptions& options) {
  Tensor out = filled(logits.type, logits.shape, 0);
  const auto fill = logits.type == kF64 ? fill_gradient<double> : fill_gradient<float>;
  fill(Batch(logits, options), ids, upstream, out);
  return out;
}

Tensor kept_tokens(const Tensor& logits, const TokenOptions& options) {
  Batch batch(logits, options);
  batch.options.uniform = filled(kF64, {}, 0);
  Ints shape = batch.shape;
  shape.push_back((batch.length + 31) / 32);
  Tensor out = filled(kI32, shape, 0);
  for (int64_t row = 0; row < batch.rows; ++row) {
    for (const int64_t id : (logits.type == kF64 ? draw<double> : draw<float>)(batch, row).kept) {
      out.values[row * shape.back() + id / 32] |= Bits{1} << id % 32;
    }
  }
  return out;
}

Tensor penalize(const Tensor& logits, const PenalizeOptions& options) {
  Tensor out{options.in_place ? logits.type : log_prob_type(logits.type), logits.shape,
             dense_strides(logits.shape), logits.values};
  if (!(out.type == logits.type)) {
    for (Bits& bits : out.values) bits = from_double(out.type, to_double(logits.type, bits));
  }
  (logits.type == kF64 ? apply_penalties<double> : apply_penalties<float>)(logits, options, out);
  return out;
}

Drawn sample(const Tensor& logits, const TokenOptions& options) {
  const Batch batch(logits, options);
  Drawn out{filled(kI64, batch.shape, 0), filled(log_prob_type(logits.type), batch.shape, 0)};
  for (int64_t row = 0; row < batch.rows; ++row) {
    const auto [id, log_prob, kept, cause] =
        (logits.type == kF64 ? draw<double> : draw<float>)(batch, row);
    if (cause != nullptr && out.first_bad_row < 0) {
      out.first_bad_row = row;
      out.cause = cause;
    }
    out.ids.values[row] = id;
    out.log_probs.values[row] = from_double(out.log_probs.type, log_prob);
  }
  return out;
}

}  // namespace conformance::oracle
