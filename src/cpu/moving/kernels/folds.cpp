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
HWY_INLINE V higher(V a, V b) { return hn::And(hn::Max(a, b), hn::Max(b, a)); }

HWY_INLINE V plus_if_present(V x, V sum, V term) {
  if constexpr (kHasMasks) return hn::MaskedAddOr(sum, x == x, sum, term);
  return sum + hn::IfThenElseZero(x == x, term);
}

// The lists of folds see the functions above only if they come after them.
#include "core/folds/folds-inl.hpp"
#include "core/folds/moving-inl.hpp"

template <class Element>
HWY_INLINE V load_wide(const Element* from) {
  return widen<FloatFormat<Element>::kType>(D(), hn::LoadU(hn::Rebind<Element, D>(), from));
}

template <class Result>
HWY_INLINE void store_result(V result, std::byte* to) {
  const hn::Rebind<Result, D> d;
  if constexpr (std::is_integral_v<Result>) {
    store_vector(d, hn::ConvertTo(d, result), to);
  } else {
    store_vector(d, narrow<FloatFormat<Result>::kType>(D(), result), to);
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

// As many vectors go side by side as one vector of elements fills, so that each cache line is
// visited once.
template <class Run, class Element, class Result>
void fold(const Windows& windows, const WindowStatistic& statistic, const Panel& given,
          StateArrays cores, int64_t core_lanes, std::byte* scratch) {
  using Sums = typename Run::Sums;
  constexpr int kSide = sizeof(double) / sizeof(Element);
  constexpr int64_t kStep = kSide * kLanes<D>;
  const Panel panel = given;
  const MovingRule<V> rule(statistic);
  const int64_t tile = windows.tile;
  const int64_t head_length = windows.head_length();
  auto* heads = reinterpret_cast<Sums(*)[kSide]>(scratch);

  for_columns<kStep>(panel.lanes, [&](int64_t lane) HWY_ATTR {
    const Column<Element> head_rows(panel.heads, lane);
    const Column<Element> tail_rows(panel.tails, lane);
    std::byte* out = panel.out + lane * sizeof(Result);
    Fetcher<kStep> next_heads(panel.heads.ahead, lane);
    Fetcher<kStep> next_tails(panel.tails.ahead, lane);
    Fetcher<kStep> destination(panel.destination, lane);
    StateArrays core = cores;
    Run runs[kSide];
    const auto add = [&](const Element* row) HWY_ATTR __attribute__((always_inline)) {
      STRIDA_EACH(v, kSide) runs[v].add(load_wide(row + v * kLanes<D>), rule);
    };
    const auto keep = [&](int64_t row) HWY_ATTR __attribute__((always_inline)){
        STRIDA_EACH(v, kSide){STRIDA_EACH(i, Sums::kSize) heads[row][v].at[i] = runs[v].sums.at[i];
      }
};
for (int64_t first = 0; first < panel.rows; first += tile) {
  STRIDA_EACH(v, kSide) runs[v].start();
  for (int64_t row = head_length - 1; row >= tile - 1; --row) add(head_rows[first + row]);
  keep(tile - 1);
  for (int64_t row = tile - 2; row >= 0; --row) {
    if (cores.first != nullptr) next_heads.fetch_row();
    add(head_rows[first + row]);
    keep(row);
  }
  V anchors[kSide];
  STRIDA_EACH(v, kSide) {
    anchors[v] = anchor_of(runs[v].anchor);
    runs[v].start();
    if (core.first != nullptr)
      runs[v].start(load_state<typename Run::State>(core + (lane + v * kLanes<D>)));
  }
  if (core.first != nullptr) core = core + core_lanes;

  const int64_t count = HWY_MIN(tile, panel.rows - first);
  for (int64_t row = 0; row < count; ++row, out += panel.out_pitch) {
    next_tails.fetch_row();
    destination.fetch_row();
    add(tail_rows[first + row]);
    STRIDA_EACH(v, kSide) {
      store_result<Result>(runs[v].result(heads[row][v], anchors[v], rule),
                           out + v * kLanes<D> * sizeof(Result));
    }
  }
}
});
}

template <class Run, class Element>
void segments(const Windows& windows, const WindowStatistic& statistic, const PanelRows& rows,
              int64_t count, int64_t own_lanes, StateArrays states, int64_t lanes) {
  constexpr int kSide = sizeof(double) / sizeof(Element);
  constexpr int64_t kStep = kSide * kLanes<D>;
  const MovingRule<V> rule(statistic);
  const int64_t tile = windows.tile;
  for (int64_t segment = 0; segment < count; ++segment) {
    const PanelRows own = rows.from_row(segment * tile);
    for_columns<kStep>(own_lanes, [&](int64_t lane) HWY_ATTR {
      const Column<Element> column(own, lane);
      Fetcher<kStep> next(own.ahead, lane);
      Run runs[kSide];
      STRIDA_EACH(v, kSide) runs[v].start();
      for (int64_t row = 0; row < tile; ++row) {
        next.fetch_row();
        STRIDA_EACH(v, kSide) runs[v].add(load_wide(column[row] + v * kLanes<D>), rule);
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

template <class Element>
const MovingKernels& kernels_for(const WindowStatistic& statistic) {
  if (statistic.fold == WindowFold::kMoments) return kKernelsOf<MovingMoments<V>, Element>;
  if (statistic.fold == WindowFold::kExtreme) return kKernelsOf<MovingExtreme<V>, Element>;
  if (statistic.statistic == Statistic::kCount) return kKernelsOf<MovingSum<V>, Element, int64_t>;
  return kKernelsOf<MovingSum<V>, Element>;
}

}  // namespace
}  // namespace strida::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace strida::cpu {

const MovingKernels& moving_kernels(const WindowStatistic& statistic, DType element) {
  return element == DType::kFloat32 ? STRIDA_FOR_ISA(kernels_for<float>)(statistic)
                                    : STRIDA_FOR_ISA(kernels_for<double>)(statistic);
}

}  // namespace strida::cpu
#endif
