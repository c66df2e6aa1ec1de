// Kernels that move and convert elements.
#pragma once

#include "core/axes.hpp"
#include "core/dtype.hpp"

namespace strida::cpu {

// A rectangle of elements in two places that do not overlap. Strides are in bytes, of any sign.
struct Block {
  enum Tensor { kFrom, kTo };

  const std::byte* from;
  std::byte* to;
  Axis<2> rows;
  Axis<2> columns;
};

struct CopyKernels {
  using Convert = void (*)(const std::byte* from, std::byte* to, int64_t count);

  // By log_size_of the element. Fastest when the destination's columns are adjacent.
  void (*copy_block[5])(const Block& block);

  // The same bytes past the cache, for a block whose columns are single adjacent bytes.
  void (*stream_block)(const Block& block);

  // Between contiguous runs; it rounds once and makes NaN canonical. There is one from each float
  // type to each other one, and from the integers and bool to kFloat64 and kUInt64.
  Convert (*converter)(DType from, DType to);

  // Reverses the bytes of elements of 2, 4 and 8 bytes, in whole vectors, also in place.
  Convert swap_bytes[3];
};

const CopyKernels& copy_kernels();

}  // namespace strida::cpu
