// The ordinary calls that have a method of their own, and the edges of each.
#include "conformance/suite.hpp"

namespace conformance {
namespace {

TEST(Everyday, ExtremesOfBoolsFindTheFirstOfAValueAnywhere) {
  for (const int64_t length : {255, 256, 321, 700'001}) {
    for (const int64_t place : {int64_t{0}, int64_t{64}, length / 2, length - 1, length}) {
      const int64_t rows = length > 1000 ? 1 : 5;
      if (!fits(rows * length) || !worth_running(rows * length)) continue;
      const bool largest = dice().coin();
      Tensor x = filled(kBool, {rows, length}, largest ? 0 : 1);
      for (int64_t later = place; later < length; later += 100'003)
        x.values[later] = largest ? 2 : 0;
      ASSERT_TRUE(conforms(reduce(largest ? STRIDA_MAX : STRIDA_MIN, x, AxisList{1})));
      ASSERT_TRUE(conforms(reduce(largest ? STRIDA_ARGMAX : STRIDA_ARGMIN, x, AxisList{1})));
    }
  }
}

TEST(Everyday, BatchesWithFewEntriesInEachItem) {
  for (const Operator op : {Operator::kMeshTake, Operator::kMeshSet, Operator::kMeshAdd}) {
    for (const int64_t entries : {1, 2, 3, 8, 16, 17, 32, 33}) {
      for (const Type type : {kBF16, kF16, any_type_for(op)}) {
        const Ints shape{dice().pick({1, 37, 2003}), dice().pick({3, 70, 1024, 1025})};
        if (!worth_running(count_of(shape))) continue;
        ASSERT_TRUE(conforms(
            any_mesh(op, writable(generate(type, shape, any_data())), {kWhole, entries}, true)));
      }
    }
  }
}

TEST(Everyday, TablesIndexedByBytes) {
  for (const int64_t extent : {255, 256}) {
    Tensor bytes = generate(kU8, {30'011}, Data::kAnyBits);
    const Mesh mesh{.index = {{0, bytes}}, .skip = extent < 256};
    const Tensor table = generate(any_real_type(), {extent}, Data::kNoise);
    EXPECT_TRUE(conforms(mesh_take(table, mesh)));
    EXPECT_TRUE(conforms(mesh_add(table, mesh, generate(table.type, bytes.shape, Data::kNoise))));
  }
}

// Half of the slots are never selected, and must keep their bits even if they hold NaN.
TEST(Everyday, ManyNarrowFloatsIntoFewSlots) {
  for (const Data data : {Data::kNoise, Data::kZeros, Data::kSpecial}) {
    for (const Type type : {kBF16, kF16}) {
      const Mesh mesh{.index = {{0, generate_positions({5003}, 50, true)}}, .skip = true};
      const Tensor values = generate(type, {5003}, Data::kNoise);
      EXPECT_TRUE(conforms(mesh_add(writable(generate(type, {101}, data)), mesh, values)));
    }
  }
}

TEST(Everyday, EveryRankOfAShortStack) {
  for (int64_t frames = 9; frames <= 131; ++frames) {
    const Tensor x = generate(any_real_type(), {frames, dice().between(8, 50)}, any_data());
    if (!worth_running(count_of(x.shape))) continue;
    const int64_t k = dice().coin() ? (frames + 1) / 2 : dice().between(9, frames);
    ASSERT_TRUE(conforms(any_kth_value(dice().coin() ? x : laid_out(x, {1, frames}), k, 0)));
  }
}

TEST(Everyday, MediansOfRowsThatAreHalfOneValue) {
  constexpr int64_t kLength = 150'001;
  for (const double common : {0.0, 1.0, kNan}) {
    if (!worth_running(kLength)) continue;
    Tensor x = generate(dice().pick(kFloatTypes), {kLength}, Data::kNoise);
    const bool has_two_values = dice().coin();
    int64_t others = 0;
    for (Bits& bits : x.values) {
      const bool is_common = dice().coin();
      const double other = has_two_values ? -1 : -1 - std::abs(to_double(x.type, bits));
      bits = from_double(x.type, !is_common ? other : common == 0 && dice().coin() ? -0.0 : common);
      others += is_common ? 0 : 1;
    }
    for (const int64_t k : {others - 50, others, others + 1, others + 9000}) {
      ASSERT_TRUE(conforms(kth_value(x, k, 0, {})));
    }
  }
}

}  // namespace
}  // namespace conformance
