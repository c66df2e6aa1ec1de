// Finds the best elements of a batch of rows on one thread, by the method that suits their shape.
#pragma once

#include "cpu/runtime/team.hpp"
#include "cpu/runtime/with_bits.hpp"
#include "cpu/topk/kernels/select.hpp"

namespace strida::cpu {

// How elements rank, in the two forms that the kernels take.
struct Ranking {
  static Ranking for_selection(DType dtype, bool largest);
  static Ranking for_position(DType dtype, bool largest);
  // Every NaN ranks below all numbers, in both directions.
  static Ranking with_nan_last(DType dtype, bool largest);

  uint64_t key_of(const std::byte* element) const;

  DType dtype;
  bool largest;
  RankKey key;
  ExtremeKey extreme;  // the maximum under it is one of the best elements under `key`
};

struct RowBatch {
  const std::byte* first;
  Axis<1> rows;
  Axis<1> line;
  const std::byte* readable_end;  // memory between the elements may be read, up to here
};

// Winner j of row r is at position positions[r * row_step + j * winner_step].
struct Winners {
  const uint32_t* positions;
  int64_t count;  // for each row
  int64_t row_step;
  int64_t winner_step;
};

// What a worker's scratch memory holds. It follows k, and not the rows' number or length.
struct SelectCapacity {
  // Above this, positions within a batch would not fit in 32 bits.
  static constexpr int64_t kMostK = int64_t{1} << 28;

  // Whether rows of this length are thinned out by the maxima of their groups first.
  static bool uses_groups(int64_t length, int64_t k);

  SelectCapacity(DType dtype, int64_t rows, Axis<1> line, int64_t k, Selection selection);

  // The largest batch of these rows for a Selector. Neither size exceeds the axis it is for.
  struct Shape {
    int64_t rows;
    int64_t length;
  };
  Shape batch_shape(Axis<1> all_rows, Axis<1> line) const;

  DType dtype;
  int64_t k;
  int64_t rows;          // in a batch
  int64_t scores;        // the longest row that is ranked directly
  int64_t staged_bytes;  // for rows that are gathered or transposed
  Source source = Source::kCache;
  bool groups;  // see uses_groups
  bool across;  // whether each lane of a vector can take a row of its own
};

class Selector {
 public:
  Selector(Arena& arena, const Ranking& ranking, const SelectCapacity& capacity);

  // For a batch within SelectCapacity::batch_shape, or as many contiguous rows of up to 2k
  // elements. k is from 1 to the rows' length. The result is valid until the next call.
  Winners select(const RowBatch& batch, int64_t k, Selection selection) const;

 private:
  Winners select_across(const Wanted& wanted, const Columns& columns) const;
  void select_by_groups(const Wanted& wanted, const std::byte* row, int64_t length,
                        const std::byte* readable_end, uint32_t* winners) const;

  const Ranking& ranking_;
  const SelectCapacity& capacity_;
  const SelectKernels& kernels_;
  int64_t size_;
  std::byte* kernel_scratch_;
  std::byte* staged_;
  std::byte* maxima_;  // of a row's groups
  uint32_t* best_groups_;
  uint32_t* positions_;
};

}  // namespace strida::cpu
