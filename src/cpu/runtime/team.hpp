// The threads and the scratch memory of one call.
#pragma once

#include <algorithm>
#include <cstdlib>
#include <memory>

#include "cpu/runtime/tuning.hpp"
#include "ops/call.hpp"

namespace strida::cpu {

inline constexpr int64_t kCacheLine = 64;

// Kernels may load and store this far past the end of a scratch buffer.
inline constexpr int64_t kSlack = 128;

// A worker is one thread's share of a call. The C API's executor calls it a lane.
class Team {
 public:
  // `work` is the job's size, as the bytes that a plain read would cover in the same time.
  Team(Call& call, double work);

  int workers() const { return workers_; }

  // For operators alone, once: see Workspace::reserve. An engine has slice(Arena&), for the memory
  // that its workers share, and slice_worker(Arena&), for the block that each has to itself. The
  // engines run one after another, so each may use all of a worker's block.
  template <class... Engines>
  [[nodiscard]] bool reserve(Engines&... engines) {
    const auto worker_bytes = [](const auto& engine) {
      Arena sizing;
      engine.slice_worker(sizing);
      return static_cast<int64_t>(sizing.used());
    };
    worker_bytes_ = std::max({worker_bytes(engines)...});
    return call_.workspace.reserve(*this, [&](Arena& arena) {
      (engines.slice(arena), ...);
      worker_blocks_ = arena.take(worker_bytes_, workers_);
    });
  }

  Arena worker_arena(int worker) const { return Arena(worker_blocks_ + worker * worker_bytes_); }

  // Calls body(task, worker) for each task in [0, tasks). A worker works through its own stretch of
  // tasks in order, which keeps prefetchers and caches useful, and then helps the others. Must not
  // throw.
  template <class Body>
  void for_each(int64_t tasks, const Body& body) const {
    if (workers_ == 1 || tasks <= 1) {
      for (int64_t task = 0; task < tasks; ++task) body(task, 0);
      return;
    }
    share(tasks, &body, [](const void* erased, int64_t task, int worker) {
      (*static_cast<const Body*>(erased))(task, worker);
    });
  }

  // Calls body(begin, end, worker) on stretches that cover [0, count): enough to balance the
  // workers.
  template <class Body>
  void for_ranges(int64_t count, const Body& body) const {
    const int64_t step = ceil_div(count, balanced_tasks());
    for_each(count == 0 ? 0 : ceil_div(count, step), [&](int64_t task, int worker) {
      body(task * step, task * step + std::min(step, count - task * step), worker);
    });
  }

  // How many tasks to cut the job into, so that no worker waits long for the last one.
  int64_t balanced_tasks() const { return balanced_tasks_; }

  // For Workspace::reserve.
  void* allocate(size_t bytes);

 private:
  struct Free {
    void operator()(void* block) const { std::free(block); }
  };

  void share(int64_t tasks, const void* body, void (*call_body)(const void*, int64_t, int)) const;

  Call& call_;
  int workers_;
  int64_t balanced_tasks_;
  int64_t worker_bytes_ = 0;
  std::byte* worker_blocks_ = nullptr;
  std::unique_ptr<void, Free> own_memory_;
  std::byte small_memory_[tuning::threads::kStackScratchBytes];
};

}  // namespace strida::cpu
