// sample and kept_tokens, with a block for each row or part: the plan, the kernel and its launches.
// row_draw.cuh has the method, which the kernel chooses for each row, since only it can read the
// settings.
#include "cuda/draw/draw.hpp"

#include <utility>

#include "cuda/draw/draws.cuh"
#include "cuda/draw/row_draw.cuh"
#include "cuda/draw/split.cuh"
#include "cuda/runtime/launch.cuh"

namespace strida::cuda::drawing {
namespace {

enum Stage : uint8_t { kPeaks = 1, kBins = 2, kSweep = 4, kDraw = 8, kAllStages = 15 };

struct DrawPlan {
  DrawPlan(const SampleProblem& problem, const Limits& device, int64_t least_split_length);

  bool has_shared_notes() const {
    return split.parts() == 1 && fixed_bytes + layout.end <=
                                     capacity<int64_t>(tuning::kDrawSharedBytes, fixed_bytes + 768);
  }

  Split split;
  DrawLimits limits;
  NotesLayout layout;
  int64_t fixed_bytes;  // of shared memory, for the state and the bins
  int64_t slots;        // the rows in flight, if their notes are in the workspace

 private:
  void lay_out(const Logits& logits, int64_t room);
};

DrawPlan::DrawPlan(const SampleProblem& problem, const Limits& device, int64_t least_split_length)
    : split(problem.rows.count(), problem.logits.length, problem.logits.dtype, device,
            least_split_length) {
  const Logits& logits = problem.logits;
  const int bins = std::min(tuning::kDrawBinsPerThread * split.threads, tuning::kDrawMostBins);
  const int64_t for_length =
      std::min<int64_t>(logits.length / tuning::kDrawLengthPerCandidate, 1 << 28);
  const int64_t room = capacity<int64_t>(std::max<int64_t>(bins, for_length), 40);
  const int64_t slices = logits.length >> log_slice_length(logits.dtype);
  limits = {ceil_log2(bins), capacity(tuning::kDrawComparedCandidates, 6),
            capacity(tuning::kDrawListedLength, 30),
            static_cast<int>(std::min(slices * tuning::kDrawEighthsOfPeaks / 8, room / 4))};
  lay_out(logits, room);
  // A search's bins take the place of the counts.
  static_assert(tuning::kDrawMostBins * sizeof(uint32_t) >=
                tuning::kDrawFewRowsThreads * sizeof(Mass));
  const bool is_wide = logits.dtype == DType::kFloat64;
  fixed_bytes =
      (is_wide ? sizeof(DrawState<double>) : sizeof(DrawState<float>)) + bins * sizeof(uint32_t);
  slots = std::min<int64_t>(problem.rows.count(), tuning::kDrawBlocksPerSm * device.sm_count);
}

void DrawPlan::lay_out(const Logits& logits, int64_t room) {
  const int64_t real_bytes = size_of(log_prob_type(logits.dtype));
  const int64_t tiles =
      (logits.length >> log_slice_length(logits.dtype)) / kTileSlices + 2;  // at any address
  const bool is_wide = logits.dtype == DType::kFloat64;
  const bool is_split = split.parts() > 1;
  layout.end = round_up(sizeof(Summary<double>), kPackBytes);
  const auto take = [&](int64_t count, int64_t item_bytes) {
    return std::exchange(layout.end, layout.end + round_up(count * item_bytes, kPackBytes));
  };
  layout.part_ranks = take(is_split ? split.parts() : 0, real_bytes);
  layout.counts = take(is_split ? 1 << limits.log_bins : 0, sizeof(uint32_t));
  layout.peaks = take(tiles * kTileSlices, real_bytes);
  layout.tile_sums = take(tiles, is_wide ? sizeof(TileSums<double>) : sizeof(TileSums<float>));
  layout.logits = take(room, real_bytes);
  layout.positions = take(room, sizeof(int64_t));
  layout.room = static_cast<uint32_t>(room);
}

template <class Real>
struct DrawInBlocks {
  static constexpr int kThreads = kMostThreads<Real>;

  Draws draws;
  std::byte* scratch;  // null if the notes are in shared memory
  DrawPlan plan;
  Split split;  // of this launch
  int stages;

  int threads() const { return split.threads; }
  STRIDA_DEVICE bool does(Stage stage) const { return (stages & stage) != 0; }
  STRIDA_DEVICE static DrawState<Real>& state() { return RowDraw<Real>::state(); }
  STRIDA_DEVICE Range all_bins() const { return {0, 1 << plan.limits.log_bins}; }

  STRIDA_DEVICE std::byte* notes_of(const Part& part) const {
    if (scratch == nullptr) return shared_memory<std::byte>(plan.fixed_bytes);
    return scratch + (stages == kAllStages ? block_id() : part.row) * plan.layout.end;
  }

  // Of this part, or of the whole row if an earlier launch has noted the peaks.
  STRIDA_DEVICE Rank<Real> rank_of_largest(const Tokens<Real>& row, const Notes<Real>& notes,
                                           const Part& part) const {
    Rank<Real> best = ~Rank<Real>{0};
    if (does(kPeaks)) {
      if (part.number == 0 && thread_id() == 0) notes.listed() = 0;
      best = with_tiles(row,
                        [&](const auto& tiles) { return note_peaks(tiles, state().tiles, notes); });
    } else {
      for_each_in({0, plan.split.parts()},
                  [&](int64_t other) { best = std::min(best, notes.part_ranks()[other]); });
    }
    return least_in_block(best);
  }

