// Reduces across rows: each thread carries a pack of neighbouring results, its "columns". This
// kernel takes any layout, and uses wide loads where the columns are contiguous and aligned.
//
// Number a result's elements by leaf, and within the leaf by bit-reversed index. The whole order of
// core/sum_order.hpp is then one tree of adjacent pairs over those "rows". A thread folds a subtree
// of it, its "part", and the block joins its threads' parts into a chunk.
#pragma once

#include "cuda/fold/part.cuh"
#include "cuda/fold/pass.cuh"

namespace strida::cuda {

struct AcrossPlan {
  // An upper bound that does not depend on the kept axes.
  static int64_t most_chunks(const Axes<2>& reduced, const ReducerTraits& traits);

  AcrossPlan(const Slices& slices, const ReducerTraits& traits, const Limits& limits);

  Leaves leaves;
  int log_leaf;  // the rows of a leaf, with padding

  Axis<2> column;
  int log_team;  // threads that share the loads and stores of adjacent packs of columns
  Divisor<uint64_t> teams_per_row;
  int64_t teams;
  bool has_wide_loads;

  // A block is 2^log_parts parts of a chunk, times the packs of columns that fill it.
  int log_rows;  // of one part
  int log_parts;
  int log_parts_in_leaf;  // the low bits of a part's number, which count within a leaf
  bool parts_are_neighbours;
  Divisor<uint64_t> tiles_per_chunk;
  int64_t chunks;
};

// 16 bytes of columns, unless their running values would take too many registers.
template <class Reducer>
constexpr int columns_of() {
  constexpr int kElement = sizeof(typename Reducer::Raw);
  constexpr int kValues = HasAnchor<Reducer> ? 4 : (Reducer::kOrdered ? 2 : 1);
  constexpr int kFit = tuning::kFoldAcrossRunningBytes / kValues / sizeof(typename Reducer::Term);
  return std::max(std::min({kPackBytes / kElement, kFit, 8}), 4 / kElement);
}

template <class Reducer>
struct ReduceAcross {
  using Raw = typename Reducer::Raw;
  using Term = typename Reducer::Term;
  using State = typename Reducer::State;
  static constexpr int kColumns = columns_of<Reducer>();
  using Loaded = Packed<Raw, kColumns>;
  using Terms = Pack<Term, kColumns>;
  static constexpr int kThreads = tuning::kFoldThreads;
  static constexpr int kBlocksPerSm = HasAnchor<Reducer> || sizeof(Terms) > 32
                                          ? tuning::kFoldHeavyBlocksPerSm
                                          : tuning::kFoldUsualBlocksPerSm;

  // One value for each column of each thread.
  template <class T>
  using Table = T[kColumns][kThreads];
  struct Unused {};
  struct alignas(16) Shared {
    std::conditional_t<Reducer::kOrdered, Subtrees<Terms>, Unused> subtrees;
    std::conditional_t<HasAnchor<Reducer>, Table<Term>, Unused> sums;
    Table<State> states;
  };

  Reducer reducer;
  AcrossPlan plan;
  Indexer<2> outer;  // the kept axes, but for the columns'
  const std::byte* x;
  Sink sink;

  STRIDA_HD int64_t tiles() const { return plan.tiles_per_chunk.value() * plan.chunks; }

  // Beyond Shared: a reducer of two passes keeps each thread's rows there.
  size_t extra_shared_bytes() const {
    return HasAnchor<Reducer> ? kThreads * sizeof(Loaded) << plan.log_rows : 0;
  }

  STRIDA_DEVICE int log_packs() const { return tuning::kFoldLogThreads - plan.log_parts; }
  // Where the part's number starts among the bits of a thread's.
  STRIDA_DEVICE int part_shift() const { return plan.parts_are_neighbours ? 0 : log_packs(); }
  STRIDA_DEVICE int own_part() const {
    return thread_id() >> part_shift() & ((1 << plan.log_parts) - 1);
  }

