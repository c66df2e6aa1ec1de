#pragma once

#include <cstdint>

namespace support {

// How often any thread has called malloc or one of its relatives, as `new` does too.
uint64_t allocation_count();

// While set, they all fail. It has no effect under a sanitizer.
void refuse_allocations(bool refuse);

// For each system's malloc.cpp: counts an allocation, and returns whether it may go ahead.
bool admit_allocation();

// Whether a sanitizer owns malloc and much of the address space.
bool is_sanitized();

}  // namespace support
