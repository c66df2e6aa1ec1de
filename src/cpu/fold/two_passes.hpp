// Folds leaves into states, as core/folds/folds.hpp describes, on one thread. The leaves are taken
// in pieces that stay in the cache between the passes, so memory is read once.
#pragma once

#include "cpu/fold/leaves.hpp"

namespace strida::cpu {

class TwoPassFold {
 public:
  // For up to `results` results at once, of up to `count` elements each.
  TwoPassFold(const FoldMethod& method, Arena& arena, int64_t results, int64_t count,
              const std::byte* readable_end);

  // states[i] becomes the state of the leaf that starts at x + i * leaves.stride.
  void fold(const std::byte* x, Axis<1> elements, Axis<1> leaves, std::byte* states) const;

 private:
  void fold_piece(const std::byte* x, Axis<1> rows, Axis<1> columns, bool across,
                  std::byte* states) const;

  const FoldMethod& method_;
  FoldPass second_pass_;
  const std::byte* readable_end_;
  int64_t size_;  // of a number in a state
  int64_t piece_bytes_;
  int64_t most_leaves_;  // in a piece
  std::byte* piece_;     // the staged elements, and then their terms
  std::byte* anchors_;
  std::byte* sums_;
  LeafScratch scratch_;
};

}  // namespace strida::cpu
