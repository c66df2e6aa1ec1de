// Times strida's C ABI beside CUB, and beside a plain read and a plain copy of the same bytes. Each
// case first checks that the two libraries agree.
#include <strida/strida.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_segmented_reduce.cuh>
#include <cub/device/device_segmented_sort.cuh>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

namespace {

constexpr int kMostElements = 1 << 28;  // 1 GiB, far beyond any L2 cache
constexpr int kThreads = 256;
constexpr int kPacksPerThread = 4;

void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

void check(strida_status status) {
  if (status != STRIDA_OK) throw std::runtime_error(strida_last_error());
}

template <class T>
std::shared_ptr<T> allocate(size_t count) {
  T* data = nullptr;
  check(cudaMalloc(&data, std::max<size_t>(count, 1) * sizeof(T)));
  return {data, cudaFree};
}

// Close to normal: the sum of four uniform numbers, cut from a hash of the position.
__global__ void fill_with_noise(float* x) {
  const uint64_t index = blockIdx.x * kThreads + threadIdx.x;
  uint64_t bits = index + 1;
  for (int round = 0; round < 3; ++round) bits = (bits ^ bits >> 31) * 0x9e3779b97f4a7c15;
  float sum = 0;
  for (int part = 0; part < 4; ++part) sum += static_cast<float>(bits >> 16 * part & 0xffff);
  x[index] = sum / 32768 - 4;
}

__global__ void read_everything(const uint4* x, uint32_t* never_written) {
  uint32_t seen = 0;
  for (int i = 0; i < kPacksPerThread; ++i) {
    const uint4 pack = x[(blockIdx.x * kPacksPerThread + i) * kThreads + threadIdx.x];
    seen |= pack.x | pack.y | pack.z | pack.w;
  }
  if (seen == 0) *never_written = seen;
}

// The median over several bursts of calls.
double seconds_of(const std::function<void()>& call) {
  constexpr int kBursts = 5;
  constexpr int kCalls = 10;
  cudaEvent_t marks[kBursts + 1];
  for (cudaEvent_t& mark : marks) {
    check(cudaEventCreate(&mark));
    for (int i = 0; i < kCalls; ++i) call();
    check(cudaEventRecord(mark));
  }
  check(cudaDeviceSynchronize());
  float milliseconds[kBursts];
  for (int i = 0; i < kBursts; ++i) {
    check(cudaEventElapsedTime(&milliseconds[i], marks[i], marks[i + 1]));
  }
  for (cudaEvent_t mark : marks) check(cudaEventDestroy(mark));
  std::sort(milliseconds, milliseconds + kBursts);
  return milliseconds[kBursts / 2] / 1e3 / kCalls;
}

// The first `kept` numbers of each row.
std::vector<float> download(const float* data, int rows, int length, int kept) {
  std::vector<float> values(static_cast<size_t>(rows) * kept);
  check(cudaMemcpy2D(values.data(), kept * sizeof(float), data, length * sizeof(float),
                     kept * sizeof(float), rows, cudaMemcpyDeviceToHost));
  return values;
}

enum class Operator { kSum, kMax, kTopk };

// Along the rows of a float32 matrix.
struct Case {
  Operator op;
  int rows;
  int length;
  int k = 1;
};

const Case kCases[] = {
    {Operator::kSum, 1, kMostElements},      {Operator::kMax, 1, kMostElements},
    {Operator::kSum, 32, 4'861'952},         {Operator::kSum, 65'536, 4096},
    {Operator::kMax, 65'536, 4093},          {Operator::kSum, 4'000'000, 49},
    {Operator::kTopk, 1, 200'000'000, 1000}, {Operator::kTopk, 1024, 131'072, 512},
    {Operator::kTopk, 1024, 151'936, 50},    {Operator::kTopk, 524'288, 256, 8}};

std::function<void()> strida_call(const Case& job, float* x, float* out) {
  const int64_t shape[] = {job.rows, job.length};
  const strida_tensor input = {x, {STRIDA_CUDA, 0}, 2, {STRIDA_FLOAT, 32, 1}, shape, nullptr, 0};
  const int32_t axis = 1;
  const strida_reduction reduction = job.op == Operator::kSum ? STRIDA_SUM : STRIDA_MAX;
  strida_plan plan = {};
  plan.struct_size = sizeof plan;
  check(job.op == Operator::kTopk
            ? strida_topk_query(&input, job.k, axis, nullptr, nullptr, &plan)
            : strida_reduce_query(reduction, &input, &axis, 1, nullptr, nullptr, &plan));
  const auto workspace = allocate<char>(plan.workspace_size);
  const auto positions = allocate<int64_t>(static_cast<size_t>(job.rows) * job.k);

  return [=] {
    const strida_context context = {sizeof context,      nullptr, nullptr, workspace.get(),
                                    plan.workspace_size, nullptr};
    strida_tensor source = input;
    source.shape = shape;
    const strida_tensor values = {out, input.device, plan.ndim, plan.dtype, plan.shape, nullptr, 0};
    strida_tensor indices = values;
    indices.data = positions.get();
    indices.dtype = {STRIDA_INT, 64, 1};
    check(job.op == Operator::kTopk
              ? strida_topk(&source, job.k, axis, &values, &indices, nullptr, &context)
              : strida_reduce(reduction, &source, &axis, 1, &values, nullptr, &context));
  };
}

// CUB has no top-k, so it sorts each row's values. That gives no indices, which favours it.
std::function<void()> cub_call(const Case& job, const float* x, float* out) {
  std::vector<int> host_starts(job.rows + 1);
  for (int row = 0; row <= job.rows; ++row) host_starts[row] = row * job.length;
  const auto starts = allocate<int>(host_starts.size());
  check(cudaMemcpy(starts.get(), host_starts.data(), host_starts.size() * sizeof(int),
                   cudaMemcpyHostToDevice));

  const auto run = [=](void* scratch, size_t& bytes) {
    const int count = job.rows * job.length;
    const int* first = starts.get();
    if (job.rows == 1) {
      if (job.op == Operator::kSum) return cub::DeviceReduce::Sum(scratch, bytes, x, out, count);
      if (job.op == Operator::kMax) return cub::DeviceReduce::Max(scratch, bytes, x, out, count);
      return cub::DeviceRadixSort::SortKeysDescending(scratch, bytes, x, out, count);
    }
    if (job.op == Operator::kSum) {
      return cub::DeviceSegmentedReduce::Sum(scratch, bytes, x, out, job.rows, first, first + 1);
    }
    if (job.op == Operator::kMax) {
      return cub::DeviceSegmentedReduce::Max(scratch, bytes, x, out, job.rows, first, first + 1);
    }
    return cub::DeviceSegmentedSort::SortKeysDescending(scratch, bytes, x, out, count, job.rows,
                                                        first, first + 1);
  };
  size_t needed = 0;
  check(run(nullptr, needed));
  const auto scratch = allocate<char>(needed);
  return [=]() mutable { check(run(scratch.get(), needed)); };
}

// False if the two libraries disagree.
bool measure(const Case& job, float* x, float* out, double read_rate) {
  const char* const kNames[] = {"sum", "max", "topk"};
  const bool selects = job.op == Operator::kTopk;
  const std::string name = kNames[static_cast<int>(job.op)] + (" " + std::to_string(job.rows)) +
                           "x" + std::to_string(job.length) +
                           (selects ? " k=" + std::to_string(job.k) : "");
  const auto ours = strida_call(job, x, out);
  const auto theirs = cub_call(job, x, out);

  ours();
  const std::vector<float> actual = download(out, job.rows, job.k, job.k);
  check(cudaMemset(out, 0xff, actual.size() * sizeof(float)));
  theirs();
  const std::vector<float> expected = download(out, job.rows, selects ? job.length : 1, job.k);
  const double tolerance = job.op == Operator::kSum ? 1e-3 * std::sqrt(job.length) : 0;
  const auto agree = [=](float a, float b) { return std::abs(a - b) <= tolerance; };
  if (!std::equal(actual.begin(), actual.end(), expected.begin(), agree)) {
    std::printf("| %s | DISAGREE | | | |\n", name.c_str());
    return false;
  }

  const double our_time = seconds_of(ours);
  const double their_time = seconds_of(theirs);
  const double limit = sizeof(float) * job.rows * job.length / read_rate;
  std::printf("| %s | %.1f | %.1f | %.2f | %.0f%% |\n", name.c_str(), our_time * 1e6,
              their_time * 1e6, their_time / our_time, 100 * limit / our_time);
  return true;
}

bool run_all() {
  cudaDeviceProp device;
  check(cudaGetDeviceProperties(&device, 0));
  const auto x = allocate<float>(kMostElements);
  const auto out = allocate<float>(kMostElements);
  fill_with_noise<<<kMostElements / kThreads, kThreads>>>(x.get());
  check(cudaGetLastError());

  const size_t bytes = sizeof(float) * kMostElements;
  const double read_time = seconds_of([&] {
    read_everything<<<bytes / sizeof(uint4) / kPacksPerThread / kThreads, kThreads>>>(
        reinterpret_cast<const uint4*>(x.get()), reinterpret_cast<uint32_t*>(out.get()));
    check(cudaGetLastError());
  });
  const double copy_time = seconds_of(
      [&] { check(cudaMemcpyAsync(out.get(), x.get(), bytes, cudaMemcpyDeviceToDevice)); });
  std::printf("%s: reads %.0f GB/s; copies %.0f GB/s, counting both directions\n\n", device.name,
              bytes / read_time / 1e9, 2 * bytes / copy_time / 1e9);

  std::puts("| case | strida, us | CUB, us | CUB / strida | of read rate |\n|---|--:|--:|--:|--:|");
  bool agree = true;
  for (const Case& job : kCases) agree &= measure(job, x.get(), out.get(), bytes / read_time);
  return agree;
}

}  // namespace

int main() {
  std::setvbuf(stdout, nullptr, _IOLBF, 0);  // so that a time limit loses no line
  try {
    return run_all() ? 0 : 1;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "strida_beside_cub: %s\n", error.what());
    return 1;
  }
}
