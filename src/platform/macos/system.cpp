#include "platform/system.hpp"

#include <pthread.h>
#include <unistd.h>

namespace strida::platform {
namespace {

void* run(void* work) {
  pthread_setname_np("strida");
  reinterpret_cast<void (*)()>(work)();
  return nullptr;
}

}  // namespace

// macOS has neither affinity nor quotas.
int64_t usable_processors() { return sysconf(_SC_NPROCESSORS_ONLN); }

// The thread's code stays in place, since a library with thread-local variables is never unloaded.
bool start_thread(void (*work)()) {
  pthread_t thread{};
  if (pthread_create(&thread, nullptr, run, reinterpret_cast<void*>(work)) != 0) return false;
  pthread_detach(thread);
  return true;
}

int current_processor() { return -1; }

void leave_processor(int /*processor*/) {}

void call_after_fork(void (*handler)()) { pthread_atfork(nullptr, nullptr, handler); }

// Apple's processors have one size of page.
void ask_for_huge_pages(void* /*block*/, size_t /*bytes*/) {}

}  // namespace strida::platform
