// Kernels that fold one leaf of core/sum_order.hpp for many results at once.
#pragma once

#include "core/ordered_key.hpp"
#include "ops/folds/reduce_types.hpp"

namespace strida::cpu {

// Where the elements most likely are, which decides how to prefetch them.
enum class Source : uint8_t {
  kCache,
  kMemory,   // they are part of more than a cache holds
  kScratch,  // they were just written, and nothing worth fetching follows them
};

// `count` contiguous runs of `length` elements each.
struct DenseRows {
  const std::byte* first;
  int64_t length;
  int64_t count;
  int64_t stride;
  const std::byte* readable_end;  // the gaps between the runs may be read, up to here
  Source source = Source::kCache;
};

// `groups` sets of up to 8 rows, of `width` contiguous elements each.
struct RowGroups {
  const std::byte* first;
  int64_t width;
  int rows;
  int64_t row_stride;
  int64_t groups = 1;
  int64_t group_stride = 0;
};

// A total is a float, a double, a uint64_t, a fold's state, or for an extreme an ExtremeKey with
// its top bit flipped, to be compared as a signed number. Totals lie in scratch memory: see kSlack.
struct FoldKernels {
  // One total per row; for sums of floats, one per leaf, row after row. Null for a fold with a
  // state, which takes even a contiguous leaf as groups of rows.
  void (*along)(const ExtremeKey& key, const DenseRows& rows, std::byte* totals);

  // `width` totals per group, packed. They may replace the first row of a lone group.
  void (*across)(const ExtremeKey& key, const RowGroups& groups, std::byte* totals);
};

// Kernels that take totals as their input.
struct TotalKernels {
  // The numbers in a total. The kernels may overrun a buffer by twice as many vectors.
  int64_t parts;

  // Each of `count` earlier totals takes in the later one at its place.
  void (*join)(std::byte* earlier, const std::byte* later, int64_t count);

  // Joins adjacent pairs, level by level, and leaves the result in the first.
  void (*join_pairs)(std::byte* totals, int64_t count);

  // Turns totals into packed elements of the accumulator's type, in place. Sums of floats are
  // divided by `divisor`.
  void (*finish)(const ExtremeKey& key, double divisor, std::byte* totals, int64_t count);

  // As FoldKernels::across, for the later levels of a leaf.
  void (*across)(const ExtremeKey& key, const RowGroups& groups, std::byte* totals);
};

// A quicker fold of leaves into single numbers, for a fold with a state. It runs under FlushToZero.
// Where such a total is a normal number, the state of that one number is the leaf's.
struct Shortcut {
  FoldKernels kernels;
  TotalKernels totals;
  bool (*all_are_normal)(const std::byte* totals, int64_t count);
};

// Elements to prefetch: one for each that a kernel reads. They need not exist.
struct Upcoming {
  uintptr_t first;
  int64_t row_stride;
  int64_t column_stride;
};

// The steps of a fold that passes over a leaf twice: see core/folds/folds.hpp.
struct TwoPassKernels {
  // Writes the term of each element, in rows `pitch` bytes apart, which is a multiple of a cache
  // line. `terms` may be the rows themselves.
  using Terms = void (*)(const DenseRows& rows, const std::byte* anchors, const Upcoming& next,
                         std::byte* terms, int64_t pitch);

  Fold first_pass;        // which finds the anchors
  Terms terms_by_row;     // with an anchor for each row
  Terms terms_by_column;  // with one for each column
  void (*make_states)(const std::byte* anchors, const std::byte* sums, int64_t count,
                      std::byte* states);
  TotalKernels totals;
};

// Each group of these is compiled apart, in the file of its name. A null result means that the
// input must be converted to the accumulator's type first.
const FoldKernels* float_sum_kernels(DType input, DType accumulator);
const TotalKernels& float_sum_totals(DType accumulator);

const FoldKernels* float_square_kernels(DType input, DType accumulator);

const FoldKernels* integer_sum_kernels(DType input);
const FoldKernels* integer_square_kernels(DType input);
const TotalKernels& integer_sum_totals();

const FoldKernels* product_kernels(DType input, DType accumulator);
const TotalKernels& product_totals(DType accumulator);
const Shortcut& product_shortcut(DType accumulator);

const FoldKernels& extreme_kernels(DType input);
const TotalKernels& extreme_totals(DType input);

const TwoPassKernels& logsumexp_kernels(DType accumulator);

}  // namespace strida::cpu
