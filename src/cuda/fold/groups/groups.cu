// Folds the runs of group_reduce.
#include "cuda/fold/groups/groups.cuh"

#include "cuda/fold/staged/states.cuh"

namespace strida::cuda {
namespace {

using staged::Method;
using staged::State;
using Totals = staged::Totals<double>;
using tuning::kFoldThreads;

// A thread folds one run for one result. A tile has several results, which neighbouring threads
// take, and the segments of one chunk for each.
struct FoldGroups {
  static constexpr int kThreads = kFoldThreads;
  static constexpr int kBlocksPerSm = tuning::kFoldUsualBlocksPerSm;
  static constexpr int kAtOnce = tuning::kGroupMembersInFlight;
  using Cells = Pack<uint64_t, kAtOnce>;
  struct Shared {
    State table[kThreads];
  };

  staged::Recipe recipe;
  staged::RunJoin segments;
  DType input;
  bool keeps_integers;
  bool skipna;
  bool is_compensated;
  const std::byte* x;
  const std::byte* twin;  // or null
  Indexer<2> kept;        // strides of those two
  // Results are taken in the order of x's memory: by the kept axes inside the groups' axis, by
  // group, and by the other kept axes.
  Divisor<uint64_t> inner;
  Divisor<uint64_t> groups;
  int64_t results;
  int log_results;  // of a tile
  Divisor<uint64_t> tiles_per_chunk;
  const int64_t* offsets;
  const int64_t* firsts;
  const int32_t* has_failed;

  STRIDA_HD int64_t tiles() const { return tiles_per_chunk.value() * segments.sink.chunks; }

  STRIDA_DEVICE void operator()() const {
    if (load_input<int32_t>(has_failed) != 0) return;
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
        result = static_cast<int64_t>(group * recipe.results_per_group.value() + column);
        const int64_t* run = firsts + group * segments.states + segment;
        shared_memory<Shared>()->table[(place << segments.log_run) + in_chunk] =
            fold_run(kept(column), load_input<int64_t>(run), load_input<int64_t>(run + 1));
      }
      // Each thread is asked only for the result at its own place.
      segments.join<double>(recipe, 1 << log_results, chunk, [&](int) { return result; });
    }
  }

  STRIDA_DEVICE State fold_run(Offsets<2> column, int64_t first, int64_t end) const {
    const bool is_usual = input == DType::kFloat32 && recipe.method == Method::kSum &&
                          !is_compensated && twin == nullptr;
    if (!is_usual) return fold_any(column, first, end);
    Totals totals = add_floats<tuning::kGroupFloatsInFlight>(x + column[0], offsets + first,
                                                             offsets + end, {0, 0, end - first});
    if (!skipna && totals.count < end - first) totals.sum = NAN;
    return State::of(totals);
  }

  // Takes kCount members at a time, and the rest in ever smaller rounds, so no load has a
  // condition. A sum that starts from +0 is never -0, so adding +0 for a NaN changes nothing.
  template <int kCount>
  STRIDA_DEVICE Totals add_floats(const std::byte* column, const int64_t* members,
                                  const int64_t* end, Totals totals) const {
    STRIDA_NO_UNROLL
    for (; end - members >= kCount; members += kCount) {
      const auto values = make_pack<kCount>(
          [&](int i) { return load_input<float>(column + load_input<int64_t>(members + i)); });
      float nans = 0;
      STRIDA_UNROLL
      for (int i = 0; i < kCount; ++i) {
        nans += is_nan(values[i]) ? 1.0F : 0.0F;
        totals.sum += is_nan(values[i]) ? 0.0F : values[i];
      }
      totals.count -= static_cast<int>(nans);
    }
    if constexpr (kCount > 1) return add_floats<kCount / 2>(column, members, end, totals);
    return totals;
  }

  STRIDA_DEVICE State fold_any(Offsets<2> column, int64_t first, int64_t end) const {
    CompensatedSum<double> total{0, 0};
    staged::Tally tally{};
    STRIDA_NO_UNROLL
    for (; first < end; first += kAtOnce) {
      const auto count = static_cast<int>(smaller(end - first, kAtOnce));
      // The last member stands in for those beyond it.
      const auto members = make_pack<kAtOnce>([&](int i) {
        return load_input<int64_t>(offsets + first + (i < count ? i : count - 1));
      });
      uint32_t present = (1U << count) - 1;
      Cells cells;
      STRIDA_NO_UNROLL
      for (int part = twin != nullptr ? 0 : 1; part < 2; ++part) {
        cells = load_members(part == 0 ? twin + column[1] : x + column[0], members);
        STRIDA_UNROLL
        for (int i = 0; i < kAtOnce; ++i) {
          if (skipna && is_nan(bit_cast<double>(cells[i]))) present &= ~(1U << i);
        }
      }
      const auto for_each_present = [&](auto take) {
        STRIDA_UNROLL
        for (int i = 0; i < kAtOnce; ++i) {
          if ((present >> i & 1) != 0) take(cells[i]);
        }
      };
      tally.count += popcount(present);
      if (recipe.method == Method::kSum && is_compensated) {
        for_each_present([&](uint64_t cell) { total.add(bit_cast<double>(cell)); });
      } else if (recipe.method == Method::kSum) {
        for_each_present([&](uint64_t cell) { total.sum += bit_cast<double>(cell); });
      } else if (recipe.method == Method::kIntegerSum) {
        for_each_present([&](uint64_t cell) { tally.value += cell; });
      } else if (recipe.method == Method::kExtreme) {
        for_each_present([&](uint64_t cell) {
          const uint64_t key = recipe.key.encode(cell);
          tally.value = key > tally.value ? key : tally.value;
        });
      }
    }
    if (recipe.method != Method::kSum) return State::of(tally);
    return State::of(Totals{total.total(), 0, tally.count});
  }

