// The tuned numbers of copies. Each names the measurement that set it, on an H200, or says
// "Reasoned".
#pragma once

#include <cstdint>

namespace strida::cuda::tuning {

inline constexpr int kCopyThreads = 256;

// The loads that a lane has in flight in a dense run, and the blocks that share an SM. With these,
// flatten of gpt2-medium reached 97% of the copy rate on an H200.
inline constexpr int kCopyRunLoads = 8;
inline constexpr int kCopyRunBlocksPerSm = 3;

// At least 128 bytes a side up to 4-byte elements. With these, a float32 transpose reached 89%.
inline constexpr int kCopyTileBytes = 16384;
inline constexpr int kCopyTileBlocksPerSm = 4;

// Reasoned: 1024 threads with two to four loads each keep at least 32 KB in flight on an SM.
inline constexpr int kCopyChannelBlocksPerSm = 4;
// Reasoned: a warp finds its place once for this many bytes of each channel. A shorter line would
// leave lanes idle.
inline constexpr int kCopyChannelLineBytes = 2048;
// Reasoned: from this size, the time that the channel kernel saves pays for a launch of its own.
inline constexpr int64_t kCopyChannelLeastBytes = int64_t{4} << 20;

}  // namespace strida::cuda::tuning
