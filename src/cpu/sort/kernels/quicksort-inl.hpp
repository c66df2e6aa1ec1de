// Highway's quicksort. Included once for each Highway target.
#if defined(STRIDA_QUICKSORT_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef STRIDA_QUICKSORT_INL
#undef STRIDA_QUICKSORT_INL
#else
#define STRIDA_QUICKSORT_INL
#endif

#include "cpu/sort/kernels/sort-inl.hpp"
// After sort-inl.hpp:
#include "hwy/contrib/sort/vqsort-inl.h"

HWY_BEFORE_NAMESPACE();
namespace strida::cpu::HWY_NAMESPACE {

// As VQSortStatic for integers, but the pivots' generator is on the stack.
// Its own is thread-local. In a library that was loaded at run time, a thread allocates such memory
// at its first use, and the process exits if that fails.
template <class Key>
void quicksort(Key* keys, size_t count) {
  constexpr size_t kLevelsBeforeHeapsort = 50;
  const hn::detail::MakeTraits<Key, hwy::SortAscending> traits;
  const hn::SortTag<Key> d;
  HWY_ALIGN Key buffer[hwy::SortConstants::BufBytes<Key, 1>(HWY_MAX_BYTES) / sizeof(Key)];
  if (hn::detail::HandleSpecialCases(d, traits, keys, count, buffer)) return;
  uint64_t generator[3] = {reinterpret_cast<uintptr_t>(keys) * 0x9e3779b97f4a7c15,
                           reinterpret_cast<uintptr_t>(buffer) * 0xd6e8feb86659fd93, 1};
  hn::detail::Recurse<hn::detail::RecurseMode::kSort>(d, traits, keys, count, buffer, generator,
                                                      kLevelsBeforeHeapsort);
}

}  // namespace strida::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
