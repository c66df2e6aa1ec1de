// The instruments of strida.bench: the memory limit, and a call's scratch memory.
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <atomic>
#include <chrono>
#include <cstring>
#include <thread>

#include "call.hpp"
#include "operators.hpp"

// The passes use the widest vectors that the processor has, whatever STRIDA_CPU_ISA says.
#if defined(__x86_64__)
#define STRIDA_WIDEST_VECTORS __attribute__((target_clones("avx512f", "avx2", "default")))
#else
#define STRIDA_WIDEST_VECTORS
#endif

namespace strida::python {
namespace {

// A pass goes over `count` words. Which variant is fastest depends on the machine and the size:
// several streams at once keep more loads in flight, and memcpy may bypass the cache.
using Pass = void (*)(uint64_t* source, uint64_t* target, size_t count);

STRIDA_WIDEST_VECTORS void read_one_stream(uint64_t* source, uint64_t* target, size_t count) {
  uint64_t seen = 0;
#pragma GCC unroll 4
  for (size_t i = 0; i < count; ++i) seen |= source[i];
  *target = seen;
}

STRIDA_WIDEST_VECTORS void read_four_streams(uint64_t* source, uint64_t* target, size_t count) {
  const size_t step = count / 4;
  uint64_t seen = 0;
  for (size_t i = 0; i < step; ++i) {
    seen |= source[i] | source[i + step] | source[i + 2 * step] | source[i + 3 * step];
  }
  *target = seen;
}

STRIDA_WIDEST_VECTORS void update_one_stream(uint64_t* source, uint64_t* /*target*/, size_t count) {
  for (size_t i = 0; i < count; ++i) ++source[i];
}

STRIDA_WIDEST_VECTORS void update_two_streams(uint64_t* source, uint64_t* /*target*/,
                                              size_t count) {
  for (size_t i = 0; i < count / 2; ++i) {
    ++source[i];
    ++source[i + count / 2];
  }
}

// The addition keeps the compiler from calling memcpy.
STRIDA_WIDEST_VECTORS void copy_by_loop(uint64_t* source, uint64_t* target, size_t count) {
  for (size_t i = 0; i < count; ++i) target[i] = source[i] + 1;
}

void copy_by_memcpy(uint64_t* source, uint64_t* target, size_t count) {
  std::memcpy(target, source, count * sizeof *source);
}

Pass find_pass(std::string_view kind, size_t variant) {
  if (kind == "read") return std::array{read_one_stream, read_four_streams}.at(variant);
  if (kind == "update") return std::array{update_one_stream, update_two_streams}.at(variant);
  return std::array{copy_by_loop, copy_by_memcpy}.at(variant);
}

// The seconds of each repeat. The threads are already running and spinning when the clock starts,
// so the limit holds no cost of waking them. Both addresses are aligned to 64 bytes.
std::vector<double> time_memory_pass(std::string_view kind, size_t variant, uintptr_t source,
                                     uintptr_t target, size_t size, size_t threads,
                                     size_t repeats) {
  constexpr size_t kGrainWords = 32;            // four streams of whole cache lines
  constexpr size_t kSpinsBeforeYield = 100000;  // in case the threads outnumber the cores
  const Pass pass = find_pass(kind, variant);
  const size_t words = size / sizeof(uint64_t) / threads / kGrainWords * kGrainWords;
  std::atomic<size_t> arrivals = 0;
  std::vector<double> seconds(repeats);
  const auto work = [&](size_t thread) {
    const auto meet = [&](size_t meeting) {
      ++arrivals;
      for (size_t spins = 0; arrivals < meeting * threads; ++spins) {
        if (spins > kSpinsBeforeYield) std::this_thread::yield();
      }
      return std::chrono::steady_clock::now();
    };
    auto start = meet(1);
    for (size_t repeat = 0; repeat < repeats; ++repeat) {
      pass(std::bit_cast<uint64_t*>(source) + thread * words,
           std::bit_cast<uint64_t*>(target) + thread * words, words);
      const auto end = meet(repeat + 2);
      if (thread == 0) seconds[repeat] = std::chrono::duration<double>(end - start).count();
      start = end;
    }
  };
  {
    const nb::gil_scoped_release unlocked;
    std::vector<std::jthread> workers;
    for (size_t thread = 1; thread < threads; ++thread) workers.emplace_back(work, thread);
    work(0);
  }
  return seconds;
}

}  // namespace

void add_measurement(nb::module_& module) { module.def("time_memory_pass", time_memory_pass); }

}  // namespace strida::python
