#include "cpu/mesh/walk.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>
#include <span>

#include "cpu/mesh/nest.hpp"
#include "cpu/mesh/tuning.hpp"

namespace strida::cpu {
namespace {

using namespace tuning::mesh;

// A worker's blocks of places.
struct Blocks {
  Blocks(const MeshProblem& problem, int64_t count, Arena& arena)
      : outer_capacity(std::min(count, kOuterBlock)) {
    int64_t longest = 1;
    for (int axis = 0; axis < problem.rank; ++axis) {
      if (problem.axes[axis].indexed) longest = std::max(longest, problem.axes[axis].length);
    }
    list_capacity =
        std::min(count, count > longest ? std::clamp(longest, kListBlock, kKeptList) : kListBlock);
    const auto places = [&](int64_t capacity, bool has_items) {
      const auto array = [&](bool wanted) {
        return wanted ? arena.take<int64_t>(capacity) : nullptr;
      };
      return Places{
          array(true), array(true), array(has_items), array(problem.op == MeshOp::kTake), 0, 0};
    };
    list = places(list_capacity, false);
    for (int axis = 0; axis + 1 < problem.result.shape.rank; ++axis) {
      outer[axis] = places(outer_capacity, true);
    }
  }

  int64_t outer_capacity;
  int64_t list_capacity;
  Places list;
  Places outer[kMaxRank];
};

Places slice(const Places& places, int64_t first, int64_t most) {
  return {places.x + first,
          places.other + first,
          places.item + first,
          nullptr,
          std::min(most, places.count - first),
          0};
}

// Writes take's fill where the indices are padding.
template <size_t kSize>
struct Filler {
  // Fills the axes from `axis` on, under each of the padded places.
  static void fill(const Nest& nest, const Share& share, Element element, int axis,
                   std::byte* origin, const Places& places) {
    const Filler filler{nest, share, element, nest.run().length == 1 ? nest.list : nest.list + 1};
    for (const int64_t offset : std::span(places.padding, places.padding_count)) {
      if (axis > filler.innermost) {
        std::memcpy(origin + offset, element.bytes, kSize);
      } else {
        filler.fill_from(axis, origin + offset);
      }
    }
  }

  void fill_from(int axis, std::byte* to) const {
    const auto [begin, end] = share.ranges[axis];
    const int64_t stride = nest.axes[axis].other_stride;
    const Element fill = element;
    if (axis < innermost) {
      for (int64_t at = begin; at < end; ++at) fill_from(axis + 1, to + at * stride);
    } else if (stride == kSize) {  // for the compiler to vectorise
      for (int64_t at = begin; at < end; ++at) std::memcpy(to + at * kSize, fill.bytes, kSize);
    } else {
      for (int64_t at = begin; at < end; ++at) std::memcpy(to + at * stride, fill.bytes, kSize);
    }
  }

  const Nest& nest;
  const Share& share;
  Element element;
  int innermost;
};

// Does one task: expands the outer axes block by block, and hands rows and entries to the kernel.
class TaskWalker {
 public:
  TaskWalker(const Walk& walk, const Nest& nest, const Share& share, Arena arena)
      : walk_(walk),
        problem_(walk.problem),
        nest_(nest),
        share_(share),
        blocks_(problem_, walk.count, arena),
        other_(problem_.constant ? const_cast<std::byte*>(problem_.element.bytes)
                                 : problem_.other) {}

  void walk() { descend(0, {&zero_, &zero_, &zero_, nullptr, 1, 0}); }

 private:
  void descend(int axis, const Places& parents) {
    if (axis == nest_.list) return finish(parents);
    Places& children = blocks_.outer[axis];
    for_blocks(axis, parents, blocks_.outer_capacity, [&](const Places& some, Range range) {
      expand_axis(some, axis, range, children);
      if (axis == 0 && nest_.per_item) {
        std::iota(children.item, children.item + children.count, range.begin);
      }
      fill(axis + 1, 0, children);
      if (children.count > 0) descend(axis + 1, children);
    });
  }

  void expand_axis(const Places& parents, int axis, Range range, Places& children) const {
    expand(parents, nest_.axes[axis], range, problem_.skip, share_.owner_on(axis), children);
    if (walk_.widening == 0) return;
    std::transform(children.x, children.x + children.count, children.other,
                   [times = walk_.widening](int64_t offset) { return times * offset; });
  }

  // Calls body(parents, range) in order, on blocks that have at most `capacity` children.
  template <class Body>
  void for_blocks(int axis, const Places& parents, int64_t capacity, const Body& body) const {
    const auto [begin, end] = share_.ranges[axis];
    const int64_t together = std::max<int64_t>(capacity / (end - begin), 1);
    for (int64_t first = 0; first < parents.count; first += together) {
      for (int64_t at = begin; at < end; at += capacity) {
        body(slice(parents, first, together), Range{at, at + std::min(capacity, end - at)});
      }
    }
  }