  // As doubles, or as uint64_t.
  STRIDA_DEVICE Cells load_members(const std::byte* column, Pack<int64_t, kAtOnce> members) const {
    const auto load_all = [&]<class Raw>(Numbers<Raw> numbers) {
      const auto raw =
          make_pack<kAtOnce>([&](int i) { return load_input<Raw>(column + members[i]); });
      if (keeps_integers) return numbers.template values<uint64_t>(raw);
      return bit_cast<Cells>(numbers.template values<double>(raw));
    };
    if (size_of(input) == 4) return load_all(Numbers<uint32_t>{input});
    if (size_of(input) == 8) return load_all(Numbers<uint64_t>{input});
    return size_of(input) == 2 ? load_all(Numbers<uint16_t>{input})
                               : load_all(Numbers<uint8_t>{input});
  }
};

Method method_of(const GroupReduceProblem& problem) {
  if (problem.fold == Fold::kCount) return Method::kCount;
  if (is_extreme(problem.fold)) return Method::kExtreme;
  return is_float(problem.accumulator) ? Method::kSum : Method::kIntegerSum;
}

staged::Recipe recipe_of(const GroupReduceProblem& problem) {
  constexpr int kOut = GroupReduceProblem::kOut;
  return {.method = method_of(problem),
          .mean = problem.mean,
          .key = staged::key_of_cells(problem.fold, problem.input, DType::kFloat64),
          .empty = problem.empty,
          .result = problem.output,
          .out = problem.out,
          .offsets = Indexer<3>(strides_of<kOut, kOut, kOut>(problem.kept)),
          .results_per_group = Divisor<uint64_t>(problem.kept.count()),
          .group_stride = problem.out_stride};
}

// How many of a result's segments one block joins. Few results leave room for more.
staged::RunJoin join_of(const GroupReduceProblem& problem) {
  const int64_t segments = segments_of(problem);
  const int64_t results = std::max<int64_t>(problem.size * problem.kept.count(), 1);
  const int spare = tuning::kFoldLogThreads - std::min(ceil_log2(results), kLogWarpSize);
  const int log_run = std::min(ceil_log2(segments), capacity(spare, 1));
  return {segments, log_run, {ceil_div(segments, 1 << log_run), nullptr}};
}

}  // namespace

PassBuffers::Sizes group_buffer_sizes(const GroupReduceProblem& problem) {
  return staged::buffer_sizes(problem.size * problem.kept.count(), join_of(problem).sink.chunks);
}

void fold_groups(const Queue& queue, const GroupReduceProblem& problem, const GroupRuns& runs,
                 PassBuffers buffers) {
  if (runs.count == 0) return;
  const int64_t results = problem.size * problem.kept.count();
  int64_t inner = 1;
  for (int axis = 0; axis < problem.kept.rank; ++axis) {
    if (memory_rank(problem.kept[axis].stride[0]) <= memory_rank(problem.x_stride))
      inner *= problem.kept[axis].extent;
  }
  staged::RunJoin segments = join_of(problem);
  segments.sink.buffer = reinterpret_cast<State*>(buffers.first);
  const int log_results = tuning::kFoldLogThreads - segments.log_run;
  const FoldGroups kernel{
      .recipe = recipe_of(problem),
      .segments = segments,
      .input = problem.input,
      .keeps_integers = !is_float(problem.input) && method_of(problem) != Method::kSum,
      .skipna = problem.skipna,
      .is_compensated = problem.accumulator == DType::kFloat64,
      .x = problem.x,
      .twin = problem.twin,
      .kept =
          Indexer<2>(strides_of<GroupReduceProblem::kX, GroupReduceProblem::kTwin>(problem.kept)),
      .inner = Divisor<uint64_t>(inner),
      .groups = Divisor<uint64_t>(problem.size),
      .results = results,
      .log_results = log_results,
      .tiles_per_chunk = Divisor<uint64_t>(ceil_div(results, 1 << log_results)),
      .offsets = runs.offsets,
      .firsts = runs.firsts,
      .has_failed = runs.has_failed};
  launch(queue, kernel, kernel.tiles());
  staged::join_chunks<double>(queue, kernel.recipe, results, segments.sink.chunks, buffers,
                              runs.has_failed);
}

}  // namespace strida::cuda
