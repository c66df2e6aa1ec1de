#include "cpu/topk/batches.hpp"

#include <cstring>

#include "cpu/copy/copy.hpp"
#include "cpu/topk/tuning.hpp"

namespace strida::cpu {

using namespace tuning::topk;
using enum SelectTask::Tensor;

double BatchedSelection::work(const SelectTask& task) {
  const double per_element = SelectCapacity::uses_groups(task.line.extent, task.k)
                                 ? static_cast<double>(size_of(task.ranking.dtype))
                                 : kWorkPerRanked;
  return static_cast<double>(task.rows.count()) *
         (static_cast<double>(task.line.extent) * per_element +
          kWorkPerWinner * static_cast<double>(task.k));
}

BatchedSelection::BatchedSelection(const SelectTask& task, const Team& team)
    : task_(task),
      team_(team),
      dtype_(task.ranking.dtype),
      rows_(task.rows.count()),
      line_(task.line),
      capacity_(dtype_, rows_, line_, task.k, task.selection),
      pieces_(pieces()) {}

BatchedSelection::Worker::Worker(const BatchedSelection& engine, Arena& arena)
    : selector(arena, engine.task_.ranking, engine.capacity_),
      list(arena.take(Shortlist::bytes(engine.dtype_, engine.capacity_.rows,
                                       engine.may_take_batches() ? 2 * engine.task_.k : 0))),
      padded(arena.take(engine.pads_rows() ? kPaddedBytes + kSlack : 0)) {}

void BatchedSelection::slice(Arena& arena) {
  if (pieces_ > 1)
    piece_lists_ = arena.take(Shortlist::bytes(dtype_, 1, 2 * task_.k) * pieces_, rows_);
}

void BatchedSelection::run() {
  const int axis = axis_to_tile(task_.rows, ceil_div(kLeastTileElements, line_.extent));
  const Axis<4>& all_rows = task_.rows[axis];
  shape_ = capacity_.batch_shape({all_rows.extent, {all_rows.stride[kX]}}, line_);
  if (task_.lengths) {
    shape_ = capacity_.batch_shape({1, {}}, line_);
    if (pads_rows())
      shape_.rows = std::min(capacity_.rows, kPaddedBytes / size_of(dtype_) / line_.extent);
  }
  readable_end_ = task_.end_of_input();
  const int64_t tasks = ceil_div(team_.workers() * all_rows.extent, pieces_ * rows_);
  const int64_t width =
      std::min(shape_.rows, round_up(ceil_div(all_rows.extent, tasks), shape_.rows > 16 ? 16 : 1));
  const Tiles<4> tiles(task_.rows, axis, width);
  if (pieces_ > 1) return run_in_pieces(tiles);
  team_.for_ranges(tiles.count(), [&](int64_t begin, int64_t end, int number) {
    Arena arena = team_.worker_arena(number);
    const Worker worker(*this, arena);
    for (int64_t tile = begin; tile < end; ++tile) select_whole(worker, tiles[tile]);
  });
}

// A row that is not longer than both 4k and a few cache lines is always a single batch.
bool BatchedSelection::may_take_batches() const {
  return line_.extent > std::max<int64_t>(4 * task_.k, 1024);
}

bool BatchedSelection::pads_rows() const {
  return task_.lengths && line_.extent <= kLongestPadded && rows_ >= 8;
}

int64_t BatchedSelection::pieces() const {
  // Neighbouring columns make a single batch, so they count as few rows.
  const int64_t size = size_of(dtype_);
  const int64_t together = line_.stride[0] == size ? 1 : std::min(capacity_.rows, 1024 / size);
  const int64_t batches = ceil_div(rows_, together);
  if (!may_take_batches() || team_.workers() == 1 || batches >= 4 * team_.workers()) return 1;
  const int64_t per_k = line_.extent / task_.k;
  const bool is_mostly_ranking =
      capacity_.groups && per_k * size < kPieceLengthPerK && line_.extent * size < 1 << 20;
  if (is_mostly_ranking) return 1;
  // Each piece keeps a list, so their number must not grow as the square of the workers.
  const int64_t needed = std::min<int64_t>({batches % team_.workers() == 0 ? 1 : team_.workers(),
                                            ceil_div(8 * team_.workers(), batches), per_k / 2});
  const int64_t wanted = std::min(team_.balanced_tasks() / batches, per_k / kPieceLengthPerK);
  return std::max<int64_t>({needed, wanted / team_.workers() * team_.workers(), 1});
}

RowBatch BatchedSelection::batch(const Tile<4>& tile, int64_t begin, int64_t end) const {
  return {task_.x + tile.start[kX] + begin * line_.stride[0],
          {tile.axis.extent, {tile.axis.stride[kX]}},
          {end - begin, line_.stride},
          readable_end_};
}

Destination BatchedSelection::destination(const Tile<4>& tile) const {
  return task_.destination(tile.start, tile.axis.stride);
}

void BatchedSelection::add_stretch(const Worker& worker, Shortlist& list, const Tile<4>& tile,
                                   int64_t begin, int64_t end) const {
  if (begin >= end) return;
  const int64_t step = ceil_div(end - begin, ceil_div(end - begin, shape_.length));
  for (; begin < end; begin += std::min(step, end - begin)) {
    cut_to_k(worker, list);
    list.append(worker.selector, batch(tile, begin, begin + std::min(step, end - begin)), task_.k,
                begin);
  }
}

void BatchedSelection::cut_to_k(const Worker& worker, Shortlist& list) const {
  if (list.count > task_.k) list.keep(list.best(worker.selector, task_.k, Selection::kUnsorted));
}

// The padding ranks last, and comes after any element that ties with it.
void BatchedSelection::select_padded(const Worker& worker, const Tile<4>& tile) const {
  const int64_t size = size_of(dtype_);
  const int64_t count = tile.axis.extent;
  const int64_t length = line_.extent;
  const uint64_t last = is_float(dtype_) && !task_.ranking.largest
                            ? canonical_nan_bits(dtype_)
                            : worst_bits(dtype_, task_.ranking.largest);
  const uint64_t padding = size == 8 ? last : UINT64_MAX / (2 * sign_bit(dtype_) - 1) * last;
  copy_block({task_.x + tile.start[kX],
              worker.padded,
              {count, {tile.axis.stride[kX], length * size}},
              {length, {line_.stride[0], size}}},
             dtype_);

  for (int64_t row = 0; row < count; ++row) {
    std::byte* first = worker.padded + (row * length + task_.competing_length(tile.at(row))) * size;
    std::byte* end = worker.padded + (row + 1) * length * size;
    for (; end - first >= 8; first += 8) std::memcpy(first, &padding, 8);
    for (; first < end; first += size) store_bits(first, dtype_, last);
  }
  const RowBatch rows{worker.padded,
                      {count, {length * size}},
                      {length, {size}},
                      worker.padded + kPaddedBytes + kSlack};
  write_winners(rows, worker.selector.select(rows, task_.k, task_.selection), dtype_, {},
                destination(tile));
  for (int64_t row = 0; row < count; ++row) {
    const int64_t filled = task_.competing_length(tile.at(row));
    if (filled < task_.k) task_.pad_row(tile.at(row), filled);
  }
}

void BatchedSelection::select_whole(const Worker& worker, const Tile<4>& tile) const {
  if (pads_rows()) return select_padded(worker, tile);
  const int64_t length = task_.competing_length(tile.start);
  const int64_t k = std::min(task_.k, length);
  if (length > shape_.length) {
    Shortlist list(worker.list, dtype_, tile.axis.extent, 2 * task_.k);
    add_stretch(worker, list, tile, 0, length);
    list.write(list.best(worker.selector, k, task_.selection), destination(tile));
  } else if (length > 0) {
    const RowBatch rows = batch(tile, 0, length);
    write_winners(rows, worker.selector.select(rows, k, task_.selection), dtype_, {},
                  destination(tile));
  }
  if (k < task_.k) task_.pad_row(tile.start, k);
}

void BatchedSelection::run_in_pieces(const Tiles<4>& tiles) const {
  const int64_t k = task_.k;
  const int64_t step = round_up(ceil_div(line_.extent, pieces_), kCacheLine);
  const auto piece_list = [&](int64_t number, int64_t rows, int64_t piece, int64_t count) {
    const int64_t place = tiles.elements_before(number) * pieces_ + piece * rows;
    return Shortlist(piece_lists_ + place * Shortlist::bytes(dtype_, 1, 2 * k), dtype_, rows, 2 * k,
                     count);
  };
  const auto piece_end = [&](const Tile<4>& tile, int64_t piece) {
    return std::min((piece + 1) * step, task_.competing_length(tile.start));
  };
  team_.for_each(tiles.count() * pieces_, [&](int64_t item, int number) {
    Arena arena = team_.worker_arena(number);
    const Tile<4> tile = tiles[item / pieces_];
    const int64_t piece = item % pieces_;
    Shortlist list = piece_list(item / pieces_, tile.axis.extent, piece, 0);
    const Worker worker(*this, arena);
    add_stretch(worker, list, tile, piece * step, piece_end(tile, piece));
    cut_to_k(worker, list);
  });
  team_.for_each(tiles.count(), [&](int64_t item, int number) {
    Arena arena = team_.worker_arena(number);
    const Worker worker(*this, arena);
    const Tile<4> tile = tiles[item];
    const auto filled = [&](int64_t piece) {
      return piece_list(item, tile.axis.extent, piece,
                        std::clamp<int64_t>(piece_end(tile, piece) - piece * step, 0, k));
    };
    Shortlist list = filled(0);
    for (int64_t piece = 1; piece < pieces_; ++piece) {
      cut_to_k(worker, list);
      list.append(filled(piece));
    }
    if (list.count > 0)
      list.write(list.best(worker.selector, k, task_.selection), destination(tile));
    if (list.count < k) task_.pad_row(tile.start, list.count);
  });
}

}  // namespace strida::cpu
