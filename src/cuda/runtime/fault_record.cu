#include "cuda/runtime/fault_record.hpp"

#include "cuda/runtime/guards.hpp"

namespace strida::cuda {
namespace {

// Each device's copy is zeroed as the module loads, so no call has to allocate or clear it.
__device__ FaultRecord shared_record = {};

template <class T>
T download(const T* address, cudaStream_t stream) {
  T value;
  check(cudaMemcpyAsync(&value, address, sizeof value, cudaMemcpyDeviceToHost, stream),
        "cudaMemcpyAsync");
  check(cudaStreamSynchronize(stream), "cudaStreamSynchronize");
  return value;
}

}  // namespace

FaultRecord* fault_record(void* given) {
  if (given == nullptr) {
    const RelaxedCapture relaxed;  // the first lookup loads the module
    check(cudaGetSymbolAddress(&given, shared_record), "cudaGetSymbolAddress");
  }
  return static_cast<FaultRecord*>(given);
}

void report_fault(FaultRecord* record, cudaStream_t stream) {
  const auto clear = [&](auto* field) {
    check(cudaMemsetAsync(field, 0, sizeof *field, stream), "cudaMemsetAsync");
    check(cudaStreamSynchronize(stream), "cudaStreamSynchronize");
  };
  const FaultRecord seen = download(record, stream);
  const bool has_index = seen.state == FaultRecord::kComplete;
  // Again, since another stream may have completed it during the first copy.
  const BadIndex index = has_index ? download(&record->bad_index, stream) : BadIndex{};
  if (has_index) clear(&record->state);
  if (seen.bad_row.word != 0) {
    clear(&record->bad_row);
    fail_bad_row(seen.bad_row);
  }
  if (has_index) fail_bad_index(index);
}

}  // namespace strida::cuda
