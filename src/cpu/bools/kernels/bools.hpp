// Kernels on contiguous bools, in which any byte but 0 is true.
#pragma once

#include <cstddef>
#include <cstdint>

namespace strida::cpu {

// The elements of `from` at the true places of `mask`, which go to `to` until that is full.
struct Compression {
  const std::byte* mask;
  int64_t length;
  const std::byte* from;  // null for the places' own numbers, from `first_place` on
  int64_t first_place;
  std::byte* to;
  int64_t room;  // in elements
};

// The reverse: the true places of `to` take the elements of `from`, while those last.
struct Expansion {
  const std::byte* mask;
  int64_t length;
  std::byte* to;
  const std::byte* from;
  bool repeats;   // `from` is one element, for every place
  int64_t count;  // of the elements
};

struct BoolKernels {
  // The place of the first with this value, or `length`.
  int64_t (*find)(const std::byte* bools, int64_t length, bool value);
  int64_t (*count_true)(const std::byte* bools, int64_t length);
  // By log_size_of the element.
  void (*compress[4])(const Compression& compression);
  void (*expand[4])(const Expansion& expansion);
};

const BoolKernels& bool_kernels();

}  // namespace strida::cpu
