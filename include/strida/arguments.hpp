// Part of strida.hpp, but not of its interface: views and options as the C ABI takes them.
#ifndef STRIDA_ARGUMENTS_HPP_
#define STRIDA_ARGUMENTS_HPP_

#include "strida/options.hpp"

namespace strida {
inline namespace v1 {
namespace detail {

inline void check(strida_status status) {
  if (status != STRIDA_OK) throw Error(status, strida_last_error());
}

// A temporary that passes as a pointer to its contents, for the length of one call.
template <class T>
struct Argument {
  T value;
  operator const T*() const { return &value; }
};

inline Argument<strida_tensor> pass(const ConstView& view) { return {view.descriptor()}; }

inline Argument<strida_context> pass(const Context& context) {
  return {{sizeof(strida_context), context.stream, context.executor, context.workspace.data(),
           context.workspace.size(), context.fault_record}};
}

// The same for options that point to tensors, whose descriptors it holds.
template <class Options>
class Linked {
 public:
  // `make(link)` gives the options, with `link(tensor)` for each pointer.
  template <class Make>
  explicit Linked(Make make)
      : value_(make([this](const auto& tensor) { return this->link(tensor); })) {}
  Linked(const Linked&) = delete;
  Linked& operator=(const Linked&) = delete;

  operator const Options*() const { return &value_; }

 private:
  const strida_tensor* link(const std::optional<ConstView>& view) {
    return view ? &(tensors_[used_++] = view->descriptor()) : nullptr;
  }
  template <class Number>
  const strida_tensor* link(const Setting<Number>& setting) {
    const std::optional<strida_tensor> tensor = setting.descriptor();
    return tensor ? &(tensors_[used_++] = *tensor) : nullptr;
  }

  std::array<strida_tensor, sizeof(Options) / sizeof(void*)> tensors_;
  size_t used_ = 0;
  Options value_;
};

inline auto pass(const ReduceOptions& options) {
  return Linked<strida_reduce_options>([&](auto link) -> strida_reduce_options {
    return {sizeof(strida_reduce_options),
            options.keepdims,
            options.dtype,
            link(options.where),
            link(options.weights),
            options.ddof,
            options.skipna,
            0,
            options.byte_swapped,
            0};
  });
}

inline auto pass(const GroupReduceOptions& options) {
  return Linked<strida_group_reduce_options>([&](auto link) -> strida_group_reduce_options {
    return {sizeof(strida_group_reduce_options),
            options.dtype,
            options.skipna,
            link(options.where),
            link(options.weights),
            options.ddof};
  });
}

inline auto pass(const QuantileOptions& options) {
  return Linked<strida_quantile_options>([&](auto link) -> strida_quantile_options {
    return {sizeof(strida_quantile_options),
            static_cast<int32_t>(options.method),
            options.keepdims,
            link(options.where),
            options.skipna,
            0};
  });
}

inline auto pass(const GroupQuantileOptions& options) {
  return Linked<strida_group_quantile_options>([&](auto link) -> strida_group_quantile_options {
    return {sizeof(strida_group_quantile_options), static_cast<int32_t>(options.method),
            options.skipna, link(options.where)};
  });
}

inline Argument<strida_moving_options> pass(const MovingOptions& options) {
  return {{sizeof(strida_moving_options), options.min_count ? &*options.min_count : nullptr,
           options.ddof, options.center, 0}};
}

inline Argument<strida_moving_quantile_options> pass(const MovingQuantileOptions& options) {
  return {{sizeof(strida_moving_quantile_options),
           options.min_count ? &*options.min_count : nullptr, options.center,
           static_cast<int32_t>(options.method)}};
}

inline auto pass(const TopkOptions& options) {
  return Linked<strida_topk_options>([&](auto link) -> strida_topk_options {
    return {sizeof(strida_topk_options),
            !options.largest,
            !options.sorted,
            link(options.lengths),
            options.index_dtype,
            0,
            link(options.where),
            link(options.bitmask),
            options.skipna,
            0};
  });
}

inline auto pass(const TopkUpdateOptions& options) {
  return Linked<strida_topk_update_options>([&](auto link) -> strida_topk_update_options {
    return {sizeof(strida_topk_update_options),
            !options.largest,
            options.skipna,
            options.first_id,
            link(options.x_ids),
            link(options.where)};
  });
}

// A temperature is rounded to float32, in which these become 0 and infinity.
inline constexpr double kGreedy = 0x1p-150;
inline constexpr double kTooHot = 0x1.ffffffp127;

// Throws for a number outside [least, end).
inline void require_within(const Setting<double>& setting, double least, double end, const char* op,
                           const char* expected) {
  const std::optional<double>& number = setting.number();
  if (!number || (*number >= least && *number < end)) return;
  throw Error(STRIDA_ERROR_VALUE,
              std::string(op) + ": " + expected + ", got " + std::to_string(*number));
}

inline auto pass(const PenalizeOptions& options) {
  return Linked<strida_penalize_options>([&](auto link) -> strida_penalize_options {
    return {sizeof(strida_penalize_options), link(options.history),       link(options.bias_ids),
            link(options.bias_values),       link(options.prompt_length), link(options.repetition),
            link(options.frequency),         link(options.presence)};
  });
}

// An Argument for a tensor that may be null.
struct OptionalArgument {
  std::optional<strida_tensor> value;
  operator const strida_tensor*() const { return value ? &*value : nullptr; }
};

inline OptionalArgument pass_optional(const std::optional<ConstView>& view) {
  return {view ? std::optional(view->descriptor()) : std::nullopt};
}

inline auto pass(const LogProbsOptions& options, const char* op = "log_probs") {
  require_within(options.temperature, kGreedy * (1 + 0x1p-52), kTooHot, op,
                 "temperature: expected a finite number above 0");
  return Linked<strida_log_probs_options>([&](auto link) -> strida_log_probs_options {
    return {sizeof(strida_log_probs_options), link(options.temperature), link(options.where),
            link(options.bitmask)};
  });
}

template <class Options>
void require_cuts(const Options& options, const char* op) {
  constexpr double kAboveOne = 1 + 0x1p-52;
  require_within(options.temperature, 0, kTooHot, op,
                 "temperature: expected a finite number of 0 or more");
  require_within(options.top_p, 0, kAboveOne, op, "top_p: expected a number from 0 to 1");
  require_within(options.min_p, 0, kAboveOne, op, "min_p: expected a number from 0 to 1");
}

inline auto pass(const SampleOptions& options) {
  require_cuts(options, "sample");
  require_within(options.uniform, 0, 1, "sample", "uniform: expected a number from 0 to below 1");
  if (options.temperature.number() > kGreedy && !options.seed.descriptor() &&
      !options.uniform.descriptor()) {
    throw Error(
        STRIDA_ERROR_VALUE,
        "sample: seed: expected a seed or `uniform` unless the temperature is 0, got neither");
  }
  return Linked<strida_sample_options>([&](auto link) -> strida_sample_options {
    return {sizeof(strida_sample_options),
            link(options.temperature),
            link(options.top_k),
            link(options.top_p),
            link(options.min_p),
            link(options.seed),
            link(options.step),
            link(options.uniform),
            link(options.where),
            link(options.bitmask),
            static_cast<int32_t>(options.mode),
            static_cast<int32_t>(options.order)};
  });
}

inline auto pass(const KeptTokensOptions& options) {
  require_cuts(options, "kept_tokens");
  return Linked<strida_kept_tokens_options>([&](auto link) -> strida_kept_tokens_options {
    return {sizeof(strida_kept_tokens_options),
            link(options.temperature),
            link(options.top_k),
            link(options.top_p),
            link(options.min_p),
            link(options.where),
            link(options.bitmask),
            static_cast<int32_t>(options.order),
            0};
  });
}

inline Argument<strida_kth_value_options> pass(const KthValueOptions& options) {
  return {{sizeof(strida_kth_value_options), options.largest, options.keepdims}};
}

inline Argument<strida_mesh_options> pass(const MeshOptions& options, const ConstView& x) {
  const std::optional<ConstView>& fill = options.fill;
  if (fill &&
      (fill->dtype() != x.dtype() || !fill->shape().empty() || fill->device().type != STRIDA_CPU)) {
    throw Error(STRIDA_ERROR_TYPE, "mesh_take: fill: expected a scalar of x's type in host memory");
  }
  return {{sizeof(strida_mesh_options), options.batched, static_cast<int32_t>(options.mode),
           fill ? fill->data() : nullptr}};
}

inline std::array<strida_mesh_index, STRIDA_MAX_RANK> pass(const MeshIndices& index) {
  std::array<strida_mesh_index, STRIDA_MAX_RANK> all{};
  for (size_t i = 0; i < index.size(); ++i)
    all[i] = {index[i].axis, index[i].positions.descriptor()};
  return all;
}

inline Argument<strida_check_non_finite_options> scaled_by(const strida_tensor* scale) {
  return {{sizeof(strida_check_non_finite_options), scale}};
}

inline Argument<strida_flatten_options> pass(const FlattenOptions& options) {
  return {{sizeof(strida_flatten_options), static_cast<int32_t>(options.order), options.dtype}};
}

template <class Query, class... Arguments>
Plan plan(Query query, const Arguments&... arguments) {
  strida_plan answer{};
  answer.struct_size = sizeof answer;
  check(query(arguments..., &answer));
  return {answer.dtype, std::span(answer.shape, static_cast<size_t>(answer.ndim)),
          answer.workspace_size};
}

// One plan for each of an operator's results. They share the workspace.
template <size_t kResults, class Query, class... Arguments>
std::array<Plan, kResults> plan_each(Query query, const Arguments&... arguments) {
  strida_full_plan answer{};
  answer.plan.struct_size = sizeof answer;
  check(query(arguments..., &answer.plan));
  std::array<Plan, kResults> plans;
  for (size_t item = 0; item < kResults; ++item) {
    const strida_result_plan& result = answer.results[item];
    plans[item] = {result.dtype, std::span(result.shape, static_cast<size_t>(result.ndim)),
                   answer.plan.workspace_size};
  }
  return plans;
}

}  // namespace detail
}  // namespace v1
}  // namespace strida

#endif  // STRIDA_ARGUMENTS_HPP_
