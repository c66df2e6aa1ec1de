// The rows of a selection, and the one way in which their elements are loaded.
//
// An entry joins a rank and a position in one word, so entries are distinct and compare by the
// contract's order.
#pragma once

#include <algorithm>

#include "cuda/runtime/indexer.cuh"
#include "cuda/sort/ranks.cuh"
#include "cuda/topk/masks.cuh"
#include "ops/select.hpp"

namespace strida::cuda::selecting {

// The rank of what a filter leaves out. Of present elements, only the worst integer of 32 or 64
// bits can have it.
template <class Rank>
inline constexpr Rank kAbsent = ~Rank{0};

template <class Raw, class Position = uint32_t>
struct Entries {
  static constexpr int kPositionBits = 8 * sizeof(Position);
  static constexpr size_t kBytes = sizeof(Raw) + sizeof(Position);
  using Entry = std::conditional_t<(kBytes > 8), __uint128_t,
                                   std::conditional_t<(kBytes > 4), uint64_t, uint32_t>>;

  STRIDA_DEVICE static Entry make(Rank<Raw> rank, int position) {
    return Entry{rank} << kPositionBits | static_cast<uint32_t>(position);
  }
  STRIDA_DEVICE static uint32_t position(Entry entry) { return static_cast<Position>(entry); }
};

struct Row {
  Offsets<4> offsets;  // by SelectProblem::Tensor
  int64_t length;      // of the prefix that competes
};

class Rows {
 public:
  explicit Rows(const SelectProblem& problem)
      : count(problem.rows.count()),
        length(problem.length),
        k(problem.k),
        stride(problem.stride[SelectProblem::kX]),
        filler(is_float(problem.result.dtype) && (!problem.largest || problem.filters.skipna)
                   ? canonical_nan_bits(problem.result.dtype)
                   : worst_bits(problem.result.dtype, problem.largest)),
        rank_of(problem.result.dtype, problem.largest),
        masks(problem.filters),
        selection(problem.selection),
        type(problem.result.dtype),
        largest(problem.largest),
        absent_can_tie(masks.any && !is_float(type) && size_of(type) >= 4),
        indexer_(problem.rows),
        x_(problem.x),
        lengths_(problem.lengths),
        lengths_dtype_(problem.lengths_dtype) {}

  STRIDA_DEVICE Row operator[](int64_t number) const {
    const Offsets<4> offsets = indexer_(number);
    if (lengths_ == nullptr) return {offsets, length};
    const std::byte* entry = lengths_ + offsets[SelectProblem::kLengths];
    return {offsets, competing_length(entry, lengths_dtype_, length)};
  }

  // For each row, where k fits an int.
  STRIDA_DEVICE int results() const {
    return selection == Selection::kKthValue ? 1 : static_cast<int>(k);
  }

  STRIDA_DEVICE int64_t offset(const Row& row, int64_t position) const {
    return row.offsets[SelectProblem::kX] + position * stride;
  }
  STRIDA_DEVICE const std::byte* address(const Row& row, int64_t position) const {
    return x_ + offset(row, position);
  }

  // Of the elements that `inside` marks, those that the filters keep. Item i is for `first + i`.
  template <class Raw, int kCount>
  STRIDA_DEVICE uint32_t kept(const RowMasks& row, int first, const Pack<Rank<Raw>, kCount>& ranks,
                              uint32_t inside) const {
    const uint32_t allowed = masks.allowed<kCount>(row, first, inside);
    if (!masks.skipna) return allowed;
    return allowed & mask_of<kCount>([&](int i) { return ranks[i] != rank_of.of_nan<Raw>(); });
  }

  // Whether the lengths and the masks allow one element. It finds the row anew, so it is slow.
  STRIDA_DEVICE bool allows(int64_t number, int64_t position) const {
    return position < (*this)[number].length &&
           masks.allowed<1>(masks.at(number, position), 0, 1) != 0;
  }

  int64_t count;
  int64_t length;
  int64_t k;
  int64_t stride;
  uint64_t filler;  // the bits of an element that has the worst rank of all, or is skipped
  Ranking rank_of;
  Masks masks;
  Selection selection;
  DType type;
  bool largest;
  bool absent_can_tie;  // with a present element, at kAbsent

