#include "cpu/copy/list_copy.hpp"

#include <cstring>

#include "cpu/copy/blocks.hpp"
#include "cpu/copy/copy.hpp"
#include "cpu/copy/tuning.hpp"
#include "cpu/runtime/tuning.hpp"

namespace strida::cpu {
namespace {

using namespace tuning::copy;

using enum Block::Tensor;

// A transposed block's rows are a cache line further apart than their length, or they would share a
// few sets of the cache.
constexpr int64_t kBufferBytes = kBlockBytes + kBlockBytes / kLeastStreamedRunBytes * kCacheLine;

// Writes a block as whole runs. Unless it is that already, it is put together in `buffer` first.
void write_runs(const Block& block, const CopyProblem& copy, bool streams, std::byte* buffer) {
  const int64_t size = size_of(copy.to_dtype);
  const int64_t run = block.columns.extent * size;
  Block runs{block.from, block.to, block.rows, {run, {1, 1}}};
  if (copy.from_dtype != copy.to_dtype || block.columns.stride[kFrom] != size) {
    const int64_t pitch =
        block.rows.stride[kTo] == run && run < 2 * kLeastStreamedRunBytes ? run : run + kCacheLine;
    convert_block({block.from,
                   buffer,
                   {block.rows.extent, {block.rows.stride[kFrom], pitch}},
                   {block.columns.extent, {block.columns.stride[kFrom], size}}},
                  copy.from_dtype, copy.to_dtype);
    runs.from = buffer;
    runs.rows.stride[kFrom] = pitch;
  }
  if (streams) return copy_kernels().stream_block(runs);
  copy_block(runs, DType::kUInt8);
}

// `buffer` is null for a small list.
void copy_portion(const CopyProblem& copy, const Portion& portion, bool streams,
                  std::byte* buffer) {
  const int64_t size = size_of(copy.to_dtype);
  const Blocks blocks(copy.from, copy.to, copy.axes, size, kBlockBytes / size);
  const int64_t last = portion.last(blocks.count());
  for (int64_t number = portion.first(blocks.count()); number < last; ++number) {
    const Block block = blocks[number];
    const int64_t run = block.columns.extent * size;
    const bool has_runs = block.columns.stride[kTo] == size && run >= kLeastStreamedRunBytes &&
                          run * block.rows.extent >= kBlockBytes / 8;
    // Rows about a multiple of 1024 bytes apart evict each other while they are half written.
    const bool rows_collide = blocks.transposes() && block.rows.extent > 8 &&
                              ((block.rows.stride[kTo] + 16) & 1023) <= 32;
    if (buffer != nullptr && has_runs && (streams || rows_collide)) {
      write_runs(block, copy, streams, buffer);
    } else {
      convert_block(block, copy.from_dtype, copy.to_dtype);
    }
  }
}

// Spares a small dense tensor the planning. Returns false, with nothing done, for any other.
bool copy_if_small_and_dense(const FlattenProblem& problem, const ListWork& work, int64_t item,
                             const Portion& portion) {
  const int64_t size = size_of(problem.result.dtype);
  const int64_t start = work.elements_before(item);
  const int64_t bytes = (work.elements_before(item + 1) - start) * size;
  if (bytes > kBlockBytes / 8 || problem.flat_stride != size || problem.first_axis_fastest)
    return false;
  std::byte* own = problem.tensors.dense_data(item, abi_dtype(problem.result.dtype));
  if (own == nullptr) return false;
  std::byte* in_flat = problem.flat + start * size;
  if (portion.last(1) == 0) return true;
  std::memcpy(problem.into_tensors ? own : in_flat, problem.into_tensors ? in_flat : own, bytes);
  return true;
}

}  // namespace

std::byte* ListCopy::buffer_in(Arena& arena) const {
  return problem_.tensors.total_bytes() >= kBlockBytes ? arena.take(kBufferBytes) : nullptr;
}

void ListCopy::run() const {
  const bool streams = problem_.tensors.total_bytes() >= tuning::memory::kLeastStreamedBytes;
  work_.for_portions(team_, [&](int64_t item, const Portion& portion, int worker) {
    if (copy_if_small_and_dense(problem_, work_, item, portion)) return;
    const CopyProblem copy = problem_.piece(item, work_.elements_before(item));
    Arena arena = team_.worker_arena(worker);
    if (copy.count > 0) copy_portion(copy, portion, streams, buffer_in(arena));
  });
}

}  // namespace strida::cpu
