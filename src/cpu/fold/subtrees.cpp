#include "cpu/fold/subtrees.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "core/float_mode.hpp"
#include "cpu/copy/copy.hpp"

namespace strida::cpu {

using namespace tuning::fold;

Leaves::Leaves(const Axes<1>& reduced, int64_t leaf_length)
    : lines(reduced),
      line(lines.remove(lines.rank - 1)),
      length(leaf_length),
      per_line(ceil_div(line.extent, leaf_length)) {}

Leaves::Leaf Leaves::operator[](int64_t number) const {
  const int64_t line_number = number / per_line;
  const int64_t first = (number - line_number * per_line) * length;
  return {lines.offsets(line_number)[0] + first * line.stride[0],
          {std::min(length, line.extent - first), line.stride},
          line_number * line.extent + first};
}

// PairwiseTree for tiles of totals.
class SubtreeFold::Tree {
 public:
  Tree(const SubtreeFold& owner, int64_t width)
      : owner_(owner), width_(width), slot_(width * owner.total_size_ + kSlack) {
    slot_ -= slot_ % kCacheLine;
  }

  // Where to put the totals for push.
  std::byte* next() const { return owner_.pending_ + depth_ * slot_; }

  void push() {
    ++depth_;
    for (uint64_t carry = count_++; (carry & 1) != 0; carry >>= 1) join_last_two();
  }

  std::byte* total() {
    while (depth_ > 1) join_last_two();
    return owner_.pending_;
  }

 private:
  void join_last_two() {
    --depth_;
    std::byte* earlier = next() - slot_;
    owner_.method_.totals->join(earlier, next(), width_);
  }

