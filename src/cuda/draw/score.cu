// log_probs, token_scores and their gradients, with a block for each row or part. One pass finds
// the largest logit and a second the totals. A gradient takes a third.
#include "cuda/draw/draw.hpp"
#include "cuda/draw/gradient.cuh"
#include "cuda/draw/peaks.cuh"
#include "cuda/draw/split.cuh"
#include "cuda/runtime/launch.cuh"

namespace strida::cuda::drawing {
namespace {

enum Stage : uint8_t { kLargest = 1, kTotal = 2, kResults = 4, kAllStages = 7 };

// Over some tokens. log_probs needs only the weight.
struct Sums {
  Totals totals;
  uint64_t reaching;  // the present tokens at or above the id's logit
};

// What a part of a split row notes for the later launches.
struct PartNote {
  Sums sums;
  uint64_t rank;  // of its largest logit
};

// Both return this thread's share.
template <class Raw, class Real = RealOf<Raw>>
STRIDA_DEVICE Rank<Real> rank_of_largest(const Tiles<Raw>& row, Range tiles) {
  Rank<Real> best = rank_of(-kInfinite<Real>);
  for_each_tile(tiles, [&](int64_t tile) {
    const auto packs = row(tile);
    STRIDA_UNROLL
    for (int i = 0; i < kTileSlices; ++i) best = std::min(best, rank_of_peak(row, packs[i]));
  });
  return best;
}

// It goes backwards, since the cache still holds what the first pass read last.
template <bool kAllScores, class Raw, class Real = RealOf<Raw>>
STRIDA_DEVICE Sums plain_sums(const Tiles<Raw>& row, Range tiles, PlainWeights<Real> weight_of,
                              Real bar) {
  Sums sums = {};
  for_each_tile(tiles, [&](int64_t forwards) {
    SmallMass<Real> weight = 0;
    SmallMass<Real> surprise = 0;
    uint32_t reaching = 0;
    row.for_each_token(row(tiles.end - 1 - (forwards - tiles.begin)), [&](int, Real logit) {
      weight += weight_of(logit);
      if (!kAllScores) return;
      surprise += whole_weight(weight_of.relative_surprise(logit));
      reaching += logit >= bar ? 1 : 0;
    });
    sums = {sums.totals + Totals{weight, surprise}, sums.reaching + reaching};
  });
  return sums;
}

// kAllScores is for token_scores, so that log_probs does not pay for its sums.
template <class Real, bool kAllScores>
struct ScoreInBlocks {
  // All the scores need more registers than a larger block has. So much arithmetic for each load
  // keeps an SM busy with fewer warps.
  static constexpr int kThreads = kAllScores ? tuning::kDrawManyRowsThreads : kMostThreads<Real>;

  // The tables of write_named follow.
  struct Shared {
    Exchange exchange;
    TokenOffsets offsets;
    Range tiles;
    float temperature;
    Real bar;
    SoftmaxGradient<Real> rule;  // the scores need only its row
  };

  Scores scores;
  Split split;  // of this launch
  PartNote* notes;
  int noted_parts;
  int table_bits;
  int stages;

  int threads() const { return std::min(split.threads, kThreads); }
  STRIDA_DEVICE bool does(Stage stage) const { return (stages & stage) != 0; }
  STRIDA_DEVICE static Shared& shared() { return *shared_memory<Shared>(); }

  STRIDA_DEVICE bool names_any() const {
    int64_t place = widened(thread_id());
    STRIDA_NO_UNROLL
    while (place < scores.ids.count && scores.id(shared().offsets, place) < 0)
      place += widened(thread_count());
    return sync_block_count(place < scores.ids.count) != 0;
  }

  // This thread's share of the tiles' sums.
  STRIDA_DEVICE Sums weigh(const Tokens<Real>& row) const {
    const Softmax<Real>& softmax = shared().rule.row;
    const Range tiles = shared().tiles;
    if (!kAllScores && softmax.spoiled()) return {};
    // In tiles, absent tokens would reach a bar of -inf.
    const Real bar = kAllScores ? shared().bar : 0;
    if (!softmax.spoiled() && softmax.plain() && !(kAllScores && bar == -kInfinite<Real>)) {
      return with_tiles(row, [&](const auto& tiled) {
        return plain_sums<kAllScores>(tiled, tiles, PlainWeights<Real>(softmax), bar);
      });
    }
    Sums own = {};
    for_each_in(row.positions(tiles), [&](int64_t at) {
      const Real logit = row[at];
      if (kAllScores && logit >= bar && row.has(at)) ++own.reaching;
      if (kAllScores && softmax.spoiled()) return;
      own.totals.weight += softmax.weight(logit);
      if (kAllScores) own.totals.surprise += softmax.surprise(logit);
    });
    return own;
  }

  // Leaves the row's Softmax in shared memory, and returns its sums, if the launch goes so far.
  STRIDA_DEVICE Sums normalize(const Part& part) const {
    const Tokens<Real> row(scores.logits, shared().offsets);
    const auto note = [&](int64_t number) -> PartNote& {
      return notes[part.row * noted_parts + number];
    };
    uint64_t best = UINT64_MAX;
    if (does(kLargest)) {
      best = with_tiles(row,
                        [&](const auto& tiled) { return rank_of_largest(tiled, shared().tiles); });
    } else {
      for_each_in({0, noted_parts}, [&](int64_t at) { best = std::min(best, note(at).rank); });
    }
    best = least_in_block(static_cast<Rank<Real>>(best));
    if (stages == kLargest) {
      if (thread_id() == 0) note(part.number).rank = best;
      return {};
    }
    change_shared([&] {
      shared().rule.row =
          Softmax<Real>::for_scores(logit_of<Real>(static_cast<Rank<Real>>(best)),
                                    shared().temperature, scores.logits.has_bitmask);
    });
    Sums sums = {};
    if (does(kTotal)) {
      sums = weigh(row);
    } else {
      for_each_in({0, noted_parts}, [&](int64_t at) {
        sums = {sums.totals + note(at).sums.totals, sums.reaching + note(at).sums.reaching};
      });
    }
    sums.totals.weight = sum_in_block(sums.totals.weight);
    sums.totals.surprise = kAllScores ? sum_in_block(sums.totals.surprise) : 0;
    sums.reaching = kAllScores ? running_sums_in_block(sums.reaching).all : 0;
    if (stages == kTotal && thread_id() == 0) note(part.number).sums = sums;
    return sums;
  }

