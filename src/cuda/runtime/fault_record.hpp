// The record of a bad index or a bad row, which only the device can see.
#pragma once

#include "cuda/runtime/queue.hpp"
#include "ops/bad_index.hpp"
#include "ops/bad_row.hpp"
#include "strida/strida.h"

namespace strida::cuda {

struct FaultRecord {
  enum State : uint32_t { kEmpty, kBeingWritten, kComplete };

  uint32_t state;  // of `bad_index`
  BadIndex bad_index;
  BadRow bad_row;  // set only while `state` is empty, so of the two it came first
};
static_assert(sizeof(FaultRecord) <= STRIDA_FAULT_RECORD_SIZE && alignof(FaultRecord) <= 8);

// The caller's record, or else the current device's own. May be called during a graph capture.
FaultRecord* fault_record(void* given);

// Waits for the stream, then empties the record and fails for what it held.
void report_fault(FaultRecord* record, cudaStream_t stream);

}  // namespace strida::cuda
