// Folds few groups with no sort, in one read of x and of the labels. A team of lanes walks along
// one segment of one column, and keeps a table in shared memory with an entry for each group. Where
// several lanes have one label, the first adds their members in turn. The block's teams have
// neighbouring segments, and join their tables into a chunk.
#pragma once

#include "cuda/fold/groups/members.cuh"
#include "cuda/runtime/fault.cuh"

namespace strida::cuda {

template <class Fold>
struct FoldInTables {
  using Own = Member<Fold::kIsWeighted>;
  static constexpr int kAtOnce = Members<Fold::kIsWeighted>::kSize;
  static constexpr int kThreads = tuning::kFoldThreads;
  static constexpr int kBlocksPerSm = tuning::kGroupWarpsPerSm * kWarpSize / kThreads;
  union Entry {
    typename Fold::Running running;
    typename Fold::State state;
  };
  // Behind all the entries, each has a word for the lanes that have its label.
  static constexpr int kBytesPerGroup = sizeof(Entry) + sizeof(uint32_t);

  Fold fold;
  MemberReader reader;
  GroupFindings findings;
  Labels labels;
  int64_t first_position;  // of these labels, among all
  int length;              // of a segment
  int log_lanes;           // of a team
  RunJoin segments;

  int threads() const { return 1 << (segments.log_run + log_lanes); }
  STRIDA_HD int64_t tiles() const {
    return segments.chunks() * fold.outputs.results_per_group.value();
  }
  // Shared memory starts with a member for each thread.
  STRIDA_HD int entries_from() const { return sizeof(Own) << (segments.log_run + log_lanes); }
  STRIDA_HD int size() const { return static_cast<int>(labels.size); }
  size_t shared_bytes() const {
    return entries_from() + (size() * kBytesPerGroup << segments.log_run);
  }

  STRIDA_DEVICE int team() const { return thread_id() >> log_lanes; }
  STRIDA_DEVICE int lane_in_team() const { return thread_id() & ((1 << log_lanes) - 1); }
  STRIDA_DEVICE Entry* table(int number) const {
    return shared_memory<Entry>(entries_from()) + number * size();
  }
  STRIDA_DEVICE uint32_t* lanes_by_group() const {
    return reinterpret_cast<uint32_t*>(table(1 << segments.log_run)) + team() * size();
  }
  STRIDA_DEVICE int64_t result_of(uint32_t group, uint64_t column) const {
    return static_cast<int64_t>(group * fold.outputs.results_per_group.value() + column);
  }

  STRIDA_DEVICE void operator()() const {
    for (int64_t tile = block_id(); tile < tiles(); tile += block_count()) {
      uint64_t chunk = tile;
      const uint64_t column = fold.outputs.results_per_group.peel(chunk);
      fold_segment((static_cast<int64_t>(chunk << segments.log_run) + team()) * length, column);
      sync_block();
      join_tables(static_cast<int64_t>(chunk), column);
      sync_block();
    }
  }

  template <class Visit>
  STRIDA_DEVICE void for_own_groups(Visit visit) const {
    STRIDA_NO_UNROLL
    for (int group = lane_in_team(); group < size(); group += 1 << log_lanes)
      visit(table(team())[group], group);
    sync_warp();
  }

  // Leaves the states in the team's table. An entry whose anchor stays gives the same state again.
  STRIDA_DEVICE void fold_segment(int64_t first, uint64_t column) const {
    for_own_groups([&](Entry& entry, int group) {
      entry.running = fold.start();
      lanes_by_group()[group] = 0;
    });
    const auto count = static_cast<int>(std::clamp<int64_t>(labels.count - first, 0, length));
    STRIDA_NO_UNROLL
    for (int round = 1;; ++round) {
      add_segment(smaller(first, labels.count - 1), count, column);
      bool has_moved = false;
      if (Fold::kHasAnchor && round < kMostAnchorRounds) {
        for_own_groups([&](Entry entry, int) {
          bool moves = false;
          fold.finish(entry.running, moves);
          has_moved |= moves;
        });
      }
      const bool is_last = !Fold::kHasAnchor || ballot(has_moved) == 0;
      for_own_groups([&](Entry& entry, int) {
        const auto state = fold.finish(entry.running, has_moved);
        if (is_last) entry.state = state;
      });
      if (is_last) return;
    }
  }

