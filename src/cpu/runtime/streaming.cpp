#include "cpu/runtime/streaming.hpp"

#include <atomic>
#include <cstdlib>
#include <string_view>

#include "core/error.hpp"
#include "platform/processor.hpp"

namespace strida::cpu {
namespace {

Prefetch choose_policy() {
  const char* given = std::getenv("STRIDA_CPU_PREFETCH");
  const std::string_view name = given == nullptr ? "" : given;
  if (name.empty()) return platform::is_made_by_amd() ? Prefetch::kPages : Prefetch::kLines;
  if (name == "lines") return Prefetch::kLines;
  if (name == "pages") return Prefetch::kPages;
  fail(STRIDA_ERROR_VALUE, "STRIDA_CPU_PREFETCH", "expected lines or pages, got \"%s\"", given);
}

// Not a local static: a fork during its initialisation would leave the child waiting on its guard.
constinit std::atomic<int> chosen_policy{-1};

}  // namespace

Prefetch prefetch_policy() {
  if (chosen_policy.load(std::memory_order_relaxed) < 0)
    chosen_policy = static_cast<int>(choose_policy());
  return static_cast<Prefetch>(chosen_policy.load(std::memory_order_relaxed));
}

}  // namespace strida::cpu
