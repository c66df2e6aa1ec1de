#include "cpu/fold/groups/tables.hpp"

#include <cstring>

#include "cpu/copy/copy.hpp"
#include "cpu/fold/groups/labels.hpp"
#include "cpu/fold/groups/second_try.hpp"
#include "cpu/fold/method.hpp"
#include "cpu/fold/second_try.hpp"
#include "cpu/fold/tuning.hpp"

namespace strida::cpu {
namespace {

using namespace tuning::groups;
using enum Operands::Tensor;

int64_t block_bytes(int64_t length, int64_t width) {
  return std::min(std::min(length, kMostBlockRows) * width * 8,
                  std::max(kBlockBytes, 8 * width * 8));
}

}  // namespace

GroupMethod::GroupMethod(const GroupReduceProblem& problem)
    : rule{absent_in(problem.operands),
           problem.fold == Fold::kMoments || problem.is_weighted(),
           problem.is_mean() && !problem.is_weighted(),
           problem.compensates,
           {}} {
  const GroupKernels& kernels = group_kernels();
  const DType input = problem.input;
  const DType as_float = float_accumulator(input, input);
  loaded = total = size_of(input) == 8 && is_integer(input) ? input : DType::kUInt64;
  if (is_extreme(problem.fold)) {
    totals = &extreme_totals(DType::kInt64);
    if (is_float(input)) {
      total = DType::kFloat64;
      const MaskedExtreme masked(problem.fold, total);
      const bool is_marked = rule.absent == Absent::kMarked;
      loaded = is_marked ? total : as_float;
      fold_rows =
          is_marked ? kernels.pick_masked_floats : kernels.pick_floats[loaded == total ? 1 : 0];
      rule.key =
          problem.operands.skipna ? extreme_key_skipping_nan(problem.fold, total) : masked.key;
      stand_ins = is_marked ? masked.stand_ins : marks_of(loaded);
    } else {
      fold_rows = kernels.pick_integers;
      rule.key =
          extreme_key(problem.fold, is_signed_integer(input) ? DType::kInt64 : DType::kUInt64);
      stand_ins.masked = load_integer(&problem.empty, input);
      empty_cell = rule.key.encode<uint64_t>(stand_ins.masked);
    }
    empty_cell ^= sign_bit(DType::kInt64);
  } else if (is_float(problem.accumulator)) {
    total = DType::kFloat64;
    loaded = problem.compensates ? total : DType::kFloat32;
    stand_ins = marks_of(loaded);
    adds_floats = true;
    totals = &float_sum_totals(total);
    fold_rows = (rule.counts ? kernels.add_and_count : kernels.add_floats)[loaded == total ? 1 : 0];
    if (!rule.is_tally) return;
    totals = &tally_kernels(problem.tally(), total, total).totals;
    tally = &group_tally_kernels(problem.tally(), loaded);
    fold_rows = tally->fold_rows;
  } else if (is_float(input)) {
    loaded = as_float;
    stand_ins = marks_of(loaded);
    totals = &integer_sum_totals();
    fold_rows = kernels.count_numbers[loaded == DType::kFloat64 ? 1 : 0];
  } else {
    totals = &integer_sum_totals();
    fold_rows = kernels.add_integers;
    reads_x = problem.fold != Fold::kCount;
  }
}

GroupTables::GroupTables(const GroupReduceProblem& problem, const GroupMethod& method, Arena& arena,
                         Capacity capacity)
    : problem_(problem),
      method_(method),
      array_bytes_(capacity.bytes() * method.totals->parts),
      settles_in_place_(method.adds_floats && method.tally == nullptr && capacity.width == 1 &&
                        capacity.segments == 1),
      open_bytes_(
          (capacity.groups + 1 + kSlack / 8) * 8 *
          std::max(method.open_cells(1), method.open_cells(GroupTile::pitch_for(capacity.width)))),
      open_(arena.take(open_bytes_)),
      totals_(settles_in_place_
                  ? open_
                  : arena.take(array_bytes_, method.adds_floats
                                                 ? std::bit_width<uint64_t>(capacity.segments)
                                                 : 1)),
      counts_(method.rule.counts && !settles_in_place_ ? arena.take(array_bytes_) : nullptr),
      labels_(arena.take<int64_t>(std::min(problem.count, kMostBlockRows))) {
  const Operands& operands = problem.operands;
  const int64_t block = block_bytes(problem.count, capacity.width) + kSlack;
  staged_ = arena.take(block);
  beside_ = arena.take(operands.has_twin || operands.has_where ? block : 0);
  weights_ = arena.take(operands.has_second ? block : 0);
}

GroupTable GroupTables::fold(const GroupTile& tile, int64_t begin, int64_t end,
                             std::atomic<bool>& saw_bad_label) const {
  GroupTable table{totals_, counts_, open_, tile.first_group, tile.groups, tile.pitch()};
  const int64_t cells = tile.cells() + tile.pitch();
  if (counts_ != nullptr) std::memset(counts_, 0, cells * 8);
  const auto join_last_two = [&] {
    table.totals -= array_bytes_;
    method_.totals->join(table.totals - array_bytes_, table.totals, tile.cells());
  };

  const int64_t at_once = method_.adds_floats ? 1 : end - begin;
  for (int64_t segment = begin; segment < end; segment += at_once) {
    fold_segments(tile, segment, segment + at_once, table, saw_bad_label);
    if (settles_in_place_) return table;
    table.totals += array_bytes_;
    for (int64_t carry = segment - begin; (carry & 1) != 0; carry >>= 1) join_last_two();
  }
  while (table.totals > totals_ + array_bytes_) join_last_two();
  table.totals = totals_;
  return table;
}

void GroupTables::fold_segments(const GroupTile& tile, int64_t begin, int64_t end,
                                const GroupTable& table, std::atomic<bool>& saw_bad_label) const {
  const int64_t length = segment_length(problem_.size);
  const int64_t last = (end - 1) * length;
  const auto fold_rows = [&] {
    fold_positions(tile.columns, begin * length, last + std::min(length, problem_.count - last),
                   table, saw_bad_label);
  };
  if (const GroupTallyKernels* tally = method_.tally) {
    tally->open(table);
    for (int round = 0; round < kMostAnchorRounds; ++round) {
      fold_rows();
      if (!tally->settle(problem_.tolerance(), table)) break;
    }
    return;
  }
  const int64_t open_cells = (tile.groups + 1) * method_.open_cells(tile.pitch());
  std::memset(open_, 0, open_cells * 8);
  if (!settles_in_place_)
    fill_elements(table.totals, {tile.cells() + tile.pitch(), {8}}, method_.empty_cell,
                  DType::kUInt64);
  fold_rows();
  if (open_cells > 0) group_kernels().settle(method_.rule, table);
}

void GroupTables::stage(const ResultTile& columns, int64_t first, LabelledRows& rows) const {
  const Operands& operands = problem_.operands;
  const DType loaded = method_.loaded;
  const int64_t size = size_of(loaded);
  const int64_t elements = rows.count * rows.width;
  const auto copy = [&](int tensor, const std::byte* from, DType type, std::byte* to, DType as) {
    const int64_t step = problem_.step()[tensor];
    convert_block({from + columns.start[tensor] + first * step,
                   to,
                   {rows.count, {step, rows.width * size_of(as)}},
                   {rows.width, {columns.axis.stride[tensor], size_of(as)}}},
                  type, as);
  };
  rows.first = staged_;
  rows.stride = rows.width * size;
  if (!method_.reads_x) {
    rows.next = {};
    if (operands.has_where)
      return copy(kWhere, operands.where, DType::kBool, staged_, DType::kUInt64);
    // All rows share one of ones, but a single column must be contiguous.
    if (rows.width > 1) rows.stride = 0;
    return fill_elements(staged_, {rows.width > 1 ? rows.width : rows.count, {size}}, 1, loaded);
  }
  copy(kX, problem_.x, problem_.input, staged_, loaded);
  if (operands.has_twin) {
    copy(kTwin, operands.twin, problem_.input, beside_, loaded);
    absent_kernels(loaded).share_nans(beside_, staged_, elements * size);
  }
  if (operands.has_where) {
    copy(kWhere, operands.where, DType::kBool, beside_, DType::kBool);
    absent_kernels(loaded).fill(
        {{staged_}, {beside_}, 1, elements, loaded, method_.stand_ins, 0, 0}, staged_, 0);
  }
  if (!operands.has_second) return;
  copy(kSecond, operands.second, operands.second_type, weights_, DType::kFloat64);
  rows.weights = reinterpret_cast<const double*>(weights_);
}

void GroupTables::fold_positions(const ResultTile& columns, int64_t begin, int64_t end,
                                 const GroupTable& table, std::atomic<bool>& saw_bad_label) const {
  const int64_t width = columns.axis.extent;
  const int64_t size = size_of(method_.loaded);
  const int64_t row_stride = problem_.step()[kX];
  const int64_t column_stride = columns.axis.stride[kX];
  const Operands& operands = problem_.operands;
  const bool is_direct = method_.reads_x && problem_.input == method_.loaded &&
                         !operands.has_twin && !operands.has_where && !operands.has_second &&
                         (width == 1 ? row_stride : column_stride) == size;
  const int64_t cached_rows =
      std::clamp<int64_t>(kBlockBytes / (width * size) / 8 * 8, 8, kMostBlockRows);
  const int64_t at_once = is_direct ? kMostBlockRows : cached_rows;
  const int64_t rows_ahead = is_direct ? std::max<int64_t>(cached_rows / 4, 8) : cached_rows;
  for (int64_t first = begin; first < end; first += at_once) {
    const int64_t count = std::min(at_once, end - first);
    const std::byte* x = problem_.x + columns.start[kX] + first * row_stride;
    // The last rows that are staged are followed by the next tile's first.
    const uintptr_t ahead =
        is_direct || first + count < problem_.count
            ? static_cast<uintptr_t>(row_stride) * rows_ahead
            : static_cast<uintptr_t>(column_stride) * width - first * row_stride;
    LabelledRows rows{x,
                      count,
                      row_stride,
                      width,
                      read_labels(problem_.labels, first, count, labels_),
                      {reinterpret_cast<uintptr_t>(x) + ahead, row_stride, column_stride}};
    if (!is_direct) stage(columns, first, rows);
    method_.fold_rows(method_.rule, rows, table);
    if (any_is_bad(problem_.labels, rows.labels, count)) saw_bad_label = true;
  }
}

void GroupTables::join(const GroupTile& tile, const GroupTable& earlier,
                       const GroupTable& later) const {
  method_.totals->join(earlier.totals, later.totals, tile.cells());
  if (method_.rule.counts) integer_sum_totals().join(earlier.counts, later.counts, tile.cells());
}

// Null for a cell that only pads its row.
std::byte* GroupTables::result_at(const GroupTile& tile, int64_t cell) const {
  const auto& [start, columns] = tile.columns;
  const int64_t column = cell % tile.pitch();
  if (column >= columns.extent) return nullptr;
  return problem_.outs[0] + start[kOut] + column * columns.stride[kOut] +
         (tile.first_group + cell / tile.pitch()) * problem_.out_stride;
}

void GroupTables::write(const GroupTile& tile, const GroupTable& table, bool overflowed) const {
  const DType output = problem_.type_of(0);
  const int64_t cells = tile.cells();
  const TallyKernels* tally = nullptr;
  std::byte* results = table.totals;
  if (method_.tally != nullptr) {
    tally = &tally_kernels(problem_.tally(), DType::kFloat64, DType::kFloat64);
    results = open_;
    tally->finish(table.totals, cells, problem_.statistic(), problem_.ddof, results);
  } else {
    if (counts_ != nullptr) group_kernels().divide(results, table.counts, cells);
    // A bool is among the keys as 0 or 1, and a narrower integer is the low bytes of its total.
    method_.totals->finish(method_.rule.key, 1, results, cells);
  }
  convert_block({results,
                 result_at(tile, 0),
                 {tile.groups, {tile.pitch() * 8, problem_.out_stride}},
                 {tile.columns.axis.extent, {8, tile.columns.axis.stride[kOut]}}},
                is_float(output) ? method_.total : output, output);
  if (!problem_.may_need_second_try()) return;

  const Tolerance tolerance = tolerance_after(problem_, overflowed);
  const auto next_doubt = [&](int64_t cell) {
    if (tally != nullptr) return tally->find_doubt(table.totals, cell, cells, tolerance);
    while (overflowed && cell < cells && std::isfinite(load<double>(results + 8 * cell))) ++cell;
    return overflowed ? cell : cells;
  };
  bool has_marks = false;
  for (int64_t cell = next_doubt(0); cell < cells; cell = next_doubt(cell + 1)) {
    if (std::byte* result = result_at(tile, cell)) {
      store_bits(result, output, doubt_mark(output));
      has_marks = true;
    }
  }
  if (has_marks) try_marked_groups_again(problem_, tile, {open_, open_ + open_bytes_});
}

}  // namespace strida::cpu
