// Faults that any operator can meet: in each of its tensors, its context and its options.

#include <functional>

#include "conformance/cases/group_reduce_cases.hpp"
#include "conformance/cases/moving_cases.hpp"
#include "conformance/cases/quantile_cases.hpp"
#include "conformance/cases/reduce_cases.hpp"
#include "conformance/cases/select_cases.hpp"
#include "conformance/cases/token_cases.hpp"
#include "conformance/suite.hpp"

namespace conformance {
namespace {

// A valid call in which every tensor that the operator can take is present, and none is empty.
Case full_call(Operator op) {
  const Tensor x = generate(kF32, {3, 4, 500}, Data::kNoise);
  const Tensors list{generate(kF32, {5, 6}, Data::kNoise), x};
  const Mesh mesh{{{1, filled(kI64, {2}, 1)}, {2, filled(kI32, {30}, 2)}}};
  const Tensor values = generate(kF32, {3, 2, 30}, Data::kNoise);
  const Tensor where = filled(kBool, {4, 500}, 1);
  const Tensor bitmask = filled(kI32, {3, 4, 16}, -2);
  const Tensor halves = filled(kF32, {3, 4}, 0.5);
  const Tensor nines = filled(kI32, {3, 4}, 9);
  const TokenOptions scoring{.temperature = halves, .where = where, .bitmask = bitmask};
  switch (op) {
    case Operator::kReduce:
      return reduce(STRIDA_SUM, x, AxisList{1}, {.where = where, .weights = x});
    case Operator::kMoments:
      return moments(x, AxisList{1}, {.where = where});
    case Operator::kComoments:
    case Operator::kCov:
    case Operator::kCorr:
      return pairs(op, x, generate(kF32, {4, 500}, Data::kNoise), AxisList{1}, {.where = where});
    case Operator::kMoving:
      return moving(STRIDA_STD, x, {.window = 200});
    case Operator::kMovingQuantile:
      return moving_quantile(x, 0.5, {.window = 20});
    case Operator::kGroupReduce:
      return group_reduce(STRIDA_SUM, x, filled(kI32, {4}, 1), 2, 1,
                          {.where = where, .weights = x});
    case Operator::kQuantile:
      return quantile(x, {0.1, 0.5}, AxisList{2}, {.where = where});
    case Operator::kGroupQuantile:
      return group_quantile(x, filled(kI32, {4}, 1), 2, {0.1, 0.5}, 1, {.where = where});
    case Operator::kLogProbs:
      return log_probs(x, nines, scoring);
    case Operator::kLogProbsGradient:
      return log_probs_gradient(x, nines, halves, scoring);
    case Operator::kTokenScores:
      return token_scores(x, nines, scoring);
    case Operator::kTokenScoresGradient:
      return token_scores_gradient(x, nines, {halves, halves, halves}, scoring);
    case Operator::kPenalize:  // of a narrow type, so that no overlap makes it a call in place
      return penalize(filled(kF16, x.shape, 1),
                      {filled(kI64, {3, 4, 7}, 9), filled(kI32, {4, 2}, 8), filled(kF32, {4, 2}, 1),
                       nines, halves, halves, halves});
    case Operator::kKeptTokens:
      return kept_tokens(x, {halves, nines, halves, halves, {}, {}, {}, where, bitmask});
    case Operator::kSample:
      return sample(x, {halves, nines, halves, halves, nines, nines, std::nullopt, where, bitmask});
    case Operator::kTopkUpdate:
      return topk_update({filled(kF32, {3, 4, 5}, 0), filled(kI64, {3, 4, 5}, -1)}, x,
                         {.x_ids = filled(kI32, {500}, 7), .where = where});
    case Operator::kTopk:
      return topk(x, 100, 2,
                  {.lengths = filled(kI32, {3, 4}, 400), .where = where, .bitmask = bitmask});
    case Operator::kKthValue:
      return kth_value(x, 100);
    case Operator::kMeshTake:
      return mesh_take(x, mesh);
    case Operator::kMeshSet:
      return mesh_set(x, mesh, values);
    case Operator::kMeshAdd:
      return mesh_add(x, mesh, values);
    case Operator::kCheckNonFinite:
      return check_non_finite(list, filled(kF32, {}, 2));
    case Operator::kGlobalNorm:
      return global_norm(list);
    case Operator::kFlatten:
      return flatten(list);
    default:
      return unflatten(generate(kF32, {6030}, Data::kNoise), list);
  }
}

class BadDescriptor : public testing::TestWithParam<Operator> {
 protected:
  void SetUp() override { backend::configure(0); }

