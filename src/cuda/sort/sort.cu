// The merge sort: blocks sort tiles, then each launch doubles the length of the sorted runs. It
// takes what the radix sort cannot, or not in few passes: many lists of 32- or 64-bit keys.
#include "cuda/sort/sort.cuh"

#include <bit>
#include <utility>

#include "cuda/runtime/divisor.cuh"
#include "cuda/runtime/launch.cuh"
#include "cuda/sort/block.cuh"
#include "cuda/sort/cub_sort.hpp"

namespace strida::cuda {
namespace {

int tile_size() { return capacity(kMostSortedByBlock, 1024); }

struct Tiles {
  struct Tile {
    int64_t list;   // where its list begins
    int64_t first;  // within the list
    int count;
  };

  Tiles(int64_t lists, int64_t list_length)
      : length(list_length),
        size(tile_size()),
        per_list(ceil_div(length, size)),
        count(lists * static_cast<int64_t>(per_list.value())) {}

  STRIDA_DEVICE Tile operator[](uint64_t number) const {
    const auto first = static_cast<int64_t>(per_list.peel(number)) * size;
    return {static_cast<int64_t>(number) * length, first,
            static_cast<int>(std::min<int64_t>(size, length - first))};
  }

  int64_t length;
  int size;
  Divisor<uint64_t> per_list;
  int64_t count;
};

template <class Entry>
struct SortTiles {
  static constexpr int kThreads = kSortThreads;
  struct Shared {
    Entry entries[kMostSortedByBlock];
  };

  Entry* lists;
  Tiles tiles;

  STRIDA_DEVICE void operator()() const {
    Entry* entries = shared_memory<Shared>()->entries;
    for (int64_t number = block_id(); number < tiles.count; number += block_count()) {
      const Tiles::Tile tile = tiles[number];
      Entry* stored = lists + tile.list + tile.first;
      for (int i = thread_id(); i < tile.count; i += kThreads) entries[i] = stored[i];
      sort_in_block(entries, tile.count);
      for (int i = thread_id(); i < tile.count; i += kThreads) stored[i] = entries[i];
    }
  }
};

// Each block makes one tile of the result.
template <class Entry>
struct MergeRuns {
  static constexpr int kThreads = kSortThreads;
  struct Shared {
    Entry entries[kMostSortedByBlock];
    int64_t from_left[2];  // before the tile's start, and before its end
  };

  const Entry* from;
  Entry* to;
  Tiles tiles;
  int64_t run;  // a power of two, and at least a tile

  // How many of the least `count` of both runs are in the left one. A warp tries 32 answers a step.
  STRIDA_DEVICE int64_t share_of_left(const Entry* left, int64_t both, int64_t count) const {
    const int64_t left_count = std::min(run, both);
    int64_t low = std::max<int64_t>(0, count - (both - left_count));
    int64_t high = std::min(count, left_count);
    while (low < high) {
      const int64_t step = ceil_div(high - low, kWarpSize);
      const int64_t probe = low + lane_id() * step;
      const int taken =
          popcount(ballot(probe < high && left[probe] < left[run + count - 1 - probe]));
      high = std::min(high, low + taken * step);
      if (taken > 0) low += (taken - 1) * step + 1;
    }
    return low;
  }

