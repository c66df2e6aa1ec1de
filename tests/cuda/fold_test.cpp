// The paths of the fold kernels that generated cases seldom or never take, and their launches.
#include "conformance/suite.hpp"
#include "launches.hpp"

namespace conformance {
namespace {

// One reduction for each kind of reducer.
constexpr std::array kKinds{STRIDA_SUM, STRIDA_MIN, STRIDA_ARGMAX, STRIDA_LOGSUMEXP};

// With an odd pitch, the rows start at every distance from a multiple of 16 bytes.
Tensor at_every_alignment(Tensor rows) {
  const int64_t pitch = (rows.shape[1] + 1) | 1;
  return laid_out(std::move(rows), {pitch, 1});
}

TEST(CudaFold, ASmallCallIsOneLaunch) {
  const std::vector<std::pair<Ints, int32_t>> problems{
      {{64, 768}, 1}, {{1, 32'768}, 1}, {{1000, 49}, 1}, {{4096, 8}, 0}, {{21, 1000}, 0}};
  for (const auto& [shape, axis] : problems) {
    for (const strida_reduction reduction : kKinds) {
      const Case call = reduce(reduction, generate(kF32, shape, Data::kNoise), AxisList{axis});
      EXPECT_EQ(launches_of(call), Launches{1}) << call.describe();
    }
  }
  // Beyond that, a sum that can overflow queues its second try too.
  EXPECT_EQ(launches_of(reduce(STRIDA_SUM, generate(kF16, {32'769}, Data::kNoise))), Launches{2});
  EXPECT_EQ(launches_of(reduce(STRIDA_SUM, generate(kF32, {32'769}, Data::kNoise))), Launches{4});
}

TEST(CudaFold, ASmallCheckNeedsNoMemset) {
  const Tensor scale = filled(kF32, {}, 0.5);
  for (const double last : {1.0, kInf}) {
    Tensors tensors(31, generate(kF32, {2048}, Data::kNoise));
    tensors.push_back(filled(kF16, {4096}, last));
    EXPECT_EQ(launches_of(check_non_finite(tensors, scale)), Launches{1});
    tensors.back() = filled(kF16, {4097}, last);
    EXPECT_EQ(launches_of(check_non_finite(tensors, scale)), (Launches{1, 1}));
  }
}

TEST(CudaFold, ShortRowsOfEveryLength) {
  for (int64_t length = 2; length <= 65; ++length) {
    for (const strida_reduction reduction : kKinds) {
      for (const Type type : {kF32, dice().pick({kF16, kBF16})}) {
        const Tensor x = data_for(reduction, type, {dice().between(33, 100), length});
        ASSERT_TRUE(conforms(reduce(reduction, x, AxisList{1})));
      }
    }
  }
}

TEST(CudaFold, ShortRowsFillSeveralTiles) {
  for (const Ints& shape : {Ints{40'003, 3}, Ints{3001, 24}, Ints{531, 64}}) {
    const Tensor x = generate(kF32, shape, Data::kNoise);
    EXPECT_TRUE(conforms(reduce(STRIDA_MEAN, x, AxisList{1})));
  }
}

TEST(CudaFold, LeavesAtEveryAlignment) {
  for (const int64_t length : {16, 63, 64, 65, 127, 256, 505, 1017, 1024, 1025, 2055}) {
    for (const strida_reduction reduction : kKinds) {
      for (const Type type : {kBF16, any_real_type()}) {
        const Tensor x = at_every_alignment(data_for(reduction, type, {16, length}));
        ASSERT_TRUE(conforms(reduce(reduction, x, AxisList{1})));
      }
    }
  }
}

// Row i has the best value from element i on, or from the i-th before its end. So it ties among the
// elements before the packs, in a pack, in other lanes and turns, and after the packs.
TEST(CudaFold, TheFirstOfTiedElementsWinsAtEitherEdge) {
  struct Tie {
    Type type;
    double best;
    double tied;
  };
  constexpr int64_t kRows = 40;
  for (const Tie tie : {Tie{kF16, -0.0, 0.0}, Tie{kBF16, kNan, -kNan}, Tie{kF32, -0.0, 0.0},
                        Tie{kF64, -kNan, kNan}, Tie{kI8, 0, 0}}) {
    for (const strida_reduction reduction : {STRIDA_ARGMIN, STRIDA_ARGMAX}) {
      for (const bool at_end : {false, true}) {
        const int64_t length = dice().pick({100, 300, 2500});
        Tensor x = filled(tie.type, {kRows, length}, reduction == STRIDA_ARGMIN ? 3 : -3);
        Numbers firsts;
        for (int64_t row = 0; row < kRows; ++row) {
          const int64_t first = at_end ? length - 1 - row : row;
          const auto start = x.values.begin() + row * length;
          std::fill(start + first, start + length, from_double(tie.type, tie.tied));
          start[first] = from_double(tie.type, tie.best);
          firsts.push_back(static_cast<double>(first));
        }
        ASSERT_TRUE(gives(reduce(reduction, at_every_alignment(x), AxisList{1}), firsts));
        ASSERT_TRUE(gives(reduce(reduction, laid_out(x, {1, kRows}), AxisList{1}), firsts));
      }
    }
  }
}

// Enough chunks that several lanes join them, and that a warp takes its most turns.
TEST(CudaFold, ManyChunksJoinInOrder) {
  const Tensor row = generate(kF16, {4'190'001}, Data::kNoise);
  EXPECT_EQ(launches_of(reduce(STRIDA_SUM, row)), Launches{2});
  const Tensor columns = generate(kF32, {40'001, 32}, Data::kNoise);
  for (const strida_reduction reduction : {STRIDA_ARGMIN, STRIDA_LOGSUMEXP}) {
    EXPECT_EQ(launches_of(reduce(reduction, columns, AxisList{0})), Launches{2});
  }
}

// Several short lines make a result, so a block has many leaves, and some that are all padding.
TEST(CudaFold, ShortLeavesAcrossRows) {
  for (const int64_t line : {2, 5, 33, 100}) {
    for (const strida_reduction reduction : {STRIDA_SUM, STRIDA_MAX, STRIDA_LOGSUMEXP}) {
      for (const Type type : {kF32, kU8, any_real_type()}) {
        const Ints shape{dice().between(3, 70), line, 8};
        const Tensor x = laid_out(data_for(reduction, type, shape), {8 * line + 8, 8, 1});
        ASSERT_TRUE(conforms(reduce(reduction, x, AxisList{0, 1})));
      }
    }
  }
}

TEST(CudaFold, AScaleThatIsNotFiniteGivesTheCanonicalNan) {
  for (const Type type : kFloatTypes) {
    for (const double scale : {kInf, -kInf, kNan, -kNan, 0.0}) {
      const Tensor x = generate(type, {301}, Data::kSpecial);
      ASSERT_TRUE(conforms(check_non_finite({x, laid_out(x, {2})}, filled(kF32, {}, scale))));
    }
  }
}

}  // namespace
}  // namespace conformance