  const SubtreeFold& owner_;
  int64_t width_;
  int64_t slot_;
  int64_t depth_ = 0;
  uint64_t count_ = 0;
};

SubtreeFold::SubtreeFold(const FoldMethod& method, Arena& arena, Capacity capacity,
                         const std::byte* readable_end)
    : method_(method),
      readable_end_(readable_end),
      total_size_(method.total_size),
      slack_(2 * kSlack * method.totals->parts),
      tile_bytes_(
          round_up(std::min(capacity.results, method.most_results) * total_size_, kCacheLine)),
      // No buffer needs more than a total for each element of a tile.
      scratch_(arena,
               capacity.in_place || method.two_passes != nullptr || method.tally != nullptr
                   ? 0
                   : std::min(capacity.count, kTileBytes) * tile_bytes_,
               tile_bytes_, slack_),
      one_pass_(method.pass, scratch_, readable_end) {
  if (method.two_passes != nullptr) {
    two_passes_.emplace(method, arena, capacity.results, capacity.count, readable_end);
  }
  if (method.loading) loader_.emplace(*method.loading, arena, capacity.results, capacity.count);
  const int64_t run = std::min(capacity.count * capacity.results, kLeavesAtOnce);
  if (method.tally != nullptr)
    tally_.emplace(method, arena, std::max(std::min(capacity.results, method.most_results), run));
  if (method.shortcut)
    shortcut_totals_ = arena.take(std::max(tile_bytes_, kLeavesAtOnce * 8) + kSlack);
  const auto depth = static_cast<int64_t>(std::bit_width<uint64_t>(capacity.count)) + 1;
  run_totals_ = arena.take(run * total_size_ + slack_);
  pending_ = arena.take((tile_bytes_ + kSlack) * depth + slack_);
}

std::byte* SubtreeFold::fold_one(const std::byte* x, const Leaves& leaves, int64_t begin,
                                 int64_t end, Place place) const {
  const auto [line_length, step] = leaves.line;
  const int64_t whole_leaves = line_length / leaves.length;
  const Axis<1> next_lines = leaves.lines.rank > 0 ? leaves.lines.inner() : Axis<1>{1, {}};
  Tree tree(*this, 1);
  for (int64_t leaf = begin; leaf < end;) {
    const int64_t batch_begin = leaf;
    const int64_t batch_end = std::min(end, leaf + kLeavesAtOnce);
    while (leaf < batch_end) {
      // The longest run of equal leaves at equal distances.
      const int64_t line = leaf / leaves.per_line;
      const int64_t in_line = leaf - line * leaves.per_line;
      Axis<1> run{std::max<int64_t>(whole_leaves - in_line, 1), {leaves.length * step[0]}};
      if (leaves.per_line == 1) {
        run = {next_lines.extent - line % next_lines.extent, next_lines.stride};
      }
      run.extent = std::min(run.extent, batch_end - leaf);
      const int64_t first = in_line * leaves.length;
      place.element = line * line_length + first;
      fold_leaves(x + leaves.lines.offsets(line)[0] + first * step[0],
                  {std::min(leaves.length, line_length - first), step}, run, place,
                  run_totals_ + (leaf - batch_begin) * total_size_);
      leaf += run.extent;
    }
    method_.totals->join_pairs(run_totals_, batch_end - batch_begin);
    std::memcpy(tree.next(), run_totals_, total_size_);
    tree.push();
  }
  return tree.total();
}

// The blocks of a narrow grid leave few results in a tile. Their short lines follow each other in
// memory, and so share calls of the kernels (means of blocks of 4 x 4).
std::byte* SubtreeFold::fold_blocks(const std::byte* x, Axis<1> results, const Leaves& leaves,
                                    int64_t begin, int64_t end) const {
  const int64_t at_once = kLeavesAtOnce / results.extent;
  const int64_t bytes = results.extent * total_size_;
  Tree tree(*this, results.extent);
  for (int64_t first = begin; first < end; first += at_once) {
    const int64_t lines = std::min(at_once, end - first);
    fold_leaves(x + first * leaves.lines.inner().stride[0], leaves.line,
                {lines * results.extent, results.stride}, {}, run_totals_);
    for (int64_t line = 0; line < lines; ++line) {
      std::memcpy(tree.next(), run_totals_ + line * bytes, bytes);
      tree.push();
    }
  }
  return tree.total();
}

std::byte* SubtreeFold::fold_tile(const std::byte* x, Axis<1> results, const Leaves& leaves,
                                  int64_t begin, int64_t end, Place place) const {
  if (leaves.lines.rank == 1 && leaves.line.extent <= tuning::pieces::kTransposedLine &&
      2 * results.extent <= kLeavesAtOnce && !two_passes_ && !(loader_ && loader_->needs_place()) &&
      continues(leaves.lines.inner().stride[0], results.stride[0], results.extent))
    return fold_blocks(x, results, leaves, begin, end);
  // Whole lines at once are read as one stream (row sums of 4096 x 4096).
  const bool by_lines = !loader_ && method_.ordered && method_.totals->parts == 1 &&
                        leaves.per_line > 1 && one_pass_.reads_directly(leaves.line.stride[0]) &&
                        leaves.per_line * results.extent <= kLeavesAtOnce;
  Tree tree(*this, results.extent);
  for (int64_t leaf = begin; leaf < end; ++leaf) {
    const auto [offset, elements, first] = leaves[leaf];
    place.element = first;
    if (!by_lines || leaf % leaves.per_line != 0 || leaf + leaves.per_line > end) {
      fold_leaves(x + offset, elements, results, place, tree.next());
      tree.push();
      continue;
    }
    one_pass_.along(x + offset, leaves.line, results, run_totals_);
    for (int64_t in_line = 0; in_line < leaves.per_line; ++in_line) {
      copy_block({run_totals_ + in_line * total_size_,
                  tree.next(),
                  {1, {}},
                  {results.extent, {leaves.per_line * total_size_, total_size_}}},
                 method_.pass.accumulator);
      tree.push();
    }
    leaf += leaves.per_line - 1;
  }
  return tree.total();
}

std::byte* SubtreeFold::join(const std::byte* totals, int64_t width, int64_t count,
                             int64_t stride) const {
  Tree tree(*this, width);
  for (int64_t subtree = 0; subtree < count; ++subtree) {
    std::memcpy(tree.next(), totals + subtree * stride, width * total_size_);
    tree.push();
  }
  return tree.total();
}

void SubtreeFold::fold_leaves(const std::byte* x, Axis<1> elements, Axis<1> leaves,
                              const Place& place, std::byte* totals) const {
  if (!loader_) return fold_loaded(x, elements, leaves, totals);
  const int64_t size = size_of(method_.input);
  for (int64_t done = 0; done < leaves.extent;) {
    const Piece piece =
        loader_->load(x + done * leaves.stride[0], elements, {leaves.extent - done, leaves.stride},
                      place.after(done, elements.extent));
    std::byte* own_totals = totals + done * total_size_;
    if (tally_) {
      tally_->fold(piece, own_totals);
    } else {
      fold_loaded(piece.elements.first, piece.leaf(size), piece.leaves(size), own_totals);
    }
    done += piece.leaves(size).extent;
  }
}

void SubtreeFold::fold_loaded(const std::byte* x, Axis<1> elements, Axis<1> leaves,
                              std::byte* totals) const {
  if (two_passes_) return two_passes_->fold(x, elements, leaves, totals);
  if (const auto& shortcut = method_.shortcut) {
    {
      const FlushToZero flush;
      LeafFold(*shortcut, scratch_, readable_end_).fold(x, elements, leaves, shortcut_totals_);
    }
    if (product_shortcut(shortcut->accumulator).all_are_normal(shortcut_totals_, leaves.extent)) {
      return method_.pass.kernels->across(method_.pass.key, {shortcut_totals_, leaves.extent, 1, 0},
                                          totals);
    }
  }
  one_pass_.fold(x, elements, leaves, totals);
}

int64_t span_of(const Axes<1>& axes) {
  int64_t span = 0;
  for (int axis = 0; axis < axes.rank; ++axis)
    span += (axes[axis].extent - 1) * axes[axis].stride[0];
  return span;
}

}  // namespace strida::cpu
