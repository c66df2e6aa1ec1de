// A row of logits, token by token, and how it is divided.
//
// A lane loads a pack of 16 bytes. A warp's 32 neighbouring packs are a slice, and a few
// neighbouring slices are a tile. In a dense row the first pack begins at an aligned address, and
// so may begin before the row does. 8-bit floats are divided as if they had 16 bits.
#pragma once

#include <algorithm>

#include "cuda/draw/tuning.hpp"
#include "cuda/runtime/indexer.cuh"
#include "cuda/runtime/numbers.cuh"
#include "cuda/runtime/packs.cuh"
#include "ops/tokens.hpp"

namespace strida::cuda::drawing {

inline constexpr int kTileSlices = tuning::kDrawTileSlices;

STRIDA_HD inline int log_slice_length(DType type) {
  return type == DType::kFloat64 ? 6 : (type == DType::kFloat32 ? 7 : 8);
}

// Calls visit(Real{}) with the type in which such logits are weighed.
template <class Visit>
void with_real(DType type, Visit visit) {
  if (type == DType::kFloat64) return visit(double{});
  visit(float{});
}

// From a row's number to its offsets, half of them at a time. All at once, with their strides, they
// take nearly all of a thread's registers from sm_100 on.
class RowIndexer {
 public:
  explicit RowIndexer(const TokenRows& rows) {
    for (int half = 0; half < 2; ++half) {
      Axes<kHalf> own;
      for (; own.rank < rows.rank; ++own.rank) {
        own[own.rank].extent = rows[own.rank].extent;
        for (int i = 0; i < kHalf; ++i)
          own[own.rank].stride[i] = rows[own.rank].stride[half * kHalf + i];
      }
      halves_[half] = Indexer<kHalf>(own);
    }
  }

  STRIDA_DEVICE TokenOffsets operator()(uint64_t row) const {
    return bit_cast<TokenOffsets>(make_pack<2>([&](int half) { return halves_[half](row); }));
  }

 private:
  static constexpr int kHalf = TokenTensor::kCount / 2;

  Indexer<kHalf> halves_[2];
};

// Some neighbouring tiles, slices or positions.
struct Range {
  int64_t begin;
  int64_t end;
};

// An absent token reads as -inf. It refers to the row's offsets, which a block keeps in shared
// memory to spare its registers.
template <class Real>
class Tokens {
 public:
  STRIDA_DEVICE Tokens(const Logits& logits, const TokenOffsets& row)
      : logits_(logits), offsets_(row) {}

  STRIDA_DEVICE int64_t length() const { return logits_.length; }
  STRIDA_DEVICE DType type() const { return sizeof(Real) == 8 ? DType::kFloat64 : logits_.dtype; }
  STRIDA_DEVICE bool has_halves() const {
    return type() == DType::kFloat16 || type() == DType::kBFloat16;
  }

  // These three take a position inside the row.
  STRIDA_DEVICE bool has(int64_t position) const {
    return logits_.present(offsets_[TokenTensor::kWhere], offsets_[TokenTensor::kBitmask],
                           position);
  }
  STRIDA_DEVICE Real stored(int64_t position) const {
    const std::byte* from = address(position);
    if (sizeof(Real) == 8 || type() == DType::kFloat32) return load_input<Real>(from);
    if (has_halves()) return to_real(load_input<uint16_t>(from), type());
    return to_real(load_input<uint8_t>(from), type());
  }
  STRIDA_DEVICE Real operator[](int64_t position) const {
    const Real logit = stored(position);
    return has(position) ? logit : -kInfinite<Real>;
  }

  // Whether a pack is one load.
  STRIDA_DEVICE bool is_dense() const {
    return logits_.stride == 1 << log_bytes() && (log_bytes() > 1 || has_halves());
  }
  // The first pack begins so many tokens before the row.
  STRIDA_DEVICE int lead() const {
    const auto bytes = static_cast<int>(reinterpret_cast<uintptr_t>(start()) % kPackBytes);
    return is_dense() && length() > 0 ? bytes >> log_bytes() : 0;
  }
  STRIDA_DEVICE int slice_length() const { return 1 << log_slice_length(type()); }
  STRIDA_DEVICE int64_t slice_of(int64_t position) const {
    return (position + lead()) >> log_slice_length(type());
  }
  STRIDA_DEVICE int64_t tiles() const {
    return static_cast<uint64_t>(slice_of(length() - 1) + kTileSlices) / kTileSlices;
  }
  // Those of run `number`, if the row is divided into runs of `run_length` as it is into slices.
  STRIDA_DEVICE Range positions(int64_t number, int run_length) const {
    const int64_t first = number * run_length - lead();
    return {first < 0 ? 0 : first, smaller(first + run_length, length())};
  }
  STRIDA_DEVICE Range positions(Range tiles) const {
    const int tile_length = kTileSlices * slice_length();
    return {positions(tiles.begin, tile_length).begin, positions(tiles.end - 1, tile_length).end};
  }

 protected:
  STRIDA_DEVICE int log_bytes() const { return 9 - log_slice_length(type()); }
  STRIDA_DEVICE const std::byte* start() const {
    return logits_.data + offsets_[TokenTensor::kLogits];
  }
  STRIDA_DEVICE const std::byte* address(int64_t position) const {
    return start() + position * logits_.stride;
  }

  const Logits& logits_;
  const TokenOffsets& offsets_;
};

template <class Real>
STRIDA_DEVICE void store_log_prob(std::byte* address, Real value) {
  store(address, from_real<Bits<sizeof(Real)>>(value, FloatFormat<Real>::kType));
}

// For a thread's number or count. The compiler would otherwise work out all that follows from it
// when the kernel starts, and keep that in registers to the end.
STRIDA_DEVICE int64_t widened(int number) {
  asm volatile("" : "+r"(number));
  return static_cast<uint32_t>(number);
}
STRIDA_DEVICE int warp_count() { return static_cast<int>(widened(thread_count()) / kWarpSize); }

// Calls visit(index) for this thread's share of a range.
template <class Visit>
STRIDA_DEVICE void for_each_in(Range range, Visit visit) {
  STRIDA_NO_UNROLL
  for (int64_t index = range.begin + widened(thread_id()); index < range.end;
       index += widened(thread_count())) {
    visit(index);
  }
}

}  // namespace strida::cuda::drawing
