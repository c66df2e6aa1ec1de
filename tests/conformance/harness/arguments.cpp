#include "conformance/harness/arguments.hpp"

namespace conformance {
namespace {

struct LinkedOptions {
  explicit LinkedOptions(const Arguments& from)
      : reduce(from.reduce),
        topk(from.topk),
        mesh(from.mesh),
        check(from.check),
        moving(from.moving),
        moving_quantile(from.moving_quantile),
        group(from.group),
        update(from.update),
        group_quantile(from.group_quantile),
        quantile(from.quantile) {
    if (from.has_option_tensor) topk.lengths = check.scale = &from.option_tensor;
    if (from.min_count) moving.min_count = moving_quantile.min_count = &*from.min_count;
    if (from.has_fill) mesh.fill = from.fill.data();
    const auto extra = [&](Extra which) {
      const std::optional<strida_tensor>& tensor = from.extras.at(static_cast<size_t>(which));
      return tensor ? &*tensor : nullptr;
    };
    using enum Extra;
    reduce.where = group.where = topk.where = update.where = quantile.where = extra(kWhere);
    group_quantile.where = extra(kWhere);
    reduce.weights = group.weights = extra(kWeights);
    topk.bitmask = extra(kBitmask);
    update.x_ids = extra(kXIds);
    log_probs = {from.log_probs_options_size, extra(kTemperature), extra(kWhere), extra(kBitmask)};
    sample = {from.sample_options_size,
              extra(kTemperature),
              extra(kTopK),
              extra(kTopP),
              extra(kMinP),
              extra(kSeed),
              extra(kStep),
              extra(kUniform),
              extra(kWhere),
              extra(kBitmask),
              from.sample_mode,
              from.cut_order};
    kept = {from.kept_options_size, extra(kTemperature), extra(kTopK),    extra(kTopP),
            extra(kMinP),           extra(kWhere),       extra(kBitmask), from.cut_order};
    penalize = {from.penalize_options_size, extra(kHistory),      extra(kBiasIds),
                extra(kBiasValues),         extra(kPromptLength), extra(kRepetition),
                extra(kFrequency),          extra(kPresence)};
    upstream = {extra(kLogProbsUpstream), extra(kEntropyUpstream), extra(kLogsumexpUpstream)};
  }

