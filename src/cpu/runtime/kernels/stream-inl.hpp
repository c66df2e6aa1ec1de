// cpu/runtime/streaming.hpp for kernels. Included once for each Highway target.
#if defined(STRIDA_STREAM_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef STRIDA_STREAM_INL
#undef STRIDA_STREAM_INL
#else
#define STRIDA_STREAM_INL
#endif

#include "cpu/runtime/kernels/simd-inl.hpp"
#include "cpu/runtime/streaming.hpp"

HWY_BEFORE_NAMESPACE();
namespace strida::cpu::HWY_NAMESPACE {

using tuning::memory::kPageBytes;
using tuning::memory::kPageLead;

HWY_INLINE void prefetch_later_page(const void* at, int64_t lead = kPageLead) {
  prefetch_to_level_2((reinterpret_cast<uintptr_t>(at) + lead) & -kPageBytes);
}

// Prefetches for a reader that goes through memory in order.
class Stream {
 public:
  // `line_lead` counts only if the policy fetches lines.
  static Stream by_policy(int64_t line_lead = kStreamLead) {
    return Stream(prefetch_policy() == Prefetch::kLines ? line_lead : kByPages);
  }

  // For a reader that jumps, which no processor foresees.
  static Stream by_lines(int64_t lead) { return Stream(lead); }

  bool fetches_lines() const { return line_lead_ != kByPages; }

  // The reader is about to read kCount bytes at `at`.
  template <int64_t kCount>
  HWY_INLINE void reach(const std::byte* at) const {
    if (!fetches_lines()) return reach_pages<kCount>(at);
#pragma GCC unroll 16
    for (int64_t line = 0; line < kCount; line += 64) prefetch(at, line_lead_ + line);
  }

  template <int64_t kCount>
  static HWY_INLINE void reach_pages(const std::byte* at) {
#pragma GCC unroll 2
    for (int64_t page = 0; page < kCount; page += kPageBytes)
      prefetch_later_page(at, kPageLead + page);
  }

  // Calls step(address) for `count` steps of kStep bytes from `at` on.
  template <int64_t kStep, class Byte, class Step>
  HWY_INLINE void walk(Byte* at, int64_t count, Step step) const {
    constexpr int64_t kTurns = 512 / kStep;
    while (count > 0) {
      reach<512>(at);
      const int64_t turns = HWY_MIN(count, kTurns);
#pragma GCC unroll 2
      for (const Byte* end = at + turns * kStep; at != end; at += kStep) step(at);
      count -= turns;
    }
  }

 private:
  static constexpr int64_t kByPages = INT64_MIN;

  explicit Stream(int64_t line_lead) : line_lead_(line_lead) {}

  int64_t line_lead_;
};

// The vector is in a register by now. The compiler would otherwise put off its load until its use.
template <class V>
HWY_INLINE V loaded_now(V vector) {
#if HWY_ARCH_X86
  asm volatile("" : "+v"(vector.raw));
#else
  asm volatile("" : "+w"(vector.raw));
#endif
  return vector;
}

// Gives up the vector's register, where the compiler would choose badly which to give up.
template <class V>
HWY_INLINE void keep_in_memory(V& vector) {
  asm volatile("" : "+m"(vector));
}

}  // namespace strida::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
