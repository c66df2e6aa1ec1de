#include "cpu/topk/row_filter.hpp"

#include <bit>
#include <cstring>
#include <memory>
#include <utility>

#include "cpu/copy/copy.hpp"
#include "cpu/topk/tuning.hpp"

namespace strida::cpu {
namespace {

using namespace tuning::topk;

// Whether neighbouring rows may share cache lines, in x or in what filters it.
bool has_strided_rows(const FilteredTask& task) {
  const Filters& filters = task.filters;
  const auto is_strided = [&](int tensor, DType dtype) {
    return std::abs(filters.stride[tensor]) > size_of(dtype);
  };
  return filters.rows.count() > 1 && (is_strided(Filters::kX, task.ranking.dtype) ||
                                      is_strided(Filters::kWhere, DType::kBool) ||
                                      is_strided(Filters::kIds, filters.ids_dtype));
}

// Rows at a multiple of 1024 bytes from each other would share a few sets of the cache.
int64_t pitch_for(int64_t bytes) { return bytes + (bytes % 1024 == 0 ? kCacheLine : 0); }

int64_t count_of(const Marks& marks) {
  int64_t count = 0;
  for (uint64_t rest = marks.in_use; rest != 0; rest &= rest - 1) {
    count += std::popcount(marks.words[std::countr_zero(rest)]);
  }
  return count;
}

// Moves out whole words from each end, until each end has given `count` marks. There are enough.
Marks take_ends(Marks& marks, int64_t count) {
  Marks ends = marks;
  for (const bool is_first : {true, false}) {
    for (int64_t taken = 0; taken < count;) {
      const int word =
          is_first ? std::countr_zero(marks.in_use) : 63 - std::countl_zero(marks.in_use);
      taken += std::popcount(marks.words[word]);
      marks.in_use ^= uint64_t{1} << word;
    }
  }
  ends.in_use ^= marks.in_use;
  return ends;
}

}  // namespace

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
      x_(arena, plan, Filters::kX, true, task_.x, task_.ranking.dtype),
      where_(arena, plan, Filters::kWhere, task_.filters.has_where, task_.filters.where,
             DType::kBool),
      ids_(arena, plan, Filters::kIds, task_.filters.has_ids, task_.filters.ids,
           task_.filters.ids_dtype),
      lists_(arena.take<Candidates>(plan.together)) {
  for (int64_t row = 0; row < plan.together; ++row) {
    std::byte* memory = arena.take(Shortlist::bytes(x_.dtype, 1, plan.ranker.room));
    if (lists_ != nullptr) std::construct_at(lists_ + row, memory, x_.dtype, 1, plan.ranker.room);
  }
}

RowFilter::Chunks RowFilter::load(const Source& source, const Stretch& stretch) const {
  if (source.data == nullptr) return {};
  const std::byte* row = source.data + lists_[0].at[source.tensor];
  const std::byte* first = row + stretch.first * source.stride;
  const int64_t step = stretch.step[source.tensor];
  if (source.stride == source.size) {
    const uintptr_t next = reinterpret_cast<uintptr_t>(row) +
                           (stretch.next == kNextRow ? step : stretch.next * source.size);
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
  const auto last = static_cast<uint64_t>(list.cut_off.id);
  const bool is_crowded = std::popcount(marks.in_use) * Marks::kPerWord * 4 > marks.length * 3;
  if (!list.has_cut_off() || last >= highest || !is_crowded) {
    return ids_.kernels.keep({0, highest}, {ids.first}, marks);
  }
  Marks better = marks;
  // A tie with the cut-off's own id wins only by lower bits.
  const KeyBand tied = bands_.tied_with(list.cut_off.bits);
  const uint64_t winning_ids = last + (tied.low < tied.high && list.cut_off.bits > 1 ? 1 : 0);
  if (winning_ids > 0) {
    ids_.kernels.keep({0, winning_ids - 1}, ids, marks);
  } else {
    std::fill_n(marks.words, std::bit_width(std::exchange(marks.in_use, 0)), 0);
  }
  const KeyBand band = bands_.reaching(list.cut_off.bits, false);
  if (band.is_empty()) return;
  x_.kernels.keep(bands_.patterns(band), {x.first}, better);
  ids_.kernels.keep({0, highest}, {ids.first}, better);
  // Every word that was in use has been rewritten, and holds true marks.
  for (uint64_t rest = better.in_use; rest != 0; rest &= rest - 1) {
    marks.words[std::countr_zero(rest)] |= better.words[std::countr_zero(rest)];
  }
  marks.in_use |= better.in_use;
}

// No candidate lies between the marked elements. Returns their number.
int64_t RowFilter::insert(Candidates& list, const MarkedRun& x, int64_t first,
                          const Marks& marks) const {
  if (marks.in_use == 0) return 0;
  int64_t place = list.count;
  const int64_t start = first + std::countr_zero(marks.in_use) * Marks::kPerWord;
  if (!task_.filters.has_ids && place > 0 && list.indices[place - 1] >= start) {
    place = std::lower_bound(list.indices, list.indices + list.count, start) - list.indices;
    const int64_t to = place + count_of(marks);
    std::memmove(list.indices + to, list.indices + place, (list.count - place) * sizeof(int64_t));
    std::memmove(list.values + to * x_.size, list.values + place * x_.size,
                 (list.count - place) * x_.size);
  }
  const int64_t count = x_.kernels.collect(marks, x.first, first, list.values + place * x_.size,
                                           list.indices + place);
  list.count += count;
  return count;
}

// Lists those of the marked elements that reach the cut-off. Returns how many did so at first.
int64_t RowFilter::read_row(Candidates& list, const MarkedRun& x, const MarkedRun& ids,
                            int64_t first, Marks& marks) const {
  const auto keep_winning = [&] {
    keep_reaching(list, x, first, marks);
    if (marks.in_use != 0 && task_.filters.has_ids) keep_by_ids(list, x, ids, marks);
  };
  keep_winning();
  if (marks.in_use == 0) return 0;
  const int64_t crowd = kCrowdedLists * plan_.ranker.full;
  const bool may_be_crowded =
      list.has_cut_off() && std::popcount(marks.in_use) * Marks::kPerWord > crowd;
  const int64_t passed = may_be_crowded ? count_of(marks) : 0;
  if (passed <= crowd) return insert(list, x, first, marks);
  static_assert(kCrowdedLists * kListSlack >= 2 * Marks::kPerWord);
  insert(list, x, first, take_ends(marks, plan_.ranker.k));
  ranker_.cut(list);
  keep_winning();
  insert(list, x, first, marks);
  return passed;
}

// Returns how many elements passed.
int64_t RowFilter::read_stretch(const Stretch& stretch) const {
  const Filters& filters = task_.filters;
  const Chunks x = load(x_, stretch);
  const Chunks where = load(where_, stretch);
  const Chunks ids = load(ids_, stretch);
  int64_t passed = 0;
  for (int64_t row = 0; row < stretch.rows; ++row) {
    Candidates& list = lists_[row];
    const int64_t competing = task_.competing_length(unfiltered(list.at)) - stretch.first;
    if (competing <= 0) continue;
    if (list.count >= plan_.ranker.full) ranker_.cut(list);
    Marks marks(std::min(stretch.length, competing));
    if (filters.has_bitmask) keep_allowed(list, stretch.first, marks);
    if (filters.has_where) where_.kernels.keep({1, 254}, where[row], marks);
    passed += read_row(list, x[row], ids[row], stretch.first, marks);
  }
  return passed;
}

// The chunks' distances from the last one go in bit-reversed order.
void RowFilter::read_scrambled(int64_t count, const FilteredRow& step, int64_t begin,
                               int64_t end) const {
  const int64_t chunks = ceil_div(end - begin, plan_.chunk);
  const auto top_bit = static_cast<int64_t>(std::bit_ceil<uint64_t>(chunks) / 2);
  const auto start_of = [&](int64_t distance) {
    return begin + (chunks - 1 - distance) * plan_.chunk;
  };
  int64_t distance = 0;
  do {
    const int64_t first = start_of(distance);
    do {
      int64_t bit = top_bit;
      for (; (distance & bit) != 0; bit /= 2) distance ^= bit;
      distance |= bit;
    } while (distance >= chunks);
    read_stretch({count, step, first, std::min(plan_.chunk, end - first),
                  distance == 0 ? kNextRow : start_of(distance)});
  } while (distance != 0);
}

void RowFilter::read(int64_t count, const FilteredRow& step, int64_t begin, int64_t end) const {
  const int64_t without_cut_off =
      round_up(std::max(kLeastFirstFiltered, kFirstFilteredPerK * plan_.ranker.k), Marks::kPerWord);
  const bool has_cut_off = lists_[0].has_cut_off();
  int64_t length = has_cut_off ? plan_.chunk : std::min(plan_.chunk, without_cut_off);
  // The slots of an update stand for at least a chunk that was read before.
  const int64_t origin = has_cut_off ? begin - plan_.chunk : begin;
  for (int64_t first = begin; first < end; first += length, length = plan_.chunk) {
    const int64_t next = first + length;
    const int64_t passed = read_stretch(
        {count, step, first, std::min(length, end - first), next < end ? next : kNextRow});
    if (next >= end || passed <= kListSlack * count) continue;
    // In a row of random order, a list's worth passes each time that the part read doubles.
    const double share = static_cast<double>(passed) / static_cast<double>(count * length);
    if (share * static_cast<double>(first - origin) >
        kRisingLists * static_cast<double>(plan_.ranker.full)) {
      return read_scrambled(count, step, next, end);
    }
  }
}

}  // namespace strida::cpu
