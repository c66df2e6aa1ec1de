// The tuned numbers that all the CPU's engines share. Each engine has a file like this for its own.
// In parentheses stands the benchmark case that set a number. "Reasoned" marks one that was
// estimated instead. No result depends on any of them.
#pragma once

#include <cstdint>

namespace strida::cpu::tuning {

// ---- Threads ------------------------------------------------------------------------------------
//
// "Work" is a job's size, as the bytes that a plain read would cover in the same time.
namespace threads {

// Less than this is done before a second thread has begun (the sweep of sum over lengths).
inline constexpr double kLeastWorkPerWorker = 192 << 10;

// Smaller tasks move a cached tensor from core to core (row sums of 0.5 to 4 MB).
inline constexpr double kLeastWorkPerTask = 512 << 10;

// Reasoned: the last task then delays a call by about 3%.
inline constexpr int kMostTasksPerWorker = 32;

// An idle thread spins for long enough to span the gap between calls from a Python loop. That is
// short beside the work of another library's threads (the alternating loop).
inline constexpr int kSpinMicroseconds = 50;

// The work of starting on one tensor of a list (2000 tensors of 16 to 768 elements).
inline constexpr int64_t kWorkPerTensor = 1024;

// Reasoned: scratch memory up to this size comes from the stack, which spares a small call malloc.
inline constexpr int64_t kStackScratchBytes = 12 << 10;

}  // namespace threads

// ---- Memory -------------------------------------------------------------------------------------
namespace memory {

// How far ahead of a stream to prefetch (sums of 256 MB, with distances from 512 to 8192).
inline constexpr int64_t kStreamLead = 4096;

// The same for each of up to eight streams that are read side by side (column sums and argmax).
inline constexpr int64_t kSideBySideLead = 1024;

// An input larger than this comes mostly from memory (row sums of 24 to 256 MB, on a processor with
// a level-3 cache of 32 MiB).
inline constexpr int64_t kCachedBytes = 36 << 20;

// A result this large would not stay in the cache, so it is written past it (flatten of 4 to 256
// MB; mesh_take 50257x768 with 768 to 16384 rows).
inline constexpr int64_t kLeastStreamedBytes = 16 << 20;

}  // namespace memory

}  // namespace strida::cpu::tuning
