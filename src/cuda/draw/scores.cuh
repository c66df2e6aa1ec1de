// A call of log_probs or its gradient, as its kernels see it. `row` holds a row's offsets, and a
// place is the number of an id within its row.
#pragma once

#include "cuda/draw/masses.cuh"
#include "cuda/runtime/fault.cuh"
#include "cuda/runtime/indexer.cuh"

namespace strida::cuda::drawing {

class Scores : TokenTensor {
 public:
  Scores(const LogProbsProblem& problem, FaultRecord* record)
      : logits(problem.logits),
        rows(problem.rows),
        row_count(problem.rows.count()),
        id_count(problem.id_count),
        gradient_stride(problem.gradient_stride),
        is_gradient(problem.is_gradient),
        id_dtype_(problem.id_dtype),
        temperature_(problem.temperature),
        ids_(problem.ids),
        id_stride_(problem.id_stride),
        log_probs_(problem.log_probs),
        upstream_(problem.upstream),
        log_prob_stride_(problem.log_prob_stride),
        gradient_(problem.gradient),
        record_(record) {}

  STRIDA_DEVICE float temperature(const TokenOffsets& row) const {
    return rounded_temperature(temperature_.real(row[kTemperature]));
  }

  // Negative for padding. One of the row's length or more is a fault, and must not be used.
  STRIDA_DEVICE int64_t id(const TokenOffsets& row, int64_t place) const {
    return load_saturated(ids_ + row[kIds] + place * id_stride_, id_dtype_);
  }

  template <class Real>
  STRIDA_DEVICE double upstream(const TokenOffsets& row, int64_t place) const {
    return load_input<Real>(upstream_ + row[kLogProbs] + place * log_prob_stride_);
  }

  // Returns whether the id is a fault, which gets NaN.
  template <class Real>
  STRIDA_DEVICE bool write_log_prob(const TokenOffsets& row, int64_t place,
                                    const Softmax<Real>& softmax, Mass total) const {
    const Tokens<Real> tokens(logits, row);
    const int64_t token = id(row, place);
    Real log_prob = token < 0 ? 0 : kNotANumber<Real>;
    if (token >= 0 && token < logits.length) {
      log_prob =
          tokens.has(token) ? softmax.log_prob(tokens.stored(token), total) : -kInfinite<Real>;
    }
    store_log_prob(log_probs_ + row[kLogProbs] + place * log_prob_stride_, log_prob);
    return token >= logits.length;
  }

  STRIDA_DEVICE std::byte* gradient(const TokenOffsets& row) const {
    return gradient_ + row[kGradient];
  }

  template <class Real>
  STRIDA_DEVICE void write_gradient(const TokenOffsets& row, int64_t position, Real value) const {
    const DType type = sizeof(Real) == 8 ? DType::kFloat64 : logits.dtype;
    store_real(gradient(row) + position * gradient_stride, value, type);
  }

  // A whole warp calls this. If a lane has met a bad id, the warp records the call's first one, so
  // the report does not depend on which warp gets there first.
  STRIDA_DEVICE void report_if(bool has_met_one) const {
    if (ballot(has_met_one) == 0) return;
    if (ballot(atomic_load(&record_->state) != FaultRecord::kEmpty) != 0) return;
    uint64_t first = UINT64_MAX;
    int64_t entry = 0;
    STRIDA_NO_UNROLL
    for (int64_t number = lane_id(); number < row_count; number += kWarpSize) {
      const TokenOffsets row = rows(number);
      int64_t place = 0;
      STRIDA_NO_UNROLL
      while (place < id_count && id(row, place) < logits.length) ++place;
      const auto position = static_cast<uint64_t>(row[kRowNumber] * id_count + place);
      if (place == id_count || position > first) continue;
      first = position;
      entry = load_integer(ids_ + row[kIds] + place * id_stride_, id_dtype_);
    }
    if (least_in_warp(first) != first || first == UINT64_MAX) return;
    record_fault(record_, {0, id_dtype_ == DType::kUInt64, -1, static_cast<int64_t>(first), entry,
                           logits.length, BadIndex::kTokenId});
  }

  Logits logits;
  Indexer<kCount> rows;
  int64_t row_count;
  int64_t id_count;
  int64_t gradient_stride;
  bool is_gradient;

 private:
  DType id_dtype_;
  Setting temperature_;
  const std::byte* ids_;
  int64_t id_stride_;
  std::byte* log_probs_;
  const std::byte* upstream_;
  int64_t log_prob_stride_;
  std::byte* gradient_;
  FaultRecord* record_;
};

}  // namespace strida::cuda::drawing
