// Folds the runs of group_reduce.
#include "cuda/fold/groups/groups.cuh"

#include "cuda/fold/staged/states.cuh"

namespace strida::cuda {
namespace {

using staged::AnyState;
using staged::Method;
using tuning::kFoldThreads;
using Mixed = staged::Mixed<double>;
using Totals = staged::Totals<double>;
using Column = Offsets<Operands::kInputs>;
using enum Operands::Tensor;

// The members of every run, and the inputs that they lie in.
struct Members {
  static constexpr int kAtOnce = tuning::kGroupMembersInFlight;
  using Cells = Pack<uint64_t, kAtOnce>;

  // Calls take(element, weight) for each present one. Both are doubles, unless it keeps integers.
  template <bool kIsWeighted, class Take>
  STRIDA_DEVICE void for_each(const Column& column, int64_t first, int64_t end, Take take) const {
    STRIDA_NO_UNROLL
    for (; first < end; first += kAtOnce) {
      const auto count = static_cast<int>(smaller(end - first, kAtOnce));
      // The last member stands in for those beyond it.
      const auto positions = make_pack<kAtOnce>(
          [&](int i) { return load_input<int64_t>(list + first + (i < count ? i : count - 1)); });
      uint32_t present = (1U << count) - 1;
      STRIDA_UNROLL
      for (int i = 0; i < kAtOnce && inputs.where != nullptr; ++i) {
        if (load_input<uint8_t>(inputs.where + column[kWhere] + positions[i] * step[kWhere]) == 0)
          present &= ~(1U << i);
      }
      Cells cells;
      STRIDA_NO_UNROLL
      for (int part = inputs.twin != nullptr ? 0 : 1; part < 2; ++part) {
        cells = load_cells(part == 0 ? inputs.twin + column[kTwin] : inputs.x + column[kX],
                           step[kX], inputs.x_type, positions);
        STRIDA_UNROLL
        for (int i = 0; i < kAtOnce; ++i) {
          if (inputs.skipna && is_nan(bit_cast<double>(cells[i]))) present &= ~(1U << i);
        }
      }
      Cells weights = Cells{};
      if constexpr (kIsWeighted)
        weights = load_cells(inputs.second + column[kSecond], step[kSecond], inputs.second_type,
                             positions);
      STRIDA_UNROLL
      for (int i = 0; i < kAtOnce; ++i) {
        if ((present >> i & 1) != 0) take(cells[i], kIsWeighted ? bit_cast<double>(weights[i]) : 1);
      }
    }
  }

  STRIDA_DEVICE Cells load_cells(const std::byte* column, int64_t stride, DType type,
                                 Pack<int64_t, kAtOnce> positions) const {
    const auto load_all = [&]<class Raw>(Numbers<Raw> numbers) {
      const auto raw = make_pack<kAtOnce>(
          [&](int i) { return load_input<Raw>(column + positions[i] * stride); });
      if (keeps_integers) return numbers.template values<uint64_t>(raw);
      return bit_cast<Cells>(numbers.template values<double>(raw));
    };
    if (size_of(type) == 4) return load_all(Numbers<uint32_t>{type});
    if (size_of(type) == 8) return load_all(Numbers<uint64_t>{type});
    return size_of(type) == 2 ? load_all(Numbers<uint16_t>{type})
                              : load_all(Numbers<uint8_t>{type});
  }

  ElementReader inputs;
  bool keeps_integers;
  Indexer<Operands::kInputs> kept;
  Column step;
  const int64_t* list;
  const int64_t* firsts;
  const int32_t* has_failed;
};

// A thread folds one run for one result. A tile has several results, which neighbouring threads
// take, and the segments of one chunk for each.
template <class Family>
struct FoldGroups {
  using State = typename Family::State;
  static constexpr bool kIsMixed = std::is_same_v<Family, Mixed>;
  static constexpr int kThreads = kFoldThreads;
  static constexpr int kBlocksPerSm =
      kIsMixed ? tuning::kFoldUsualBlocksPerSm : tuning::kFoldHeavyBlocksPerSm;
  struct Shared {
    State table[kThreads];
  };

  staged::Recipe recipe;
  staged::RunJoin segments;
  Members members;
  bool is_usual;
  bool compensates;
  // Results are taken in the order of x's memory: by the kept axes inside the groups' axis, by
  // group, and by the other kept axes.
  Divisor<uint64_t> inner;
  Divisor<uint64_t> groups;
  int64_t results;
  int log_results;  // of a tile
  Divisor<uint64_t> tiles_per_chunk;

  STRIDA_HD int64_t tiles() const { return tiles_per_chunk.value() * segments.sink.chunks; }

