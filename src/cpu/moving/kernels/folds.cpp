// The order of core/windows.hpp, for vectors.
#include "cpu/moving/kernels/windows.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/moving/kernels/folds.cpp"
#include "cpu/runtime/kernels/targets.hpp"
// After targets.hpp:
#include "cpu/moving/kernels/panel-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace strida::cpu::HWY_NAMESPACE {
namespace {

using D = Full<double>;
using V = hn::Vec<D>;

// The processor's flag tells of a square that vanishes.
HWY_INLINE V unless_vanished(V square, V /*factor*/) { return square; }

// Of equals, x86 gives the second.
template <class Real>
HWY_INLINE Real higher(Real a, Real b) {
  return hn::And(hn::Max(a, b), hn::Max(b, a));
}

template <class Real>
HWY_INLINE Real plus_if_present(Real x, Real sum, Real term) {
  if constexpr (kHasMasks) return hn::MaskedAddOr(sum, x == x, sum, term);
  return sum + hn::IfThenElseZero(x == x, term);
}

// The lists of folds see the functions above only if they come after them.
#include "core/folds/folds-inl.hpp"
#include "core/folds/moving-inl.hpp"

template <class Wide, class Element>
HWY_INLINE hn::Vec<Wide> load_wide(Wide d, const Element* from) {
  return widen<FloatFormat<Element>::kType>(d, hn::LoadU(hn::Rebind<Element, Wide>(), from));
}

// For windows whose elements are all present and finite. Their results are numbers, and share one
// divisor.
struct WholeRule : MovingRule<V> {
  HWY_INLINE WholeRule(const WindowStatistic& given, double count)
      : MovingRule<V>(given),
        divisor(constant<V>(given.fold == WindowFold::kSum ? count : count * (count - given.ddof))),
        reciprocal(constant<V>(1) / divisor) {}

  static HWY_INLINE V plus(V /*x*/, V sum, V term) { return sum + term; }
  static HWY_INLINE V if_enough(V /*count*/, V result) { return result; }

  // Markstein's step from the exact remainder gives the bits of a division.
  HWY_INLINE V quotient(V dividend, V /*own_divisor*/) const {
    if constexpr (HWY_NATIVE_FMA == 0) return dividend / divisor;
    const V estimate = dividend * reciprocal;
    return hn::MulAdd(hn::NegMulAdd(estimate, divisor, dividend), reciprocal, estimate);
  }

  V divisor;
  V reciprocal;
};

template <class Result, bool kMayBeNan, class Real>
HWY_INLINE void store_result(Real result, std::byte* to) {
  const hn::Rebind<Result, hn::DFromV<Real>> d;
  if constexpr (std::is_integral_v<Result>) {
    store_vector(d, hn::ConvertTo(d, result), to);
  } else if constexpr (kMayBeNan) {
    store_vector(d, narrow<FloatFormat<Result>::kType>(hn::DFromV<Real>(), result), to);
  } else if constexpr (std::is_same_v<Result, float>) {
    store_vector(d, hn::DemoteTo(d, result), to);
  } else {
    store_vector(d, result, to);
  }
}

template <class State>
HWY_INLINE State load_state(StateArrays from) {
  State state;
  STRIDA_EACH(i, State::kSize) state.at[i] = hn::LoadU(D(), from.first + i * from.pitch);
  return state;
}

template <class State>
HWY_INLINE void store_state(const State& state, StateArrays to) {
  STRIDA_EACH(i, State::kSize) hn::StoreU(state.at[i], D(), to.first + i * to.pitch);
}

// The tiles of some neighbouring lanes. As many vectors go side by side as one vector of elements
// fills, so that each cache line is visited once.
template <class Run, class Element, class Result>
struct TileColumn {
  using Sums = typename Run::Sums;
  using Real = decltype(Run::anchor);
  using Own = hn::DFromV<Real>;
  static constexpr int kSide = kLanes<Full<Element>> / kLanes<Own>;
  static constexpr int64_t kStep = kSide * kLanes<Own>;

