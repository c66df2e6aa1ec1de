#include "ops/tokens.hpp"

#include <algorithm>

#include "ops/row_lists.hpp"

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

  // Lists that broadcast over the rows. Without a tensor they are empty.
  TokenIds id_lists(int slot, const strida_tensor* tensor, const char* name, BadIndex::Kind kind) {
    if (tensor == nullptr) return {nullptr, 0, 0, DType::kInt64, kind};
    return ids_in(add(slot, checked_lists(tensor, logits(), name, step_), name), name, kind);
  }

  TokenIds ids_in(const View& view, const char* name, BadIndex::Kind kind) const {
    require_integer(view, name);
    const int64_t count = view.shape.rank > rows_.rank ? view.shape.extent[rows_.rank] : 1;
    return {view.data, count, inner_stride(view), view.dtype, kind};
  }

  // Number is double or int64_t, and says which kind of type the tensor must have. `like` has the
  // shape to broadcast to, if that is not the rows'.
  template <class Number>
  Setting setting(int slot, const strida_tensor* tensor, const char* name, Number by_default,
                  const View* like = nullptr) {
    constexpr bool kIsReal = std::is_same_v<Number, double>;
    Setting setting{nullptr, bit_cast<uint64_t>(by_default), DType::kInt64, tensor != nullptr};
    if (tensor == nullptr) return setting;
    const View& view = add(slot, checked_view(tensor, name, step_), name);
    (kIsReal ? require_float : require_integer)(view, name);
    setting.data = view.data;
    setting.dtype = view.dtype;
    if (view.shape.rank > 0 || view.device.cuda) {
      const View whole = like != nullptr ? *like : one_for_each_row(view.shape.rank > rows_.rank);
      add(slot, checked_broadcast(tensor, whole, name, step_), name);
    } else {
      setting.constant = kIsReal ? bit_cast<uint64_t>(setting.real(0)) : setting.integer(0);
      setting.data = nullptr;
    }
    return setting;
  }

  const View& view_at(int slot) const { return views_[slot]; }

  // Whether a destination has the logits' own elements, each in its place.
  bool is_the_logits(const strida_tensor* tensor, const char* name) const {
    if (step_ == Step::kQuery) return false;
    const View view = checked_view(tensor, name, step_);
    const View& own = logits();
    return view.data == own.data && view.dtype == own.dtype && view.shape.rank == own.shape.rank &&
           std::equal(own.stride, own.stride + own.shape.rank, view.stride);
  }

  const View& output(int slot, const strida_tensor* tensor, const Result& result, const char* name,
                     bool is_in_place = false) {
    const View view = checked_output(tensor, result, name, step_);
    for (int other = is_in_place ? kLogits + 1 : kLogits; other < kCount; ++other) {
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
  View one_for_each_row(bool keeps_axis) const {
    Shape shape = rows_;
    if (keeps_axis) shape.extent[shape.rank++] = 1;
    return dense_view(shape, DType::kBool, logits().device, "logits");
  }

  const View& add(int slot, const View& view, const char* name) {
    names_[slot] = name;
    return views_[slot] = view;
  }

  Step step_;
  Shape rows_;
  const char* names_[kCount] = {};  // null where there is no view
  View views_[kCount];
};

// What log_probs, token_scores and their gradients share. The result is that of log_probs.
LogProbsProblem bind_inputs(RowBinder& binder, const strida_tensor* ids_tensor,
                            const strida_log_probs_options& options, bool has_all_scores) {
  const View& ids = binder.input(TokenTensor::kIds, ids_tensor, "ids");
  LogProbsProblem problem{};
  problem.ids = binder.ids_in(ids, "ids", BadIndex::kTokenId);
  const Shape& rows = binder.row_shape();
  const bool has_axis = ids.shape.rank == rows.rank + 1;
  if ((!has_axis && ids.shape.rank != rows.rank) || (has_all_scores && problem.ids.count != 1) ||
      !std::equal(rows.extent, rows.extent + rows.rank, ids.shape.extent)) {
    fail(STRIDA_ERROR_VALUE, "ids", "expected shape %s, or that with one more axis%s, got %s",
         shape_text(rows.extent, rows.rank).chars, has_all_scores ? " of extent 1" : "",
         shape_text(ids.shape.extent, ids.shape.rank).chars);
  }
  problem.has_all_scores = has_all_scores;
  problem.logits = binder.masked(options.where, options.bitmask);
  problem.temperature =
      binder.setting(TokenTensor::kTemperature, options.temperature, "temperature", 1.0);
  problem.result = {ids.shape, log_prob_type(problem.logits.dtype), ids.device};
  return problem;
}

const View& bind_upstream(RowBinder& binder, int slot, const strida_tensor* tensor,
                          const char* name, const Result& scores) {
  const View& upstream = binder.input(slot, tensor, name);
  require_dtype(upstream, scores.dtype, name);
  require_shape(upstream, scores.shape, name);
  return upstream;
}

void bind_gradient(RowBinder& binder, const strida_tensor* tensor, LogProbsProblem& problem) {
  problem.is_gradient = true;
  problem.result = {binder.logits().shape, problem.logits.dtype, binder.logits().device};
  const View& out = binder.output(TokenTensor::kGradient, tensor, problem.result, "out");
  problem.gradient = out.data;
  problem.gradient_stride = binder.inner_stride(out);
  problem.rows = binder.rows();
}

// What the options of sample and of kept_tokens share.
template <class Options>
SampleProblem bind_cuts(RowBinder& binder, const Options& options) {
  using Slot = TokenTensor;
  SampleProblem problem{};
  problem.logits = binder.masked(options.where, options.bitmask);
  SampleSettings& all = problem.settings;
  all.temperature = binder.setting(Slot::kTemperature, options.temperature, "temperature", 1.0);
  all.top_k = binder.setting(Slot::kTopK, options.top_k, "top_k", int64_t{0});
  all.top_p = binder.setting(Slot::kTopP, options.top_p, "top_p", 1.0);
  all.min_p = binder.setting(Slot::kMinP, options.min_p, "min_p", 0.0);
  if (options.order < STRIDA_CUTS_TRANSFORMERS || options.order > STRIDA_CUTS_LLAMA_CPP) {
    fail(STRIDA_ERROR_VALUE, "order", "expected a STRIDA_CUTS constant, got %d", options.order);
  }
  all.order = static_cast<CutOrder>(options.order);
  return problem;
}

void bind_randomness(RowBinder& binder, const strida_sample_options& options, SampleSettings& all) {
  if (options.seed != nullptr && options.uniform != nullptr) {
    fail(STRIDA_ERROR_VALUE, "seed", "expected either a seed or `uniform`, got both");
  }
  if (options.seed == nullptr && options.uniform == nullptr && options.temperature == nullptr) {
    fail(STRIDA_ERROR_VALUE, "seed",
         "expected a seed or `uniform` unless the temperature is 0, got neither");
  }
  using Slot = TokenTensor;
  all.seed = binder.setting(Slot::kSeed, options.seed, "seed", int64_t{0});
  all.step = binder.setting(Slot::kStep, options.step, "step", int64_t{0});
  all.uniform = binder.setting(Slot::kUniform, options.uniform, "uniform", kNotANumber<double>);
  all.one_seed = options.seed != nullptr && options.seed->ndim == 0;
}

void bind_bias(RowBinder& binder, const strida_penalize_options& options,
               PenalizeProblem& problem) {
  using Slot = TokenTensor;
  if ((options.bias_ids == nullptr) != (options.bias_values == nullptr)) {
    fail(STRIDA_ERROR_VALUE, options.bias_ids == nullptr ? "bias_ids" : "bias_values",
         "expected both the ids and the values of a bias, got one of them");
  }
  problem.bias_ids =
      binder.id_lists(Slot::kBiasIds, options.bias_ids, "bias_ids", BadIndex::kBiasId);
  if (options.bias_ids == nullptr) return;
  problem.bias_values = binder.setting(Slot::kBiasValues, options.bias_values, "bias_values", 0.0,
                                       &binder.view_at(Slot::kBiasIds));
  problem.bias_value_stride = binder.inner_stride(binder.view_at(Slot::kBiasValues));
}

CopyProblem copy_between(const View& from, const View& to) {
  CopyProblem copy{nullptr, nullptr, from.dtype, to.dtype, from.count, {}};
  for (int axis = 0; axis < from.shape.rank; ++axis) {
    copy.axes.push({from.shape.extent[axis], {from.stride[axis], to.stride[axis]}});
  }
  const Offsets<2> moved = copy.axes.walk_forwards(CopyProblem::kTo);
  copy.axes.simplify(CopyProblem::kTo);
  copy.from = advance(from.data, moved[CopyProblem::kFrom]);
  copy.to = advance(to.data, moved[CopyProblem::kTo]);
  return copy;
}

}  // namespace

