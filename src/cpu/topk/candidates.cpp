#include "cpu/topk/candidates.hpp"

#include <bit>
#include <cstring>
#include <span>

#include "cpu/topk/tuning.hpp"

namespace strida::cpu {
namespace {

using namespace tuning::topk;

// The running best of one row of an update.
template <class Bits>
class Slots {
 public:
  Slots(const FilteredTask& task, const FilteredRow& at)
      : dtype_(task.ranking.dtype),
        key_(task.ranking.key),
        k_(task.k),
        values_(task.values + at[Filters::kValues]),
        ids_(task.indices + at[Filters::kIndices]),
        value_step_(task.winner_stride[Destination::kValues]),
        id_step_(task.winner_stride[Destination::kIndices]) {}

  Ranked operator[](int64_t slot) const {
    const auto bits = load<Bits>(values_ + slot * value_step_);
    return {key_.encode(bits), load<int64_t>(ids_ + slot * id_step_), bits};
  }

  // Puts the filled slots first and in order, whatever the caller left, and returns their number.
  // `scratch` has room for k.
  int64_t sort_filled(Ranked* scratch) const {
    if (is_contiguous() && k_ > kFewSlots) {
      const int64_t filled = filter_kernels(dtype_).count_in_order(
          key_, values_, reinterpret_cast<const int64_t*>(ids_), k_);
      if (filled >= 0) return filled;
    }
    int64_t filled = 0;
    bool is_tidy = true;
    for (int64_t slot = 0; slot < k_; ++slot) {
      const Ranked own = (*this)[slot];
      if (own.id < 0) continue;
      is_tidy = is_tidy && filled == slot && (slot == 0 || !(own < scratch[filled - 1]));
      scratch[filled++] = own;
    }
    if (is_tidy) return filled;
    std::sort(scratch, scratch + filled);
    for (int64_t slot = 0; slot < filled; ++slot) put(slot, scratch[slot]);
    return filled;
  }

  // Both are in order. It goes from the last newcomer to the first, so that no slot moves twice.
  void merge(int64_t filled, std::span<const Ranked> newcomers) const {
    int64_t end = filled;
    for (int64_t before = std::ssize(newcomers) - 1; before >= 0; --before) {
      const Ranked own = newcomers[before];
      int64_t slot = end;
      while (slot >= kSlotsPerStep && own < (*this)[slot - kSlotsPerStep]) slot -= kSlotsPerStep;
      while (slot > 0 && own < (*this)[slot - 1]) --slot;
      const int64_t place = slot + before;
      move_up(slot, place + 1, std::min(end - slot, k_ - place - 1));
      if (place < k_) put(place, own);
      end = slot;
    }
  }

 private:
  bool is_contiguous() const { return value_step_ == sizeof(Bits) && id_step_ == sizeof(int64_t); }

  void put(int64_t slot, const Ranked& ranked) const {
    store(values_ + slot * value_step_, static_cast<Bits>(ranked.bits));
    store(ids_ + slot * id_step_, ranked.id);
  }

  void move_up(int64_t from, int64_t to, int64_t count) const {
    if (count > kFewSlots && is_contiguous()) {
      std::memmove(values_ + to * value_step_, values_ + from * value_step_, count * value_step_);
      std::memmove(ids_ + to * id_step_, ids_ + from * id_step_, count * id_step_);
      return;
    }
    while (count-- > 0) put(to + count, (*this)[from + count]);
  }

