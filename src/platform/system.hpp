// All that strida asks of the operating system. The build picks one of the folders beside this
// file.
#pragma once

#include <cstddef>
#include <cstdint>

namespace strida::platform {

// How many threads can work at once, as far as the system tells. It allocates nothing.
int64_t usable_processors();

// Runs `work` on a new, detached thread that may use all those processors. Returns false if the
// system grants none.
bool start_thread(void (*work)());

// A virtual machine's Linux often wakes a thread on its waker's processor, though others are idle.
// The waker notes where it runs, and the woken thread moves on if it finds itself there. It keeps
// its affinity. On other systems these do nothing.
int current_processor();
void leave_processor(int processor);

// Has the child of every later fork call `handler`, where the system has forks.
void call_after_fork(void (*handler)());

// For a large, fresh block, whose small pages would cost more to touch than the work in them. It is
// only advice, and does nothing for a small block.
void ask_for_huge_pages(void* block, size_t bytes);

}  // namespace strida::platform