  STRIDA_DEVICE void operator()() const {
    if (load_input<int32_t>(members.has_failed) != 0) return;
    const int place = thread_id() & ((1 << log_results) - 1);
    const int in_chunk = thread_id() >> log_results;
    for (int64_t tile = block_id(); tile < tiles(); tile += block_count()) {
      uint64_t chunk = tile;
      uint64_t outer = (tiles_per_chunk.peel(chunk) << log_results) + place;
      const auto segment = static_cast<int64_t>(chunk << segments.log_run) + in_chunk;
      int64_t result = -1;
      if (static_cast<int64_t>(outer) < results && segment < segments.states) {
        uint64_t column = inner.peel(outer);
        const uint64_t group = groups.peel(outer);
        column += outer * inner.value();
        result = static_cast<int64_t>(group * recipe.outputs.results_per_group.value() + column);
        const int64_t* run = members.firsts + group * segments.states + segment;
        shared_memory<Shared>()->table[(place << segments.log_run) + in_chunk] =
            fold_run(members.kept(column), load_input<int64_t>(run), load_input<int64_t>(run + 1));
      }
      // Each thread is asked only for the result at its own place.
      segments.join<Family>(recipe, 1 << log_results, chunk, [&](int) { return result; });
    }
  }

  STRIDA_DEVICE State fold_run(const Column& column, int64_t first, int64_t end) const {
    if constexpr (kIsMixed) {
      if (!is_usual) return fold_any(column, first, end);
      Totals totals = add_floats<tuning::kGroupFloatsInFlight>(
          members.inputs.x + column[kX], members.list + first, members.list + end,
          {{0, 0}, end - first});
      if (!members.inputs.skipna && totals.count < end - first) totals.sums.sum = NAN;
      return AnyState::of(totals);
    } else {
      RunningTally<Family::kKind, double, true> tally;
      tally.start(NAN);
      STRIDA_NO_UNROLL
      for (int round = 1;; ++round) {
        add_members(tally, column, first, end);
        bool has_moved = false;
        const State state = tally.finish(recipe.outputs.tolerance, has_moved);
        if (!has_moved || round == kMostAnchorRounds) return state;
      }
    }
  }

  template <Tally kTally>
  STRIDA_DEVICE void add_members(RunningTally<kTally, double, true>& tally, const Column& column,
                                 int64_t first, int64_t end) const {
    members.for_each<TallyOf<kTally, double>::kIsWeighted>(
        column, first, end,
        [&](uint64_t cell, double weight) { tally.add(true, weight, bit_cast<double>(cell)); });
    if (!compensates) tally.lost = {};
  }

  // Takes kCount members at a time, and the rest in ever smaller rounds, so no load has a
  // condition. A sum that starts from +0 is never -0, so adding +0 for a NaN changes nothing.
  template <int kCount>
  STRIDA_DEVICE Totals add_floats(const std::byte* column, const int64_t* offsets,
                                  const int64_t* end, Totals totals) const {
    STRIDA_NO_UNROLL
    for (; end - offsets >= kCount; offsets += kCount) {
      const auto values = make_pack<kCount>(
          [&](int i) { return load_input<float>(column + load_input<int64_t>(offsets + i)); });
      float nans = 0;
      STRIDA_UNROLL
      for (int i = 0; i < kCount; ++i) {
        nans += is_nan(values[i]) ? 1.0F : 0.0F;
        totals.sums.sum += is_nan(values[i]) ? 0.0F : values[i];
      }
      totals.count -= static_cast<int>(nans);
    }
    if constexpr (kCount > 1) return add_floats<kCount / 2>(column, offsets, end, totals);
    return totals;
  }

  STRIDA_DEVICE AnyState fold_any(const Column& column, int64_t first, int64_t end) const {
    // A sum of floats keeps its bits in `value`, and what it has lost in `position`.
    staged::Counted total{};
    members.for_each<false>(column, first, end, [&](uint64_t cell, double /*weight*/) {
      ++total.count;
      if (recipe.method == Method::kSum) {
        auto sum = bit_cast<double>(total.value);
        auto lost = bit_cast<double>(total.position);
        add_compensated(sum, lost, bit_cast<double>(cell));
        total.value = bit_cast<uint64_t>(sum);
        total.position = bit_cast<int64_t>(lost);
      } else if (recipe.method == Method::kExtreme) {
        const uint64_t key = recipe.key.encode(cell);
        total.value = key > total.value ? key : total.value;
      } else {
        total.value += cell;
      }
    });
    if (recipe.method != Method::kSum) return AnyState::of(total);
    const double lost = compensates ? bit_cast<double>(total.position) : 0;
    return AnyState::of(
        Totals{{0, compensated_total(bit_cast<double>(total.value), lost)}, total.count});
  }
};

// A thread takes all the members of a marked result.
template <Tally kTally>
struct TryGroupsAgain {
  static constexpr int kThreads = kFoldThreads;

  Outputs outputs;
  Members members;
  int64_t segments;
  int64_t results;

  STRIDA_DEVICE void operator()() const {
    if (load_input<int32_t>(members.has_failed) != 0) return;
    STRIDA_NO_UNROLL
    for (int64_t result = block_id() * kThreads + thread_id(); result < results;
         result += block_count() * kThreads) {
      if (outputs.is_marked(result)) mend(result);
    }
  }

