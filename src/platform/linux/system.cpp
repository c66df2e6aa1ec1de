#include "platform/system.hpp"

#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <initializer_list>

#include "platform/linux/cpu_quota.hpp"

namespace strida::platform {
namespace {

using Mask = std::array<cpu_set_t, 8>;  // room for the kernel's limit of 8192 processors

Mask own_mask() {
  Mask mask{};
  sched_getaffinity(0, sizeof mask, mask.data());
  return mask;
}

bool openmp_may_bind() {
  const auto names = {"OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY", "KMP_AFFINITY"};
  return std::ranges::any_of(names, [](const char* name) { return std::getenv(name) != nullptr; });
}

// Null unless the process has loaded OpenMP.
template <class Function>
Function* openmp_function(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_DEFAULT, name));
}

// The calling thread's, and those of OpenMP's places. With OMP_PROC_BIND, OpenMP binds the main
// thread to a single place as it loads, which says nothing about what the process may use.
Mask allowed_processors() {
  Mask mask = own_mask();
  if (!openmp_may_bind()) return mask;
  const auto places = openmp_function<int()>("omp_get_num_places");
  const auto size_of_place = openmp_function<int(int)>("omp_get_place_num_procs");
  const auto list_place = openmp_function<void(int, int*)>("omp_get_place_proc_ids");
  if (places == nullptr || size_of_place == nullptr || list_place == nullptr) return mask;
  for (int place = 0; place < places(); ++place) {
    int members[8 * sizeof mask];
    list_place(place, members);
    std::for_each_n(members, size_of_place(place),
                    [&](int one) { CPU_SET_S(one, sizeof mask, mask.data()); });
  }
  return mask;
}

void* run(void* work) {
  reinterpret_cast<void (*)()>(work)();
  return nullptr;
}

}  // namespace

int64_t usable_processors() {
  const Mask allowed = allowed_processors();
  return std::min<int64_t>(CPU_COUNT_S(sizeof allowed, allowed.data()), cpu_quota());
}

bool start_thread(void (*work)()) {
  pthread_t thread{};
  if (pthread_create(&thread, nullptr, run, reinterpret_cast<void*>(work)) != 0) return false;
  const Mask allowed = allowed_processors();
  pthread_setaffinity_np(thread, sizeof allowed, allowed.data());
  pthread_setname_np(thread, "strida");
  pthread_detach(thread);
  return true;
}

int current_processor() { return sched_getcpu(); }

// The kernel refuses a mask without processors. One that someone else sets meanwhile stands.
void leave_processor(int processor) {
  if (processor < 0 || sched_getcpu() != processor) return;
  const Mask allowed = own_mask();
  Mask others = allowed;
  CPU_CLR_S(processor, sizeof others, others.data());
  if (sched_setaffinity(0, sizeof others, others.data()) != 0) return;
  const Mask now = own_mask();
  if (CPU_EQUAL_S(sizeof now, now.data(), others.data()))
    sched_setaffinity(0, sizeof allowed, allowed.data());
}

void call_after_fork(void (*handler)()) { pthread_atfork(nullptr, nullptr, handler); }

void ask_for_huge_pages(void* block, size_t bytes) {
  constexpr size_t kHugePage = 2 << 20;
  if (bytes < 2 * kHugePage) return;  // it might not span a whole one
  const size_t skipped = -reinterpret_cast<uintptr_t>(block) % kHugePage;
  madvise(static_cast<std::byte*>(block) + skipped, (bytes - skipped) / kHugePage * kHugePage,
          MADV_HUGEPAGE);
}

}  // namespace strida::platform
