// The CPU under the conformance suite. Every buffer lies against a page that faults.

#include "conformance/backend.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <cstring>
#include <map>
#include <vector>

#include "support/allocations.hpp"
#include "support/pages.hpp"

// Null unless AddressSanitizer is linked in.
extern "C" [[gnu::weak]] void __asan_poison_memory_region(const volatile void*, size_t);
extern "C" [[gnu::weak]] void __asan_unpoison_memory_region(const volatile void*, size_t);

namespace conformance::backend {
namespace {

void run_in_reverse(void* /*state*/, int32_t lanes, void (*task)(void*, int32_t), void* argument) {
  while (lanes-- > 0) task(argument, lanes);
}

constexpr strida_executor kReverseExecutor{sizeof(strida_executor), run_in_reverse, nullptr, 5};
// 0 stands for the executor above.
constexpr std::array kThreadCounts{1, 0, 7, 2};
const strida_executor* executor = nullptr;

// The pool starts its threads, and so allocates, in the first call that needs them.
void start_the_pool() {
  static float sum = 0;
  static const std::array<int64_t, 2> shape{256, 16384};
  static const std::vector<float> row(shape[1]);
  static const std::array<int64_t, 2> strides{0, 1};
  const strida_tensor x{const_cast<float*>(row.data()), traits().device, 2,
                        {STRIDA_FLOAT, 32, 1},          shape.data(),    strides.data()};
  const strida_tensor out{&sum, x.device, 0, x.dtype};
  strida_reduce(STRIDA_SUM, &x, nullptr, STRIDA_ALL_AXES, &out, nullptr, nullptr);
}

// Mappings are kept by size and used again, since making one costs more than a small case.
constexpr size_t kLargestKept = size_t{1} << 26;
std::map<size_t, std::vector<char*>> spare_mappings;
std::map<void*, char*> mapping_of_buffer;

using support::page_size;

size_t room_for(size_t bytes) {
  const size_t pages = (bytes + page_size() - 1) / page_size();
  return (bytes <= kLargestKept ? std::bit_ceil(pages) : pages) * page_size();
}

}  // namespace

const Traits& traits() {
  static const char* const percent = std::getenv("STRIDA_TEST_PERCENT");
  static const Traits traits{.device = {STRIDA_CPU, 0},
                             .defers_bad_index = false,
                             .percent_of_cases = percent != nullptr ? std::stoi(percent) : 100,
                             .max_elements = INT64_MAX,
                             .configurations = kThreadCounts.size()};
  return traits;
}

std::string configure(int configuration) {
  const int threads = kThreadCounts.at(configuration);
  executor = threads == 0 ? &kReverseExecutor : nullptr;
  if (threads == 0) return "a serial executor that runs 5 lanes in reverse";
  strida_set_num_threads(threads);
  static int started = 1;
  if (threads > started) start_the_pool();
  started = std::max(started, threads);
  return std::to_string(threads) + " threads";
}

strida_context context() { return {.struct_size = sizeof(strida_context), .executor = executor}; }

void* allocate(size_t bytes, Edge edge) {
  const size_t room = room_for(bytes);
  std::vector<char*>& spare = spare_mappings[room];
  if (spare.empty()) spare.push_back(support::map_between_guards(room));
  char* const buffer = spare.back() + (edge == Edge::kEnd ? room - bytes : 0);
  if (__asan_poison_memory_region != nullptr && bytes <= kLargestKept) {
    __asan_poison_memory_region(spare.back(), room);
    __asan_unpoison_memory_region(buffer, bytes);
  }
  mapping_of_buffer[buffer] = spare.back();
  spare.pop_back();
  return buffer;
}

void release(void* memory, size_t bytes) {
  char* const mapping = mapping_of_buffer.extract(memory).mapped();
  if (bytes <= kLargestKept) {
    spare_mappings[room_for(bytes)].push_back(mapping);
  } else {
    support::unmap(mapping, room_for(bytes));
  }
}

void upload(void* device, const void* host, size_t bytes) { std::memcpy(device, host, bytes); }
void download(void* host, const void* device, size_t bytes) { std::memcpy(host, device, bytes); }

uint64_t allocation_count() { return support::allocation_count(); }

}  // namespace conformance::backend
