// CUB's radix sort. Only cub_sort.cu sees CUB, and the CPU shim replaces that file.
#pragma once

#include "cuda/runtime/queue.hpp"

namespace strida::cuda {

inline constexpr int64_t kMostRadixPairs = INT32_MAX;

// An upper bound, since asking CUB would load a kernel on the current device, which a query must
// not do. CUB needs 1 KiB for each tile, which has thousands of pairs, and a few KiB of counts.
// Should a later version need more, it refuses the sort before any tensor has been written.
constexpr int64_t radix_scratch_bytes(int64_t pairs) { return pairs + (int64_t{64} << 10); }

struct RadixBuffer {
  uint32_t* keys;
  uint32_t* values;
};

// Queues a stable sort by the lowest `key_bits` bits of the keys. It overwrites both buffers, and
// returns whether the result is in `spare`. It can be captured in a graph. No error may be pending
// in this thread.
[[nodiscard]] bool radix_sort(const Queue& queue, RadixBuffer pairs, RadixBuffer spare,
                              int64_t count, int key_bits, std::byte* scratch);

}  // namespace strida::cuda
