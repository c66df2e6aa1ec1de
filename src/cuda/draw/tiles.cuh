// A row of logits, a tile at a time. Every pass loads through this, so here alone masks, gaps,
// edges and 8-bit floats are dealt with. An absent token, and any place outside the row, is -inf.
#pragma once

#include "cuda/draw/tokens.cuh"
#include "cuda/runtime/mask_bits.cuh"

namespace strida::cuda::drawing {

template <class Raw>
using RealOf = std::conditional_t<sizeof(Raw) == 8, double, float>;

// Raw holds a token's bits. 8-bit floats become float16.
template <class RawBits>
class Tiles : public Tokens<RealOf<RawBits>> {
 public:
  using Raw = RawBits;
  using Real = RealOf<Raw>;
  using Raws = Packed<Raw>;
  using Packs = Pack<Raws, kTileSlices>;
  static constexpr int kPerPack = Raws::kSize;
  static constexpr int kSliceLength = kWarpSize * kPerPack;
  static constexpr int kTileLength = kTileSlices * kSliceLength;
  static_assert(kTileSlices * kPerPack <= 32, "a word has a bit for each of a lane's tokens");

  using Tokens<Real>::length;

  STRIDA_DEVICE explicit Tiles(const Tokens<Real>& tokens)
      : Tokens<Real>(tokens),
        start_(this->start()),
        lead_(tokens.lead()),
        is_dense_(tokens.is_dense()) {}

  STRIDA_DEVICE bool is_bfloat16() const { return logits_.dtype == DType::kBFloat16; }

  // The position at which this lane's pack of a slice begins.
  STRIDA_DEVICE int64_t first_in(int64_t slice) const {
    return slice * kSliceLength + (lane_id() * kPerPack - lead_);
  }
  STRIDA_DEVICE bool holds_whole(int64_t tile) const {
    return (tile > 0 || lead_ == 0) && (tile + 1) * kTileLength - lead_ <= length();
  }

  // Bit i is for token first + i, of a pack that begins before the row's end.
  STRIDA_DEVICE uint32_t inside_row(int64_t first) const {
    const auto before = static_cast<int>(first < 0 ? -first : 0);
    return ((1U << smaller(length() - first, kPerPack)) - 1) >> before << before;
  }

  // This lane's packs of a tile.
  STRIDA_DEVICE Packs operator()(int64_t tile) const {
    const int64_t first = first_in(tile * kTileSlices);
    const auto first_of = [&](int i) { return first + i * kSliceLength; };
    if (is_dense_ && !is_masked() && holds_whole(tile)) {
      return make_pack<kTileSlices>([&](int i) { return interior(first_of(i)); });
    }
    return packs_at(first_of);
  }

  // The packs that begin at first_of(0), first_of(1) and so on. The loads of whole packs go out
  // together. The rest is done in turn, which keeps the code short.
  template <class FirstOf>
  STRIDA_DEVICE Packs packs_at(FirstOf first_of) const {
    uint32_t partial = 0;
    Packs packs = make_pack<kTileSlices>([&](int i) {
      const int64_t first = first_of(i);
      if (is_dense_ && first >= 0 && first + kPerPack <= length()) return interior(first);
      if (first < length()) partial |= 1U << i;
      return Raws::filled(lowest());
    });
    if (partial == 0 && !is_masked()) return packs;
    STRIDA_NO_UNROLL
    for (int i = 0; i < kTileSlices; ++i) {
      asm volatile(
          "" ::
              : "memory");  // the masks' addresses then take no registers outside this loop
      const int64_t first = first_of(i);
      Raws next = (partial >> i & 1) != 0 ? by_tokens(first) : packs[0];
      if (is_masked() && first < length()) next = only(allowed(first), next);
      packs =
          make_pack<kTileSlices>([&](int j) { return j + 1 < kTileSlices ? packs[j + 1] : next; });
    }
    return packs;
  }

  template <int kCount>
  STRIDA_DEVICE Pack<Real, kCount> values(const Packed<Raw, kCount>& raws) const {
    const auto as = [&](DType type) {
      return make_pack<kCount>([&](int i) { return to_real(raws[i], type); });
    };
    return sizeof(Raw) == 2 && is_bfloat16() ? as(DType::kBFloat16) : as(DType::kFloat16);
  }

