// Runs a grid on the calling thread: one block at a time, with a fibre for each CUDA thread.
// Barriers and warp operations are where the fibres meet. Blocks, warps and lanes run in an order
// that changes from launch to launch.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

namespace shim {

inline constexpr int kWarpSize = 32;
inline constexpr int kMaxThreads = 1024;

struct Grid {
  unsigned blocks;
  unsigned threads;
  size_t shared_bytes;
  void (*thread)(const void* argument);
  const void* argument;
  size_t argument_bytes;
};

// Returns what the kernel did wrong, or an empty string.
std::string run_grid(const Grid& grid);

void seed_schedule(uint64_t seed);

// ---- For the running CUDA thread ----------------------------------------------------------------

[[gnu::const]] unsigned thread_index();
[[gnu::const]] unsigned block_index();

// Abandons the grid. In host code, ends the program.
[[noreturn]] void fault(const std::string& what);

// Returns the number of threads whose flag is set. All must come through the same calls.
int meet_block(bool flag);

enum class WarpOp {
  kSync,
  kShuffle,
  kShuffleXor,
  kShuffleUp,
  kBallot,  // from here on, all lanes get the same result
  kAdd,
  kMin
};
uint64_t meet_warp(WarpOp op, uint32_t mask, uint64_t value, int argument = 0);

}  // namespace shim
