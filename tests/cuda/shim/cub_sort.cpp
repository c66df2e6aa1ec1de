// Stands in for src/cuda/sort/cub_sort.cu, as CUB's kernels cannot run here. Like the real sort it
// is queued on the stream, is stable, ignores the keys' higher bits, changes buffers with each pass
// of 8 bits, leaves the other buffer and the scratch memory spoiled, and fails on a pending error.
#include "cuda/sort/cub_sort.hpp"

#include <algorithm>
#include <cstring>
#include <utility>
#include <vector>

namespace strida::cuda {
namespace {

struct RadixSort {
  static constexpr int kThreads = shim::kWarpSize;
  RadixBuffer pairs;
  RadixBuffer result;
  RadixBuffer spoiled;
  size_t count;
  int key_bits;
  std::byte* scratch;
};

void spoil(void* address, size_t bytes) {
  if (!shim::is_live(address, bytes)) shim::fault("a sort outside every live allocation");
  std::memset(address, 0xdb, bytes);
}

void run(const RadixSort& sort) {
  if (shim::thread_index() != 0) return;
  if (sort.key_bits < 1 || sort.key_bits > 32) shim::fault("a sort by a wrong number of bits");
  std::vector<std::pair<uint32_t, uint32_t>> pairs(sort.count);
  for (size_t i = 0; i < sort.count; ++i) pairs[i] = {sort.pairs.keys[i], sort.pairs.values[i]};
  std::ranges::stable_sort(pairs, {},
                           [&](const auto& pair) { return pair.first << (32 - sort.key_bits); });
  for (const RadixBuffer& buffer : {sort.result, sort.spoiled}) {
    spoil(buffer.keys, sort.count * sizeof(uint32_t));
    spoil(buffer.values, sort.count * sizeof(uint32_t));
  }
  for (size_t i = 0; i < sort.count; ++i) {
    sort.result.keys[i] = pairs[i].first;
    sort.result.values[i] = pairs[i].second;
  }
  spoil(sort.scratch, radix_scratch_bytes(static_cast<int64_t>(sort.count)));
}

}  // namespace

bool radix_sort(const Queue& queue, RadixBuffer pairs, RadixBuffer spare, int64_t count,
                int key_bits, std::byte* scratch) {
  check(cudaGetLastError(), "cub::DeviceRadixSort");
  const bool ends_in_spare = (key_bits + 7) / 8 % 2 == 1;
  RadixSort sort = {pairs, pairs, spare, static_cast<size_t>(count), key_bits, scratch};
  if (ends_in_spare) std::swap(sort.result, sort.spoiled);
  const cudaLaunchConfig_t one_warp = {1, RadixSort::kThreads, 0, queue.stream};
  check(cudaLaunchKernelEx(&one_warp, run, sort), "cudaLaunchKernelEx");
  return ends_in_spare;
}

}  // namespace strida::cuda
