// The paths of the staged folds that generated cases seldom take, and their launches.
#include "conformance/cases/reduce_cases.hpp"
#include "conformance/suite.hpp"
#include "launches.hpp"

namespace conformance {
namespace {

// About a third of the elements are absent.
Tensor dense_mask(const Ints& shape) {
  Tensor where = filled(kBool, shape, 1);
  for (Bits& allowed : where.values) allowed = dice().one_in(3) ? 0 : 1;
  return where;
}

TEST(CudaStaged, ASmallCallIsOneLaunch) {
  const std::vector<std::pair<Ints, int32_t>> problems{
      {{16, 768}, 1}, {{1, 16'384}, 1}, {{300, 49}, 1}, {{1024, 8}, 0}, {{21, 500}, 0}};
  for (const auto& [shape, axis] : problems) {
    const Tensor x = generate(kF32, shape, Data::kNoise);
    const ReduceOptions options{.where = dense_mask(shape), .skipna = true};
    for (const Case& call :
         {reduce(STRIDA_ARGMAX, x, AxisList{axis}, options), moments(x, AxisList{axis})}) {
      EXPECT_EQ(launches_of(call), Launches{1}) << call.describe();
    }
  }
  EXPECT_EQ(launches_of(reduce(STRIDA_STD, generate(kF32, {16'385}, Data::kNoise))), Launches{2});
}

// The pitch is a multiple of 16 bytes, so a row's last pack takes in the gap behind it.
TEST(CudaStaged, RowsAndColumnsEndInEveryPartOfAPack) {
  for (const Type type : {kF16, kBF16, kF32, kF64}) {
    for (const int64_t length : {17, 18, 19, 20, 1023, 1024, 1025, 1030}) {
      const Ints shape{5, length};
      const Ints strides{(length + 15) / 16 * 16, 1};
      const Tensor x = laid_out(with_holes(generate(type, shape, Data::kNoise)), strides);
      const ReduceOptions options{.where = laid_out(dense_mask(shape), strides), .skipna = true};
      for (const int32_t axis : {0, 1}) ASSERT_TRUE(conforms(moments(x, AxisList{axis}, options)));
    }
  }
}

// Rows start at every distance from an aligned pack. A warp with the first or the last row keeps
// within the tensor, and the others load two packs for one.
TEST(CudaStaged, OddRowsAreShiftedIntoPlace) {
  for (const Type type : {kF16, kBF16, kF32}) {
    for (const Ints& shape : {Ints{150, 19}, Ints{17, 301}, Ints{9, 1027}}) {
      const Tensor x = with_holes(generate(type, shape, Data::kNoise));
      const ReduceOptions options{.where = dense_mask(shape), .skipna = true};
      for (const int32_t axis : {0, 1}) {
        ASSERT_TRUE(conforms(reduce(STRIDA_SUM, x, AxisList{axis}, options)));
        ASSERT_TRUE(conforms(moments(laid_out(x, {-shape[1], 1}), AxisList{axis}, options)));
      }
    }
  }
}

// A latitude's weight and a land mask, or the other way round, over several days at once.
TEST(CudaStaged, MasksAndWeightsThatBroadcastInsideTheReducedAxes) {
  for (const int64_t longitudes : {7, 64, 361}) {
    const Ints shape{3, 11, longitudes};
    for (const auto& [of_mask, of_weights] :
         {std::pair{Ints{11, longitudes}, Ints{11, 1}}, {Ints{3, 11, 1}, Ints{longitudes}}}) {
      for (const Type type : {kF16, kF32, kF64}) {
        const Tensor x = generate(type, shape, Data::kNoise);
        const ReduceOptions options{.where = dense_mask(of_mask),
                                    .weights = generate(type, of_weights, Data::kNearOne)};
        for (const AxisList& axes : {AxisList{1, 2}, AxisList{0, 1, 2}})
          ASSERT_TRUE(conforms(reduce(dice().pick({STRIDA_MEAN, STRIDA_SUM}), x, axes, options)));
        ASSERT_TRUE(conforms(reduce(STRIDA_VAR, x, AxisList{0, 1, 2}, options)));
      }
    }
  }
}

// A pack of results may not reach from one row into the next.
TEST(CudaStaged, RowsOfResultsArePadded) {
  for (const int64_t row : {2, 3, 5, 6}) {
    const Ints shape{7, 20, row};
    const ReduceOptions options{.where = dense_mask({7, 1, row}),
                                .weights = generate(kF32, {20, 1}, Data::kNoise)};
    for (const Type type : {kF32, kF64}) {
      const Tensor x = generate(type, shape, Data::kNoise);
      ASSERT_TRUE(conforms(reduce(STRIDA_MEAN, x, AxisList{1}, options)));
    }
  }
}

// Their runs end inside a pack, and with leaves that are whole or not.
TEST(CudaStaged, MasksAndWeightsWithShortRuns) {
  for (const int64_t run : {2, 3, 5, 288}) {
    const int64_t runs = 1500 / run;
    const ReduceOptions options{.where = dense_mask({run}),
                                .weights = generate(kF32, {runs, 1}, Data::kNoise)};
    const Tensor x = generate(kF32, {3, runs, run}, Data::kNoise);
    ASSERT_TRUE(conforms(reduce(STRIDA_MEAN, x, AxisList{1, 2}, options)));
    const Tensor turned = laid_out(x, {1, 3 * run, 3});
    ASSERT_TRUE(conforms(reduce(STRIDA_MEAN, turned, AxisList{1, 2}, options)));
  }
}

// The anchor lies in any turn, thread and item, and shows in the last bits of a float64 variance.
TEST(CudaStaged, TheAnchorIsTheFirstOfFewPresentElements) {
  const Ints shape{40, 1024};
  Tensor where = filled(kBool, shape, 0);
  for (Bits& allowed : where.values) allowed = dice().one_in(150) ? 1 : 0;
  for (const Type type : {kF32, kF64}) {
    for (const Ints& strides : {Ints{1024, 1}, Ints{1, 40}}) {
      const Tensor x = laid_out(generate(type, shape, Data::kNoise), strides);
      ASSERT_TRUE(conforms(moments(x, AxisList{1}, {.dtype = kF64, .where = where})));
    }
  }
}

TEST(CudaStaged, OnlyTheLeavesThatAreTooWideAreShrunk) {
  Tensor x = generate(kF64, {6, 1500}, Data::kNoise);
  x.values[1500 + 7] = from_double(kF64, 1e300);
  x.values[4 * 1500 + 1400] = from_double(kF64, -1e200);
  for (const Ints& strides : {Ints{1500, 1}, Ints{1, 6}})
    ASSERT_TRUE(conforms(reduce(STRIDA_STD, laid_out(x, strides), AxisList{1})));
}

// The first of the two is hidden in row 0, and everything in row 2. The rows run backwards as well,
// where the later leaves have the lower positions.
TEST(CudaStaged, TheFirstPresentOfTiedElementsWins) {
  struct Tie {
    Type type;
    double others;  // for argmax
    double first;
    double second;
  };
  constexpr int64_t kLength = 2100;
  for (const Tie tie : {Tie{kF16, -1, -0.0, 0.0}, Tie{kF64, -1, 0.0, -0.0}, Tie{kI8, -1, 0, 0},
                        Tie{kF32, kInf, kNan, -kNan}, Tie{kF64, kInf, -kNan, kNan}}) {
    for (const strida_reduction reduction : {STRIDA_ARGMIN, STRIDA_ARGMAX}) {
      const int64_t first = dice().below(1000);
      const int64_t second = first + dice().pick({1, 64, 1050});
      Tensor x =
          filled(tie.type, {3, kLength}, reduction == STRIDA_ARGMAX ? tie.others : -tie.others);
      Tensor where = filled(kBool, x.shape, 1);
      for (const int64_t start : {int64_t{0}, kLength}) {
        x.values[start + first] = from_double(tie.type, tie.first);
        x.values[start + second] = from_double(tie.type, tie.second);
      }
      where.values[first] = 0;
      std::fill(where.values.begin() + 2 * kLength, where.values.end(), 0);
      for (const Ints& strides : {Ints{kLength, 1}, Ints{kLength, -1}, Ints{1, 3}}) {
        ASSERT_TRUE(gives(reduce(reduction, laid_out(x, strides), AxisList{1}, {.where = where}),
                          {static_cast<double>(second), static_cast<double>(first), -1}));
      }
    }
  }
}

// Its key is that of an absent element.
TEST(CudaStaged, TheWorstValueCanWin) {
  Tensor where = filled(kBool, {2500}, 0);
  where.values[2100] = where.values[2400] = 1;
  for (const Tensor& x : {filled(kF32, {2500}, -kInf), filled(kU64, {2500}, 0)}) {
    EXPECT_TRUE(gives(reduce(STRIDA_ARGMAX, x, {}, {.where = where}), {2100}));
    EXPECT_TRUE(conforms(reduce(STRIDA_MAX, x, {}, {.where = where})));
  }
}

}  // namespace
}  // namespace conformance
