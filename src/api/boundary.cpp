#include "api/boundary.hpp"
#include "ops/checks.hpp"

#include <cstdio>
#include <exception>
#include <new>

namespace strida {
namespace {

thread_local Text<576> last_error;

// In a library that was loaded at run time, a thread allocates thread-local memory at its first
// use, and the process exits if that fails. Reporting a lack of memory takes this library's and
// that of the C++ runtime, so the thread that loads it gets both at once.
[[gnu::constructor]] void allocate_thread_locals() {
  [[maybe_unused]] const volatile int in_flight = std::uncaught_exceptions();
  static_cast<volatile char&>(last_error.chars[0]) = 0;
}

size_t checked_struct_size(const void* given, Argument argument) {
  constexpr size_t kLargest = 4096;
  size_t size = 0;
  std::memcpy(&size, given, sizeof size);
  if (size < sizeof size || size > kLargest || size % sizeof(int32_t) != 0) {
    fail(STRIDA_ERROR_VALUE, argument, "expected struct_size to be the struct's sizeof, got %zu",
         size);
  }
  return size;
}

}  // namespace

strida_status report_exception(const char* operation) noexcept {
  const auto report = [&](strida_status status, const char* message) {
    std::snprintf(last_error.chars, sizeof last_error.chars, "%s: %s", operation, message);
    return status;
  };
  try {
    throw;
  } catch (const Error& error) {
    return report(error.status, error.what());
  } catch (const std::bad_alloc&) {
    return report(STRIDA_ERROR_MEMORY, "out of memory");
  } catch (const std::exception& error) {
    return report(STRIDA_ERROR_INTERNAL, error.what());
  } catch (...) {
    return report(STRIDA_ERROR_INTERNAL, "an exception of unknown type");
  }
}

void read_sized(const void* given, void* known, size_t known_size, Argument argument) {
  const size_t size = checked_struct_size(given, argument);
  std::memcpy(known, given, std::min(size, known_size));
  for (size_t offset = known_size; offset < size; ++offset) {
    if (static_cast<const unsigned char*>(given)[offset] == 0) continue;
    fail(STRIDA_ERROR_VALUE, argument,
         "expected only the %zu bytes of fields that this version knows, got a value at byte %zu",
         known_size, offset);
  }
}

void write_sized(const void* known, size_t known_size, void* given, Argument argument) {
  if (given == nullptr)
    fail(STRIDA_ERROR_VALUE, argument, "expected a struct to fill, got a null pointer");
  const size_t size = std::min(checked_struct_size(given, argument), known_size);
  std::memcpy(static_cast<char*>(given) + sizeof size,
              static_cast<const char*>(known) + sizeof size, size - sizeof size);
}

Call checked_call(const strida_context* given, Device device, Step step,
                  strida_executor& executor) {
  const strida_context context = read_struct(given, "context");
  if (context.workspace == nullptr && context.workspace_size != 0 && step == Step::kRun) {
    fail(STRIDA_ERROR_VALUE, "workspace", "expected %zu bytes of memory, got a null pointer",
         context.workspace_size);
  }
  if (reinterpret_cast<uintptr_t>(context.fault_record) % 8 != 0) {
    fail(STRIDA_ERROR_VALUE, "fault_record", "expected an address aligned to 8, got %p",
         context.fault_record);
  }
  if (context.executor != nullptr) {
    executor = read_struct(context.executor, "executor");
    require_unused(executor.reserved, "executor");
    if (executor.run == nullptr) {
      fail(STRIDA_ERROR_VALUE, "executor", "expected a run function, got a null pointer");
    }
    if (executor.max_lanes < 1) {
      fail(STRIDA_ERROR_VALUE, "executor", "expected max_lanes of 1 or more, got %d",
           executor.max_lanes);
    }
  }
  return {device, context.stream, context.executor != nullptr ? &executor : nullptr,
          context.fault_record, Workspace(step, context.workspace, context.workspace_size)};
}

}  // namespace strida

const char* strida_last_error() { return strida::last_error.chars; }