  // The last member stands in for those beyond it.
  STRIDA_DEVICE void add_segment(int64_t first, int count, uint64_t column) const {
    const MemberReader::Column from = reader.at(column, first);
    const uint32_t last = std::max(count - 1, 0);
    STRIDA_NO_UNROLL
    for (int next = lane_in_team(); ballot(next < count) != 0; next += kAtOnce << log_lanes) {
      const auto positions = make_pack<kAtOnce>(
          [&](int i) { return std::min<uint32_t>(next + (i << log_lanes), last); });
      const auto groups = load_cells(labels.at(first), labels.stride, labels.type, positions, true);
      const uint32_t known = flags_where<kAtOnce>(
          [&](int i) { return groups[i] < static_cast<uint64_t>(labels.size); });
      if (known != (1U << kAtOnce) - 1) note_bad_labels(first, positions, groups);
      const int own = std::min(((count - next - 1) >> log_lanes) + 1, int{kAtOnce});
      const auto members =
          reader.load<Fold>(from, positions, known & ((1U << std::max(own, 0)) - 1));
      STRIDA_UNROLL
      for (int i = 0; i < kAtOnce; ++i)
        add((members.present >> i & 1) != 0, static_cast<uint32_t>(groups[i]), members.all[i],
            column);
    }
  }

  template <class Positions, class Groups>
  STRIDA_DEVICE void note_bad_labels(int64_t first, Positions positions, Groups groups) const {
    uint32_t bad = UINT32_MAX;
    STRIDA_UNROLL
    for (int i = kAtOnce - 1; i >= 0; --i) {
      const auto label = static_cast<int64_t>(groups[i]);
      if (label >= labels.size || (label < 0 && labels.type == DType::kUInt64)) bad = positions[i];
    }
    if (bad != UINT32_MAX) atomic_max(findings.bad_label, ~(first_position + first + bad));
  }

  // The whole warp calls this, with a member for each lane.
  STRIDA_DEVICE void add(bool is_present, uint32_t group, Own member, uint64_t column) const {
    Own* of_lanes = shared_memory<Own>() + warp_id() * kWarpSize;
    of_lanes[lane_id()] = member;
    if (is_present) atomic_or(lanes_by_group() + group, 1U << lane_id());
    sync_warp();
    uint32_t lanes = is_present ? lanes_by_group()[group] : 0;
    sync_warp();
    if (is_present && (lanes & lanes_below()) == 0) {
      lanes_by_group()[group] = 0;
      auto running = table(team())[group].running;
      const auto before = running;
      bool has_nan = fold.add(running, member);
      STRIDA_NO_UNROLL
      while ((lanes &= lanes - 1) != 0)
        has_nan |= fold.add(running, of_lanes[lowest_set_bit(lanes)]);
      table(team())[group].running = running;
      if constexpr (Fold::kMayTryAgain) {
        // Only the first is noted, since the notes of all teams meet in a few words.
        if (has_nan && !is_nan(before.sums.at[1])) findings.note_nan(result_of(group, column));
      }
    }
    sync_warp();
  }

  // A thread takes a group through all the levels of RunJoin.
  STRIDA_DEVICE void join_tables(int64_t chunk, uint64_t column) const {
    const auto count = static_cast<int>(
        smaller(segments.states - (chunk << segments.log_run), 1 << segments.log_run));
    STRIDA_NO_UNROLL
    for (int group = thread_id(); group < size(); group += thread_count()) {
      STRIDA_NO_UNROLL
      for (int distance = 1; distance < count; distance *= 2) {
        STRIDA_NO_UNROLL
        for (int first = 0; first + distance < count; first += 2 * distance) {
          auto& state = table(first)[group].state;
          state = fold.combine(state, table(first + distance)[group].state);
        }
      }
      segments.sink.keep(result_of(group, column), chunk, table(0)[group].state);
    }
  }
};

// After FoldInTables, and before anything is written.
struct ReportBadLabel {
  static constexpr int kThreads = kWarpSize;

  Labels labels;
  GroupFindings findings;
  FaultRecord* record;

  STRIDA_DEVICE void operator()() const {
    const auto position = static_cast<int64_t>(~*findings.bad_label);
    if (thread_id() != 0 || position < 0 || *findings.has_failed != 0) return;
    *findings.has_failed = 1;
    record_fault(record, labels.bad(position, load_integer(labels.at(position), labels.type)));
  }
};

}  // namespace strida::cuda
