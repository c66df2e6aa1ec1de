// Short rows: a team of 1 to 32 lanes for each, where each lane has a few neighbouring tokens.
#include "cuda/draw/draw.hpp"
#include "cuda/draw/draws.cuh"
#include "cuda/draw/peaks.cuh"
#include "cuda/draw/scores.cuh"
#include "cuda/runtime/launch.cuh"

namespace strida::cuda::drawing {
namespace {

constexpr int kTeamThreads = tuning::kDrawTeamThreads;
constexpr int kPerLane = tuning::kDrawTokensPerLane;

class Teams {
 public:
  Teams(int64_t rows, int64_t length)
      : rows_(rows),
        length_(static_cast<int>(length)),
        log_lanes_(ceil_log2(std::max<int64_t>(ceil_div(length, kPerLane), 1))) {}

  STRIDA_HD int64_t blocks() const { return ((rows_ - 1) >> log_rows_in_block()) + 1; }
  STRIDA_DEVICE int lanes() const { return 1 << log_lanes_; }
  STRIDA_DEVICE int member() const { return thread_id() & (lanes() - 1); }

  // Calls visit(row, whether it may write). A team that has no row repeats the last one, since all
  // lanes must take part in a shuffle.
  template <class Visit>
  STRIDA_DEVICE void for_each_row(Visit visit) const {
    for (int64_t block = block_id(); block < blocks(); block += block_count()) {
      const int64_t row = (block << log_rows_in_block()) + (thread_id() >> log_lanes_);
      visit(smaller(row, rows_ - 1), row < rows_);
    }
  }

  // Calls visit(position) for this lane's tokens, in order.
  template <class Visit>
  STRIDA_DEVICE void for_own_tokens(Visit visit) const {
    const int first = member() * kPerLane;
    STRIDA_NO_UNROLL
    for (int position = first; position < std::min(first + kPerLane, length_); ++position) {
      visit(position);
    }
  }

  template <class Real, class LogitAt>
  STRIDA_DEVICE Real largest(LogitAt logit_at) const {
    Rank<Real> best = rank_of(-kInfinite<Real>);
    for_own_tokens([&](int position) { best = std::min(best, rank_of<Real>(logit_at(position))); });
    STRIDA_NO_UNROLL
    for (int apart = 1; apart < lanes(); apart *= 2)
      best = std::min(best, shuffle_xor(best, apart));
    return logit_of<Real>(best);
  }

 private:
  STRIDA_HD int log_rows_in_block() const { return tuning::kDrawLogTeamThreads - log_lanes_; }

  int64_t rows_;
  int length_;
  int log_lanes_;
};

template <class Real>
struct ScoreInTeams {
  static constexpr int kThreads = kTeamThreads;

  Scores scores;
  Teams teams;

  // Of the ids that are not padding, and that equal `only` unless that is negative.
  struct Named {
    double sum = 0;
    int64_t highest = -1;
  };
  STRIDA_DEVICE Named named(const TokenOffsets& offsets, int only) const {
    Named named;
    STRIDA_NO_UNROLL
    for (int place = 0; place < scores.ids.count; ++place) {
      const int64_t id = scores.id(offsets, place);
      if (id < 0 || (only >= 0 && id != only)) continue;
      named = {named.sum + scores.upstream<Real>(offsets, place), std::max(named.highest, id)};
    }
    return named;
  }

  // Returns whether an id is a fault.
  STRIDA_DEVICE bool write_gradient(const TokenOffsets& offsets, const Softmax<Real>& softmax,
                                    const Totals& totals) const {
    const Tokens<Real> row(scores.logits, offsets);
    const Named all = named(offsets, -1);
    const auto rule =
        SoftmaxGradient<Real>::of(softmax, totals, scores.all_upstream<Real>(offsets, all.sum));
    // Neighbouring lanes write neighbouring tokens.
    STRIDA_NO_UNROLL
    for (int position = teams.member(); position < row.length(); position += teams.lanes()) {
      Real value = 0;
      if (all.highest >= 0 && row.has(position)) {
        const Named own = named(offsets, position);
        const Real logit = row.stored(position);
        value = own.highest >= 0 ? rule.of_named(logit, own.sum) : rule.of_other(logit);
      }
      scores.write_gradient(offsets, position, value);
    }
    return all.highest >= row.length();
  }

