// What leaves elements out of a row, other than its length: a byte or a bit for each, and NaN.
#pragma once

#include <algorithm>
#include <array>

#include "cuda/runtime/indexer.cuh"
#include "cuda/runtime/mask_bits.cuh"
#include "ops/select.hpp"

namespace strida::cuda::selecting {

// The filters' rows, with the strides of some of their tensors.
template <int N>
Axes<N> rows_of(const Filters& filters, const std::array<Filters::Tensor, N>& tensors) {
  Axes<N> rows;
  for (; rows.rank < filters.rows.rank; ++rows.rank) {
    const auto& axis = filters.rows[rows.rank];
    rows[rows.rank].extent = axis.extent;
    for (int i = 0; i < N; ++i) rows[rows.rank].stride[i] = axis.stride[tensors[i]];
  }
  return rows;
}

// The same problem, with its rows numbered as its masks' are.
inline SelectProblem in_order_of_filters(SelectProblem problem) {
  using enum Filters::Tensor;
  if (problem.filters.rows.rank > 0) {
    problem.rows = rows_of<4>(problem.filters, {kX, kValues, kIndices, kLengths});
  }
  return problem;
}

// The masks of one row, from some element on. Positions count from that element.
struct RowMasks {
  const std::byte* bytes;
  const std::byte* words;
  int first_bit;
};

class Masks {
 public:
  // The bytes are those of `where`, or the top bytes of int64 ids, where -1 is absent. A selection
  // never has both.
  explicit Masks(const Filters& filters)
      : has_bytes(filters.has_where || filters.has_ids),
        has_words(filters.has_bitmask),
        skipna(filters.skipna),
        any(has_bytes || has_words || skipna),
        absent_byte_(filters.has_ids ? 0xff : 0),
        bytes_(filters.has_ids ? filters.ids + (sizeof(int64_t) - 1) : filters.where),
        words_(filters.bitmask),
        byte_stride_(filters.stride[tensor_of_bytes(filters)]),
        word_stride_(filters.stride[Filters::kBitmask]),
        indexer_(rows_of<2>(filters, {tensor_of_bytes(filters), Filters::kBitmask})) {}

  STRIDA_DEVICE RowMasks at(int64_t row, int64_t position) const {
    if (!has_bytes && !has_words) return {};
    const Offsets<2> offsets = indexer_(row);
    return {bytes_ + (offsets[0] + position * byte_stride_),
            words_ + (offsets[1] + (position >> 5) * word_stride_),
            static_cast<int>(position & 31)};
  }

  // Of the elements that `inside` marks, those that the masks allow. Bit i is for `first + i`.
  template <int kCount>
  STRIDA_DEVICE uint32_t allowed(const RowMasks& row, int first, uint32_t inside) const {
    if (inside == 0) return 0;
    uint32_t bits = inside;
    if (has_words) bits = allowed_by_words(row.words, word_stride_, row.first_bit + first, inside);
    if (!has_bytes) return bits;
    const std::byte* from = row.bytes + first * byte_stride_;
    const auto bytes = make_pack<kCount>([&](int i) -> uint32_t {
      return (inside >> i & 1) != 0 ? load_input<uint8_t>(from + i * byte_stride_) : 0;
    });
    return bits & mask_of<kCount>([&](int i) { return bytes[i] != absent_byte_; });
  }

  // Dense masks can be read as whole aligned words at any address. Those reach so many elements
  // before and behind the ones that are asked for.
  static constexpr int kReachBefore = 3;
  static constexpr int kReachBehind = 32;
  STRIDA_DEVICE bool are_dense() const {
    return (!has_bytes || byte_stride_ == 1) && (!has_words || word_stride_ == sizeof(uint32_t));
  }

  // In both, bit i is for `first + i`, and the bits from kCount on are arbitrary.
  template <int kCount>
  STRIDA_DEVICE static uint32_t of_dense_bytes(const RowMasks& row, int first) {
    constexpr int kWords = (kCount + 3) / 4;
    const std::byte* from = row.bytes + first;
    const auto shift = static_cast<int>(reinterpret_cast<uintptr_t>(from) % 4);
    const auto words =
        make_pack<kWords + 1>([&](int i) { return load_input<uint32_t>(from - shift + 4 * i); });
    uint32_t bits = 0;
    STRIDA_UNROLL
    for (int i = kWords - 1; i >= 0; --i) {
      bits = bits << 4 | nonzero_bytes(word_across(words[i], words[i + 1], shift));
    }
    return bits;
  }
  STRIDA_DEVICE static uint32_t of_dense_words(const RowMasks& row, int first) {
    const int bit = row.first_bit + first;
    const uint32_t* from = reinterpret_cast<const uint32_t*>(row.words) + (bit >> 5);
    const uint64_t high = load_input<uint32_t>(from + 1);
    return static_cast<uint32_t>((high << 32 | load_input<uint32_t>(from)) >> (bit & 31));
  }

  bool has_bytes;
  bool has_words;
  bool skipna;
  bool any;

 private:
  static Filters::Tensor tensor_of_bytes(const Filters& filters) {
    return filters.has_ids ? Filters::kIds : Filters::kWhere;
  }

  uint32_t absent_byte_;
  const std::byte* bytes_;
  const std::byte* words_;
  int64_t byte_stride_;
  int64_t word_stride_;
  Indexer<2> indexer_;
};

}  // namespace strida::cuda::selecting
