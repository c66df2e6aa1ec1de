// The elements that tie with a cut-off or beat it, as patterns that a kernel can test without
// ranking them.
#pragma once

#include "cpu/topk/kernels/filters.hpp"
#include "cpu/topk/selector.hpp"

namespace strida::cpu {

// A stretch of the keys of Ranking::extreme.
struct KeyBand {
  bool is_empty() const { return low > high; }

  uint64_t low;
  uint64_t high;
};

class CutOffBands {
 public:
  CutOffBands(const Ranking& ranking, bool skipna)
      : key_(ranking.extreme),
        top_(sign_bit(ranking.dtype)),
        all_(top_ | (top_ - 1)),
        infinity_(is_float(ranking.dtype) ? infinity_bits(ranking.dtype) : 0),
        numbers_(between(infinity_, top_ | infinity_)),
        present_(skipna ? numbers_ : KeyBand{0, all_}) {}

  // Of those that skipna leaves.
  KeyBand present() const { return present_; }
  bool is_everything(KeyBand band) const { return band.low == 0 && band.high == all_; }

  // Zeros, NaNs and true bytes each have several keys.
  KeyBand tied_with(uint64_t bits) const {
    if (key_.type == DType::kBool && bits != 0) return between(1, all_);
    const uint64_t magnitude = bits & (top_ - 1);
    if (infinity_ == 0 || (magnitude != 0 && magnitude <= infinity_)) return between(bits, bits);
    if (magnitude == 0) return between(0, top_);
    return numbers_.low == 0 ? KeyBand{numbers_.high + 1, all_} : KeyBand{0, numbers_.low - 1};
  }

  // Of the present elements that are better than this one, or with `ties` no worse.
  KeyBand reaching(uint64_t bits, bool ties) const {
    const KeyBand tied = tied_with(bits);
    if (!ties && tied.high == all_) return {1, 0};
    return {std::max(ties ? tied.low : tied.high + 1, present_.low), present_.high};
  }

  // A key's flip either adds a constant, or also reverses the order.
  Patterns patterns(KeyBand band) const {
    const uint64_t first = (key_.flip & 1) != 0 ? band.high : band.low;
    return {(first + key_.rotation) ^ key_.flip, band.high - band.low, key_.negative_flip};
  }

 private:
  KeyBand between(uint64_t one, uint64_t other) const {
    const auto key_of = [&](uint64_t bits) {
      return ((bits ^ ((bits & top_) != 0 ? key_.negative_flip : 0) ^ key_.flip) - key_.rotation) &
             all_;
    };
    return {std::min(key_of(one), key_of(other)), std::max(key_of(one), key_of(other))};
  }

  ExtremeKey key_;
  uint64_t top_;
  uint64_t all_;
  uint64_t infinity_;  // 0 unless they are floats
  KeyBand numbers_;
  KeyBand present_;
};

}  // namespace strida::cpu