  STRIDA_DEVICE void operator()() const {
    bool has_met_fault = false;
    teams.for_each_row([&](int64_t number, bool writes) {
      const TokenOffsets offsets = scores.rows(number);
      const Tokens<Real> row(scores.logits, offsets);
      const Real largest = teams.largest<Real>([&](int position) { return row[position]; });
      const auto softmax = Softmax<Real>::for_scores(largest, scores.temperature(offsets),
                                                     scores.logits.has_bitmask);
      SmallMass<Real> total = 0;
      if (!softmax.spoiled()) {
        teams.for_own_tokens([&](int position) { total += softmax.weight(row[position]); });
      }
      total = sum_in_team(total, teams.lanes());
      SmallMass<Real> surprise = 0;
      uint32_t rank = 0;
      if (scores.has_all_scores) {
        const Real bar = scores.bar<Real>(offsets);
        teams.for_own_tokens([&](int position) {
          const Real logit = row[position];
          if (!softmax.spoiled()) surprise += softmax.surprise(logit);
          if (logit >= bar && row.has(position)) ++rank;
        });
        surprise = sum_in_team(surprise, teams.lanes());
        rank = sum_in_team(rank, teams.lanes());
      }
      if (!writes) return;
      if (scores.is_gradient) {
        has_met_fault |= write_gradient(offsets, softmax, {total, surprise});
        return;
      }
      if (scores.has_all_scores && teams.member() == 0) {
        scores.write_other_scores(offsets, softmax, {total, surprise}, rank);
      }
      STRIDA_NO_UNROLL
      for (int place = teams.member(); place < scores.ids.count; place += teams.lanes()) {
        has_met_fault |= scores.write_log_prob(offsets, place, softmax, total);
      }
    });
    scores.report_if(has_met_fault);
  }
};

template <class Real>
struct DrawInTeams {
  static constexpr int kThreads = kTeamThreads;
  using Sum = SmallMass<Real>;

  // By a token's slot. A dropped token's weight becomes 0.
  struct Shared {
    Sum better_mass[kPerLane * kThreads];
    uint64_t weights[kPerLane * kThreads];
    Real logits[kPerLane * kThreads];
  };

  Draws draws;
  Teams teams;

  STRIDA_DEVICE static Shared& shared() { return *shared_memory<Shared>(); }
  // Lanes that read the same token of their own, or of their own team's, use different banks.
  STRIDA_DEVICE int slot(unsigned position) const {
    return position % kPerLane * kThreads + position / kPerLane + (thread_id() - teams.member());
  }

  // Sets of this lane's tokens have a bit for each.
  STRIDA_DEVICE static uint32_t bit_of(int position) { return 1U << position % kPerLane; }

  // Drops this lane's tokens that are not in the set, and returns what the others weigh.
  STRIDA_DEVICE Sum keep(uint32_t kept) const {
    Sum own = 0;
    teams.for_own_tokens([&](int position) {
      uint64_t& weight = shared().weights[slot(position)];
      if ((kept & bit_of(position)) == 0) weight = 0;
      own += weight;
    });
    return own;
  }

  // What top_k and top_p leave of `pooled`. Each token is compared with all the others. The whole
  // warp calls this.
  STRIDA_DEVICE uint32_t cut(const DrawSettings& of_row, uint32_t pooled) const {
    Shared& s = shared();
    sync_warp();
    teams.for_own_tokens([&](int position) {
      const Cut<Real> better = {s.logits[slot(position)], position - 1};
      int count = 0;
      Sum mass = 0;
      STRIDA_NO_UNROLL
      for (int other = 0; other < draws.logits.length; ++other) {
        if (!better.keeps(s.logits[slot(other)], other)) continue;
        ++count;
        mass += s.weights[slot(other)];
      }
      s.better_mass[slot(position)] = mass;
      if (count >= (of_row.greedy() ? 1 : of_row.top_k)) pooled &= ~bit_of(position);
    });
    sync_warp();
    const Sum pool = sum_in_team(keep(pooled), teams.lanes());
    if (pool == 0 || of_row.top_p == 1) return pooled;
    const Mass nucleus = nucleus_mass(of_row.top_p, pool);
    teams.for_own_tokens([&](int position) {
      if (s.better_mass[slot(position)] >= nucleus) pooled &= ~bit_of(position);
    });
    return pooled;
  }

