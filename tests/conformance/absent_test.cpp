// Reductions that leave elements out or weigh them, and count.
#include "conformance/cases/complex_cases.hpp"
#include "conformance/cases/reduce_cases.hpp"
#include "conformance/suite.hpp"

namespace conformance {
namespace {

strida_reduction any_reduction() {
  return dice().coin() ? dice().pick({STRIDA_MEAN, STRIDA_VAR}) : dice().pick(kStatistics);
}

testing::AssertionResult dense_conforms(strida_reduction reduction, Type type, const Ints& shape,
                                        const Axes& axes) {
  if (!worth_running(count_of(shape))) return testing::AssertionSuccess();
  return conforms(any_statistic(reduction, data_for(reduction, type, shape), axes));
}

TEST(Absent, ElementsCountForNothingWhateverTheyHold) {
  const Tensor x = tensor_of(kF32, {2, 4}, {-3, kNan, 2, kInf, 5, 6, kNan, -kInf});
  const ReduceOptions options{.where = tensor_of(kBool, {4}, {1, 1, 1, 0}), .skipna = true};
  const auto rows = [&](strida_reduction reduction) {
    return reduce(reduction, x, AxisList{1}, options);
  };
  EXPECT_TRUE(gives(rows(STRIDA_SUM), {-1, 11}));
  EXPECT_TRUE(gives(rows(STRIDA_MEAN), {-0.5, 5.5}));
  EXPECT_TRUE(gives(rows(STRIDA_SUM_SQUARES), {13, 61}));
  EXPECT_TRUE(gives(rows(STRIDA_PROD), {-6, 30}));
  EXPECT_TRUE(gives(rows(STRIDA_MIN), {-3, 5}));
  EXPECT_TRUE(gives(rows(STRIDA_MAX), {2, 6}));
  EXPECT_TRUE(gives(rows(STRIDA_ABS_MAX), {3, 6}));
  EXPECT_TRUE(gives(rows(STRIDA_COUNT), {2, 2}));
  EXPECT_TRUE(gives(rows(STRIDA_VAR), {6.25, 0.25}));
  EXPECT_TRUE(gives(rows(STRIDA_STD), {2.5, 0.5}));
  EXPECT_TRUE(gives(rows(STRIDA_ARGMAX), {2, 1}));
}

TEST(Absent, ASliceWithNothingPresentIsNoError) {
  const std::pair<strida_reduction, double> results[] = {
      {STRIDA_SUM, 0},    {STRIDA_MEAN, kNan}, {STRIDA_SUM_SQUARES, 0},   {STRIDA_PROD, 1},
      {STRIDA_MIN, kNan}, {STRIDA_MAX, kNan},  {STRIDA_LOGSUMEXP, -kInf}, {STRIDA_ABS_MAX, 0},
      {STRIDA_COUNT, 0},  {STRIDA_VAR, kNan},  {STRIDA_STD, kNan},        {STRIDA_ARGMIN, -1}};
  const ReduceOptions masked{.where = filled(kBool, {}, 0)};
  for (const int64_t length : {0, 1, 70}) {
    for (const auto& [reduction, result] : results) {
      EXPECT_TRUE(gives(reduce(reduction, filled(kF32, {length}, -2), {}, masked), {result}));
      EXPECT_TRUE(
          gives(reduce(reduction, filled(kF64, {length}, kNan), {}, {.skipna = true}), {result}));
    }
    EXPECT_TRUE(gives(reduce(STRIDA_MIN, filled(kI8, {length}, 3), {}, masked), {127}));
    EXPECT_TRUE(gives(reduce(STRIDA_MAX, filled(kI16, {length}, 3), {}, masked), {-32768}));
    EXPECT_TRUE(gives(reduce(STRIDA_MIN, filled(kBool, {length}, 0), {}, masked), {1}));
  }
  EXPECT_TRUE(gives(reduce(STRIDA_MAX, filled(kU8, {0}, 3), {}, {.skipna = true}), {0}));
}

TEST(Absent, AMaskHidesNoPresentNanOrInfinity) {
  for (const Type type : kFloatTypes) {
    const Bits sign = Bits{1} << (type.bits - 1);
    for (const Bits odd : {highest(type), highest(type) + 1, sign - 1}) {
      Tensor x = filled(type, {4, 2}, 1);
      x.values[0] = x.values[4] = odd;
      x.values[2] = x.values[6] = odd | sign;
      const Tensor where = tensor_of(kBool, {4, 2}, {1, 0, 1, 0, 1, 1, 1, 1});
      for (const strida_reduction reduction : kStatistics)
        EXPECT_TRUE(conforms(reduce(reduction, x, AxisList{1}, {.where = where})));
    }
  }
}

// As in coarsening a grid. The tall blocks have more lines than are folded at once.
TEST(Absent, BlocksOfANarrowGrid) {
  for (const Ints& shape : {Ints{3, 4, 48, 4}, Ints{2, 3, 65, 2}, Ints{5, 10, 19, 10},
                            Ints{2, 37, 33, 5}, Ints{2, 5, 256, 16}, Ints{2, 300, 40, 7}}) {
    for (const strida_reduction reduction : kStatistics) {
      if (gives_position(reduction) || !worth_running(count_of(shape))) continue;
      const ReduceOptions options{.skipna = dice().coin()};
      const Tensor x = holed_for(options, data_for(reduction, any_real_type(), shape));
      ASSERT_TRUE(conforms(reduce(reduction, x, AxisList{1, 3}, options)));
      ASSERT_TRUE(conforms(any_statistic(reduction, x, AxisList{1, 3})));
    }
  }
}

TEST(Absent, ASumHasTheBitsOfOneWithZerosInTheirPlaces) {
  const Tensor x = generate(kF32, {3, 41, 70}, Data::kNoise);
  Tensor where = filled(kBool, {41, 1}, 1);
  Tensor zeroed = x;
  for (size_t row = 0; row < 41; row += 3) where.values[row] = 0;
  for (size_t i = 0; i < x.values.size(); ++i) zeroed.values[i] *= where.values[i / 70 % 41];
  EXPECT_TRUE(gives(reduce(STRIDA_SUM, x, AxisList{1, 2}, {.where = where}),
                    reduce(STRIDA_SUM, zeroed, AxisList{1, 2}).result()));
  EXPECT_TRUE(gives(reduce(STRIDA_SUM, tensor_of(kF32, {2, 2}, {-0.0, -0.0, -0.0, kNan}),
                           AxisList{1}, {.skipna = true}),
                    {-0.0, 0.0}));
}

TEST(Absent, EveryReductionAndTypeInEveryKernelShape) {
  for (const strida_reduction reduction : kStatistics) {
    for (const Type type : kRealTypes) {
      for (const Ints& shape : {Ints{131, 3}, Ints{21, 67}, Ints{3, 1179}}) {
        ASSERT_TRUE(dense_conforms(reduction, type, shape, AxisList{1}));
        ASSERT_TRUE(dense_conforms(reduction, type, {shape[1], shape[0]}, AxisList{0}));
      }
    }
  }
}

TEST(Absent, RowsAndColumnsOfManyLengths) {
  for (int64_t length = 1; length <= 2100; length += length < 140 ? 1 : dice().between(1, 40)) {
    const int64_t others = dice().size(length <= 140 ? 150 : 40);
    const Type type = dice().pick({kF32, kF64});
    ASSERT_TRUE(dense_conforms(any_reduction(), type, {others, length}, AxisList{1}));
    ASSERT_TRUE(dense_conforms(any_reduction(), type, {length, others}, AxisList{0}));
  }
}

TEST(Absent, MasksAndWeightsThatBreakALineIntoSeveralAxes) {
  for (int round = 0; round < 150; ++round) {
    const Ints shape{dice().size(6), dice().size(12), dice().size(30), dice().size(50)};
    const AxisList axes =
        dice().pick<AxisList>({{0, 1, 2, 3}, {1, 2, 3}, {2, 3}, {0, 1, 2}, {0, 1}});
    strida_reduction reduction = any_reduction();
    if (gives_position(reduction)) reduction = STRIDA_SUM;
    ASSERT_TRUE(dense_conforms(reduction, any_real_type(), shape, axes));
  }
}

TEST(Absent, AnyCall) {
  for (const auto& [count, most] : {std::pair{1500, 60}, {700, 4000}, {20, 300'000}}) {
    for (int round = 0; round < count; ++round) {
      if (!worth_running(most)) continue;
      ASSERT_TRUE(conforms(any_statistic_case(most)));
    }
  }
}

TEST(Absent, ShapesThatThreadsShare) {
  for (const Ints& shape : {Ints{1, 600'000}, Ints{70, 4200}, Ints{1100, 300}, Ints{90'000, 3}}) {
    for (const int32_t axis : {0, 1}) {
      for (const strida_reduction reduction : {STRIDA_MEAN, STRIDA_VAR})
        ASSERT_TRUE(dense_conforms(reduction, dice().pick({kF32, kF64}), shape, AxisList{axis}));
    }
  }
}

TEST(Absent, AComplexNumberIsNanIfEitherPartIs) {
  for (int round = 0; round < 200; ++round) {
    const int rank = dice().pick({0, 1, 2, 2, 3, STRIDA_MAX_RANK});
    const Ints shape = any_shape(rank, round % 20 == 0 ? 30'000 : 1500);
    if (!worth_running(2 * count_of(shape))) continue;
    AxisList axes;
    for (int32_t axis = 0; axis < rank; ++axis) {
      if (dice().coin()) axes.push_back(axis);
    }
    const Tensor x =
        with_holes(complex_tensor(dice().pick({kF32, kF64}), shape, readable_strides(shape)));
    const strida_reduction reduction = dice().pick({STRIDA_SUM, STRIDA_MEAN});
    ReduceOptions options = any_statistic_options(reduction, filled(x.type, shape, 0));
    options.dtype = kDefault;
    // The oracle's mask and weights have an axis for the parts, and the library's do not.
    for (std::optional<Tensor>* extra : {&options.where, &options.weights}) {
      if (!*extra) continue;
      (*extra)->shape.push_back(1);
      (*extra)->strides.push_back(1);
    }
    Case call =
        as_complex(reduce(reduction, options.skipna ? with_shared_nans(x) : x, axes, options),
                   {Role::kX, Role::kOut});
    call.operand(Role::kX).tensor = x;
    call.operand(Role::kOut).tensor.strides =
        strides_of_parts(writable_strides(call.planned_shape));
    for (Operand& operand : call.operands) {
      if (operand.role != Role::kExtra) continue;
      operand.tensor.shape.pop_back();
      operand.tensor.strides.pop_back();
    }
    ASSERT_TRUE(conforms(call));
  }
}

TEST(Weights, AMeanDividesByThoseOfThePresentElements) {
  const Tensor x = tensor_of(kF32, {2, 4}, {1, 2, kNan, 4, 8, kNan, 3, 4});
  const ReduceOptions options{.where = tensor_of(kBool, {4}, {1, 1, 1, 0}),
                              .weights = tensor_of(kF16, {4}, {1, 3, 4, kNan}),
                              .skipna = true};
  EXPECT_TRUE(gives(reduce(STRIDA_SUM, x, AxisList{1}, options), {7, 20}));
  EXPECT_TRUE(gives(reduce(STRIDA_MEAN, x, AxisList{1}, options), {1.75, 4}));
}

TEST(Weights, AVectorRunsAlongTheReducedAxis) {
  const Tensor x = tensor_of(kF32, {2, 2}, {1, 2, 5, 10});
  EXPECT_TRUE(
      gives(reduce(STRIDA_MEAN, x, AxisList{0}, {.weights = tensor_of(kI8, {2}, {1, 3})}), {4, 8}));
  EXPECT_TRUE(gives(
      reduce(STRIDA_SUM, x, AxisList{0}, {.weights = tensor_of(kF32, {1, 2}, {1, 3})}), {6, 36}));
  EXPECT_TRUE(gives(reduce(STRIDA_SUM, x, {}, {.weights = tensor_of(kBool, {2}, {0, 1})}), {12}));
}

TEST(Weights, ThatSumToZeroGiveNan) {
  const ReduceOptions cancelling{.weights = tensor_of(kF32, {2}, {1, -1})};
  for (const strida_reduction reduction : {STRIDA_MEAN, STRIDA_VAR})
    EXPECT_TRUE(gives(reduce(reduction, tensor_of(kF32, {2}, {1, 2}), {}, cancelling), {kNan}));
}

TEST(Weights, KeepTheirRangeAndMakeIntegersFloats) {
  const ReduceOptions tiny{.weights = tensor_of(kF64, {2}, {0x1p-400, 0x3p-400})};
  const Case narrow = reduce(STRIDA_MEAN, tensor_of(kF32, {2}, {1, 5}), {}, tiny);
  EXPECT_TRUE(gives(narrow, {4}));
  EXPECT_EQ(narrow.planned_type, kF32);
  const Case whole =
      reduce(STRIDA_SUM, filled(kU8, {3}, 1), {}, {.weights = filled(kF16, {}, 0.5)});
  EXPECT_TRUE(gives(whole, {1.5}));
  EXPECT_EQ(whole.planned_type, kF64);
}

TEST(Count, LeavesOutNansAndMaskedElementsOfAnyType) {
  const ReduceOptions masked{.where = tensor_of(kBool, {3}, {1, 0, 1})};
  EXPECT_TRUE(gives(reduce(STRIDA_COUNT, tensor_of(kF16, {3}, {kInf, 0, kNan})), {2}));
  EXPECT_TRUE(gives(reduce(STRIDA_COUNT, filled(kI32, {2, 3}, 0), AxisList{1}), {3, 3}));
  EXPECT_TRUE(gives(reduce(STRIDA_COUNT, filled(kBool, {2, 3}, 0), {}, masked), {4}));
}

// One row repeats, so the tensor takes next to no memory.
TEST(Count, StaysExactBeyondTheWholeNumbersOfFloat32) {
  constexpr int64_t kRows = 16'403;
  if (!fits(kRows * 1024)) return;
  Tensor x = filled(kF32, {1, 1024}, 1);
  x.values[5] = from_double(kF32, kNan);
  for (Case call : {reduce(STRIDA_COUNT, x), moments(x, {}, {.skipna = true})}) {
    const Role role = call.arguments.op == Operator::kMoments ? Role::kIndices : Role::kOut;
    call.operand(role).after = Values{kRows * 1023};
    Staged staged(call);
    const int64_t shape[] = {kRows, 1024};
    const int64_t strides[] = {0, 1};
    staged.arguments.x.shape = shape;
    staged.arguments.x.strides = strides;
    const strida_context context = backend::context();
    ASSERT_EQ(finish(staged.arguments.run(&context)), STRIDA_OK);
    EXPECT_TRUE(staged.holds_the_answer());
  }
}

TEST(Absent, BadOptionsAreRefused) {
  const Case call = reduce(STRIDA_SUM, filled(kI64, {2, 3}, 1), AxisList{0},
                           {.where = filled(kBool, {3}, 1), .weights = filled(kF64, {2}, 1)});
  const auto is_refused = [&](strida_status status, const char* word, auto spoil) {
    Staged staged(call);
    auto& extras = staged.arguments.extras;
    spoil(staged.arguments, *extras[static_cast<size_t>(Extra::kWhere)],
          *extras[static_cast<size_t>(Extra::kWeights)]);
    return refuses(staged, status, word);
  };
  static constexpr int64_t kTwo = 2;
  using Given = strida_tensor&;
  EXPECT_TRUE(
      is_refused(STRIDA_ERROR_TYPE, "where", [](auto&, Given where, Given) { where.dtype = kU8; }));
  EXPECT_TRUE(is_refused(STRIDA_ERROR_VALUE, "where",
                         [](auto&, Given where, Given) { where.shape = &kTwo; }));
  EXPECT_TRUE(is_refused(STRIDA_ERROR_TYPE, "weights",
                         [](auto&, Given, Given weights) { weights.dtype = kC64; }));
  static constexpr int64_t kLengths[] = {1, 3};
  for (const int64_t& length : kLengths) {
    EXPECT_TRUE(is_refused(STRIDA_ERROR_VALUE, "vector of 2",
                           [&](auto&, Given, Given weights) { weights.shape = &length; }));
  }
  EXPECT_TRUE(
      is_refused(STRIDA_ERROR_VALUE, "overlaps weights", [](auto& all, Given, Given weights) {
        weights.data = all.out.data;
        weights.byte_offset = all.out.byte_offset;
      }));
  EXPECT_TRUE(is_refused(STRIDA_ERROR_VALUE, "weights",
                         [](auto& all, Given, Given) { all.reduction = STRIDA_PROD; }));
  EXPECT_TRUE(is_refused(STRIDA_ERROR_VALUE, "ddof", [](auto& all, Given, Given) {
    all.reduction = STRIDA_VAR;
    all.reduce.ddof = 1;
  }));
  EXPECT_TRUE(is_refused(STRIDA_ERROR_TYPE, "dtype",
                         [](auto& all, Given, Given) { all.reduce.dtype = kI64; }));
  EXPECT_TRUE(
      is_refused(STRIDA_ERROR_VALUE, "ddof", [](auto& all, Given, Given) { all.reduce.ddof = 1; }));
  EXPECT_TRUE(is_refused(STRIDA_ERROR_VALUE, "reserved",
                         [](auto& all, Given, Given) { all.reduce.reserved = 1; }));
}

}  // namespace
}  // namespace conformance
