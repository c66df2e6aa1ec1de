// How totals of sums and products are joined and written. The accumulator is float, double or
// uint64_t.
#pragma once

#include "cuda/fold/elements.cuh"
#include "ops/folds/reduce.hpp"

namespace strida::cuda {

struct Addition {
  static constexpr double kIdentity = -0.0;
  template <class T>
  STRIDA_DEVICE static T apply(T a, T b) {
    return a + b;
  }
};

// Products of floats carry a state instead: see products.cu.
struct IntegerProduct {
  static constexpr double kIdentity = 1;
  STRIDA_DEVICE static uint64_t apply(uint64_t a, uint64_t b) { return a * b; }
};

template <class Operation, class Accumulator>
struct TotalJoiner {
  using State = Accumulator;

  DType result;
  int64_t mean_of;    // unless it is 0, the total is divided by it
  uint64_t mark = 0;  // unless it is 0, it takes the place of a total that is not finite

  STRIDA_DEVICE static State identity() { return static_cast<State>(Operation::kIdentity); }
  STRIDA_DEVICE static State combine(State a, State b) { return Operation::apply(a, b); }

  template <bool kMayHave8Bits = true>
  STRIDA_DEVICE bool write(std::byte* out, State total) const {
    if constexpr (std::is_floating_point_v<State>) {
      if (mark != 0 && !(magnitude_of(total) < static_cast<State>(HUGE_VAL))) {
        store_bits(out, result, mark);
        return true;
      }
      if (mean_of != 0) total /= static_cast<State>(mean_of);
      store_float<kMayHave8Bits>(out, total, result);
    } else {
      store_bits(out, result, finish_total(total, result, mean_of != 0, mean_of));
    }
    return false;
  }
};

}  // namespace strida::cuda