  // Calls visit(bit, logit) for each of a lane's tokens. Pack i has the bits from i * kPerPack on.
  template <class Visit>
  STRIDA_DEVICE void for_each_token(const Packs& packs, Visit visit) const {
    STRIDA_UNROLL
    for (int slice = 0; slice < kTileSlices; ++slice) {
      const auto logits = values(packs[slice]);
      STRIDA_UNROLL
      for (int i = 0; i < kPerPack; ++i) visit(slice * kPerPack + i, logits[i]);
    }
  }

 private:
  using Tokens<Real>::logits_;
  static constexpr uint32_t kWholePack = (1U << kPerPack) - 1;

  STRIDA_DEVICE bool is_masked() const { return logits_.has_where || logits_.has_bitmask; }

  STRIDA_DEVICE Raw lowest() const {
    if constexpr (sizeof(Raw) == 2) {
      return is_bfloat16() ? 0xff80 : 0xfc00;
    } else {
      return bit_cast<Raw>(-kInfinite<Real>);
    }
  }

  STRIDA_DEVICE Raws interior(int64_t first) const {
    return load_input<Raws>(start_ + first * static_cast<int64_t>(sizeof(Raw)));
  }

  STRIDA_DEVICE Raws only(uint32_t bits, const Raws& raws) const {
    return Raws::of([&](int i) { return (bits >> i & 1) != 0 ? raws[i] : lowest(); });
  }

  // The functions below take a pack that begins before the row's end.

  STRIDA_DEVICE Raws by_tokens(int64_t first) const {
    const std::byte* from = start_ + first * logits_.stride;
    const uint32_t inside = inside_row(first);
    const auto load_each = [&]<class Stored>(Stored otherwise) {
      return Raws::of([&](int i) {
        if (i > 0) from += logits_.stride;
        return (inside >> i & 1) != 0 ? load_input<Stored>(from) : otherwise;
      });
    };
    if constexpr (sizeof(Raw) == 2) {
      if (!this->has_halves()) {
        const Raws bytes = load_each(uint8_t{});
        return only(
            inside, Raws::of([&](int i) {
              return narrow_to_float16(to_real(static_cast<uint8_t>(bytes[i]), logits_.dtype));
            }));
      }
    }
    return load_each(lowest());
  }

  STRIDA_DEVICE uint32_t allowed(int64_t first) const {
    const uint32_t inside = inside_row(first);
    uint32_t bits = inside;
    if (logits_.has_bitmask) {
      bits = allowed_by_words(logits_.bitmask + this->offsets_[TokenTensor::kBitmask],
                              logits_.bitmask_stride, first, inside);
    }
    if (!logits_.has_where) return bits;
    const std::byte* from =
        logits_.where + this->offsets_[TokenTensor::kWhere] + first * logits_.where_stride;
    if (logits_.where_stride == 1 && inside == kWholePack && is_aligned(from, kPerPack)) {
      const uint64_t bytes = load_input<Word<kPerPack>>(from);
      return bits & (nonzero_bytes(static_cast<uint32_t>(bytes)) | nonzero_bytes(bytes >> 32) << 4);
    }
    STRIDA_NO_UNROLL
    for (int i = 0; i < kPerPack; ++i, from += logits_.where_stride) {
      if ((bits >> i & 1) != 0 && load_input<uint8_t>(from) == 0) bits ^= 1U << i;
    }
    return bits;
  }

  const std::byte* start_;
  int lead_;
  bool is_dense_;
};

// Returns visit(the Tiles that read this row). Only the passes are compiled for each width.
template <class Real, class Visit>
STRIDA_DEVICE auto with_tiles(const Tokens<Real>& tokens, Visit visit) {
  if constexpr (sizeof(Real) == 8) {
    return visit(Tiles<uint64_t>(tokens));
  } else {
    if (tokens.type() == DType::kFloat32) return visit(Tiles<uint32_t>(tokens));
    return visit(Tiles<uint16_t>(tokens));
  }
}

// Calls visit(tile) for this warp's share of the tiles.
template <class Visit>
STRIDA_DEVICE void for_each_tile(Range tiles, Visit visit) {
  STRIDA_NO_UNROLL
  for (int64_t tile = tiles.begin + widened(warp_id()); tile < tiles.end;
       tile += widened(warp_count())) {
    visit(tile);
  }
}

}  // namespace strida::cuda::drawing
