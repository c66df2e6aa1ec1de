#include "cpu/draw/ids.hpp"

namespace strida::cpu {

void check_token_ids(const TokenIds& ids, int tensor, const TokenRows& rows, int64_t length) {
  if (ids.count == 0) return;
  BadIndex first{};
  first.position = INT64_MAX;
  for_each_row(rows, [&](const TileRow& row) {
    const int64_t offset = row[tensor];
    int64_t place = 0;
    while (place < ids.count && ids.at(offset, place) < length) ++place;
    if (place == ids.count) return;
    const BadIndex bad = ids.blame(offset, place, row[TokenTensor::kRowNumber], length);
    if (bad.position < first.position) first = bad;
  });
  if (first.position != INT64_MAX) fail_bad_index(first);
}

}  // namespace strida::cpu
