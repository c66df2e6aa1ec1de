// What the engines of quantile share: reading slices of any layout, and listing their ranks.
#pragma once

#include "cpu/copy/copy.hpp"
#include "cpu/quantile/kernels/quantile.hpp"
#include "cpu/quantile/tuning.hpp"
#include "cpu/runtime/team.hpp"
#include "cpu/runtime/tiles.hpp"
#include "ops/quantile.hpp"

namespace strida::cpu {

double quantile_work(const QuantileProblem& problem);

// How many neighbouring slices to read together, because they share cache lines.
inline int64_t slices_per_run(const QuantileProblem& problem) {
  return problem.slices_within(tuning::quantile::kSharedRunBytes);
}

// Any address will do.
inline void fetch_soon(const void* base, int64_t offset) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(base) + offset));
}

// As copy_block, but row i is read from the row `listed[i]`. The list must rise strictly if
// the source's rows are nearer than its columns.
void copy_listed_rows(const Block& block, const int64_t* listed, DType type);

// Gives stretches of a tile of slices as rows of adjacent elements: in place where they are, and
// else staged. If the problem lists its members, a stretch is one of that list.
class SliceReader {
 public:
  enum class Order : uint8_t { kByPosition, kByAddress };

  // Room for `count` elements of each of `width` slices.
  struct Staging {
    Staging(Arena& arena, const QuantileProblem& problem, int64_t width, int64_t count);

    std::byte* x;
    std::byte* where;
  };

  SliceReader(const QuantileProblem& problem, Order order);

  // A row for each slice, with its elements from `first` on.
  MaskedRows along(const Tile<3>& tile, int64_t first, int64_t count, const Staging& staging) const;

  // A row for each of those places, with an element of each slice.
  MaskedRows across(const Tile<3>& tile, int64_t first, int64_t count,
                    const Staging& staging) const;

  // One row of a slice's elements: one from each of `count` stretches of `step`, from `first` on.
  MaskedRows sample(const Offsets<3>& slice, int64_t first, int64_t step, int64_t count,
                    const Staging& staging) const;

 private:
  // Of x or of where.
  struct Source {
    const std::byte* first;
    DType type;
    int tensor;
  };

  struct Rows {
    const std::byte* first;
    int64_t pitch;
    const int64_t* listed = nullptr;
  };

  bool is_scattered(int64_t first, int64_t count) const;
  int64_t position_of(int64_t place) const {
    return problem_.members == nullptr ? place : problem_.members[place];
  }
  Source source(int tensor, const Offsets<3>& slice) const;
  Rows rows_along(int tensor, const Tile<3>& tile, int64_t first, int64_t count,
                  std::byte* staged) const;
  Rows rows_across(int tensor, const Tile<3>& tile, int64_t first, int64_t count,
                   std::byte* staged) const;
  void stage(const Source& from, Axis<2> slices, int64_t first, int64_t count, std::byte* to,
             int64_t to_step) const;

  const QuantileProblem& problem_;
  const Axes<2>& elements_;
  Offsets<2> start_;
};

// Keys without positions put one kind of zero before the other. This walks a slice by position, and
// calls take(count) for each chunk with its zeros' keys in `keys`, for as long as that returns
// true.
template <class Take>
void for_zeros_in_order(const QuantileProblem& problem, const Offsets<3>& slice, int64_t chunk,
                        const SliceReader::Staging& staging, std::byte* keys, Take take) {
  const SliceReader reader(problem, SliceReader::Order::kByPosition);
  const Encoding encoding{QuantileKey::of(problem.input, 1), problem.skipna};
  const KeyBands zeros{1, {encoding.key.zero}, {encoding.key.zero + 2}};
  const auto encode = quantile_kernels(problem.input, false).encode_in_bands;
  for (int64_t first = 0; first < problem.length; first += chunk) {
    const int64_t count = std::min(chunk, problem.length - first);
    if (!take(encode(encoding, reader.along({slice, {1, {}}}, first, count, staging), count, zeros,
                     keys)
                  .inside))
      return;
  }
}

// The problem's q in ascending order, so that a slice's ranks ascend too.
class SortedQuantiles {
 public:
  struct Entry {
    double q;
    int64_t index;
  };

  explicit SortedQuantiles(const QuantileProblem& problem) : problem_(problem) {}

  void slice(Arena& arena) { entries_ = arena.take<Entry>(problem_.q_count); }
  void sort() const;

  const Entry* begin() const { return entries_; }
  const Entry* end() const { return entries_ + problem_.q_count; }

  int64_t most_ranks() const { return std::min(2 * problem_.q_count, problem_.length); }

  // Writes the distinct ranks that a slice with this count needs, and returns their number.
  int64_t list_ranks(int64_t count, int64_t* ranks) const;

  // Writes a slice's results from the keys at those ranks. A count below 1 means that it has none.
  void write(const QuantileKey& key, int64_t count, const int64_t* ranks, const uint64_t* keys,
             std::byte* out) const;

 private:
  const QuantileProblem& problem_;
  Entry* entries_ = nullptr;
};

inline uint64_t key_at(const std::byte* keys, int64_t key_size, int64_t place) {
  return key_size == 4 ? load<uint32_t>(keys + 4 * place) : load<uint64_t>(keys + 8 * place);
}

// How many of `count` sorted keys are below `bound`.
inline int64_t keys_below(const std::byte* keys, int64_t key_size, int64_t count, uint64_t bound) {
  const auto among = [&]<class Key>(const Key* first) {
    return std::lower_bound(first, first + count, bound) - first;
  };
  return key_size == 4 ? among(reinterpret_cast<const uint32_t*>(keys))
                       : among(reinterpret_cast<const uint64_t*>(keys));
}

}  // namespace strida::cpu
