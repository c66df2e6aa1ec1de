// One block's work on a row of sample, stage by stage.
//
//   1. Note each slice's peak, which gives the largest logit.
//   2. Count tokens in bins, to guess a window around the cut. For a small top_k only the peaks are
//      counted, since k tokens reach the k-th best peak.
//   3. List the window's tokens, and weigh each tile above it.
//   4. Find the exact cuts among the listed tokens, and draw. If a cut lies outside the window,
//      stage 3 is repeated with another. So it is if the draw has another temperature than the
//      cuts.
//
// kept_tokens stops once the cuts are known.
#pragma once

#include "cuda/draw/bins.cuh"
#include "cuda/draw/candidates.cuh"
#include "cuda/draw/passes.cuh"

namespace strida::cuda::drawing {

// The sizes that choose a row's method.
struct DrawLimits {
  int log_bins;
  int most_compared;
  int most_listed_length;
  int most_k_by_peaks;
};

enum class Method : uint8_t {
  kRefuse,
  kGreedy,
  kKnown,
  kListAll,
  kCountPeaks,
  kCountTokens,
  kWeighAll
};

// What stage 4 settles, in this order.
enum class Goal : uint8_t { kTopK, kTopP, kToken };

// What it does next.
enum class Action : uint8_t { kSweep, kMeasure, kSearch, kDrawByTiles, kStop };

// In shared memory, where it costs no registers. The bins follow it.
template <class Real>
struct DrawState {
  Exchange exchange;
  SearchState<Real> search;
  int64_t place;  // of this block, among the rows or parts
  TokenOffsets offsets;
  std::byte* notes;
  Range tiles;  // those of this block
  DrawSettings settings;
  Softmax<Real> softmax;
  Method method;
  Goal goal;
  Action action;
  bool has_nucleus_guess;
  bool only_cuts;
  Real weightless;  // the tokens below this matter to no cut and to no draw
  Real least_kept;  // and those below this are dropped, by that or by min_p
  Real floor;       // no window goes lower
  Window<Real> window;
  Window<Real> nucleus_guess;
  Cut<Real> cut;
  Mass above;  // the totals of the TileSums
  Mass for_cut;
  Mass pool;   // what top_p takes its share of, or 0 until that is known; at the end, the kept
  Mass point;  // to search for
};

// All the threads call each public function.
template <class Real>
class RowDraw {
 public:
  using State = DrawState<Real>;

  STRIDA_DEVICE RowDraw(const Tokens<Real>& row, const Notes<Real>& notes, const DrawLimits& limits)
      : row_(row), notes_(notes), limits_(limits) {}

  STRIDA_DEVICE static State& state() { return *shared_memory<State>(); }
  STRIDA_DEVICE static uint32_t* counts() { return shared_memory<uint32_t>(sizeof(State)); }

  // The first thread has put the settings in the state.
  STRIDA_DEVICE void choose_method(Rank<Real> best, bool only_cuts) const {
    change_shared([&] {
      const Real largest = logit_of<Real>(best);
      State& s = state();
      s.method = s.settings.greedy() ? Method::kGreedy : Method::kListAll;
      if (!s.settings.valid() || !(largest > -kInfinite<Real>)) s.method = Method::kRefuse;
      s.softmax = Softmax<Real>::of(largest, s.settings.temperature_of_cuts());
      if (s.method != Method::kListAll) return;
      s.only_cuts = only_cuts;
      constexpr double kWeightlessDepth = (kWeightBits<Real> + 2) * 0.7;  // log(2), rounded up
      const double hottest = std::max<double>(s.softmax.temperature, s.settings.temperature);
      const double weightless =
          only_cuts ? -kInfinite<double> : largest - hottest * kWeightlessDepth;
      s.weightless = static_cast<Real>(larger<double>(weightless, -kLargestFinite<Real>));
      s.least_kept = std::max(s.weightless, lowest_kept(s.softmax, s.settings.min_p));
      if (s.settings.order == CutOrder::kVllm) s.weightless = s.least_kept;
      s.cut = {s.weightless};
      s.pool = 0;
      aim_at(s.settings.top_k < row_.length() ? Goal::kTopK : after_top_k());
      if (s.goal == Goal::kToken) s.softmax = Softmax<Real>::of(largest, s.settings.temperature);
      s.method = method_for_draw(s);
    });
  }

