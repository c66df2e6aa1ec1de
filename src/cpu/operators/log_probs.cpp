// log_probs, token_scores and their gradients: weigh each row, and then visit its ids.
#include <utility>

#include "cpu/copy/copy.hpp"
#include "cpu/draw/ids.hpp"
#include "cpu/draw/long_rows.hpp"
#include "cpu/draw/short_rows.hpp"
#include "cpu/draw/tuning.hpp"
#include "cpu/operators/operators.hpp"

namespace strida::cpu {
namespace {

template <class Real>
struct WeighedRow {
  Softmax<Real> softmax;
  Totals totals;
};

// What the two workers below share.
template <class Real>
class RowWeigher : protected TokenTensor {
 public:
  RowWeigher(const LogProbsProblem& problem, const TokenPlan& plan, Arena& arena)
      : problem_(problem),
        plan_(plan),
        long_rows_(plan, arena),
        short_rows_(plan, arena, problem.has_all_scores) {}

 protected:
  // A tile is staged when the first of its rows goes along.
  void start_tile() { is_staged_ = false; }
  void stage(const TokenTile& tile) {
    if (!std::exchange(is_staged_, true)) long_rows_.stage(tile);
  }

  WeighedRow<Real> weigh_along(const TileRow& row) {
    stage(row.tile);
    const float temperature = rounded_temperature(problem_.temperature.real(row[kTemperature]));
    const auto softmax =
        Softmax<Real>::for_scores(long_rows_.open(row), temperature, problem_.logits.has_bitmask);
    if (softmax.spoiled()) return {softmax, {}};
    if (problem_.needs_surprise()) return {softmax, long_rows_.weigh_with_surprise(softmax)};
    return {softmax, {long_rows_.weigh(long_rows_.run(), softmax), 0}};
  }

  bool is_present(const TileRow& row, int64_t id) const {
    return problem_.logits.present(row[kWhere], row[kBitmask], id);
  }

  const LogProbsProblem& problem_;
  const TokenPlan& plan_;
  LongRows<Real> long_rows_;
  ShortRows<Real> short_rows_;

 private:
  bool is_staged_ = false;
};

template <class Real>
class LogProbWriter : RowWeigher<Real> {
  using Base = RowWeigher<Real>;
  using Base::problem_;
  using Base::short_rows_;

 public:
  using Base::Base;

  void serve(const TokenTile& tile) {
    this->start_tile();
    const bool goes_across = short_rows_.suits(tile);
    if (problem_.has_all_scores) return write_all_scores(tile, goes_across);
    if (goes_across) short_rows_.weigh(tile, problem_.temperature);
    for (int64_t number = 0; number < tile.axis.extent; ++number) {
      const TileRow row{tile, number};
      if (goes_across && short_rows_.serves(number)) {
        write(row, {short_rows_.softmax(number), short_rows_.totals(number)});
      } else {
        write(row, is_all_padding(row) ? WeighedRow<Real>{} : this->weigh_along(row));
      }
    }
  }

 private:
  bool is_all_padding(const TileRow& row) const {
    for (int64_t place = 0; place < problem_.ids.count; ++place) {
      if (token_id(problem_, row, place) >= 0) return false;
    }
    return true;
  }

  void write_all_scores(const TokenTile& tile, bool goes_across) {
    Real bars[tuning::draw::kMostTileRows];  // the ids' logits
    for (int64_t number = 0; number < tile.axis.extent; ++number) {
      const int64_t id = token_id(problem_, {tile, number}, 0);
      bars[number] = id < 0 ? 0 : logit_at<Real>(problem_.logits, {tile, number}, id);
      if (goes_across) short_rows_.set_bar(number, bars[number]);
    }
    if (goes_across) short_rows_.weigh(tile, problem_.temperature);
    for (int64_t number = 0; number < tile.axis.extent; ++number) {
      const TileRow row{tile, number};
      if (is_all_padding(row)) {
        write(row, {});
        write_others(row, 0, 0, 0);
        continue;
      }
      const bool is_done =
          goes_across && short_rows_.serves(number) && bars[number] > -kInfinite<Real>;
      const WeighedRow<Real> weighed =
          is_done ? WeighedRow<Real>{short_rows_.softmax(number), short_rows_.totals(number)}
                  : this->weigh_along(row);
      write(row, weighed);
      write_others(
          row, weighed.softmax.entropy(weighed.totals),
          weighed.softmax.logsumexp(weighed.totals.weight),
          is_done ? short_rows_.rank(number) : this->long_rows_.mark({bars[number]}, nullptr));
    }
  }

  void write_others(const TileRow& row, Real entropy, Real logsumexp, int64_t rank) const {
    store_real(problem_.entropy + row[Base::kEntropy], kRealType<Real>, entropy);
    store_real(problem_.logsumexp + row[Base::kLogsumexp], kRealType<Real>, logsumexp);
    store(problem_.rank + row[Base::kRank], rank);
  }

