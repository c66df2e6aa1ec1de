// Kernels that fold rows into the rows of a table that their labels name.
#pragma once

#include "cpu/fold/kernels/tallies.hpp"

namespace strida::cpu {

// Each of the arrays has a "cell" of 8 bytes for each group and column, and a spare group at the
// end. A group's cells are a whole number of cache lines, unless there is one. A tally has several
// cells in the place of each: a state among the totals, and a RunningTally in `open`.
struct GroupTable {
  std::byte* totals;
  std::byte* counts;  // uint64_t, of the present elements; only in a mean without weights
  // What a segment's sums of floats need until they are settled; all zeros before it. With several
  // columns, that is what a compensated sum has lost. A single column has a record for each group,
  // so that a row touches one cache line: the sum, in a mean the count, and then what those lost.
  std::byte* open;
  int64_t first_group;
  int64_t groups;
  int64_t pitch;  // in cells
};

struct LabelledRows {
  const std::byte* first;
  int64_t count;
  int64_t stride;
  int64_t width;          // in adjacent elements
  const int64_t* labels;  // a row whose label is not in the table is skipped
  Upcoming next;
  const double* weights = nullptr;  // dense rows, in scratch memory
};

struct GroupRule {
  // Of GroupTable::open, for each group, in a sum of floats.
  int64_t open_cells(int64_t pitch) const {
    if (is_tally) return (compensates ? 8 : 4) * pitch;
    if (pitch > 1) return compensates ? pitch : 0;
    return int64_t{compensates ? 2 : 1} * (counts ? 2 : 1);
  }

  Absent absent;
  bool is_tally;
  bool counts;       // a mean
  bool compensates;  // it reads float64
  ExtremeKey key;    // of an extreme, for float64 or a 64-bit integer
};

struct GroupKernels {
  // A single column must be contiguous.
  using FoldRows = void (*)(const GroupRule& rule, const LabelledRows& rows,
                            const GroupTable& table);

  // Each pair is for float32 and for float64.
  FoldRows add_floats[2];
  FoldRows add_and_count[2];
  FoldRows count_numbers[2];
  FoldRows pick_floats[2];  // the totals are keys, as in FoldKernels
  // These are for 64 bits.
  FoldRows add_integers;
  FoldRows pick_integers;
  FoldRows pick_masked_floats;  // with the stand-ins of MaskedExtreme

  // Whether any of them is `size` or more.
  bool (*has_bad_label)(const int64_t* labels, int64_t count, int64_t size, bool is_signed);

  // Ends a segment whose table has something open. A single column's totals may overwrite its
  // records, and in a mean without `counts` they are divided at once.
  void (*settle)(const GroupRule& rule, const GroupTable& table);
  void (*divide)(std::byte* totals, const std::byte* counts, int64_t cells);
};

const GroupKernels& group_kernels();

// For the spreads, and for sums with weights.
struct GroupTallyKernels {
  void (*open)(const GroupTable& table);  // before a segment
  GroupKernels::FoldRows fold_rows;
  // Leaves the segment's states. Returns whether it must be folded again, from better anchors.
  bool (*settle)(const Tolerance& tolerance, const GroupTable& table);
};

// The input is float32 only for moments without weights.
const GroupTallyKernels& group_tally_kernels(Tally tally, DType input);

}  // namespace strida::cpu
