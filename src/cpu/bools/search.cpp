#include "cpu/bools/search.hpp"

#include <atomic>

#include "cpu/bools/kernels/bools.hpp"
#include "cpu/bools/tuning.hpp"

namespace strida::cpu {

void BoolSearch::run() const {
  const auto find = bool_kernels().find;
  const int64_t rows = task_.rows.count();
  const bool shares_rows = rows >= team_.workers();
  const auto search = [&](int64_t begin, int64_t end, int /*worker*/) {
    for (int64_t number = begin; number < end; ++number) {
      const Offsets<2> at = task_.rows.offsets(number);
      const std::byte* row = task_.x + at[0];
      const int64_t place =
          shares_rows ? find(row, task_.length, task_.value) : find_with_all_workers(row);
      const bool found = place < task_.length;
      if (task_.answer == Answer::kPosition) {
        store<int64_t>(task_.out + at[1], found ? place : 0);
      } else {
        store<uint8_t>(task_.out + at[1], found == task_.value ? 1 : 0);
      }
    }
  };
  if (shares_rows) return team_.for_ranges(rows, search);
  search(0, rows, 0);
}

// The first piece is searched before any thread is woken. The others are handed out in order, so
// the workers stop soon after the first find.
int64_t BoolSearch::find_with_all_workers(const std::byte* row) const {
  constexpr int64_t kPiece = tuning::bools::kSearchedPiece;
  std::atomic<int64_t> next = 0;
  std::atomic<int64_t> lowest = task_.length;
  const auto search_next_piece = [&] {
    const int64_t first = next.fetch_add(kPiece);
    int64_t known = lowest;
    if (first >= known) return false;
    const int64_t count = std::min(kPiece, task_.length - first);
    const int64_t place = bool_kernels().find(row + first, count, task_.value);
    if (place == count) return true;
    while (first + place < known && !lowest.compare_exchange_weak(known, first + place)) {
    }
    return false;
  };
  if (!search_next_piece()) return lowest;
  team_.for_each(team_.workers(), [&](int64_t /*task*/, int /*worker*/) {
    while (search_next_piece()) {
    }
  });
  return lowest;
}

}  // namespace strida::cpu
