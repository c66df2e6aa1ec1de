// The tables' layout, and the kernels that fill them for long indices.
#include "cuda/mesh/tables.cuh"

#include <algorithm>

#include "cuda/mesh/claims.cuh"
#include "cuda/runtime/launch.cuh"
#include "cuda/sort/search.cuh"

namespace strida::cuda::meshing {
namespace {

// What the first kernel on an axis needs.
struct IndexReader {
  static constexpr int kThreads = tuning::kMeshThreads;

  IndexedAxis axis;
  Indices indices;
  uint64_t* failed;

  template <class Visit>
  STRIDA_DEVICE void check_each_slot(Visit visit) const {
    const bool is_any_outside = axis.for_each_slot(grid_thread(), grid_threads(), visit);
    if (is_any_outside && !indices.skips) atomic_or(failed, 1);
    indices.report_if(is_any_outside);
  }
};

// Leaves the number of each slot's cell in place of its offset.
struct ClaimPositions : IndexReader {
  uint64_t* cells;
  int64_t* x_offsets;

  STRIDA_DEVICE void operator()() const {
    const auto key_at = [&](int64_t slot) {
      const IndexedAxis::EntryAt place = axis.place_of(slot);
      return key_of(axis, place.item, axis.position(place));
    };
    check_each_slot([&](int64_t slot, IndexedAxis::EntryAt place, int64_t position) {
      if (position < 0) return;
      const uint64_t key = key_of(axis, place.item, position);
      x_offsets[slot] = static_cast<int64_t>(claim<true>(cells, axis, slot, key, key_at));
    });
  }
};

struct MarkWinners {
  static constexpr int kThreads = tuning::kMeshThreads;

  IndexedAxis axis;
  const uint64_t* cells;
  int64_t* x_offsets;

  STRIDA_DEVICE void operator()() const {
    axis.for_each_slot(grid_thread(), grid_threads(), [&](int64_t slot, auto, int64_t position) {
      const auto cell = static_cast<uint64_t>(x_offsets[slot]);
      // The bound matters only if the index has changed since the claims.
      const bool wins =
          position >= 0 && cell < cell_count(axis) && load_input<int64_t>(cells + cell) == slot + 1;
      x_offsets[slot] = wins ? position * axis.x_stride : kNowhere;
    });
  }
};

// Padding gets the extent for its key, and so sorts behind every position. After a bad index no
// table is read, so it needs no key of its own, which could cost the sort another pass.
STRIDA_HD int64_t largest_key(const IndexedAxis& axis, const Indices& indices) {
  return indices.skips || axis.extent == 0 ? axis.extent : axis.extent - 1;
}

struct MakePairs : IndexReader {
  PairLists pairs;

  STRIDA_DEVICE void operator()() const {
    check_each_slot([&](int64_t slot, IndexedAxis::EntryAt place, int64_t position) {
      const int64_t key = position < 0 ? largest_key(axis, indices) : position;
      pairs.put_in_list(place.item, slot, key, place.step);
    });
  }
};

// Makes the table of an add from the sorted pairs.
struct MarkRuns {
  static constexpr int kThreads = tuning::kMeshThreads;

  IndexedAxis axis;
  PairLists pairs;
  Table table;
  std::byte* memory;
  Divisor<uint64_t> keys;  // of one vector, where the steps are positions

  // The first slot in [low, high) whose key is at least `key`, or else `high`.
  STRIDA_DEVICE int64_t first_from(uint64_t key, int64_t low, int64_t high) const {
    return partition_point(low, high, [&](int64_t slot) { return pairs.key(slot) < key; });
  }

  // The first slot of a run is its writer. Most runs are short, so the search starts nearby.
  STRIDA_DEVICE void mark_slot(int64_t slot) const {
    const int64_t vector_first = slot - axis.place_of(slot).step;
    const int64_t vector_end = vector_first + static_cast<int64_t>(axis.length.value());
    const uint64_t key = pairs.key(slot);
    const bool writes = key != static_cast<uint64_t>(axis.extent) &&
                        (slot == vector_first || pairs.key(slot - 1) != key);
    int64_t end = slot;
    if (writes) {
      int64_t reach = 1;
      while (slot + reach < vector_end && pairs.key(slot + reach) == key) reach *= 2;
      end = first_from(key + 1, slot + (reach >> 1) + 1, smaller(slot + reach, vector_end));
    }
    table.run_ends.in(memory)[slot] = end;
    table.x_offsets.in(memory)[slot] =
        writes ? static_cast<int64_t>(key) * axis.x_stride : kNowhere;
  }

  // A position's run ends where that of the next key starts.
  STRIDA_DEVICE void mark_key(int64_t number) const {
    uint64_t item = number;
    const uint64_t key = keys.peel(item);
    const auto length = static_cast<int64_t>(axis.length.value());
    const int64_t first = static_cast<int64_t>(item) * length;
    table.run_firsts.in(memory)[number] = first_from(key, first, first + length);
  }