  STRIDA_DEVICE void mend(int64_t result) const {
    uint64_t group = result;
    const Column column = members.kept(outputs.results_per_group.peel(group));
    const int64_t* run = members.firsts + group * segments;
    RunningTally<kTally, Unbounded, true> tally;
    tally.start(Unbounded(NAN));
    STRIDA_NO_UNROLL
    for (int round = 1;; ++round) {
      STRIDA_NO_UNROLL
      for (int64_t at = run[0]; at < run[segments]; ++at) {
        Column offsets = column;
        STRIDA_EACH(input, Operands::kInputs)
        offsets[input] += members.list[at] * members.step[input];
        const Observation member = members.inputs(offsets);
        add_member(tally, member);
        if (member.is_a_nan()) break;
      }
      bool has_moved = false;
      const auto state = tally.finish(outputs.tolerance, has_moved);
      if (!has_moved || round == kMostAnchorRounds)
        return outputs.write<TallyOf<kTally, Unbounded>>(result, state);
    }
  }
};

Method method_of(const GroupReduceProblem& problem) {
  if (problem.fold == Fold::kCount) return Method::kCount;
  if (is_extreme(problem.fold)) return Method::kExtreme;
  return is_float(problem.accumulator) ? Method::kSum : Method::kIntegerSum;
}

// How many of a result's segments one block joins. Few results leave room for more.
staged::RunJoin join_of(const GroupReduceProblem& problem) {
  const int64_t segments = segments_of(problem);
  const int64_t results = std::max<int64_t>(problem.size * problem.operands.kept.count(), 1);
  const int spare = tuning::kFoldLogThreads - std::min(ceil_log2(results), kLogWarpSize);
  const int log_run = std::min(ceil_log2(segments), capacity(spare, 1));
  return {segments, log_run, {ceil_div(segments, 1 << log_run), nullptr}};
}

template <class Family>
void fold_runs(const Queue& queue, const GroupReduceProblem& problem, const Members& members,
               const Outputs& outputs, PassBuffers buffers) {
  const auto& kept = problem.operands.kept;
  const int64_t results = problem.size * kept.count();
  int64_t inner = 1;
  for (int axis = 0; axis < kept.rank; ++axis) {
    if (memory_rank(kept[axis].stride[kX]) <= memory_rank(problem.step()[kX]))
      inner *= kept[axis].extent;
  }
  staged::RunJoin segments = join_of(problem);
  segments.sink.buffer = buffers.first;
  const int log_results = tuning::kFoldLogThreads - segments.log_run;
  const FoldGroups<Family> kernel{
      .recipe = {.method = method_of(problem),
                 .key = staged::key_of_cells(problem.fold, problem.input, DType::kFloat64),
                 .empty = problem.empty,
                 .outputs = outputs},
      .segments = segments,
      .members = members,
      .is_usual = is_usual_sum(problem),
      .compensates = problem.compensates,
      .inner = Divisor<uint64_t>(inner),
      .groups = Divisor<uint64_t>(problem.size),
      .results = results,
      .log_results = log_results,
      .tiles_per_chunk = Divisor<uint64_t>(ceil_div(results, 1 << log_results))};
  launch(queue, kernel, kernel.tiles());
  staged::join_chunks<Family>(queue, kernel.recipe, results, segments.sink.chunks, buffers,
                              members.has_failed);
}

}  // namespace

PassBuffers::Sizes group_buffer_sizes(const GroupReduceProblem& problem) {
  return staged::buffer_sizes(problem.size * problem.operands.kept.count(),
                              join_of(problem).sink.chunks, problem.fold);
}

void fold_groups(const Queue& queue, const GroupReduceProblem& problem, const GroupRuns& runs,
                 PassBuffers buffers) {
  if (runs.count == 0) return;
  const Members members{ElementReader(problem),
                        !is_float(problem.input) && !is_float(problem.accumulator),
                        Indexer<Operands::kInputs>(strides_of<0, 1, 2, 3>(problem.operands.kept)),
                        problem.step(),
                        runs.members,
                        runs.firsts,
                        runs.has_failed};
  const Outputs outputs(problem, problem.out_stride);
  const int64_t results = problem.size * problem.operands.kept.count();
  with_tally(problem.tally(), [&]<Tally kTally>() {
    if constexpr (kTally != Tally::kComoments) {
      using Family = std::conditional_t<kTally == Tally::kSum, Mixed, staged::Tallied<kTally>>;
      fold_runs<Family>(queue, problem, members, outputs, buffers);
      if (!problem.may_need_second_try()) return;
      launch(queue, TryGroupsAgain<kTally>{outputs, members, segments_of(problem), results},
             ceil_div(results, kFoldThreads));
    }
  });
}

}  // namespace strida::cuda
