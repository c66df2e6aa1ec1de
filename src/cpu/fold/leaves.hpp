// Folds leaves in one pass each, on one thread, whatever their layout.
#pragma once

#include "core/sum_order.hpp"
#include "cpu/fold/method.hpp"
#include "cpu/fold/tuning.hpp"
#include "cpu/runtime/team.hpp"

namespace strida::cpu {

// The length of a leaf, in a fold that needs no order.
inline constexpr int64_t kLongLeaf = tuning::fold::kUnorderedLeafFactor * kLeafLength;

// Whether neighbouring leaves lie nearer to each other than the elements of one leaf do.
inline bool leaves_are_nearer(Axis<1> elements, Axis<1> leaves) {
  return memory_rank(leaves.stride[0]) < memory_rank(elements.stride[0]);
}

struct LeafScratch {
  // For leaves of up to `most_bytes` in all, as totals, whose results take up to `tile_bytes`. The
  // kernels overrun a buffer of totals by up to `slack`.
  LeafScratch(Arena& arena, int64_t most_bytes, int64_t tile_bytes, int64_t slack);

  // Whether all leaves are folded where they lie, which needs next to no memory.
  static bool works_in_place(const FoldPass& pass, Axis<1> line);

  int64_t staged_bytes;
  int64_t levels_bytes;
  std::byte* staged;   // gathered and converted input
  std::byte* levels;   // the levels of a leaf that is folded across rows
  std::byte* eighths;  // the last three levels of such a leaf, if it is too large for `levels`
};

// In each function, totals[i] becomes the fold of the leaf that starts at x + i * leaves.stride.
class LeafFold {
 public:
  // Memory between the elements may be read, up to `readable_end`.
  LeafFold(const FoldPass& pass, const LeafScratch& scratch, const std::byte* readable_end)
      : pass_(pass),
        scratch_(scratch),
        readable_end_(readable_end),
        total_size_(pass.total_size()) {}

  // Takes the faster of the two ways below.
  void fold(const std::byte* x, Axis<1> elements, Axis<1> leaves, std::byte* totals) const;

  // A vector holds neighbouring elements of one leaf. An ordered fold that reads directly may be
  // given whole lines, and leaves the totals of all their leaves.
  void along(const std::byte* x, Axis<1> elements, Axis<1> leaves, std::byte* totals) const;

  // A vector holds the same element of neighbouring leaves.
  void across(const std::byte* x, Axis<1> elements, Axis<1> leaves, std::byte* totals) const;

  // Whether the kernels can read elements this far apart without staging them.
  bool reads_directly(int64_t stride) const {
    return stride == size_of(pass_.input) && pass_.loaded == pass_.input;
  }

 private:
  void fold_groups(const RowGroups& groups, int64_t column_stride, std::byte* totals) const;
  void stage(const std::byte* x, Axis<1> rows, Axis<1> columns) const;

  const FoldPass& pass_;
  const LeafScratch& scratch_;
  const std::byte* readable_end_;
  int64_t total_size_;
};

}  // namespace strida::cpu
