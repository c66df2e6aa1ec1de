// What the tests of the selection engine share.
#pragma once

#include "conformance/cases/select_cases.hpp"
#include "conformance/suite.hpp"

namespace conformance {

inline constexpr Type kOneOfEachWidth[] = {kI8, kBF16, kF32, kF64};

// `conforms` tries both capacities only on large cases.
inline void expect_right(const Case& call) {
  for (const int configuration : {0, 1}) {
    const Staged staged(call);
    const std::string capacities = backend::configure(configuration);
    const strida_context context = backend::context();
    ASSERT_EQ(finish(staged.arguments.run(&context)), STRIDA_OK)
        << strida_last_error() << "\nwith " << capacities << ", in " << call.describe();
    ASSERT_TRUE(staged.holds_the_answer()) << "with " << capacities << ", in " << call.describe();
  }
}

}  // namespace conformance
