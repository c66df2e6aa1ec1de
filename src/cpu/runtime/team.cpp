#include "cpu/runtime/team.hpp"

#include <algorithm>
#include <atomic>

#include "core/float_mode.hpp"
#include "cpu/runtime/isa.hpp"
#include "cpu/runtime/pool.hpp"
#include "cpu/runtime/streaming.hpp"
#include "cpu/runtime/thread_count.hpp"
#include "platform/system.hpp"

namespace strida::cpu {
namespace {

using namespace tuning::threads;

struct SharedTasks {
  struct alignas(kCacheLine) Stretch {
    int64_t next;
    int64_t end;
  };

  static void run_worker(void* self, int32_t worker) {
    SharedTasks& shared = *static_cast<SharedTasks*>(self);
    const StandardFloatMode float_mode;
    for (int turn = 0; turn < shared.workers; ++turn) {
      Stretch& stretch = shared.stretches[(worker + turn) % shared.workers];
      const std::atomic_ref next(stretch.next);
      while (next.load(std::memory_order_relaxed) < stretch.end) {
        const int64_t task = next.fetch_add(1, std::memory_order_relaxed);
        if (task < stretch.end) shared.call_body(shared.body, task, worker);
      }
    }
  }

  const void* body;
  void (*call_body)(const void*, int64_t, int);
  int workers;
  Stretch stretches[STRIDA_MAX_THREADS];
};

}  // namespace

Team::Team(Call& call, double work) : call_(call) {
  // A bad environment variable must fail here, not in a worker.
  isa();
  prefetch_policy();
  const int most = call.executor != nullptr ? std::min(call.executor->max_lanes, STRIDA_MAX_THREADS)
                                            : thread_count();
  workers_ = static_cast<int>(std::clamp<double>(work / kLeastWorkPerWorker, 1, most));
  const auto per_worker = static_cast<int64_t>(
      std::clamp<double>(work / kLeastWorkPerTask / workers_, 1, kMostTasksPerWorker));
  balanced_tasks_ = workers_ == 1 ? 1 : workers_ * per_worker;
  // A query starts the threads, so that the run after it has nothing left to allocate.
  if (workers_ > 1 && call.executor == nullptr) start_pool(workers_);
}

void* Team::allocate(size_t bytes) {
  if (bytes <= sizeof small_memory_) return small_memory_;
  own_memory_.reset(std::malloc(bytes));
  if (own_memory_ == nullptr) {
    fail(STRIDA_ERROR_MEMORY, "workspace", "out of memory: could not allocate %zu bytes", bytes);
  }
  platform::ask_for_huge_pages(own_memory_.get(), bytes);
  return own_memory_.get();
}

void Team::share(int64_t tasks, const void* body,
                 void (*call_body)(const void*, int64_t, int)) const {
  SharedTasks shared;
  shared.body = body;
  shared.call_body = call_body;
  shared.workers = static_cast<int>(std::min<int64_t>(workers_, tasks));
  int64_t next = 0;
  for (int worker = 0; worker < shared.workers; ++worker) {
    shared.stretches[worker] = {next, next + (tasks - next) / (shared.workers - worker)};
    next = shared.stretches[worker].end;
  }
  if (call_.executor != nullptr) {
    call_.executor->run(call_.executor->state, shared.workers, &SharedTasks::run_worker, &shared);
  } else {
    run_on_pool(shared.workers, &SharedTasks::run_worker, &shared);
  }
}

}  // namespace strida::cpu
