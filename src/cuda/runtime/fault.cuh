// How a kernel records a bad index or a bad row.
#pragma once

#include "cuda/runtime/fault_record.hpp"
#include "cuda/runtime/primitives.cuh"

namespace strida::cuda {

// The first fault since the record was cleared wins. The host may be reading a record that another
// stream writes, so the state changes last.
STRIDA_DEVICE void record_fault(FaultRecord* record, const BadIndex& fault) {
  if (atomic_compare_and_swap(&record->state, FaultRecord::kEmpty, FaultRecord::kBeingWritten) !=
      FaultRecord::kEmpty) {
    return;
  }
  record->bad_index = fault;
  publish_writes();
  atomic_max(&record->state, FaultRecord::kComplete);
}

// Of the bad rows since the record was cleared, the one with the lowest number wins.
STRIDA_DEVICE void record_bad_row(FaultRecord* record, BadRow bad) {
  if (atomic_load(&record->state) == FaultRecord::kEmpty)
    atomic_max(&record->bad_row.word, bad.word);
}

}  // namespace strida::cuda