  STRIDA_DEVICE void operator()() const {
    if (is_called_off(reducer)) return;
    const int pack =
        thread_id() >> (plan.parts_are_neighbours ? plan.log_parts : 0) & ((1 << log_packs()) - 1);
    const int member = pack & ((1 << plan.log_team) - 1);

    bool has_marked = false;
    for (int64_t tile = block_id(); tile < tiles(); tile += block_count()) {
      uint64_t chunk = tile;
      uint64_t team = ((plan.tiles_per_chunk.peel(chunk) << log_packs()) + pack) >> plan.log_team;
      const bool exists = static_cast<int64_t>(team) < plan.teams;
      const int64_t first_column = plan.teams_per_row.peel(team) * kColumns << plan.log_team;
      const auto columns = static_cast<int>(
          exists ? smaller(plan.column.extent - first_column, kColumns * kWarpSize) : 0);
      const Offsets<2> row = outer(team);

      fold(find_part(x + row[0] + first_column * plan.column.stride[0], columns, member, chunk));
      join(shared_memory<Shared>()->states, HasAnchor<Reducer> ? plan.log_parts_in_leaf : 0,
           plan.log_parts, [&](State a, State b) { return reducer.combine(a, b); });
      sync_warp();
      has_marked |= own_part() == 0 &&
                    write(row[1] + first_column * plan.column.stride[1], chunk, columns, member);
      sync_block();
    }
    mend_tiles(reducer, has_marked, [&](int64_t tile) { return first_result(tile); });
  }

  // For a launch of one chunk.
  STRIDA_DEVICE int64_t first_result(int64_t tile) const {
    uint64_t row = smaller(tile << log_packs() >> plan.log_team, plan.teams);
    const auto column =
        static_cast<int64_t>(plan.teams_per_row.peel(row) * kColumns << plan.log_team);
    return static_cast<int64_t>(row) * plan.column.extent + column;
  }

  // Parts are numbered so that neighbours read neighbouring rows of a leaf.
  STRIDA_DEVICE int place_of(int part) const {
    const int bits = plan.log_parts_in_leaf;
    return part >> bits << bits | reverse_bits(part, bits);
  }

  STRIDA_DEVICE Part<Raw, kColumns> find_part(const std::byte* team_x, int columns, int member,
                                              int64_t chunk) const {
    const int log_spacing = plan.log_leaf - plan.log_rows;
    const int64_t place = (chunk << plan.log_parts) + place_of(own_part());
    const Leaves::Leaf leaf = plan.leaves[place >> log_spacing];
    const int first_row = reverse_bits(static_cast<int>(place), log_spacing);
    const Offsets<2> step = plan.leaves.line.stride;

    // With wide loads a thread has adjacent columns. Otherwise the team's threads take turns, which
    // keeps each narrow load coalesced.
    const int first_column = plan.has_wide_loads ? member * kColumns : member;
    const int column_shift = plan.has_wide_loads ? 0 : plan.log_team;
    const int own_columns = ((columns - first_column - 1) >> column_shift) + 1;
    return {team_x + leaf.offset + first_row * step[0] + first_column * plan.column.stride[0],
            step[0] << log_spacing,
            plan.column.stride[0] << column_shift,
            ((leaf.length - first_row - 1) >> log_spacing) + 1,
            own_columns,
            plan.has_wide_loads && own_columns >= kColumns,
            leaf.position + first_row * step[1],
            step[1] << log_spacing};
  }

  // Leaves the part's states in the table.
  STRIDA_DEVICE void fold(const Part<Raw, kColumns>& part) const {
    Shared& shared = *shared_memory<Shared>();
    if constexpr (HasAnchor<Reducer>) {
      fold_twice(part);
    } else if constexpr (Reducer::kOrdered) {
      const Terms sums =
          add_part(reducer, plan.log_rows, shared.subtrees, [&](int first, int step) {
            const auto rows = part.template load<kBatch>(first, step, reducer.padding);
            return add_by_halves<kBatch>(reducer, [&](int i) { return reducer.terms(rows[i]); });
          });
      put(shared.states, [&](int column) { return sums[column]; });
    } else {
      const auto running = scan_part<kBatch>(reducer, part, reducer.padding, [](int, Loaded) {});
      put(shared.states, [&](int column) {
        return running[column].state(reducer, part.first_position, part.position_step);
      });
    }
  }

