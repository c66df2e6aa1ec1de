// What takes Linux's own calls to test: a cap on memory, a small stack, and fork.

#include <pthread.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <fstream>

#include "conformance/suite.hpp"
#include "cpu/host.hpp"
#include "support/allocations.hpp"

namespace conformance {
namespace {

TEST(Memory, ACapGivesAnErrorAndTheNextCallWorks) {
  if (support::is_sanitized()) GTEST_SKIP();
  // Sorting a row of 2^27 takes gigabytes of scratch. The row is one byte, and the results' pages
  // are never touched.
  const Ints shape{int64_t{1} << 27};
  const int64_t zero = 0;
  const Buffer x(1);
  const Buffer values(shape[0]);
  const Buffer indices(4 * shape[0]);
  Arguments call{.op = Operator::kTopk,
                 .k = shape[0],
                 .x = view_of(x, kU8, shape),
                 .out = view_of(values, kU8, shape),
                 .indices = view_of(indices, kI32, shape)};
  call.x.strides = &zero;
  x.write({7});

  rlimit usual{};
  getrlimit(RLIMIT_AS, &usual);
  rlim_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  rlimit cap{pages * sysconf(_SC_PAGESIZE) + (128 << 20), usual.rlim_max};
  setrlimit(RLIMIT_AS, &cap);
  getrlimit(RLIMIT_AS, &cap);
  if (cap.rlim_cur == usual.rlim_cur) GTEST_SKIP() << "an emulator ignores the cap";
  EXPECT_TRUE(refused(call.run(nullptr), STRIDA_ERROR_MEMORY, {"topk", "out of memory"}));
  EXPECT_EQ(values.read(1), Bytes{0});
  EXPECT_TRUE(conforms(topk(generate(kF32, {1000}, Data::kNoise), 10)));
  setrlimit(RLIMIT_AS, &usual);
}

TEST(Threads, TheDocumentedStackIsEnough) {
  if (support::is_sanitized()) GTEST_SKIP() << "instrumented frames are larger";
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  ASSERT_EQ(pthread_attr_setstacksize(&attributes, 256 << 10), 0);
  pthread_attr_setguardsize(&attributes, 1 << 20);
  for (const Operator op : kOperators) {
    for (int round = 0; round < 30; ++round) {
      const Case call = any_case(op, round == 0 ? 300'000 : 10'000);
      Staged staged(call);
      const auto run = [](void* arguments) -> void* {
        EXPECT_EQ(static_cast<Arguments*>(arguments)->run(nullptr), STRIDA_OK);
        return nullptr;
      };
      pthread_t thread{};
      ASSERT_EQ(pthread_create(&thread, &attributes, run, &staged.arguments), 0);
      pthread_join(thread, nullptr);
      ASSERT_TRUE(staged.holds_the_answer()) << "\nin " << call.describe();
    }
  }
  pthread_attr_destroy(&attributes);
}

TEST(Fork, WhileAnotherThreadIsInACall) {
  if (support::is_sanitized()) GTEST_SKIP() << "the sanitizers' own locks do not survive fork";
  const Case call = reduce(STRIDA_SUM, filled(kF32, {1 << 22}, 1));
  ASSERT_EQ(call.result(), Numbers{4'194'304});
  const Staged busy(call);
  const Staged own(call);
  ASSERT_EQ(strida_set_num_threads(3), STRIDA_OK);
  const std::jthread caller =
      in_background([&] { EXPECT_EQ(busy.arguments.run(nullptr), STRIDA_OK); });
  for (int round = 0; round < 8; ++round) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    std::fflush(nullptr);
    const pid_t child = fork();
    if (child == 0) {
      alarm(120);
      // exit, not _exit: the library's destructors must cope with the missing threads too.
      std::exit(own.arguments.run(nullptr) == STRIDA_OK && own.holds_the_answer() ? 0 : 1);
    }
    int status = -1;
    ASSERT_EQ(waitpid(child, &status, 0), child);
    ASSERT_EQ(status, 0);
  }
}

}  // namespace
}  // namespace conformance
