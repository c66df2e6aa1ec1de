#include "cpu/topk/selector.hpp"

#include <bit>

#include "cpu/copy/copy.hpp"
#include "cpu/runtime/tuning.hpp"
#include "cpu/topk/tuning.hpp"

namespace strida::cpu {
namespace {

using namespace tuning::topk;

// Ranking costs several times as much per element as a maximum does. So a long row is cut into
// groups; the k best elements lie in the k groups with the best maxima.
bool gains_from_groups(int64_t length, int64_t k) {
  return length >= kLeastGroupedLength && length / k >= 4 * kLeastGroup;
}

// Whether rows that could be taken across are worth a transposition for it.
bool is_short(Axis<1> rows, int64_t length, int64_t k) {
  if (rows.extent < kLeastRowsAcross) return false;
  if (k > SelectKernels::kMostAcross) return true;
  const auto places = static_cast<int64_t>(std::bit_ceil<uint64_t>(k));
  return length <= (k == 1 ? kLongestTransposedForOne : kLongestTransposedTimesK / places);
}

// The exact reverse, in which NaN is lowest.
ExtremeKey reversed(ExtremeKey key) {
  key.flip = ~key.flip;
  key.rotation = -key.rotation;
  return key;
}

}  // namespace

Ranking Ranking::for_selection(DType dtype, bool largest) {
  const ExtremeKey highest = ExtremeKey::of(dtype, true);
  return {dtype, largest, RankKey::for_selection(dtype, largest),
          largest ? highest : reversed(highest)};
}

Ranking Ranking::with_nan_last(DType dtype, bool largest) {
  if (!largest || !is_float(dtype)) return for_selection(dtype, largest);
  RankKey key = RankKey::for_selection(dtype, false);
  key.negate = sign_bit(dtype);
  return {dtype, largest, key, reversed(ExtremeKey::of(dtype, false))};
}

Ranking Ranking::for_position(DType dtype, bool largest) {
  return {dtype, largest, RankKey::for_position(dtype, largest), ExtremeKey::of(dtype, largest)};
}

uint64_t Ranking::key_of(const std::byte* element) const {
  return with_bits(dtype,
                   [&]<class Bits>(Bits) -> uint64_t { return key.encode(load<Bits>(element)); });
}

bool SelectCapacity::uses_groups(int64_t length, int64_t k) {
  return gains_from_groups(length, k) && k <= kMostK / kLeastGroup;
}

SelectCapacity::SelectCapacity(DType dtype, int64_t all_rows, Axis<1> line, int64_t k,
                               Selection selection)
    : dtype(dtype),
      k(k),
      rows(std::clamp<int64_t>(kWinnersInBatch / k, 1, std::min(all_rows, kMostRowsInBatch))),
      groups(uses_groups(line.extent, k)),
      across(k <= SelectKernels::kMostAcross ||
             (selection == Selection::kKthValue && line.extent <= kLongestSortedAcross)) {
  const int64_t for_groups =
      std::max(std::clamp(256 * k, kLeastScores / 4, kLeastScores), kLeastGroup * k);
  scores = std::min(line.extent, groups ? for_groups : std::max(kLeastScores, 4 * k));
  const int64_t size = size_of(dtype);
  const double bytes =
      static_cast<double>(all_rows) * static_cast<double>(line.extent) * static_cast<double>(size);
  if (bytes > tuning::memory::kCachedBytes) source = Source::kMemory;
  const int64_t everything = std::min(line.extent, kStagedBytes) * rows * size;
  staged_bytes = line.stride[0] == size ? std::min(everything, 2 * kShortRowsBytes)
                                        : std::max(std::min(everything, kStagedBytes),
                                                   std::min(line.extent, 4 * k) * size);
}

SelectCapacity::Shape SelectCapacity::batch_shape(Axis<1> all_rows, Axis<1> line) const {
  const int64_t size = size_of(dtype);
  const int64_t most_rows = std::min(rows, all_rows.extent);
  const auto rows_in = [&](int64_t bytes, int64_t length) {
    const int64_t count = std::clamp<int64_t>(bytes / size / length, 1, most_rows);
    return count > 16 && count < all_rows.extent ? count / 16 * 16 : count;
  };
  if (across && line.stride[0] != size && all_rows.stride[0] == size &&
      all_rows.extent >= kLeastRowsAcross) {
    return {most_rows, std::min<int64_t>(line.extent, INT32_MAX)};
  }
  if (across && is_short(all_rows, line.extent, k)) {
    return {rows_in(std::max(kShortRowsBytes, 16 * size * line.extent), line.extent), line.extent};
  }
  const int64_t group = std::min<int64_t>(std::bit_floor<uint64_t>(scores / k), kMostGroup);
  const int64_t longest = std::min(line.extent, groups ? scores * group : scores);
  if (line.stride[0] == size) return {rows_in(4 * kShortRowsBytes, longest), longest};

  // Rows that share cache lines are gathered together.
  const uint64_t row_distance = memory_rank(all_rows.stride[0]);
  const int64_t sharing = row_distance < std::min<uint64_t>(memory_rank(line.stride[0]), kCacheLine)
                              ? 2 * kCacheLine / static_cast<int64_t>(row_distance + 1)
                              : 1;
  const int64_t count = std::min(std::max(sharing, rows_in(kShortRowsBytes, line.extent)),
                                 rows_in(staged_bytes, std::min(line.extent, 4 * k)));
  return {count, std::min(longest, staged_bytes / size / count)};
}

Selector::Selector(Arena& arena, const Ranking& ranking, const SelectCapacity& capacity)
    : ranking_(ranking),
      capacity_(capacity),
      kernels_(select_kernels(ranking.dtype)),
      size_(size_of(ranking.dtype)) {
  const int64_t k = capacity.k;
  const bool across = k <= SelectKernels::kMostAcross;
  kernel_scratch_ = arena.take(
      std::max(SelectKernels::along_scratch(ranking.dtype, capacity.scores),
               across ? SelectKernels::across_scratch(ranking.dtype, capacity.rows, k) : 0));
  staged_ = arena.take(capacity.staged_bytes + capacity.staged_bytes / 1024 * kCacheLine + kSlack);
  maxima_ = arena.take(capacity.groups ? capacity.scores * size_ + kSlack : 0);
  best_groups_ = arena.take<uint32_t>(capacity.groups ? 2 * k : 0);
  positions_ = arena.take<uint32_t>(
      k * (across ? round_up(capacity.rows, SelectKernels::kPadding) : capacity.rows) + kSlack);
}

Winners Selector::select(const RowBatch& batch, int64_t k, Selection selection) const {
  const Wanted wanted{ranking_.key, k, selection};
  const auto [count, stride] = batch.rows;
  const auto [length, step] = batch.line;
  const bool across = capacity_.across;
  const bool fits_staging = count * length <= capacity_.staged_bytes / size_;
  const bool contiguous = step[0] == size_ || length == 1;
  if (across && !contiguous && stride[0] == size_ && (count >= kLeastRowsAcross || !fits_staging)) {
    return select_across(wanted, {batch.first, length, step[0], count});
  }
  if (across && fits_staging && is_short(batch.rows, length, k)) {
    copy_block(
        {batch.first, staged_, {length, {step[0], count * size_}}, {count, {stride[0], size_}}},
        ranking_.dtype);
    return select_across(wanted, {staged_, length, count * size_, count});
  }

  DenseRows rows{batch.first, length, count, stride[0], batch.readable_end};
  if (!contiguous) {
    // Rows at a multiple of 1024 bytes from each other would share a few sets of the cache.
    const int64_t gap = length * size_ % 1024 == 0 ? kCacheLine : 0;
    rows = {staged_, length, count, length * size_ + gap,
            staged_ + capacity_.staged_bytes + kSlack};
    copy_block(
        {batch.first, staged_, {count, {stride[0], rows.stride}}, {length, {step[0], size_}}},
        ranking_.dtype);
  }
  if (capacity_.groups && (gains_from_groups(length, k) || length > capacity_.scores)) {
    for (int64_t row = 0; row < count; ++row) {
      select_by_groups(wanted, rows.first + row * rows.stride, length, rows.readable_end,
                       positions_ + row * wanted.winners());
    }
  } else {
    kernels_.along(wanted, rows, kernel_scratch_, positions_);
  }
  return {positions_, wanted.winners(), wanted.winners(), 1};
}

Winners Selector::select_across(const Wanted& wanted, const Columns& columns) const {
  across_kernel(ranking_.dtype)(wanted, columns, kernel_scratch_, positions_);
  return {positions_, wanted.winners(), 1, round_up(columns.width, SelectKernels::kPadding)};
}

void Selector::select_by_groups(const Wanted& wanted, const std::byte* row, int64_t length,
                                const std::byte* readable_end, uint32_t* winners) const {
  const int64_t k = wanted.k;
  // With groups of g elements, length / g maxima are ranked, and then about k g elements. The two
  // cost the same near g = 2 sqrt(length / k). Both must fit the scratch memory.
  const int balanced = static_cast<int>(std::bit_width<uint64_t>(length / k) + 2) / 2;
  const int least =
      static_cast<int>(std::bit_width<uint64_t>(ceil_div(length, capacity_.scores) - 1));
  const int most =
      static_cast<int>(std::bit_width<uint64_t>(std::min(capacity_.scores / k, kMostGroup))) - 1;
  const int log_group =
      std::max(least, std::min(std::max(balanced, std::countr_zero<uint64_t>(kLeastGroup)), most));
  const int64_t group = int64_t{1} << log_group;
  const int64_t group_bytes = group * size_;
  const int64_t whole = length >> log_group;
  const int64_t groups = ceil_div(length, group);
  const std::byte* maxima_end = maxima_ + capacity_.scores * size_ + kSlack;

  const FoldKernels& maxima = extreme_kernels(ranking_.dtype);
  maxima.along(ranking_.extreme, {row, group, whole, group_bytes, readable_end, capacity_.source},
               maxima_);
  if (whole < groups) {
    maxima.along(ranking_.extreme, {row + whole * group_bytes, length % group, 1, 0, readable_end},
                 maxima_ + whole * size_);
  }
  extreme_totals(ranking_.dtype).finish(ranking_.extreme, 1, maxima_, groups);
  kernels_.along_groups(wanted,
                        {{row, length, 1, 0, readable_end},
                         log_group,
                         {maxima_, groups, 1, 0, maxima_end},
                         std::min(2 * k, capacity_.scores >> log_group),
                         best_groups_},
                        kernel_scratch_, winners);
}

}  // namespace strida::cpu
