// sample and kept_tokens, with a block for each row or part: the plan, the kernels and their
// launches. row_draw.cuh has the method, which the device chooses for each row, since only it can
// read the settings.
#include "cuda/draw/draw.hpp"

#include <utility>

#include "cuda/draw/draws.cuh"
#include "cuda/draw/row_draw.cuh"
#include "cuda/draw/split.cuh"
#include "cuda/runtime/launch.cuh"

namespace strida::cuda::drawing {
namespace {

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

// Which of a split row's stages 2 and 3 its parts share. A row that needs only its peaks does not
// pay for them: its last block does the little that there is.
struct SharedStages {
  STRIDA_HD SharedStages(const DrawSettings& row, int64_t length, bool gives_kept,
                         const DrawLimits& limits) {
    const bool is_cut = row.top_k < length || row.top_p < 1;
    sweep = !row.greedy() && (row.top_k == length || row.top_k > limits.most_k_by_peaks) &&
            (is_cut || !gives_kept);
    count = sweep && is_cut;
  }

  bool count;
  bool sweep;
};

// Stages 1 to 3 of a split row each have a kernel. Then a block for each row does the rest, which
// is everything if the row is not split.
struct NotePeaks {};
struct CountTokens {};
struct SweepTokens {};
struct TheRest {};

template <class Real, class Stage>
struct DrawInBlocks {
  static constexpr int kThreads =
      std::is_same_v<Stage, TheRest> ? kMostThreads<Real> : tuning::kDrawManyRowsThreads;

  Draws draws;
  std::byte* scratch;  // null if the notes are in shared memory
  DrawPlan plan;
  Split split;  // of this launch

  int threads() const { return split.threads; }
  STRIDA_DEVICE static DrawState<Real>& state() { return RowDraw<Real>::state(); }
  STRIDA_DEVICE bool is_split() const { return plan.split.parts() > 1; }
  STRIDA_DEVICE Notes<Real> notes() const { return {state().notes, plan.layout}; }
  STRIDA_DEVICE Range all_bins() const { return {0, 1 << plan.limits.log_bins}; }
  STRIDA_DEVICE SharedStages shared_stages() const {
    return {notes().summary().settings, draws.logits.length, draws.gives_kept, plan.limits};
  }

  // Stage 1. Returns the rank of the largest logit. The first part also reads the row's settings.
  STRIDA_DEVICE Rank<Real> begin(bool is_first, DrawSettings& settings) const {
    const Tokens<Real> row(draws.logits, state().offsets);
    if (is_first && thread_id() == 0) {
      notes().listed() = 0;
      settings = draws.settings.of_row(state().offsets, row.length());
    }
    return least_in_block(with_tiles(
        row, [&](const auto& tiles) { return note_peaks(tiles, state().tiles, notes()); }));
  }

  // The same, from what the parts of a split row have noted.
  STRIDA_DEVICE Rank<Real> resume() const {
    if (thread_id() == 0) state().settings = notes().summary().settings;
    Rank<Real> best = ~Rank<Real>{0};
    for_each_in({0, plan.split.parts()},
                [&](int64_t other) { best = std::min(best, notes().part_ranks()[other]); });
    return least_in_block(best);
  }

  STRIDA_DEVICE void serve(NotePeaks, const RowDraw<Real>&) const {
    const Part part = split.part(state().place);
    const Rank<Real> best = begin(part.number == 0, notes().summary().settings);
    if (thread_id() == 0) notes().part_ranks()[part.number] = best;
    for_each_in(part.of(all_bins().end), [&](int64_t bin) { notes().counts()[bin] = 0; });
  }

  STRIDA_DEVICE void serve(CountTokens, const RowDraw<Real>& draw) const {
    if (!shared_stages().count) return;
    draw.choose_method(resume(), draws.gives_kept);
    if (!draw.counts_in_bins()) return;
    draw.count();
    for_each_in(all_bins(), [&](int64_t bin) {
      if (draw.counts()[bin] != 0) atomic_add(notes().counts() + bin, draw.counts()[bin]);
    });
  }

