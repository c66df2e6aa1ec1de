#include "platform/system.hpp"

#define WIN32_LEAN_AND_MEAN
#include <process.h>
#include <windows.h>

#include <bit>

namespace strida::platform {
namespace {

unsigned __stdcall run(void* work) {
  reinterpret_cast<void (*)()>(work)();
  return 0;
}

// The thread is detached, so FreeLibrary must leave its code in place.
void pin_this_library() {
  HMODULE library = nullptr;
  GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_PIN | GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS,
                     reinterpret_cast<LPCWSTR>(&run), &library);
}

}  // namespace

// The mask covers one group of up to 64 processors. It is empty if the process spans several.
int64_t usable_processors() {
  DWORD_PTR allowed = 0;
  DWORD_PTR present = 0;
  GetProcessAffinityMask(GetCurrentProcess(), &allowed, &present);
  if (allowed == 0) return GetActiveProcessorCount(ALL_PROCESSOR_GROUPS);
  return std::popcount(allowed);
}

bool start_thread(void (*work)()) {
  pin_this_library();
  const uintptr_t thread =
      _beginthreadex(nullptr, 0, run, reinterpret_cast<void*>(work), 0, nullptr);
  if (thread == 0) return false;
  CloseHandle(reinterpret_cast<HANDLE>(thread));
  return true;
}

int current_processor() { return -1; }

void leave_processor(int /*processor*/) {}

void call_after_fork(void (* /*handler*/)()) {}

// Large pages take a privilege that ordinary accounts lack.
void ask_for_huge_pages(void* /*block*/, size_t /*bytes*/) {}

}  // namespace strida::platform
