// Folds labelled rows into tables of totals, in the order of ops/folds/group_reduce.hpp, on one
// thread.
#pragma once

#include <atomic>

#include "cpu/fold/kernels/groups.hpp"
#include "cpu/fold/results.hpp"
#include "cpu/runtime/team.hpp"
#include "ops/folds/group_reduce.hpp"

namespace strida::cpu {

struct GroupMethod {
  explicit GroupMethod(const GroupReduceProblem& problem);

  int64_t open_cells(int64_t pitch) const { return adds_floats ? rule.open_cells(pitch) : 0; }
  // The arrays of cells that a table's totals and counts take.
  int64_t arrays() const { return totals->parts + 1; }

  DType loaded;  // what `fold_rows` reads
  DType total;   // float64, or a 64-bit integer
  GroupKernels::FoldRows fold_rows;
  GroupRule rule;
  const TotalKernels* totals;
  const GroupTallyKernels* tally = nullptr;
  StandIns stand_ins{};  // under a mask
  uint64_t empty_cell = 0;
  bool adds_floats = false;  // so the order matters
  bool reads_x = true;       // a count of integers adds ones instead
};

// Some of the results: a tile of columns, for a range of groups.
struct GroupTile {
  static int64_t pitch_for(int64_t width) {
    return width == 1 ? 1 : round_up(width, kCacheLine / 8);
  }

  int64_t pitch() const { return pitch_for(columns.axis.extent); }
  int64_t cells() const { return groups * pitch(); }

  ResultTile columns;
  int64_t first_group;
  int64_t groups;
};

class GroupTables {
 public:
  // The most that the calls will ask for.
  struct Capacity {
    int64_t groups;
    int64_t width;
    int64_t segments;

    // Of one array of a table.
    int64_t bytes() const {
      return round_up((groups + 1) * GroupTile::pitch_for(width) * 8 + kSlack, kCacheLine);
    }
  };

  GroupTables(const GroupReduceProblem& problem, const GroupMethod& method, Arena& arena,
              Capacity capacity);

  // Folds the segments [begin, end), which are a subtree. The table is valid until the next call.
  // A bad label is skipped, and sets `saw_bad_label`.
  GroupTable fold(const GroupTile& tile, int64_t begin, int64_t end,
                  std::atomic<bool>& saw_bad_label) const;

  // The earlier table takes in the later one.
  void join(const GroupTile& tile, const GroupTable& earlier, const GroupTable& later) const;

  // It overwrites the table. Results in doubt get their second try.
  void write(const GroupTile& tile, const GroupTable& table, bool overflowed) const;

 private:
  void fold_positions(const ResultTile& columns, int64_t begin, int64_t end,
                      const GroupTable& table, std::atomic<bool>& saw_bad_label) const;
  void fold_segments(const GroupTile& tile, int64_t begin, int64_t end, const GroupTable& table,
                     std::atomic<bool>& saw_bad_label) const;
  std::byte* result_at(const GroupTile& tile, int64_t cell) const;
  void stage(const ResultTile& columns, int64_t first, LabelledRows& rows) const;

  const GroupReduceProblem& problem_;
  const GroupMethod& method_;
  int64_t array_bytes_;
  bool settles_in_place_;  // one column of floats, in one segment, needs only its records
  int64_t open_bytes_;
  std::byte* open_;
  std::byte* totals_;  // those of the unjoined subtrees
  std::byte* counts_;  // or null
  int64_t* labels_;
  std::byte* staged_;
  std::byte* beside_;  // the twins, and then the mask
  std::byte* weights_;
};

}  // namespace strida::cpu
