// A row of logits, token by token, and how it is divided.
//
// A lane loads a pack of 16 bytes. A warp's 32 neighbouring packs are a slice, and a few
// neighbouring slices are a tile. In a dense row the first pack begins at an aligned address, and
// so may begin before the row does. 8-bit floats are divided as if they had 16 bits.
#pragma once

#include <algorithm>

#include "cuda/draw/tuning.hpp"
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
      : logits_(logits), offsets_(row), start_(logits.data + row[TokenTensor::kLogits]) {}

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
    const auto bytes = static_cast<int>(reinterpret_cast<uintptr_t>(start_) % kPackBytes);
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
  STRIDA_DEVICE const std::byte* address(int64_t position) const {
    return start_ + position * logits_.stride;
  }

  const Logits& logits_;
  const TokenOffsets& offsets_;
  const std::byte* start_;
};

template <class Real>
STRIDA_DEVICE void store_log_prob(std::byte* address, Real value) {
  store(address, from_real<Bits<sizeof(Real)>>(value, FloatFormat<Real>::kType));
}

// Calls visit(index) for this thread's share of a range.
template <class Visit>
STRIDA_DEVICE void for_each_in(Range range, Visit visit) {
  STRIDA_NO_UNROLL
  for (int64_t index = range.begin + thread_id(); index < range.end; index += thread_count()) {
    visit(index);
  }
}

}  // namespace strida::cuda::drawing
