#include "cpu/quantile/label_sort.hpp"

#include <atomic>
#include <utility>

#include "cpu/fold/groups/labels.hpp"
#include "cpu/quantile/slices.hpp"
#include "cpu/runtime/with_bits.hpp"

namespace strida::cpu {

using namespace tuning::quantile;

namespace {

// Another thread may change a label, so the one that is bounded must be the one that is used.
uint64_t group_of(const int64_t* label, uint64_t size) {
  return std::min<uint64_t>(__atomic_load_n(label, __ATOMIC_RELAXED), size);
}

// Labels that have changed since they were counted leave gaps, and may run over the end. Few groups
// are streams, each of which fetches its next line. Among many, a row's own places are fetched.
template <bool kAreMany, class Item, class ItemAt>
void deal_block(const Labels all, int64_t first, const int64_t* labels, int64_t count,
                int64_t* cursors, Item* to, ItemAt item_at) {
  for (int64_t i = 0; i < count; ++i) {
    const auto cursor_at = [=](int64_t lead) {
      return cursors + group_of(labels + std::min(i + lead, count - 1), all.size);
    };
    Item* place = to + std::min(cursors[group_of(labels + i, all.size)]++, all.count);
    fetch_soon(labels + i, kLabelLead);
    if constexpr (kAreMany) {
      fetch_soon(cursor_at(2 * kDealtLead), 0);
      fetch_soon(to, *cursor_at(kDealtLead) * int64_t{sizeof(Item)});
    } else {
      fetch_soon(place, kCacheLine);
    }
    *place = item_at(first + i);
  }
}

}  // namespace

// A part is at least as long as its table.
LabelSort::LabelSort(const Labels& labels, const Team& team)
    : labels_(labels),
      team_(team),
      parts_(std::clamp<int64_t>(labels.count / std::max(labels.size, kLeastSortedPart), 1,
                                 team.workers())) {}

void LabelSort::slice(Arena& arena) {
  Arena().take<int64_t>(labels_.size);  // An arena refuses a size that overflows.
  pitch_ = round_up(labels_.size + 1, Arena::kAlignment / 8);
  starts_ = arena.take<int64_t>(pitch_, parts_);
  cursors_ = arena.take<int64_t>(pitch_, parts_);
}

// Calls visit(first, labels, count).
template <class Visit>
void LabelSort::for_blocks(int64_t part, Visit visit) const {
  int64_t buffer[kLabelsAtOnce];
  const int64_t each = ceil_div(labels_.count, parts_);
  const int64_t end = std::min((part + 1) * each, labels_.count);
  for (int64_t first = part * each; first < end; first += kLabelsAtOnce) {
    const int64_t count = std::min(kLabelsAtOnce, end - first);
    visit(first, read_labels(labels_, first, count, buffer), count);
  }
}

bool LabelSort::count() {
  std::atomic<bool> saw_bad_label = false;
  team_.for_each(parts_, [&](int64_t part, int /*worker*/) {
    int64_t* counts = starts_ + part * pitch_;
    std::fill_n(counts, pitch_, 0);
    for_blocks(part, [&, counts, size = labels_.size](int64_t /*first*/, const int64_t* labels,
                                                      int64_t count) {
      for (int64_t i = 0; i < count; ++i) {
        fetch_soon(labels + i, kLabelLead);
        ++counts[group_of(labels + i, size)];
      }
      if (any_is_bad(labels_, labels, count)) saw_bad_label = true;
    });
  });
  int64_t before = 0;
  for (int64_t group = 0; group <= labels_.size; ++group) {
    for (int64_t part = 0; part < parts_; ++part)
      before += std::exchange(starts_[part * pitch_ + group], before);
    if (group < labels_.size) longest_ = std::max(longest_, before - starts_[group]);
  }
  return !saw_bad_label;
}

template <class Item, class ItemAt>
void LabelSort::deal_items(Item* to, ItemAt item_at) const {
  team_.for_each(parts_, [&](int64_t part, int /*worker*/) {
    int64_t* cursors = cursors_ + part * pitch_;
    std::copy_n(starts_ + part * pitch_, pitch_, cursors);
    for_blocks(part, [&](int64_t first, const int64_t* labels, int64_t count) {
      (labels_.size > kMostStreamedGroups
           ? deal_block<true, Item, ItemAt>
           : deal_block<false, Item, ItemAt>)(labels_, first, labels, count, cursors, to, item_at);
    });
  });
}

void LabelSort::list_positions(int64_t* positions) const {
  std::fill_n(positions, labels_.count, 0);
  deal_items(positions, [](int64_t position) { return position; });
}

void LabelSort::deal(const std::byte* first, int64_t stride, DType type, std::byte* to) const {
  with_bits(type, [&]<class Bits>(Bits) {
    deal_items(reinterpret_cast<Bits*>(to),
               [=](int64_t position) { return load<Bits>(first + position * stride); });
  });
}

}  // namespace strida::cpu
