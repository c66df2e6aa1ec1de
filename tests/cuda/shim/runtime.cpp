#include "shim/runtime.hpp"

#include <array>
#include <boost/core/demangle.hpp>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <map>
#include <mutex>
#include <set>
#include <utility>
#include <vector>

#include "shim/block.hpp"
#include "shim/memory.hpp"

// NOLINTBEGIN(readability-identifier-naming): CUDA's names.
struct CUgraphNode_st {
  cudaGraphNodeType type;
  std::function<void()> run;
};
using Work = std::vector<CUgraphNode_st>;

struct CUgraph_st {
  Work work;
};

struct CUstream_st {
  int device = 0;
  Work queued;
  std::unique_ptr<CUgraph_st> capture;
};

namespace {

constexpr int kDeviceCount = 2;
constexpr size_t kDefaultSharedBytes = size_t{48} * 1024;

thread_local cudaError_t last_error = cudaSuccess;

struct Chip {
  int sm_count;
  int shared_bytes;
};

// The small chip has the least shared memory of any that the build targets, which is sm_86's.
Chip chosen_chip() {
  const char* variable = std::getenv("STRIDA_SHIM_CHIP");
  const std::string name = variable != nullptr ? variable : "small";
  if (name == "small") return {4, 99 * 1024};
  if (name == "h100") return {132, 227 * 1024};
  shim::fault("STRIDA_SHIM_CHIP: expected small or h100, got " + name);
}

std::mutex mutex;
using Lock = std::lock_guard<std::mutex>;

std::array<CUstream_st, kDeviceCount> default_streams = {{{0, {}, {}}, {1, {}, {}}}};
std::set<cudaStream_t> created_streams;
std::map<void*, std::weak_ptr<void>> async_allocations;
std::map<std::pair<int, shim::Entry>, size_t> allowed_shared_bytes;
std::map<std::pair<int, const void*>, void*> symbols;
std::string kernel_fault;

thread_local int current_device = 0;
thread_local cudaStreamCaptureMode capture_mode = cudaStreamCaptureModeGlobal;
thread_local bool capturing = false;
thread_local bool capture_spoiled = false;

// Null, or cudaStreamLegacy.
bool is_default(cudaStream_t stream) { return reinterpret_cast<uintptr_t>(stream) <= 1; }

CUstream_st& resolve(cudaStream_t stream) {
  return is_default(stream) ? default_streams[current_device] : *stream;
}

cudaError_t spoil_capture() {
  capture_spoiled = true;
  return cudaErrorStreamCaptureUnsupported;
}

// For the calls that the real runtime deems unsafe during a capture.
bool is_forbidden() { return capturing && capture_mode != cudaStreamCaptureModeRelaxed; }

cudaError_t enqueue(cudaStream_t handle, cudaGraphNodeType type, std::function<void()> work) {
  if (capturing && is_default(handle)) return spoil_capture();
  CUstream_st& stream = resolve(handle);
  if (stream.device != current_device) return cudaErrorInvalidResourceHandle;
  (stream.capture ? stream.capture->work : stream.queued).push_back({type, std::move(work)});
  return cudaSuccess;
}

cudaError_t drain(CUstream_st& stream) {
  if (stream.capture || is_forbidden()) return spoil_capture();
  for (const auto& work : std::exchange(stream.queued, {})) {
    if (kernel_fault.empty()) work.run();
  }
  return kernel_fault.empty() ? cudaSuccess : cudaErrorLaunchFailure;
}

cudaError_t drain_device() {
  if (capturing) return spoil_capture();
  for (cudaStream_t stream : created_streams) {
    if (stream->device == current_device && !stream->capture) drain(*stream);
  }
  return drain(resolve(nullptr));
}

bool require_live(const void* address, size_t size) {
  if (size != 0 && !shim::is_live(address, size)) {
    kernel_fault = "a copy or fill outside every live allocation";
  }
  return kernel_fault.empty();
}

}  // namespace

