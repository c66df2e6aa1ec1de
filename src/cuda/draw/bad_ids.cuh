// The report of a token id that is past its row.
#pragma once

#include "cuda/draw/tokens.cuh"
#include "cuda/runtime/collectives.cuh"
#include "cuda/runtime/fault.cuh"

namespace strida::cuda::drawing {

// A whole warp calls this once it has met a bad id. It records the first one in all the lists, if
// they have one, so the report does not depend on which warp gets there first. `tensor` is their
// TokenTensor.
STRIDA_DEVICE void report_first_bad_id(const TokenIds& ids, int tensor, const RowIndexer& rows,
                                       int64_t row_count, int64_t length, FaultRecord* record) {
  if (ballot(atomic_load(&record->state) != FaultRecord::kEmpty) != 0) return;
  uint64_t first = UINT64_MAX;
  int64_t entry = 0;
  STRIDA_NO_UNROLL
  for (int64_t number = widened(lane_id()); number < row_count; number += kWarpSize) {
    const TokenOffsets row = rows(number);
    int64_t place = 0;
    STRIDA_NO_UNROLL
    while (place < ids.count && ids.at(row[tensor], place) < length) ++place;
    if (place == ids.count) continue;
    const BadIndex bad = ids.blame(row[tensor], place, row[TokenTensor::kRowNumber], length);
    if (static_cast<uint64_t>(bad.position) > first) continue;
    first = bad.position;
    entry = bad.entry;
  }
  if (least_in_warp(first) != first || first == UINT64_MAX) return;
  record_fault(record, {0, ids.dtype == DType::kUInt64, -1, static_cast<int64_t>(first), entry,
                        length, ids.kind});
}

}  // namespace strida::cuda::drawing
