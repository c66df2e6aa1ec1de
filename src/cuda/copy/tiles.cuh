// Copies between any two layouts through shared memory: a block reads a tile in the source's order
// and writes it in the destination's, each with 16-byte accesses where that side allows them.
//
// A tile spans two axes, which include the fastest of each side. Where those are short it also
// spans several "planes": places in the walk over all the other axes.
#pragma once

#include "cuda/copy/tuning.hpp"
#include "cuda/runtime/batch.cuh"
#include "cuda/runtime/indexer.cuh"
#include "cuda/runtime/numbers.cuh"
#include "cuda/runtime/packs.cuh"
#include "ops/lists/lists.hpp"

namespace strida::cuda {

struct TilePlan {
  static constexpr int kThreads = tuning::kCopyThreads;
  static constexpr int kMostBytes = tuning::kCopyTileBytes;

  // One of a tile's two axes.
  struct Edge {
    Axis<2> axis;
    Divisor<uint32_t> length;  // in a tile
    Divisor<uint64_t> tiles;
  };

  TilePlan() = default;
  // The source's elements are `width` bytes wide, and aligned to that.
  TilePlan(const CopyProblem& copy, int64_t width);

  int64_t tiles() const {
    return static_cast<int64_t>(edges[0].tiles.value() * edges[1].tiles.value()) *
           ceil_div(plane_count, planes_per_tile);
  }

  const std::byte* from;
  std::byte* to;
  DType from_type;
  DType to_type;
  bool transposes;
  bool is_wide[2];  // by CopyProblem::Tensor
  int width;
  int planes_per_tile;
  Edge edges[2];  // the source's faster one comes first
  int64_t plane_count;
  Indexer<2> planes;

 private:
  bool allows_packs(int tensor, const void* start, const Axes<2>& plane_axes) const;
};

struct CopyTiles {
  using Entry = TilePlan;
  static constexpr int kThreads = TilePlan::kThreads;
  static constexpr int kThreadsPerTile = kThreads;
  static constexpr int kBlocksPerSm = tuning::kCopyTileBlocksPerSm;

  // A gap after every KiB spreads the tile's columns over the banks.
  STRIDA_HD static constexpr uint32_t padded(uint32_t offset) {
    return offset + offset / 1024 * kPackBytes;
  }
  struct Shared {
    uint4 tile[(TilePlan::kMostBytes + TilePlan::kMostBytes / 1024 * kPackBytes) / kPackBytes];
    Offsets<2> plane_starts[kThreads];
  };
  STRIDA_DEVICE static std::byte* staged(uint32_t offset) {
    return shared_memory<std::byte>(padded(offset));
  }

  // A tile as one side walks it.
  struct Walk {
    struct Spot {
      bool exists;
      int64_t offset;  // in the tensor
      uint32_t along;  // the faster edge
      uint32_t across;
      uint32_t plane;
    };

    STRIDA_DEVICE Spot operator[](uint32_t element) const {
      const uint32_t along = fast.peel(element);
      const uint32_t across = slow.peel(element);
      const bool exists = along < fast_count && across < slow_count && element < plane_count;
      const int64_t start = shared_memory<Shared>()->plane_starts[exists ? element : 0][tensor];
      return {exists, start + along * fast_stride + across * slow_stride, along, across, element};
    }
    STRIDA_DEVICE uint32_t elements() const { return fast.value() * slow.value() * plane_count; }

    int tensor;
    Divisor<uint32_t> fast;
    Divisor<uint32_t> slow;
    int64_t fast_stride;
    int64_t slow_stride;
    uint32_t fast_count;
    uint32_t slow_count;
    uint32_t plane_count;
  };

  // One thread's spots, `step` elements apart. In a large tile a step is a number of whole lines,
  // and each spot follows from the last by additions.
  class Cursor {
   public:
    STRIDA_DEVICE Cursor(const Walk& walk, uint32_t first, uint32_t step)
        : spot(walk[first]), walk_(walk), element_(first), step_(step), lines_(step) {
      if (walk.fast.peel(lines_) != 0 || walk.plane_count != 1) lines_ = 0;
      jump_ = lines_ * walk.slow_stride;
    }

    STRIDA_DEVICE void advance() {
      element_ += step_;
      if (lines_ == 0) {
        spot = walk_[element_];
      } else {
        spot.across += lines_;
        spot.offset += jump_;
        spot.exists = spot.exists && spot.across < walk_.slow_count;
      }
    }

    Walk::Spot spot;

   private:
    const Walk& walk_;
    uint32_t element_;
    uint32_t step_;
    uint32_t lines_;  // in a step; 0 if that is not a whole number
    int64_t jump_;
  };