  // Gives the results of the tile at row `first`, and returns whether its windows seemed whole. If
  // they were not, those of a WholeRule are wrong. `core` is that of the first lane, or null.
  template <class Rule>
  HWY_INLINE bool fold(const Rule& rule, int64_t first, StateArrays core) const {
    constexpr bool kIsWhole = std::is_same_v<Rule, WholeRule>;
    // A whole sum or extreme has no use for its counts.
    constexpr int kFirstKept = kIsWhole && Sums::kSize == 2 ? 1 : 0;
    auto* heads = reinterpret_cast<Sums(*)[kSide]>(scratch);
    Run runs[kSide];
    const auto add = [&](const Element* row) HWY_ATTR __attribute__((always_inline)) {
      STRIDA_EACH(v, kSide) runs[v].add(load_wide(Own(), row + v * kLanes<Own>), rule);
    };
    const auto keep = [&](int64_t row) HWY_ATTR __attribute__((always_inline)) {
      Sums* kept = heads[row];
      STRIDA_EACH(v, kSide) {
        STRIDA_EACH(i, Sums::kSize) {
          if (i >= kFirstKept) kept[v].at[i] = runs[v].sums.at[i];
        }
      }
    };
    const auto are_whole = [&](int64_t elements) HWY_ATTR __attribute__((always_inline)) {
      auto all = hn::FirstN(Own(), kLanes<Own>);
      STRIDA_EACH(v, kSide) {
        all = hn::And(all, hn::And(runs[v].sums.at[0] == constant<Real>(elements),
                                   hn::IsFinite(runs[v].sums.at[Sums::kSize - 1])));
      }
      return hn::AllTrue(Own(), all);
    };

    const int64_t tile = windows.tile;
    const Column<Element> head_rows(panel.heads.from_row(first), lane);
    Fetcher<kStep> next_heads(panel.heads.ahead, lane, first);
    STRIDA_EACH(v, kSide) runs[v].start();
    for (int64_t row = windows.head_length() - 1; row >= tile - 1; --row) add(head_rows[row]);
    keep(tile - 1);
    for (int64_t row = tile - 2; row >= 0; --row) {
      if (core.first != nullptr) next_heads.fetch_row();
      add(head_rows[row]);
      keep(row);
    }
    if (kIsWhole && !are_whole(windows.head_length())) return false;

    Real anchors[kSide];
    STRIDA_EACH(v, kSide) {
      anchors[v] = anchor_of(runs[v].anchor);
      runs[v].start();
      if constexpr (std::is_same_v<Real, V>) {
        if (core.first != nullptr)
          runs[v].start(load_state<typename Run::State>(core + (lane + v * kLanes<Own>)));
      }
    }
    const Column<Element> tail_rows(panel.tails.from_row(first), lane);
    Fetcher<kStep> next_tails(panel.tails.ahead, lane, first);
    Fetcher<kStep> destination(panel.destination, lane, first);
    const int64_t count = HWY_MIN(tile, panel.rows - first);
    const int64_t pitch = panel.out_pitch;
    std::byte* out = panel.out + first * pitch + lane * sizeof(Result);
    for (int64_t row = 0; row < count; ++row, out += pitch) {
      next_tails.fetch_row();
      destination.fetch_row();
      add(tail_rows[row]);
      STRIDA_EACH(v, kSide) {
        store_result<Result, !kIsWhole>(runs[v].result(heads[row][v], anchors[v], rule),
                                        out + v * kLanes<Own> * sizeof(Result));
      }
    }
    return are_whole(windows.segments * tile + count);
  }

