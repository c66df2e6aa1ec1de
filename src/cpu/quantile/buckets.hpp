// Cuts the range of keys into buckets, for a pass of a RankSearch.
#pragma once

#include "core/workspace.hpp"
#include "cpu/quantile/kernels/quantile.hpp"

namespace strida::cpu {

// From `low` to `high`, both included.
struct KeyRange {
  uint64_t low;
  uint64_t high;
  int64_t count;  // of its keys, once they are counted
};

// A pass counts the keys in every bucket, and looks closer at those in the watched ones. A bucket
// of one key is never watched, nor is the last. A few buckets that are not watched may be skipped:
// their keys are dropped as they are read, and their counts follow from the others.
class Buckets {
 public:
  Buckets(Arena& arena, int64_t most, const QuantileKey& key, uint64_t highest);

  // Cuts at the ends of the ranges, which ascend but may overlap, and watches the buckets within.
  void watch(const KeyRange* ranges, int64_t range_count);

  // Makes one bucket of each run of watched ones.
  void join_watched();

  // Skips the buckets at both ends, and those that are large if the kernel can take them all.
  template <class IsLarge>
  void skip(const IsLarge& is_large) {
    int bands = 0;
    for (int64_t number = 1; number + 1 < count_ && bands < KeyBands::kMost; ++number) {
      if (!is_watched(number) && is_large((*this)[number])) skipped_[++bands] = number;
    }
    set_bands(bands < KeyBands::kMost ? bands + 1 : 1);
  }

  // What lies between the skipped buckets.
  const KeyBands& bands() const { return bands_; }

  // Gives the skipped buckets their counts, from the number of keys below the end of each band.
  void count_skipped(const int64_t* below_ends, int64_t length, int64_t* counts) const;

  // The rank of the first zero if the buckets tell that both kinds occur, else -1.
  int64_t start_of_mixed_zeros(const int64_t* counts) const;

  int64_t count() const { return count_; }
  int64_t watched_count() const { return watched_count_; }
  bool is_watched(int64_t number) const { return slots_[number] >= 0; }
  // Its number among the watched ones.
  int64_t slot(int64_t number) const { return slots_[number]; }
  KeyRange operator[](int64_t number) const {
    return {cuts_[number], number + 1 < count_ ? cuts_[number + 1] - 1 : highest_, 0};
  }

 private:
  void set_bands(int count);

  QuantileKey key_;
  uint64_t highest_;
  uint64_t* cuts_;  // the lowest key of each bucket
  int64_t* slots_;
  int64_t count_ = 0;
  int64_t watched_count_ = 0;
  KeyBands bands_{};
  int64_t skipped_[KeyBands::kMost + 1] = {};  // the first is bucket 0, even if that is watched
};

}  // namespace strida::cpu
