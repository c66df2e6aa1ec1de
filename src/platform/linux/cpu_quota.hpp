// The share of the processors that Linux's control groups grant.
#pragma once

#include <cstdint>

namespace strida::platform {

// In processors, rounded up: the lowest quota of the process's group and of those above it, in
// either version of control groups. INT64_MAX if there is none. It allocates nothing.
int64_t cpu_quota(const char* membership_file = "/proc/self/cgroup",
                  const char* mount = "/sys/fs/cgroup");

}  // namespace strida::platform
