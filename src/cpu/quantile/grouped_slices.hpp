// Quantiles by groups. Once the labels are sorted, a group is a stretch of the sorted axis, and its
// length decides which of the other engines' steps serve it.
//
// Many slices are read where they lie, through the list of the members' positions. Few or very long
// ones are "dealt" instead: each in turn is copied in the sorted order.
#pragma once

#include <optional>

#include "cpu/quantile/deep_slices.hpp"
#include "cpu/quantile/held_slices.hpp"
#include "cpu/quantile/label_sort.hpp"
#include "cpu/quantile/short_slices.hpp"

namespace strida::cpu {

class GroupedSlices {
 public:
  static double work(const GroupQuantileProblem& problem);

  // The problem has results.
  GroupedSlices(const GroupQuantileProblem& problem, const Team& team);
  GroupedSlices(const GroupedSlices&) = delete;  // it refers to its own members

  void slice(Arena& arena);
  void slice_worker(Arena& arena) const;

  // False, with nothing written, if a label is bad.
  [[nodiscard]] bool run();

 private:
  struct Worker {
    Worker(Arena& arena, const GroupedSlices& engine);

    SliceReader::Staging across;
    std::byte* keys;
    std::byte* counts;
    SliceReader::Staging along;
    Quickselect select;
  };

  struct Groups {
    int64_t begin;
    int64_t end;
  };

  std::byte* result_of(int64_t group, const Offsets<3>& slice) const;
  Groups share(int64_t number, int64_t shares) const;
  int64_t tile_width() const;
  void sort_slices_in_lanes(const Tile<3>& tile, Groups groups, const Worker& own) const;
  void sort_groups_in_lanes(Groups groups, const Worker& own) const;
  void select_in_held(const Tile<3>& tile, Groups groups, const Worker& own) const;
  void search_in_deep();
  void serve_sorted();

  const GroupQuantileProblem& problem_;
  const Team& team_;
  bool is_dealt_;
  QuantileProblem
      sorted_;  // the whole axis in the sorted order: of all slices, or of the dealt one
  QuantileProblem deep_group_;
  int64_t longest_in_lanes_;
  int64_t longest_held_;
  LabelSort labels_;
  SliceReader reader_;
  SortedQuantiles quantiles_;
  LaneQuantiles lanes_;
  int64_t lane_width_;  // the most that are sorted at once
  int64_t key_bytes_;   // for those
  int64_t held_width_;
  int64_t turned_width_ = 0;  // of a tile that is transposed whole, or 0
  std::optional<DeepSlices> deep_;
  int64_t* members_ = nullptr;
  std::byte* dealt_x_ = nullptr;
  std::byte* dealt_where_ = nullptr;
};

}  // namespace strida::cpu