  void finish(const Places& rows) {
    const int list = nest_.list;
    const MeshAxis& axis = nest_.axes[list];
    const Range whole = share_.ranges[list];
    const bool per_item = axis.indexed && axis.index.batch_stride != 0;
    int64_t item_rows = 1;
    for (int outer = per_item ? 1 : 0; outer < list; ++outer) item_rows *= nest_.axes[outer].length;
    const int64_t capacity =
        item_rows == 1 ? std::min(blocks_.list_capacity, kListBlock) : blocks_.list_capacity;

    if (per_item && item_rows * whole.length() < kSmallItem) {
      return for_blocks(list, rows, std::min(capacity, kListBlock),
                        [&](const Places& some, Range range) {
                          expand_axis(some, list, range, blocks_.list);
                          fill(list + 1, 0, blocks_.list);
                          move(other_, {&zero_, &zero_, 0, 1}, offsets_of(blocks_.list), {});
                        });
    }
    for (int64_t first = 0, count = 0; first < rows.count; first += count) {
      const int64_t item = per_item ? rows.item[first] : 0;
      // Rows cannot take turns at the blocks of a long list: that would reorder duplicates.
      count = whole.length() > capacity ? 1
              : per_item ? std::upper_bound(rows.item + first, rows.item + rows.count, item) -
                               rows.item - first
                         : rows.count;
      for (int64_t at = whole.begin; at < whole.end; at += capacity) {
        const Range range{at, at + std::min(capacity, whole.end - at)};
        resolve_list(item, range);
        move_list(slice(rows, first, count), range);
      }
    }
  }

  void resolve_list(int64_t item, Range range) {
    if (item == resolved_item_ && range.begin == resolved_begin_) return;
    resolved_item_ = item;
    resolved_begin_ = range.begin;
    expand_axis({&zero_, &zero_, &item, nullptr, 1, 0}, nest_.list, range, blocks_.list);
  }

  void move_list(const Places& rows, Range range) {
    const MeshAxis& axis = nest_.axes[nest_.list];
    const Places& list = blocks_.list;
    for (int64_t row = 0; row < rows.count && list.padding_count > 0; ++row) {
      fill(nest_.list + 1, rows.other[row], list);
    }
    if (is_turned()) {
      for (int64_t first = 0; first < rows.count; first += kTurnedRows) {
        move(other_, offsets_of(list), offsets_of(slice(rows, first, kTurnedRows)), {});
      }
      return;
    }
    const int64_t run_bytes = nest_.run().length * size_of(problem_.result.dtype);
    const Reach reach = axis.indexed ? reach_of(axis.extent, axis.x_stride, run_bytes) : Reach{};
    if (list.count < range.length() ||
        axis.other_stride != nest_.run().length * size_of(problem_.other_dtype) ||
        walk_.widening != 0) {
      return move(other_, offsets_of(rows), offsets_of(list), reach);
    }
    move(other_ + list.other[0], offsets_of(rows), {list.x, nullptr, axis.other_stride, list.count},
         reach);
  }

  // Whether the rows should be the inner loop, because they, and not the entries, are adjacent in
  // the other tensor. Only a float sum can tell that order from the given one.
  bool is_turned() const {
    const int list = nest_.list;
    if (list == 0 || nest_.run().length > 1) return false;
    if (problem_.op == MeshOp::kAdd && is_float(problem_.result.dtype)) return false;
    const int64_t row_stride = std::abs(nest_.axes[list - 1].other_stride);
    return row_stride > 0 && row_stride < kCacheLine &&
           std::abs(nest_.axes[list].other_stride) >= kCacheLine;
  }

  static OffsetList offsets_of(const Places& places) {
    return {places.x, places.other, 0, places.count};
  }

  void move(std::byte* other, const OffsetList& rows, const OffsetList& entries,
            Reach reach) const {
    if (rows.count == 0 || entries.count == 0) return;
    const MeshAxis& run = nest_.run();
    const auto [begin, end] = share_.ranges[nest_.list + 1];
    for (int64_t at = begin; at < end; at += nest_.piece) {
      walk_.kernel({problem_.x + at * run.x_stride,
                    other + at * run.other_stride,
                    rows,
                    entries,
                    {std::min(nest_.piece, end - at), run.x_stride, run.other_stride},
                    reach});
    }
  }

  void fill(int axis, int64_t offset, const Places& places) const {
    static constexpr std::array kBySize{&Filler<1>::fill, &Filler<2>::fill, &Filler<4>::fill,
                                        &Filler<8>::fill, &Filler<16>::fill};
    if (places.padding_count == 0) return;
    kBySize[log_size_of(problem_.result.dtype)](nest_, share_, problem_.element, axis,
                                                other_ + offset, places);
  }

  const Walk& walk_;
  const MeshProblem& problem_;
  const Nest& nest_;
  const Share& share_;
  Blocks blocks_;
  std::byte* other_;
  int64_t zero_ = 0;
  int64_t resolved_item_ = -1;
  int64_t resolved_begin_ = -1;
};

}  // namespace

void MeshWalker::slice_worker(Arena& arena) const { Blocks(problem_, count_, arena); }

void MeshWalker::run(const Walk& walk) const {
  const Nest nest(walk.problem);
  const Split split(nest, walk.problem, team_);
  team_.for_each(split.tasks(), [&](int64_t task, int worker) {
    TaskWalker(walk, nest, split.share(task), team_.worker_arena(worker)).walk();
  });
}

}  // namespace strida::cpu
