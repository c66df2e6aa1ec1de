// penalize against its contract.
#include "conformance/cases/token_cases.hpp"
#include "conformance/suite.hpp"

namespace conformance {
namespace {

Tensor list_of(Type type, const Numbers& items) {
  return tensor_of(type, {std::ssize(items)}, items);
}

// Whether the call is refused with these words, by itself or on CUDA later.
testing::AssertionResult fails(const Case& call, strida_status status,
                               std::initializer_list<std::string_view> words) {
  const Staged staged(call);
  const strida_context context = backend::context();
  const testing::AssertionResult result =
      refused(finish(staged.arguments.run(&context)), status, words);
  return !result || backend::traits().defers_bad_index ? result : staged.is_untouched();
}

TEST(Penalize, TakesItsStepsInTheOrderOfTheContract) {
  const PenalizeOptions options{.history = list_of(kI32, {0, 1, 1, -1, 2, 2, 3, 1}),
                                .bias_ids = list_of(kI8, {3, 4, -1, 3, 5}),
                                .bias_values = list_of(kF16, {-8, 1, kNan, -4, -kInf}),
                                .prompt_length = integer(4),
                                .repetition = real(2),
                                .frequency = real(0.25),
                                .presence = real(1)};
  EXPECT_TRUE(gives(penalize(list_of(kBF16, {8, -8, 8, 8, 8, 8, 8}), options),
                    {4, -17.25, 2.5, -9.25, 9, -kInf, 8}));
}

TEST(Penalize, RoundsEachStepToFloat32AndThenOnceToTheLogits) {
  PenalizeOptions options{.bias_ids = list_of(kI64, {0, 0, 0, 1, 1}),
                          .bias_values = list_of(kF64, {0x1p24, 1, -0x1p24, 0.75, 0.75})};
  const Tensor logits = list_of(kBF16, {0, 256});
  EXPECT_TRUE(gives(penalize(logits, options), {0, 257.5}));
  options.in_place = true;
  EXPECT_TRUE(gives(penalize(logits, options), {0, 258}, Role::kX));
}

TEST(Penalize, ConformsOnLongHistories) {
  for (const Ints& shape : {Ints{1, 151'936}, Ints{9, 5000}, Ints{700, 30}}) {
    if (!worth_running(count_of(shape))) continue;
    const Tensor bias_ids = generate_positions({300}, shape[1], false);
    ASSERT_TRUE(conforms(penalize(normal_logits(dice().pick({kBF16, kF32}), shape, 3),
                                  {.history = generate_positions({shape[0], 600}, shape[1], false),
                                   .bias_ids = bias_ids,
                                   .bias_values = generate(kF32, bias_ids.shape, Data::kNoise),
                                   .prompt_length = integer(100),
                                   .repetition = real(1.1),
                                   .frequency = real(0.1),
                                   .presence = real(0.2),
                                   .in_place = dice().coin()})));
  }
}

TEST(BadPenalize, NamesTheFirstBadIdOrRow) {
  const Tensor logits = laid_out(filled(kF32, {3, 40}, 0), {-40, 1});
  const Tensor ids = filled(kU64, {3, 2}, 39);
  const Tensor ones = filled(kF64, {3}, 1);
  const auto spoiled = [&](Extra extra, Bits bits) {
    Case call = penalize(logits, {ids, ids, real(1), filled(kI8, {3}, 1), ones, ones, ones});
    for (Operand& operand : call.operands) {
      if (operand.role != Role::kExtra || operand.item != static_cast<size_t>(extra)) continue;
      std::fill(operand.tensor.values.begin() + 1, operand.tensor.values.end(), bits);
    }
    return call;
  };
  EXPECT_TRUE(fails(spoiled(Extra::kHistory, 40), STRIDA_ERROR_INDEX,
                    {"history: ", "below 40, got 40 at position 1"}));
  EXPECT_TRUE(fails(spoiled(Extra::kBiasIds, ~Bits{0}), STRIDA_ERROR_INDEX,
                    {"bias_ids: ", "got 18446744073709551615 at position 1"}));
  EXPECT_TRUE(
      fails(spoiled(Extra::kPromptLength, 0xff), STRIDA_ERROR_VALUE, {"prompt_length: ", "row 1"}));
  for (const double bad : {0.0, -1.0, 1e-50, 1e39, kNan}) {
    EXPECT_TRUE(fails(spoiled(Extra::kRepetition, from_double(kF64, bad)), STRIDA_ERROR_VALUE,
                      {"repetition: ", "row 1"}));
  }
  EXPECT_TRUE(fails(spoiled(Extra::kFrequency, from_double(kF64, kInf)), STRIDA_ERROR_VALUE,
                    {"frequency: ", "row 1"}));
  EXPECT_TRUE(fails(spoiled(Extra::kPresence, from_double(kF64, kNan)), STRIDA_ERROR_VALUE,
                    {"presence: ", "row 1"}));
}

TEST(BadPenalize, NamesTheArgument) {
  const auto refuses_extra = [&](Extra extra, const Tensor& tensor, strida_status status,
                                 std::string_view word) {
    Case call = penalize(filled(kF16, {3, 40}, 0), {});
    add_extra(call, extra, tensor);
    return refuses(Staged(call), status, word);
  };
  EXPECT_TRUE(
      refuses_extra(Extra::kHistory, filled(kF32, {3, 2}, 1), STRIDA_ERROR_TYPE, "history"));
  EXPECT_TRUE(
      refuses_extra(Extra::kHistory, filled(kI32, {2, 3}, 1), STRIDA_ERROR_VALUE, "history"));
  EXPECT_TRUE(refuses_extra(Extra::kHistory, filled(kI32, {}, 1), STRIDA_ERROR_VALUE, "history"));
  EXPECT_TRUE(
      refuses_extra(Extra::kBiasIds, filled(kI32, {2}, 1), STRIDA_ERROR_VALUE, "bias_values"));
  EXPECT_TRUE(refuses_extra(Extra::kBiasValues, real(1), STRIDA_ERROR_VALUE, "bias_ids"));

  // Only the logits' own elements, each in its place, may be the destination.
  const Case square = penalize(filled(kF32, {4, 4}, 0), {});
  Staged transposed(square);
  const Ints strides{1, 4};
  transposed.arguments.out = transposed.arguments.x;
  transposed.arguments.out.strides = strides.data();
  EXPECT_TRUE(refuses(transposed, STRIDA_ERROR_VALUE, "overlaps logits"));
}

}  // namespace
}  // namespace conformance
