// The CUDA back end under the conformance suite, on a GPU or in the shim.
//
// The linker routes the tests' calls through this file. In the first configuration each call is
// queued directly, with small capacities. In the second it is captured in a graph and then
// replayed, which fails if it waits, copies from host memory or uses another stream.
#include "conformance/backend.hpp"

#include <cuda_runtime.h>
#include <gtest/gtest.h>

#include <atomic>
#include <cstdlib>
#include <mutex>
#include <new>

#include "core/host_device.hpp"
#include "cuda/runtime/queue.hpp"

namespace conformance::backend {
namespace {

using strida::cuda::check;

constexpr size_t kAllocationAlignment = 256;

std::mutex stream_mutex;  // nothing else may use the stream while a call is captured on it
std::atomic<uint64_t> allocations = 0;
bool captures = false;

cudaStream_t test_stream() {
  static cudaStream_t stream = [] {
    cudaStream_t created = nullptr;
    check(cudaStreamCreateWithFlags(&created, cudaStreamNonBlocking), "cudaStreamCreate");
    return created;
  }();
  return stream;
}

void copy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind) {
  const std::lock_guard lock(stream_mutex);
  check(cudaMemcpyAsync(to, from, bytes, kind, test_stream()), "cudaMemcpyAsync");
  check(cudaStreamSynchronize(test_stream()), "cudaStreamSynchronize");
}

template <class Call>
strida_status run(const strida_context* context, Call call) {
  if (context == nullptr || context->stream != test_stream()) return call();
  const std::lock_guard lock(stream_mutex);
  if (!captures) return call();
  check(cudaStreamBeginCapture(test_stream(), cudaStreamCaptureModeThreadLocal), "begin capture");
  const strida_status status = call();
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  check(cudaStreamEndCapture(test_stream(), &graph), "cudaStreamEndCapture");
  check(cudaGraphInstantiate(&executable, graph), "cudaGraphInstantiate");
  check(cudaGraphLaunch(executable, test_stream()), "cudaGraphLaunch");
  check(cudaGraphExecDestroy(executable), "cudaGraphExecDestroy");
  check(cudaGraphDestroy(graph), "cudaGraphDestroy");
  return status;
}

int64_t setting(const char* variable, int64_t otherwise) {
  const char* text = std::getenv(variable);
  return text != nullptr ? std::stoll(text) : otherwise;
}

#ifdef STRIDA_CUDA_SHIM
constexpr int64_t kMostElements = int64_t{1} << 22;

// Makes each test independent of those before it: of their faults, and in its schedules.
class FreshStart : public testing::EmptyTestEventListener {
  void OnTestStart(const testing::TestInfo& /*test*/) override {
    shim::recover();
    shim::seed_schedule(GTEST_FLAG_GET(shuffle) ? testing::UnitTest::GetInstance()->random_seed()
                                                : 1);
  }
};
const bool kListens = (testing::UnitTest::GetInstance()->listeners().Append(new FreshStart), true);
#else
constexpr int64_t kMostElements = INT64_MAX;
#endif

}  // namespace

const Traits& traits() {
  static const Traits kTraits{
      .device = {STRIDA_CUDA, 0},
      .defers_bad_index = true,
      .percent_of_cases = static_cast<int>(setting("STRIDA_TEST_PERCENT", 100)),
      .max_elements = setting("STRIDA_TEST_ELEMENTS", kMostElements),
      .configurations = 2};
  return kTraits;
}

std::string configure(int configuration) {
  captures = configuration == 1;
  strida::cuda::use_small_capacities = !captures;
  return captures ? "normal capacities, in a graph" : "small capacities";
}

strida_context context() {
  strida_context context = {sizeof context};
  context.stream = test_stream();
  return context;
}

// The shim and compute-sanitizer both know an allocation's exact size.
void* allocate(size_t bytes, Edge edge) {
  const size_t lead = edge == Edge::kEnd ? -bytes % kAllocationAlignment : 0;
  void* memory = nullptr;
  const cudaError_t status = cudaMalloc(&memory, lead + bytes);
  if (status == cudaErrorMemoryAllocation) throw std::bad_alloc();
  check(status, "cudaMalloc");
  return static_cast<char*>(memory) + lead;
}

void release(void* memory, size_t /*bytes*/) {
  const std::lock_guard lock(stream_mutex);
  const size_t lead = reinterpret_cast<uintptr_t>(memory) % kAllocationAlignment;
  const cudaError_t status = cudaFree(static_cast<char*>(memory) - lead);
  EXPECT_EQ(status, cudaSuccess) << cudaGetErrorString(status);
}

void upload(void* device, const void* host, size_t bytes) {
  copy(device, host, bytes, cudaMemcpyHostToDevice);
}

void download(void* host, const void* device, size_t bytes) {
  copy(host, device, bytes, cudaMemcpyDeviceToHost);
}

