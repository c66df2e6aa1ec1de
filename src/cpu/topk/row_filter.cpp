#include "cpu/topk/row_filter.hpp"

#include <bit>
#include <utility>

#include "cpu/copy/copy.hpp"
#include "cpu/topk/tuning.hpp"

namespace strida::cpu {
namespace {

using namespace tuning::topk;
using enum Filters::Tensor;

// Whether neighbouring rows may share cache lines, in x or in what filters it.
bool has_strided_rows(const FilteredTask& task) {
  const Filters& filters = task.filters;
  const auto is_strided = [&](int tensor, DType dtype) {
    return std::abs(filters.stride[tensor]) > size_of(dtype);
  };
  return filters.rows.count() > 1 &&
         (is_strided(kX, task.ranking.dtype) || is_strided(kWhere, DType::kBool) ||
          is_strided(kIds, filters.ids_dtype));
}

// Rows at a multiple of 1024 bytes from each other would share a few sets of the cache.
int64_t pitch_for(int64_t bytes) { return bytes + (bytes % 1024 == 0 ? kCacheLine : 0); }

}  // namespace

void append(Candidates& list, const Candidates& later, DType dtype) {
  std::copy_n(later.values, later.count * size_of(dtype),
              list.values + list.count * size_of(dtype));
  std::copy_n(later.positions, later.count, list.positions + list.count);
  list.count += later.count;
}

RowFilter::Plan::Plan(const FilteredTask& task)
    : chunk(has_strided_rows(task) ? kGatheredChunk : Marks::kMost),
      ranker(task, chunk),
      together(!has_strided_rows(task)
                   ? 1
                   : std::clamp<int64_t>(
                         kListsBytes / (ranker.room * (8 + size_of(task.ranking.dtype))), 1,
                         std::min(task.filters.rows.count(), kMostFilteredTogether))) {}

RowFilter::Source::Source(Arena& arena, const Plan& plan, Filters::Tensor tensor, bool is_given,
                          const std::byte* data, DType dtype)
    : tensor(tensor),
      data(data),
      dtype(dtype),
      size(size_of(dtype)),
      stride(plan.ranker.task.filters.stride[tensor]),
      kernels(filter_kernels(dtype)),
      gathered(arena.take(is_given && stride != size ? plan.together : 0,
                          std::min(plan.chunk, plan.ranker.room) * size + kCacheLine)) {}

RowFilter::RowFilter(Arena& arena, const Plan& plan)
    : plan_(plan),
      task_(plan.ranker.task),
      bands_(plan.ranker.bands),
      ranker_(arena, plan.ranker),
      x_(arena, plan, kX, true, task_.x, task_.ranking.dtype),
      where_(arena, plan, kWhere, task_.filters.has_where, task_.filters.where, DType::kBool),
      ids_(arena, plan, kIds, task_.filters.has_ids, task_.filters.ids, task_.filters.ids_dtype),
      lists_(arena.take<Candidates>(plan.together)) {
  for (int64_t row = 0; row < plan.together; ++row) {
    const Candidates list{.at = {},
                          .values = arena.take(plan.ranker.room, x_.size),
                          .positions = arena.take<int64_t>(plan.ranker.room),
                          .count = 0,
                          .filled = 0,
                          .cut_off = {}};
    if (lists_ != nullptr) lists_[row] = list;
  }
}

RowFilter::Chunks RowFilter::load(const Source& source, const Stretch& stretch) const {
  if (source.data == nullptr) return {};
  const std::byte* row = source.data + lists_[0].at[source.tensor];
  const std::byte* first = row + stretch.first * source.stride;
  const int64_t step = stretch.step[source.tensor];
  if (source.stride == source.size) {
    const uintptr_t next = stretch.is_last
                               ? reinterpret_cast<uintptr_t>(row) + step
                               : reinterpret_cast<uintptr_t>(first) + stretch.length * source.size;
    return {first, step, stretch.rows == 1 ? next : 0};
  }
  const int64_t pitch = step == 0 ? 0 : pitch_for(stretch.length * source.size);
  copy_block({first,
              source.gathered,
              {step == 0 ? 1 : stretch.rows, {step, pitch}},
              {stretch.length, {source.stride, source.size}}},
             source.dtype);
  return {source.gathered, pitch};
}

void RowFilter::keep_allowed(const Candidates& list, int64_t first, Marks& marks) const {
  uint64_t in_use = 0;
  for (int64_t word = 0; word * Marks::kPerWord < marks.length; ++word) {
    marks.words[word] &= task_.allowed_bits(list.at, first + word * Marks::kPerWord);
    in_use |= uint64_t{marks.words[word] != 0} << word;
  }
  marks.in_use = in_use;
}

void RowFilter::keep_reaching(const Candidates& list, const MarkedRun& x, int64_t first,
                              Marks& marks) const {
  KeyBand band = bands_.present();
  if (list.has_cut_off()) {
    const bool ties_may_win = task_.filters.has_ids || task_.first_id + first <= list.cut_off.id;
    band = bands_.reaching(list.cut_off.bits, ties_may_win);
  }
  if (band.is_empty()) {
    marks.in_use = 0;
  } else if (!bands_.is_everything(band)) {
    x_.kernels.keep(bands_.patterns(band), x, marks);
  }
}

// Also drops the ties that lose by their ids, if those may be most of the chunk.
void RowFilter::keep_by_ids(const Candidates& list, const MarkedRun& x, const MarkedRun& ids,
                            Marks& marks) const {
  const uint64_t top = sign_bit(ids_.dtype);
  const uint64_t highest = is_signed_integer(ids_.dtype) || ids_.size == 8 ? top - 1 : 2 * top - 1;
  ids_.kernels.keep({0, highest}, {ids.first}, marks);
  const auto last = static_cast<uint64_t>(list.cut_off.id);
  const bool is_crowded = std::popcount(marks.in_use) * Marks::kPerWord * 4 > marks.length * 3;
  if (!list.has_cut_off() || last >= highest || !is_crowded) return;
  Marks losers = marks;
  x_.kernels.keep(bands_.patterns(bands_.tied_with(list.cut_off.bits)), {x.first}, losers);
  ids_.kernels.keep({last + 1, highest - last - 1}, {ids.first}, losers);
  for (; losers.in_use != 0; losers.in_use &= losers.in_use - 1) {
    const int word = std::countr_zero(losers.in_use);
    marks.words[word] &= ~losers.words[word];
  }
}

void RowFilter::read(int64_t count, const FilteredRow& step, int64_t begin, int64_t end) const {
  const Filters& filters = task_.filters;
  const int64_t without_cut_off =
      round_up(std::max(kLeastFirstFiltered, kFirstFilteredPerK * plan_.ranker.k), Marks::kPerWord);
  int64_t most = lists_[0].has_cut_off() ? plan_.chunk : std::min(plan_.chunk, without_cut_off);
  for (int64_t first = begin; first < end; first += std::exchange(most, plan_.chunk)) {
    const Stretch stretch{count, step, first, std::min(most, end - first), end - first <= most};
    const Chunks x = load(x_, stretch);
    const Chunks where = load(where_, stretch);
    const Chunks ids = load(ids_, stretch);
    for (int64_t row = 0; row < count; ++row) {
      Candidates& list = lists_[row];
      const int64_t competing = task_.competing_length(unfiltered(list.at)) - first;
      if (competing <= 0) continue;
      if (list.count >= plan_.ranker.full) ranker_.cut(list);
      Marks marks(std::min(stretch.length, competing));
      if (filters.has_bitmask) keep_allowed(list, first, marks);
      if (filters.has_where) where_.kernels.keep({1, 254}, where[row], marks);
      keep_reaching(list, x[row], first, marks);
      if (marks.in_use == 0) continue;
      if (filters.has_ids) keep_by_ids(list, x[row], ids[row], marks);
      list.count +=
          x_.kernels.collect(marks, x[row].first, first, list.values + list.count * x_.size,
                             list.positions + list.count);
    }
  }
}

void RowFilter::add(Candidates& list, const Candidates& later) const {
  if (list.count >= plan_.ranker.full) ranker_.cut(list);
  append(list, later, x_.dtype);
}

}  // namespace strida::cpu
