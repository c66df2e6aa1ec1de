// The part of the CUDA runtime that strida and its tests call, for two imitated devices.
//
// A stream's work runs only when something waits for that stream, so work that is queued on the
// wrong stream, or that points into the caller's stack, goes wrong. During a capture, every call
// that the real runtime forbids fails and spoils the capture.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <typeinfo>

#include "shim/builtins.hpp"

// NOLINTBEGIN(readability-identifier-naming): CUDA's names.
#define CUDART_VERSION 13000
#define STRIDA_CUDA_SHIM

enum cudaError_t {
  cudaSuccess = 0,
  cudaErrorInvalidValue = 1,
  cudaErrorMemoryAllocation = 2,
  cudaErrorInvalidConfiguration = 9,
  cudaErrorInsufficientDriver = 35,
  cudaErrorNoDevice = 100,
  cudaErrorInvalidDevice = 101,
  cudaErrorInvalidResourceHandle = 400,
  cudaErrorLaunchFailure = 719,
  cudaErrorNotSupported = 801,
  cudaErrorStreamCaptureUnsupported = 900,
  cudaErrorStreamCaptureInvalidated = 901,
};
enum cudaDeviceAttr { cudaDevAttrMultiProcessorCount, cudaDevAttrMaxSharedMemoryPerBlockOptin };
enum cudaFuncAttribute { cudaFuncAttributeMaxDynamicSharedMemorySize };
enum cudaMemcpyKind { cudaMemcpyHostToDevice, cudaMemcpyDeviceToHost };
enum cudaStreamCaptureMode {
  cudaStreamCaptureModeGlobal,
  cudaStreamCaptureModeThreadLocal,
  cudaStreamCaptureModeRelaxed
};
enum cudaGraphNodeType {
  cudaGraphNodeTypeKernel = 0,
  cudaGraphNodeTypeMemset = 2,
  cudaGraphNodeTypeGraph = 4,
  cudaGraphNodeTypeMemAlloc = 10,
  cudaGraphNodeTypeMemFree = 11,
};
inline constexpr unsigned cudaStreamNonBlocking = 1;

using cudaStream_t = struct CUstream_st*;
using cudaGraph_t = struct CUgraph_st*;
using cudaGraphNode_t = struct CUgraphNode_st*;
using cudaGraphExec_t = struct CUgraph_st*;

struct cudaLaunchConfig_t {
  dim3 gridDim;
  dim3 blockDim;
  size_t dynamicSmemBytes;
  cudaStream_t stream;
};

extern "C" {
const char* cudaGetErrorString(cudaError_t status);
// These know only of a cudaMalloc that has failed.
cudaError_t cudaGetLastError();
cudaError_t cudaPeekAtLastError();
cudaError_t cudaGetDeviceCount(int* count);
cudaError_t cudaGetDevice(int* device);
cudaError_t cudaSetDevice(int device);
cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device);
cudaError_t cudaDeviceSynchronize();

cudaError_t cudaMalloc(void** address, size_t size);
cudaError_t cudaFree(void* address);
cudaError_t cudaMallocAsync(void** address, size_t size, cudaStream_t stream);
cudaError_t cudaFreeAsync(void* address, cudaStream_t stream);
cudaError_t cudaMemsetAsync(void* address, int byte, size_t size, cudaStream_t stream);
// Host memory is always pageable here, so this counts as a wait.
cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t size, cudaMemcpyKind kind,
                            cudaStream_t stream);

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags);
cudaError_t cudaStreamDestroy(cudaStream_t stream);
cudaError_t cudaStreamSynchronize(cudaStream_t stream);

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode);
cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph);
cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode);
cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph);
cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream);
cudaError_t cudaGraphGetNodes(cudaGraph_t graph, cudaGraphNode_t* nodes, size_t* count);
cudaError_t cudaGraphNodeGetType(cudaGraphNode_t node, cudaGraphNodeType* type);
cudaError_t cudaGraphDestroy(cudaGraph_t graph);
cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable);
}

namespace shim {

using Entry = void (*)(const void* argument);

cudaError_t allow_shared_bytes(Entry entry, int bytes);
cudaError_t launch(const cudaLaunchConfig_t& config, Entry entry, unsigned most_threads,
                   const void* argument, size_t argument_bytes, const std::type_info& kernel);
cudaError_t symbol_address(void** address, const void* symbol, size_t size);

// Forgets a kernel's fault, which otherwise fails every later wait, as it does on a GPU.
void recover();

// Tests clear this to imitate a device without cudaDevAttrMemoryPoolsSupported.
inline bool has_memory_pools = true;

}  // namespace shim

template <class Kernel>
cudaError_t cudaFuncSetAttribute(void (*entry)(const Kernel&), cudaFuncAttribute /*attribute*/,
                                 int bytes) {
  return shim::allow_shared_bytes(reinterpret_cast<shim::Entry>(entry), bytes);
}

// Kernel::kThreads is what launch.cuh gives to __launch_bounds__.
template <class Kernel>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*entry)(const Kernel&),
                               const Kernel& kernel) {
  return shim::launch(*config, reinterpret_cast<shim::Entry>(entry), Kernel::kThreads, &kernel,
                      sizeof kernel, typeid(Kernel));
}

template <class T>
cudaError_t cudaGetSymbolAddress(void** address, const T& symbol) {
  return shim::symbol_address(address, &symbol, sizeof symbol);
}
// NOLINTEND(readability-identifier-naming)
