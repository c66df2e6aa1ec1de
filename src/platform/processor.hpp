// What the processor can do.
#pragma once

namespace strida::platform {

// Each x86 set stands for all the features that Highway's target of that name is compiled with, and
// implies those before it.
struct InstructionSets {
  bool neon = false;
  bool avx2 = false;
  bool avx512 = false;
  bool avx512_zen4 = false;
};

// Those that the processor has, and whose registers the system saves.
InstructionSets instruction_sets();

bool is_made_by_amd();

// One turn of a loop that waits for another thread.
inline void relax() {
#ifdef __x86_64__
  __builtin_ia32_pause();
#endif
}

}  // namespace strida::platform
