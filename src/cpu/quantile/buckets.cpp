#include "cpu/quantile/buckets.hpp"

#include <algorithm>
#include <numeric>

namespace strida::cpu {

Buckets::Buckets(Arena& arena, int64_t most, const QuantileKey& key, uint64_t highest)
    : key_(key),
      highest_(highest),
      cuts_(arena.take<uint64_t>(most)),
      slots_(arena.take<int64_t>(most)) {}

void Buckets::watch(const KeyRange* ranges, int64_t range_count) {
  const uint64_t zero = key_.zero;
  uint64_t* end = cuts_;
  *end++ = 0;
  bool touches_zero = false;
  bool touches_top = false;
  for (const KeyRange* range = ranges; range != ranges + range_count; ++range) {
    *end++ = range->low;
    if (range->high < highest_) *end++ = range->high + 1;
    touches_zero |= range->low <= zero + 2 && range->high >= zero - 1;
    touches_top |= range->high == highest_;
  }
  // So a rank holds a zero only after both kinds have been counted, and nothing absent is kept.
  if (touches_zero && is_float(key_.type)) {
    for (const uint64_t cut : {zero, zero + 1, zero + 2}) *end++ = cut;
  }
  if (touches_top) *end++ = highest_;
  std::sort(cuts_, end);
  count_ = std::unique(cuts_, end) - cuts_;

  std::fill_n(slots_, count_, -1);
  watched_count_ = 0;
  int64_t number = 0;
  for (const KeyRange* range = ranges; range != ranges + range_count; ++range) {
    if (range->low == range->high) continue;
    for (; number < count_ && cuts_[number] <= range->high; ++number) {
      if (cuts_[number] >= range->low && cuts_[number] < (*this)[number].high)
        slots_[number] = watched_count_++;
    }
  }
}

void Buckets::join_watched() {
  int64_t left = 0;
  watched_count_ = 0;
  for (int64_t number = 0; number < count_; ++number) {
    if (is_watched(number) && left > 0 && is_watched(left - 1)) continue;
    cuts_[left] = cuts_[number];
    slots_[left++] = is_watched(number) ? watched_count_++ : -1;
  }
  count_ = left;
}

void Buckets::set_bands(int count) {
  bands_.count = count;
  skipped_[count] = count_ - 1;
  for (int band = 0; band < count; ++band) {
    bands_.low[band] = is_watched(skipped_[band]) ? 0 : cuts_[skipped_[band] + 1];
    bands_.end[band] = cuts_[skipped_[band + 1]];
  }
}

void Buckets::count_skipped(const int64_t* below_ends, int64_t length, int64_t* counts) const {
  int64_t below = 0;
  for (int band = 0; band < bands_.count; below = below_ends[band++]) {
    counts[skipped_[band]] += below_ends[band] - below -
                              std::reduce(counts + skipped_[band], counts + skipped_[band + 1]);
  }
  counts[count_ - 1] = length - below;
}

int64_t Buckets::start_of_mixed_zeros(const int64_t* counts) const {
  const int64_t at = std::lower_bound(cuts_, cuts_ + count_, key_.zero) - cuts_;
  const bool are_mixed = is_float(key_.type) && at + 2 < count_ && cuts_[at + 2] == key_.zero + 2 &&
                         counts[at] > 0 && counts[at + 1] > 0;
  return are_mixed ? std::reduce(counts, counts + at) : -1;
}

}  // namespace strida::cpu
