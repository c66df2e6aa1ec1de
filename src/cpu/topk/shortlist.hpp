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

// Candidates for the best of each of some rows, in the order of their indices. Every row has as
// many.
struct Shortlist {
  static int64_t bytes(DType dtype, int64_t rows, int64_t room) {
    return round_up(rows * room * (8 + size_of(dtype)), 8);
  }

  // The first `count` candidates of each row are in `memory` already.
  Shortlist(std::byte* memory, DType dtype, int64_t rows, int64_t room, int64_t count = 0)
      : dtype(dtype),
        rows(rows),
        room(room),
        count(count),
        indices(reinterpret_cast<int64_t*>(memory)),
        values(advance(memory, rows * room * 8)) {}

  // Both take elements that come later than all before them: a batch's k best, or a whole list.
  void append(const Selector& selector, const RowBatch& batch, int64_t k, int64_t first_index);
  void append(const Shortlist& later);

  // The places of the k best, or of all if there are fewer. There is at least one.
  Winners best(const Selector& selector, int64_t k, Selection selection) const {
    return selector.select(batch(), std::min(count, k), selection);
  }
  void write(const Winners& winners, const Destination& destination) const {
    write_winners(batch(), winners, dtype, {0, indices, room}, destination);
  }
  // The winners are unsorted, so each moves down over places that have been read.
  void keep(const Winners& winners) {
    write(winners, from_place(0));
    count = winners.count;
  }

  DType dtype;
  int64_t rows;
  int64_t room;  // for each row
  int64_t count;
  int64_t* indices;
  std::byte* values;

 private:
  RowBatch batch() const;
  Destination from_place(int64_t place) const;
};

}  // namespace strida::cpu
