// Writes winners out, and keeps the best so far of rows that are taken in several batches.
#pragma once

#include "cpu/topk/selector.hpp"

namespace strida::cpu {

// Where winners' values and indices go. Either pointer may be null.
struct Destination {
  enum Tensor { kValues, kIndices };

  std::byte* values;
  std::byte* indices;
  DType index_dtype;
  Offsets<2> row_stride;
  Offsets<2> winner_stride;
};

// The index of a batch's element: first + position, or table[row * row_step + position].
struct Origin {
  int64_t first = 0;
  const int64_t* table = nullptr;
  int64_t row_step = 0;
};

void write_winners(const RowBatch& batch, const Winners& winners, DType dtype, const Origin& origin,
                   const Destination& destination);

// Up to 2k candidates for each of some rows, in the order of their indices. Every row has as many.
class Shortlist {
 public:
  static int64_t bytes(DType dtype, int64_t rows, int64_t k) {
    return round_up(rows * 2 * k * (8 + size_of(dtype)), 8);
  }

  // The first `count` candidates of each row are in `memory` already.
  Shortlist(std::byte* memory, DType dtype, int64_t rows, int64_t k, int64_t count = 0);

  int64_t count() const { return count_; }

  // Both take elements that come later than all before them. `later` has at most k candidates.
  void add(const Selector& selector, const RowBatch& batch, int64_t first_index);
  void add(const Selector& selector, const Shortlist& later);

  void cut_to_k(const Selector& selector);

  // Writes the result for min(k, count()) places.
  void finish(const Selector& selector, Selection selection, const Destination& destination) const;

 private:
  RowBatch candidates() const;

  Destination from_place(int64_t place) const;

  DType dtype_;
  int64_t rows_;
  int64_t k_;
  int64_t count_;
  int64_t* indices_;
  std::byte* values_;
};

}  // namespace strida::cpu