  // Stages 2 to 4, as far as this launch goes.
  STRIDA_DEVICE int64_t token_of(const RowDraw<Real>& draw, const Notes<Real>& notes) const {
    uint32_t* counts = draw.counts();
    if (draw.counts_in_bins() && does(kBins)) {
      draw.count();
      for_each_in(does(kSweep) ? Range{} : all_bins(), [&](int64_t bin) {
        if (counts[bin] != 0) atomic_add(notes.counts() + bin, counts[bin]);
      });
    } else if (draw.counts_in_bins() && does(kSweep)) {
      for_each_in(all_bins(), [&](int64_t bin) { counts[bin] = notes.counts()[bin]; });
      sync_block();
    }
    if (!does(kSweep) && !does(kDraw)) return -1;
    const Guesses<Real> guesses = does(kSweep) ? draw.guess() : notes.summary().guesses;
    if (!does(kDraw) && state().tiles.begin == 0 && thread_id() == 0) {
      notes.summary().guesses = guesses;
    }
    draw.start_with(guesses);
    STRIDA_NO_UNROLL
    for (bool sweeps = does(kSweep);; sweeps = true) {
      if (sweeps) draw.sweep();
      if (!does(kDraw)) return -1;
      if (const int64_t id = draw.settle(); id >= 0) return id;
    }
  }

  STRIDA_DEVICE void serve(int64_t place) const {
    const Part part = split.part(place);
    change_shared([&] {
      state().next_place = place + block_count();
      state().offsets = draws.rows(part.row);
      state().notes = notes_of(part);
      state().tiles = part.of(Tokens<Real>(draws.logits, state().offsets).tiles());
    });
    const Tokens<Real> row(draws.logits, state().offsets);
    const Notes<Real> notes(state().notes, plan.layout);
    const RowDraw<Real> draw(row, notes, plan.limits);
    if (stages != kPeaks && thread_id() == 0) {
      state().settings = draws.settings.of_row(state().offsets, row.length());
    }
    const Rank<Real> best = rank_of_largest(row, notes, part);
    if (stages == kPeaks) {
      if (thread_id() == 0) notes.part_ranks()[part.number] = best;
      for_each_in(part.of(all_bins().end), [&](int64_t bin) { notes.counts()[bin] = 0; });
      return;
    }
    draw.choose_method(logit_of<Real>(best), draws.gives_kept);
    int64_t id = -1;
    if (draw.has_window()) id = token_of(draw, notes);
    if (!does(kDraw)) return;
    if (state().method == Method::kGreedy) id = draw.best();
    if (draws.gives_kept) {
      return draw.for_kept_words(
          id, [&](int64_t word, uint32_t bits) { draws.write_word(state().offsets, word, bits); });
    }
    if (thread_id() != 0) return;
    draws.write(state().offsets, id, draw.log_prob_of(id), state().settings,
                is_nan(state().softmax.largest));
  }

  STRIDA_DEVICE void operator()() const {
    for (int64_t place = block_id(); place < split.blocks(); place = state().next_place) {
      serve(place);
    }
  }
};

// What the host can tell from the settings that are its own numbers.
struct Foresight {
  Foresight(const SampleProblem& problem, const DrawLimits& limits) {
    const SampleSettings& all = problem.settings;
    const auto k = static_cast<int64_t>(all.top_k.constant);
    const bool knows_k = all.top_k.data == nullptr;
    const bool is_greedy = all.temperature.data == nullptr && all.temperature.real(0) == 0;
    needs_only_peaks = is_greedy || (knows_k && k > 0 && k <= limits.most_k_by_peaks);
    may_count = !knows_k || (k > 0 && k < problem.logits.length) || all.top_p.data != nullptr ||
                all.top_p.real(0) < 1;
    if (problem.gives_kept && !may_count) needs_only_peaks = true;
  }

  bool needs_only_peaks;
  bool may_count;
};

}  // namespace

std::byte* slice_for_draw(const SampleProblem& problem, const Limits& limits, Arena& arena) {
  const DrawPlan plan(problem, limits, Split::least_length());
  return plan.has_shared_notes() ? nullptr : arena.take(plan.slots, plan.layout.end);
}

void draw_in_blocks(const Queue& queue, const SampleProblem& problem, std::byte* scratch,
                    FaultRecord* record) {
  DrawPlan plan(problem, queue.limits, Split::least_length());
  const Foresight foresight(problem, plan.limits);
  if (foresight.needs_only_peaks && plan.split.parts() > 1) {
    // Its notes need no more room than those of a split row.
    plan = DrawPlan(problem, queue.limits,
                    capacity<int64_t>(tuning::kDrawUnsplitPeaksLength + 1, 2500));
  }
  const bool has_shared_notes = plan.has_shared_notes();
  const auto run = [&](int stages, const Split& split) {
    const bool shares_slots = stages == kAllStages && !has_shared_notes;
    with_real(problem.logits.dtype, [&]<class Real>(Real) {
      launch(queue,
             DrawInBlocks<Real>{Draws(problem, record), has_shared_notes ? nullptr : scratch, plan,
                                split, stages},
             shares_slots ? plan.slots : split.blocks(),
             plan.fixed_bytes + (has_shared_notes ? plan.layout.end : 0));
    });
  };
  if (plan.split.parts() == 1) return run(kAllStages, plan.split);
  run(kPeaks, plan.split);
  if (foresight.needs_only_peaks) return run(kBins | kSweep | kDraw, plan.split.with_whole_rows());
  if (foresight.may_count) run(kBins, plan.split);
  run(kSweep, plan.split);
  run(kDraw, plan.split.with_whole_rows());
}

}  // namespace strida::cuda::drawing
