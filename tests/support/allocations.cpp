#include "support/allocations.hpp"

#include <atomic>

namespace {

std::atomic<uint64_t> allocations{0};
std::atomic<bool> refusing{false};

}  // namespace

bool support::admit_allocation() {
  allocations.fetch_add(1, std::memory_order_relaxed);
  return !refusing.load(std::memory_order_relaxed);
}

uint64_t support::allocation_count() { return allocations.load(std::memory_order_relaxed); }
void support::refuse_allocations(bool refuse) { refusing = refuse; }

bool support::is_sanitized() {
#ifdef STRIDA_SANITIZED
  return true;
#else
  return false;
#endif
}
