// The quicksort of sort-inl.hpp, for 32 bits.

// Zen 4 is slow to compress straight into memory.
#define STRIDA_ZEN4_KERNELS
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/sort/kernels/sort32.cpp"
#include "cpu/runtime/kernels/targets.hpp"
// After targets.hpp:
#include "cpu/sort/kernels/quicksort-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace strida::cpu::HWY_NAMESPACE {

void sort_ascending(uint32_t* items, int64_t count) { quicksort(items, count); }

}  // namespace strida::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