const char* cudaGetErrorString(cudaError_t status) {
  static thread_local std::string text;
  const Lock lock(mutex);
  text = status == cudaErrorLaunchFailure ? kernel_fault : "error " + std::to_string(status);
  return text.c_str();
}

cudaError_t cudaGetLastError() { return std::exchange(last_error, cudaSuccess); }
cudaError_t cudaPeekAtLastError() { return last_error; }

cudaError_t cudaGetDeviceCount(int* count) {
  *count = kDeviceCount;
  return cudaSuccess;
}

cudaError_t cudaGetDevice(int* device) {
  *device = current_device;
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
  if (device < 0 || device >= kDeviceCount) return cudaErrorInvalidDevice;
  current_device = device;
  return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
  if (device < 0 || device >= kDeviceCount) return cudaErrorInvalidDevice;
  static const Chip kChip = chosen_chip();
  *value = attribute == cudaDevAttrMultiProcessorCount ? kChip.sm_count : kChip.shared_bytes;
  return cudaSuccess;
}

cudaError_t cudaDeviceSynchronize() {
  const Lock lock(mutex);
  return drain_device();
}

cudaError_t cudaMalloc(void** address, size_t size) {
  const Lock lock(mutex);
  if (is_forbidden()) return spoil_capture();
  *address = shim::reserve(size);
  if (*address == nullptr) return last_error = cudaErrorMemoryAllocation;
  shim::set_live(*address, true);
  return cudaSuccess;
}

cudaError_t cudaFree(void* address) {
  const Lock lock(mutex);
  const cudaError_t status = drain_device();
  shim::release(address);
  return status;
}

// The addresses stay reserved while any queued or captured work refers to them.
cudaError_t cudaMallocAsync(void** address, size_t size, cudaStream_t stream) {
  const Lock lock(mutex);
  if (!shim::has_memory_pools) return cudaErrorNotSupported;
  if (is_forbidden() && !resolve(stream).capture) return spoil_capture();
  *address = shim::reserve(size);
  if (*address == nullptr) return cudaErrorMemoryAllocation;
  const std::shared_ptr<void> owner(*address, shim::release);
  async_allocations[*address] = owner;
  return enqueue(stream, cudaGraphNodeTypeMemAlloc, [owner] { shim::set_live(owner.get(), true); });
}

cudaError_t cudaFreeAsync(void* address, cudaStream_t stream) {
  const Lock lock(mutex);
  if (is_forbidden() && !resolve(stream).capture) return spoil_capture();
  const auto entry = async_allocations.extract(address);
  if (entry.empty()) return cudaErrorInvalidValue;
  return enqueue(stream, cudaGraphNodeTypeMemFree,
                 [owner = entry.mapped().lock()] { shim::set_live(owner.get(), false); });
}

cudaError_t cudaMemsetAsync(void* address, int byte, size_t size, cudaStream_t stream) {
  const Lock lock(mutex);
  return enqueue(stream, cudaGraphNodeTypeMemset, [=] {
    if (require_live(address, size)) std::memset(address, byte, size);
  });
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t size, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  const Lock lock(mutex);
  if (const cudaError_t status = drain(resolve(stream)); status != cudaSuccess) return status;
  if (!require_live(kind == cudaMemcpyHostToDevice ? to : from, size))
    return cudaErrorLaunchFailure;
  std::memcpy(to, from, size);
  return cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned /*flags*/) {
  const Lock lock(mutex);
  *stream = new CUstream_st{current_device, {}, {}};
  created_streams.insert(*stream);
  return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  const Lock lock(mutex);
  const cudaError_t status = drain(*stream);
  created_streams.erase(stream);
  delete stream;
  return status;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  const Lock lock(mutex);
  return drain(resolve(stream));
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode /*mode*/) {
  const Lock lock(mutex);
  if (is_default(stream) || capturing) return cudaErrorStreamCaptureUnsupported;
  stream->capture = std::make_unique<CUgraph_st>();
  capturing = true;
  capture_spoiled = false;
  return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  const Lock lock(mutex);
  capturing = false;
  if (capture_spoiled) stream->capture.reset();
  *graph = stream->capture.release();
  return capture_spoiled ? cudaErrorStreamCaptureInvalidated : cudaSuccess;
}

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
  std::swap(*mode, capture_mode);
  return cudaSuccess;
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph) {
  *executable = new CUgraph_st(*graph);
  return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  const Lock lock(mutex);
  return enqueue(stream, cudaGraphNodeTypeGraph, [all = executable->work] {
    for (const auto& work : all) {
      if (kernel_fault.empty()) work.run();
    }
  });
}