  STRIDA_DEVICE void operator()() const {
    for (int64_t slot = grid_thread(); slot < axis.slots; slot += grid_threads()) {
      table.value_offsets.in(memory)[slot] = pairs.place(slot) * axis.other_stride;
      if (table.x_offsets.exists()) mark_slot(slot);
    }
    if (table.x_offsets.exists()) return;
    const int64_t count = axis.vectors * static_cast<int64_t>(keys.value());
    for (int64_t number = grid_thread(); number < count; number += grid_threads()) mark_key(number);
  }
};

template <class T>
Column<T> add_column(Arena& layout, int64_t count, int64_t times = 1) {
  const Column<T> column = {static_cast<int64_t>(layout.used())};
  layout.take<T>(count, times);
  return column;
}

// With fewer positions than slots, stepping through the positions leaves fewer threads idle.
bool steps_through_positions(const MeshProblem& problem, const IndexedAxis& axis) {
  const Shape& selection = problem.result.shape;
  int64_t elements = 1;
  for (int number = 0; number < selection.rank; ++number) {
    if (number != axis.given_axis) elements *= selection.extent[number];
  }
  return axis.extent < selection.extent[axis.given_axis] &&
         elements * axis.extent >= capacity<int64_t>(tuning::kMeshLeastWritersByPosition, 8);
}

Table add_table(Arena& layout, const MeshProblem& problem, const IndexedAxis& axis,
                bool is_in_block) {
  const bool adds = problem.op == MeshOp::kAdd;
  Table table;
  auto steps = static_cast<int64_t>(axis.length.value());
  if (adds && !is_in_block && steps_through_positions(problem, axis)) {
    steps = axis.extent + 1;
    table.run_firsts = add_column<int64_t>(layout, axis.vectors, steps);
    table.run_ends = {table.run_firsts.offset + int64_t{sizeof(int64_t)}};
  } else {
    table.x_offsets = add_column<int64_t>(layout, axis.slots);
    if (adds) table.run_ends = add_column<int64_t>(layout, axis.slots);
    if (adds && is_in_block) table.run_firsts = add_column<int64_t>(layout, axis.slots);
  }
  if (adds) table.value_offsets = add_column<int64_t>(layout, axis.slots + kMostAhead);
  table.item_stride = axis.vectors > 1 ? steps : 0;
  return table;
}

BlockScratch add_scratch(Arena& layout, int64_t slots, bool adds) {
  BlockScratch scratch;
  scratch.cells = add_column<uint32_t>(layout, slots, 2);
  scratch.writers = add_column<uint16_t>(layout, slots);
  if (!adds) return scratch;
  scratch.slots_in_runs = add_column<uint32_t>(layout, 1);
  scratch.run_lengths = add_column<uint32_t>(layout, slots);
  scratch.arrivals = add_column<uint16_t>(layout, slots);
  return scratch;
}

}  // namespace

TableMaker::TableMaker(Arena& arena, const MeshProblem& problem, const Indices& indices)
    : adds_(problem.op == MeshOp::kAdd) {
  tables_.are_in_block = indices.are_short();
  Arena layout;
  int64_t most_slots = 0;
  for (int number = 0; number < indices.count; ++number) {
    const IndexedAxis& axis = indices.axes[number];
    tables_.of_axis[number] = add_table(layout, problem, axis, tables_.are_in_block);
    most_slots = std::max(most_slots, axis.slots);
  }
  if (tables_.are_in_block) {
    tables_.scratch = add_scratch(layout, most_slots, adds_);
    tables_.shared_bytes = layout.used();
    return;
  }

  const size_t cleared_from = layout.used();
  const Column<uint64_t> failed = add_column<uint64_t>(layout, indices.skips ? 0 : 1);
  for (int number = 0; number < indices.count; ++number) {
    const IndexedAxis& axis = indices.axes[number];
    const auto length = static_cast<int64_t>(axis.length.value());
    if (adds_) {
      pairs_[number] =
          PairLists::for_ascending_places(arena, axis.vectors, length, largest_key(axis, indices));
    } else {
      cells_[number] = add_column<uint64_t>(layout, static_cast<int64_t>(cell_count(axis)));
    }
  }
  cleared_bytes_ = layout.used() - cleared_from;
  tables_.workspace = arena.take(static_cast<int64_t>(layout.used()));
  if (tables_.workspace == nullptr) return;  // the arena only adds up sizes
  cleared_ = failed.in(tables_.workspace);
  tables_.failed = indices.skips ? nullptr : cleared_;
}

const Tables& TableMaker::make(const Queue& queue, const Indices& indices) const {
  if (tables_.are_in_block) return tables_;
  if (cleared_bytes_ != 0) queue.fill(cleared_, 0, cleared_bytes_);
  std::byte* memory = tables_.workspace;
  for (int number = 0; number < indices.count; ++number) {
    const IndexedAxis& axis = indices.axes[number];
    const Table& table = tables_.of_axis[number];
    const IndexReader reader = {axis, indices, tables_.failed};
    const int64_t blocks = blocks_for_slots(queue, axis.slots);
    if (adds_) {
      launch(queue, MakePairs{reader, pairs_[number]}, blocks);
      const PairLists sorted = pairs_[number].sorted(queue, axis.vectors);
      const Divisor<uint64_t> keys(table.x_offsets.exists() ? 1 : axis.extent + 1);
      launch(queue, MarkRuns{axis, sorted, table, memory, keys}, blocks);
    } else {
      uint64_t* cells = cells_[number].in(memory);
      launch(queue, ClaimPositions{reader, cells, table.x_offsets.in(memory)}, blocks);
      launch(queue, MarkWinners{axis, cells, table.x_offsets.in(memory)}, blocks);
    }
  }
  return tables_;
}

}  // namespace strida::cuda::meshing
