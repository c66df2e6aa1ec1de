// Cuts a copy of any rank into blocks that fit a cache.
#pragma once

#include "cpu/copy/kernels/copy.hpp"

namespace strida::cpu {

class Blocks {
 public:
  // `axes` are in the destination's memory order and not empty. A block has at most
  // `most_elements`, a power of two, of `size` bytes each.
  Blocks(const std::byte* from, std::byte* to, const Axes<2>& axes, int64_t size,
         int64_t most_elements);

  int64_t count() const { return nest_.count(); }
  Block operator[](int64_t number) const;

  // The source is nearer along the rows than along the columns.
  bool transposes() const { return transposes_; }

 private:
  enum Coordinate { kRow = 2, kColumn };

  Block whole_;  // the two axes that are cut
  int64_t height_;
  int64_t width_;
  bool transposes_;
  Axes<4> nest_;  // strides by Block::Tensor, then by Coordinate
};

}  // namespace strida::cpu