  STRIDA_DEVICE bool counts_in_bins() const {
    return state().method == Method::kCountPeaks || state().method == Method::kCountTokens;
  }
  STRIDA_DEVICE bool has_window() const { return state().method > Method::kKnown; }

  // Ends with a barrier.
  STRIDA_DEVICE void count() const {
    const Range tiles = state().tiles;
    const Bins<Real> bins = this->bins();
    for_each_in({0, bins.size()}, [&](int64_t bin) { counts()[bin] = 0; });
    sync_block();
    if (state().method == Method::kCountPeaks) {
      for_each_in({tiles.begin * kTileSlices, tiles.end * kTileSlices},
                  [&](int64_t slice) { bins.add(notes_.peaks()[slice]); });
    } else {
      with_tiles(row_, [&](const auto& row) {
        for_each_tile(tiles, [&](int64_t tile) {
          row.for_each_token(row(tile), [&](int, Real logit) { bins.add(logit); });
        });
      });
    }
    sync_block();
  }

  // From the whole row's counts, if the method has them.
  STRIDA_DEVICE Guesses<Real> guess() const {
    const State& s = state();
    const Window<Real> all = {-kInfinite<Real>, kInfinite<Real>};
    if (s.method == Method::kWeighAll) return {{all.low, all.low}, all};
    Guesses<Real> guesses = {all, all};
    if (s.method == Method::kListAll) return guesses;
    if (s.goal == Goal::kTopK) {
      const int bin = bins().keep_first(s.settings.top_k);
      guesses.first = bins().window(bin, bin);
      if (s.method == Method::kCountPeaks || s.settings.top_k <= notes_.room() / 2) {
        return {{guesses.first.low, all.high}, all};
      }
    }
    if (s.settings.top_p < 1) guesses.nucleus = bins().nucleus(s.settings.top_p, row_.length());
    return {s.goal == Goal::kTopK ? guesses.first : guesses.nucleus, guesses.nucleus};
  }

  STRIDA_DEVICE void start_with(const Guesses<Real>& guesses) const {
    change_shared([&] {
      State& s = state();
      // The pool includes what min_p drops, so a window that has to give the pool does too.
      const bool gives_pool =
          s.settings.top_p < 1 && (s.goal == Goal::kTopK || guesses.first.is_open_above());
      s.floor = gives_pool ? s.weightless : s.least_kept;
      s.has_nucleus_guess = s.goal == Goal::kTopK;
      s.nucleus_guess = guesses.nucleus;
      set_window(guesses.first);
    });
  }

  // Ends with a barrier.
  STRIDA_DEVICE void sweep() const {
    const State& s = state();
    with_tiles(row_, [&](const auto& row) {
      if (s.window.is_open_above()) return list_from(s.window.low, row, s.tiles, notes_);
      const bool weighs_pool = s.goal == Goal::kTopP && s.pool == 0;
      weigh_around(s.window, weighs_pool ? s.weightless : s.window.low, s.goal == Goal::kTopK,
                   PlainWeights<Real>(s.softmax), row, s.tiles, notes_);
    });
    sync_block();
  }

  // After a sweep of the whole row, returns the token. Or it returns -1, and the row needs a sweep
  // with a new window. That happens at most twice for the cuts, since a window that has everything
  // always does, and once for the draw. If only the cuts are wanted, it returns 0 for a token.
  STRIDA_DEVICE int64_t settle() const {
    State& s = state();
    Mass above = 0;
    Mass for_cut = 0;
    if (!s.window.is_open_above()) {
      for_each_in({0, row_.tiles()}, [&](int64_t tile) {
        above += notes_.tile_sums()[tile].above;
        for_cut += notes_.tile_sums()[tile].for_cut;
      });
      above = sum_in_block(above);
      for_cut = sum_in_block(for_cut);
    }
    change_shared([&] {
      s.above = above;
      s.for_cut = for_cut;
      aim_at(s.goal);
    });
    STRIDA_NO_UNROLL
    for (;;) {
      const uint32_t listed = notes_.listed();
      const bool knows_count = s.goal == Goal::kTopK && listed <= notes_.room();
      const Mass inside = knows_count ? listed : candidates().sum();
      change_shared([&] { s.action = next_action(inside); });
      if (s.action == Action::kSweep) return -1;
      if (s.action == Action::kStop) return 0;
      if (s.action == Action::kDrawByTiles) return draw_by_tiles();
      if (s.action == Action::kMeasure) continue;
      const Cut<Real> found = candidates().find(s.point, room());
      if (s.goal == Goal::kToken) return found.last_index;
      change_shared([&] {
        s.cut = s.cut.shorter(found);
        aim_at_next();
      });
    }
  }

