#include "cpu/fold/lists/squares.hpp"

#include <bit>
#include <functional>

#include "cpu/copy/copy.hpp"

namespace strida::cpu {
namespace {

using Tree = PairwiseTree<double, std::plus<>>;

// Scales each leaf into a buffer, and folds that. `fold` reads float64.
double scaled_subtree(const SubtreeFold& fold, const Elements& tensor, const Leaves& leaves,
                      int64_t begin, int64_t end, double factor) {
  alignas(kCacheLine) double scaled[kLeafLength];
  auto* const bytes = reinterpret_cast<std::byte*>(scaled);
  Tree tree;
  for (int64_t number = begin; number < end; ++number) {
    const auto [offset, elements, first] = leaves[number];
    convert_block(
        {tensor.data + offset, bytes, {1, {}}, {elements.extent, {elements.stride[0], 8}}},
        tensor.dtype, DType::kFloat64);
    std::for_each_n(scaled, elements.extent, [=](double& element) { element *= factor; });
    const Leaves one({1, {{elements.extent, {8}}}}, kLeafLength);
    tree.push(load<double>(fold.fold_one(bytes, one, 0, 1)));
  }
  return tree.total();
}

}  // namespace

void ListSquares::slice(Arena& arena) {
  totals_ = arena.take<double>(list_.size() == 0 ? 0 : list_.size() + subtrees());
  used_ = arena.take<int64_t>(list_.size());
}

void ListSquares::slice_worker(Arena& arena) const {
  if (list_.size() == 0) return;
  const FoldMethod method(Fold::kSumSquares, DType::kFloat64, DType::kFloat64, 0);
  SubtreeFold(method, arena, capacity(), nullptr);
}

double ListSquares::run(double factor) const {
  if (list_.size() == 0) return 0;
  work_.for_portions(team_, [&](int64_t item, const Portion& portion, int worker) {
    add_portion(item, portion, worker, factor);
  });
  Tree tensors;
  for (int64_t item = 0; item < list_.size(); ++item) {
    Tree subtrees;
    std::for_each_n(totals_ + first_slot(item), used_[item],
                    [&](double total) { subtrees.push(total); });
    tensors.push(used_[item] == 0 ? 0 : subtrees.total());
  }
  return tensors.total();
}

int64_t ListSquares::first_slot(int64_t item) const {
  return item + work_.cost_before(item) / ceil_div(work_.cost_before(list_.size()), subtrees());
}

void ListSquares::add_portion(int64_t item, const Portion& portion, int worker,
                              double factor) const {
  const Elements tensor = list_.elements(item);
  const bool owns_tensor = portion.last(1) > portion.first(1);
  if (tensor.count == 0) {
    if (owns_tensor) used_[item] = 0;
    return;
  }
  const Leaves leaves(tensor.axes, kLeafLength);
  const int64_t slot = first_slot(item);
  const auto subtree = static_cast<int64_t>(
      std::bit_ceil<uint64_t>(ceil_div(leaves.count(), first_slot(item + 1) - slot)));
  const int64_t parts = ceil_div(leaves.count(), subtree);
  if (owns_tensor) used_[item] = parts;

  const bool scales = factor != 1;
  const FoldMethod method(Fold::kSumSquares, scales ? DType::kFloat64 : tensor.dtype,
                          DType::kFloat64, scales ? 0 : list_.total_bytes());
  const std::byte* tensor_end = tensor.data + span_of(tensor.axes) + size_of(tensor.dtype);
  Arena arena = team_.worker_arena(worker);
  const SubtreeFold fold(method, arena, capacity(), scales ? nullptr : tensor_end);
  for (int64_t part = portion.first(parts); part < portion.last(parts); ++part) {
    const int64_t begin = part * subtree;
    const int64_t end = std::min(leaves.count(), begin + subtree);
    totals_[slot + part] = scales ? scaled_subtree(fold, tensor, leaves, begin, end, factor)
                                  : load<double>(fold.fold_one(tensor.data, leaves, begin, end));
  }
}

}  // namespace strida::cpu
