// Checks strida_sampler.hpp against llama.cpp's own samplers, and times both.
#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <initializer_list>
#include <memory>
#include <random>
#include <vector>

#include "strida_sampler.hpp"

namespace {

using strida_llama::Settings;
using Logits = std::vector<float>;
using Sampler = std::unique_ptr<llama_sampler, decltype(&llama_sampler_free)>;

constexpr llama_token kVocabulary = 151'936;
constexpr int kRows = 8;

void require(bool holds, const char* claim) {
  if (holds) return;
  std::fprintf(stderr, "expected that %s\n", claim);
  std::exit(1);
}

// Tokens fall off by a power of their rank, as a model's do.
Logits any_logits(std::mt19937& random) {
  const double power = std::uniform_real_distribution(1.3, 2.2)(random);
  std::normal_distribution noise(0.0, 0.3);
  Logits logits(kVocabulary);
  for (llama_token rank = 0; rank < kVocabulary; ++rank) {
    logits[rank] = static_cast<float>(12 - power * std::log(rank + 3) + noise(random));
  }
  std::ranges::shuffle(logits, random);
  return logits;
}

Sampler chain_of(std::initializer_list<llama_sampler*> samplers) {
  Sampler chain(llama_sampler_chain_init(llama_sampler_chain_default_params()), llama_sampler_free);
  for (llama_sampler* sampler : samplers) llama_sampler_chain_add(chain.get(), sampler);
  return chain;
}

Sampler own_chain(const Settings& settings) {
  return chain_of({llama_sampler_init_top_k(settings.top_k),
                   llama_sampler_init_top_p(settings.top_p, 0),
                   llama_sampler_init_min_p(settings.min_p, 0),
                   llama_sampler_init_temp(settings.temperature), llama_sampler_init_dist(1)});
}

// What llama_sampler_sample does with a model's logits. The result lasts until the next call.
llama_token_data_array run(const Sampler& sampler, const Logits& logits) {
  static std::vector<llama_token_data> list(kVocabulary);
  for (llama_token id = 0; id < kVocabulary; ++id) list[id] = {id, logits[id], 0};
  llama_token_data_array candidates{list.data(), list.size(), -1, false};
  llama_sampler_apply(sampler.get(), &candidates);
  return candidates;
}

llama_token token_of(const Sampler& sampler, const Logits& logits) {
  const llama_token_data_array candidates = run(sampler, logits);
  return candidates.data[candidates.selected].id;
}

// llama.cpp adds up in float32. Over a whole row that loses the lightest tokens, so that its
// nucleus may end a little early.
void compare_cuts(const Logits& logits, const Settings& settings, uint64_t step) {
  std::vector<int32_t> words((kVocabulary + 31) / 32);
  strida::kept_tokens(logits, words,
                      {.temperature = settings.temperature,
                       .top_k = settings.top_k,
                       .top_p = settings.top_p,
                       .min_p = settings.min_p,
                       .order = strida::CutOrder::kLlamaCpp});
  const llama_token_data_array theirs = run(own_chain(settings), logits);
  std::vector<double> chances(kVocabulary, -1);
  for (const llama_token_data& token : std::span(theirs.data, theirs.size)) {
    chances[token.id] = token.p;
  }
  double total = 0;
  double in_doubt = 0;  // the weight at temperature 1, at which the cuts are made
  for (llama_token id = 0; id < kVocabulary; ++id) {
    const bool is_kept = (words[id / 32] >> id % 32 & 1) != 0;
    total += std::exp(logits[id]);
    if (is_kept != (chances[id] >= 0)) in_doubt += std::exp(logits[id]);
  }
  const bool adds_whole_row = settings.top_k == 0 && settings.top_p < 1;
  require(in_doubt <= (adds_whole_row ? 2e-3 * total : 0), "the same tokens are kept");
  if (in_doubt > 0) return;
  const strida_llama::Draw drawn = strida_llama::draw(logits, settings, step);
  require(std::abs(std::exp(drawn.log_prob) / chances[drawn.index] - 1) < 1e-4,
          "a drawn token has the same chance");
}

void compare_penalties(const Logits& logits, std::mt19937& random) {
  const Sampler theirs = chain_of({llama_sampler_init_penalties(64, 1.3F, 0.2F, 0.5F)});
  std::vector<llama_token> tokens;
  for (int count = 0; count < 100; ++count) {
    const auto best = static_cast<llama_token>(std::ranges::max_element(logits) - logits.begin());
    tokens.push_back(count % 9 == 0 ? best : static_cast<llama_token>(random() % 50));
    llama_sampler_accept(theirs.get(), tokens.back());
  }
  Logits ours = logits;
  strida_llama::penalize(ours, std::span(tokens).last(64), 1.3F, 0.2F, 0.5F);
  const llama_token_data_array candidates = run(theirs, logits);
  for (const llama_token_data& token : std::span(candidates.data, candidates.size)) {
    require(std::abs(token.logit - ours[token.id]) < 4e-6, "the penalties are the same");
  }
}

void check_the_chain(const Logits& logits) {
  const Settings settings{.top_k = 0, .top_p = 1, .min_p = 0, .temperature = 3, .seed = 7};
  const Sampler chain = chain_of({strida_llama::make_sampler(settings)});
  const auto direct = [&](uint64_t step) {
    return strida_llama::draw(logits, settings, step).index;
  };
  require(token_of(chain, logits) == direct(0), "a chain draws what the direct call does");
  const Sampler clone(llama_sampler_clone(chain.get()), llama_sampler_free);
  require(token_of(clone, logits) == direct(1), "a clone goes on from the same step");
  llama_sampler_reset(chain.get());
  require(token_of(chain, logits) == direct(0), "a reset starts again");

  // A sampler before it sorts and drops candidates.
  const Settings greedy{.temperature = 0};
  const Sampler last = chain_of({llama_sampler_init_top_k(5), strida_llama::make_sampler(greedy)});
  require(token_of(last, logits) == token_of(own_chain(greedy), logits), "greedy draws agree");
}

template <class Call>
double median_microseconds(const std::vector<Logits>& rows, Call call) {
  std::vector<double> times;
  for (int turn = 0; turn < 5 * kRows; ++turn) {
    const auto start = std::chrono::steady_clock::now();
    call(rows[turn % kRows]);
    const auto elapsed = std::chrono::steady_clock::now() - start;
    times.push_back(std::chrono::duration<double, std::micro>(elapsed).count());
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

}  // namespace

int main() {
  strida::set_num_threads(1);  // as llama.cpp's samplers have
  std::mt19937 random(1);
  std::vector<Logits> rows(kRows);
  for (Logits& logits : rows) {
    logits = any_logits(random);
    compare_penalties(logits, random);
    check_the_chain(logits);
  }

  std::puts("| top_k | top_p | min_p | llama.cpp's chain | strida in a chain | direct call |");
  std::puts("|--:|--:|--:|--:|--:|--:|");
  for (const Settings& settings : {Settings{}, Settings{.top_k = 0, .top_p = 0.9F, .min_p = 0},
                                   Settings{.top_k = 0, .top_p = 1}}) {
    for (int row = 0; row < kRows; ++row) {
      Settings heated = settings;
      heated.temperature = row % 2 == 0 ? 0.8F : 1.5F;
      compare_cuts(rows[row], heated, row);
    }
    const auto time = [&](const Sampler& chain) {
      return median_microseconds(rows, [&](const Logits& logits) { token_of(chain, logits); });
    };
    std::printf("| %d | %g | %g | %.0f us | %.0f us | %.0f us |\n", settings.top_k, settings.top_p,
                settings.min_p, time(own_chain(settings)),
                time(chain_of({strida_llama::make_sampler(settings)})),
                median_microseconds(
                    rows, [&](const Logits& logits) { strida_llama::draw(logits, settings, 0); }));
  }
}
