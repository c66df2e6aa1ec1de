// Takes the place of glibc's allocator, or listens to a sanitizer's.

#include <cerrno>
#include <cstddef>

#include "strida/strida.h"
#include "support/allocations.hpp"

namespace {

bool admit() {
  if (support::admit_allocation()) return true;
  errno = ENOMEM;
  return false;
}

}  // namespace

extern "C" {

#ifdef STRIDA_SANITIZED

STRIDA_API void __sanitizer_malloc_hook(const volatile void*, size_t) { admit(); }

#else

void* __libc_malloc(size_t size);
void* __libc_calloc(size_t items, size_t size);
void* __libc_realloc(void* memory, size_t size);
void* __libc_memalign(size_t alignment, size_t size);

STRIDA_API void* malloc(size_t size) noexcept { return admit() ? __libc_malloc(size) : nullptr; }
STRIDA_API void* calloc(size_t items, size_t size) noexcept {
  return admit() ? __libc_calloc(items, size) : nullptr;
}
STRIDA_API void* realloc(void* memory, size_t size) noexcept {
  return admit() ? __libc_realloc(memory, size) : nullptr;
}
STRIDA_API void* aligned_alloc(size_t alignment, size_t size) noexcept {
  return admit() ? __libc_memalign(alignment, size) : nullptr;
}
STRIDA_API int posix_memalign(void** memory, size_t alignment, size_t size) noexcept {
  *memory = aligned_alloc(alignment, size);
  return *memory == nullptr ? ENOMEM : 0;
}

#endif
}