  const Windows& windows;
  const Panel& panel;
  int64_t lane;
  std::byte* scratch;
};

// A tile is first taken to be whole if the one before it was.
template <class Run, class Element, class Result>
void fold(const Windows& given_windows, const WindowStatistic& statistic, const Panel& given,
          StateArrays cores, int64_t core_lanes, std::byte* scratch) {
  using Tiles = TileColumn<Run, Element, Result>;
  constexpr bool kGainsIfWhole =
      std::is_same_v<typename Tiles::Real, V> && !std::is_integral_v<Result>;
  const Windows windows = given_windows;
  const Panel panel = given;
  const bool has_results = windows.window() >= statistic.least;
  const MovingRule<typename Tiles::Real> rule(statistic);
  [[maybe_unused]] const WholeRule whole_rule(statistic, static_cast<double>(windows.window()));
  bool was_whole = true;
  for_columns<Tiles::kStep>(panel.lanes, [&](int64_t lane) HWY_ATTR {
    const Tiles tiles{windows, panel, lane, scratch};
    StateArrays core = cores;
    for (int64_t first = 0; first < panel.rows; first += windows.tile) {
      if constexpr (kGainsIfWhole) {
        if (!(was_whole && has_results && tiles.fold(whole_rule, first, core)))
          was_whole = tiles.fold(rule, first, core);
      } else {
        tiles.fold(rule, first, core);
      }
      if (core.first != nullptr) core = core + core_lanes;
    }
  });
}

template <class Run, class Element>
void segments(const Windows& windows, const WindowStatistic& statistic, const PanelRows& rows,
              int64_t count, int64_t own_lanes, StateArrays states, int64_t lanes) {
  constexpr int kSide = sizeof(Element) == 4 ? 2 : 1;
  constexpr int64_t kStep = kSide * kLanes<D>;
  const MovingRule<V> rule(statistic);
  const int64_t tile = windows.tile;
  for (int64_t segment = 0; segment < count; ++segment) {
    const PanelRows own = rows.from_row(segment * tile);
    for_columns<kStep>(own_lanes, [&](int64_t lane) HWY_ATTR {
      const Column<Element> column(own, lane);
      Fetcher<kStep> next(rows.ahead, lane, segment * tile);
      Run runs[kSide];
      STRIDA_EACH(v, kSide) runs[v].start();
      for (int64_t row = HWY_MAX(own.begin, 0); row < HWY_MIN(own.end, tile); ++row) {
        next.fetch_row();
        STRIDA_EACH(v, kSide) runs[v].add(load_wide(D(), column[row] + v * kLanes<D>), rule);
      }
      STRIDA_EACH(v, kSide) {
        store_state(runs[v].state(), states + (segment * lanes + lane + v * kLanes<D>));
      }
    });
  }
}

template <class Run>
void grow(StateArrays to, StateArrays from, StateArrays single, int64_t half, int64_t count) {
  using State = typename Run::State;
  for (int64_t at = 0; at < count; at += kLanes<D>) {
    State state = Run::combine(load_state<State>(from + at), load_state<State>(from + (at + half)));
    if (single.first != nullptr)
      state = Run::combine(state, load_state<State>(single + (at + 2 * half)));
    store_state(state, to + at);
  }
}

template <class Run, class Element, class Result = Element>
constexpr MovingKernels kKernelsOf{&fold<Run, Element, Result>, &segments<Run, Element>, &grow<Run>,
                                   Run::State::kSize};

// Without cores, the counts are small enough for float32 too.
template <class Element>
constexpr MovingKernels kShortExtremes{
    &fold<MovingExtreme<hn::Vec<Full<Element>>>, Element, Element>, nullptr, nullptr, 2};

template <class Element>
const MovingKernels& kernels_for(const WindowStatistic& statistic, bool has_cores) {
  if (statistic.fold == WindowFold::kMoments) return kKernelsOf<MovingMoments<V>, Element>;
  if (statistic.fold == WindowFold::kExtreme)
    return has_cores ? kKernelsOf<MovingExtreme<V>, Element> : kShortExtremes<Element>;
  if (statistic.statistic == Statistic::kCount) return kKernelsOf<MovingSum<V>, Element, int64_t>;
  return kKernelsOf<MovingSum<V>, Element>;
}

}  // namespace
}  // namespace strida::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace strida::cpu {

const MovingKernels& moving_kernels(const WindowStatistic& statistic, DType element,
                                    bool has_cores) {
  return element == DType::kFloat32 ? STRIDA_FOR_ISA(kernels_for<float>)(statistic, has_cores)
                                    : STRIDA_FOR_ISA(kernels_for<double>)(statistic, has_cores);
}

}  // namespace strida::cpu
#endif
