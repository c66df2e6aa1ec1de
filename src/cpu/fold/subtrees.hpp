// Folds subtrees of core/sum_order.hpp on one thread: it folds their leaves, and joins the totals.
#pragma once

#include <optional>

#include "cpu/fold/tallies.hpp"
#include "cpu/fold/two_passes.hpp"

namespace strida::cpu {

// The leaves of one result, numbered in order.
struct Leaves {
  Leaves(const Axes<1>& reduced, int64_t leaf_length);

  int64_t count() const { return per_line * lines.count(); }

  // Where a leaf starts, and its elements.
  struct Leaf {
    int64_t offset;
    Axis<1> elements;
    int64_t first;  // its first element's number
  };
  Leaf operator[](int64_t number) const;

  Axes<1> lines;  // the reduced axes but the innermost
  Axis<1> line;
  int64_t length;  // of all but a line's last leaf
  int64_t per_line;
};

class SubtreeFold {
 public:
  // The most that the calls will ask for.
  struct Capacity {
    int64_t results;        // at once
    int64_t count;          // elements for each
    bool in_place = false;  // see LeafScratch::works_in_place
  };

  // Memory between the elements may be read, up to `readable_end`.
  SubtreeFold(const FoldMethod& method, Arena& arena, Capacity capacity,
              const std::byte* readable_end);
  SubtreeFold(const SubtreeFold&) = delete;
  SubtreeFold& operator=(const SubtreeFold&) = delete;

  // Both fold the leaves [begin, end), which must be a subtree, and return totals that stay valid
  // until the next call. This one gives a single result, and takes many leaves at once.
  std::byte* fold_one(const std::byte* x, const Leaves& leaves, int64_t begin, int64_t end,
                      Place place = {}) const;

  // This one gives a tile of results, leaf by leaf.
  std::byte* fold_tile(const std::byte* x, Axis<1> results, const Leaves& leaves, int64_t begin,
                       int64_t end, Place place) const;

  // Joins `count` consecutive subtrees' totals, `stride` bytes apart, for a tile of `width`
  // results.
  std::byte* join(const std::byte* totals, int64_t width, int64_t count, int64_t stride) const;

 private:
  class Tree;

  std::byte* fold_blocks(const std::byte* x, Axis<1> results, const Leaves& leaves, int64_t begin,
                         int64_t end) const;
  void fold_leaves(const std::byte* x, Axis<1> elements, Axis<1> leaves, const Place& place,
                   std::byte* totals) const;
  void fold_loaded(const std::byte* x, Axis<1> elements, Axis<1> leaves, std::byte* totals) const;

  const FoldMethod& method_;
  const std::byte* readable_end_;
  int64_t total_size_;
  int64_t slack_;
  int64_t tile_bytes_;
  LeafScratch scratch_;
  LeafFold one_pass_;
  std::optional<TwoPassFold> two_passes_;
  std::optional<PieceLoader> loader_;
  std::optional<TallyFold> tally_;
  std::byte* shortcut_totals_ = nullptr;
  std::byte* run_totals_;  // of the leaves that are folded at once
  std::byte* pending_;     // the unjoined subtrees
};

// Where the bytes of a tensor with these axes end, from its lowest element.
int64_t span_of(const Axes<1>& axes);

}  // namespace strida::cpu
