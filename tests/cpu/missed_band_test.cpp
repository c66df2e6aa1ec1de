// A search for a rank whose sample misleads it. The row is another one while it is sampled, so
// these tests need not know which elements the sample takes.

#include "conformance/cases/quantile_cases.hpp"
#include "conformance/suite.hpp"
#include "cpu/host.hpp"

namespace conformance {
namespace {

constexpr int64_t kLength = 300'001;

// Runs the call, which sees `decoy` in place of its dense x until the first pass. Returns how many
// lanes have run, which grows with the passes.
int lanes_after(const Case& call, const Tensor& x, const Tensor& decoy) {
  const Staged staged(call);
  const auto show = [&](const Tensor& tensor) {
    auto* first = static_cast<uint8_t*>(staged.arguments.x.data) + staged.arguments.x.byte_offset;
    for (int64_t i = 0; i < kLength; ++i)
      store(x.type, tensor.values[i], first + i * size_of(x.type));
  };
  show(decoy);
  int count = 0;
  const Lanes lanes([&](const auto& lane) {
    if (count++ == 0) show(x);
    lane();
  });
  EXPECT_EQ(staged.arguments.run(lanes.context()), STRIDA_OK) << strida_last_error();
  EXPECT_TRUE(staged.holds_the_answer()) << "\nin " << call.describe();
  return count;
}

TEST(MissedBand, CostsOnlyPasses) {
  for (const Type type : {kF32, kF64, kI32, kU64}) {
    const Tensor x = generate(type, {kLength}, Data::kNoise);
    Tensor sorted = x;
    std::ranges::sort(sorted.values, {}, [&](Bits bits) { return rank_of(type, bits); });
    for (const Case& call :
         {quantile(x, {0.5}), quantile(x, {0.3, 0.45, 0.7}), kth_value(x, kLength / 3),
          kth_value(x, kLength / 3, -1, {.largest = true})}) {
      const int usual = lanes_after(call, x, x);
      // The lowest tenth of the row, and the highest.
      for (const int64_t first : {int64_t{0}, kLength - kLength / 10}) {
        Tensor decoy = x;
        for (int64_t i = 0; i < kLength; ++i)
          decoy.values[i] = sorted.values[first + i % (kLength / 10)];
        EXPECT_GT(lanes_after(call, x, decoy), usual) << call.describe();
      }
    }
  }
}

}  // namespace
}  // namespace conformance
