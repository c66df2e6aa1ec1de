// Copies between two dense runs, a tile for each warp. Stores are aligned; where the source is not
// aligned with them, each pack is cut out of the two aligned ones that it straddles.
#pragma once

#include "cuda/copy/tuning.hpp"
#include "cuda/runtime/batch.cuh"
#include "cuda/runtime/numbers.cuh"
#include "cuda/runtime/packs.cuh"
#include "ops/lists/lists.hpp"

namespace strida::cuda {

struct CopyRuns {
  static constexpr int kThreads = tuning::kCopyThreads;
  static constexpr int kThreadsPerTile = kWarpSize;
  static constexpr int kBlocksPerSm = tuning::kCopyRunBlocksPerSm;
  static constexpr int kSlots = tuning::kCopyRunLoads;

  // Packed, so that a table holds a thousand. Equal types are copied as bytes.
  struct Entry {
    const std::byte* from;
    std::byte* to;
    int64_t count : 48;
    DType from_type : 8;
    DType to_type : 8;
  };

  static bool suits(const CopyProblem& copy) {
    const int64_t from_size = size_of(copy.from_dtype);
    const int64_t to_size = size_of(copy.to_dtype);
    const Offsets<2>& stride = copy.axes[0].stride;
    const bool is_dense =
        copy.count == 1 || (copy.axes.rank == 1 && stride[CopyProblem::kFrom] == from_size &&
                            stride[CopyProblem::kTo] == to_size);
    const bool between_16_and_32_bits = from_size + to_size == 6;
    return is_dense && (copy.from_dtype == copy.to_dtype || between_16_and_32_bits);
  }

  static void add(Batch<CopyRuns>& batch, const CopyProblem& copy);

  STRIDA_DEVICE void run(const Entry& entry, int64_t tile) const {
    if (entry.from_type == entry.to_type) return copy_tile<uint8_t, uint8_t>(entry, tile);
    if (entry.to_type == DType::kFloat32) return copy_tile<uint16_t, uint32_t>(entry, tile);
    copy_tile<uint32_t, uint16_t>(entry, tile);
  }

  template <class To, class From>
  STRIDA_DEVICE static To convert(From bits, const Entry& entry) {
    if constexpr (sizeof(From) == 1) {
      return bits;
    } else {
      return from_real<To>(to_real(bits, entry.from_type), entry.to_type);
    }
  }

  template <class From, class To>
  STRIDA_DEVICE static void copy_tile(const Entry& entry, int64_t tile) {
    constexpr int kItems = kPackBytes / std::max(sizeof(From), sizeof(To));
    using In = Packed<From, kItems>;
    using Out = Packed<To, kItems>;

    // A shifted pack reads beyond itself at both ends, so the packs start later and end sooner.
    const int64_t count = entry.count;
    int64_t head = bytes_to_boundary(entry.to, sizeof(Out)) / sizeof(To);
    const int shift = reinterpret_cast<uintptr_t>(entry.from + head * sizeof(From)) % sizeof(In);
    head = smaller(head + (shift != 0 ? kItems : 0), count);
    int64_t packs = (count - head) / kItems;
    if (shift != 0 && packs != 0) --packs;

    const int64_t first = tile * kSlots * kWarpSize + lane_id();
    const auto rest = static_cast<int>(smaller(packs - first, kSlots * kWarpSize));
    const std::byte* from = entry.from + (head + first * kItems) * sizeof(From) - shift;
    std::byte* to = entry.to + (head + first * kItems) * sizeof(To);
    const auto read = [&](int slot, int next = 0) -> In {
      if (slot * kWarpSize >= rest) return {};
      return load_input<In>(from + (slot * kWarpSize + next) * sizeof(In));
    };
    const auto write = [&](int slot, In in) {
      if (slot * kWarpSize >= rest) return;
      if constexpr (sizeof(From) == 1) {
        store(to + slot * kWarpSize * sizeof(Out), in);
      } else {
        store(to + slot * kWarpSize * sizeof(Out),
              Out::of([&](int i) { return convert<To>(in[i], entry); }));
      }
    };

    if (shift == 0) {
      const auto slots = make_pack<kSlots>(read);
      STRIDA_UNROLL
      for (int slot = 0; slot < kSlots; ++slot) write(slot, slots[slot]);
    } else {
      STRIDA_NO_UNROLL
      for (int start = 0; start < kSlots; start += kSlots / 2) {
        const auto low = make_pack<kSlots / 2>([&](int i) { return read(start + i); });
        const auto high = make_pack<kSlots / 2>([&](int i) { return read(start + i, 1); });
        STRIDA_UNROLL
        for (int i = 0; i < kSlots / 2; ++i) write(start + i, straddle(low[i], high[i], shift));
      }
    }
    if (tile != 0) return;

    STRIDA_NO_UNROLL
    for (int64_t edge = lane_id(); edge < count - packs * kItems; edge += kWarpSize) {
      const int64_t index = edge < head ? edge : edge + packs * kItems;
      store(entry.to + index * sizeof(To),
            convert<To>(load_input<From>(entry.from + index * sizeof(From)), entry));
    }
  }

  // The pack that starts `shift` bytes into `low` and ends in `high`.
  template <class In>
  STRIDA_DEVICE static In straddle(In low, In high, int shift) {
    constexpr int kWords = sizeof(In) / sizeof(uint32_t);
    auto words = make_pack<2 * kWords>(
        [&](int i) { return i < kWords ? low.units[i % kWords] : high.units[i % kWords]; });
    STRIDA_UNROLL
    for (int step = 1; step < kWords; step *= 2) {
      STRIDA_UNROLL
      for (int i = 0; i + step < 2 * kWords; ++i) {
        words[i] = (shift & 4 * step) != 0 ? words[i + step] : words[i];
      }
    }
    STRIDA_UNROLL
    for (int i = 0; i < kWords; ++i) low.units[i] = word_across(words[i], words[i + 1], shift % 4);
    return low;
  }
};

inline void CopyRuns::add(Batch<CopyRuns>& batch, const CopyProblem& copy) {
  const int64_t bytes = copy.count * std::max(size_of(copy.from_dtype), size_of(copy.to_dtype));
  const int64_t count = copy.from_dtype == copy.to_dtype ? bytes : copy.count;
  batch.add({copy.from, copy.to, count, copy.from_dtype, copy.to_dtype},
            ceil_div(bytes, kSlots * kWarpSize * kPackBytes));
}

}  // namespace strida::cuda
