// The token operators, as plain loops over a sorted row.
#pragma once

#include <array>
#include <optional>

#include "conformance/oracle/values/tensor.hpp"

namespace conformance {

// The scores take only the temperature and the masks.
struct TokenOptions {
  std::optional<Tensor> temperature;
  std::optional<Tensor> top_k;
  std::optional<Tensor> top_p;
  std::optional<Tensor> min_p;
  std::optional<Tensor> seed;
  std::optional<Tensor> step;
  std::optional<Tensor> uniform;
  std::optional<Tensor> where;
  std::optional<Tensor> bitmask;
  int32_t order = STRIDA_CUTS_TRANSFORMERS;
};

struct ScoresUpstream {
  std::optional<Tensor> log_probs;
  std::optional<Tensor> entropy;
  std::optional<Tensor> logsumexp;
};

struct PenalizeOptions {
  std::optional<Tensor> history;
  std::optional<Tensor> bias_ids;
  std::optional<Tensor> bias_values;
  std::optional<Tensor> prompt_length;
  std::optional<Tensor> repetition;
  std::optional<Tensor> frequency;
  std::optional<Tensor> presence;
  bool in_place = false;
};

inline Type log_prob_type(Type logits) { return logits == kF64 ? kF64 : kF32; }

namespace oracle {

using Words = std::array<uint32_t, 4>;
Words philox(Words counter, std::array<uint32_t, 2> key);

Tensor log_probs(const Tensor& logits, const Tensor& ids, const TokenOptions& options);
std::array<Tensor, 4> token_scores(const Tensor& logits, const Tensor& ids,
                                   const TokenOptions& options);
// Of either.
Tensor scores_gradient(const Tensor& logits, const Tensor& ids, const ScoresUpstream& upstream,
                       const TokenOptions& options);

Tensor kept_tokens(const Tensor& logits, const TokenOptions& options);
Tensor penalize(const Tensor& logits, const PenalizeOptions& options);

struct Drawn {
  Tensor ids;
  Tensor log_probs;
  int64_t first_bad_row = -1;
  const char* cause = "";  // words from the error for that row
};
Drawn sample(const Tensor& logits, const TokenOptions& options);

}  // namespace oracle
}  // namespace conformance
