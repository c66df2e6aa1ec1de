// sample, log_probs and its gradient: checks, shapes, and the normal form that the back ends take.
// core/softmax.hpp and core/draw.hpp define the results.
#pragma once

#include "core/draw.hpp"
#include "core/philox.hpp"
#include "core/scalar.hpp"
#include "ops/bad_row.hpp"
#include "ops/checks.hpp"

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
    kCount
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

// The type of log-probabilities, which is the Real of core/softmax.hpp.
STRIDA_HD constexpr DType log_prob_type(DType logits) {
  return logits == DType::kFloat64 ? DType::kFloat64 : DType::kFloat32;
}

// A negative id gives +0, that of an absent token -inf, and any other Softmax::log_prob. The
// gradient is SoftmaxGradient's. An id of logits.length or more is a BadIndex::kTokenId, whose
// position is the row's number times id_count, plus its place in the row.
struct LogProbsProblem : TokenTensor {
  Result result;  // of the log-probabilities, or of the gradient
  bool is_gradient;
  Logits logits;
  Setting temperature;
  const std::byte* ids;
  DType id_dtype;    // any integer type
  int64_t id_count;  // in each row; may be 0
  int64_t id_stride;
  std::byte* log_probs;       // null for the gradient
  const std::byte* upstream;  // only for the gradient
  int64_t log_prob_stride;    // of whichever of those two there is
  std::byte* gradient;
  int64_t gradient_stride;
  TokenRows rows;
};

struct SampleSettings : TokenTensor {
  // `row` holds the row's offsets, by TokenTensor.
  template <class Row>
  STRIDA_HD DrawSettings of_row(const Row& row, int64_t length) const {
    // A uint64 that wraps is above any length, and keeps all as a negative number does.
    const auto k = static_cast<int64_t>(top_k.integer(row[kTopK]));
    return {rounded_temperature(temperature.real(row[kTemperature])),
            k > 0 && k < length ? k : length, top_p.real(row[kTopP]), min_p.real(row[kMinP]),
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
};

struct SampleProblem : TokenTensor {
  Result result;  // of `ids`
  Logits logits;
  SampleSettings settings;
  bool skips_bad_rows;  // else the first is reported, once all rows are written
  std::byte* ids;       // int64
  std::byte* log_probs;
  TokenRows rows;
};

inline Results results_of(const SampleProblem& problem) {
  const Result& ids = problem.result;
  return {2, {ids, {ids.shape, log_prob_type(problem.logits.dtype), ids.device}}};
}

LogProbsProblem plan_log_probs(const strida_tensor* logits, const strida_tensor* ids,
                               const strida_tensor* out, const strida_log_probs_options& options,
                               Step step);

LogProbsProblem plan_log_probs_gradient(const strida_tensor* logits, const strida_tensor* ids,
                                        const strida_tensor* upstream, const strida_tensor* out,
                                        const strida_log_probs_options& options, Step step);

SampleProblem plan_sample(const strida_tensor* logits, const strida_tensor* ids,
                          const strida_tensor* log_probs, const strida_sample_options& options,
                          Step step);

}  // namespace strida
