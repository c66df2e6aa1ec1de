#include "cpu/topk/counting.hpp"

#include "cpu/topk/tuning.hpp"

#include <algorithm>

namespace strida::cpu {

using namespace tuning::topk;
using enum SelectTask::Tensor;

bool CountingSelection::suits(const SelectTask& task) {
  if (task.k > SelectCapacity::kMostK) return true;
  const auto [length, stride] = task.line;
  const int64_t most_batched = stride[0] == size_of(task.ranking.dtype)
                                   ? std::min(length / kCountedShare, kMostBatchedK)
                                   : kMostBatchedStridedK;
  return task.selection == Selection::kKthValue && length >= kLeastCountedLength &&
         task.k > most_batched;
}

double CountingSelection::work(const SelectTask& task) {
  return kWorkPerCounted * static_cast<double>(task.rows.count() * task.line.extent);
}

void CountingSelection::run() const {
  const auto serve = [&](int64_t number, int worker) {
    const Offsets<4> at = task_.rows.offsets(number);
    const int64_t length = task_.competing_length(at);
    const DeepRow row(team_, worker, task_.ranking, task_.x + at[kX], {length, task_.line.stride});
    if (!is_kth_only()) return write_top(at, row, length);
    store_bits(task_.values + at[kValues], task_.ranking.dtype, row.bits_of(row.find(task_.k)));
  };
  const int64_t rows = task_.rows.count();
  if (is_kth_only() && rows >= team_.workers()) return team_.for_each(rows, serve);
  for (int64_t number = 0; number < rows; ++number) serve(number, DeepRow::kEveryWorker);
}

// For a k so large that speed is the lesser concern: collects the winners, and sorts them.
void CountingSelection::write_top(const Offsets<4>& at, const DeepRow& row, int64_t length) const {
  const Ranking& ranking = task_.ranking;
  const int64_t k = std::min(task_.k, length);
  const std::byte* first = task_.x + at[kX];
  const auto element = [&](int64_t position) { return first + position * task_.line.stride[0]; };
  const auto key = [&](int64_t position) { return ranking.key_of(element(position)); };
  int64_t count = 0;
  if (k > 0) {
    DeepRow::Kth kth = row.find(k);
    const uint64_t bits = element_with_score(ranking.key, ranking.dtype, kth.score);
    const uint64_t last = ranking.key_of(reinterpret_cast<const std::byte*>(&bits));
    for (int64_t position = 0; position < length && count < k; ++position) {
      const uint64_t own = key(position);
      if (own > last || (own == last && kth.tie-- > 0)) winners_[count++] = position;
    }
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

}  // namespace strida::cpu
