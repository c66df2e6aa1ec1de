// A call of sample or kept_tokens, as its kernels see it. `row` holds a row's offsets.
#pragma once

#include "cuda/draw/tokens.cuh"
#include "cuda/runtime/fault.cuh"

namespace strida::cuda::drawing {

class Draws : TokenTensor {
 public:
  Draws(const SampleProblem& problem, FaultRecord* record)
      : logits(problem.logits),
        settings(problem.settings),
        rows(problem.rows),
        gives_kept(problem.gives_kept),
        ids_(problem.ids),
        log_probs_(problem.log_probs),
        kept_(problem.kept),
        kept_stride_(problem.kept_stride),
        record_(record) {}

  // A negative id makes it a bad row.
  template <class Real>
  STRIDA_DEVICE void write(const TokenOffsets& row, int64_t id, Real log_prob,
                           const DrawSettings& of_row, bool has_nan) const {
    store(ids_ + row[kIds], id);
    store_log_prob(log_probs_ + row[kLogProbs], log_prob);
    if (id >= 0 || record_ == nullptr) return;
    record_bad_row(record_, settings.blame(row[kRowNumber], of_row, has_nan));
  }

  STRIDA_DEVICE void write_word(const TokenOffsets& row, int64_t word, uint32_t bits) const {
    store(kept_ + row[kKept] + word * kept_stride_, bits);
  }

  Logits logits;
  SampleSettings settings;
  RowIndexer rows;
  bool gives_kept;

 private:
  std::byte* ids_;
  std::byte* log_probs_;
  std::byte* kept_;
  int64_t kept_stride_;
  FaultRecord* record_;
};

}  // namespace strida::cuda::drawing
