// The C++20 interface of strida: a header-only layer over the C ABI in strida.h.
//
// Each operator is an object. `op.query(inputs, options, context)` plans the result and the
// workspace without touching data, and `op(inputs, outputs, options, context)` runs:
//
//   strida::topk(logits, values, indices, {.k = 50}, {.stream = stream, .workspace = arena});
//
// Failures throw strida::Error. Only building a list, and an error's message, allocate.
#ifndef STRIDA_STRIDA_HPP_
#define STRIDA_STRIDA_HPP_

#include "strida/arguments.hpp"
#include "strida/options.hpp"
#include "strida/views.hpp"

namespace strida {
inline namespace v1 {

// ---- The operators' types, which are not part of the interface ----------------------------------

namespace detail {

template <strida_reduction kReduction>
struct Reduce {
  Plan query(const ConstView& x, const ReduceOptions& options = {},
             const Context& context = {}) const {
    return plan(strida_reduce_query, kReduction, pass(x), options.axes.data(), options.axes.count(),
                pass(options), pass(context));
  }
  void operator()(const ConstView& x, const View& out, const ReduceOptions& options = {},
                  const Context& context = {}) const {
    check(strida_reduce(kReduction, pass(x), options.axes.data(), options.axes.count(), pass(out),
                        pass(options), pass(context)));
  }
};

struct Moments {
  // The plans of `count`, `mean` and `var`.
  std::array<Plan, 3> query_each(const ConstView& x, const ReduceOptions& options = {},
                                 const Context& context = {}) const {
    return plan_each<3>(strida_moments_query, pass(x), options.axes.data(), options.axes.count(),
                        pass(options), pass(context));
  }
  void operator()(const ConstView& x, const View& count, const View& mean, const View& var,
                  const ReduceOptions& options = {}, const Context& context = {}) const {
    check(strida_moments(pass(x), options.axes.data(), options.axes.count(), pass(count),
                         pass(mean), pass(var), pass(options), pass(context)));
  }
};

struct Comoments {
  // The plans of the six results, in the order of the call's arguments.
  std::array<Plan, 6> query_each(const ConstView& x, const ConstView& y,
                                 const ReduceOptions& options = {},
                                 const Context& context = {}) const {
    return plan_each<6>(strida_comoments_query, pass(x), pass(y), options.axes.data(),
                        options.axes.count(), pass(options), pass(context));
  }
  void operator()(const ConstView& x, const ConstView& y, const View& count, const View& mean_x,
                  const View& mean_y, const View& var_x, const View& var_y, const View& cov,
                  const ReduceOptions& options = {}, const Context& context = {}) const {
    check(strida_comoments(pass(x), pass(y), options.axes.data(), options.axes.count(), pass(count),
                           pass(mean_x), pass(mean_y), pass(var_x), pass(var_y), pass(cov),
                           pass(options), pass(context)));
  }
};

template <auto kQuery, auto kRun>
struct ReducePairs {
  Plan query(const ConstView& x, const ConstView& y, const ReduceOptions& options = {},
             const Context& context = {}) const {
    return plan(kQuery, pass(x), pass(y), options.axes.data(), options.axes.count(), pass(options),
                pass(context));
  }
  void operator()(const ConstView& x, const ConstView& y, const View& out,
                  const ReduceOptions& options = {}, const Context& context = {}) const {
    check(kRun(pass(x), pass(y), options.axes.data(), options.axes.count(), pass(out),
               pass(options), pass(context)));
  }
};

struct GroupReduce {
  Plan query(const ConstView& x, const ConstView& labels, const GroupReduceOptions& options,
             const Context& context = {}) const {
    return plan(strida_group_reduce_query, static_cast<strida_reduction>(options.op), pass(x),
                pass(labels), options.size, options.axis, pass(options), pass(context));
  }
  void operator()(const ConstView& x, const ConstView& labels, const View& out,
                  const GroupReduceOptions& options, const Context& context = {}) const {
    check(strida_group_reduce(static_cast<strida_reduction>(options.op), pass(x), pass(labels),
                              options.size, options.axis, pass(out), pass(options), pass(context)));
  }
};

struct Quantile {
  Plan query(const ConstView& x, const Quantiles& q, const QuantileOptions& options = {},
             const Context& context = {}) const {
    return plan(strida_quantile_query, pass(x), q.data(), q.count(), options.axes.data(),
                options.axes.count(), pass(options), pass(context));
  }
  void operator()(const ConstView& x, const Quantiles& q, const View& out,
                  const QuantileOptions& options = {}, const Context& context = {}) const {
    check(strida_quantile(pass(x), q.data(), q.count(), options.axes.data(), options.axes.count(),
                          pass(out), pass(options), pass(context)));
  }
};

struct Median {
  Plan query(const ConstView& x, const QuantileOptions& options = {},
             const Context& context = {}) const {
    return Quantile().query(x, 0.5, options, context);
  }
  void operator()(const ConstView& x, const View& out, const QuantileOptions& options = {},
                  const Context& context = {}) const {
    Quantile()(x, 0.5, out, options, context);
  }
};

struct GroupQuantile {
  Plan query(const ConstView& x, const ConstView& labels, const Quantiles& q,
             const GroupQuantileOptions& options, const Context& context = {}) const {
    return plan(strida_group_quantile_query, pass(x), pass(labels), options.size, q.data(),
                q.count(), options.axis, pass(options), pass(context));
  }
  void operator()(const ConstView& x, const ConstView& labels, const Quantiles& q, const View& out,
                  const GroupQuantileOptions& options, const Context& context = {}) const {
    check(strida_group_quantile(pass(x), pass(labels), options.size, q.data(), q.count(),
                                options.axis, pass(out), pass(options), pass(context)));
  }
};

struct Moving {
  Plan query(const ConstView& x, const MovingOptions& options, const Context& context = {}) const {
    return plan(strida_moving_query, static_cast<strida_reduction>(options.op), pass(x),
                options.window, options.axis, pass(options), pass(context));
  }
  void operator()(const ConstView& x, const View& out, const MovingOptions& options,
                  const Context& context = {}) const {
    check(strida_moving(static_cast<strida_reduction>(options.op), pass(x), options.window,
                        options.axis, pass(out), pass(options), pass(context)));
  }
};

struct MovingQuantile {
  Plan query(const ConstView& x, double q, const MovingQuantileOptions& options,
             const Context& context = {}) const {
    return plan(strida_moving_quantile_query, pass(x), options.window, q, options.axis,
                pass(options), pass(context));
  }
  void operator()(const ConstView& x, double q, const View& out,
                  const MovingQuantileOptions& options, const Context& context = {}) const {
    check(strida_moving_quantile(pass(x), options.window, q, options.axis, pass(out), pass(options),
                                 pass(context)));
  }
};

struct Topk {
  // The plan describes `values`; `indices` has the same shape.
  Plan query(const ConstView& x, const TopkOptions& options, const Context& context = {}) const {
    return query_each(x, options, context)[0];
  }
  // The plans of `values` and of `indices`.
  std::array<Plan, 2> query_each(const ConstView& x, const TopkOptions& options,
                                 const Context& context = {}) const {
    return plan_each<2>(strida_topk_query, pass(x), options.k, options.axis, pass(options),
                        pass(context));
  }
  void operator()(const ConstView& x, const View& values, const View& indices,
                  const TopkOptions& options, const Context& context = {}) const {
    check(strida_topk(pass(x), options.k, options.axis, pass(values), pass(indices), pass(options),
                      pass(context)));
  }
};

struct TopkUpdate {
  Plan query(const ConstView& values, const ConstView& ids, const ConstView& x,
             const TopkUpdateOptions& options = {}, const Context& context = {}) const {
    return plan(strida_topk_update_query, pass(values), pass(ids), pass(x), pass(options),
                pass(context));
  }
  void operator()(const View& values, const View& ids, const ConstView& x,
                  const TopkUpdateOptions& options = {}, const Context& context = {}) const {
    check(strida_topk_update(pass(values), pass(ids), pass(x), pass(options), pass(context)));
  }
};

struct KthValue {
  Plan query(const ConstView& x, const KthValueOptions& options,
             const Context& context = {}) const {
    return plan(strida_kth_value_query, pass(x), options.k, options.axis, pass(options),
                pass(context));
  }
  void operator()(const ConstView& x, const View& out, const KthValueOptions& options,
                  const Context& context = {}) const {
    check(strida_kth_value(pass(x), options.k, options.axis, pass(out), pass(options),
                           pass(context)));
  }
};

struct Penalize {
  Plan query(const ConstView& logits, const PenalizeOptions& options,
             const Context& context = {}) const {
    return plan(strida_penalize_query, pass(logits), pass(options), pass(context));
  }
  // `out` may be the logits themselves.
  void operator()(const ConstView& logits, const View& out, const PenalizeOptions& options,
                  const Context& context = {}) const {
    check(strida_penalize(pass(logits), pass(out), pass(options), pass(context)));
  }
};

struct LogProbs {
  Plan query(const ConstView& logits, const ConstView& ids, const LogProbsOptions& options = {},
             const Context& context = {}) const {
    return plan(strida_log_probs_query, pass(logits), pass(ids), pass(options), pass(context));
  }
  void operator()(const ConstView& logits, const ConstView& ids, const View& out,
                  const LogProbsOptions& options = {}, const Context& context = {}) const {
    check(strida_log_probs(pass(logits), pass(ids), pass(out), pass(options), pass(context)));
  }
};

struct LogProbsGradient {
  Plan query(const ConstView& logits, const ConstView& ids, const ConstView& upstream,
             const LogProbsOptions& options = {}, const Context& context = {}) const {
    return plan(strida_log_probs_gradient_query, pass(logits), pass(ids), pass(upstream),
                pass(options), pass(context));
  }
  void operator()(const ConstView& logits, const ConstView& ids, const ConstView& upstream,
                  const View& out, const LogProbsOptions& options = {},
                  const Context& context = {}) const {
    check(strida_log_probs_gradient(pass(logits), pass(ids), pass(upstream), pass(out),
                                    pass(options), pass(context)));
  }
};

struct TokenScores {
  // The plans of the four results, in the order of the call's arguments.
  std::array<Plan, 4> query_each(const ConstView& logits, const ConstView& ids,
                                 const LogProbsOptions& options = {},
                                 const Context& context = {}) const {
    return plan_each<4>(strida_token_scores_query, pass(logits), pass(ids),
                        pass(options, "token_scores"), pass(context));
  }
  void operator()(const ConstView& logits, const ConstView& ids, const View& log_probs,
                  const View& entropy, const View& logsumexp, const View& rank,
                  const LogProbsOptions& options = {}, const Context& context = {}) const {
    check(strida_token_scores(pass(logits), pass(ids), pass(log_probs), pass(entropy),
                              pass(logsumexp), pass(rank), pass(options, "token_scores"),
                              pass(context)));
  }
};

struct TokenScoresGradient {
  Plan query(const ConstView& logits, const ConstView& ids, const ScoresUpstream& upstream,
             const LogProbsOptions& options = {}, const Context& context = {}) const {
    return plan(strida_token_scores_gradient_query, pass(logits), pass(ids),
                pass_optional(upstream.log_probs), pass_optional(upstream.entropy),
                pass_optional(upstream.logsumexp), pass(options, "token_scores_gradient"),
                pass(context));
  }
  void operator()(const ConstView& logits, const ConstView& ids, const ScoresUpstream& upstream,
                  const View& out, const LogProbsOptions& options = {},
                  const Context& context = {}) const {
    check(strida_token_scores_gradient(pass(logits), pass(ids), pass_optional(upstream.log_probs),
                                       pass_optional(upstream.entropy),
                                       pass_optional(upstream.logsumexp), pass(out),
                                       pass(options, "token_scores_gradient"), pass(context)));
  }
};

struct KeptTokens {
  Plan query(const ConstView& logits, const KeptTokensOptions& options,
             const Context& context = {}) const {
    return plan(strida_kept_tokens_query, pass(logits), pass(options), pass(context));
  }
  void operator()(const ConstView& logits, const View& out, const KeptTokensOptions& options,
                  const Context& context = {}) const {
    check(strida_kept_tokens(pass(logits), pass(out), pass(options), pass(context)));
  }
};

struct Sample {
  // The plan describes `ids`; `log_probs` has the same shape.
  Plan query(const ConstView& logits, const SampleOptions& options,
             const Context& context = {}) const {
    return query_each(logits, options, context)[0];
  }
  // The plans of `ids` and of `log_probs`.
  std::array<Plan, 2> query_each(const ConstView& logits, const SampleOptions& options,
                                 const Context& context = {}) const {
    return plan_each<2>(strida_sample_query, pass(logits), pass(options), pass(context));
  }
  void operator()(const ConstView& logits, const View& ids, const View& log_probs,
                  const SampleOptions& options, const Context& context = {}) const {
    check(strida_sample(pass(logits), pass(ids), pass(log_probs), pass(options), pass(context)));
  }
};

struct MeshTake {
  Plan query(const ConstView& x, const MeshIndices& index, const MeshOptions& options = {},
             const Context& context = {}) const {
    return plan(strida_mesh_take_query, pass(x), pass(index).data(), index.size(), pass(options, x),
                pass(context));
  }
  void operator()(const ConstView& x, const MeshIndices& index, const View& out,
                  const MeshOptions& options = {}, const Context& context = {}) const {
    check(strida_mesh_take(pass(x), pass(index).data(), index.size(), pass(out), pass(options, x),
                           pass(context)));
  }
};

template <auto kQuery, auto kRun>
struct MeshWrite {
  // The plan has the selection's shape, to which `values` broadcasts.
  Plan query(const ConstView& x, const MeshIndices& index, const ConstView& values,
             const MeshOptions& options = {}, const Context& context = {}) const {
    return plan(kQuery, pass(x), pass(index).data(), index.size(), pass(values), pass(options, x),
                pass(context));
  }
  void operator()(const View& x, const MeshIndices& index, const ConstView& values,
                  const MeshOptions& options = {}, const Context& context = {}) const {
    check(kRun(pass(x), pass(index).data(), index.size(), pass(values), pass(options, x),
               pass(context)));
  }
};

struct CheckNonFinite {
  Plan query(const ConstViewList& tensors, const Context& context = {}) const {
    return plan(strida_check_non_finite_query, tensors.descriptors(), tensors.size(), nullptr,
                pass(context));
  }
  void operator()(const ConstViewList& tensors, const View& out,
                  const Context& context = {}) const {
    check(strida_check_non_finite(tensors.descriptors(), tensors.size(), pass(out), nullptr,
                                  pass(context)));
  }

  // These two also multiply the tensors by `scale`, in place.
  Plan query(const ConstViewList& tensors, const ConstView& scale,
             const Context& context = {}) const {
    return plan(strida_check_non_finite_query, tensors.descriptors(), tensors.size(),
                scaled_by(pass(scale)), pass(context));
  }
  void operator()(const ViewList& tensors, const ConstView& scale, const View& out,
                  const Context& context = {}) const {
    check(strida_check_non_finite(tensors.descriptors(), tensors.size(), pass(out),
                                  scaled_by(pass(scale)), pass(context)));
  }
};

struct GlobalNorm {
  Plan query(const ConstViewList& tensors, const Context& context = {}) const {
    return plan(strida_global_norm_query, tensors.descriptors(), tensors.size(), pass(context));
  }
  void operator()(const ConstViewList& tensors, const View& out,
                  const Context& context = {}) const {
    check(strida_global_norm(tensors.descriptors(), tensors.size(), pass(out), pass(context)));
  }
};

struct Flatten {
  Plan query(const ConstViewList& tensors, const FlattenOptions& options = {},
             const Context& context = {}) const {
    return plan(strida_flatten_query, tensors.descriptors(), tensors.size(), pass(options),
                pass(context));
  }
  void operator()(const ConstViewList& tensors, const View& out, const FlattenOptions& options = {},
                  const Context& context = {}) const {
    check(strida_flatten(tensors.descriptors(), tensors.size(), pass(out), pass(options),
                         pass(context)));
  }
};

struct Unflatten {
  Plan query(const ConstView& flat, const ConstViewList& tensors,
             const FlattenOptions& options = {}, const Context& context = {}) const {
    return plan(strida_unflatten_query, pass(flat), tensors.descriptors(), tensors.size(),
                pass(options), pass(context));
  }
  void operator()(const ConstView& flat, const ViewList& tensors,
                  const FlattenOptions& options = {}, const Context& context = {}) const {
    check(strida_unflatten(pass(flat), tensors.descriptors(), tensors.size(), pass(options),
                           pass(context)));
  }
};

}  // namespace detail

// ---- The operators ------------------------------------------------------------------------------

inline constexpr detail::Reduce<STRIDA_SUM> sum;
inline constexpr detail::Reduce<STRIDA_MEAN> mean;
inline constexpr detail::Reduce<STRIDA_SUM_SQUARES> sum_squares;
inline constexpr detail::Reduce<STRIDA_PROD> prod;
inline constexpr detail::Reduce<STRIDA_MIN> min;
inline constexpr detail::Reduce<STRIDA_MAX> max;
inline constexpr detail::Reduce<STRIDA_ARGMIN> argmin;
inline constexpr detail::Reduce<STRIDA_ARGMAX> argmax;
inline constexpr detail::Reduce<STRIDA_LOGSUMEXP> logsumexp;
inline constexpr detail::Reduce<STRIDA_ABS_MAX> abs_max;
inline constexpr detail::Reduce<STRIDA_COUNT> count;
inline constexpr detail::Reduce<STRIDA_VAR> var;
inline constexpr detail::Reduce<STRIDA_STD> stddev;  // `std` would hide the namespace
inline constexpr detail::Moments moments;
inline constexpr detail::Comoments comoments;
inline constexpr detail::ReducePairs<strida_cov_query, strida_cov> cov;
inline constexpr detail::ReducePairs<strida_corr_query, strida_corr> corr;
inline constexpr detail::GroupReduce group_reduce;
inline constexpr detail::Quantile quantile;
inline constexpr detail::Median median;
inline constexpr detail::GroupQuantile group_quantile;
inline constexpr detail::Moving moving;
inline constexpr detail::MovingQuantile moving_quantile;
inline constexpr detail::Topk topk;
inline constexpr detail::TopkUpdate topk_update;
inline constexpr detail::KthValue kth_value;
inline constexpr detail::Penalize penalize;
inline constexpr detail::LogProbs log_probs;
inline constexpr detail::LogProbsGradient log_probs_gradient;
inline constexpr detail::TokenScores token_scores;
inline constexpr detail::TokenScoresGradient token_scores_gradient;
inline constexpr detail::Sample sample;
inline constexpr detail::KeptTokens kept_tokens;
inline constexpr detail::MeshTake mesh_take;
inline constexpr detail::MeshWrite<strida_mesh_set_query, strida_mesh_set> mesh_set;
inline constexpr detail::MeshWrite<strida_mesh_add_query, strida_mesh_add> mesh_add;
inline constexpr detail::CheckNonFinite check_non_finite;
inline constexpr detail::GlobalNorm global_norm;
inline constexpr detail::Flatten flatten;
inline constexpr detail::Unflatten unflatten;

// ---- The process --------------------------------------------------------------------------------

inline void set_num_threads(int32_t count) { detail::check(strida_set_num_threads(count)); }

inline int32_t get_num_threads() {
  int32_t count = 0;
  detail::check(strida_get_num_threads(&count));
  return count;
}

// Each waits, then throws for a fault that was recorded: on every CUDA device that strida has
// run on, on one device, or on one stream.
inline void synchronize() { detail::check(strida_synchronize(nullptr, nullptr)); }
inline void synchronize(Device device) { detail::check(strida_synchronize(&device, nullptr)); }
inline void synchronize(Device device, const Context& context) {
  detail::check(strida_synchronize(&device, detail::pass(context)));
}

inline strida_build_info build_info() {
  strida_build_info info{};
  info.struct_size = sizeof info;
  detail::check(strida_get_build_info(&info));
  return info;
}

}  // namespace v1
}  // namespace strida

#endif  // STRIDA_STRIDA_HPP_
