// sample: find each row's largest logit, cut it, weigh what is kept, and pick.
#include <utility>

#include "cpu/draw/cuts.hpp"
#include "cpu/draw/short_rows.hpp"
#include "cpu/draw/tuning.hpp"
#include "cpu/operators/operators.hpp"

namespace strida::cpu {
namespace {

template <class Real>
class Sampler : TokenTensor {
 public:
  Sampler(const SampleProblem& problem, const TokenPlan& plan, Arena& arena)
      : problem_(problem),
        long_rows_(plan, arena),
        short_rows_(plan, arena),
        cuts_(long_rows_, problem.settings.top_k.given || problem.settings.top_p.given, arena) {}

  void serve(const TokenTile& tile) {
    if (short_rows_.suits(tile) && is_uncut(settings_of({tile, 0}))) return draw_across(tile);
    long_rows_.stage(tile);
    for (int64_t row = 0; row < tile.axis.extent; ++row) draw_along({tile, row});
  }

 private:
  DrawSettings settings_of(const TileRow& row) const {
    return problem_.settings.of_row(row, problem_.logits.length);
  }

  bool is_uncut(const DrawSettings& settings) const {
    return settings.valid() && !settings.greedy() && settings.top_k == problem_.logits.length &&
           settings.top_p == 1 && settings.min_p == 0;
  }

  // Without a token, the log-probability is NaN.
  void write(const TileRow& row, int64_t id, Real log_prob) const {
    store(problem_.ids + row[kIds], id);
    store_real(problem_.log_probs + row[kLogProbs], kRealType<Real>,
               id < 0 ? kNotANumber<Real> : log_prob);
  }

  void draw_along(const TileRow& row) {
    const DrawSettings settings = settings_of(row);
    if (!settings.valid()) return write(row, -1, 0);
    const Real largest = long_rows_.open(row);
    if (!(largest > -kInfinite<Real>)) return write(row, -1, 0);
    const TokenRun<Real>& all = long_rows_.run();
    if (settings.greedy()) return write(row, all.kernels->find(all, largest, 1), 0);

    const auto softmax = Softmax<Real>::of(largest, settings.temperature);
    cuts_.start(softmax);
    Cut<Real> cut{-kLargestFinite<Real>};
    if (settings.top_k < all.count) cut = cuts_.best(settings.top_k);
    if (settings.top_p < 1) cut = cuts_.nucleus(settings.top_p, cut);
    cut = cut.shorter({lowest_kept(softmax, settings.min_p)});

    const Mass total = long_rows_.weigh(cuts_.tokens(), softmax, cut);
    // Only if another thread has changed the row.
    if (total == 0) return write(row, -1, 0);
    const PickedToken<Real> token =
        long_rows_.pick(cuts_.tokens(), softmax, cut, draw_point(settings.uniform, total));
    write(row, cuts_.index_in_row(token), softmax.log_prob(token.logit, total));
  }

  void draw_across(const TokenTile& tile) {
    short_rows_.weigh(tile, problem_.settings.temperature);
    Mass totals[tuning::draw::kMostTileRows];  // 0 for a row that must go along
    for (int64_t row = 0; row < tile.axis.extent; ++row) {
      const DrawSettings settings = settings_of({tile, row});
      totals[row] = is_uncut(settings) && short_rows_.serves(row) ? short_rows_.total(row) : 0;
      if (totals[row] != 0) short_rows_.aim(row, draw_point(settings.uniform, totals[row]));
    }
    short_rows_.pick();
    bool is_staged = false;
    for (int64_t number = 0; number < tile.axis.extent; ++number) {
      const TileRow row{tile, number};
      if (totals[number] == 0) {
        if (!std::exchange(is_staged, true)) long_rows_.stage(tile);
        draw_along(row);
        continue;
      }
      const int64_t id = short_rows_.picked(number);
      const auto logit = logit_at<Real>(problem_.logits, row, id);
      write(row, id, short_rows_.softmax(number).log_prob(logit, totals[number]));
    }
  }

  const SampleProblem& problem_;
  LongRows<Real> long_rows_;
  ShortRows<Real> short_rows_;
  CutFinder<Real> cuts_;
};

template <class Real>
void sample_rows(const SampleProblem& problem, Team& team) {
  TokenEngine<Sampler<Real>, SampleProblem> engine(problem, team);
  if (team.reserve(engine)) engine.run();
}

}  // namespace

void sample(const SampleProblem& problem, Call& call) {
  if (problem.rows.count() == 0) return;
  Team team(call, TokenPlan::work(problem.logits, problem.rows));
  (problem.logits.dtype == DType::kFloat64 ? sample_rows<double> : sample_rows<float>)(problem,
                                                                                       team);
}

}  // namespace strida::cpu
