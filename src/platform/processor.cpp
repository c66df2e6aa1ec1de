#include "platform/processor.hpp"

#ifdef __x86_64__
#include <cpuid.h>
#endif

namespace strida::platform {

#ifdef __x86_64__

namespace {

struct Leaf {
  unsigned a = 0, b = 0, c = 0, d = 0;
};

// All zeros if the processor has no such leaf. __builtin_cpu_supports would not do: it depends on
// the compiler's runtime, and zig's denies every feature.
Leaf cpuid(unsigned leaf, unsigned subleaf) {
  Leaf result;
  __get_cpuid_count(leaf, subleaf, &result.a, &result.b, &result.c, &result.d);
  return result;
}

// The low half of XCR0, which has a bit for each group of registers.
unsigned saved_registers() {
  unsigned low = 0;
  asm volatile("xgetbv" : "=a"(low) : "c"(0) : "edx");
  return low;
}

bool has_all(unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; }

}  // namespace

InstructionSets instruction_sets() {
  constexpr unsigned kYmmRegisters = 0x06;
  constexpr unsigned kZmmAndMaskRegisters = 0xe0;
  const Leaf extended = cpuid(7, 0);
  InstructionSets sets;
  sets.avx2 = has_all(cpuid(1, 0).c, bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C) &&
              has_all(saved_registers(), kYmmRegisters) &&
              has_all(extended.b, bit_AVX2 | bit_BMI | bit_BMI2);
  sets.avx512 =
      sets.avx2 && has_all(saved_registers(), kZmmAndMaskRegisters) &&
      has_all(extended.b, bit_AVX512F | bit_AVX512CD | bit_AVX512VL | bit_AVX512DQ | bit_AVX512BW);
  sets.avx512_zen4 = sets.avx512 && has_all(cpuid(7, 1).a, bit_AVX512BF16) &&
                     has_all(extended.c, bit_AVX512VBMI | bit_AVX512VBMI2 | bit_AVX512VNNI |
                                             bit_AVX512BITALG | bit_AVX512VPOPCNTDQ | bit_GFNI);
  return sets;
}

bool is_made_by_amd() { return cpuid(0, 0).b == signature_AMD_ebx; }

#else

InstructionSets instruction_sets() { return {.neon = true}; }

bool is_made_by_amd() { return false; }

#endif

}  // namespace strida::platform