  STRIDA_DEVICE int64_t best() const {
    const Real largest = state().softmax.largest;
    const int64_t slice = first_where({0, row_.slice_of(row_.length() - 1) + 1},
                                      [&](int64_t at) { return notes_.peaks()[at] == largest; });
    return first_where(row_.positions(slice, row_.slice_length()),
                       [&](int64_t at) { return row_[at] == largest; });
  }

  // Calls visit(word, its bits) for this thread's share of the mask of the kept tokens. `best` is a
  // greedy row's token.
  template <class Visit>
  STRIDA_DEVICE void for_kept_words(int64_t best, Visit visit) const {
    const State& s = state();
    Cut<Real> cut = Cut<Real>::of_none();
    if (s.method != Method::kRefuse) {
      cut = s.method == Method::kGreedy ? Cut<Real>{s.softmax.largest, best} : s.cut;
    }
    for_each_in({0, (row_.length() + 31) >> 5}, [&](int64_t word) {
      const int64_t first = word * 32;
      const auto count = static_cast<int>(smaller(row_.length() - first, 32));
      const auto reaches = [&](int64_t at) {
        return notes_.peaks()[row_.slice_of(at)] >= cut.logit;
      };
      uint32_t bits = 0;
      if (reaches(first) || reaches(first + count - 1)) {
        STRIDA_NO_UNROLL
        for (int bit = 0; bit < count; ++bit) {
          if (cut.keeps(row_[first + bit], first + bit)) bits |= 1U << bit;
        }
      }
      visit(word, bits);
    });
  }

  // Any one thread may call this.
  STRIDA_DEVICE Real log_prob_of(int64_t id) const {
    if (!has_window()) return id < 0 ? kNotANumber<Real> : 0;
    return state().softmax.log_prob(row_.stored(id), state().pool);
  }

 private:
  STRIDA_DEVICE Method method_for_draw(const State& s) const {
    if (s.goal == Goal::kToken && s.only_cuts) return Method::kKnown;
    if (!s.softmax.plain()) return Method::kListAll;
    if (s.goal == Goal::kToken) return Method::kWeighAll;
    // Only a list can leave out of the pool what min_p drops.
    const bool drops_first = s.settings.order == CutOrder::kVllm && s.settings.min_p > 0;
    if (s.goal == Goal::kTopP && drops_first) return Method::kListAll;
    if (row_.length() <= limits_.most_listed_length) return Method::kListAll;
    return s.goal == Goal::kTopK && s.settings.top_k <= limits_.most_k_by_peaks
               ? Method::kCountPeaks
               : Method::kCountTokens;
  }

  STRIDA_DEVICE Bins<Real> bins() const { return {counts(), limits_.log_bins, state().softmax}; }
  STRIDA_DEVICE Candidates<Real> candidates() const {
    const State& s = state();
    const Search by_rank = s.goal == Goal::kTopK ? Search::kCountByRank : Search::kMassByRank;
    return {row_,     notes_, s.softmax,
            s.window, s.cut,  s.goal == Goal::kToken ? Search::kMassByPosition : by_rank};
  }
  STRIDA_DEVICE SearchRoom<Real> room() const {
    return {state().search, reinterpret_cast<Mass*>(counts()),
            static_cast<uint32_t>(limits_.most_compared)};
  }

  // ---- Decisions, which the first thread makes alone ----

  STRIDA_DEVICE static void set_window(Window<Real> window) {
    State& s = state();
    s.window = {std::max(window.low, s.floor), std::max(window.high, s.floor)};
  }

