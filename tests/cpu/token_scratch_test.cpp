// The scratch memory of the token operators follows the threads and the row, not the batch.
#include "conformance/suite.hpp"

namespace conformance {
namespace {

constexpr int32_t kLanes = 4;

int64_t scratch_of(Operator op, Type type, int64_t rows, int64_t length, bool transposed) {
  const Ints shape{rows, length};
  const Ints strides = permuted_strides(shape, transposed ? Ints{1, 0} : Ints{0, 1});
  const auto view = [&](Type element, int32_t rank) {
    return strida_tensor{nullptr, {STRIDA_CPU, 0}, rank,
                         element, shape.data(),    rank == 2 ? strides.data() : nullptr};
  };
  Arguments call{.op = op, .x = view(type, 2), .indices = view(kI64, 1)};
  call.values = view(type == kF64 ? kF64 : kF32, 1);
  call.extras[static_cast<size_t>(Extra::kWhere)] = view(kBool, 2);
  call.extras[static_cast<size_t>(Extra::kTopP)] = view(kF32, 1);
  call.extras[static_cast<size_t>(Extra::kSeed)] = view(kI64, 1);

  const auto never_run = [](void*, int32_t, void (*)(void*, int32_t), void*) {};
  const strida_executor executor{sizeof executor, never_run, nullptr, kLanes};
  const strida_context context{.struct_size = sizeof context, .executor = &executor};
  strida_plan plan{sizeof plan};
  EXPECT_EQ(call.query(&context, &plan), STRIDA_OK) << strida_last_error();
  return static_cast<int64_t>(plan.workspace_size);
}

TEST(TokenScratch, DoesNotGrowWithTheBatch) {
  for (const Operator op :
       {Operator::kSample, Operator::kKeptTokens, Operator::kLogProbs, Operator::kLogProbsGradient,
        Operator::kTokenScores, Operator::kTokenScoresGradient}) {
    for (const Type type : {kBF16, kF32, kF64}) {
      for (const int64_t length : {3, 128, 1000, 151'936, 2'000'000, 100'000'000}) {
        for (const bool transposed : {false, true}) {
          const int64_t size = scratch_of(op, type, 1 << 12, length, transposed);
          EXPECT_EQ(size, scratch_of(op, type, 1 << 24, length, transposed));
          // The bounds of docs/operators.md.
          const int64_t copy = transposed ? (16 << 20) + length * (size_of(type) + 1) : 0;
          EXPECT_LE(size, kLanes * ((1 << 20) + 2 * length + copy)) << length;
        }
      }
    }
  }
}

}  // namespace
}  // namespace conformance
