// Several elements in whole registers, loaded and stored at once where the layout allows.
#pragma once

#include <bit>

#include "cuda/runtime/primitives.cuh"

namespace strida::cuda {

// Narrow elements stay packed until they are used. As separate variables, each load would be taken
// apart, and so waited for, before the next one is issued.
template <class T, int kCount = kPackBytes / sizeof(T)>
struct Packed {
  static constexpr int kPerUnit = sizeof(T) < 4 ? 4 / sizeof(T) : 1;
  static_assert(kCount % kPerUnit == 0);
  using Unit = std::conditional_t<kPerUnit == 1, T, uint32_t>;
  static constexpr int kSize = kCount;

  // Element i is make(i).
  template <class Make>
  STRIDA_DEVICE static Packed of(Make make) {
    Unit items[kCount];
    STRIDA_UNROLL
    for (int i = 0; i < kCount; ++i) items[i] = make(i);
    Packed packed;
    STRIDA_UNROLL
    for (int unit = 0; unit < kCount / kPerUnit; ++unit) {
      const Unit* parts = items + unit * kPerUnit;
      if constexpr (kPerUnit == 1) packed.units[unit] = parts[0];
      if constexpr (kPerUnit == 2) packed.units[unit] = join_halves(parts[0], parts[1]);
      if constexpr (kPerUnit == 4) {
        packed.units[unit] =
            join_halves(join_bytes(parts[0], parts[1]), join_bytes(parts[2], parts[3]));
      }
    }
    return packed;
  }

  STRIDA_DEVICE static Packed filled(T value) {
    return of([=](int) { return value; });
  }

  STRIDA_DEVICE T operator[](int i) const {
    if constexpr (kPerUnit == 1) {
      return units[i];
    } else {
      return static_cast<T>(units[i / kPerUnit] >> (8 * sizeof(T) * (i % kPerUnit)));
    }
  }

  Unit units[kCount / kPerUnit];
};

// Item i is make(i).
template <int kCount, class Make>
STRIDA_DEVICE auto make_pack(Make make) {
  Pack<decltype(make(0)), kCount> pack;
  STRIDA_UNROLL
  for (int i = 0; i < kCount; ++i) pack[i] = make(i);
  return pack;
}

// Loads and stores of whole packs, to an aligned place in shared memory.
template <class Items>
STRIDA_DEVICE Items read_packs(const void* address) {
  return bit_cast<Items>(make_pack<sizeof(Items) / kPackBytes>(
      [&](int i) { return load<uint4>(static_cast<const uint4*>(address) + i); }));
}

template <class Items>
STRIDA_DEVICE void write_packs(void* address, const Items& items) {
  constexpr int kPacks = sizeof(Items) / kPackBytes;
  const auto packs = bit_cast<Pack<__uint128_t, kPacks>>(items);
  // In a loop, nvcc splits the store of a uint4 into four, which then conflict in their banks.
  auto* words = reinterpret_cast<__uint128_t*>(word_at<uint4>(address));
  STRIDA_UNROLL
  for (int i = 0; i < kPacks; ++i) words[i] = packs[i];
}

// ---- Counting -----------------------------------------------------------------------------------

inline int ceil_log2(int64_t count) {
  return static_cast<int>(std::bit_width(static_cast<uint64_t>(count - 1)));
}

// By value: device code cannot take the address of a constant, as std::min would.
STRIDA_HD inline int64_t smaller(int64_t a, int64_t b) { return a < b ? a : b; }

// From an address to the next multiple of `alignment`.
STRIDA_HD inline int64_t bytes_to_boundary(const void* address, size_t alignment) {
  return static_cast<int64_t>(-reinterpret_cast<uintptr_t>(address) % alignment);
}

STRIDA_HD inline bool is_below(int index, int count) {
  return static_cast<uint32_t>(index) < static_cast<uint32_t>(count);
}

}  // namespace strida::cuda