  DType dtype_;
  RankKey key_;
  int64_t k_;
  std::byte* values_;
  std::byte* ids_;
  int64_t value_step_;
  int64_t id_step_;
};

}  // namespace

static_assert(Filters::kMostWinners <= SelectCapacity::kMostK);

// A list also takes a piece's k at a time. Even so it is a single batch for a Selector.
CandidateRanker::Plan::Plan(const FilteredTask& task, int64_t chunk)
    : task(task),
      k(std::clamp<int64_t>(task.line.extent, 1, task.k)),
      full(2 * k + kListSlack),
      room(std::clamp<int64_t>(task.line.extent, 1, full + std::max(chunk, k))),
      bands(task.ranking, task.filters.skipna),
      capacity(task.ranking.dtype, 1, {room, {size_of(task.ranking.dtype)}}, k, task.selection) {}

CandidateRanker::CandidateRanker(Arena& arena, const Plan& plan)
    : plan_(plan),
      task_(plan.task),
      selector_(arena, task_.ranking, plan.capacity),
      ranked_(arena.take<Ranked>(task_.updates ? std::max(task_.k, kFewSlots) : 0)),
      ties_(arena.take<Tie>(task_.filters.has_ids ? plan.room : 0)) {}

inline int64_t CandidateRanker::id_of(const Candidates& list, int64_t position) const {
  const Filters& filters = task_.filters;
  if (!filters.has_ids) return task_.first_id + position;
  const std::byte* id =
      filters.ids + list.at[Filters::kIds] + position * filters.stride[Filters::kIds];
  return size_of(filters.ids_dtype) == 8 ? load<int64_t>(id) : load_integer(id, filters.ids_dtype);
}

template <class Bits>
Ranked CandidateRanker::ranked(const Candidates& list, int64_t place) const {
  const auto bits = load<Bits>(list.values + place * sizeof(Bits));
  return {task_.ranking.key.encode(bits), id_of(list, list.indices[place]), bits};
}

// The Selector has given the last places to the first of the tied. Those with the lowest ids take
// them over.
template <class Bits>
void CandidateRanker::settle_ties(Candidates& list, const Winners& winners) const {
  auto* values = reinterpret_cast<Bits*>(list.values);
  const RankKey key = task_.ranking.key;
  const std::span places(winners.positions, winners.count);
  const Bits last = values[*std::ranges::min_element(
      places, {}, [&](uint32_t place) { return key.encode(values[place]); })];
  const auto is_tied = [&](uint32_t place) {
    return key.encode(values[place]) == key.encode(last);
  };
  const Patterns tied = plan_.bands.patterns(plan_.bands.tied_with(last));
  Tie* end = ties_;
  for (int64_t first = 0; first < list.count; first += Marks::kMost) {
    Marks marks(std::min(list.count - first, Marks::kMost));
    filter_kernels(task_.ranking.dtype).keep(tied, {list.values + first * sizeof(Bits)}, marks);
    for (; marks.in_use != 0; marks.in_use &= marks.in_use - 1) {
      const int word = std::countr_zero(marks.in_use);
      for (uint64_t bits = marks.words[word]; bits != 0; bits &= bits - 1) {
        const int64_t place = first + word * Marks::kPerWord + std::countr_zero(bits);
        *end++ = {id_of(list, list.indices[place]), values[place], list.indices[place]};
      }
    }
  }
  if (end == ties_ + 1) return;
  std::nth_element(ties_, ties_ + std::ranges::count_if(places, is_tied), end);
  const Tie* next = ties_;
  for (const uint32_t place : places) {
    if (!is_tied(place)) continue;
    values[place] = static_cast<Bits>(next->bits);
    list.indices[place] = next++->position;
  }
}

// The right elements, of which tied ones may not yet be in the order of their ids.
template <class Bits>
Winners CandidateRanker::best(Candidates& list, Selection selection) const {
  const Winners winners = list.best(selector_, plan_.k, selection);
  if (task_.filters.has_ids && list.count > plan_.k) settle_ties<Bits>(list, winners);
  return winners;
}

template <class Bits>
void CandidateRanker::merge(Candidates& list) const {
  int64_t count = list.count;
  if (count <= kFewSlots) {
    for (int64_t place = 0; place < count; ++place) ranked_[place] = ranked<Bits>(list, place);
    std::sort(ranked_, ranked_ + count);
  } else {
    const Winners winners = best<Bits>(list, Selection::kSorted);
    count = winners.count;
    for (int64_t place = 0; place < count; ++place) {
      ranked_[place] = ranked<Bits>(list, winners.positions[place]);
    }
    for (int64_t first = 0, end = 0; task_.filters.has_ids && first < count; first = end) {
      while (end < count && ranked_[end].key == ranked_[first].key) ++end;
      if (end > first + 1) std::sort(ranked_ + first, ranked_ + end);
    }
  }
  Slots<Bits>(task_, list.at).merge(list.filled, {ranked_, ranked_ + count});
}

void CandidateRanker::start(Candidates& list) const {
  list.count = 0;
  list.cut_off.id = -1;
  if (!task_.updates) return;
  with_bits(task_.ranking.dtype, [&]<class Bits>(Bits) {
    const Slots<Bits> slots(task_, list.at);
    list.filled = slots.sort_filled(ranked_);
    if (list.filled == task_.k) list.cut_off = slots[task_.k - 1];
  });
  if (list.filled < task_.k) task_.pad_row(unfiltered(list.at), list.filled);
}

void CandidateRanker::cut(Candidates& list) const {
  with_bits(task_.ranking.dtype, [&]<class Bits>(Bits) {
    list.keep(best<Bits>(list, Selection::kUnsorted));
    const auto* values = reinterpret_cast<const Bits*>(list.values);
    Ranked last = ranked<Bits>(list, 0);
    for (int64_t place = 1; place < list.count; ++place) {
      if (task_.ranking.key.encode(values[place]) > last.key) continue;
      last = std::max(last, ranked<Bits>(list, place));
    }
    list.cut_off = last;
  });
}

void CandidateRanker::finish(Candidates& list) const {
  const DType dtype = task_.ranking.dtype;
  if (task_.updates) {
    if (list.count > 0) with_bits(dtype, [&]<class Bits>(Bits) { merge<Bits>(list); });
    return;
  }
  const Offsets<4> at = unfiltered(list.at);
  if (list.count > 0)
    list.write(list.best(selector_, plan_.k, task_.selection), task_.destination(at, {}));
  if (const int64_t filled = std::min(plan_.k, list.count); filled < task_.k)
    task_.pad_row(at, filled);
}

}  // namespace strida::cpu
