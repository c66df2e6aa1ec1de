// Tensors that change during a call. These races are deliberate, so ThreadSanitizer runs leave them
// out.

#include <vector>

#include "conformance/suite.hpp"
#include "cpu/host.hpp"

namespace conformance {
namespace {

// Writes to the elements of a staged case's tensors, behind the library's back.
class Meddler {
 public:
  Meddler(const Case& call, Staged& staged) {
    for (const Operand& operand : call.operands) {
      const strida_tensor& view = operand.slot(staged.arguments);
      if (operand.tensor.values.empty()) continue;
      targets_.push_back({&operand, static_cast<uint8_t*>(view.data) + view.byte_offset,
                          offsets_of(operand.tensor.shape, operand.tensor.strides)});
    }
  }

  // Gives a stretch of one tensor an extreme value, random ones, or its own again.
  void meddle() {
    if (targets_.empty()) return;
    const Target& target = targets_[dice_.below(std::ssize(targets_))];
    const Tensor& tensor = target.operand->tensor;
    const int64_t style = dice_.below(5);
    const std::array ends{lowest(tensor.type), highest(tensor.type)};
    for (int64_t i = dice_.size(std::ssize(target.offsets)) - 1; i < std::ssize(target.offsets);
         ++i) {
      target.set(i, style < 2 ? ends.at(style) : style == 2 ? dice_.bits() : tensor.values[i]);
    }
  }

  void restore() const {
    for (const Target& target : targets_) {
      for (int64_t i = 0; i < std::ssize(target.offsets); ++i)
        target.set(i, target.operand->tensor.values[i]);
    }
  }

 private:
  struct Target {
    const Operand* operand;
    uint8_t* origin;
    Ints offsets;

    void set(int64_t i, Bits bits) const {
      store(operand->tensor.type, bits, origin + offsets[i] * size_of(operand->tensor.type));
    }
  };

  std::vector<Target> targets_;
  Dice dice_{dice().bits()};
};

class ChangingInputs : public testing::TestWithParam<Operator> {};

// The results mean nothing, but no access may stray: guard pages and the gaps' contents tell.
TEST_P(ChangingInputs, NeverLeadOutOfBounds) {
  ASSERT_EQ(strida_set_num_threads(2), STRIDA_OK);
  for (int i = 0; i < 24; ++i) {
    if (!worth_running(300'000)) continue;
    const Case call = any_case(GetParam(), i % 2 == 0 ? 300'000 : 10'000);
    Staged staged(call);
    Meddler meddler(call, staged);
    const auto run_a_few_times = [&](strida_context context) {
      strida_plan plan{sizeof plan};
      ASSERT_EQ(staged.arguments.query(&context, &plan), STRIDA_OK);
      const Buffer workspace(plan.workspace_size, backend::Edge::kEnd);
      context.workspace = workspace.data();
      context.workspace_size = plan.workspace_size;
      for (int round = 0; round < 4; ++round) {
        meddler.restore();
        workspace.write(Bytes(plan.workspace_size, 0x7f));
        const strida_status status = staged.arguments.run(&context);
        // A row that cannot be sampled and an id beyond int64 are faults of the data too.
        const bool blames_data = status == STRIDA_ERROR_INDEX ||
                                 refused(status, STRIDA_ERROR_VALUE, {" in row "}) ||
                                 refused(status, STRIDA_ERROR_VALUE, {"below 2^63"});
        ASSERT_TRUE(status == STRIDA_OK || blames_data) << strida_last_error();
      }
    };
    // Between the lanes and phases of a call, which is repeatable; then at any moment.
    run_a_few_times(*Lanes([&](const auto& lane) { meddler.meddle(), lane(); }).context());
    {
      const std::jthread other = in_background([&] { meddler.meddle(); });
      run_a_few_times({sizeof(strida_context)});
    }
    meddler.restore();
    ASSERT_TRUE(staged.is_untouched()) << "\nin " << call.describe();
  }
}

INSTANTIATE_TEST_SUITE_P(, ChangingInputs, testing::ValuesIn(kOperators), operator_name);

}  // namespace
}  // namespace conformance
