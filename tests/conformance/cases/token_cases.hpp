// Builds and draws the cases of the token operators.
#pragma once

#include "conformance/harness/case.hpp"
#include "conformance/oracle/tokens.hpp"

namespace conformance {

// The drawn ids have Role::kIndices.
Case sample(Tensor logits, const TokenOptions& options);
Case log_probs(Tensor logits, Tensor ids, const TokenOptions& options = {});
Case log_probs_gradient(Tensor logits, Tensor ids, Tensor upstream,
                        const TokenOptions& options = {});
// The four results have Role::kList.
Case token_scores(Tensor logits, Tensor ids, const TokenOptions& options = {});
Case token_scores_gradient(Tensor logits, Tensor ids, const ScoresUpstream& upstream,
                           const TokenOptions& options = {});
Case kept_tokens(Tensor logits, const TokenOptions& options);
// In place, the result has Role::kX.
Case penalize(Tensor logits, const PenalizeOptions& options);

// Settings of rank 0.
inline Tensor real(double value) { return filled(kF64, {}, value); }
inline Tensor integer(uint64_t value) { return {kI64, {}, {}, {value}}; }

// Dense, and normally distributed around 0.
Tensor normal_logits(Type type, const Ints& shape, double spread);
// Dense: flat, bell-shaped or peaked, or now and then any data.
Tensor any_logits(Type type, const Ints& shape);

// Draws the options, and the ids if the operator takes them.
Case any_tokens(Operator op, Tensor logits);

}  // namespace conformance
