// Allocations that fail. A sanitizer's allocator cannot be made to.

#include "conformance/suite.hpp"
#include "support/allocations.hpp"

namespace conformance {
namespace {

TEST(Memory, WithNoneLeftACallSucceedsOrWritesNothing) {
  if (support::is_sanitized()) GTEST_SKIP();
  int failures = 0;
  for (const Operator op : kOperators) {
    for (int round = 0; round < 4; ++round) {
      const Case call = any_case(op, 200'000);
      const Staged staged(call);
      // More threads than any other test starts, so that the pool has to grow.
      ASSERT_EQ(strida_set_num_threads(12), STRIDA_OK);
      support::refuse_allocations(true);
      const strida_status status = staged.arguments.run(nullptr);
      const strida_status mistake = strida_set_num_threads(0);
      support::refuse_allocations(false);
      failures += status == STRIDA_ERROR_MEMORY ? 1 : 0;
      ASSERT_TRUE(status == STRIDA_ERROR_MEMORY ? staged.is_untouched()
                                                : staged.holds_the_answer());
      ASSERT_NE(mistake, STRIDA_OK);
    }
  }
  EXPECT_GT(failures, 0);
}

}  // namespace
}  // namespace conformance
