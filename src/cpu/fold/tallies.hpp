// Folds the leaves of a piece into the states of a tally, on one thread.
#pragma once

#include "cpu/fold/pieces.hpp"

namespace strida::cpu {

class TallyFold {
 public:
  // For pieces of up to `leaves` leaves.
  TallyFold(const FoldMethod& method, Arena& arena, int64_t leaves);

  void fold(const Piece& piece, std::byte* states) const;

 private:
  void move_anchors(const Piece& piece, std::byte* states) const;

  const FoldMethod& method_;
  std::byte* pending_;
};

}  // namespace strida::cpu
