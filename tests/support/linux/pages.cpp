#include "support/pages.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <new>

namespace support {

size_t page_size() { return static_cast<size_t>(sysconf(_SC_PAGESIZE)); }

char* map_between_guards(size_t room) {
  void* const start =
      mmap(nullptr, room + 2 * page_size(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) throw std::bad_alloc();
  char* const inner = static_cast<char*>(start) + page_size();
  if (mprotect(inner, room, PROT_READ | PROT_WRITE) != 0) throw std::bad_alloc();
  return inner;
}

void unmap(char* mapping, size_t room) { munmap(mapping - page_size(), room + 2 * page_size()); }

}  // namespace support
