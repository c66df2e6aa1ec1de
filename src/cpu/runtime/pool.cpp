#include "cpu/runtime/pool.hpp"

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <new>
#include <thread>

#include "cpu/runtime/tuning.hpp"
#include "platform/processor.hpp"
#include "platform/system.hpp"

namespace strida::cpu {
namespace {

constexpr std::chrono::microseconds kSpinTime{tuning::threads::kSpinMicroseconds};

// Returns whether `ready` came true within kSpinTime.
template <class Ready>
bool spin_until(Ready ready) {
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  while (!ready()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    platform::relax();
  }
  return true;
}

class Pool;
Pool& pool();

class Pool {
 public:
  void start(int32_t workers) {
    if (threads_ >= workers - 1) return;
    const std::lock_guard lock(mutex_);
    while (threads_ < workers - 1 && platform::start_thread([] { pool().work(); })) ++threads_;
    // A thread's start-up may allocate, as under a sanitizer, and that must not fall in a later
    // call.
    while (running_ < threads_) std::this_thread::yield();
  }

  void run(int32_t workers, void (*task)(void*, int32_t), void* argument) {
    if (taken_.exchange(true, std::memory_order_acquire)) {
      for (int32_t worker = 0; worker < workers; ++worker) task(argument, worker);
      return;
    }
    start(workers);
    task_ = task;
    argument_ = argument;
    unfinished_ = workers - 1;
    unclaimed_ = workers - 1;
    if (sleepers_ > 0) {
      wakers_processor_ = platform::current_processor();
      // Taking the lock once ensures that a thread on its way to sleep has arrived.
      { const std::lock_guard lock(mutex_); }
      for (int32_t worker = 1; worker < workers; ++worker) has_work_.notify_one();
    }
    task(argument, 0);
    run_unclaimed_workers();
    const auto finished = [this] { return unfinished_ == 0; };
    if (!spin_until(finished)) {
      while (!finished()) std::this_thread::yield();
    }
    taken_.store(false, std::memory_order_release);
  }

 private:
  // A claimed worker keeps the job alive, so task_ and argument_ are safe to read after the claim.
  void run_unclaimed_workers() {
    for (int32_t worker = unclaimed_; worker > 0;) {
      if (!unclaimed_.compare_exchange_weak(worker, worker - 1)) continue;
      task_(argument_, worker);
      --unfinished_;
      worker = unclaimed_;
    }
  }

  void work() {
    ++running_;
    const auto has_work = [this] { return unclaimed_ > 0; };
    for (;;) {
      run_unclaimed_workers();
      if (spin_until(has_work)) continue;
      std::unique_lock lock(mutex_);
      ++sleepers_;
      // A thread that wakes too late for its job spins again, and so is in time for the next.
      if (!has_work()) has_work_.wait(lock);
      --sleepers_;
      lock.unlock();
      platform::leave_processor(wakers_processor_);
    }
  }

  std::atomic<bool> taken_{false};
  std::atomic<int32_t> threads_{0};
  std::atomic<int32_t> running_{0};
  std::atomic<int32_t> sleepers_{0};
  std::atomic<int> wakers_processor_{-1};
  std::mutex mutex_;
  std::condition_variable has_work_;
  alignas(64) std::atomic<int32_t> unclaimed_{0};
  std::atomic<int32_t> unfinished_{0};
  void (*task_)(void*, int32_t) = nullptr;
  void* argument_ = nullptr;
};

// Never destroyed, since its threads outlive static destructors. A forked child has no threads and
// may have inherited a held lock, so it builds a new pool in the same place.
Pool& pool() {
  alignas(Pool) static std::byte storage[sizeof(Pool)];
  static Pool* const instance = [] {
    platform::call_after_fork([] { new (storage) Pool; });
    return new (storage) Pool;
  }();
  return *std::launder(instance);
}

// Built at load time, so that no fork can interrupt it. This starts no thread.
[[maybe_unused]] const Pool& built_at_load = pool();

}  // namespace

void start_pool(int32_t workers) { pool().start(workers); }

void run_on_pool(int32_t workers, void (*task)(void*, int32_t), void* argument) {
  pool().run(workers, task, argument);
}

}  // namespace strida::cpu
