// Many callers, and executors that misbehave.

#include <deque>
#include <stdexcept>

#include "conformance/suite.hpp"
#include "cpu/host.hpp"

namespace conformance {
namespace {

Case sum_of_ones(int64_t count) { return reduce(STRIDA_SUM, filled(kF32, {count}, 1)); }

TEST(Threads, ManyCallersWhileThePoolIsResized) {
  std::deque<Case> calls;
  std::deque<Staged> staged;
  for (const Operator op : kOperators)
    staged.emplace_back(calls.emplace_back(any_case(op, 400'000)));
  for (int i = 0; i < 3; ++i) staged.emplace_back(calls.emplace_back(sum_of_ones(1 << 20)));

  const std::jthread resizer = in_background([count = 0]() mutable {
    EXPECT_EQ(strida_set_num_threads(++count % 7 + 1), STRIDA_OK);
    std::this_thread::sleep_for(std::chrono::microseconds(500));
  });
  std::deque<std::jthread> callers;
  for (const Staged& own : staged) {
    callers.emplace_back([&own] {
      for (int round = 0; round < 10; ++round) {
        own.reset();
        ASSERT_EQ(own.arguments.run(nullptr), STRIDA_OK) << strida_last_error();
        ASSERT_TRUE(own.holds_the_answer());
      }
    });
  }
}

TEST(Threads, EachKeepsItsOwnErrorMessage) {
  ASSERT_NE(strida_set_num_threads(-77), STRIDA_OK);
  std::thread([] {
    EXPECT_TRUE(refused(strida_set_num_threads(-88), STRIDA_ERROR_VALUE, {"-88"}));
  }).join();
  EXPECT_NE(std::string_view(strida_last_error()).find("-77"), std::string_view::npos);
}

TEST(Executor, ALaneMayCallTheLibraryAgain) {
  const Case call = sum_of_ones(1 << 21);
  const Staged outer(call);
  const Staged inner(call);
  const Lanes lanes([&](const auto& lane) {
    EXPECT_EQ(inner.arguments.run(nullptr), STRIDA_OK);
    lane();
  });
  ASSERT_EQ(outer.arguments.run(lanes.context()), STRIDA_OK);
  EXPECT_TRUE(outer.holds_the_answer());
  EXPECT_TRUE(inner.holds_the_answer());
}

TEST(Executor, AnExceptionOrABadDescriptionIsAnError) {
  const Case call = sum_of_ones(1 << 21);
  const Staged staged(call);
  const Lanes lanes([](const auto&) { throw std::runtime_error("the queue is closed"); });
  EXPECT_TRUE(refused(staged.arguments.run(lanes.context()), STRIDA_ERROR_INTERNAL,
                      {"the queue is closed"}));

  std::array<strida_executor, 3> bad{};
  bad.fill(*lanes.context()->executor);
  bad[0].struct_size = 0;
  bad[1].run = nullptr;
  bad[2].max_lanes = 0;
  for (const strida_executor& executor : bad) {
    const strida_context context{.struct_size = sizeof context, .executor = &executor};
    EXPECT_TRUE(refused(staged.arguments.run(&context), STRIDA_ERROR_VALUE, {"executor"}));
  }
  EXPECT_TRUE(conforms(call));
}

}  // namespace
}  // namespace conformance
