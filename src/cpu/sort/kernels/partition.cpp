// Partitions keys, and finds any number of ranks among them by one quickselect.
#include <algorithm>
#include <bit>

#include "cpu/sort/kernels/keys.hpp"
#include "cpu/sort/tuning.hpp"

#define STRIDA_ZEN4_KERNELS
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/sort/kernels/partition.cpp"
#include "cpu/runtime/kernels/targets.hpp"
// After targets.hpp:
#include "cpu/sort/kernels/sort-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace strida::cpu::HWY_NAMESPACE {
namespace {

template <class Key>
HWY_NOINLINE int64_t partition_keys(Key* keys, int64_t count, Key pivot, Key* high) {
  using D = Full<Key>;
  const auto pivots = hn::Set(D(), pivot);
  int64_t low = 0;
  int64_t done = 0;
  const auto deal = [&](hn::Vec<D> vector, hn::Mask<D> is_low) HWY_ATTR {
    hn::StoreU(hn::Compress(vector, is_low), D(), keys + low);
    hn::StoreU(hn::CompressNot(vector, is_low), D(), high + (done - low));
    low += hn::CountTrue(D(), is_low);
  };
#pragma GCC unroll 2
  for (; done + kLanes<D> <= count; done += kLanes<D>) {
    const auto vector = hn::LoadU(D(), keys + done);
    deal(vector, hn::Lt(vector, pivots));
  }
  const auto last = hn::LoadU(D(), keys + done);
  deal(last, hn::And(hn::Lt(last, pivots), hn::FirstN(D(), count - done)));
  return low;
}

template <class Key>
HWY_INLINE Key median_of(Key a, Key b, Key c) {
  return std::max(std::min(a, b), std::min(std::max(a, b), c));
}

// A median of medians, of nine keys at uneven steps.
template <class Key>
Key pivot_of(const Key* keys, int64_t count) {
  const auto at = [=](int64_t share) { return keys[count * share >> 8]; };
  return median_of(median_of(at(11), at(101), at(181)), median_of(at(43), at(127), at(211)),
                   median_of(at(71), at(157), at(241)));
}

// Some keys, whose ranks start at `first`, and the ranks that are wanted among them.
template <class Key>
struct Part {
  Key* keys;
  Key* spare;
  int64_t first;
  int64_t count;
  const int64_t* ranks;
  const int64_t* ranks_end;
  uint64_t* found;
};

// The low side is always served first. So the keys that still wait lie before the memory that is
// in use, and a store past its end does no harm. After `levels` partitions the rest is sorted,
// which bounds the time on data that defeats the pivots.
template <class Key>
void find_in_part(Part<Key> part, int levels) {
  using namespace tuning::sort;
  while (part.ranks != part.ranks_end) {
    auto [keys, spare, first, count, ranks, ranks_end, found] = part;
    if (--levels < 0 || count <= kMostSortedKeys + kMostSortedKeysPerRank * (ranks_end - ranks)) {
      sort_ascending(keys, count);
      while (ranks != ranks_end) *found++ = keys[*ranks++ - first];
      return;
    }
    const Key pivot = pivot_of(keys, count);
    int64_t low = partition_keys(keys, count, pivot, spare);
    const bool pivot_is_lowest = low == 0;
    if (pivot_is_lowest) {
      std::swap(keys, spare);
      low = pivot == hwy::LimitsMax<Key>() ? count : partition_keys(keys, count, pivot + 1, spare);
    }
    const int64_t* high_ranks = std::lower_bound(ranks, ranks_end, first + low);
    if (pivot_is_lowest) {
      std::fill_n(found, high_ranks - ranks, pivot);
    } else if (high_ranks != ranks) {
      find_in_part<Key>({keys, spare + (count - low), first, low, ranks, high_ranks, found},
                        levels);
    }
    part = {spare,
            keys + low,
            first + low,
            count - low,
            high_ranks,
            ranks_end,
            found + (high_ranks - ranks)};
  }
}

template <class Key>
struct KernelsOf {
  static Key* typed(std::byte* keys) { return reinterpret_cast<Key*>(keys); }

  static void sort(std::byte* keys, int64_t count) { sort_ascending(typed(keys), count); }

  static int64_t partition(std::byte* keys, int64_t count, uint64_t pivot, std::byte* high) {
    return partition_keys(typed(keys), count, static_cast<Key>(pivot), typed(high));
  }

  static void find_ranks(std::byte* keys, std::byte* spare, int64_t count, const int64_t* ranks,
                         int64_t rank_count, uint64_t* found) {
    find_in_part<Key>({typed(keys), typed(spare), 0, count, ranks, ranks + rank_count, found},
                      2 * static_cast<int>(std::bit_width<uint64_t>(count)));
  }

  static constexpr KeyKernels kTable{&sort, &partition, &find_ranks};
};

constexpr KeyKernels kKernels[] = {KernelsOf<uint32_t>::kTable, KernelsOf<uint64_t>::kTable};

}  // namespace
}  // namespace strida::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace strida::cpu {

const KeyKernels& key_kernels(int64_t key_size) { return STRIDA_FOR_ISA(kKernels)[key_size / 8]; }

}  // namespace strida::cpu
#endif
