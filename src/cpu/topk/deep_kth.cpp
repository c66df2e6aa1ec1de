#include "cpu/topk/deep_kth.hpp"

#include "cpu/topk/tuning.hpp"

namespace strida::cpu {
namespace {

using namespace tuning::topk;
using enum SelectTask::Tensor;

// Halfway to the next rank, so that no rounding reaches it.
double q_of(const SelectTask& task) {
  const int64_t length = task.line.extent;
  const int64_t rank = task.ranking.largest ? length - task.k : task.k - 1;
  return (static_cast<double>(rank) + 0.5) / static_cast<double>(length - 1);
}

// Of equals, a quantile ranks the first lowest. So for the largest, the rows are read backwards.
QuantileProblem as_quantile(const SelectTask& task, const double* q) {
  const auto [length, stride] = task.line;
  const int64_t to_last = (length - 1) * stride[0];
  const bool backwards = task.ranking.largest;
  Axes<3> slices;
  for (int axis = 0; axis < task.rows.rank; ++axis) {
    const auto [extent, steps] = task.rows[axis];
    slices.push({extent, {steps[kX], 0, steps[kValues]}});
  }
  QuantileProblem problem{};
  problem.input = problem.result.dtype = task.ranking.dtype;
  problem.method = QuantileMethod::kLower;
  problem.skipna = true;
  problem.q = q;
  problem.q_count = 1;
  problem.by_position.push({length, {backwards ? -stride[0] : stride[0], 0}});
  problem.lay_out(slices, advance(const_cast<std::byte*>(task.x), backwards ? to_last : 0), nullptr,
                  task.values);
  return problem;
}

}  // namespace

bool DeepKth::suits(const SelectTask& task) {
  const auto [length, stride] = task.line;
  const int64_t most_batched = stride[0] == size_of(task.ranking.dtype)
                                   ? std::min(length / kCountedShare, kMostBatchedK)
                                   : kMostBatchedStridedK;
  return task.selection == Selection::kKthValue && length >= kLeastCountedLength &&
         task.k > most_batched;
}

double DeepKth::work(const SelectTask& task) {
  return kWorkPerCounted * static_cast<double>(task.rows.count() * task.line.extent);
}

DeepKth::DeepKth(const SelectTask& task, const Team& team)
    : task_(task),
      team_(team),
      q_(q_of(task)),
      problem_(as_quantile(task, &q_)),
      search_(problem_, team, true) {}

// A quantile forgets which NaN or which true byte it has found. Those rank above all else, so it is
// the k-th of them, or for the smallest one that is counted from the row's end.
template <class Bits>
void DeepKth::restore_bits(const Offsets<4>& row) const {
  const DType dtype = task_.ranking.dtype;
  const auto magnitude = static_cast<Bits>(is_float(dtype) ? sign_bit(dtype) - 1 : UINT64_MAX);
  const auto most = static_cast<Bits>(is_float(dtype) ? infinity_bits(dtype) : 0);
  const auto is_on_top = [=](Bits bits) { return static_cast<Bits>(bits & magnitude) > most; };
  std::byte* out = task_.values + row[kValues];
  if (!is_on_top(load<Bits>(out))) return;

  const int64_t length = task_.line.extent;
  const int64_t stride = task_.line.stride[0];
  const bool forwards = task_.ranking.largest;
  int64_t wanted = forwards ? task_.k : length - task_.k + 1;
  // The next `count` elements after `passed`, by ascending position.
  const auto first_of = [&](int64_t passed, int64_t count) {
    return task_.x + row[kX] + (forwards ? passed : length - passed - count) * stride;
  };
  constexpr int64_t kBlock = 128;  // its count fits a byte
  int64_t passed = 0;
  // Long steps come first, as the prefetchers cannot follow short ones that go backwards.
  for (const int64_t step : {256 * kBlock, kBlock}) {
    for (; stride == sizeof(Bits) && passed + step < length; passed += step) {
      const auto* first = reinterpret_cast<const Bits*>(first_of(passed, step));
      int64_t found = 0;
      for (const Bits* block = first; block < first + step; block += kBlock) {
        Bits in_block = 0;
        for (int64_t i = 0; i < kBlock; ++i) in_block += is_on_top(block[i]) ? 1 : 0;
        found += static_cast<int64_t>(in_block);
      }
      if (found >= wanted) break;
      wanted -= found;
    }
  }
  while (passed + 1 < length && (wanted -= is_on_top(load<Bits>(first_of(passed, 1))) ? 1 : 0) > 0)
    ++passed;
  store(out, load<Bits>(first_of(passed, 1)));
}

void DeepKth::run() const {
  search_.run();
  const DType dtype = task_.ranking.dtype;
  if (!is_float(dtype) && dtype != DType::kBool) return;
  team_.for_each(task_.rows.count(), [&](int64_t row, int /*worker*/) {
    with_bits(dtype, [&]<class Bits>(Bits) { restore_bits<Bits>(task_.rows.offsets(row)); });
  });
}

}  // namespace strida::cpu
