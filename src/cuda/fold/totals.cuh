// How sums are joined and written. The accumulator is float, double or uint64_t.
#pragma once

#include "cuda/fold/elements.cuh"
#include "ops/folds/reduce.hpp"

namespace strida::cuda {

template <class Accumulator>
struct TotalJoiner {
  using State = Accumulator;

  DType result = DType::kFloat64;
  int64_t mean_of;  // unless it is 0, the total is divided by it
  // A float total that is not within `most` gives these bits: NaN, or for a second try its mark.
  Accumulator most = std::numeric_limits<Accumulator>::infinity();
  uint64_t beyond = canonical_nan_bits(result);

  STRIDA_DEVICE static State identity() { return static_cast<State>(-0.0); }
  STRIDA_DEVICE static State combine(State a, State b) { return a + b; }

  template <bool kMayHave8Bits = true>
  STRIDA_DEVICE bool write(std::byte* out, State total) const {
    if constexpr (std::is_floating_point_v<State>) {
      if (mean_of != 0) total /= static_cast<State>(mean_of);
      const bool fits = magnitude_of(total) <= most;
      if constexpr (kMayHave8Bits || sizeof(State) == 8) {
        fits ? store_float(out, total, result) : store_bits(out, result, beyond);
      } else if (result == DType::kFloat32) {
        store(out, fits ? bit_cast<uint32_t>(total) : static_cast<uint32_t>(beyond));
      } else {
        const uint16_t bits =
            result == DType::kFloat16 ? narrow_to_float16(total) : narrow_to_bfloat16(total);
        store(out, fits ? bits : static_cast<uint16_t>(beyond));
      }
      return !fits;
    } else {
      store_bits(out, result, finish_total(total, result, mean_of != 0, mean_of));
      return false;
    }
  }
};

}  // namespace strida::cuda
