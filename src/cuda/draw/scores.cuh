// A call of log_probs, token_scores or a gradient, as its kernels see it. `row` holds a row's
// offsets, and a place is the number of an id within its row.
#pragma once

#include "cuda/draw/bad_ids.cuh"
#include "cuda/draw/masses.cuh"

namespace strida::cuda::drawing {

class Scores : TokenTensor {
 public:
  Scores(const LogProbsProblem& problem, FaultRecord* record)
      : logits(problem.logits),
        ids(problem.ids),
        rows(problem.rows),
        row_count(problem.rows.count()),
        gradient_stride(problem.gradient_stride),
        is_gradient(problem.is_gradient),
        has_all_scores(problem.has_all_scores),
        temperature_(problem.temperature),
        log_probs_(problem.log_probs),
        upstream_(problem.upstream),
        log_prob_stride_(problem.log_prob_stride),
        entropy_(problem.entropy),
        logsumexp_(problem.logsumexp),
        rank_(problem.rank),
        entropy_upstream_(problem.entropy_upstream.data),
        logsumexp_upstream_(problem.logsumexp_upstream.data),
        gradient_(problem.gradient),
        record_(record) {}

  STRIDA_DEVICE float temperature(const TokenOffsets& row) const {
    return rounded_temperature(temperature_.real(row[kTemperature]));
  }

  STRIDA_DEVICE int64_t id(const TokenOffsets& row, int64_t place) const {
    return ids.at(row[kIds], place);
  }

  // What a rank compares with. No token reaches that of padding, or of a bad id.
  template <class Real>
  STRIDA_DEVICE Real bar(const TokenOffsets& row) const {
    const int64_t token = id(row, 0);
    if (token < 0 || token >= logits.length) return kNotANumber<Real>;
    return Tokens<Real>(logits, row).stored(token);
  }

  template <class Real>
  STRIDA_DEVICE double upstream(const TokenOffsets& row, int64_t place) const {
    return load_or_zero<Real>(upstream_, row[kLogProbs] + place * log_prob_stride_);
  }

  // `sum` is that of the row's log-probabilities.
  template <class Real>
  STRIDA_DEVICE Upstream all_upstream(const TokenOffsets& row, double sum) const {
    return {sum, load_or_zero<Real>(entropy_upstream_, row[kEntropy]),
            load_or_zero<Real>(logsumexp_upstream_, row[kLogsumexp])};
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

  template <class Real>
  STRIDA_DEVICE void write_other_scores(const TokenOffsets& row, const Softmax<Real>& softmax,
                                        const Totals& totals, uint64_t rank) const {
    const bool is_padded = id(row, 0) < 0;
    store(rank_ + row[kRank], rank);
    store_log_prob<Real>(entropy_ + row[kEntropy], is_padded ? 0 : softmax.entropy(totals));
    store_log_prob<Real>(logsumexp_ + row[kLogsumexp],
                         is_padded ? 0 : softmax.logsumexp(totals.weight));
  }

  STRIDA_DEVICE std::byte* gradient(const TokenOffsets& row) const {
    return gradient_ + row[kGradient];
  }

  template <class Real>
  STRIDA_DEVICE void write_gradient(const TokenOffsets& row, int64_t position, Real value) const {
    const DType type = sizeof(Real) == 8 ? DType::kFloat64 : logits.dtype;
    store_real(gradient(row) + position * gradient_stride, value, type);
  }

  // A whole warp calls this.
  STRIDA_DEVICE void report_if(bool has_met_one) const {
    if (ballot(has_met_one) != 0)
      report_first_bad_id(ids, kIds, rows, row_count, logits.length, record_);
  }

  Logits logits;
  TokenIds ids;
  RowIndexer rows;
  int64_t row_count;
  int64_t gradient_stride;
  bool is_gradient;
  bool has_all_scores;

 private:
  template <class Real>
  STRIDA_DEVICE static double load_or_zero(const std::byte* data, int64_t offset) {
    return data == nullptr ? 0 : load_input<Real>(data + offset);
  }

  Setting temperature_;
  std::byte* log_probs_;
  const std::byte* upstream_;
  int64_t log_prob_stride_;
  std::byte* entropy_;
  std::byte* logsumexp_;
  std::byte* rank_;
  const std::byte* entropy_upstream_;
  const std::byte* logsumexp_upstream_;
  std::byte* gradient_;
  FaultRecord* record_;
};

}  // namespace strida::cuda::drawing