uint64_t allocation_count() { return allocations; }

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): the linker's names.
#define UNPARENTHESIZE(...) __VA_ARGS__
#define WRAP(name, parameters, arguments)                                                          \
  extern "C" decltype(name) __real_##name;                                                         \
  extern "C" decltype(name) __wrap_##name; /* A signature that differs fails to compile. */        \
  extern "C" strida_status __wrap_##name(UNPARENTHESIZE parameters, const strida_context* where) { \
    return run(where, [&] { return __real_##name(UNPARENTHESIZE arguments, where); });             \
  }

using View = const strida_tensor*;
using Index = const strida_mesh_index*;
WRAP(strida_reduce,
     (strida_reduction op, View x, const int32_t* axes, int32_t n, View out,
      const strida_reduce_options* options),
     (op, x, axes, n, out, options))
WRAP(strida_topk,
     (View x, int64_t k, int32_t axis, View values, View indices,
      const strida_topk_options* options),
     (x, k, axis, values, indices, options))
WRAP(strida_kth_value,
     (View x, int64_t k, int32_t axis, View out, const strida_kth_value_options* options),
     (x, k, axis, out, options))
WRAP(strida_moments,
     (View x, const int32_t* axes, int32_t n, View count, View mean, View var,
      const strida_reduce_options* options),
     (x, axes, n, count, mean, var, options))
WRAP(strida_comoments,
     (View x, View y, const int32_t* axes, int32_t n, View count, View mean_x, View mean_y,
      View var_x, View var_y, View cov, const strida_reduce_options* options),
     (x, y, axes, n, count, mean_x, mean_y, var_x, var_y, cov, options))
WRAP(strida_cov,
     (View x, View y, const int32_t* axes, int32_t n, View out,
      const strida_reduce_options* options),
     (x, y, axes, n, out, options))
WRAP(strida_corr,
     (View x, View y, const int32_t* axes, int32_t n, View out,
      const strida_reduce_options* options),
     (x, y, axes, n, out, options))
WRAP(strida_group_reduce,
     (strida_reduction op, View x, View labels, int64_t size, int32_t axis, View out,
      const strida_group_reduce_options* options),
     (op, x, labels, size, axis, out, options))
WRAP(strida_moving,
     (strida_reduction op, View x, int64_t window, int32_t axis, View out,
      const strida_moving_options* options),
     (op, x, window, axis, out, options))
WRAP(strida_moving_quantile,
     (View x, int64_t window, double q, int32_t axis, View out,
      const strida_moving_quantile_options* options),
     (x, window, q, axis, out, options))
WRAP(strida_topk_update, (View values, View ids, View x, const strida_topk_update_options* options),
     (values, ids, x, options))
WRAP(strida_quantile,
     (View x, const double* q, int64_t q_count, const int32_t* axes, int32_t n, View out,
      const strida_quantile_options* options),
     (x, q, q_count, axes, n, out, options))
WRAP(strida_group_quantile,
     (View x, View labels, int64_t size, const double* q, int64_t q_count, int32_t axis, View out,
      const strida_group_quantile_options* options),
     (x, labels, size, q, q_count, axis, out, options))
WRAP(strida_log_probs, (View logits, View ids, View out, const strida_log_probs_options* options),
     (logits, ids, out, options))
WRAP(strida_log_probs_gradient,
     (View logits, View ids, View upstream, View out, const strida_log_probs_options* options),
     (logits, ids, upstream, out, options))
WRAP(strida_token_scores,
     (View logits, View ids, View log_probs, View entropy, View logsumexp, View rank,
      const strida_log_probs_options* options),
     (logits, ids, log_probs, entropy, logsumexp, rank, options))
WRAP(strida_token_scores_gradient,
     (View logits, View ids, View log_probs, View entropy, View logsumexp, View out,
      const strida_log_probs_options* options),
     (logits, ids, log_probs, entropy, logsumexp, out, options))
WRAP(strida_penalize, (View logits, View out, const strida_penalize_options* options),
     (logits, out, options))
WRAP(strida_kept_tokens, (View logits, View out, const strida_kept_tokens_options* options),
     (logits, out, options))
WRAP(strida_sample, (View logits, View ids, View log_probs, const strida_sample_options* options),
     (logits, ids, log_probs, options))
WRAP(strida_mesh_take,
     (View x, Index index, size_t n, View out, const strida_mesh_options* options),
     (x, index, n, out, options))
WRAP(strida_mesh_set,
     (View x, Index index, size_t n, View from, const strida_mesh_options* options),
     (x, index, n, from, options))
WRAP(strida_mesh_add,
     (View x, Index index, size_t n, View from, const strida_mesh_options* options),
     (x, index, n, from, options))
WRAP(strida_check_non_finite,
     (View list, size_t n, View out, const strida_check_non_finite_options* options),
     (list, n, out, options))
WRAP(strida_global_norm, (View list, size_t n, View out), (list, n, out))
WRAP(strida_flatten, (View list, size_t n, View out, const strida_flatten_options* options),
     (list, n, out, options))
WRAP(strida_unflatten, (View flat, View list, size_t n, const strida_flatten_options* options),
     (flat, list, n, options))

extern "C" decltype(strida_synchronize) __real_strida_synchronize;
extern "C" strida_status __wrap_strida_synchronize(const strida_device* device,
                                                   const strida_context* context) {
  const std::lock_guard lock(stream_mutex);
  return __real_strida_synchronize(device, context);
}

extern "C" cudaError_t __real_cudaMallocAsync(void** address, size_t size, cudaStream_t stream);
extern "C" cudaError_t __wrap_cudaMallocAsync(void** address, size_t size, cudaStream_t stream) {
  ++allocations;
  return __real_cudaMallocAsync(address, size, stream);
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

}  // namespace conformance::backend