PenalizeProblem plan_penalize(const strida_tensor* logits, const strida_tensor* out_tensor,
                              const strida_penalize_options& options, Step step) {
  using Slot = TokenTensor;
  RowBinder binder(logits, step);
  PenalizeProblem problem{};
  problem.logits = binder.masked(nullptr, nullptr);
  problem.history =
      binder.id_lists(Slot::kHistory, options.history, "history", BadIndex::kHistoryId);
  bind_bias(binder, options, problem);
  problem.prompt_length =
      binder.setting(Slot::kPromptLength, options.prompt_length, "prompt_length", int64_t{0});
  problem.repetition = binder.setting(Slot::kRepetition, options.repetition, "repetition", 1.0);
  problem.frequency = binder.setting(Slot::kFrequency, options.frequency, "frequency", 0.0);
  problem.presence = binder.setting(Slot::kPresence, options.presence, "presence", 0.0);

  const View& in = binder.logits();
  const bool is_in_place = binder.is_the_logits(out_tensor, "out");
  problem.result = {in.shape, is_in_place ? in.dtype : log_prob_type(in.dtype), in.device};
  const View& out = binder.output(Slot::kPenalized, out_tensor, problem.result, "out", is_in_place);
  if (!is_in_place) problem.copy = copy_between(in, out);
  problem.out = out.data;
  problem.out_stride = binder.inner_stride(out);
  problem.out_dtype = out.dtype;
  problem.rows = binder.rows();
  return problem;
}

