// The token operators: checks, shapes, and the normal forms that the back ends take.
// core/softmax.hpp, core/draw.hpp and core/penalties.hpp define the results.
#pragma once

#include <algorithm>

#include "core/draw.hpp"
#include "core/penalties.hpp"
#include "core/philox.hpp"
#include "core/scalar.hpp"
#include "ops/bad_index.hpp"
#include "ops/bad_row.hpp"
#include "ops/checks.hpp"
#include "ops/lists/lists.hpp"

namespace strida {

// A number for each row. `offset` is the row's, in bytes.
struct Setting {
  STRIDA_HD double real(int64_t offset) const {
    return data == nullptr ? bit_cast<double>(constant) : load_double(data + offset, dtype);
  }
  // Modulo 2^64.
  STRIDA_HD uint64_t integer(int64_t offset) const {
    return data == nullptr ? constant : static_cast<uint64_t>(load_integer(data + offset, dtype));
  }

  // Null if `constant` serves all rows: the default, or a tensor of rank 0 in host memory. A query
  // knows no values, so a workspace's size may depend only on `given`.
  const std::byte* data;
  uint64_t constant;  // the bits of a float64 or an int64
  DType dtype;
  bool given;
};

// The tensors that are walked row by row. One that a problem lacks has strides of 0.
struct TokenTensor {
  enum : uint8_t {
    kLogits,
    kWhere,
    kBitmask,
    kIds,
    kLogProbs,  // for the gradient, `upstream`
    kGradient,
    kTemperature,
    kRowNumber,  // not memory: the offset is the row's number, in row-major order
    kTopK,
    kTopP,
    kMinP,
    kSeed,
    kStep,
    kUniform,
    kCount,
    // The other operators reuse places that they have no need for.
    kKept = kIds,
    kEntropy = kTopK,  // for the gradient, these two are upstream
    kLogsumexp = kTopP,
    kRank = kMinP,
    kPenalized = kGradient,
    kHistory = kIds,
    kBiasIds = kWhere,
    kBiasValues = kBitmask,
    kPromptLength = kTopK,
    kRepetition = kTopP,
    kFrequency = kMinP,
    kPresence = kSeed,
  };
};
using TokenOffsets = Offsets<TokenTensor::kCount>;
using TokenRows = Axes<TokenTensor::kCount>;  // in the logits' memory order; rank >= 1

// Rows of logits with their masks. Strides run along a row, in bytes, and have any sign.
struct Logits {
  // The offsets are those of the row in the two masks.
  STRIDA_HD bool present(int64_t where_offset, int64_t bitmask_offset, int64_t index) const {
    if (has_where && load<uint8_t>(where + where_offset + index * where_stride) == 0) return false;
    if (!has_bitmask) return true;
    const auto word = load<uint32_t>(bitmask + bitmask_offset + (index >> 5) * bitmask_stride);
    return (word >> (index & 31) & 1) != 0;
  }

  const std::byte* data;
  const std::byte* where;
  const std::byte* bitmask;
  int64_t length;  // may be 0
  int64_t stride;
  int64_t where_stride;
  int64_t bitmask_stride;  // from word to word
  DType dtype;             // any float type
  bool has_where;
  bool has_bitmask;
};

// As many token ids for each row. `offset` is the row's, in bytes.
struct TokenIds {
  // Negative for padding. One of the row's length or more is a fault, and must not be used.
  STRIDA_HD int64_t at(int64_t offset, int64_t place) const {
    const std::byte* from = data + offset + place * stride;
    return dtype == DType::kInt64 ? load<int64_t>(from) : load_saturated(from, dtype);
  }

  STRIDA_HD BadIndex blame(int64_t offset, int64_t place, int64_t row_number,
                           int64_t length) const {
    const int64_t entry = load_integer(data + offset + place * stride, dtype);
    return {0, dtype == DType::kUInt64, -1, row_number * count + place, entry, length, kind};
  }

  const std::byte* data;
  int64_t count;  // may be 0
  int64_t stride;
  DType dtype;  // any integer type
  BadIndex::Kind kind;
};

// The type of log-probabilities, which is the Real of core/softmax.hpp.
STRIDA_HD constexpr DType log_prob_type(DType logits) {
  return logits == DType::kFloat64 ? DType::kFloat64 : DType::kFloat32;
}

// log_probs, token_scores, or the gradient of either. A negative id gives +0, that of an absent
// token -inf, and any other Softmax::log_prob. The gradient is SoftmaxGradient's.
struct LogProbsProblem : TokenTensor {
  bool needs_surprise() const { return has_all_scores && (!is_gradient || entropy_upstream.given); }

  Result result;  // of the log-probabilities, or of the gradient
  bool is_gradient;
  bool has_all_scores;  // for token_scores, which has one id in each row
  Logits logits;
  Setting temperature;
  TokenIds ids;
  std::byte* log_probs;       // null for the gradient
  const std::byte* upstream;  // only for the gradient; null means zeros
  int64_t log_prob_stride;    // of whichever of those two there is
  std::byte* entropy;
  std::byte* logsumexp;
  std::byte* rank;  // int64; it compares with the id's logit even if that token is absent
  Setting entropy_upstream;
  Setting logsumexp_upstream;
  std::byte* gradient;
  int64_t gradient_stride;
  TokenRows rows;
};

inline Results results_of(const LogProbsProblem& problem) {
  const Result& first = problem.result;
  if (problem.is_gradient || !problem.has_all_scores) return {1, {first}};
  return {4, {first, first, first, {first.shape, DType::kInt64, first.device}}};
}

struct SampleSettings : TokenTensor {
  // `row` holds the row's offsets, by TokenTensor.
  template <class Row>
  STRIDA_HD DrawSettings of_row(const Row& row, int64_t length) const {
    // A uint64 that wraps is above any length, and keeps all as a negative number does.
    const auto k = static_cast<int64_t>(top_k.integer(row[kTopK]));
    return {rounded_temperature(temperature.real(row[kTemperature])),
            order,
            k > 0 && k < length ? k : length,
            top_p.real(row[kTopP]),
            min_p.real(row[kMinP]),
            uniform_of_row(row)};
  }