  // Spoils each tensor in turn, and expects an error that names it.
  void expect_refused(strida_status status, const std::function<void(strida_tensor&)>& spoil) {
    const Arguments valid = staged_.arguments;
    for (const Operand& operand : call_.operands) {
      spoil(operand.slot(staged_.arguments));
      EXPECT_TRUE(refuses(staged_, status, operand.name(GetParam())));
      staged_.arguments = valid;
    }
  }

  static std::function<void(strida_tensor&)> reshaped(const Ints& shape, const int64_t* strides) {
    return [&shape, strides](strida_tensor& tensor) {
      tensor.ndim = static_cast<int32_t>(shape.size());
      tensor.shape = shape.data();
      tensor.strides = strides;
    };
  }

  void set_options_size(size_t size) {
    Arguments& all = staged_.arguments;
    all.reduce.struct_size = all.topk.struct_size = all.kth_value.struct_size = size;
    all.moving.struct_size = all.moving_quantile.struct_size = size;
    all.mesh.struct_size = all.check.struct_size = all.flatten.struct_size = size;
    all.group_quantile.struct_size = size;
    all.group.struct_size = all.update.struct_size = all.quantile.struct_size = size;
    all.log_probs_options_size = all.sample_options_size = size;
    all.kept_options_size = all.penalize_options_size = size;
  }

