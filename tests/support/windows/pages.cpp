#include "support/pages.hpp"

#include <windows.h>

#include <new>

namespace support {

size_t page_size() { return 4096; }

char* map_between_guards(size_t room) {
  void* const start = VirtualAlloc(nullptr, room + 2 * page_size(), MEM_RESERVE, PAGE_NOACCESS);
  if (start == nullptr) throw std::bad_alloc();
  char* const inner = static_cast<char*>(start) + page_size();
  if (room != 0 && VirtualAlloc(inner, room, MEM_COMMIT, PAGE_READWRITE) == nullptr) {
    throw std::bad_alloc();
  }
  return inner;
}

void unmap(char* mapping, size_t /*room*/) { VirtualFree(mapping - page_size(), 0, MEM_RELEASE); }

}  // namespace support
