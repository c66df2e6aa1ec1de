#include "cpu/quantile/slices.hpp"

#include <algorithm>
#include <cstring>

#include "cpu/quantile/tuning.hpp"
#include "cpu/runtime/with_bits.hpp"

namespace strida::cpu {

using enum QuantileProblem::Tensor;

namespace {

// An odd number of cache lines, so that the rows do not compete for the same places in a cache.
int64_t staged_pitch(int64_t bytes) { return round_up(bytes, kCacheLine) | kCacheLine; }

// A number below `end` that follows no pattern in `place`.
int64_t jitter(int64_t place, int64_t end) {
  uint64_t bits = (static_cast<uint64_t>(place) + 1) * 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 32) * 0xd6e8feb86659fd93;
  return static_cast<int64_t>((bits >> 32) * std::min<uint64_t>(end, UINT32_MAX) >> 32);
}

}  // namespace

double quantile_work(const QuantileProblem& problem) {
  using namespace tuning::quantile;
  return static_cast<double>(problem.slices.count()) *
         (kWorkPerElement * static_cast<double>(problem.length) +
          kWorkPerResult * static_cast<double>(problem.q_count));
}

// The inner loop follows the source. Along a column, it fetches the same rows of the next.
void copy_listed_rows(const Block& block, const int64_t* listed, DType type) {
  constexpr int kFrom = Block::kFrom;
  constexpr int kTo = Block::kTo;
  with_bits(type, [&]<class Bits>(Bits) {
    const Axis<2> rows = block.rows;
    const Axis<2> columns = block.columns;
    if (memory_rank(columns.stride[kFrom]) > memory_rank(rows.stride[kFrom])) {
      constexpr int64_t kRun = tuning::quantile::kListedRun;
      const bool is_dense = rows.stride[kFrom] == sizeof(Bits) && rows.stride[kTo] == sizeof(Bits);
      for (int64_t column = 0; column < columns.extent; ++column) {
        const std::byte* from = block.from + column * columns.stride[kFrom];
        std::byte* to = block.to + column * columns.stride[kTo];
        for (int64_t row = 0; row < rows.extent;) {
          const int64_t end = std::min(row + kRun, rows.extent);
          if (is_dense && listed[end - 1] - listed[row] == kRun - 1 && end - row == kRun) {
            const std::byte* run = from + listed[row] * sizeof(Bits);
            fetch_soon(run, columns.stride[kFrom]);
            std::memcpy(to + row * sizeof(Bits), run, kRun * sizeof(Bits));
            row = end;
          }
#pragma GCC unroll 4
          for (; row < end; ++row) {
            const std::byte* element = from + listed[row] * rows.stride[kFrom];
            fetch_soon(element, columns.stride[kFrom]);
            store(to + row * rows.stride[kTo], load<Bits>(element));
          }
        }
      }
      return;
    }
    for (int64_t row = 0; row < rows.extent; ++row) {
      const int64_t later = std::min(row + tuning::quantile::kListedRowLead, rows.extent - 1);
      const std::byte* ahead = block.from + listed[later] * rows.stride[kFrom];
      fetch_soon(ahead, 0);
      fetch_soon(ahead, (columns.extent - 1) * columns.stride[kFrom]);
      const std::byte* from = block.from + listed[row] * rows.stride[kFrom];
      std::byte* to = block.to + row * rows.stride[kTo];
#pragma GCC unroll 4
      for (int64_t column = 0; column < columns.extent; ++column)
        store(to + column * columns.stride[kTo], load<Bits>(from + column * columns.stride[kFrom]));
    }
  });
}

SliceReader::Staging::Staging(Arena& arena, const QuantileProblem& problem, int64_t width,
                              int64_t count)
    : x(arena.take(staged_pitch(count * size_of(problem.input)), width)),
      where(arena.take(problem.has_where ? staged_pitch(count) : 0, width)) {}

SliceReader::SliceReader(const QuantileProblem& problem, Order order)
    : problem_(problem),
      elements_(order == Order::kByPosition ? problem.by_position : problem.by_address),
      start_(order == Order::kByPosition ? Offsets<2>{} : problem.lowest_address) {}

// Members ascend, so those of a stretch are neighbours if its ends are near enough.
bool SliceReader::is_scattered(int64_t first, int64_t count) const {
  return position_of(first + count - 1) - position_of(first) != count - 1;
}

SliceReader::Source SliceReader::source(int tensor, const Offsets<3>& slice) const {
  return {(tensor == kX ? problem_.x : problem_.where) + slice[tensor] + start_[tensor],
          tensor == kX ? problem_.input : DType::kBool, tensor};
}

// The stretch is cut into boxes of slices, lines and elements. Each is copied as rectangles of its
// two longest sides.
void SliceReader::stage(const Source& from, Axis<2> slices, int64_t first, int64_t count,
                        std::byte* to, int64_t to_step) const {
  const Axis<2>& line = elements_.inner();
  if (is_scattered(first, count)) {
    return copy_listed_rows({from.first, to, {count, {line.stride[from.tensor], to_step}}, slices},
                            problem_.members + first, from.type);
  }
  first = position_of(first);
  for (const int64_t end = first + count; first < end;) {
    const int64_t within = elements_.rank == 1 ? first : first % line.extent;
    Axis<2> box[3] = {
        slices,
        {1, {}},
        {std::min(line.extent - within, end - first), {line.stride[from.tensor], to_step}}};
    if (box[2].extent == line.extent && elements_.rank > 1) {
      const Axis<2>& lines = elements_[elements_.rank - 2];
      box[1] = {
          std::min((end - first) / line.extent, lines.extent - first / line.extent % lines.extent),
          {lines.stride[from.tensor], line.extent * to_step}};
    }
    const int64_t done = box[1].extent * box[2].extent;
    const std::byte* start = from.first + elements_.offsets(first)[from.tensor];
    sort_descending(box, 3, [](const Axis<2>& side) { return side.extent; });
    for (int64_t layer = 0; layer < box[2].extent; ++layer) {
      copy_block({start + layer * box[2].stride[Block::kFrom],
                  to + layer * box[2].stride[Block::kTo], box[1], box[0]},
                 from.type);
    }
    first += done;
    to += done * to_step;
  }
}

