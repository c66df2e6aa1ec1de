// The ranks of elements. A rank is an unsigned key of the element's width, and the better element
// has the smaller one.
#pragma once

#include <algorithm>

#include "core/ordered_key.hpp"
#include "cuda/runtime/packs.cuh"

namespace strida::cuda {

// Raw is an element's bits. A rank is held in at least a register.
template <class Raw>
using Rank = std::conditional_t<sizeof(Raw) == 8, uint64_t, uint32_t>;

// RankKey::for_selection, rearranged to take five instructions and no branch for any type.
class Ranking {
 public:
  Ranking(DType type, bool largest) {
    const RankKey key = RankKey::for_selection(type, !largest);
    const uint64_t sign = sign_bit(type);
    magnitude_ = key.is_float ? sign - 1 : UINT64_MAX;
    ceiling_ = key.ceiling;
    negative_nan_ = key.is_float ? sign | key.ceiling : sign;
    flip_ = key.flip;
  }

  template <class Raw>
  STRIDA_DEVICE Rank<Raw> operator()(Raw raw) const {
    using Signed = std::make_signed_t<Raw>;
    using Wide = Rank<Raw>;
    const Wide magnitude = raw & static_cast<Wide>(magnitude_);
    const Wide clamped = std::min(magnitude, static_cast<Wide>(ceiling_));
    const bool is_negative = static_cast<Signed>(raw) < static_cast<Signed>(negative_nan_);
    return static_cast<Raw>((is_negative ? 0 - clamped : clamped) ^ static_cast<Wide>(flip_));
  }

  template <class Raw, int kCount>
  STRIDA_DEVICE Pack<Rank<Raw>, kCount> operator()(const Packed<Raw, kCount>& raws) const {
    return make_pack<kCount>([&](int i) { return (*this)(raws[i]); });
  }

  // For floats.
  template <class Raw>
  STRIDA_DEVICE Rank<Raw> of_nan() const {
    return static_cast<Raw>(ceiling_ ^ flip_);
  }

  // Of two integers with these bits flipped, the smaller ranks no worse.
  STRIDA_DEVICE uint64_t flip() const { return flip_; }

 private:
  uint64_t magnitude_;
  uint64_t ceiling_;
  uint64_t negative_nan_;  // read as signed, only negative floats lie below it
  uint64_t flip_;
};

}  // namespace strida::cuda