  // In the order of the ids. A whole warp calls this, and loads 32 of them at a time.
  STRIDA_DEVICE double upstream_sum(bool& has_met_fault) const {
    double sum = 0;
    STRIDA_NO_UNROLL
    for (int64_t first = 0; first < scores.ids.count; first += kWarpSize) {
      const auto count = static_cast<int>(smaller(scores.ids.count - first, kWarpSize));
      const int64_t id = lane_id() < count ? scores.id(shared().offsets, first + lane_id()) : -1;
      const double own = id < 0 ? 0 : scores.upstream<Real>(shared().offsets, first + lane_id());
      has_met_fault = has_met_fault || id >= scores.logits.length;
      STRIDA_NO_UNROLL
      for (int lane = 0; lane < count; ++lane) sum += shuffle(own, lane);
    }
    return sum;
  }

  // Returns whether this thread has met a bad id.
  STRIDA_DEVICE bool write_results(const Part& part, bool is_named, const Sums& sums) const {
    Shared& s = shared();
    bool has_met_fault = false;
    if (!scores.is_gradient) {
      for_each_in(part.of(scores.ids.count), [&](int64_t place) {
        has_met_fault |= scores.write_log_prob(s.offsets, place, s.rule.row, sums.totals.weight);
        if (kAllScores)
          scores.write_other_scores(s.offsets, s.rule.row, sums.totals, sums.reaching);
      });
      return has_met_fault;
    }
    if (is_named) {
      const double sum = warp_id() == 0 ? upstream_sum(has_met_fault) : 0;
      change_shared([&] {
        const Upstream upstream =
            kAllScores ? scores.all_upstream<Real>(s.offsets, sum) : Upstream{sum, 0, 0};
        s.rule = SoftmaxGradient<Real>::of(s.rule.row, sums.totals, upstream);
      });
    }
    const GradientWriter<Real, kAllScores> writer(scores, s.offsets, s.tiles);
    writer.write_others(is_named ? &s.rule : nullptr);
    if (is_named) writer.write_named(s.rule, shared_memory<uint32_t>(sizeof(Shared)), table_bits);
    return has_met_fault;
  }

  STRIDA_DEVICE void operator()() const {
    for (int64_t place = block_id(); place < split.blocks(); place += block_count()) {
      change_shared([&] {
        const Part part = split.part(place);
        Shared& s = shared();
        s.offsets = scores.rows(part.row);
        s.tiles = part.of(Tokens<Real>(scores.logits, s.offsets).tiles());
        s.temperature = scores.temperature(s.offsets);
        s.bar = kAllScores && !scores.is_gradient ? scores.bar<Real>(s.offsets) : 0;
      });
      const bool is_named = names_any();
      const Sums sums = is_named ? normalize(split.part(place)) : Sums{};
      if (does(kResults)) scores.report_if(write_results(split.part(place), is_named, sums));
    }
  }
};

Split split_of(const LogProbsProblem& problem, const Limits& limits) {
  return {problem.rows.count(), std::max(problem.logits.length, problem.ids.count),
          problem.logits.dtype, limits, Split::least_length()};
}

int table_bits_for(const LogProbsProblem& problem) {
  if (!problem.is_gradient || problem.ids.count <= capacity(tuning::kDrawComparedIds, 3)) return 0;
  return 1 << ceil_log2(
             std::clamp<int64_t>(problem.logits.length, 32, capacity(tuning::kDrawMostIdBits, 64)));
}

}  // namespace

std::byte* slice_for_scores(const LogProbsProblem& problem, const Limits& limits, Arena& arena) {
  const Split split = split_of(problem, limits);
  return split.parts() == 1 ? nullptr : arena.take(split.blocks(), sizeof(PartNote));
}

void score_in_blocks(const Queue& queue, const LogProbsProblem& problem, std::byte* scratch,
                     FaultRecord* record) {
  const Split parts = split_of(problem, queue.limits);
  const auto run = [&](int stages, const Split& split) {
    const int table_bits = (stages & kResults) != 0 ? table_bits_for(problem) : 0;
    with_real(problem.logits.dtype, [&]<class Real>(Real) {
      const auto start = [&](auto has_all_scores) {
        using Kernel = ScoreInBlocks<Real, decltype(has_all_scores)::value>;
        launch(queue,
               Kernel{Scores(problem, record), split, reinterpret_cast<PartNote*>(scratch),
                      parts.parts(), table_bits, stages},
               split.blocks(), 2 * table_bits / 8);
      };
      problem.has_all_scores ? start(std::true_type{}) : start(std::false_type{});
    });
  };
  if (parts.parts() == 1) return run(kAllStages, parts);
  run(kLargest, parts);
  run(kTotal, parts);
  const bool has_few_results = !problem.is_gradient && problem.ids.count <= parts.threads;
  run(kResults, has_few_results ? parts.with_whole_rows() : parts);
}

}  // namespace strida::cuda::drawing
