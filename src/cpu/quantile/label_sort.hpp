// A stable counting sort of the labels, which brings each group's members together. Each worker
// counts a part of the axis, and later deals that part out.
#pragma once

#include "cpu/runtime/team.hpp"
#include "ops/labels.hpp"

namespace strida::cpu {

class LabelSort {
 public:
  LabelSort(const Labels& labels, const Team& team);

  void slice(Arena& arena);

  // Comes before all that follows. False if a label is bad.
  [[nodiscard]] bool count();

  // The place of a group's first member in the sorted order. The skipped ones follow the last
  // group.
  int64_t start(int64_t group) const { return starts_[group]; }
  int64_t length(int64_t group) const { return starts_[group + 1] - starts_[group]; }
  int64_t longest() const { return longest_; }

  // These write in the sorted order, and need room for one more than there are labels.
  void list_positions(int64_t* positions) const;
  void deal(const std::byte* first, int64_t stride, DType type, std::byte* to) const;

 private:
  template <class Visit>
  void for_blocks(int64_t part, Visit visit) const;
  template <class Item, class ItemAt>
  void deal_items(Item* to, ItemAt item_at) const;

  Labels labels_;
  const Team& team_;
  int64_t parts_;
  int64_t pitch_ = 0;          // from one part's numbers to the next
  int64_t* starts_ = nullptr;  // by part, then by group
  int64_t* cursors_ = nullptr;
  int64_t longest_ = 0;
};

}  // namespace strida::cpu
