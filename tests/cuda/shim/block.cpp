#include "shim/block.hpp"

#include <algorithm>
#include <array>
#include <boost/context/detail/fcontext.hpp>
#include <cfenv>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <numeric>
#include <utility>
#include <vector>

#include "shim/builtins.hpp"
#include "shim/memory.hpp"
#include "shim/races.hpp"

dim3 gridDim;   // NOLINT(readability-identifier-naming): CUDA's name.
dim3 blockDim;  // NOLINT(readability-identifier-naming): likewise.

namespace shim {
namespace {

// Boost's bare context switch: a faulty grid is abandoned, so no stack needs unwinding.
using boost::context::detail::fcontext_t;
using boost::context::detail::jump_fcontext;
using boost::context::detail::make_fcontext;
using boost::context::detail::transfer_t;

// What a frame pointer points to, on x86-64 and on AArch64.
struct Frame {
  const Frame* caller;
  uintptr_t return_address;
};

struct Thread {
  fcontext_t context;  // null until the thread first waits
  const void* first_frame;
  WarpOp op;
  uint32_t mask;
  int argument;
  uint64_t value;  // what it brings to a meeting
  uint64_t result;
};

struct Block {
  const Grid* grid = nullptr;
  unsigned index = 0;
  int running = 0;
  std::array<Thread, kMaxThreads> threads;
  std::array<int, kMaxThreads> ready;  // a stack, so a warp runs as far ahead as barriers let it
  int ready_count = 0;
  unsigned finished = 0;
  std::array<uint32_t, kMaxThreads / kWarpSize> lanes_waiting;
  unsigned at_barrier = 0;
  uint64_t barrier = 0;
  int flags_at_barrier = 0;
  int barrier_result = 0;
  int stacks_used = 0;
  fcontext_t launcher = nullptr;
  std::string error;
};

Block block;
uint64_t random_state = 1;

uint32_t random_below(uint32_t bound) {
  random_state = random_state * 6364136223846793005U + 1442695040888963407U;
  return ((random_state >> 32) * bound) >> 32;
}

// Calls visit(i) for each i below count: from a random start, in random steps coprime to count.
template <class Visit>
void in_random_order(uint32_t count, Visit visit) {
  uint64_t step = 1 + random_below(count);
  while (std::gcd(step, count) != 1) ++step;
  uint64_t i = random_below(count);
  for (uint32_t done = 0; done < count && block.error.empty(); ++done, i = (i + step) % count) {
    visit(static_cast<int>(i));
  }
}

void wake_lanes(int warp, uint32_t mask) {
  const int scramble = static_cast<int>(random_below(kWarpSize));
  for (int i = 0; i < kWarpSize; ++i) {
    const int lane = i ^ scramble;
    if ((mask >> lane & 1) != 0) block.ready[block.ready_count++] = warp * kWarpSize + lane;
  }
}

void wake_all() {
  in_random_order(block.grid->threads / kWarpSize, [](int warp) { wake_lanes(warp, ~0U); });
}

void run_threads(transfer_t from);

// Leaves this context, saved in `*self`, for `next`.
void switch_to(fcontext_t next, fcontext_t* self) {
  const transfer_t from = jump_fcontext(next, static_cast<void*>(self));
  *static_cast<fcontext_t*>(from.data) = from.fctx;
}

Thread& take_ready() {
  block.running = block.ready[--block.ready_count];
  races::set_running(block.running);
  return block.threads[block.running];
}

void switch_to_ready(fcontext_t* self) {
  if (block.ready_count == 0) return switch_to(block.launcher, self);
  Thread& next = take_ready();
  if (&next.context == self) return;
  if (next.context != nullptr) return switch_to(next.context, self);
  char* stack = private_memory.stacks[block.stacks_used++];
  switch_to(make_fcontext(stack + kStackBytes, kStackBytes, run_threads), self);
}

// A fibre's life. Threads that never wait all share one.
void run_threads(transfer_t from) {
  *static_cast<fcontext_t*>(from.data) = from.fctx;
  while (true) {
    block.threads[block.running].first_frame = __builtin_frame_address(0);
    block.grid->thread(private_memory.argument);
    ++block.finished;
    if (block.ready_count == 0) break;
    if (block.threads[block.ready[block.ready_count - 1]].context != nullptr) break;
    take_ready();
  }
  fcontext_t ended = nullptr;
  switch_to_ready(&ended);
}

void run_block(int index) {
  block.index = index;
  block.finished = block.at_barrier = 0;
  block.ready_count = block.flags_at_barrier = block.stacks_used = 0;
  block.lanes_waiting.fill(0);
  for (unsigned i = 0; i < block.grid->threads; ++i) block.threads[i].context = nullptr;
  poison_shared_memory();
  races::begin_block();
  wake_all();
  switch_to_ready(&block.launcher);
  if (block.error.empty() && block.finished != block.grid->threads) {
    block.error = block.at_barrier != 0
                      ? "deadlock: some threads of the block never reach a barrier"
                      : "deadlock: a lane in a warp operation's mask never reaches it";
  }
}

// A hash of the calls that led to the frame. nvcc inlines them all, so each chain of calls ends in
// a barrier of its own.
uint64_t hash_of_calls(const Frame* frame) {
  uint64_t hash = 0;
  for (; frame != block.threads[block.running].first_frame; frame = frame->caller) {
    hash = (hash ^ frame->return_address) * 0x9e3779b97f4a7c15;
  }
  return hash;
}

uint64_t fold_lanes(WarpOp op, uint32_t mask, const Thread* lanes) {
  uint32_t total = op == WarpOp::kMin ? UINT32_MAX : 0;
  for (int lane = 0; lane < kWarpSize; ++lane) {
    if ((mask >> lane & 1) == 0) continue;
    const auto value = static_cast<uint32_t>(lanes[lane].value);
    if (op == WarpOp::kBallot) total |= value << lane;
    if (op == WarpOp::kAdd) total += value;
    if (op == WarpOp::kMin) total = std::min(total, value);
  }
  return total;
}

uint64_t shuffled_value(WarpOp op, uint32_t mask, const Thread* lanes, int lane) {
  const int argument = lanes[lane].argument & (kWarpSize - 1);  // as the instruction does
  int source = argument;
  if (op == WarpOp::kShuffleXor) source = lane ^ argument;
  if (op == WarpOp::kShuffleUp) source = lane - argument;
  if (source < 0) source = lane;
  if ((mask >> source & 1) == 0) fault("a shuffle reads a lane outside its mask");
  return lanes[source].value;
}

void complete_warp_op(WarpOp op, uint32_t mask, int warp) {
  Thread* lanes = &block.threads[static_cast<size_t>(warp) * kWarpSize];
  const uint64_t folded = op >= WarpOp::kBallot ? fold_lanes(op, mask, lanes) : 0;
  for (int lane = 0; lane < kWarpSize; ++lane) {
    if ((mask >> lane & 1) == 0) continue;
    Thread& thread = lanes[lane];
    if (thread.op != op || thread.mask != mask) fault("lanes meet with unlike operations or masks");
    if (op >= WarpOp::kBallot) {
      thread.result = folded;
    } else if (op != WarpOp::kSync) {
      thread.result = shuffled_value(op, mask, lanes, lane);
    }
  }
  if (op == WarpOp::kSync) races::sync_warp(warp);
  block.lanes_waiting[warp] &= ~mask;
  wake_lanes(warp, mask);
}

}  // namespace

std::string run_grid(const Grid& grid) {
  std::fenv_t host_environment;
  std::fegetenv(&host_environment);
  std::fesetenv(FE_DFL_ENV);  // a GPU does not share the host's rounding and flushing modes
  block.grid = &grid;
  gridDim = grid.blocks;
  blockDim = grid.threads;
  races::begin_grid();
  std::memcpy(private_memory.argument, grid.argument, grid.argument_bytes);
  enter_kernel(grid.shared_bytes);
  in_random_order(grid.blocks, run_block);
  leave_kernel();
  std::fesetenv(&host_environment);
  return std::exchange(block.error, {});
}

void seed_schedule(uint64_t seed) { random_state = seed; }
unsigned thread_index() { return block.running; }
unsigned block_index() { return block.index; }

void fault(const std::string& what) {
  if (!is_in_kernel()) {
    std::fprintf(stderr, "shim: in host code, %s\n", what.c_str());
    std::abort();
  }
  block.error = what + " (block " + std::to_string(block.index) + ", thread " +
                std::to_string(block.running) + ")";
  fcontext_t abandoned = nullptr;
  switch_to(block.launcher, &abandoned);
  __builtin_unreachable();
}

int meet_block(bool flag) {
  const uint64_t barrier = hash_of_calls(static_cast<const Frame*>(__builtin_frame_address(0)));
  if (std::exchange(block.barrier, barrier) != barrier && block.at_barrier != 0) {
    fault("threads of the block wait at different barriers");
  }
  block.flags_at_barrier += flag ? 1 : 0;
  if (++block.at_barrier == block.grid->threads) {
    block.barrier_result = std::exchange(block.flags_at_barrier, 0);
    block.at_barrier = 0;
    races::sync_block();
    wake_all();
  }
  switch_to_ready(&block.threads[block.running].context);
  return block.barrier_result;
}

uint64_t meet_warp(WarpOp op, uint32_t mask, uint64_t value, int argument) {
  const int warp = block.running / kWarpSize;
  const uint32_t own_bit = 1U << (block.running % kWarpSize);
  if ((mask & own_bit) == 0) fault("a lane is not in its own warp operation's mask");
  Thread& self = block.threads[block.running];
  self.op = op;
  self.mask = mask;
  self.argument = argument;
  self.value = value;
  if (((block.lanes_waiting[warp] |= own_bit) & mask) == mask) complete_warp_op(op, mask, warp);
  switch_to_ready(&self.context);
  return self.result;
}

}  // namespace shim