  STRIDA_DEVICE static Goal after_top_k() {
    return state().settings.top_p < 1 ? Goal::kTopP : Goal::kToken;
  }
  STRIDA_DEVICE static void aim_at(Goal goal) {
    State& s = state();
    s.goal = goal;
    if (goal == Goal::kToken) s.cut = s.cut.shorter({s.least_kept});
  }
  STRIDA_DEVICE static void aim_at_next() {
    aim_at(state().goal == Goal::kTopK ? after_top_k() : Goal::kToken);
  }

  // From that of the cuts to that of the draw. What lay above the window has to be weighed again.
  STRIDA_DEVICE Action change_temperature() const {
    State& s = state();
    s.softmax = Softmax<Real>::of(s.softmax.largest, s.settings.temperature);
    if (s.window.is_open_above()) return Action::kMeasure;
    s.window = {s.cut.logit, s.softmax.plain() ? s.cut.logit : kInfinite<Real>};
    notes_.listed() = 0;
    return Action::kSweep;
  }

  // `inside` is the candidates' count for top_k, and otherwise their mass.
  STRIDA_DEVICE Action next_action(Mass inside) const {
    State& s = state();
    if (s.goal == Goal::kToken) {
      if (s.only_cuts) return Action::kStop;
      if (s.softmax.temperature != s.settings.temperature) return change_temperature();
      s.pool = s.above + inside;
      s.point = draw_point(s.settings.uniform, s.pool);
      return s.above == 0 ? Action::kSearch : Action::kDrawByTiles;
    }
    Mass above = s.for_cut;
    Mass wanted = s.settings.top_k;
    bool is_above = wanted <= above;
    if (s.goal == Goal::kTopP) {
      const bool gives_pool = s.settings.top_k < row_.length() || s.window.is_open_above();
      if (s.pool == 0) s.pool = gives_pool ? s.above + inside : s.for_cut;
      s.floor = s.least_kept;
      above = s.above;
      wanted = nucleus_mass(s.settings.top_p, s.pool);
      is_above = above != 0 && (wanted <= above || s.least_kept > s.window.high);
    }
    s.point = wanted - above - 1;
    if (!is_above && s.point < inside) return Action::kSearch;
    if (!is_above && s.window.low <= s.floor) {
      aim_at_next();  // this cut drops nothing that matters
      return Action::kMeasure;
    }
    const bool guesses = is_above && s.goal == Goal::kTopP && s.has_nucleus_guess;
    set_window(guesses ? s.nucleus_guess : Window<Real>{-kInfinite<Real>, kInfinite<Real>});
    s.has_nucleus_guess = false;
    notes_.listed() = 0;
    return Action::kSweep;
  }

  // ---- Finding a token ----

  // The last item, if the logits change during the call and none passes.
  template <class Test>
  STRIDA_DEVICE static int64_t first_where(Range items, Test test) {
    int64_t first = items.end - 1;
    for_each_in(items, [&](int64_t item) {
      if (item < first && test(item)) first = item;
    });
    return static_cast<int64_t>(least_in_block(static_cast<uint64_t>(first)));
  }

  // The kept candidates join their tiles' masses. Then only one tile is read again.
  STRIDA_DEVICE int64_t draw_by_tiles() const {
    const State& s = state();
    TileSums<Real>* sums = notes_.tile_sums();
    candidates().for_each([&](Real logit, int64_t position) {
      atomic_add_mass(&sums[row_.slice_of(position) / kTileSlices].above, s.softmax.weight(logit));
    });
    sync_block();
    Range items = {0, row_.tiles()};
    Mass point = s.point;
    STRIDA_NO_UNROLL
    for (bool are_tiles = true;; are_tiles = false) {
      const Located place = locate(items, point, [&](int64_t item) -> Mass {
        if (are_tiles) return sums[item].above;
        const Real logit = row_[item];
        return s.cut.keeps(logit, item) ? s.softmax.weight(logit) : 0;
      });
      if (!are_tiles) return place.item;
      items = row_.positions({place.item, place.item + 1});
      point = place.rest;
    }
  }

  const Tokens<Real>& row_;
  const Notes<Real>& notes_;
  const DrawLimits& limits_;
};

}  // namespace strida::cuda::drawing
