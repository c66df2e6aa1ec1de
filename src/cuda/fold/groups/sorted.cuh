// Folds the runs of runs.cuh: a thread takes one run for one result. If a few threads of a block
// have long runs, the others help them. They fold parts of a run where the order is free, and
// otherwise load the members, which leaves the owner only its additions.
#pragma once

#include "cuda/fold/groups/members.cuh"
#include "cuda/runtime/collectives.cuh"

namespace strida::cuda {

// A tile has several results, which neighbouring threads take, and the segments of one chunk for
// each.
template <class Fold>
struct FoldRuns {
  using State = typename Fold::State;
  using Running = typename Fold::Running;
  using Loaded = Members<Fold::kIsWeighted>;
  static constexpr bool kIsPlainSum = std::is_same_v<Fold, SumFold<false>>;
  static constexpr int kThreads = tuning::kFoldThreads;
  static constexpr int kBlocksPerSm =
      kIsPlainSum ? tuning::kFoldUsualBlocksPerSm : tuning::kFoldHeavyBlocksPerSm;
  struct Run {
    int64_t first;
    int64_t end;
    uint64_t column;
  };
  struct Shared {
    State table[kThreads];
    std::conditional_t<Fold::kIsExact, State, Loaded> parts[kThreads];
    Run helped[tuning::kGroupMostHelped];
    BlockSums<uint32_t> ranks;
  };

  Fold fold;
  MemberReader reader;
  GroupFindings findings;
  const int64_t* list;
  const int64_t* firsts;
  bool is_usual;  // a sum of float32 with no mask, whose list has offsets in x
  int alone;      // the members that a thread folds before it asks for help
  RunJoin segments;
  // Results are taken in the order of x's memory: by the kept axes inside the groups' axis, by
  // group, and by the other kept axes.
  Divisor<uint64_t> inner;
  Divisor<uint64_t> groups;
  int log_results;  // of a tile
  int64_t results;
  Divisor<uint64_t> tiles_per_chunk;

  STRIDA_HD int64_t tiles() const { return tiles_per_chunk.value() * segments.chunks(); }

  STRIDA_DEVICE void operator()() const {
    if (findings.is_called_off()) return;
    const int place = thread_id() & ((1 << log_results) - 1);
    const int in_chunk = thread_id() >> log_results;
    for (int64_t tile = block_id(); tile < tiles(); tile += block_count()) {
      uint64_t chunk = tile;
      uint64_t outer = (tiles_per_chunk.peel(chunk) << log_results) + place;
      const auto segment = static_cast<int64_t>(chunk << segments.log_run) + in_chunk;
      int64_t result = -1;
      Run run{};
      if (static_cast<int64_t>(outer) < results && segment < segments.states) {
        run.column = inner.peel(outer);
        const uint64_t group = groups.peel(outer);
        run.column += outer * inner.value();
        result = static_cast<int64_t>(group * fold.outputs.results_per_group.value() + run.column);
        run.first = load_input<int64_t>(firsts + group * segments.states + segment);
        run.end = load_input<int64_t>(firsts + group * segments.states + segment + 1);
      }
      Running running = fold.start();
      bool has_moved = true;
      STRIDA_NO_UNROLL
      for (int round = 1;; ++round) {
        if (add_run(running, run)) findings.note_nan(result);
        if (has_moved) {
          shared_memory<Shared>()->table[(place << segments.log_run) + in_chunk] =
              fold.finish(running, has_moved);
        }
        if (!Fold::kHasAnchor || round == kMostAnchorRounds || sync_block_count(has_moved) == 0)
          break;
        if (!has_moved) run.first = run.end;
      }
      // Each thread is asked only for the result at its own place.
      segments.join(fold, 1 << log_results, chunk, [&](int) { return result; });
    }
  }

  // The whole block calls this. Like the next three, it returns whether it met a NaN.
  STRIDA_DEVICE bool add_run(Running& running, Run run) const {
    bool has_nan = false;
    STRIDA_NO_UNROLL
    for (int open = kThreads; open != 0; open = sync_block_count(run.first < run.end)) {
      if (open <= tuning::kGroupMostHelped) {
        has_nan |= add_with_help(running, run, open);
      } else {
        has_nan |= add_alone(running, run.first, smaller(run.first + alone, run.end), run.column);
        run.first += alone;
      }
    }
    return has_nan;
  }