cudaError_t cudaGraphGetNodes(cudaGraph_t graph, cudaGraphNode_t* nodes, size_t* count) {
  *count = nodes == nullptr ? graph->work.size() : std::min(*count, graph->work.size());
  for (size_t i = 0; nodes != nullptr && i < *count; ++i) nodes[i] = &graph->work[i];
  return cudaSuccess;
}

cudaError_t cudaGraphNodeGetType(cudaGraphNode_t node, cudaGraphNodeType* type) {
  *type = node->type;
  return cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  const Lock lock(mutex);
  delete graph;
  return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
  return cudaGraphDestroy(executable);
}
// NOLINTEND(readability-identifier-naming)

namespace shim {

cudaError_t allow_shared_bytes(Entry entry, int bytes) {
  const Lock lock(mutex);
  int limit = 0;
  cudaDeviceGetAttribute(&limit, cudaDevAttrMaxSharedMemoryPerBlockOptin, current_device);
  if (bytes > limit) return cudaErrorInvalidValue;
  allowed_shared_bytes[{current_device, entry}] = bytes;
  return cudaSuccess;
}

cudaError_t launch(const cudaLaunchConfig_t& config, Entry entry, unsigned most_threads,
                   const void* argument, size_t argument_bytes, const std::type_info& kernel) {
  const Lock lock(mutex);
  const unsigned blocks = config.gridDim.x;
  const unsigned threads = config.blockDim.x;
  if (blocks == 0 || blocks > INT32_MAX || threads == 0 || threads > kMaxThreads) {
    return cudaErrorInvalidConfiguration;
  }
  const size_t shared_bytes = config.dynamicSmemBytes;
  if (argument_bytes > kMaxArgumentBytes ||
      shared_bytes > std::max(kDefaultSharedBytes, allowed_shared_bytes[{current_device, entry}])) {
    return cudaErrorInvalidValue;
  }
  const char* bytes = static_cast<const char*>(argument);
  const auto run = [=, &kernel, copy = std::vector(bytes, bytes + argument_bytes)] {
    // The real runtime refuses the launch itself, but cannot name the kernel.
    kernel_fault = threads > most_threads
                       ? "more threads than the launch bounds allow"
                       : run_grid({blocks, threads, shared_bytes, entry, copy.data(), copy.size()});
    if (!kernel_fault.empty()) kernel_fault += " in " + boost::core::demangle(kernel.name());
  };
  return enqueue(config.stream, cudaGraphNodeTypeKernel, run);
}

// The real call may load the module, so it is treated as unsafe during a capture.
cudaError_t symbol_address(void** address, const void* symbol, size_t size) {
  const Lock lock(mutex);
  if (is_forbidden()) return spoil_capture();
  void*& copy = symbols[{current_device, symbol}];
  if (copy == nullptr) {
    copy = reserve(size);
    set_live(copy, true);
    std::memcpy(copy, symbol, size);
  }
  *address = copy;
  return cudaSuccess;
}

void recover() {
  const Lock lock(mutex);
  kernel_fault.clear();
}

}  // namespace shim
