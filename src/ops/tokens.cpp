#include "ops/tokens.hpp"

#include <algorithm>

namespace strida {
namespace {

// Checks the tensors of one call, inputs first, and notes their strides from row to row.
class RowBinder : TokenTensor {
 public:
  RowBinder(const strida_tensor* logits, Step step) : step_(step) {
    const View& view = add(kLogits, checked_view(logits, "logits", step), "logits");
    require_float(view, "logits");
    if (view.shape.rank == 0) {
      fail(STRIDA_ERROR_VALUE, "logits", "expected a last axis of tokens, got rank 0");
    }
    rows_ = view.shape;
    --rows_.rank;
  }

  const View& logits() const { return views_[kLogits]; }
  const Shape& row_shape() const { return rows_; }

  // Along the last axis, if the view has one beside the rows'.
  int64_t inner_stride(const View& view) const {
    return view.shape.rank > rows_.rank ? view.stride[rows_.rank] : 0;
  }

  Logits masked(const strida_tensor* where, const strida_tensor* bitmask) {
    Logits masked{};
    masked.data = logits().data;
    masked.dtype = logits().dtype;
    masked.length = logits().shape.extent[rows_.rank];
    masked.stride = inner_stride(logits());
    if (where != nullptr) {
      const View& view = add(kWhere, checked_where(where, logits(), step_), "where");
      masked.has_where = true;
      masked.where = view.data;
      masked.where_stride = inner_stride(view);
    }
    if (bitmask != nullptr) {
      const View& view = add(kBitmask, checked_bitmask(bitmask, logits(), step_), "bitmask");
      masked.has_bitmask = true;
      masked.bitmask = view.data;
      masked.bitmask_stride = inner_stride(view);
    }
    return masked;
  }

  const View& input(int slot, const strida_tensor* tensor, const char* name) {
    const View& view = add(slot, checked_view(tensor, name, step_), name);
    require_device(view, logits().device, name);
    return view;
  }

  // Number is double or int64_t, and says which kind of type the tensor must have.
  template <class Number>
  Setting setting(int slot, const strida_tensor* tensor, const char* name, Number by_default) {
    constexpr bool kIsReal = std::is_same_v<Number, double>;
    Setting setting{nullptr, bit_cast<uint64_t>(by_default), DType::kInt64, tensor != nullptr};
    if (tensor == nullptr) return setting;
    const View& view = add(slot, checked_view(tensor, name, step_), name);
    (kIsReal ? require_float : require_integer)(view, name);
    setting.data = view.data;
    setting.dtype = view.dtype;
    if (view.shape.rank > 0 || view.device.cuda) {
      require_device(view, logits().device, name);
      if (view.shape.rank > 0) require_shape(view, rows_, name);
    } else {
      setting.constant = kIsReal ? bit_cast<uint64_t>(setting.real(0)) : setting.integer(0);
      setting.data = nullptr;
    }
    return setting;
  }

  const View& output(int slot, const strida_tensor* tensor, const Result& result,
                     const char* name) {
    const View view = checked_output(tensor, result, name, step_);
    for (int other = 0; other < kCount; ++other) {
      if (names_[other] != nullptr) require_apart(view, name, views_[other], names_[other]);
    }
    return add(slot, view, name);
  }

  TokenRows rows() const {
    int64_t row_number[kMaxRank];
    int64_t count = 1;
    for (int axis = rows_.rank - 1; axis >= 0; --axis) {
      row_number[axis] = count;
      count *= rows_.extent[axis];
    }
    TokenRows rows;
    for (int axis = 0; axis < rows_.rank; ++axis) {
      Axis<kCount> next{rows_.extent[axis], {}};
      for (int slot = 0; slot < kCount; ++slot) {
        const bool walked = names_[slot] != nullptr && views_[slot].shape.rank > 0;
        if (walked) next.stride[slot] = views_[slot].stride[axis];
      }
      next.stride[kRowNumber] = row_number[axis];
      rows.push(next);
    }
    rows.simplify(kLogits);
    return rows;
  }

 private:
  const View& add(int slot, const View& view, const char* name) {
    names_[slot] = name;
    return views_[slot] = view;
  }

