#include "platform/linux/cpu_quota.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "core/error.hpp"
#include "core/host_device.hpp"

namespace strida::platform {
namespace {

// Empty if the file is missing. Streams would allocate.
template <int kCapacity>
Text<kCapacity> read_start(const char* path) {
  Text<kCapacity> text;
  const int file = open(path, O_RDONLY | O_CLOEXEC);
  if (file < 0) return text;
  if (read(file, text.chars, sizeof text.chars - 1) < 0) text = {};
  close(file);
  return text;
}

int64_t quota_of_group(const char* mount, std::string_view group) {
  const auto read_file = [&](const char* controller, const char* name) {
    Text<1024> path;
    std::snprintf(path.chars, sizeof path.chars, "%s%s%.*s/%s", mount, controller,
                  static_cast<int>(group.size()), group.data(), name);
    return read_start<64>(path.chars);
  };
  const Text<64> both = read_file("", "cpu.max");
  char* rest = nullptr;
  int64_t time = std::strtoll(both.chars, &rest, 10);
  int64_t period = std::strtoll(rest, nullptr, 10);
  if (time <= 0) {
    time = std::strtoll(read_file("/cpu", "cpu.cfs_quota_us").chars, nullptr, 10);
    period = std::strtoll(read_file("/cpu", "cpu.cfs_period_us").chars, nullptr, 10);
  }
  return time > 0 && period > 0 ? ceil_div(time, period) : INT64_MAX;
}

// Removes the text up to the next separator, and returns it.
std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view first = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(first.size() + 1, text.size()));
  return first;
}

}  // namespace

int64_t cpu_quota(const char* membership_file, const char* mount) {
  // A container sees its own group as the root.
  int64_t least = quota_of_group(mount, "");
  const Text<4096> membership = read_start<4096>(membership_file);
  for (std::string_view lines = membership.chars; !lines.empty();) {
    // "number:controllers:group". Version 2 names no controllers.
    std::string_view group = take_until(lines, '\n');
    take_until(group, ':');
    std::string_view controllers = take_until(group, ':');
    bool limits_time = controllers.empty();
    while (!controllers.empty()) limits_time |= take_until(controllers, ',') == "cpu";
    for (; limits_time && group.starts_with('/'); group = group.substr(0, group.rfind('/'))) {
      least = std::min(least, quota_of_group(mount, group));
    }
  }
  return least;
}

}  // namespace strida::platform