  // The block has whole leaves. Only the first part of each leaves a state that counts.
  STRIDA_DEVICE void fold_twice(const Part<Raw, kColumns>& part) const {
    Shared& shared = *shared_memory<Shared>();
    std::byte* own_rows = shared_memory<std::byte>(sizeof(Shared) + thread_id() * sizeof(Loaded));
    const auto kept_row = [&](int row) { return own_rows + row * (kThreads * sizeof(Loaded)); };

    // Twice the usual rows are in flight, since the block loads nothing in its second pass.
    const auto running =
        scan_part<2 * kBatch>(reducer.anchor, part, reducer.padding,
                              [&](int row, Loaded items) { store(kept_row(row), items); });
    put(shared.sums, [&](int column) { return running[column].sum; });
    join(shared.sums, 0, plan.log_parts_in_leaf,
         [&](Term a, Term b) { return reducer.anchor.add(a, b); });
    sync_block();
    const int leader = thread_id() & ~(((1 << plan.log_parts_in_leaf) - 1) << part_shift());
    const Terms anchors =
        make_pack<kColumns>([&](int column) { return shared.sums[column][leader]; });
    sync_block();

    const Terms sums = add_part(reducer, plan.log_rows, shared.subtrees, [&](int first, int step) {
      return add_by_halves<kBatch>(reducer, [&](int i) {
        const int row = first + i * step;
        if (row >= part.rows) return make_pack<kColumns>([&](int) { return reducer.neutral(); });
        return reducer.terms(load<Loaded>(kept_row(row)), anchors);
      });
    });
    put(shared.sums, [&](int column) { return sums[column]; });
    join(shared.sums, 0, plan.log_parts_in_leaf, [&](Term a, Term b) { return reducer.add(a, b); });
    put(shared.states, [&](int column) {
      // The padding's anchor need not be the identity's.
      return part.rows == 0 ? reducer.identity()
                            : reducer.of_leaf(anchors[column], shared.sums[column][thread_id()]);
    });
  }

  template <class T, class Make>
  STRIDA_DEVICE static void put(Table<T>& table, Make make) {
    STRIDA_UNROLL
    for (int column = 0; column < kColumns; ++column) table[column][thread_id()] = make(column);
  }

  // Takes the tree over the parts from one level to another. A subtree's first part gets its
  // values.
  template <class T, class Combine>
  STRIDA_DEVICE void join(Table<T>& table, int from, int to, Combine combine) const {
    int joined = (1 << from) - 1;
    STRIDA_NO_UNROLL
    for (int level = from; level < to; ++level) {
      const int bit = place_of(1 << level);
      joined |= bit;
      sync_block();
      if ((own_part() & joined) != 0) continue;
      const int other = thread_id() + (bit << part_shift());
      put(table,
          [&](int column) { return combine(table[column][thread_id()], table[column][other]); });
    }
  }

  // The team's threads take turns, so that the stores are coalesced.
  STRIDA_DEVICE bool write(int64_t offset, int64_t chunk, int columns, int member) const {
    const Table<State>& states = shared_memory<Shared>()->states;
    bool has_marked = false;
    STRIDA_NO_UNROLL
    for (int turn = 0; turn < kColumns; ++turn) {
      const uint32_t column = member + (turn << plan.log_team);
      if (static_cast<int>(column) >= columns) break;
      const int holder = thread_id() + (plan.has_wide_loads ? column / kColumns - member : 0);
      has_marked |= sink.put(reducer, offset + column * plan.column.stride[1], chunk,
                             states[plan.has_wide_loads ? column % kColumns : turn][holder]);
    }
    return has_marked;
  }
};

}  // namespace strida::cuda
