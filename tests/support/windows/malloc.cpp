// Takes the place of the C runtime's malloc, for the code that is linked into the program.

#include <cstddef>

#include "support/allocations.hpp"

extern "C" {

void* _malloc_base(size_t size);

void* malloc(size_t size) { return support::admit_allocation() ? _malloc_base(size) : nullptr; }
}
