// The arguments of any one call of the C ABI, so that a test can treat all operators alike.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "strida/strida.h"

namespace conformance {

enum class Operator : uint8_t {
  kReduce,
  kTopk,
  kKthValue,
  kMeshTake,
  kMeshSet,
  kMeshAdd,
  kCheckNonFinite,
  kGlobalNorm,
  kFlatten,
  kUnflatten,
  kMoments,
  kComoments,
  kCov,
  kCorr,
  kMoving,
  kMovingQuantile,
  kGroupReduce,
  kTopkUpdate,
  kQuantile,
  kGroupQuantile,
  kLogProbs,
  kLogProbsGradient,
  kTokenScores,
  kTokenScoresGradient,
  kPenalize,
  kKeptTokens,
  kSample,
};
inline constexpr auto kOperators = [] {
  std::array<Operator, static_cast<size_t>(Operator::kSample) + 1> all{};
  for (size_t i = 0; i < all.size(); ++i) all.at(i) = static_cast<Operator>(i);
  return all;
}();

// The optional tensors, by the names that the options give them.
enum class Extra : uint8_t {
  kWhere,
  kBitmask,
  kWeights,
  kXIds,
  kHistory,
  kBiasIds,
  kLogProbsUpstream,
  kEntropyUpstream,
  kLogsumexpUpstream,
  kTemperature,
  kTopK,
  kTopP,
  kMinP,
  kSeed,
  kStep,
  kUniform,
  kBiasValues,
  kPromptLength,
  kRepetition,
  kFrequency,
  kPresence
};
inline constexpr std::array kExtraNames{"where",
                                        "bitmask",
                                        "weights",
                                        "x_ids",
                                        "history",
                                        "bias_ids",
                                        "log_probs_upstream",
                                        "entropy_upstream",
                                        "logsumexp_upstream",
                                        "temperature",
                                        "top_k",
                                        "top_p",
                                        "min_p",
                                        "seed",
                                        "step",
                                        "uniform",
                                        "bias_values",
                                        "prompt_length",
                                        "repetition",
                                        "frequency",
                                        "presence"};

// The name that error messages start with.
const char* name_of(Operator op, strida_reduction reduction);

struct Arguments {
  Operator op{};
  strida_reduction reduction = STRIDA_SUM;
  std::vector<int32_t> axes;
  int32_t axis_count = 0;
  int64_t k = 0;  // also group_reduce's `size`, and `window`
  int32_t axis = 0;
  std::vector<double> q;
  int64_t q_count = 0;

  strida_tensor x{};                // also `flat` and `logits`
  strida_tensor out{};              // also the `values` of a top-k, `log_probs` and `var`
  strida_tensor indices{};          // also `ids`, `labels` and `count`
  strida_tensor values{};           // also `upstream`, `mean` and `y`
  std::vector<strida_tensor> list;  // also the results of comoments and token_scores
  std::vector<strida_mesh_index> index;

  // The calls fill in the options' pointers from these.
  strida_tensor option_tensor{};  // topk's `lengths`, or check_non_finite's `scale`
  bool has_option_tensor = false;
  std::array<uint8_t, 16> fill{};
  bool has_fill = false;
  std::optional<int64_t> min_count{};
  std::array<std::optional<strida_tensor>, kExtraNames.size()> extras{};

  strida_reduce_options reduce{sizeof(strida_reduce_options)};
  strida_topk_options topk{sizeof(strida_topk_options)};
  strida_kth_value_options kth_value{sizeof(strida_kth_value_options)};
  strida_mesh_options mesh{sizeof(strida_mesh_options)};
  strida_check_non_finite_options check{sizeof(strida_check_non_finite_options)};
  strida_flatten_options flatten{sizeof(strida_flatten_options)};
  strida_moving_options moving{sizeof(strida_moving_options)};
  strida_moving_quantile_options moving_quantile{sizeof(strida_moving_quantile_options)};
  strida_group_reduce_options group{sizeof(strida_group_reduce_options)};
  strida_topk_update_options update{sizeof(strida_topk_update_options)};
  strida_quantile_options quantile{sizeof(strida_quantile_options)};
  strida_group_quantile_options group_quantile{sizeof(strida_group_quantile_options)};
  size_t log_probs_options_size = sizeof(strida_log_probs_options);
  size_t sample_options_size = sizeof(strida_sample_options);
  size_t kept_options_size = sizeof(strida_kept_tokens_options);
  size_t penalize_options_size = sizeof(strida_penalize_options);
  int32_t sample_mode = STRIDA_SAMPLE_RAISE;
  int32_t cut_order = STRIDA_CUTS_TRANSFORMERS;
  bool penalizes_in_place = false;

  strida_status query(const strida_context* context, strida_plan* plan) const;
  strida_status run(const strida_context* context) const;
};

}  // namespace conformance