  strida_reduce_options reduce;
  strida_topk_options topk;
  strida_mesh_options mesh;
  strida_check_non_finite_options check;
  strida_moving_options moving;
  strida_moving_quantile_options moving_quantile;
  strida_group_reduce_options group;
  strida_topk_update_options update;
  strida_group_quantile_options group_quantile;
  strida_quantile_options quantile;
  strida_log_probs_options log_probs{};
  strida_sample_options sample{};
  strida_kept_tokens_options kept{};
  strida_penalize_options penalize{};
  std::array<const strida_tensor*, 3> upstream{};
};

}  // namespace

const char* name_of(Operator op, strida_reduction reduction) {
  constexpr std::array kReductionNames{"sum",   "mean",   "sum_squares", "prod",      "min",
                                       "max",   "argmin", "argmax",      "logsumexp", "abs_max",
                                       "count", "var",    "std"};
  constexpr std::array kNames{"reduce",
                              "topk",
                              "kth_value",
                              "mesh_take",
                              "mesh_set",
                              "mesh_add",
                              "check_non_finite",
                              "global_norm",
                              "flatten",
                              "unflatten",
                              "moments",
                              "comoments",
                              "cov",
                              "corr",
                              "moving",
                              "moving_quantile",
                              "group_reduce",
                              "topk_update",
                              "quantile",
                              "group_quantile",
                              "log_probs",
                              "log_probs_gradient",
                              "token_scores",
                              "token_scores_gradient",
                              "penalize",
                              "kept_tokens",
                              "sample"};
  const bool known =
      op == Operator::kReduce && reduction >= 0 && reduction < std::ssize(kReductionNames);
  return known ? kReductionNames.at(reduction) : kNames.at(static_cast<size_t>(op));
}

strida_status Arguments::query(const strida_context* context, strida_plan* plan) const {
  const LinkedOptions options(*this);
  switch (op) {
    case Operator::kReduce:
      return strida_reduce_query(reduction, &x, axes.data(), axis_count, &options.reduce, context,
                                 plan);
    case Operator::kTopk:
      return strida_topk_query(&x, k, axis, &options.topk, context, plan);
    case Operator::kKthValue:
      return strida_kth_value_query(&x, k, axis, &kth_value, context, plan);
    case Operator::kMeshTake:
      return strida_mesh_take_query(&x, index.data(), index.size(), &options.mesh, context, plan);
    case Operator::kMeshSet:
      return strida_mesh_set_query(&x, index.data(), index.size(), &values, &options.mesh, context,
                                   plan);
    case Operator::kMeshAdd:
      return strida_mesh_add_query(&x, index.data(), index.size(), &values, &options.mesh, context,
                                   plan);
    case Operator::kCheckNonFinite:
      return strida_check_non_finite_query(list.data(), list.size(), &options.check, context, plan);
    case Operator::kGlobalNorm:
      return strida_global_norm_query(list.data(), list.size(), context, plan);
    case Operator::kFlatten:
      return strida_flatten_query(list.data(), list.size(), &flatten, context, plan);
    case Operator::kUnflatten:
      return strida_unflatten_query(&x, list.data(), list.size(), &flatten, context, plan);
    case Operator::kMoments:
      return strida_moments_query(&x, axes.data(), axis_count, &options.reduce, context, plan);
    case Operator::kComoments:
      return strida_comoments_query(&x, &values, axes.data(), axis_count, &options.reduce, context,
                                    plan);
    case Operator::kCov:
      return strida_cov_query(&x, &values, axes.data(), axis_count, &options.reduce, context, plan);
    case Operator::kCorr:
      return strida_corr_query(&x, &values, axes.data(), axis_count, &options.reduce, context,
                               plan);
    case Operator::kMoving:
      return strida_moving_query(reduction, &x, k, axis, &options.moving, context, plan);
    case Operator::kMovingQuantile:
      return strida_moving_quantile_query(&x, k, q.at(0), axis, &options.moving_quantile, context,
                                          plan);
    case Operator::kGroupReduce:
      return strida_group_reduce_query(reduction, &x, &indices, k, axis, &options.group, context,
                                       plan);
    case Operator::kTopkUpdate:
      return strida_topk_update_query(&out, &indices, &x, &options.update, context, plan);
    case Operator::kQuantile:
      return strida_quantile_query(&x, q.data(), q_count, axes.data(), axis_count,
                                   &options.quantile, context, plan);
    case Operator::kGroupQuantile:
      return strida_group_quantile_query(&x, &indices, k, q.data(), q_count, axis,
                                         &options.group_quantile, context, plan);
    case Operator::kLogProbs:
      return strida_log_probs_query(&x, &indices, &options.log_probs, context, plan);
    case Operator::kLogProbsGradient:
      return strida_log_probs_gradient_query(&x, &indices, &values, &options.log_probs, context,
                                             plan);
    case Operator::kTokenScores:
      return strida_token_scores_query(&x, &indices, &options.log_probs, context, plan);
    case Operator::kTokenScoresGradient:
      return strida_token_scores_gradient_query(&x, &indices, options.upstream[0],
                                                options.upstream[1], options.upstream[2],
                                                &options.log_probs, context, plan);
    case Operator::kPenalize:
      return strida_penalize_query(&x, &options.penalize, context, plan);
    case Operator::kKeptTokens:
      return strida_kept_tokens_query(&x, &options.kept, context, plan);
    case Operator::kSample:
      return strida_sample_query(&x, &options.sample, context, plan);
  }
  return STRIDA_ERROR_INTERNAL;
}

strida_status Arguments::run(const strida_context* context) const {
  const LinkedOptions options(*this);
  switch (op) {
    case Operator::kReduce:
      return strida_reduce(reduction, &x, axes.data(), axis_count, &out, &options.reduce, context);
    case Operator::kTopk:
      return strida_topk(&x, k, axis, &out, &indices, &options.topk, context);
    case Operator::kKthValue:
      return strida_kth_value(&x, k, axis, &out, &kth_value, context);
    case Operator::kMeshTake:
      return strida_mesh_take(&x, index.data(), index.size(), &out, &options.mesh, context);
    case Operator::kMeshSet:
      return strida_mesh_set(&x, index.data(), index.size(), &values, &options.mesh, context);
    case Operator::kMeshAdd:
      return strida_mesh_add(&x, index.data(), index.size(), &values, &options.mesh, context);
    case Operator::kCheckNonFinite:
      return strida_check_non_finite(list.data(), list.size(), &out, &options.check, context);
    case Operator::kGlobalNorm:
      return strida_global_norm(list.data(), list.size(), &out, context);
    case Operator::kFlatten:
      return strida_flatten(list.data(), list.size(), &out, &flatten, context);
    case Operator::kUnflatten:
      return strida_unflatten(&x, list.data(), list.size(), &flatten, context);
    case Operator::kMoments:
      return strida_moments(&x, axes.data(), axis_count, &indices, &values, &out, &options.reduce,
                            context);
    case Operator::kComoments:
      return strida_comoments(&x, &values, axes.data(), axis_count, &list.at(0), &list.at(1),
                              &list.at(2), &list.at(3), &list.at(4), &list.at(5), &options.reduce,
                              context);
    case Operator::kCov:
      return strida_cov(&x, &values, axes.data(), axis_count, &out, &options.reduce, context);
    case Operator::kCorr:
      return strida_corr(&x, &values, axes.data(), axis_count, &out, &options.reduce, context);
    case Operator::kMoving:
      return strida_moving(reduction, &x, k, axis, &out, &options.moving, context);
    case Operator::kMovingQuantile:
      return strida_moving_quantile(&x, k, q.at(0), axis, &out, &options.moving_quantile, context);
    case Operator::kGroupReduce:
      return strida_group_reduce(reduction, &x, &indices, k, axis, &out, &options.group, context);
    case Operator::kTopkUpdate:
      return strida_topk_update(&out, &indices, &x, &options.update, context);
    case Operator::kQuantile:
      return strida_quantile(&x, q.data(), q_count, axes.data(), axis_count, &out,
                             &options.quantile, context);
    case Operator::kGroupQuantile:
      return strida_group_quantile(&x, &indices, k, q.data(), q_count, axis, &out,
                                   &options.group_quantile, context);
    case Operator::kLogProbs:
      return strida_log_probs(&x, &indices, &out, &options.log_probs, context);
    case Operator::kLogProbsGradient:
      return strida_log_probs_gradient(&x, &indices, &values, &out, &options.log_probs, context);
    case Operator::kTokenScores:
      return strida_token_scores(&x, &indices, &list.at(0), &list.at(1), &list.at(2), &list.at(3),
                                 &options.log_probs, context);
    case Operator::kTokenScoresGradient:
      return strida_token_scores_gradient(&x, &indices, options.upstream[0], options.upstream[1],
                                          options.upstream[2], &out, &options.log_probs, context);
    case Operator::kPenalize:
      return strida_penalize(&x, penalizes_in_place ? &x : &out, &options.penalize, context);
    case Operator::kKeptTokens:
      return strida_kept_tokens(&x, &out, &options.kept, context);
    case Operator::kSample:
      return strida_sample(&x, &indices, &out, &options.sample, context);
  }
  return STRIDA_ERROR_INTERNAL;
}

}  // namespace conformance
