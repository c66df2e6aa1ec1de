// Finds the k-th best element of a long row by counting, in scratch memory of a fixed size.
#pragma once

#include "cpu/topk/selector.hpp"
#include "cpu/topk/tuning.hpp"

namespace strida::cpu {

// Each pass counts the scores above a band and sorts those inside it into bins; the bin with the
// k-th is the next band. It ends when a band's scores are few enough to rank. The first band comes
// from a sample, so one or two passes are usual, and a wrong guess only costs a pass. The ends of a
// band are only counted, so a value that fills much of the row costs nothing extra.
class DeepRow {
 public:
  // The k-th best is the `tie`-th element, counted from 1, that has this score.
  struct Kth {
    int64_t score;
    int64_t tie;
  };

  static void slice_worker(Arena& arena) { Worker{arena}; }

  // Works on `worker` alone, or on all of the team's workers if that is kEveryWorker.
  static constexpr int kEveryWorker = -1;
  DeepRow(const Team& team, int worker, const Ranking& ranking, const std::byte* first,
          Axis<1> line);

  Kth find(int64_t k) const;

  // The element's bits. Takes another pass if different bits share its score.
  uint64_t bits_of(const Kth& kth) const;

 private:
  static constexpr int64_t kChunk = tuning::topk::kCountedChunk;
  static constexpr int64_t kKept = tuning::topk::kKeptScores;
  static constexpr int kBinBits = tuning::topk::kBinBits;

  struct Band {
    int shift() const;

    int64_t low;
    int64_t high;
  };

  struct Worker {
    explicit Worker(Arena& arena);

    struct Counts {
      Sifted sifted;
      int64_t kept;  // of those inside; the others are in `bins`
    } * counts;
    int64_t* bins;
    std::byte* scores;
    std::byte* staged;
  };

  Worker worker(int offset) const;
  Band whole_band() const;
  Band guess_band(int64_t k) const;
  Sifted sift(const Worker& worker, int64_t first, Axis<1> elements, Band band,
              std::byte* scores) const;
  void bin_kept(const Worker& worker, Band band) const;
  Sifted count(Band band) const;
  Band bin_with(Band band, int64_t k) const;
  Kth rank_kept(int64_t k) const;

  const Team& team_;
  int first_worker_;
  int workers_;
  const Ranking& ranking_;
  const SelectKernels& kernels_;
  int64_t score_size_;
  const std::byte* first_;
  Axis<1> line_;
};

}  // namespace strida::cpu
