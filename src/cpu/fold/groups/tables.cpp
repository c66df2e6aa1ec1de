#include "cpu/fold/groups/tables.hpp"

#include <cstring>

#include "cpu/copy/copy.hpp"
#include "cpu/fold/method.hpp"
#include "cpu/fold/tuning.hpp"

namespace strida::cpu {
namespace {

using namespace tuning::groups;
using enum GroupReduceProblem::Tensor;

int64_t block_bytes(int64_t length, int64_t width) {
  return std::min(std::min(length, kMostBlockRows) * width * 8,
                  std::max(kBlockBytes, 8 * width * 8));
}

}  // namespace

GroupMethod::GroupMethod(const GroupReduceProblem& problem)
    : rule{problem.skipna, problem.mean, false, {}} {
  const GroupKernels& kernels = group_kernels();
  const DType input = problem.input;
  const DType as_float = float_accumulator(input, input);
  loaded = total = size_of(input) == 8 && is_integer(input) ? input : DType::kUInt64;
  if (is_extreme(problem.fold)) {
    totals = &extreme_totals(DType::kInt64);
    if (is_float(input)) {
      loaded = as_float;
      total = DType::kFloat64;
      fold_rows = kernels.pick_floats[loaded == total ? 1 : 0];
      rule.key = problem.skipna ? extreme_key_skipping_nan(problem.fold, total)
                                : MaskedExtreme(problem.fold, total).key;
    } else {
      fold_rows = kernels.pick_integers;
      rule.key =
          extreme_key(problem.fold, is_signed_integer(input) ? DType::kInt64 : DType::kUInt64);
      empty_cell = rule.key.encode<uint64_t>(load_integer(&problem.empty, input));
    }
    empty_cell ^= sign_bit(DType::kInt64);
  } else if (is_float(problem.output)) {
    loaded = problem.accumulator;
    total = DType::kFloat64;
    totals = &float_sum_totals(total);
    adds_floats = true;
    rule.compensates = loaded == total;
    fold_rows =
        (problem.mean ? kernels.add_and_count : kernels.add_floats)[loaded == total ? 1 : 0];
  } else if (is_float(input)) {
    loaded = as_float;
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
      array_bytes_(capacity.bytes()),
      settles_in_place_(method.adds_floats && capacity.width == 1 && capacity.segments == 1),
      open_(arena.take(capacity.groups + 1 + kSlack / 8,
                       8 * std::max(method.open_cells(1),
                                    method.open_cells(GroupTile::pitch_for(capacity.width))))),
      totals_(settles_in_place_
                  ? open_
                  : arena.take(array_bytes_, method.adds_floats
                                                 ? std::bit_width<uint64_t>(capacity.segments)
                                                 : 1)),
      counts_(problem.mean && !settles_in_place_ ? arena.take(array_bytes_) : nullptr),
      labels_(arena.take<int64_t>(std::min(problem.length, kMostBlockRows))),
      staged_(arena.take(block_bytes(problem.length, capacity.width) + kSlack)),
      twins_(arena.take(problem.has_twin ? block_bytes(problem.length, capacity.width) + kSlack
                                         : 0)) {}

GroupTable GroupTables::fold(const GroupTile& tile, int64_t begin, int64_t end,
                             std::atomic<bool>* saw_bad_label) const {
  GroupTable table{totals_, counts_, open_, tile.first_group, tile.groups, tile.pitch()};
  const int64_t cells = tile.cells() + tile.pitch();
  if (counts_ != nullptr) std::memset(counts_, 0, cells * 8);
  const int64_t open_cells = (tile.groups + 1) * method_.open_cells(tile.pitch());
  const auto join_last_two = [&] {
    table.totals -= array_bytes_;
    method_.totals->join(table.totals - array_bytes_, table.totals, cells);
  };

  const int64_t length = segment_length(problem_.size);
  const int64_t at_once = method_.adds_floats ? 1 : end - begin;
  for (int64_t segment = begin; segment < end; segment += at_once) {
    std::memset(open_, 0, open_cells * 8);
    if (!settles_in_place_)
      fill_elements(table.totals, {cells, {8}}, method_.empty_cell, DType::kUInt64);
    const int64_t first = segment * length;
    const int64_t last = (segment + at_once - 1) * length;
    fold_positions(tile.columns, first, last + std::min(length, problem_.length - last), table,
                   saw_bad_label);
    if (open_cells > 0) group_kernels().settle(method_.rule, table);
    if (settles_in_place_) return table;
    table.totals += array_bytes_;
    for (int64_t carry = segment - begin; (carry & 1) != 0; carry >>= 1) join_last_two();
  }
  while (table.totals > totals_ + array_bytes_) join_last_two();
  table.totals = totals_;
  return table;
}

const int64_t* GroupTables::labels_of(int64_t first, int64_t count) const {
  const std::byte* labels = problem_.labels + first * problem_.label_stride;
  const DType type = problem_.label_type;
  if (size_of(type) == 8 && problem_.label_stride == 8)
    return reinterpret_cast<const int64_t*>(labels);
  convert_block(
      {labels, reinterpret_cast<std::byte*>(labels_), {1, {}}, {count, {problem_.label_stride, 8}}},
      type, size_of(type) == 8 ? type : DType::kUInt64);
  return labels_;
}

bool GroupTables::any_is_bad(const int64_t* labels, int64_t count) const {
  return group_kernels().has_bad_label(labels, count, problem_.size,
                                       is_signed_integer(problem_.label_type));
}

bool GroupTables::has_bad_label(int64_t begin, int64_t end) const {
  for (int64_t first = begin; first < end; first += kMostBlockRows) {
    const int64_t count = std::min(kMostBlockRows, end - first);
    if (any_is_bad(labels_of(first, count), count)) return true;
  }
  return false;
}

void GroupTables::stage(const Tile<3>& columns, int64_t first, LabelledRows& rows) const {
  const int64_t size = size_of(method_.loaded);
  rows.first = staged_;
  rows.stride = rows.width * size;
  if (!method_.reads_x) {
    // All rows share one of ones, but a single column must be contiguous.
    if (rows.width > 1) rows.stride = 0;
    rows.next = {};
    const int64_t ones = rows.width > 1 ? rows.width : rows.count;
    return fill_elements(staged_, {ones, {size}}, 1, method_.loaded);
  }
  const auto copy = [&](const std::byte* from, int tensor, std::byte* to) {
    convert_block({from + columns.start[tensor] + first * problem_.x_stride,
                   to,
                   {rows.count, {problem_.x_stride, rows.stride}},
                   {rows.width, {columns.axis.stride[tensor], size}}},
                  problem_.input, method_.loaded);
  };
  copy(problem_.x, kX, staged_);
  if (!problem_.has_twin) return;
  copy(problem_.twin, kTwin, twins_);
  absent_kernels(method_.loaded).share_nans(twins_, staged_, rows.count * rows.stride);
}

void GroupTables::fold_positions(const Tile<3>& columns, int64_t begin, int64_t end,
                                 const GroupTable& table, std::atomic<bool>* saw_bad_label) const {
  const int64_t width = columns.axis.extent;
  const int64_t size = size_of(method_.loaded);
  const int64_t row_stride = problem_.x_stride;
  const int64_t column_stride = columns.axis.stride[kX];
  const bool is_direct = method_.reads_x && problem_.input == method_.loaded &&
                         !problem_.has_twin && (width == 1 ? row_stride : column_stride) == size;
  const int64_t cached_rows =
      std::clamp<int64_t>(kBlockBytes / (width * size) / 8 * 8, 8, kMostBlockRows);
  const int64_t at_once = is_direct ? kMostBlockRows : cached_rows;
  const int64_t rows_ahead = is_direct ? std::max<int64_t>(cached_rows / 4, 8) : cached_rows;
  for (int64_t first = begin; first < end; first += at_once) {
    const int64_t count = std::min(at_once, end - first);
    const std::byte* x = problem_.x + columns.start[kX] + first * row_stride;
    // The last rows that are staged are followed by the next tile's first.
    const uintptr_t ahead =
        is_direct || first + count < problem_.length
            ? static_cast<uintptr_t>(row_stride) * rows_ahead
            : static_cast<uintptr_t>(column_stride) * width - first * row_stride;
    LabelledRows rows{x,
                      count,
                      row_stride,
                      width,
                      labels_of(first, count),
                      {reinterpret_cast<uintptr_t>(x) + ahead, row_stride, column_stride}};
    if (!is_direct) stage(columns, first, rows);
    method_.fold_rows(method_.rule, rows, table);
    if (saw_bad_label != nullptr && any_is_bad(rows.labels, count)) *saw_bad_label = true;
  }
}

void GroupTables::join(const GroupTile& tile, const GroupTable& earlier,
                       const GroupTable& later) const {
  method_.totals->join(earlier.totals, later.totals, tile.cells());
  if (problem_.mean) integer_sum_totals().join(earlier.counts, later.counts, tile.cells());
}

void GroupTables::write(const GroupTile& tile, const GroupTable& table) const {
  if (counts_ != nullptr) group_kernels().divide(table.totals, table.counts, tile.cells());
  // A bool is among the keys as 0 or 1, and a narrower integer is the low bytes of its total.
  method_.totals->finish(method_.rule.key, 1, table.totals, tile.cells());
  const DType output = problem_.output;
  const auto& [start, columns] = tile.columns;
  convert_block({table.totals,
                 problem_.out + start[kOut] + tile.first_group * problem_.out_stride,
                 {tile.groups, {tile.pitch() * 8, problem_.out_stride}},
                 {columns.extent, {8, columns.stride[kOut]}}},
                is_float(output) ? method_.total : output, output);
}

}  // namespace strida::cpu
