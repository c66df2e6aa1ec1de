// penalize: copy the logits unless it works in place, and then edit the tokens that each row names.
#include "cpu/copy/shared_copy.hpp"
#include "cpu/draw/ids.hpp"
#include "cpu/draw/tuning.hpp"
#include "cpu/operators/operators.hpp"

namespace strida::cpu {
namespace {

template <class Real>
class Penalizer : TokenTensor {
 public:
  static double work(const PenalizeProblem& problem) {
    const auto ids = static_cast<double>(problem.history.count) +
                     static_cast<double>(problem.bias_ids.count) + 1;
    const auto bytes = static_cast<double>(problem.copy.count) * 2 * sizeof(Real);
    return static_cast<double>(problem.rows.count()) * ids * tuning::draw::kWorkPerId + bytes;
  }

  Penalizer(const PenalizeProblem& problem, const Team& team) : problem_(problem), team_(team) {}

  static void slice(Arena& /*arena*/) {}
  void slice_worker(Arena& arena) const { const Edits sizing(problem_.most_named(), arena); }

  void run() const {
    check();
    copy_together(problem_.copy, team_);
    if (problem_.most_named() == 0) return;
    const TokenRows& rows = problem_.rows;
    const Tiles tiles(rows, rows.rank - 1, ceil_div(rows.count(), team_.balanced_tasks()));
    team_.for_ranges(tiles.count(), [&](int64_t begin, int64_t end, int worker) {
      Arena arena = team_.worker_arena(worker);
      Edits edits(problem_.most_named(), arena);
      for (int64_t number = begin; number < end; ++number) {
        const TokenTile tile = tiles[number];
        for (int64_t row = 0; row < tile.axis.extent; ++row) edit({tile, row}, edits);
      }
    });
  }

 private:
  struct Edit {
    Real logit;     // with its bias
    int64_t count;  // after the prompt; -1 if the token is not in the history
  };
  using Edits = NamedTokens<Edit>;

  void check() const {
    uint64_t first = 0;
    for_each_row(problem_.rows, [&](const TileRow& row) {
      const DrawFault fault = problem_.template of_row<Real>(row).fault();
      if (fault == DrawFault::kNone) return;
      first = std::max(first, BadRow::of(row[kRowNumber], fault).word);
    });
    if (first != 0) fail_bad_row({first});
    check_token_ids(problem_.bias_ids, kBiasIds, problem_.rows, problem_.logits.length);
    check_token_ids(problem_.history, kHistory, problem_.rows, problem_.logits.length);
  }

  void edit(const TileRow& row, Edits& edits) const {
    const Penalties<Real> penalties = problem_.template of_row<Real>(row);
    const Logits logits = problem_.logits;
    const TokenIds history = problem_.history;
    const int64_t history_offset = row[kHistory];
    const std::byte* from = logits.data + row[kLogits];
    // The logits lie far apart, and the table's loop would keep too few of their loads in flight.
    for (int64_t place = 0; place < std::min(history.count, tuning::draw::kMostPrefetchedIds);
         ++place) {
      const int64_t id = token_id(history, history_offset, place, logits.length);
      if (id >= 0) __builtin_prefetch(from + id * logits.stride, 1, 2);
    }
    const auto unedited = [=](int64_t id) {
      return Edit{load_real<Real>(from + id * logits.stride, logits.dtype), -1};
    };
    edits.add(problem_.bias_ids, row[kBiasIds], logits.length, unedited,
              [&](Edit& token, int64_t place) {
                token.logit += problem_.template bias<Real>(row, place);
              });
    edits.add(history, history_offset, logits.length, unedited, [=](Edit& token, int64_t place) {
      token.count = std::max<int64_t>(token.count, 0) + (place >= penalties.prompt_length ? 1 : 0);
    });
    edits.drain([penalties, out = problem_.out + row[kPenalized], stride = problem_.out_stride,
                 dtype = problem_.out_dtype](int64_t id, const Edit& token) {
      store_real(out + id * stride, dtype,
                 token.count < 0 ? token.logit : penalties.apply(token.logit, token.count));
    });
  }

  const PenalizeProblem& problem_;
  const Team& team_;
};

}  // namespace

void penalize(const PenalizeProblem& problem, Call& call) {
  if (problem.rows.count() == 0) return;
  if (problem.logits.dtype == DType::kFloat64) return run_alone<Penalizer<double>>(problem, call);
  run_alone<Penalizer<float>>(problem, call);
}

}  // namespace strida::cpu
