#include "cpu/runtime/thread_count.hpp"

#include <algorithm>
#include <atomic>
#include <cstdlib>

#include "core/error.hpp"
#include "platform/system.hpp"

namespace strida::cpu {
namespace {

constinit std::atomic<int> current{0};

int default_count() {
  const char* text = std::getenv("STRIDA_NUM_THREADS");
  if (text != nullptr && *text != '\0') {
    char* rest = nullptr;
    const int64_t count = std::strtoll(text, &rest, 10);
    if (*rest != '\0' || count < 1 || count > STRIDA_MAX_THREADS) {
      fail(STRIDA_ERROR_VALUE, "STRIDA_NUM_THREADS", "expected 1 to %d, got \"%s\"",
           STRIDA_MAX_THREADS, text);
    }
    return static_cast<int>(count);
  }
  return static_cast<int>(
      std::clamp<int64_t>(platform::usable_processors(), 1, STRIDA_MAX_THREADS));
}

}  // namespace

int thread_count() {
  int count = current.load(std::memory_order_relaxed);
  if (count == 0) current.compare_exchange_strong(count, default_count());
  return current.load(std::memory_order_relaxed);
}

void set_thread_count(int count) {
  if (count < 1 || count > STRIDA_MAX_THREADS) {
    fail(STRIDA_ERROR_VALUE, "count", "expected 1 to %d threads, got %d", STRIDA_MAX_THREADS,
         count);
  }
  current = count;
}

}  // namespace strida::cpu
