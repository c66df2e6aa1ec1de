// sample, log_probs and its gradient, as plain loops over a sorted row.
#pragma once

#include <array>
#include <optional>

#include "conformance/oracle/tensor.hpp"

namespace conformance {

// log_probs takes only the temperature and the masks.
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
};

inline Type log_prob_type(Type logits) { return logits == kF64 ? kF64 : kF32; }

namespace oracle {

using Words = std::array<uint32_t, 4>;
Words philox(Words counter, std::array<uint32_t, 2> key);

Tensor log_probs(const Tensor& logits, const Tensor& ids, const TokenOptions& options);
Tensor log_probs_gradient(const Tensor& logits, const Tensor& ids, const Tensor& upstream,
                          const TokenOptions& options);

struct Drawn {
  Tensor ids;
  Tensor log_probs;
  int64_t first_bad_row = -1;
  const char* cause = "";  // words from the error for that row
};
Drawn sample(const Tensor& logits, const TokenOptions& options);

}  // namespace oracle
}  // namespace conformance
