// Everything that a conformance test uses.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "conformance/backend.hpp"
#include "conformance/harness/any_case.hpp"
#include "conformance/harness/check.hpp"
#include "conformance/harness/dice.hpp"
#include "conformance/harness/generate.hpp"

namespace conformance {

using Numbers = std::vector<double>;
using AxisList = std::vector<int32_t>;

inline constexpr double kInf = INFINITY;
inline constexpr double kNan = NAN;

// Whether the back end takes a fixed case of this size.
inline bool fits(int64_t elements) { return elements <= backend::traits().max_elements; }

// For shapes that are chosen by the CPU's caches, and would take minutes in the CUDA shim.
inline bool runs_large_cases() { return fits(INT32_MAX); }

// Names the tests that take an operator as their parameter.
inline std::string operator_name(const testing::TestParamInfo<Operator>& info) {
  return name_of(info.param, -1);
}

// Whether the case conforms, and the oracle's answer is the one written out in the test.
inline testing::AssertionResult gives(const Case& call, const Numbers& expected,
                                      Role role = Role::kOut) {
  const Numbers answer = call.result(role);
  const auto same = [](double a, double b) {
    return std::isnan(a) ? std::isnan(b) : a == b && std::signbit(a) == std::signbit(b);
  };
  if (std::equal(answer.begin(), answer.end(), expected.begin(), expected.end(), same)) {
    return conforms(call);
  }
  return testing::AssertionFailure()
         << "the oracle gives " << testing::PrintToString(answer) << " for " << call.describe();
}

}  // namespace conformance
