// The C entry points of the token operators.
#include "ops/tokens.hpp"

#include "api/serve.hpp"

namespace strida {
namespace {

strida_status log_probs(const strida_tensor* logits, const strida_tensor* ids,
                        const strida_tensor* out, const strida_log_probs_options* options,
                        const Request& request) {
  return serve("log_probs", &Backend::log_probs, request, [&] {
    return plan_log_probs(logits, ids, out, read_struct(options), request.step);
  });
}

strida_status log_probs_gradient(const strida_tensor* logits, const strida_tensor* ids,
                                 const strida_tensor* upstream, const strida_tensor* out,
                                 const strida_log_probs_options* options, const Request& request) {
  return serve("log_probs_gradient", &Backend::log_probs, request, [&] {
    return plan_log_probs_gradient(logits, ids, upstream, out, read_struct(options), request.step);
  });
}

strida_status sample(const strida_tensor* logits, const strida_tensor* ids,
                     const strida_tensor* log_probs, const strida_sample_options* options,
                     const Request& request) {
  return serve("sample", &Backend::sample, request, [&] {
    return plan_sample(logits, ids, log_probs, read_struct(options), request.step);
  });
}

strida_status penalize(const strida_tensor* logits, const strida_tensor* out,
                       const strida_penalize_options* options, const Request& request) {
  return serve("penalize", &Backend::penalize, request,
               [&] { return plan_penalize(logits, out, read_struct(options), request.step); });
}

strida_status token_scores(const strida_tensor* logits, const strida_tensor* ids,
                           const ScoreTensors& out, const strida_log_probs_options* options,
                           const Request& request) {
  return serve("token_scores", &Backend::log_probs, request, [&] {
    return plan_token_scores(logits, ids, out, read_struct(options), request.step);
  });
}

strida_status token_scores_gradient(const strida_tensor* logits, const strida_tensor* ids,
                                    const ScoreTensors& upstream, const strida_tensor* out,
                                    const strida_log_probs_options* options,
                                    const Request& request) {
  return serve("token_scores_gradient", &Backend::log_probs, request, [&] {
    return plan_token_scores_gradient(logits, ids, upstream, out, read_struct(options),
                                      request.step);
  });
}

strida_status kept_tokens(const strida_tensor* logits, const strida_tensor* out,
                          const strida_kept_tokens_options* options, const Request& request) {
  return serve("kept_tokens", &Backend::sample, request,
               [&] { return plan_kept_tokens(logits, out, read_struct(options), request.step); });
}

}  // namespace
}  // namespace strida

using strida::query;
using strida::run;

strida_status strida_log_probs_query(const strida_tensor* logits, const strida_tensor* ids,
                                     const strida_log_probs_options* options,
                                     const strida_context* context, strida_plan* plan) {
  return strida::log_probs(logits, ids, nullptr, options, query(context, plan));
}

strida_status strida_log_probs(const strida_tensor* logits, const strida_tensor* ids,
                               const strida_tensor* out, const strida_log_probs_options* options,
                               const strida_context* context) {
  return strida::log_probs(logits, ids, out, options, run(context));
}

strida_status strida_log_probs_gradient_query(const strida_tensor* logits, const strida_tensor* ids,
                                              const strida_tensor* upstream,
                                              const strida_log_probs_options* options,
                                              const strida_context* context, strida_plan* plan) {
  return strida::log_probs_gradient(logits, ids, upstream, nullptr, options, query(context, plan));
}

strida_status strida_log_probs_gradient(const strida_tensor* logits, const strida_tensor* ids,
                                        const strida_tensor* upstream, const strida_tensor* out,
                                        const strida_log_probs_options* options,
                                        const strida_context* context) {
  return strida::log_probs_gradient(logits, ids, upstream, out, options, run(context));
}

strida_status strida_sample_query(const strida_tensor* logits, const strida_sample_options* options,
                                  const strida_context* context, strida_plan* plan) {
  return strida::sample(logits, nullptr, nullptr, options, query(context, plan));
}

strida_status strida_sample(const strida_tensor* logits, const strida_tensor* ids,
                            const strida_tensor* log_probs, const strida_sample_options* options,
                            const strida_context* context) {
  return strida::sample(logits, ids, log_probs, options, run(context));
}

strida_status strida_penalize_query(const strida_tensor* logits,
                                    const strida_penalize_options* options,
                                    const strida_context* context, strida_plan* plan) {
  return strida::penalize(logits, nullptr, options, query(context, plan));
}

strida_status strida_penalize(const strida_tensor* logits, const strida_tensor* out,
                              const strida_penalize_options* options,
                              const strida_context* context) {
  return strida::penalize(logits, out, options, run(context));
}

strida_status strida_token_scores_query(const strida_tensor* logits, const strida_tensor* ids,
                                        const strida_log_probs_options* options,
                                        const strida_context* context, strida_plan* plan) {
  return strida::token_scores(logits, ids, {}, options, query(context, plan));
}

strida_status strida_token_scores(const strida_tensor* logits, const strida_tensor* ids,
                                  const strida_tensor* log_probs, const strida_tensor* entropy,
                                  const strida_tensor* logsumexp, const strida_tensor* rank,
                                  const strida_log_probs_options* options,
                                  const strida_context* context) {
  return strida::token_scores(logits, ids, {log_probs, entropy, logsumexp, rank}, options,
                              run(context));
}

strida_status strida_token_scores_gradient_query(
    const strida_tensor* logits, const strida_tensor* ids, const strida_tensor* log_probs_upstream,
    const strida_tensor* entropy_upstream, const strida_tensor* logsumexp_upstream,
    const strida_log_probs_options* options, const strida_context* context, strida_plan* plan) {
  return strida::token_scores_gradient(
      logits, ids, {log_probs_upstream, entropy_upstream, logsumexp_upstream, nullptr}, nullptr,
      options, query(context, plan));
}

strida_status strida_token_scores_gradient(const strida_tensor* logits, const strida_tensor* ids,
                                           const strida_tensor* log_probs_upstream,
                                           const strida_tensor* entropy_upstream,
                                           const strida_tensor* logsumexp_upstream,
                                           const strida_tensor* out,
                                           const strida_log_probs_options* options,
                                           const strida_context* context) {
  return strida::token_scores_gradient(
      logits, ids, {log_probs_upstream, entropy_upstream, logsumexp_upstream, nullptr}, out,
      options, run(context));
}

strida_status strida_kept_tokens_query(const strida_tensor* logits,
                                       const strida_kept_tokens_options* options,
                                       const strida_context* context, strida_plan* plan) {
  return strida::kept_tokens(logits, nullptr, options, query(context, plan));
}

strida_status strida_kept_tokens(const strida_tensor* logits, const strida_tensor* out,
                                 const strida_kept_tokens_options* options,
                                 const strida_context* context) {
  return strida::kept_tokens(logits, out, options, run(context));
}
