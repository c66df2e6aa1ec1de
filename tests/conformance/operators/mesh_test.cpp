#include "conformance/suite.hpp"

namespace conformance {
namespace {

constexpr std::array kMeshOperators{Operator::kMeshTake, Operator::kMeshSet, Operator::kMeshAdd};

testing::AssertionResult dense_conforms(Operator op, Type type, const Ints& shape,
                                        const Ints& lengths, bool batched = false) {
  if (op == Operator::kMeshAdd && type.code == STRIDA_COMPLEX) type = kF64;
  Ints selection = lengths;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (lengths[axis] == kWhole) selection[axis] = shape[axis];
  }
  if (!worth_running(std::max(count_of(shape), count_of(selection)))) {
    return testing::AssertionSuccess();
  }
  return conforms(any_mesh(op, generate(type, shape, Data::kNoise), lengths, batched));
}

// A valid case on a 3 x 5 x 7 tensor, in which a test can plant a bad index.
Case with_indices_of(Type type, Operator op, bool batched) {
  const Tensor x = generate(kF32, {3, 5, 7}, Data::kNoise);
  const Mesh mesh{{{1, filled(type, batched ? Ints{3, 2} : Ints{2}, 1)},
                   {2, filled(type, batched ? Ints{3, 40} : Ints{40}, 2)}},
                  batched};
  if (op == Operator::kMeshTake) return mesh_take(x, mesh);
  return (op == Operator::kMeshSet ? mesh_set : mesh_add)(x, mesh, filled(kF32, {}, 1));
}

TEST(Mesh, EveryPermutationAndAxisSubset) {
  const Ints shape{3, 5, 2, 7};
  Ints order = iota(4);
  do {
    for (int subset = 0; subset < 16; ++subset) {
      for (const Operator op : kMeshOperators) {
        if (!worth_running(2000)) continue;
        Ints lengths(4, kWhole);
        for (int axis = 0; axis < 4; ++axis) {
          if ((subset >> axis & 1) != 0) lengths[axis] = dice().between(1, 6);
        }
        const Tensor x =
            laid_out(generate(any_type_for(op), shape, any_data()), permuted_strides(shape, order));
        ASSERT_TRUE(conforms(any_mesh(op, x, lengths, lengths[0] == kWhole && dice().coin())));
      }
    }
  } while (std::next_permutation(order.begin(), order.end()));
}

TEST(Mesh, EveryTypeOnRowsColumnsAndBoth) {
  for (const Operator op : kMeshOperators) {
    for (const Type type : kAllTypes) {
      for (const bool batched : {false, true}) {
        for (const Ints& lengths :
             {Ints{kWhole, 23, kWhole}, Ints{kWhole, kWhole, 83}, Ints{kWhole, 9, 37}}) {
          ASSERT_TRUE(dense_conforms(op, type, {3, 11, 67}, lengths, batched));
        }
      }
    }
  }
}

TEST(Mesh, EveryLengthOfARunAndOfAnIndex) {
  for (int64_t length = 0; length <= 270; ++length) {
    for (const Operator op : kMeshOperators) {
      ASSERT_TRUE(dense_conforms(op, any_type_for(op), {5, length}, {9, kWhole}));
      ASSERT_TRUE(dense_conforms(op, any_type_for(op), {3, 97}, {kWhole, length}));
    }
  }
}

TEST(Mesh, ShapesThatAreSharedOutAmongThreads) {
  struct Problem {
    Ints shape;
    Ints lengths;
    bool batched = false;
  };
  const std::vector<Problem> problems{{{1009, 257}, {1201, kWhole}},
                                      {{7, 129}, {2503, kWhole}},
                                      {{3, 70'001}, {4, kWhole}},
                                      {{40'009, 4}, {70'001, kWhole}},
                                      {{311, 1009}, {kWhole, 701}},
                                      {{521, 523}, {487, 601}},
                                      {{300'007}, {140'009}},
                                      {{13}, {140'009}},
                                      {{5, 211, 223}, {kWhole, 307, kWhole}, true},
                                      {{7, 199, 211}, {kWhole, 181, 191}, true},
                                      {{4001, 64}, {kWhole, 33}, true}};
  for (const auto& [shape, lengths, batched] : problems) {
    for (const Operator op : kMeshOperators) {
      const Type type = dice().coin() ? kF32 : any_type_for(op);
      ASSERT_TRUE(dense_conforms(op, type, shape, lengths, batched));
    }
  }
}

TEST(Mesh, CopiesLargerThanACache) {
  for (const Operator op : {Operator::kMeshTake, Operator::kMeshSet}) {
    ASSERT_TRUE(dense_conforms(op, kC128, {3001, 353}, {3001, kWhole}));
    ASSERT_TRUE(dense_conforms(op, kC128, {101, 10'501}, {103, kWhole}));
  }
}

TEST(Mesh, ALongIndexKeepsItsOrderOnEveryRow) {
  for (const Operator op : kMeshOperators) {
    ASSERT_TRUE(dense_conforms(op, kF32, {2, 1009}, {3, 70'001}));
    ASSERT_TRUE(dense_conforms(op, kF64, {300'007}, {100'003}));
  }
}

TEST(Mesh, SixteenBitSumsWithFewAndManyDuplicates) {
  for (const Type type : {kF16, kBF16}) {
    const auto adds = [&](const Ints& shape, const Ints& lengths, bool batched = false) {
      return dense_conforms(Operator::kMeshAdd, type, shape, lengths, batched);
    };
    ASSERT_TRUE(adds({101}, {40'009}));
    ASSERT_TRUE(adds({200'003}, {20'011}));
    ASSERT_TRUE(adds({37, 2503}, {61, kWhole}));
    ASSERT_TRUE(adds({23, 9001}, {29, 7001}));
    ASSERT_TRUE(adds({5003, 67}, {kWhole, 7}, true));
  }
}

TEST(Mesh, AShortIndexIntoALongAxis) {
  for (const Operator op : kMeshOperators) {
    ASSERT_TRUE(dense_conforms(op, kF16, {200'003}, {50}));
    ASSERT_TRUE(dense_conforms(op, kI8, {2, 70'001}, {kWhole, 3000}, true));
  }
}

TEST(Mesh, AddKeepsTheBitsOfWhatItDoesNotSelect) {
  for (const Type type : kFloatTypes) {
    const Tensor x = generate(type, {9, 40}, Data::kSpecial);
    for (const int32_t axis : {0, 1}) {
      const Mesh mesh{.index = {{axis, tensor_of(kI32, {4}, {3, -1, 3, 7})}}, .skip = true};
      EXPECT_TRUE(conforms(mesh_add(x, mesh, filled(type, {}, -0.0))));
    }
  }
}

TEST(Mesh, ABadIndexIsReportedAndNothingIsWritten) {
  for (const Operator op : kMeshOperators) {
    for (const Type type : kIntegerTypes) {
      const bool is_signed = type.code == STRIDA_INT;
      Values bad{7, highest(type), is_signed ? lowest(type) : highest(type) - 1};
      if (is_signed) bad.push_back(truncated(type, -8));
      if (type.bits == 64) bad.push_back(Bits{1} << 32);
      for (const Bits bits : bad) {
        if (!worth_running(1000)) continue;
        const Case good = with_indices_of(type, op, dice().coin());
        Case call = good;
        Values& positions = call.operands.at(1).tensor.values;
        positions[dice().below(std::ssize(positions))] = bits;
        const std::string as_given = is_signed
                                         ? std::to_string(static_cast<int64_t>(widened(type, bits)))
                                         : std::to_string(bits);

        const Staged staged(call);
        const strida_context context = backend::context();
        strida_status status = staged.arguments.run(&context);
        if (backend::traits().defers_bad_index) {
          ASSERT_EQ(status, STRIDA_OK) << strida_last_error();
          status = finish(status);
        }
        ASSERT_TRUE(refused(status, STRIDA_ERROR_INDEX, {as_given, "axis 2", "7"}));
        // A queued take cannot hold back its whole result.
        if (op != Operator::kMeshTake || !backend::traits().defers_bad_index) {
          ASSERT_TRUE(staged.is_untouched());
        }
        ASSERT_TRUE(conforms(good));
      }
    }
  }
}

TEST(Mesh, ABadIndexIsFoundAnywhereInALongVector) {
  constexpr int64_t kLength = 70'001;
  for (const Type type : {kI32, kI64}) {
    for (const int64_t first : {int64_t{0}, dice().below(kLength), kLength - 1}) {
      if (!worth_running(kLength)) continue;
      Tensor positions = filled(type, {kLength}, -7);
      positions.values.back() = 9;
      positions.values[first] = truncated(type, dice().coin() ? 7 : -8);
      const Case call = mesh_set(filled(kF32, {7}, 0), {{{0, positions}}}, filled(kF32, {}, 1));
      const Staged staged(call);
      const strida_context context = backend::context();
      const strida_status status = finish(staged.arguments.run(&context));
      // A device records whichever fault it meets first.
      const bool is_ordered = !backend::traits().defers_bad_index;
      const std::string place = "position " + (is_ordered ? std::to_string(first) : "");
      ASSERT_TRUE(refused(status, STRIDA_ERROR_INDEX, {place}));
      ASSERT_TRUE(staged.is_untouched());
    }
  }
}

}  // namespace
}  // namespace conformance
