// Copies a rectangle of elements between any two layouts, on the calling thread.
#pragma once

#include "cpu/copy/kernels/copy.hpp"

namespace strida::cpu {

void copy_block(Block block, DType dtype);

// Sets each element to the low bytes of `bits`.
void fill_elements(std::byte* first, Axis<1> elements, uint64_t bits, DType dtype);

// The types are equal, or a pair that CopyKernels::converter has.
void convert_block(Block block, DType from, DType to);

// The same for a real source whose bytes are in the other order.
void convert_swapped_block(Block block, DType from, DType to);

}  // namespace strida::cpu