SliceReader::Rows SliceReader::rows_along(int tensor, const Tile<3>& tile, int64_t first,
                                          int64_t count, std::byte* staged) const {
  const Source from = source(tensor, tile.start);
  const int64_t size = size_of(from.type);
  const int64_t apart = tile.axis.stride[tensor];
  const Axis<2>& line = elements_.inner();
  if (line.stride[tensor] == size && !is_scattered(first, count) &&
      (elements_.rank == 1 || first % line.extent + count <= line.extent)) {
    return {from.first + elements_.offsets(position_of(first))[tensor], apart};
  }
  const int64_t pitch = apart == 0 ? 0 : staged_pitch(count * size);
  stage(from, {apart == 0 ? 1 : tile.axis.extent, {apart, pitch}}, first, count, staged, size);
  return {staged, pitch};
}

SliceReader::Rows SliceReader::rows_across(int tensor, const Tile<3>& tile, int64_t first,
                                           int64_t count, std::byte* staged) const {
  const Source from = source(tensor, tile.start);
  const int64_t size = size_of(from.type);
  const int64_t apart = tile.axis.stride[tensor];
  const int64_t step = elements_.inner().stride[tensor];
  if (apart == size && elements_.rank == 1) {
    if (!is_scattered(first, count)) return {from.first + position_of(first) * step, step};
    return {from.first, step, problem_.members + first};
  }
  const int64_t pitch = tile.axis.extent * size;
  stage(from, {tile.axis.extent, {apart, size}}, first, count, staged, pitch);
  return {staged, pitch};
}

MaskedRows SliceReader::along(const Tile<3>& tile, int64_t first, int64_t count,
                              const Staging& staging) const {
  const Rows x = rows_along(kX, tile, first, count, staging.x);
  const Rows where =
      problem_.has_where ? rows_along(kWhere, tile, first, count, staging.where) : Rows{};
  return {x.first, where.first, x.pitch, where.pitch};
}

MaskedRows SliceReader::across(const Tile<3>& tile, int64_t first, int64_t count,
                               const Staging& staging) const {
  const Rows x = rows_across(kX, tile, first, count, staging.x);
  const Rows where =
      problem_.has_where ? rows_across(kWhere, tile, first, count, staging.where) : Rows{};
  return {x.first, where.first, x.pitch, where.pitch, x.listed, where.listed};
}

MaskedRows SliceReader::sample(const Offsets<3>& slice, int64_t first, int64_t step, int64_t count,
                               const Staging& staging) const {
  // The addresses of a batch come first, so that its loads are in flight together.
  constexpr int64_t kBatch = 64;
  const Source x = source(kX, slice);
  for (int64_t done = 0; done < count; done += kBatch) {
    const int64_t batch = std::min(kBatch, count - done);
    Offsets<2> at[kBatch];
    for (int64_t i = 0; i < batch; ++i) {
      const int64_t start = first + (done + i) * step;
      at[i] = elements_.offsets(position_of(start + jitter(start, step)));
      __builtin_prefetch(x.first + at[i][kX]);
    }
    for (int64_t i = 0; i < batch; ++i) {
      store_bits(staging.x + (done + i) * size_of(x.type), x.type,
                 load_bits(x.first + at[i][kX], x.type));
      if (problem_.has_where) staging.where[done + i] = source(kWhere, slice).first[at[i][kWhere]];
    }
  }
  return {staging.x, problem_.has_where ? staging.where : nullptr, 0, 0};
}

void SortedQuantiles::sort() const {
  for (int64_t index = 0; index < problem_.q_count; ++index)
    entries_[index] = {problem_.q_at(index), index};
  std::sort(entries_, entries_ + problem_.q_count,
            [](const Entry& a, const Entry& b) { return a.q < b.q; });
}

int64_t SortedQuantiles::list_ranks(int64_t count, int64_t* ranks) const {
  int64_t listed = 0;
  if (count < 1) return listed;
  for (const Entry& entry : *this) {
    const Ranks own = Ranks::of(problem_.method, entry.q, count);
    for (const int64_t rank : {own.lower, own.upper()}) {
      if (listed == 0 || rank > ranks[listed - 1]) ranks[listed++] = rank;
    }
  }
  return listed;
}

void SortedQuantiles::write(const QuantileKey& key, int64_t count, const int64_t* ranks,
                            const uint64_t* keys, std::byte* out) const {
  const DType type = problem_.result.dtype;
  if (count < 1)
    return fill_elements(out, {problem_.q_count, {problem_.q_stride}}, no_quantile(type), type);
  int64_t place = 0;
  for (const Entry& entry : *this) {
    const Ranks own = Ranks::of(problem_.method, entry.q, count);
    while (ranks[place] < own.lower) ++place;
    store_bits(out + entry.index * problem_.q_stride, type,
               quantile_between(key, keys[place], keys[place + own.upper() - own.lower],
                                own.fraction, type));
  }
}

}  // namespace strida::cpu
