// Kernels for selections that leave elements out, or that start from a cut-off.
#pragma once

#include "cpu/topk/kernels/select.hpp"

namespace strida::cpu {

// One bit for each element of a run.
struct Marks {
  static constexpr int64_t kPerWord = 64;
  static constexpr int64_t kMost = kPerWord * 64;

  // Marks `count` elements, from 1 to kMost.
  explicit Marks(int64_t count) : length(count) {
    const int64_t last = (count - 1) / kPerWord;
    std::fill_n(words, last, UINT64_MAX);
    words[last] = UINT64_MAX >> (-count & 63);
    in_use = UINT64_MAX >> (63 - last);
  }

  int64_t length;
  uint64_t in_use;  // a bit for each word that may have marks; the others hold anything
  uint64_t words[kMost / kPerWord];
};

// The bit patterns from `start` to `start + span`, which may wrap around, once `negative_flip` has
// been applied to those whose top bit is set. Any stretch of an ExtremeKey's order has this form.
struct Patterns {
  uint64_t start;
  uint64_t span;
  uint64_t negative_flip = 0;
};

// Contiguous elements, and where the next ones that will be read begin. Those need not exist.
struct MarkedRun {
  const std::byte* first;
  uintptr_t next = 0;
};

// Rows of elements, and of as many bools.
struct RowsUnderMask {
  DenseRows rows;
  const std::byte* mask;
  int64_t mask_stride;
};

struct FilterKernels {
  // Unmarks the elements that have none of these patterns. Reads only near the marked ones.
  void (*keep)(const Patterns& patterns, const MarkedRun& run, Marks& marks);

  // Lists the marked elements, and their positions counted from `first`. Returns their number.
  int64_t (*collect)(const Marks& marks, const std::byte* run, int64_t first, std::byte* values,
                     int64_t* positions);

  // Writes the rows' scores end to end, with `absent` where the mask is false. Returns whether an
  // integer that is present has that score too. The scores lie in scratch memory: see kSlack.
  bool (*masked_scores)(const RankKey& key, const RowsUnderMask& masked, int64_t absent,
                        std::byte* scores);

  // The number of slots whose id is not negative, if those come first and each ranks strictly
  // before the next, by its score and then its id. Otherwise -1.
  int64_t (*count_in_order)(const RankKey& key, const std::byte* values, const int64_t* ids,
                            int64_t k);
};

const FilterKernels& filter_kernels(DType dtype);

}  // namespace strida::cpu
