// The built-in thread pool. It starts on first use, and again in the child after a fork.
#pragma once

#include <cstdint>

namespace strida::cpu {

// Makes sure of the threads for this many workers, as far as the system grants threads.
// It returns once they run.
void start_pool(int32_t workers);

// As strida_executor::run. The caller takes part, and runs every worker that no thread has claimed,
// so it never waits for a sleeping thread. While another call has the threads, it runs all its
// workers.
void run_on_pool(int32_t workers, void (*task)(void* argument, int32_t worker), void* argument);

}  // namespace strida::cpu
