// Folds vectors, and their lanes, by halves. Included once for each Highway target.
#if defined(STRIDA_FOLD_HALVES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef STRIDA_FOLD_HALVES_INL
#undef STRIDA_FOLD_HALVES_INL
#else
#define STRIDA_FOLD_HALVES_INL
#endif

#include "cpu/fold/kernels/maps-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace strida::cpu::HWY_NAMESPACE {

// Folds get(0) ... get(kCount - 1) by halves.
template <class Combine, int kCount, int kFirst = 0, int kStep = 1, class Get>
HWY_INLINE typename Combine::V fold_by_halves(const Get& get) {
  if constexpr (kStep == kCount) {
    return get(kFirst);
  } else {
    return Combine::combine(fold_by_halves<Combine, kCount, kFirst, 2 * kStep>(get),
                            fold_by_halves<Combine, kCount, kFirst + kStep, 2 * kStep>(get));
  }
}

// Two vectors share a step of folding lanes by halves: afterwards each run of 2 kHalf lanes has a's
// in its lower half, and b's in its upper. So a row costs three operations, not three per level.
template <class Combine, int64_t kHalf>
HWY_INLINE typename Combine::V halve_both(typename Combine::V a, typename Combine::V b) {
  using T = typename Combine::T;
  typename Combine::V low;
  typename Combine::V high;
  deal_units<kHalf * sizeof(T)>(Full<T>(), a, b, low, high);
  return Combine::combine(low, high);
}

// Of as many vectors as there are lanes: lane i of the result is the fold of vectors[i].
template <class Combine, int64_t kHalf = 1>
HWY_INLINE typename Combine::V fold_all_lanes(const typename Combine::V* vectors) {
  if constexpr (kHalf == kLanes<Full<typename Combine::T>>) {
    return *vectors;
  } else {
    return halve_both<Combine, kHalf>(fold_all_lanes<Combine, 2 * kHalf>(vectors),
                                      fold_all_lanes<Combine, 2 * kHalf>(vectors + kHalf));
  }
}

// The same for fewer vectors, into vectors[0].
template <class Combine, int64_t kHalf>
HWY_INLINE void fold_some_lanes(typename Combine::V* vectors, int64_t count) {
  for (int64_t row = 0; row < HWY_MIN(count, kHalf); ++row) {
    vectors[row] =
        halve_both<Combine, kHalf>(vectors[row], vectors[row + kHalf < count ? row + kHalf : row]);
  }
  if constexpr (kHalf > 1) fold_some_lanes<Combine, kHalf / 2>(vectors, HWY_MIN(count, kHalf));
}

template <class Combine>
HWY_NOINLINE void fold_lanes(typename Combine::V* vectors, int64_t count, std::byte* totals) {
  using D = Full<typename Combine::T>;
  if (count == kLanes<D>) return store_vector(D(), fold_all_lanes<Combine>(vectors), totals);
  fold_some_lanes<Combine, kLanes<D> / 2>(vectors, count);
  store_vector(D(), vectors[0], totals);
}

}  // namespace strida::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