LogProbsProblem plan_log_probs(const strida_tensor* logits, const strida_tensor* ids,
                               const strida_tensor* out_tensor,
                               const strida_log_probs_options& options, Step step) {
  RowBinder binder(logits, step);
  LogProbsProblem problem = bind_inputs(binder, ids, options, false);
  const View& out = binder.output(TokenTensor::kLogProbs, out_tensor, problem.result, "out");
  problem.log_probs = out.data;
  problem.log_prob_stride = binder.inner_stride(out);
  problem.rows = binder.rows();
  return problem;
}

LogProbsProblem plan_log_probs_gradient(const strida_tensor* logits, const strida_tensor* ids,
                                        const strida_tensor* upstream_tensor,
                                        const strida_tensor* out,
                                        const strida_log_probs_options& options, Step step) {
  RowBinder binder(logits, step);
  LogProbsProblem problem = bind_inputs(binder, ids, options, false);
  const View& upstream =
      bind_upstream(binder, TokenTensor::kLogProbs, upstream_tensor, "upstream", problem.result);
  problem.upstream = upstream.data;
  problem.log_prob_stride = binder.inner_stride(upstream);
  bind_gradient(binder, out, problem);
  return problem;
}

LogProbsProblem plan_token_scores(const strida_tensor* logits, const strida_tensor* ids,
                                  const ScoreTensors& out, const strida_log_probs_options& options,
                                  Step step) {
  using Slot = TokenTensor;
  RowBinder binder(logits, step);
  LogProbsProblem problem = bind_inputs(binder, ids, options, true);
  const Result& score = problem.result;
  problem.log_probs = binder.output(Slot::kLogProbs, out.log_probs, score, "log_probs").data;
  problem.entropy = binder.output(Slot::kEntropy, out.entropy, score, "entropy").data;
  problem.logsumexp = binder.output(Slot::kLogsumexp, out.logsumexp, score, "logsumexp").data;
  problem.rank = binder.output(Slot::kRank, out.rank, results_of(problem).items[3], "rank").data;
  problem.rows = binder.rows();
  return problem;
}

LogProbsProblem plan_token_scores_gradient(const strida_tensor* logits, const strida_tensor* ids,
                                           const ScoreTensors& upstream, const strida_tensor* out,
                                           const strida_log_probs_options& options, Step step) {
  using Slot = TokenTensor;
  RowBinder binder(logits, step);
  LogProbsProblem problem = bind_inputs(binder, ids, options, true);
  const auto bind = [&](int slot, const strida_tensor* tensor, const char* name) {
    Setting zeros{nullptr, 0, problem.result.dtype, tensor != nullptr};
    if (zeros.given) zeros.data = bind_upstream(binder, slot, tensor, name, problem.result).data;
    return zeros;
  };
  problem.upstream = bind(Slot::kLogProbs, upstream.log_probs, "log_probs_upstream").data;
  problem.entropy_upstream = bind(Slot::kEntropy, upstream.entropy, "entropy_upstream");
  problem.logsumexp_upstream = bind(Slot::kLogsumexp, upstream.logsumexp, "logsumexp_upstream");
  bind_gradient(binder, out, problem);
  return problem;
}

SampleProblem plan_kept_tokens(const strida_tensor* logits, const strida_tensor* out_tensor,
                               const strida_kept_tokens_options& options, Step step) {
  RowBinder binder(logits, step);
  SampleProblem problem = bind_cuts(binder, options);
  require_unused(options.reserved, "options");
  problem.skips_bad_rows = problem.gives_kept = true;
  Shape words = binder.logits().shape;
  words.extent[words.rank - 1] = ceil_div(problem.logits.length, 32);
  problem.result = {words, DType::kInt32, binder.logits().device};
  const View& out = binder.output(TokenTensor::kKept, out_tensor, problem.result, "out");
  problem.kept = out.data;
  problem.kept_stride = binder.inner_stride(out);
  problem.rows = binder.rows();
  return problem;
}

SampleProblem plan_sample(const strida_tensor* logits, const strida_tensor* ids,
                          const strida_tensor* log_probs, const strida_sample_options& options,
                          Step step) {
  RowBinder binder(logits, step);
  SampleProblem problem = bind_cuts(binder, options);
  bind_randomness(binder, options, problem.settings);
  if (options.mode != STRIDA_SAMPLE_RAISE && options.mode != STRIDA_SAMPLE_SKIP) {
    fail(STRIDA_ERROR_VALUE, "mode", "expected a STRIDA_SAMPLE constant, got %d", options.mode);
  }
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
