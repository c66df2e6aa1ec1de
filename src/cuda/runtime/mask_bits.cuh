// Sets of a few neighbouring elements, as the bits of a word, and how masks are loaded into them.
#pragma once

#include "cuda/runtime/packs.cuh"

namespace strida::cuda {

// Bit i is test(i).
template <int kCount, class Test>
STRIDA_DEVICE uint32_t mask_of(Test test) {
  uint32_t mask = 0;
  STRIDA_UNROLL
  for (int i = 0; i < kCount; ++i) {
    if (test(i)) mask |= 1U << i;
  }
  return mask;
}

// Bit i is set if byte i is not 0.
STRIDA_DEVICE uint32_t nonzero_bytes(uint32_t four) {
  const uint32_t tops = (((four & 0x7f7f7f7f) + 0x7f7f7f7f) | four) & 0x80808080;
  return tops * 0x00204081 >> 28;  // the product gathers the four top bits
}

// Of the set `inside`, which is not empty, those that a mask of bits allows. Element i has bit
// `first + i`, which is not negative for those inside. No other word is loaded.
template <class Position>
STRIDA_DEVICE uint32_t allowed_by_words(const std::byte* words, int64_t stride, Position first,
                                        uint32_t inside) {
  const auto word = [&](Position bit) -> uint64_t {
    return load_input<uint32_t>(words + (bit >> 5) * stride);
  };
  const uint64_t pair =
      word(first + 31 - leading_zeros(inside)) << 32 | word(first < 0 ? 0 : first);
  return inside & static_cast<uint32_t>(pair >> (first & 31));
}

}  // namespace strida::cuda