  void write(const TileRow& row, const WeighedRow<Real>& weighed) const {
    std::byte* out = problem_.log_probs + row[Base::kLogProbs];
    for (int64_t place = 0; place < problem_.ids.count; ++place) {
      const int64_t id = token_id(problem_, row, place);
      Real value = id < 0 ? 0 : -kInfinite<Real>;
      if (id >= 0 && this->is_present(row, id)) {
        value = weighed.softmax.log_prob(logit_at<Real>(problem_.logits, row, id),
                                         weighed.totals.weight);
      }
      store_real(out + place * problem_.log_prob_stride, kRealType<Real>, value);
    }
  }
};

template <class Real>
class GradientWriter : RowWeigher<Real> {
  using Base = RowWeigher<Real>;
  using Base::long_rows_;
  using Base::problem_;
  using Base::short_rows_;
  using Gradient = SoftmaxGradient<Real>;

 public:
  GradientWriter(const LogProbsProblem& problem, const TokenPlan& plan, Arena& arena)
      : Base(problem, plan, arena), sums_(problem, arena) {}

  void serve(const TokenTile& tile) {
    this->start_tile();
    if (short_rows_.suits(tile)) return write_across(tile);
    if (this->plan_.stages_logits && problem_.gradient_stride != size_of(problem_.logits.dtype)) {
      return write_through_copy(tile);
    }
    for (int64_t row = 0; row < tile.axis.extent; ++row) write_along({tile, row}, out({tile, row}));
  }

 private:
  TokenLine out(const TileRow& row) const {
    return {problem_.gradient + row[Base::kGradient], problem_.gradient_stride,
            problem_.logits.dtype};
  }

  void write_named(const TileRow& row, const Gradient& gradient, TokenLine line) {
    sums_.for_tokens(row, [&](int64_t id, double sum) {
      if (!this->is_present(row, id)) return;
      store_real(line.first + id * line.stride, line.dtype,
                 gradient.of_named(logit_at<Real>(problem_.logits, row, id), sum));
    });
  }

  void write_along(const TileRow& row, TokenLine line) {
    const std::optional<Upstream> upstream = sums_.of_row(row);
    if (!upstream) {
      return fill_elements(line.first, {problem_.logits.length, {line.stride}}, 0, line.dtype);
    }
    const auto [softmax, totals] = this->weigh_along(row);
    const Gradient gradient = Gradient::of(softmax, totals, *upstream);
    long_rows_.write_gradient(gradient, line);
    write_named(row, gradient, line);
  }

  // The gradient replaces the staged logits, and then goes out as a whole tile.
  void write_through_copy(const TokenTile& tile) {
    this->stage(tile);
    for (int64_t row = 0; row < tile.axis.extent; ++row) {
      write_along({tile, row}, long_rows_.staged(row));
    }
    const TokenLine from = long_rows_.staged(0);
    const TokenLine to = out({tile, 0});
    const int64_t length = problem_.logits.length;
    convert_block({from.first,
                   to.first,
                   {tile.axis.extent, {length * from.stride, tile.axis.stride[Base::kGradient]}},
                   {length, {from.stride, to.stride}}},
                  from.dtype, to.dtype);
  }

  void write_across(const TokenTile& tile) {
    short_rows_.weigh(tile, problem_.temperature);
    Gradient gradients[tuning::draw::kMostTileRows];
    // Any other row goes along, which keeps its absent tokens at 0.
    const auto is_done = [&](int64_t row) {
      return short_rows_.serves(row) && gradients[row].is_finite();
    };
    for (int64_t row = 0; row < tile.axis.extent; ++row) {
      if (short_rows_.serves(row)) {
        gradients[row] = Gradient::of(short_rows_.softmax(row), short_rows_.totals(row),
                                      sums_.of_row({tile, row}).value_or(Upstream{}));
      }
      short_rows_.set_gradient(row, is_done(row) ? gradients[row] : Gradient{});
    }
    short_rows_.write_gradient(tile, problem_.gradient, problem_.gradient_stride);
    for (int64_t number = 0; number < tile.axis.extent; ++number) {
      const TileRow row{tile, number};
      if (is_done(number)) {
        write_named(row, gradients[number], out(row));
      } else {
        write_along(row, out(row));
      }
    }
  }

  UpstreamSums<Real> sums_;
};

template <class Worker>
void serve_rows(const LogProbsProblem& problem, Team& team) {
  TokenEngine<Worker, LogProbsProblem> engine(problem, team);
  if (!team.reserve(engine)) return;
  check_token_ids(problem.ids, TokenTensor::kIds, problem.rows, problem.logits.length);
  if ((problem.is_gradient ? problem.logits.length : problem.ids.count) > 0) engine.run();
}

template <class Real>
void serve_either(const LogProbsProblem& problem, Team& team) {
  (problem.is_gradient ? serve_rows<GradientWriter<Real>>
                       : serve_rows<LogProbWriter<Real>>)(problem, team);
}

}  // namespace

void log_probs(const LogProbsProblem& problem, Call& call) {
  if (problem.rows.count() == 0) return;
  const double ids = static_cast<double>(problem.rows.count() * problem.ids.count);
  Team team(call, TokenPlan::work(problem.logits, problem.rows) + ids * tuning::draw::kWorkPerId);
  (problem.logits.dtype == DType::kFloat64 ? serve_either<double> : serve_either<float>)(problem,
                                                                                         team);
}

}  // namespace strida::cpu