  STRIDA_DEVICE void run(const TilePlan& plan, int64_t tile) const {
    uint64_t place = tile;
    Offsets<2> corner{};
    uint32_t counts[2];
    STRIDA_UNROLL
    for (int i = 0; i < 2; ++i) {
      const TilePlan::Edge& edge = plan.edges[i];
      const auto first = static_cast<int64_t>(edge.tiles.peel(place) * edge.length.value());
      counts[i] = smaller(edge.axis.extent - first, edge.length.value());
      corner[0] += first * edge.axis.stride[0];
      corner[1] += first * edge.axis.stride[1];
    }
    const auto first_plane = static_cast<int64_t>(place * plan.planes_per_tile);
    const auto planes =
        static_cast<uint32_t>(smaller(plan.plane_count - first_plane, plan.planes_per_tile));
    if (thread_id() < static_cast<int>(planes)) {
      const Offsets<2> start = plan.planes(first_plane + thread_id());
      shared_memory<Shared>()->plane_starts[thread_id()] = {start[0] + corner[0],
                                                            start[1] + corner[1]};
    }
    const auto walk = [&](int tensor, bool swapped) -> Walk {
      const TilePlan::Edge& fast = plan.edges[swapped ? 1 : 0];
      const TilePlan::Edge& slow = plan.edges[swapped ? 0 : 1];
      return {tensor,
              fast.length,
              slow.length,
              fast.axis.stride[tensor],
              slow.axis.stride[tensor],
              swapped ? counts[1] : counts[0],
              swapped ? counts[0] : counts[1],
              planes};
    };

    sync_block();
    const Walk source = walk(CopyProblem::kFrom, false);
    with_word(plan.is_wide[CopyProblem::kFrom] ? kPackBytes : plan.width,
              [&](auto word) { read<decltype(word)>(plan, source); });
    sync_block();
    const Walk destination = walk(CopyProblem::kTo, plan.transposes);
    with_word(plan.width, [&](auto word) { write<decltype(word)>(plan, destination); });
    sync_block();
  }

  template <class Visit>
  STRIDA_DEVICE static void with_word(int bytes, Visit visit) {
    if (bytes == 16) return visit(uint4{});
    if (bytes == 8) return visit(uint64_t{});
    if (bytes == 4) return visit(uint32_t{});
    if (bytes == 2) return visit(uint16_t{});
    visit(uint8_t{});
  }

  // A word is one element, or a pack of them.
  template <class Word>
  STRIDA_DEVICE static void read(const TilePlan& plan, const Walk& walk) {
    constexpr int kSlots = std::min<int>(16, TilePlan::kMostBytes / kThreads / sizeof(Word));
    const int log_items = sizeof(Word) == kPackBytes ? 4 - lowest_set_bit(plan.width) : 0;
    const uint32_t words = walk.elements() >> log_items;
    const std::byte* from = plan.from;
    Cursor cursor(walk, thread_id() << log_items, kThreads << log_items);
    STRIDA_NO_UNROLL
    for (uint32_t first = thread_id(); first < words; first += kSlots * kThreads) {
      using Register = std::conditional_t<sizeof(Word) < 4, uint32_t, Word>;
      Register slots[kSlots] = {};
      STRIDA_UNROLL
      for (int slot = 0; slot < kSlots; ++slot, cursor.advance()) {
        if (cursor.spot.exists) slots[slot] = load_input<Word>(from + cursor.spot.offset);
      }
      STRIDA_UNROLL
      for (int slot = 0; slot < kSlots; ++slot) {
        // Neither part of the offset carries into the other's KiB.
        store(staged(first * sizeof(Word)) + padded(slot * kThreads * sizeof(Word)),
              static_cast<Word>(slots[slot]));
      }
    }
  }

  template <class Raw>
  STRIDA_DEVICE static void write(const TilePlan& plan, const Walk& walk) {
    constexpr int kItems = kPackBytes / sizeof(Raw);
    const uint32_t row_bytes = plan.edges[0].length.value() * sizeof(Raw);
    const uint32_t plane_bytes = plan.edges[1].length.value() * row_bytes;
    const uint32_t fast_step = plan.transposes ? row_bytes : sizeof(Raw);
    const uint32_t slow_step = plan.transposes ? sizeof(Raw) : row_bytes;
    const auto for_each_spot = [&](int items, auto visit) {
      Cursor cursor(walk, thread_id() * items, kThreads * items);
      STRIDA_NO_UNROLL
      for (uint32_t first = thread_id() * items; first < walk.elements();
           first += kThreads * items, cursor.advance()) {
        const Walk::Spot& spot = cursor.spot;
        if (!spot.exists) continue;
        visit(plan.to + spot.offset, spot.along,
              spot.plane * plane_bytes + spot.across * slow_step + spot.along * fast_step);
      }
    };

    if constexpr (kItems > 1) {
      if (plan.is_wide[CopyProblem::kTo]) {
        return for_each_spot(kItems, [&](std::byte* to, uint32_t along, uint32_t offset) {
          store(to, Packed<Raw>::of([&](int /*i*/) {
                  const auto item = load<Raw>(staged(offset));
                  const bool ends_line = ++along == walk.fast.value();
                  offset += fast_step + (ends_line ? slow_step - along * fast_step : 0);
                  along = ends_line ? 0 : along;
                  return item;
                }));
        });
      }
    }
    for_each_spot(1, [&](std::byte* to, uint32_t /*along*/, uint32_t offset) {
      const auto item = load<Raw>(staged(offset));
      if constexpr (sizeof(Raw) < kPackBytes) {
        if (plan.from_type != plan.to_type) {
          return store_real(to, to_real(item, plan.from_type), plan.to_type);
        }
      }
      store(to, item);
    });
  }
};

}  // namespace strida::cuda