  // The block's threads are dealt evenly to the `open` runs, and each takes the next part of one.
  STRIDA_DEVICE bool add_with_help(Running& running, Run& run, int open) const {
    Shared& shared = *shared_memory<Shared>();
    const bool is_open = run.first < run.end;
    const int rank = static_cast<int>(shared.ranks.of(is_open ? 1 : 0).before);
    if (is_open) shared.helped[rank] = run;
    sync_block();
    const int log_open = 32 - leading_zeros(static_cast<uint32_t>(open - 1));
    const int length = Fold::kIsExact ? alone : Loaded::kSize;
    if (const int served = thread_id() & ((1 << log_open) - 1); served < open) {
      Run part = shared.helped[served];
      part.first += (thread_id() >> log_open) * length;
      if constexpr (Fold::kIsExact) {
        Running own = fold.start();
        add_alone(own, part.first, smaller(part.first + length, part.end), part.column);
        shared.parts[thread_id()] = own;
      } else if (part.first < part.end) {
        shared.parts[thread_id()] = load(reader.at(part.column), part.first, part.end);
      }
    }
    sync_block();
    bool has_nan = false;
    STRIDA_NO_UNROLL
    for (int part = rank; part < kThreads && run.first < run.end; part += 1 << log_open) {
      if constexpr (Fold::kIsExact) running = fold.combine(running, shared.parts[part]);
      if constexpr (!Fold::kIsExact) has_nan |= add(running, shared.parts[part]);
      run.first += length;
    }
    return has_nan;
  }

  STRIDA_DEVICE bool add_alone(Running& running, int64_t first, int64_t end,
                               uint64_t column) const {
    if (first >= end) return false;
    const MemberReader::Column from = reader.at(column);
    if constexpr (kIsPlainSum) {
      if (is_usual) {
        auto& [count, sum] = running.sums.at;
        const float nans = add_floats<tuning::kGroupFloatsInFlight>(
            sum, reader.inputs.x + from[Operands::kX], list + first, list + end);
        count += static_cast<float>(static_cast<int>(end - first)) - nans;
        if (!reader.inputs.skipna && nans != 0) sum = NAN;
        return false;
      }
    }
    bool has_nan = false;
    STRIDA_NO_UNROLL
    for (; first < end; first += Loaded::kSize) has_nan |= add(running, load(from, first, end));
    return has_nan;
  }

  // By value, so that no load waits for an addition.
  STRIDA_DEVICE bool add(Running& running, Loaded members) const {
    bool has_nan = false;
    STRIDA_UNROLL
    for (int i = 0; i < Loaded::kSize; ++i) {
      if ((members.present >> i & 1) != 0) has_nan |= fold.add(running, members.all[i]);
    }
    return has_nan;
  }

  // The last member stands in for those beyond it.
  STRIDA_DEVICE Loaded load(const MemberReader::Column& from, int64_t first, int64_t end) const {
    const auto count = static_cast<int>(smaller(end - first, Loaded::kSize));
    const auto positions = make_pack<Loaded::kSize>(
        [&](int i) { return load_input<int64_t>(list + first + (i < count ? i : count - 1)); });
    return reader.load<Fold>(from, positions, (1U << count) - 1);
  }

  // Takes kCount members at a time, and the rest in ever smaller rounds, so no load has a
  // condition. It counts the NaNs, and adds +0 for each: a sum that starts from +0 is never -0.
  template <int kCount>
  STRIDA_DEVICE static float add_floats(double& sum, const std::byte* column,
                                        const int64_t* offsets, const int64_t* end) {
    float nans = 0;
    STRIDA_NO_UNROLL
    for (; end - offsets >= kCount; offsets += kCount) {
      const auto values = make_pack<kCount>(
          [&](int i) { return load_input<float>(column + load_input<int64_t>(offsets + i)); });
      STRIDA_UNROLL
      for (int i = 0; i < kCount; ++i) {
        nans += is_nan(values[i]) ? 1.0F : 0.0F;
        sum += is_nan(values[i]) ? 0.0F : values[i];
      }
    }
    if constexpr (kCount > 1) nans += add_floats<kCount / 2>(sum, column, offsets, end);
    return nans;
  }
};

}  // namespace strida::cuda
