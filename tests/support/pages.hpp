#pragma once

#include <cstddef>

namespace support {

size_t page_size();

// `room` bytes, in whole pages, between two pages that fault.
char* map_between_guards(size_t room);
void unmap(char* mapping, size_t room);

}  // namespace support