  const Case call_ = full_call(GetParam());
  Staged staged_{call_};
  strida_context context_ = backend::context();
  const std::string name_ = name_of(GetParam(), STRIDA_SUM);
};

TEST_P(BadDescriptor, TheUnspoiledCallIsValid) { EXPECT_TRUE(conforms(call_)); }

TEST_P(BadDescriptor, Rank) {
  expect_refused(STRIDA_ERROR_VALUE, reshaped(Ints(STRIDA_MAX_RANK + 1, 1), nullptr));
  expect_refused(STRIDA_ERROR_VALUE, [](strida_tensor& tensor) { tensor.ndim = -1; });
  expect_refused(STRIDA_ERROR_VALUE, [](strida_tensor& tensor) { tensor.ndim = INT32_MAX; });
}

TEST_P(BadDescriptor, NegativeExtent) {
  expect_refused(STRIDA_ERROR_VALUE, reshaped({-1}, nullptr));
  expect_refused(STRIDA_ERROR_VALUE, reshaped({0, INT64_MIN}, nullptr));
}

TEST_P(BadDescriptor, SizeThatOverflows) {
  const Ints zeros{0, 0};
  expect_refused(STRIDA_ERROR_VALUE, reshaped({int64_t{1} << 32, int64_t{1} << 32}, nullptr));
  expect_refused(STRIDA_ERROR_VALUE, reshaped({INT64_MAX, 3}, zeros.data()));
  expect_refused(STRIDA_ERROR_VALUE, [](strida_tensor& tensor) {
    static const Ints kShape{int64_t{1} << 62};
    reshaped(kShape, nullptr)(tensor);
    if (size_of(tensor.dtype) == 1) tensor.dtype = kI16;
  });
}

TEST_P(BadDescriptor, StrideThatOverflows) {
  for (const int64_t stride : {INT64_MAX, INT64_MIN, int64_t{1} << 62}) {
    const Ints shape{2};
    const Ints strides(STRIDA_MAX_RANK, stride);
    expect_refused(STRIDA_ERROR_VALUE, [&](strida_tensor& tensor) {
      if (tensor.ndim == 0) reshaped(shape, nullptr)(tensor);
      tensor.strides = strides.data();
    });
  }
}

TEST_P(BadDescriptor, NullShape) {
  expect_refused(STRIDA_ERROR_VALUE, [](strida_tensor& tensor) {
    tensor.ndim = std::max(tensor.ndim, 1);
    tensor.shape = nullptr;
  });
}

TEST_P(BadDescriptor, NullData) {
  expect_refused(STRIDA_ERROR_VALUE, [](strida_tensor& tensor) { tensor.data = nullptr; });
}

TEST_P(BadDescriptor, MisalignedData) {
  expect_refused(STRIDA_ERROR_VALUE, [](strida_tensor& tensor) {
    if (size_of(tensor.dtype) == 1) tensor.dtype = kI16;  // A byte is aligned anywhere.
    tensor.byte_offset += 1;
    if (((reinterpret_cast<uintptr_t>(tensor.data) + tensor.byte_offset) & 1) == 0)
      tensor.byte_offset += 1;
  });
}

TEST_P(BadDescriptor, UnknownType) {
  for (const Type type :
       {Type{STRIDA_FLOAT, 8, 1}, Type{STRIDA_INT, 24, 1}, Type{STRIDA_BOOL, 32, 1},
        Type{STRIDA_BFLOAT, 32, 1}, Type{STRIDA_FLOAT, 32, 4}, Type{3, 64, 1}, Type{}}) {
    expect_refused(STRIDA_ERROR_TYPE, [&](strida_tensor& tensor) { tensor.dtype = type; });
  }
}

TEST_P(BadDescriptor, UnknownDevice) {
  expect_refused(STRIDA_ERROR_TYPE, [](strida_tensor& tensor) { tensor.device.type = 4; });
}

TEST_P(BadDescriptor, DestinationThatOverlapsItself) {
  const Ints zeros(STRIDA_MAX_RANK);
  for (const Operand& operand : call_.operands) {
    if (!operand.after || operand.tensor.rank() == 0) continue;
    Staged spoiled(call_);
    operand.slot(spoiled.arguments).strides = zeros.data();
    EXPECT_TRUE(refuses(spoiled, STRIDA_ERROR_VALUE, "overlap"));
  }
}

TEST_P(BadDescriptor, DestinationThatOverlapsAnotherTensor) {
  for (const Operand& destination : call_.operands) {
    for (const Operand& other : call_.operands) {
      if (!destination.after || &other == &destination || other.on_host) continue;
      Staged spoiled(call_);
      strida_tensor& moved = other.slot(spoiled.arguments);
      const strida_tensor& target = destination.slot(spoiled.arguments);
      const uintptr_t address = reinterpret_cast<uintptr_t>(target.data) + target.byte_offset;
      moved.data = reinterpret_cast<void*>(address - address % size_of(moved.dtype));
      moved.byte_offset = 0;
      EXPECT_TRUE(refuses(spoiled, STRIDA_ERROR_VALUE, "overlap"));
    }
  }
}

TEST_P(BadDescriptor, ShortWorkspace) {
  strida_plan plan{sizeof plan};
  ASSERT_EQ(staged_.arguments.query(&context_, &plan), STRIDA_OK);
  if (plan.workspace_size == 0) return;
  const Buffer workspace(plan.workspace_size);
  context_.workspace = workspace.data();
  context_.workspace_size = plan.workspace_size - 1;
  EXPECT_TRUE(refused(staged_.arguments.run(&context_), STRIDA_ERROR_WORKSPACE,
                      {name_, "workspace", std::to_string(plan.workspace_size)}));
  EXPECT_TRUE(staged_.is_untouched());
}

TEST_P(BadDescriptor, StructSizeThatWasNeverSet) {
  strida_plan plan{};
  EXPECT_TRUE(
      refused(staged_.arguments.query(&context_, &plan), STRIDA_ERROR_VALUE, {name_, "plan"}));
  EXPECT_TRUE(
      refused(staged_.arguments.query(&context_, nullptr), STRIDA_ERROR_VALUE, {name_, "plan"}));
  context_.struct_size = 0;
  EXPECT_TRUE(refused(staged_.arguments.run(&context_), STRIDA_ERROR_VALUE, {name_, "context"}));
  if (GetParam() == Operator::kGlobalNorm) return;
  set_options_size(0);
  EXPECT_TRUE(refuses(staged_, STRIDA_ERROR_VALUE, "options"));
}

INSTANTIATE_TEST_SUITE_P(, BadDescriptor, testing::ValuesIn(kOperators), operator_name);

}  // namespace
}  // namespace conformance
