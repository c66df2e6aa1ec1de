#include "cpu/topk/huge_k.hpp"

#include <algorithm>

namespace strida::cpu {

using enum SelectTask::Tensor;

template <class Bits>
void HugeSelection::select(const Offsets<4>& at) const {
  const Ranking& ranking = task_.ranking;
  const int64_t length = task_.competing_length(at);
  const int64_t k = std::min(task_.k, length);
  const auto element = [&](int64_t position) {
    return task_.x + at[kX] + position * task_.line.stride[0];
  };
  const auto key = [&](int64_t position) -> uint64_t {
    return ranking.key.encode(load<Bits>(element(position)));
  };
  // The last winner's key, a byte at a time, and how many winners share it.
  uint64_t last = 0;
  int64_t ties = k;
  for (int shift = 8 * sizeof(Bits) - 8; shift >= 0; shift -= 8) {
    int64_t counts[256] = {};
    for (int64_t position = 0; position < length; ++position) {
      if (const uint64_t digit = (key(position) - last) >> shift; digit < 256) ++counts[digit];
    }
    uint64_t digit = 255;
    for (; digit > 0 && counts[digit] < ties; --digit) ties -= counts[digit];
    last += digit << shift;
  }
  int64_t count = 0;
  for (int64_t position = 0; position < length && count < k; ++position) {
    const uint64_t own = key(position);
    if (own > last || (own == last && ties-- > 0)) winners_[count++] = position;
  }
  const auto ranks_before = [&](int64_t a, int64_t b) {
    return key(a) != key(b) ? key(a) > key(b) : a < b;
  };
  // A heap stays within its bounds even if the row changes meanwhile; std::sort may not.
  if (task_.selection == Selection::kSorted &&
      !std::is_sorted(winners_, winners_ + count, ranks_before)) {
    std::make_heap(winners_, winners_ + count, ranks_before);
    std::sort_heap(winners_, winners_ + count, ranks_before);
  }
  for (int64_t place = 0; place < count; ++place) {
    store_bits(task_.values + at[kValues] + place * task_.winner_stride[Destination::kValues],
               ranking.dtype, load_bits(element(winners_[place]), ranking.dtype));
    store_bits(task_.indices + at[kIndices] + place * task_.winner_stride[Destination::kIndices],
               task_.index_dtype, winners_[place]);
  }
  if (count < task_.k) task_.pad_row(at, count);
}

void HugeSelection::run() const {
  for (int64_t row = 0; row < task_.rows.count(); ++row) {
    with_bits(task_.ranking.dtype,
              [&]<class Bits>(Bits) { select<Bits>(task_.rows.offsets(row)); });
  }
}

}  // namespace strida::cpu
