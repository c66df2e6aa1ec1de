// Kernels that turn the elements of slices into the keys of core/quantile.hpp, and back.
#pragma once

#include "core/quantile.hpp"

namespace strida::cpu {

// Rows of adjacent elements, and of their masks.
struct MaskedRows {
  MaskedRows from_row(int64_t row) const {
    return {x + row * x_pitch, where == nullptr ? nullptr : where + row * where_pitch, x_pitch,
            where_pitch};
  }

  const std::byte* x;
  const std::byte* where;  // null if all are allowed
  int64_t x_pitch;
  int64_t where_pitch;
  // Only for encode_across: which rows to take, if not the first ones.
  const int64_t* x_listed = nullptr;
  const int64_t* where_listed = nullptr;
};

struct Encoding {
  QuantileKey key;
  bool skipna;
};

// The keys of `width` slices of `length` elements. A panel is an array of vectors, with a slice in
// each lane.
struct KeyPanels {
  std::byte* keys;
  int64_t pitch;  // from one panel to the next
  // For each slice, a signed number as wide as a key: how many of its elements are present. It is
  // negative if a NaN that is not skipped is among them.
  std::byte* counts;
  int64_t length;
  int64_t width;
};

// The elements around one quantile of each of some slices.
struct Neighbours {
  static constexpr int64_t kMost = 256;

  alignas(64) std::byte lower[kMost * 8];
  alignas(64) std::byte upper[kMost * 8];
  alignas(64) double fractions[kMost];  // NaN where there is no quantile
};

// A few ranges of keys that do not overlap, each from `low` up to `end`, which it leaves out.
struct KeyBands {
  static constexpr int kMost = 10;

  int count;  // 1 or more
  uint64_t low[kMost];
  uint64_t end[kMost];
};

// What a row had in some KeyBands.
struct BandCounts {
  int64_t present;  // or a negative number as in KeyPanels
  int64_t inside;
  int64_t below_ends[KeyBands::kMost];
};

struct QuantileKernels {
  // Encodes one row of `count` elements. Returns how many are present, or a negative number as in
  // KeyPanels. The keys lie in scratch memory: see kSlack.
  int64_t (*encode_along)(const Encoding& encoding, const MaskedRows& row, int64_t count,
                          std::byte* keys);

  // The same, but it writes only the keys in the bands, in their order, and without positions.
  BandCounts (*encode_in_bands)(const Encoding& encoding, const MaskedRows& row, int64_t count,
                                const KeyBands& bands, std::byte* keys);

  // Encodes `count` rows, with one element of each slice in a row, from `position` on.
  void (*encode_across)(const Encoding& encoding, const MaskedRows& rows, int64_t count,
                        int64_t position, const KeyPanels& panels);

  // From sorted panels of at most Neighbours::kMost slices. Where there is no quantile, `lower` is
  // no_quantile(). Returns false only if every fraction is 0.
  bool (*pick)(const QuantileKey& key, const KeyPanels& panels, QuantileMethod method, double q,
               Neighbours& neighbours);

  // Replaces `lower`. All three are aligned, and have room for whole vectors.
  void (*interpolate)(double* lower, const double* upper, const double* fractions, int64_t count);

  int64_t key_size;
  int64_t lanes;  // in a vector of keys
};

// Keys have 4 bytes, or 8 for elements of 8. With `narrow`, those of integers are as wide as the
// elements.
const QuantileKernels& quantile_kernels(DType type, bool narrow);

}  // namespace strida::cpu