  Step step_;
  Shape rows_;
  const char* names_[kCount] = {};  // null where there is no view
  View views_[kCount];
};

// What log_probs and its gradient share. The result is that of log_probs.
LogProbsProblem bind_inputs(RowBinder& binder, const strida_tensor* ids_tensor,
                            const strida_log_probs_options& options) {
  const View& ids = binder.input(TokenTensor::kIds, ids_tensor, "ids");
  require_integer(ids, "ids");
  const Shape& rows = binder.row_shape();
  const bool has_axis = ids.shape.rank == rows.rank + 1;
  if ((!has_axis && ids.shape.rank != rows.rank) ||
      !std::equal(rows.extent, rows.extent + rows.rank, ids.shape.extent)) {
    fail(STRIDA_ERROR_VALUE, "ids", "expected shape %s, or that with one more axis, got %s",
         shape_text(rows.extent, rows.rank).chars,
         shape_text(ids.shape.extent, ids.shape.rank).chars);
  }
  LogProbsProblem problem{};
  problem.logits = binder.masked(options.where, options.bitmask);
  problem.temperature =
      binder.setting(TokenTensor::kTemperature, options.temperature, "temperature", 1.0);
  problem.ids = ids.data;
  problem.id_dtype = ids.dtype;
  problem.id_count = has_axis ? ids.shape.extent[rows.rank] : 1;
  problem.id_stride = binder.inner_stride(ids);
  problem.result = {ids.shape, log_prob_type(problem.logits.dtype), ids.device};
  return problem;
}

SampleSettings bind_settings(RowBinder& binder, const strida_sample_options& options) {
  if (options.seed != nullptr && options.uniform != nullptr) {
    fail(STRIDA_ERROR_VALUE, "seed", "expected either a seed or `uniform`, got both");
  }
  if (options.seed == nullptr && options.uniform == nullptr && options.temperature == nullptr) {
    fail(STRIDA_ERROR_VALUE, "seed",
         "expected a seed or `uniform` unless the temperature is 0, got neither");
  }
  using Slot = TokenTensor;
  SampleSettings all{};
  all.temperature = binder.setting(Slot::kTemperature, options.temperature, "temperature", 1.0);
  all.top_k = binder.setting(Slot::kTopK, options.top_k, "top_k", int64_t{0});
  all.top_p = binder.setting(Slot::kTopP, options.top_p, "top_p", 1.0);
  all.min_p = binder.setting(Slot::kMinP, options.min_p, "min_p", 0.0);
  all.seed = binder.setting(Slot::kSeed, options.seed, "seed", int64_t{0});
  all.step = binder.setting(Slot::kStep, options.step, "step", int64_t{0});
  all.uniform = binder.setting(Slot::kUniform, options.uniform, "uniform", kNotANumber<double>);
  all.one_seed = options.seed != nullptr && options.seed->ndim == 0;
  return all;
}

}  // namespace

LogProbsProblem plan_log_probs(const strida_tensor* logits, const strida_tensor* ids,
                               const strida_tensor* out_tensor,
                               const strida_log_probs_options& options, Step step) {
  RowBinder binder(logits, step);
  LogProbsProblem problem = bind_inputs(binder, ids, options);
  const View& out = binder.output(TokenTensor::kLogProbs, out_tensor, problem.result, "out");
  problem.log_probs = out.data;
  problem.log_prob_stride = binder.inner_stride(out);
  problem.rows = binder.rows();
  return problem;
}

LogProbsProblem plan_log_probs_gradient(const strida_tensor* logits, const strida_tensor* ids,
                                        const strida_tensor* upstream_tensor,
                                        const strida_tensor* out_tensor,
                                        const strida_log_probs_options& options, Step step) {
  RowBinder binder(logits, step);
  LogProbsProblem problem = bind_inputs(binder, ids, options);
  const View& upstream = binder.input(TokenTensor::kLogProbs, upstream_tensor, "upstream");
  require_dtype(upstream, problem.result.dtype, "upstream");
  require_shape(upstream, problem.result.shape, "upstream");
  problem.is_gradient = true;
  problem.upstream = upstream.data;
  problem.log_prob_stride = binder.inner_stride(upstream);

  problem.result = {binder.logits().shape, problem.logits.dtype, upstream.device};
  const View& out = binder.output(TokenTensor::kGradient, out_tensor, problem.result, "out");
  problem.gradient = out.data;
  problem.gradient_stride = binder.inner_stride(out);
  problem.rows = binder.rows();
  return problem;
}

SampleProblem plan_sample(const strida_tensor* logits, const strida_tensor* ids,
                          const strida_tensor* log_probs, const strida_sample_options& options,
                          Step step) {
  RowBinder binder(logits, step);
  SampleProblem problem;
  problem.logits = binder.masked(options.where, options.bitmask);
  problem.settings = bind_settings(binder, options);
  if (options.mode != STRIDA_SAMPLE_RAISE && options.mode != STRIDA_SAMPLE_SKIP) {
    fail(STRIDA_ERROR_VALUE, "mode", "expected a STRIDA_SAMPLE constant, got %d", options.mode);
  }
  require_unused(options.order, "options");
  problem.skips_bad_rows = options.mode == STRIDA_SAMPLE_SKIP;
  problem.result = {binder.row_shape(), DType::kInt64, binder.logits().device};
  const Results results = results_of(problem);
  problem.ids = binder.output(TokenTensor::kIds, ids, results.items[0], "ids").data;
  problem.log_probs =
      binder.output(TokenTensor::kLogProbs, log_probs, results.items[1], "log_probs").data;
  problem.rows = binder.rows();
  return problem;
}

}  // namespace strida
