// The launch that reads a reducer's input: its leaves, and where it leaves the chunks of join.cuh.
#pragma once

#include <algorithm>

#include "core/sum_order.hpp"
#include "cuda/fold/fold.hpp"
#include "cuda/fold/reducer.cuh"
#include "cuda/runtime/indexer.cuh"
#include "cuda/runtime/launch.cuh"

namespace strida::cuda {

// The leaves of one result, in order.
class Leaves {
 public:
  struct Leaf {
    int64_t offset;
    int64_t position;
    int length;  // 0 past the last leaf
  };

  // Only a reducer that is not ordered may choose another length.
  explicit Leaves(Axes<2> reduced, int64_t length = kLeafLength)
      : line(reduced.remove(reduced.rank - 1)),
        count(reduced.count() * ceil_div(line.extent, length)),
        length_(static_cast<int>(length)),
        per_line_(ceil_div(line.extent, length)),
        lines_(reduced) {}

  // Every leaf is padded to 2^this elements.
  int log_span() const { return ceil_log2(std::min<int64_t>(line.extent, length_)); }

  STRIDA_DEVICE Leaf operator[](int64_t index) const {
    if (index >= count) return {0, 0, 0};
    uint64_t place = index;
    const auto first = static_cast<int64_t>(per_line_.peel(place) * length_);
    const Offsets<2> start = lines_(place);
    return {start[0] + first * line.stride[0], start[1] + first * line.stride[1],
            static_cast<int>(smaller(line.extent - first, length_))};
  }

  Axis<2> line;
  int64_t count;

 private:
  int length_;
  Divisor<uint64_t> per_line_;
  Indexer<2> lines_;
};

// Where a launch writes.
struct Sink {
  // Returns whether it left a mark.
  template <class Joiner>
  STRIDA_DEVICE bool put(const Joiner& joiner, int64_t offset, int64_t chunk,
                         typename Joiner::State state) const {
    if (takes_results) return write_result(joiner, data + offset, state);
    reinterpret_cast<typename Joiner::State*>(data + offset)[chunk] = state;
    return false;
  }

  std::byte* data;
  bool takes_results;
};

// With several chunks for each result, `buffer` gets the first result's states, then the second's.
struct PassOutput {
  PassOutput(const Slices& slices, int64_t chunks, int64_t state_size, std::byte* buffer);

  Sink sink;
  Axes<2> kept;  // strides of x and of the sink
};

// Contiguous elements, as the aligned packs that lie among them and the few before and after.
template <class Raw>
struct AlignedRun {
  static constexpr int kItems = Packed<Raw>::kSize;

  STRIDA_DEVICE AlignedRun(const std::byte* first, int length) {
    const int to_boundary =
        static_cast<uint32_t>(bytes_to_boundary(first, kPackBytes)) / sizeof(Raw);
    head = to_boundary < length ? to_boundary : length;
    packs = static_cast<uint32_t>(length - head) / kItems;
    tail = static_cast<uint32_t>(length - head) % kItems;
  }

  int head;
  int packs;
  int tail;
};

// Packs first, first + step, and so on, of the `count` at `packs`. The last one stands in for those
// beyond it. With a condition on each of many loads, the compiler runs out of predicates, and then
// waits for the first loads before it starts the others.
template <class Loaded, int kSlots>
STRIDA_DEVICE Pack<Loaded, kSlots> load_packs(const std::byte* packs, uint32_t count,
                                              uint32_t first, uint32_t step) {
  return make_pack<kSlots>([&](int slot) {
    const uint32_t pack = first + slot * step;
    return load_input<Loaded>(packs + size_t{pack < count - 1 ? pack : count - 1} * kPackBytes);
  });
}

}  // namespace strida::cuda
