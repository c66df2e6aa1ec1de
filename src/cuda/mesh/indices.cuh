// The index vectors of a call: how kernels read them, check them and report a bad entry.
#pragma once

#include "cuda/mesh/tuning.hpp"
#include "cuda/runtime/divisor.cuh"
#include "cuda/runtime/fault.cuh"
#include "cuda/runtime/packs.cuh"
#include "ops/mesh.hpp"

namespace strida::cuda::meshing {

// An indexed axis. It has one vector for each batch item, or one for all. Its slots count through
// the entries of all its vectors.
struct IndexedAxis {
  struct EntryAt {
    int64_t item;
    int64_t step;  // in that item's vector
  };

  STRIDA_DEVICE EntryAt place_of(uint64_t slot) const {
    const auto step = static_cast<int64_t>(length.peel(slot));
    return {static_cast<int64_t>(slot), step};
  }
  STRIDA_DEVICE const std::byte* address(EntryAt place) const {
    return index.data + place.item * index.batch_stride + place.step * index.stride;
  }

  // The positions in x that the entries at address_of(i) select, for i below `count` (at least 1),
  // or -1 for padding or a bad index. The loads are all issued before the first is waited for.
  template <int kMost, class AddressOf>
  STRIDA_DEVICE Pack<int64_t, kMost> positions(int count, AddressOf address_of) const {
    const auto load_all = [&]<class Bits>(Bits) {
      return make_pack<kMost>([&](int i) -> uint64_t {
        return i == 0 || i < count ? load_input<Bits>(address_of(i)) : 0;
      });
    };
    const auto bits = entry_bytes == 8   ? load_all(uint64_t{})
                      : entry_bytes == 4 ? load_all(uint32_t{})
                      : entry_bytes == 2 ? load_all(uint16_t{})
                                         : load_all(uint8_t{});
    return make_pack<kMost>([&](int i) {
      return resolve_index(static_cast<int64_t>((bits[i] ^ sign) - sign), extent, never_wraps);
    });
  }
  STRIDA_DEVICE int64_t position(EntryAt place) const {
    return positions<1>(1, [&](int) { return address(place); })[0];
  }

  // Shares the slots out among `threads`, and calls visit(slot, place, position) for this one's,
  // from the last to the first. Returns whether any of them selects no position.
  template <class Visit>
  STRIDA_DEVICE bool for_each_slot(int64_t thread, int64_t threads, Visit visit) const {
    constexpr int kAtOnce = tuning::kMeshShortEntries / tuning::kMeshThreads;
    bool is_any_outside = false;
    STRIDA_NO_UNROLL
    for (int64_t last = slots - 1 - thread; last >= 0; last -= kAtOnce * threads) {
      int count = 1;
      STRIDA_UNROLL
      for (int i = 1; i < kAtOnce; ++i) count += last >= i * threads ? 1 : 0;
      const auto places = make_pack<kAtOnce>(
          [&](int i) { return i < count ? place_of(last - i * threads) : EntryAt{}; });
      const auto addresses = make_pack<kAtOnce>([&](int i) { return address(places[i]); });
      const auto found = positions<kAtOnce>(count, [&](int i) { return addresses[i]; });
      STRIDA_UNROLL
      for (int i = 0; i < kAtOnce; ++i) {
        if (i >= count) break;
        is_any_outside |= found[i] < 0;
        visit(last - i * threads, places[i], found[i]);
      }
    }
    return is_any_outside;
  }

  IndexVector index;
  int32_t given_axis;
  int16_t entry_bytes;
  bool never_wraps;  // in mode "skip", and for unsigned entries
  uint64_t sign;     // the sign bit of an entry; 0 if unsigned
  int64_t extent;
  int64_t x_stride;
  int64_t other_stride;
  Divisor<uint64_t> length;  // of one vector
  int64_t vectors;
  int64_t slots;
};

// The indexed axes that have entries, in the order of their numbers in x.
struct Indices {
  explicit Indices(const MeshProblem& problem);

  // -1 for a whole axis.
  int number_of(const MeshAxis& axis) const;
  // Whether every block of a launch can afford to read all the entries.
  bool are_short() const;

  // As IndexedAxis::for_each_slot, over all axes.
  STRIDA_DEVICE bool is_any_outside(int64_t thread, int64_t threads) const {
    bool found = false;
    STRIDA_NO_UNROLL
    for (int number = 0; number < count; ++number) {
      found |= axes[number].for_each_slot(thread, threads, [](auto... /*unused*/) {});
    }
    return found;
  }

  // A whole warp calls this. If a lane has met a bad index, the warp records the call's first one.
  // It searches from the start, so the report does not depend on which warp gets there first.
  STRIDA_DEVICE void report_if(bool has_met_one) const {
    if (skips || ballot(has_met_one) == 0) return;
    if (ballot(atomic_load(&record->state) != FaultRecord::kEmpty) != 0) return;
    STRIDA_NO_UNROLL
    for (int number = 0; number < count; ++number) {
      const IndexedAxis& axis = axes[number];
      STRIDA_NO_UNROLL
      for (int64_t first = 0; first < axis.slots; first += kWarpSize) {
        const auto place = axis.place_of(smaller(first + lane_id(), axis.slots - 1));
        const uint32_t bad_lanes = ballot(axis.position(place) < 0);
        if (bad_lanes == 0) continue;
        if (lane_id() != lowest_set_bit(bad_lanes)) return;
        const DType type = axis.index.dtype;
        return record_fault(
            record, {axis.given_axis, type == DType::kUInt64, batched ? place.item : -1, place.step,
                     load_integer(axis.address(place), type), axis.extent});
      }
    }
  }

  int count = 0;
  bool skips;
  bool batched;
  FaultRecord* record = nullptr;  // set it before a launch, unless `skips`
  IndexedAxis axes[kMaxRank] = {};
};

// In a kernel of kMeshThreads: this thread's number in the grid, and the grid's threads.
STRIDA_DEVICE int64_t grid_thread() { return block_id() * tuning::kMeshThreads + thread_id(); }
STRIDA_DEVICE int64_t grid_threads() { return block_count() * tuning::kMeshThreads; }

// For a kernel that shares out this many slots.
int64_t blocks_for_slots(const Queue& queue, int64_t slots);

// For a call that moves no data: only records a bad index.
void check_indices(const Queue& queue, const Indices& indices);

}  // namespace strida::cuda::meshing
