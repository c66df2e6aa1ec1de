// The 8-bit floats, complex sums, narrower values and abs_max, against values that are written out.
#include "conformance/cases/complex_cases.hpp"
#include "conformance/suite.hpp"

namespace conformance {
namespace {

TEST(Float8, ConversionsRoundToEvenAndOnlyE5M2Overflows) {
  const Tensor x = tensor_of(kF32, {9}, {17, 19, 464, 1e9, -kInf, 0x1p-10, 0x1.8p-9, 61440, kNan});
  EXPECT_TRUE(
      gives(flatten({x}, STRIDA_ORDER_C, kE4M3), {16, 20, 448, 448, -448, 0, 0x1p-8, 448, kNan}));
  EXPECT_TRUE(gives(flatten({x}, STRIDA_ORDER_C, kE5M2),
                    {16, 20, 448, kInf, -kInf, 0x1p-10, 0x1.8p-9, kInf, kNan}));
}

TEST(Float8, EveryValueIsWidenedComparedAndScaled) {
  for (const Type type : {kE4M3, kE5M2}) {
    Tensor x = filled(type, {256}, 0);
    for (Bits bits = 0; bits < 256; ++bits) x.values[bits] = bits;
    for (const Type to : kFloatTypes) EXPECT_TRUE(conforms(flatten({x}, STRIDA_ORDER_C, to)));
    EXPECT_TRUE(conforms(topk(x, 256, 0, {.smallest = dice().coin()})));
    EXPECT_TRUE(conforms(check_non_finite({x}, filled(kF32, {}, 1.5))));
    for (const strida_reduction reduction : {STRIDA_SUM, STRIDA_MIN, STRIDA_MAX, STRIDA_ABS_MAX}) {
      EXPECT_TRUE(conforms(reduce(reduction, x, AxisList{})));
    }
  }
}

TEST(Float8, SumsAreFloat32AndE4M3Saturates) {
  const Tensor x = filled(kE4M3, {1, 3}, 448);
  EXPECT_TRUE(gives(reduce(STRIDA_SUM, x), {1344}));
  EXPECT_TRUE(gives(reduce(STRIDA_SUM, x, std::nullopt, {.dtype = kE4M3}), {448}));
  EXPECT_TRUE(gives(topk(x, 2, 1, {.lengths = filled(kI32, {1}, 1)}), {448, -448}));
}

TEST(Float8, AScaledE4M3ThatSaturatesSetsTheFlag) {
  for (const int64_t length : {2, 5000}) {
    Tensor x = filled(kE4M3, {length}, 1);
    x.values.back() = from_double(kE4M3, -256);
    EXPECT_TRUE(gives(check_non_finite({x}, filled(kF32, {}, 464.0 / 256)), {0}));
    EXPECT_TRUE(gives(check_non_finite({x}, filled(kF32, {}, -465.0 / 256)), {1}));
  }
}

TEST(Float8, WiderFloatsAreSummedIntoThem) {
  for (const Type type : {kF16, kBF16, kF32, kF64}) {
    for (const Ints& shape : {Ints{300, 5}, Ints{3, 9001}}) {
      const Tensor x = generate(type, shape, Data::kNoise);
      for (const int32_t axis : {0, 1})
        EXPECT_TRUE(conforms(reduce(STRIDA_SUM, x, AxisList{axis}, {.dtype = kE4M3})));
    }
  }
}

TEST(AbsMax, GivesTheLargestMagnitude) {
  for (const Type type : kFloatTypes) {
    const Tensor x = tensor_of(type, {3, 3}, {1, -6, 4, -0.0, -0.0, -0.0, 2, -kNan, 3});
    EXPECT_TRUE(gives(reduce(STRIDA_ABS_MAX, x, AxisList{1}), {6, 0.0, kNan}));
  }
  const Case call = reduce(STRIDA_ABS_MAX, filled(kF32, {4}, 1));
  Staged staged(call);
  staged.arguments.x.dtype = staged.arguments.out.dtype = kI32;
  EXPECT_TRUE(refuses(staged, STRIDA_ERROR_TYPE, "float"));
}

TEST(NarrowerValues, AreAddedIfTheTypeOfXHoldsThemAndElseRefused) {
  for (const Type type : kRealTypes) {
    const std::vector<Type> held = types_held_by(type);
    for (const Type narrow : kRealTypes) {
      const int64_t run = dice().pick({1, 5, 40, 1100});
      const Mesh mesh{.index = {{0, generate_positions({run == 1 ? 1500 : 9}, 7, false)}}};
      const Tensor x = generate(type, {7, run}, Data::kNoise);
      const Ints shape = oracle::selection_shape(x.shape, mesh);
      if (std::find(held.begin(), held.end(), narrow) != held.end()) {
        if (!worth_running(count_of(shape))) continue;
        ASSERT_TRUE(conforms(mesh_add(x, mesh, readable(generate(narrow, shape, any_data())))));
        ASSERT_TRUE(conforms(mesh_add(x, mesh, generate(narrow, {}, Data::kNoise))));
      } else {
        const Case call = mesh_add(x, mesh, filled(narrow, {}, 1));
        ASSERT_TRUE(refuses(Staged(call), STRIDA_ERROR_TYPE, "values"));
      }
    }
  }
}

TEST(Complex, SumsAndMeansGoPartByPart) {
  for (int round = 0; round < 150; ++round) {
    const int rank = dice().pick({0, 1, 2, 2, 3, STRIDA_MAX_RANK});
    const Ints shape = any_shape(rank, round % 10 == 0 ? 60'000 : 1500);
    if (!worth_running(2 * count_of(shape))) continue;
    AxisList axes;
    for (int32_t axis = 0; axis < rank; ++axis) {
      if (dice().coin()) axes.push_back(axis);
    }
    const ReduceOptions options{dice().coin(), dice().pick({kDefault, kF32, kF64})};
    const Tensor x = complex_tensor(dice().pick({kF32, kF64}), shape, readable_strides(shape));
    Case call = as_complex(reduce(dice().pick({STRIDA_SUM, STRIDA_MEAN}), x, axes, options),
                           {Role::kX, Role::kOut});
    call.operand(Role::kOut).tensor.strides =
        strides_of_parts(writable_strides(call.planned_shape));
    if (options.dtype != kDefault) call.arguments.reduce.dtype = call.planned_type;
    ASSERT_TRUE(conforms(call));
  }
}

TEST(Complex, MeshAddGoesPartByPart) {
  for (int round = 0; round < 150; ++round) {
    const int rank = dice().pick({1, 2, 2, 3, STRIDA_MAX_RANK});
    const Ints shape = any_shape(rank, 1500);
    const auto axis = static_cast<int32_t>(dice().below(rank));
    const Mesh mesh{.index = {{axis, generate_positions({dice().size(30)}, shape[axis], true)}},
                    .skip = true};
    const Ints selection = dice().one_in(4) ? Ints{} : oracle::selection_shape(shape, mesh);
    if (!worth_running(2 * count_of(selection))) continue;
    const Type part = dice().pick({kF32, kF64});
    const Tensor values =
        complex_tensor(dice().pick({kF32, part}), selection, readable_strides(selection));
    Case call =
        as_complex(mesh_add(complex_tensor(part, shape, writable_strides(shape)), mesh, values),
                   {Role::kX, Role::kValues});
    call.operand(Role::kValues).on_host = values.values.size() == 2 && dice().coin();
    ASSERT_TRUE(conforms(call));
  }
}

TEST(Complex, OtherReductionsAndRealResultsAreRefused) {
  const Case call = reduce(STRIDA_SUM, filled(kF64, {4}, 1));
  for (const strida_reduction reduction : kReductions) {
    Staged staged(call);
    staged.arguments.reduction = reduction;
    staged.arguments.x.dtype = kC64;
    staged.arguments.reduce.dtype = kF64;
    EXPECT_TRUE(refuses(staged, STRIDA_ERROR_TYPE, "complex64"));
  }
}

TEST(Types, OneThatStridaLacksIsNamed) {
  const Case call = reduce(STRIDA_SUM, filled(kU8, {4}, 1));
  Staged staged(call);
  staged.arguments.x.dtype = {11, 8, 1};
  EXPECT_TRUE(refuses(staged, STRIDA_ERROR_TYPE, "float8_e4m3fnuz"));
}

}  // namespace
}  // namespace conformance
