// sample: find each row's largest logit, cut it, weigh what is kept, and pick. kept_tokens marks
// the tokens after the cut instead.
#include <atomic>
#include <utility>

#include "cpu/copy/copy.hpp"
#include "cpu/draw/cuts.hpp"
#include "cpu/draw/short_rows.hpp"
#include "cpu/draw/tuning.hpp"
#include "cpu/operators/operators.hpp"

namespace strida::cpu {
namespace {

// The problem as a TokenEngine takes it, and the first bad row that any worker has met.
struct SampleTask {
  void report(BadRow bad) const {
    uint64_t first = first_bad_row;
    while (first < bad.word && !first_bad_row.compare_exchange_weak(first, bad.word)) {
    }
  }

  const SampleProblem& problem;
  const Logits& logits = problem.logits;
  const TokenRows& rows = problem.rows;
  mutable std::atomic<uint64_t> first_bad_row = 0;
};

template <class Real>
class Sampler : TokenTensor {
 public:
  Sampler(const SampleTask& task, const TokenPlan& plan, Arena& arena)
      : task_(task),
        problem_(task.problem),
        long_rows_(plan, arena),
        short_rows_(plan, arena),
        cuts_(long_rows_, problem_.settings.top_k.given || problem_.settings.top_p.given, arena),
        kept_(arena.take<uint64_t>(problem_.gives_kept ? long_rows_.run().groups() : 0)) {}

  void serve(const TokenTile& tile) {
    if (!problem_.gives_kept && short_rows_.suits(tile) && is_uncut(settings_of({tile, 0}))) {
      return draw_across(tile);
    }
    long_rows_.stage(tile);
    for (int64_t row = 0; row < tile.axis.extent; ++row) {
      problem_.gives_kept ? write_kept({tile, row}) : draw_along({tile, row});
    }
  }

 private:
  DrawSettings settings_of(const TileRow& row) const {
    return problem_.settings.of_row(row, problem_.logits.length);
  }

  bool is_uncut(const DrawSettings& settings) const {
    return settings.valid() && !settings.greedy() && settings.top_k == problem_.logits.length &&
           settings.top_p == 1 && settings.min_p == 0;
  }

  void store_draw(const TileRow& row, int64_t id, Real log_prob) const {
    store(problem_.ids + row[kIds], id);
    store_real(problem_.log_probs + row[kLogProbs], kRealType<Real>, log_prob);
  }

  void refuse(const TileRow& row, bool has_nan = false) const {
    store_draw(row, -1, kNotANumber<Real>);
    if (problem_.skips_bad_rows) return;
    task_.report(problem_.settings.blame(row[kRowNumber], settings_of(row), has_nan));
  }

  // The id is negative only if another thread has changed the row.
  void write(const TileRow& row, int64_t id, Real log_prob) const {
    id < 0 ? refuse(row) : store_draw(row, id, log_prob);
  }

  void draw_along(const TileRow& row) {
    const DrawSettings settings = settings_of(row);
    if (!settings.valid()) return refuse(row);
    const Real largest = long_rows_.open(row);
    if (!(largest > -kInfinite<Real>)) return refuse(row, is_nan(largest));
    const TokenRun<Real>& all = long_rows_.run();
    if (settings.greedy()) return write(row, all.kernels->find(all, largest, 1), 0);

    const auto softmax = Softmax<Real>::of(largest, settings.temperature);
    const Cut<Real> cut = cuts_.cut(settings, largest);
    const Mass total = long_rows_.weigh(cuts_.tokens(), softmax, cut);
    // Only if another thread has changed the row.
    if (total == 0) return refuse(row);
    const PickedToken<Real> token =
        long_rows_.pick(cuts_.tokens(), softmax, cut, draw_point(settings.uniform, total));
    write(row, cuts_.index_in_row(token), softmax.log_prob(token.logit, total));
  }

  Cut<Real> cut_in_row(const TileRow& row) {
    const DrawSettings settings = settings_of(row);
    const Real largest = long_rows_.open(row);
    if (!settings.valid() || !(largest > -kInfinite<Real>)) return Cut<Real>::of_none();
    const TokenRun<Real>& all = long_rows_.run();
    if (settings.greedy()) return {largest, all.kernels->find(all, largest, 1)};
    return cuts_.in_row(cuts_.cut(settings, largest));
  }

  void write_kept(const TileRow& row) {
    long_rows_.mark(cut_in_row(row), kept_);
    copy_block({reinterpret_cast<const std::byte*>(kept_),
                problem_.kept + row[kKept],
                {1, {}},
                {ceil_div(problem_.logits.length, 32), {4, problem_.kept_stride}}},
               DType::kInt32);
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

  const SampleTask& task_;
  const SampleProblem& problem_;
  LongRows<Real> long_rows_;
  ShortRows<Real> short_rows_;
  CutFinder<Real> cuts_;
  uint64_t* kept_;
};

template <class Real>
void sample_rows(const SampleProblem& problem, Team& team) {
  const SampleTask task{problem};
  TokenEngine<Sampler<Real>, SampleTask> engine(task, team);
  if (!team.reserve(engine)) return;
  engine.run();
  if (task.first_bad_row != 0) fail_bad_row({task.first_bad_row});
}

}  // namespace

void sample(const SampleProblem& problem, Call& call) {
  if (problem.rows.count() == 0 || (problem.gives_kept && problem.logits.length == 0)) return;
  Team team(call, TokenPlan::work(problem.logits, problem.rows));
  (problem.logits.dtype == DType::kFloat64 ? sample_rows<double> : sample_rows<float>)(problem,
                                                                                       team);
}

}  // namespace strida::cpu