  // The whole warp calls this.
  STRIDA_DEVICE void write_kept(const TokenOffsets& offsets, uint32_t kept, bool writes) const {
    constexpr int kLanesOfWord = 32 / kPerLane;
    const int first = teams.member() * kPerLane;
    const uint32_t word =
        sum_in_team(kept << first % 32, std::min(teams.lanes(), int{kLanesOfWord}));
    if (writes && first % 32 == 0 && first < draws.logits.length) {
      draws.write_word(offsets, first / 32, word);
    }
  }

  STRIDA_DEVICE void serve(const TokenOffsets& offsets, bool writes) const {
    Shared& s = shared();
    const Tokens<Real> row(draws.logits, offsets);
    const DrawSettings of_row = draws.settings.of_row(offsets, row.length());
    const Real largest =
        teams.largest<Real>([&](int position) { return s.logits[slot(position)] = row[position]; });
    auto softmax = Softmax<Real>::of(largest, of_row.temperature_of_cuts());
    const bool is_served = of_row.valid() && largest > -kInfinite<Real>;
    const bool is_random = is_served && !of_row.greedy();
    // A greedy row's best tokens weigh 1, and no cut drops the first of them.
    const Real least = is_random ? lowest_kept(softmax, of_row.min_p) : largest;
    uint32_t kept = 0;
    teams.for_own_tokens([&](int position) {
      const Real logit = s.logits[slot(position)];
      s.weights[slot(position)] = is_random ? softmax.weight(logit) : is_served && logit == largest;
      if (is_served && logit >= least) kept |= bit_of(position);
    });
    const bool is_cut =
        is_random ? of_row.top_k < row.length() || of_row.top_p < 1 : draws.gives_kept;
    if (ballot(is_cut) != 0) kept &= cut(of_row, of_row.order == CutOrder::kVllm ? kept : ~0U);
    if (draws.gives_kept) return write_kept(offsets, kept, writes);

    if (is_random && softmax.temperature != of_row.temperature) {
      softmax = Softmax<Real>::of(largest, of_row.temperature);
      teams.for_own_tokens([&](int position) {
        s.weights[slot(position)] = softmax.weight(s.logits[slot(position)]);
      });
    }
    const Sum own = keep(kept);
    const Sum total = sum_in_team(own, teams.lanes());
    Sum rest = (is_random ? static_cast<Sum>(draw_point(of_row.uniform, total)) : 0) -
               sum_before(own, teams.lanes());
    if (!writes || (is_served ? rest >= own : teams.member() != 0)) return;

    int64_t id = -1;
    teams.for_own_tokens([&](int position) {
      if (id < 0 && rest < s.weights[slot(position)]) id = position;
      rest -= s.weights[slot(position)];
    });
    const Real undrawn = is_served ? 0 : kNotANumber<Real>;
    draws.write(offsets, id, is_random ? softmax.log_prob(s.logits[slot(id)], total) : undrawn,
                of_row, is_nan(largest));
  }

  STRIDA_DEVICE void operator()() const {
    teams.for_each_row([&](int64_t number, bool writes) { serve(draws.rows(number), writes); });
  }
};

int longest_row() { return capacity(kPerLane * kWarpSize, 40); }

}  // namespace

bool fits_teams(const SampleProblem& problem) {
  const int64_t length = problem.logits.length;
  const bool may_cut = problem.settings.top_k.given || problem.settings.top_p.given;
  return length <= (may_cut ? capacity(tuning::kDrawTeamCutLength, 12) : longest_row());
}

bool fits_teams(const LogProbsProblem& problem) {
  return problem.logits.length <= longest_row() && problem.ids.count <= tuning::kDrawComparedIds;
}

void draw_in_teams(const Queue& queue, const SampleProblem& problem, FaultRecord* record) {
  const Teams teams(problem.rows.count(), problem.logits.length);
  with_real(problem.logits.dtype, [&]<class Real>(Real) {
    launch(queue, DrawInTeams<Real>{Draws(problem, record), teams}, teams.blocks());
  });
}

void score_in_teams(const Queue& queue, const LogProbsProblem& problem, FaultRecord* record) {
  const Teams teams(problem.rows.count(), problem.logits.length);
  with_real(problem.logits.dtype, [&]<class Real>(Real) {
    launch(queue, ScoreInTeams<Real>{Scores(problem, record), teams}, teams.blocks());
  });
}

}  // namespace strida::cuda::drawing
