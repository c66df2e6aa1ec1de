// Work on many tensors in one launch. The table of tensors travels as the kernel's argument, which
// needs no upload and can be captured in a graph. Each entry is cut into tiles of equal size.
// ListReader, in list_reader.hpp, finds the entries of dense tensors at little cost to the host.
//
//   struct Work {
//     static constexpr int kThreadsPerTile = kWarpSize;  // or kThreads; the rest as in launch.cuh
//     struct Entry { ... };
//     STRIDA_DEVICE void run(const Entry& entry, int64_t tile) const;
//   };
#pragma once

#include <algorithm>

#include "cuda/runtime/launch.cuh"
#include "cuda/runtime/tuning.hpp"

namespace strida::cuda {

template <class Work, int kMostEntries>
struct OverTable : Work {
  static constexpr int kTilesPerBlock = Work::kThreads / Work::kThreadsPerTile;

  int size;
  int64_t first_tiles[kMostEntries + 1];
  typename Work::Entry entries[kMostEntries];

  int64_t blocks() const { return ceil_div(first_tiles[size], kTilesPerBlock); }

  STRIDA_DEVICE void operator()() const {
    for (int64_t tile = block_id() * kTilesPerBlock + thread_id() / Work::kThreadsPerTile;
         tile < first_tiles[size]; tile += block_count() * kTilesPerBlock) {
      int entry = 0;
      for (int candidates = size; candidates > 1; candidates -= candidates / 2) {
        if (first_tiles[entry + candidates / 2] <= tile) entry += candidates / 2;
      }
      Work::run(entries[entry], tile - first_tiles[entry]);
    }
  }
};

// Collects entries, and queues a launch whenever its table is full. Call flush() after the last.
template <class Work>
class Batch {
  using Entry = typename Work::Entry;

  static constexpr int entries_in(size_t bytes) {
    return static_cast<int>((bytes - sizeof(Work) - 32) / (sizeof(Entry) + sizeof(int64_t)));
  }
  static constexpr int kMostEntries = entries_in(kMaxKernelBytes);
  static constexpr int kFewEntries = entries_in(tuning::kBatchShortTableBytes);

 public:
  explicit Batch(const Queue& queue, const Work& work = {}) : queue_(queue) {
    if constexpr (!std::is_empty_v<Work>) static_cast<Work&>(kernel_) = work;
    kernel_.size = 0;
    kernel_.first_tiles[0] = 0;
  }

  void add(const Entry& entry, int64_t tiles) {
    kernel_.entries[kernel_.size] = entry;
    kernel_.first_tiles[kernel_.size + 1] = kernel_.first_tiles[kernel_.size] + tiles;
    if (++kernel_.size == capacity(kMostEntries, 3)) flush();
  }

  void flush() {
    if (kernel_.size == 0) return;
    if (!launch_with_short_table()) launch(queue_, kernel_, kernel_.blocks());
    kernel_.size = 0;
  }

 private:
  // A launch copies its whole argument, however little of the table is in use. So the kernels with
  // small entries, which serve dense tensors, are compiled a second time for a short table.
  bool launch_with_short_table() const {
    if constexpr (kFewEntries >= tuning::kBatchLeastShortTableEntries) {
      if (kernel_.size <= capacity(kFewEntries, 1)) {
        OverTable<Work, kFewEntries> few;
        if constexpr (!std::is_empty_v<Work>) static_cast<Work&>(few) = kernel_;
        few.size = kernel_.size;
        std::copy_n(kernel_.first_tiles, few.size + 1, few.first_tiles);
        std::copy_n(kernel_.entries, few.size, few.entries);
        launch(queue_, few, few.blocks());
        return true;
      }
    }
    return false;
  }

  const Queue& queue_;
  OverTable<Work, kMostEntries> kernel_;
};

}  // namespace strida::cuda