  template <class Row>
  STRIDA_HD double uniform_of_row(const Row& row) const {
    if (!seed.given) return uniform.real(row[kUniform]);
    return seeded_uniform(seed.integer(row[kSeed]), step.integer(row[kStep]),
                          one_seed ? static_cast<uint64_t>(row[kRowNumber]) : 0);
  }

  // For a row that has yielded no token.
  STRIDA_HD BadRow blame(int64_t row_number, const DrawSettings& of_row, bool has_nan) const {
    DrawFault fault = of_row.fault();
    if (fault == DrawFault::kUniform && !uniform.given) fault = DrawFault::kNoRandomness;
    if (fault == DrawFault::kNone) fault = has_nan ? DrawFault::kNan : DrawFault::kNoToken;
    return BadRow::of(row_number, fault);
  }

  Setting temperature;
  Setting top_k;
  Setting top_p;
  Setting min_p;
  Setting seed;
  Setting step;
  Setting uniform;
  bool one_seed;  // it has rank 0, so each row takes its own stream
  CutOrder order;
};

// sample, or kept_tokens, which stops after the cuts.
struct SampleProblem : TokenTensor {
  Result result;  // of `ids`, or of `kept`
  Logits logits;
  SampleSettings settings;
  bool skips_bad_rows;  // else the first is reported, once all rows are written
  std::byte* ids;       // int64
  std::byte* log_probs;
  bool gives_kept;  // in place of those two
  std::byte* kept;
  int64_t kept_stride;  // from word to word
  TokenRows rows;
};

inline Results results_of(const SampleProblem& problem) {
  const Result& ids = problem.result;
  if (problem.gives_kept) return {1, {ids}};
  return {2, {ids, {ids.shape, log_prob_type(problem.logits.dtype), ids.device}}};
}

// After the copy, each token that a row names is read from the logits, edited and stored once.
struct PenalizeProblem : TokenTensor {
  // The most tokens that a row can name.
  int64_t most_named() const {
    const int64_t from_history = std::min(history.count, logits.length);
    return from_history + std::min(bias_ids.count, logits.length - from_history);
  }

  template <class Real, class Row>
  STRIDA_HD Penalties<Real> of_row(const Row& row) const {
    auto length = static_cast<int64_t>(prompt_length.integer(row[kPromptLength]));
    if (length < 0 && prompt_length.dtype == DType::kUInt64) length = INT64_MAX;
    return {length, static_cast<Real>(repetition.real(row[kRepetition])),
            static_cast<Real>(frequency.real(row[kFrequency])),
            static_cast<Real>(presence.real(row[kPresence]))};
  }

  template <class Real, class Row>
  STRIDA_HD Real bias(const Row& row, int64_t place) const {
    return static_cast<Real>(bias_values.real(row[kBiasValues] + place * bias_value_stride));
  }

  Result result;
  Logits logits;
  CopyProblem copy;  // from the logits to `out`; of no elements, if they are the same
  std::byte* out;
  int64_t out_stride;
  DType out_dtype;
  TokenIds history;
  TokenIds bias_ids;
  Setting bias_values;
  int64_t bias_value_stride;
  Setting prompt_length;
  Setting repetition;
  Setting frequency;
  Setting presence;
  TokenRows rows;
};

PenalizeProblem plan_penalize(const strida_tensor* logits, const strida_tensor* out,
                              const strida_penalize_options& options, Step step);

LogProbsProblem plan_log_probs(const strida_tensor* logits, const strida_tensor* ids,
                               const strida_tensor* out, const strida_log_probs_options& options,
                               Step step);

LogProbsProblem plan_log_probs_gradient(const strida_tensor* logits, const strida_tensor* ids,
                                        const strida_tensor* upstream, const strida_tensor* out,
                                        const strida_log_probs_options& options, Step step);

// A tensor for each score of token_scores. Upstream, any may be null and the rank is.
struct ScoreTensors {
  const strida_tensor* log_probs;
  const strida_tensor* entropy;
  const strida_tensor* logsumexp;
  const strida_tensor* rank;
};

LogProbsProblem plan_token_scores(const strida_tensor* logits, const strida_tensor* ids,
                                  const ScoreTensors& out, const strida_log_probs_options& options,
                                  Step step);

LogProbsProblem plan_token_scores_gradient(const strida_tensor* logits, const strida_tensor* ids,
                                           const ScoreTensors& upstream, const strida_tensor* out,
                                           const strida_log_probs_options& options, Step step);

SampleProblem plan_kept_tokens(const strida_tensor* logits, const strida_tensor* out,
                               const strida_kept_tokens_options& options, Step step);

SampleProblem plan_sample(const strida_tensor* logits, const strida_tensor* ids,
                          const strida_tensor* log_probs, const strida_sample_options& options,
                          Step step);

}  // namespace strida
