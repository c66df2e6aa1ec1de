#include "cpu/runtime/isa.hpp"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <iterator>

#include "core/error.hpp"
#include "platform/processor.hpp"

namespace strida::cpu {
namespace {

constexpr const char* kNames[] = {"sse2", "avx2", "avx512", "avx512_zen4", "neon"};

Isa best_isa() {
  const platform::InstructionSets sets = platform::instruction_sets();
  if (sets.neon) return Isa::kNeon;
  if (sets.avx512_zen4) return Isa::kAvx512Zen4;
  if (sets.avx512) return Isa::kAvx512;
  return sets.avx2 ? Isa::kAvx2 : Isa::kSse2;
}

Isa choose_isa() {
  const Isa best = best_isa();
  const char* cap = std::getenv("STRIDA_CPU_ISA");
  if (cap == nullptr || *cap == '\0') return best;
  const auto* named =
      std::ranges::find_if(kNames, [=](const char* name) { return std::strcmp(name, cap) == 0; });
  if (named == std::end(kNames)) {
    fail(STRIDA_ERROR_VALUE, "STRIDA_CPU_ISA",
         "expected sse2, avx2, avx512, avx512_zen4 or neon, got \"%s\"", cap);
  }
  return best == Isa::kNeon ? best : std::min(best, static_cast<Isa>(named - kNames));
}

// Not a local static: a fork during its initialisation would leave the child waiting on its guard.
constinit std::atomic<int> chosen_isa{-1};

}  // namespace

Isa isa() {
  if (chosen_isa.load(std::memory_order_relaxed) < 0) chosen_isa = static_cast<int>(choose_isa());
  return static_cast<Isa>(chosen_isa.load(std::memory_order_relaxed));
}

const char* isa_name() { return kNames[static_cast<int>(isa())]; }

}  // namespace strida::cpu
