// Counts what a call queues, from the nodes of a graph that captures it.
#pragma once

#include <ostream>

#include "conformance/harness/case.hpp"

namespace conformance {

struct Launches {
  int kernels = 0;
  int memsets = 0;

  bool operator==(const Launches&) const = default;
};

inline constexpr Launches kOneKernel{.kernels = 1};

inline std::ostream& operator<<(std::ostream& stream, Launches launches) {
  return stream << launches.kernels << " kernels and " << launches.memsets << " memsets";
}

// With normal capacities and a workspace. The test fails if the call queues anything else, or if it
// gives a wrong answer.
Launches launches_of(const Case& call);

}  // namespace conformance