 private:
  Indexer<4> indexer_;
  const std::byte* x_;
  const std::byte* lengths_;
  DType lengths_dtype_;
};

// Neighbouring elements of a row. One outside the row holds the filler, so it beats no other.
template <class Raw, int kCount>
struct Piece {
  Packed<Raw, kCount> raws;
  uint32_t present;  // bit i stands for element i
};

// Gives kAbsent to the ranks whose bits are clear.
template <class Rank, int kCount>
STRIDA_DEVICE Pack<Rank, kCount> only(uint32_t present, const Pack<Rank, kCount>& ranks) {
  return make_pack<kCount>(
      [&](int i) { return (present >> i & 1) != 0 ? ranks[i] : kAbsent<Rank>; });
}

// Marks which of `count` elements from `first` on lie before `length`. `first` is not negative.
STRIDA_DEVICE uint32_t those_before(int length, int first, int count) {
  return (1U << std::max(std::min(length - first, count), 0)) - 1;
}

// Loads pieces of `length` elements from `start` on. Every kernel reads its input through this.
// What lies outside that range is absent, and Rows::kept then applies the filters.
template <class Raw>
class Reader {
 public:
  STRIDA_DEVICE Reader(const Rows& rows, const std::byte* start, int length)
      : rows_(rows), start_(start), length_(length) {}

  STRIDA_DEVICE int length() const { return length_; }
  STRIDA_DEVICE bool is_dense() const { return rows_.stride == sizeof(Raw); }
  // Pieces of a dense row are aligned if the first begins so many elements before the start.
  STRIDA_DEVICE int lead() const {
    const auto bytes = static_cast<uint32_t>(reinterpret_cast<uintptr_t>(start_) % kPackBytes);
    return is_dense() ? static_cast<int>(bytes / sizeof(Raw)) : 0;
  }

  // For an element that is known to be present.
  STRIDA_DEVICE Raw element(int position) const {
    return load_input<Raw>(start_ + position * rows_.stride);
  }

  // For a piece that is known to be aligned, and to lie inside a dense row.
  template <int kCount>
  STRIDA_DEVICE Piece<Raw, kCount> interior(int first) const {
    constexpr size_t kBytes = kCount * sizeof(Raw);
    using Access = Word<(kBytes < kPackBytes ? kBytes : kPackBytes)>;
    const auto* from =
        reinterpret_cast<const Access*>(reinterpret_cast<const Raw*>(start_) + first);
    const auto words =
        make_pack<kBytes / sizeof(Access)>([&](int i) { return load_input<Access>(from + i); });
    return {bit_cast<Packed<Raw, kCount>>(words), UINT32_MAX >> (32 - kCount)};
  }

  // For a piece that is known to lie inside the row.
  template <int kCount>
  STRIDA_DEVICE Piece<Raw, kCount> inside(int first) const {
    const std::byte* from = start_ + first * rows_.stride;
    const auto raw = [&](int i) { return load_input<Raw>(from + i * rows_.stride); };
    return {Packed<Raw, kCount>::of(raw), (1U << kCount) - 1};
  }

  // The row in packs, the first of which begins at the lead.
  STRIDA_DEVICE int packs() const { return (lead() + length_ - 1) / Packed<Raw>::kSize + 1; }
  STRIDA_DEVICE int first_of(int pack) const { return pack * Packed<Raw>::kSize - lead(); }

  template <int kCount>
  STRIDA_DEVICE Piece<Raw, kCount> filtered(const RowMasks& masks, int first) const {
    Piece<Raw, kCount> all = piece<kCount>(first);
    if (rows_.masks.any) {
      all.present = rows_.kept<Raw>(masks, first, rows_.rank_of(all.raws), all.present);
    }
    return all;
  }

  template <int kCount>
  STRIDA_DEVICE Piece<Raw, kCount> piece(int first) const {
    constexpr int kAligned = kCount * sizeof(Raw) < kPackBytes ? kCount : kPackBytes / sizeof(Raw);
    if (is_dense() && (first + lead()) % kAligned == 0 && first >= 0 && first + kCount <= length_) {
      return interior<kCount>(first);
    }
    if (first >= length_) return {Packed<Raw, kCount>::filled(static_cast<Raw>(rows_.filler)), 0};
    const std::byte* from = start_ + first * rows_.stride;
    const auto is_present = [&](int i) { return is_below(first + i, length_); };
    const auto raw = [&](int i) {
      return is_present(i) ? load_input<Raw>(from + i * rows_.stride)
                           : static_cast<Raw>(rows_.filler);
    };
    return {Packed<Raw, kCount>::of(raw), mask_of<kCount>(is_present)};
  }

 private:
  const Rows& rows_;
  const std::byte* start_;
  int length_;
};

}  // namespace strida::cuda::selecting
