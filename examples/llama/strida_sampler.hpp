// strida as llama.cpp's sampler. Copy this header into your program, and link it to strida.
//
// The settings mean what they do in llama.cpp's own chain of top_k, top_p, min_p, temp and dist.
// Only the random numbers differ. A row with a NaN, or with no token left, throws strida::Error.
#pragma once

#include <llama.h>

#include <algorithm>
#include <cstdint>
#include <span>
#include <strida/strida.hpp>

namespace strida_llama {

// The defaults are llama.cpp's.
struct Settings {
  int32_t top_k = 40;        // 0 or less keeps all
  float top_p = 0.95F;       // 1 or more keeps all
  float min_p = 0.05F;       // 0 or less keeps all
  float temperature = 0.8F;  // 0 or less is greedy
  uint64_t seed = 0;         // with the step, it fixes a draw
};

struct Draw {
  int64_t index;   // among the logits
  float log_prob;  // among the tokens that were kept
};

// The direct call, for the floats of llama_get_logits_ith, whose index is the token. It spares the
// list of candidates that a chain has to build. Change `step` from each token to the next.
inline Draw draw(const strida::ConstView& logits, const Settings& settings, uint64_t step) {
  Draw drawn{};
  strida::sample(logits, strida::View(&drawn.index, {}), strida::View(&drawn.log_prob, {}),
                 {.temperature = std::max(settings.temperature, 0.0F),
                  .top_k = settings.top_k,
                  .top_p = std::clamp(settings.top_p, 0.0F, 1.0F),
                  .min_p = std::clamp(settings.min_p, 0.0F, 1.0F),
                  .seed = settings.seed,
                  .step = step,
                  .order = strida::CutOrder::kLlamaCpp});
  return drawn;
}

// llama_sampler_init_penalties, in place and before a direct call. `recent` has the last tokens.
inline void penalize(std::span<float> logits, std::span<const llama_token> recent, float repeat,
                     float frequency, float presence) {
  strida::penalize(
      logits, logits,
      {.history = recent, .repetition = repeat, .frequency = frequency, .presence = presence});
}

// The last sampler of a chain, which takes the place of those five. Any others may come before it.
inline llama_sampler* make_sampler(const Settings& settings, uint64_t first_step = 0) {
  struct State {
    static State& of(const llama_sampler* sampler) { return *static_cast<State*>(sampler->ctx); }

    Settings settings;
    uint64_t step;
  };
  static llama_sampler_i methods = [] {
    llama_sampler_i all{};
    all.name = [](const llama_sampler*) { return "strida"; };
    all.apply = [](llama_sampler* sampler, llama_token_data_array* candidates) {
      const strida::ConstView logits(&candidates->data->logit,
                                     {static_cast<int64_t>(candidates->size)},
                                     {sizeof(llama_token_data) / sizeof(float)});
      State& state = State::of(sampler);
      candidates->selected = draw(logits, state.settings, state.step++).index;
    };
    all.reset = [](llama_sampler* sampler) { State::of(sampler).step = 0; };
    all.clone = [](const llama_sampler* sampler) {
      return make_sampler(State::of(sampler).settings, State::of(sampler).step);
    };
    all.free = [](llama_sampler* sampler) { delete &State::of(sampler); };
    return all;
  }();
  return llama_sampler_init(&methods, new State{settings, first_step});
}

}  // namespace strida_llama