  STRIDA_DEVICE void serve(SweepTokens, const RowDraw<Real>& draw) const {
    if (!shared_stages().sweep) return;
    draw.choose_method(resume(), draws.gives_kept);
    if (!draw.has_window()) return;
    if (draw.counts_in_bins()) {
      for_each_in(all_bins(), [&](int64_t bin) { draw.counts()[bin] = notes().counts()[bin]; });
      sync_block();
    }
    const Guesses<Real> guesses = draw.guess();
    if (state().tiles.begin == 0 && thread_id() == 0) notes().summary().guesses = guesses;
    draw.start_with(guesses);
    draw.sweep();
  }

  STRIDA_DEVICE int64_t token_of(const RowDraw<Real>& draw) const {
    const bool is_swept = is_split() && shared_stages().sweep;
    if (!is_swept && draw.counts_in_bins()) draw.count();
    draw.start_with(is_swept ? Guesses<Real>(notes().summary().guesses) : draw.guess());
    STRIDA_NO_UNROLL
    for (bool sweeps = !is_swept;; sweeps = true) {
      if (sweeps) draw.sweep();
      if (const int64_t id = draw.settle(); id >= 0) return id;
    }
  }

  STRIDA_DEVICE void serve(TheRest, const RowDraw<Real>& draw) const {
    draw.choose_method(is_split() ? resume() : begin(true, state().settings), draws.gives_kept);
    int64_t id = -1;
    if (draw.has_window()) id = token_of(draw);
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
    const Tokens<Real> row(draws.logits, state().offsets);
    for (int64_t place = block_id(); place < split.blocks();
         place = state().place + block_count()) {
      change_shared([&] {
        const Part part = split.part(place);
        state().place = place;
        state().offsets = draws.rows(part.row);
        state().notes = scratch == nullptr
                            ? shared_memory<std::byte>(plan.fixed_bytes)
                            : scratch + (is_split() ? part.row : block_id()) * plan.layout.end;
        state().tiles = part.of(row.tiles());
      });
      serve(Stage{}, RowDraw<Real>(row, notes(), plan.limits));
    }
  }
};

// The settings that are the host's own numbers, and the dearest in place of those in tensors.
DrawSettings dearest_settings(const SampleProblem& problem) {
  const auto or_else = [](Setting& setting, auto dearest) {
    if (std::exchange(setting.data, nullptr) != nullptr)
      setting.constant = bit_cast<uint64_t>(dearest);
  };
  SampleSettings all = problem.settings;
  or_else(all.top_k, problem.logits.length - 1);
  for (Setting* other :
       {&all.temperature, &all.top_p, &all.min_p, &all.seed, &all.step, &all.uniform})
    or_else(*other, 0.5);
  return all.of_row(TokenOffsets{}, problem.logits.length);
}

}  // namespace

std::byte* slice_for_draw(const SampleProblem& problem, const Limits& limits, Arena& arena) {
  const DrawPlan plan(problem, limits, Split::least_length());
  return plan.has_shared_notes() ? nullptr : arena.take(plan.slots, plan.layout.end);
}

void draw_in_blocks(const Queue& queue, const SampleProblem& problem, std::byte* scratch,
                    FaultRecord* record) {
  DrawPlan plan(problem, queue.limits, Split::least_length());
  const SharedStages shared(dearest_settings(problem), problem.logits.length, problem.gives_kept,
                            plan.limits);
  if (!shared.sweep && plan.split.parts() > 1) {
    // Its notes need no more room than those of a split row.
    plan = DrawPlan(problem, queue.limits,
                    capacity<int64_t>(tuning::kDrawUnsplitPeaksLength + 1, 2500));
  }
  const bool has_shared_notes = plan.has_shared_notes();
  const auto run = [&]<class Stage>(Stage, const Split& split) {
    const bool shares_slots = plan.split.parts() == 1 && !has_shared_notes;
    with_real(problem.logits.dtype, [&]<class Real>(Real) {
      launch(queue,
             DrawInBlocks<Real, Stage>{Draws(problem, record), has_shared_notes ? nullptr : scratch,
                                       plan, split},
             shares_slots ? plan.slots : split.blocks(),
             plan.fixed_bytes + (has_shared_notes ? plan.layout.end : 0));
    });
  };
  if (plan.split.parts() > 1) {
    run(NotePeaks{}, plan.split);
    if (shared.count) run(CountTokens{}, plan.split);
    if (shared.sweep) run(SweepTokens{}, plan.split);
  }
  run(TheRest{}, plan.split.with_whole_rows());
}

}  // namespace strida::cuda::drawing