  STRIDA_DEVICE void operator()() const {
    Shared& shared = *shared_memory<Shared>();
    for (int64_t number = block_id(); number < tiles.count; number += block_count()) {
      const Tiles::Tile tile = tiles[number];
      const int64_t before = tile.first & (2 * run - 1);
      const Entry* left = from + tile.list + (tile.first - before);
      if (warp_id() < 2) {
        const int64_t both = std::min(2 * run, tiles.length - (tile.first - before));
        const int64_t share = share_of_left(left, both, before + warp_id() * tile.count);
        if (lane_id() == 0) shared.from_left[warp_id()] = share;
      }
      sync_block();
      const int64_t left_first = shared.from_left[0];
      // The bounds matter only if the pairs were made from an input that changed meanwhile.
      const auto split = static_cast<int>(
          std::max<int64_t>(0, std::min<int64_t>(shared.from_left[1] - left_first, tile.count)));
      const int64_t right_first = run + before - left_first - split;
      LaneEntries<Entry> own;
      STRIDA_UNROLL
      for (int i = 0; i < kPerLane; ++i) {
        const int at = dealt_to_thread(i);
        own[i] = at < tile.count ? left[(at < split ? left_first : right_first) + at] : 0;
      }
      STRIDA_UNROLL
      for (int i = 0; i < kPerLane; ++i) shared.entries[dealt_to_thread(i)] = own[i];
      sync_block();
      const auto smaller = count_smaller(own, shared.entries, tiles.size, [&](int i) {
        if (dealt_to_thread(i) >= tile.count) return SortedRun{};
        return dealt_to_thread(i) < split ? SortedRun{split, tile.count} : SortedRun{0, split};
      });
      STRIDA_UNROLL
      for (int i = 0; i < kPerLane; ++i) {
        const int at = dealt_to_thread(i);
        const int place = (at < split ? at : at - split) + smaller[i];
        if (at < tile.count) to[tile.list + tile.first + place] = own[i];
      }
    }
  }
};

template <class Entry>
void sort_lists(const Queue& queue, const Tiles& tiles, void*& words, void*& spare) {
  launch(queue, SortTiles<Entry>{static_cast<Entry*>(words), tiles}, tiles.count);
  for (int64_t run = tiles.size; run < tiles.length; run *= 2) {
    launch(queue,
           MergeRuns<Entry>{static_cast<Entry*>(words), static_cast<Entry*>(spare), tiles, run},
           tiles.count);
    std::swap(words, spare);
  }
}

int bits_for(uint64_t largest) { return static_cast<int>(std::bit_width(largest)); }

}  // namespace

PairLists::PairLists(Arena& arena, int64_t lists, int64_t length, uint64_t largest_key,
                     int64_t largest_place)
    : length_(length),
      low_bits_(bits_for(largest_place)),
      form_(bits_for(largest_key) + low_bits_ > capacity(64, 20) ? Form::kWideWord : Form::kWord),
      places_from_(0),
      radix_scratch_(nullptr) {
  const auto take = [&]() -> void* {
    if (form_ == Form::kWideWord) return arena.take<__uint128_t>(lists, length);
    return arena.take<uint64_t>(lists, length);
  };
  words_ = take();
  spare_ = length > tile_size() ? take() : nullptr;
}

PairLists PairLists::for_ascending_places(Arena& arena, int64_t lists, int64_t length,
                                          uint64_t largest_key) {
  if (bits_for(lists - 1) + bits_for(largest_key) > capacity(32, 8) ||
      lists > kMostRadixPairs / length) {
    return {arena, lists, length, largest_key, length - 1};
  }
  PairLists pairs;
  pairs.length_ = length;
  pairs.low_bits_ = bits_for(largest_key);
  pairs.form_ = Form::kTwoArrays;
  pairs.places_from_ = round_up(lists * length, Arena::kAlignment / sizeof(uint32_t));
  pairs.words_ = arena.take<uint32_t>(pairs.places_from_, 2);
  pairs.spare_ = arena.take<uint32_t>(pairs.places_from_, 2);
  pairs.radix_scratch_ = arena.take(radix_scratch_bytes(lists * length));
  // CUB would take an error that the host has left pending for its own, and clear it. The merge
  // sort gives the same order in the same memory.
  if (cudaPeekAtLastError() != cudaSuccess) {
    pairs.low_bits_ = bits_for(length - 1);
    pairs.form_ = Form::kWord;
  }
  return pairs;
}

PairLists PairLists::sorted(const Queue& queue, int64_t lists) const {
  PairLists result = *this;
  if (length_ <= 1) return result;
  if (form_ != Form::kTwoArrays) {
    const auto sort = form_ == Form::kWideWord ? sort_lists<__uint128_t> : sort_lists<uint64_t>;
    sort(queue, Tiles(lists, length_), result.words_, result.spare_);
    return result;
  }
  const auto arrays = [&](void* words) {
    return RadixBuffer{static_cast<uint32_t*>(words), static_cast<uint32_t*>(words) + places_from_};
  };
  if (low_bits_ > 0 && radix_sort(queue, arrays(words_), arrays(spare_), lists * length_,
                                  bits_for(lists - 1) + low_bits_, radix_scratch_)) {
    std::swap(result.words_, result.spare_);
  }
  return result;
}

}  // namespace strida::cuda
