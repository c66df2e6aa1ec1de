// Quantiles of short windows. Each lane keeps its window's elements in order, with +inf for the
// absent ones. One pass over them, without a branch, takes the oldest out and puts the newest in.
#include "cpu/moving/kernels/windows.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/moving/kernels/slide.cpp"
#include "cpu/runtime/kernels/targets.hpp"
// After targets.hpp:
#include "cpu/moving/kernels/panel-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace strida::cpu::HWY_NAMESPACE {
namespace {

#include "core/quantile-inl.hpp"

template <class Element>
class SortedLanes {
 public:
  using D = Full<Element>;
  using V = hn::Vec<D>;

  HWY_INLINE SortedLanes(std::byte* scratch, int64_t window)
      : sorted_(reinterpret_cast<V*>(scratch)), window_(window), counts_(hn::Zero(D())) {
    for (int64_t rank = 0; rank <= window; ++rank) sorted_[rank] = hn::Inf(D());
  }

  // Only the first `used` places can hold anything but +inf.
  HWY_INLINE void replace(V oldest, V newest, int64_t used) {
    const V one = hn::Set(D(), 1);
    counts_ = counts_ +
              (hn::IfThenZeroElse(is_nan(newest), one) - hn::IfThenZeroElse(is_nan(oldest), one));
    newest = choose(is_nan(newest), hn::Inf(D()), newest + hn::Zero(D()));
    oldest = choose(is_nan(oldest), hn::Inf(D()), oldest);
    V below = hn::Neg(hn::Inf(D()));
    V own = sorted_[0];
#pragma GCC unroll 4
    for (int64_t rank = 0; rank < used; ++rank) {
      const V next = sorted_[rank + 1];
      const V kept = choose(own < oldest, own, next);
      sorted_[rank] = hn::Max(below, hn::Min(kept, newest));
      below = kept;
      own = next;
    }
  }

  // The lanes that have the same count are served together. A few neighbouring counts are tried at
  // once, since it cannot be foreseen which of them occur.
  HWY_INLINE V quantile(const Ranks* ranks, int64_t least) const {
    constexpr int64_t kCountsAtOnce = 4;
    V lower = hn::NaN(D());
    V upper = hn::Zero(D());
    V fractions[kWords];
    STRIDA_EACH(word, kWords) fractions[word] = hn::Zero(D());
    bool any_fraction = false;
    for (int64_t top = window_; top >= least;) {
      const int64_t bottom = HWY_MAX(top - kCountsAtOnce + 1, least);
      V wanted = hn::Set(D(), static_cast<Element>(top));
      for (int64_t count = top; count >= bottom; --count, wanted = wanted - hn::Set(D(), 1)) {
        const auto has_it = counts_ == wanted;
        const Ranks& own = ranks[count];
        lower = choose(has_it, sorted_[own.lower], lower);
        if (own.fraction == 0) continue;
        any_fraction = true;
        upper = choose(has_it, sorted_[own.lower + 1], upper);
        STRIDA_EACH(word, kWords) {
          const Element part = reinterpret_cast<const Element*>(&own.fraction)[word];
          fractions[word] = choose(has_it, hn::Set(D(), part), fractions[word]);
        }
      }
      const auto waits = hn::And(counts_ <= wanted, counts_ >= constant<V>(least));
      if (HWY_LIKELY(hn::AllFalse(D(), waits))) break;
      top = static_cast<int64_t>(hn::ReduceMax(D(), hn::IfThenElseZero(waits, counts_)));
    }
    return canonical(D(), any_fraction ? between(lower, upper, fractions) : lower);
  }

 private:
  // A fraction is a float64, whose bits travel in lanes as wide as an element.
  static constexpr int kWords = sizeof(Element) == 4 ? 2 : 1;

  static HWY_INLINE V between(V lower, V upper, const V* fractions) {
    if constexpr (kWords == 1) {
      return interpolated(lower, upper, fractions[0]);
    } else {
      const Full<double> wide;
      const hn::Half<D> half;
      const auto low = interpolated(
          hn::PromoteLowerTo(wide, lower), hn::PromoteLowerTo(wide, upper),
          hn::BitCast(wide, hn::InterleaveWholeLower(D(), fractions[0], fractions[1])));
      const auto high = interpolated(
          hn::PromoteUpperTo(wide, lower), hn::PromoteUpperTo(wide, upper),
          hn::BitCast(wide, hn::InterleaveWholeUpper(D(), fractions[0], fractions[1])));
      return hn::Combine(D(), hn::DemoteTo(half, high), hn::DemoteTo(half, low));
    }
  }

  V* sorted_;
  int64_t window_;
  V counts_;
};

template <class Element>
void slide(const MovingQuantileProblem& problem, const Ranks* ranks, const Panel& given,
           std::byte* scratch) {
  using D = Full<Element>;
  const Panel panel = given;
  const int64_t window = problem.windows.window();
  const int64_t least = problem.least;
  const int64_t start = HWY_MIN(HWY_MAX(panel.heads.begin, 0), window - 1);
  for_columns<kLanes<D>>(panel.lanes, [&](int64_t lane) HWY_ATTR {
    const Column<Element> rows(panel.heads, lane);
    Fetcher<kLanes<D>> next(panel.heads.ahead, lane, start);
    Fetcher<kLanes<D>> destination(panel.destination, lane, 0);
    SortedLanes<Element> sorted(scratch, window);
    std::byte* out = panel.out + lane * sizeof(Element);
    for (int64_t row = start; row < panel.rows + window - 1; ++row) {
      next.fetch_row();
      sorted.replace(row < window ? hn::NaN(D()) : hn::LoadU(D(), rows[row - window]),
                     hn::LoadU(D(), rows[row]), HWY_MIN(row - start + 1, window));
      if (row < window - 1) continue;
      destination.fetch_row();
      store_vector(D(), sorted.quantile(ranks, least), out);
      out += panel.out_pitch;
    }
  });
}

constexpr SlideQuantile kSlides[] = {&slide<float>, &slide<double>};

}  // namespace
}  // namespace strida::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace strida::cpu {

SlideQuantile slide_quantile(DType element) {
  return STRIDA_FOR_ISA(kSlides)[element == DType::kFloat32 ? 0 : 1];
}

}  // namespace strida::cpu
#endif
