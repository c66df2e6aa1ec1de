#include "shim/memory.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <map>
#include <string>

#include "shim/block.hpp"
#include "shim/builtins.hpp"
#include "shim/races.hpp"

namespace strida::cuda {
alignas(128) uint4 block_memory[shim::kMaxSharedBytes / sizeof(uint4)];
}

// The bounds of the program's constants and globals, from the linker.
extern "C" char etext, end;

namespace shim {
namespace {

constexpr int kPoison = 0xdb;
constexpr size_t kAlignment = 256;
// Small allocations lie at the arena's start, and only there are races looked for.
constexpr size_t kSmallAllocation = size_t{256} << 10;
constexpr size_t kWatchedBytes = size_t{4} << 20;
constexpr size_t kArenaBytes = size_t{64} << 30;

struct Allocation {
  size_t size;
  bool live;
};

char* const arena = static_cast<char*>(mmap(nullptr, kArenaBytes, PROT_READ | PROT_WRITE,
                                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
std::map<const char*, Allocation> allocations;
std::array<Span, 4> recently_used;

template <size_t kBytes>
struct Watched {
  void check(size_t offset, size_t size, Access access, const char* complaint) {
    if (!races::note({words, bytes}, offset, size, access)) fault(complaint);
  }

  races::History words[kBytes / races::Histories::kWordBytes];
  races::History bytes[kBytes];
};
Watched<kWatchedBytes> global_history;
Watched<kMaxSharedBytes> shared_history;

thread_local bool in_kernel = false;
size_t kernel_shared_bytes = 0;

// The first free address after the last allocation in [start, limit), leaving a gap.
char* free_space(char* start, const char* limit) {
  auto last = allocations.lower_bound(limit);
  if (last == allocations.begin() || (--last)->first < start) return start;
  return start + ((last->first - start + last->second.size) / kAlignment + 2) * kAlignment;
}

void check_kernel_access(const void* address, size_t size, Access access) {
  const char* byte = static_cast<const char*>(address);
  const char* shared = reinterpret_cast<const char*>(strida::cuda::block_memory);
  if (Span{arena, kArenaBytes}.holds(address)) {
    if (!is_live(address, size)) fault("an access outside every live allocation");
    if (Span{arena, kWatchedBytes}.holds(address, size)) {
      global_history.check(byte - arena, size, access, "a race in global memory");
    }
  } else if (access == Access::kReadOnly) {
    fault("a read-only load from outside global memory");
  } else if (Span{shared, kMaxSharedBytes}.holds(address)) {
    if (!Span{shared, kernel_shared_bytes}.holds(address, size)) {
      fault("an access beyond the block's shared memory");
    }
    shared_history.check(byte - shared, size, access, "a race in shared memory");
  } else if (access != Access::kRead || byte < &etext || byte >= &end) {
    fault("a kernel touches host memory");
  }
}

[[gnu::noinline]] void check_other_access(const void* address, size_t size, Access access) {
  if (!in_kernel) {
    if (!Span{arena, kArenaBytes}.holds(address)) return;
    fault("an access to device memory");
  }
  check_kernel_access(address, size, access);
}

// Most accesses are to a thread's own variables or the argument, and must cost little.
inline void check_access(const void* address, size_t size, Access access) {
  const uintptr_t offset =
      reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(&private_memory);
  if (offset < (access == Access::kRead ? sizeof private_memory : sizeof private_memory.stacks))
    return;
  check_other_access(address, size, access);
}

}  // namespace

PrivateMemory private_memory;

void* reserve(size_t size) {
  char* const large = arena + kWatchedBytes;
  char* address = free_space(arena, large);
  if (size > kSmallAllocation || address + size + kAlignment > large) {
    address = free_space(large, arena + kArenaBytes);
    if (!Span{arena, kArenaBytes}.holds(address, size)) return nullptr;
  }
  allocations[address] = {size, false};
  return address;
}

void set_live(void* allocation, bool live) {
  Allocation& entry = allocations.at(static_cast<char*>(allocation));
  entry.live = live;
  recently_used = {};
  if (live) std::memset(allocation, kPoison, entry.size);
}

void release(void* allocation) {
  allocations.erase(static_cast<char*>(allocation));
  recently_used = {};
}

bool is_live(const void* address, size_t size) {
  for (const Span& span : recently_used) {
    if (span.holds(address, size)) return true;
  }
  auto entry = allocations.upper_bound(static_cast<const char*>(address));
  if (entry == allocations.begin() || !(--entry)->second.live) return false;
  std::shift_right(recently_used.begin(), recently_used.end(), 1);
  recently_used[0] = {entry->first, entry->second.size};
  return recently_used[0].holds(address, size);
}

void enter_kernel(size_t shared_bytes) {
  kernel_shared_bytes = shared_bytes;
  in_kernel = true;
}

void leave_kernel() { in_kernel = false; }
bool is_in_kernel() { return in_kernel; }

void poison_shared_memory() {
  std::memset(strida::cuda::block_memory, kPoison, kernel_shared_bytes);
  // Each block has memory of its own, with no history.
  std::fill_n(shared_history.words, (kernel_shared_bytes + 3) / races::Histories::kWordBytes,
              races::History{});
}

void* require_aligned(const void* address, size_t alignment) {
  if ((reinterpret_cast<uintptr_t>(address) & (alignment - 1)) != 0) {
    fault("a misaligned access of " + std::to_string(alignment) + " bytes");
  }
  return const_cast<void*>(address);
}

void note_read_only(const void* address, size_t size) {
  require_aligned(address, size);
  check_kernel_access(address, size, Access::kReadOnly);
}

uint64_t atomic(AtomicOp op, void* address, size_t size, uint64_t value, uint64_t expected) {
  require_aligned(address, size);
  check_kernel_access(address, size, Access::kAtomic);
  uint64_t old = 0;
  std::memcpy(&old, address, size);
  if (op == AtomicOp::kAdd) value += old;
  if (op == AtomicOp::kMin) value = std::min(value, old);
  if (op == AtomicOp::kMax) value = std::max(value, old);
  if (op == AtomicOp::kOr) value |= old;
  if (op == AtomicOp::kSwap && old != expected) value = old;
  std::memcpy(address, &value, size);
  return old;
}

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): the compiler's names.
#define SHIM_HOOKS(size)                                                               \
  extern "C" void __tsan_read##size(void* p) { check_access(p, size, Access::kRead); } \
  extern "C" void __tsan_write##size(void* p) { check_access(p, size, Access::kWrite); }
SHIM_HOOKS(1)
SHIM_HOOKS(2)
SHIM_HOOKS(4)
SHIM_HOOKS(8)
SHIM_HOOKS(16)
extern "C" void __tsan_read_range(void* p, size_t size) { check_access(p, size, Access::kRead); }
extern "C" void __tsan_write_range(void* p, size_t size) { check_access(p, size, Access::kWrite); }
extern "C" void __tsan_init() {}
extern "C" void __tsan_vptr_update(void** /*slot*/, void* /*value*/) {}
extern "C" char __tsan_atomic8_load(const char* p, int /*order*/) {
  return __atomic_load_n(p, __ATOMIC_SEQ_CST);
}
extern "C" void __tsan_atomic8_store(char* p, char value, int /*order*/) {
  __atomic_store_n(p, value, __ATOMIC_SEQ_CST);
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

}  // namespace shim
