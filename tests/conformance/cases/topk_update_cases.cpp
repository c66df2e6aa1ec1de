// Builds and draws the cases of topk_update.
#include <algorithm>
#include <utility>

#include "conformance/cases/select_cases.hpp"
#include "conformance/harness/any_case.hpp"
#include "conformance/harness/dice.hpp"
#include "conformance/harness/generate.hpp"

namespace conformance {
namespace {

// Ids that rise, fall or repeat, with a share of negative ones where the type has them.
Tensor generate_ids(Type type, const Ints& shape) {
  Tensor ids = filled(type, shape, 0);
  const int64_t count = std::ssize(ids.values);
  const int64_t step = dice().pick<int64_t>({0, 0, 1, -1});
  const int64_t spread = step != 0 ? 1 : dice().pick<int64_t>({3, count + 1, INT64_MAX / 2});
  const int64_t per_mille = type == kU64 ? 0 : dice().pick<int64_t>({0, 0, 20, 500, 990});
  for (int64_t i = 0; i < count; ++i) {
    const int64_t id = count + i * step + dice().below(spread);
    ids.values[i] = truncated(type, dice().below(1000) < per_mille ? ~id : id);
  }
  return ids;
}

// Slots with values like x's, so that many tie with it.
oracle::Selected generate_best(const Tensor& x, const Ints& shape, bool smallest) {
  oracle::Selected best{generate(x.type, shape, any_data()), generate_ids(kI64, shape)};
  if (dice().one_in(5)) {
    best.indices = filled(kI64, shape, -1);
    return best;
  }
  // The best of a few draws, as after a few earlier tiles.
  const int draws = x.values.empty() ? 0 : dice().pick({0, 1, 4, 30});
  for (Bits& bits : best.values.values) {
    for (int draw = 0; draw < draws; ++draw) {
      const Bits other = dice().pick(x.values);
      if (draw == 0 || (rank_of(x.type, other) < rank_of(x.type, bits)) == smallest) bits = other;
    }
  }
  if (dice().one_in(5)) return best;
  Ints empty = shape;
  empty.back() = 0;
  best = oracle::updated_topk(best, filled(x.type, empty, 0), {.smallest = smallest});
  if (best.values.values.size() > 1 && dice().one_in(4)) {
    // A single flaw is the hardest to notice.
    const int64_t slot = dice().below(std::ssize(best.values.values) - 1);
    std::swap(best.indices.values[slot], best.indices.values[slot + 1]);
    if (dice().coin()) std::swap(best.values.values[slot], best.values.values[slot + 1]);
    if (dice().one_in(3)) best.indices.values[slot] = ~Bits{6};
  }
  return best;
}

}  // namespace

Case topk_update(const oracle::Selected& best, Tensor x, const TopkUpdateOptions& options) {
  oracle::Selected out = oracle::updated_topk(best, x, options);
  Case call = start(Operator::kTopkUpdate, out.values,
                    " first_id " + std::to_string(options.first_id) +
                        flag(options.smallest, "smallest") + flag(options.skipna, "skipna"));
  call.arguments.update.smallest = options.smallest ? 1 : 0;
  call.arguments.update.skipna = options.skipna ? 1 : 0;
  call.arguments.update.first_id = options.first_id;
  call.operands.push_back({Role::kX, std::move(x)});
  add_extra(call, Extra::kWhere, options.where);
  add_extra(call, Extra::kXIds, options.x_ids);
  const bool is_dense = dice().coin();
  const auto add_slots = [&](Role role, const Tensor& before, Values after) {
    call.operands.push_back({role, is_dense ? before : writable(before), std::move(after)});
  };
  add_slots(Role::kIndices, best.indices, std::move(out.indices.values));
  add_slots(Role::kOut, best.values, std::move(out.values.values));
  return call;
}

Case any_topk_update(Tensor x, int64_t k) {
  const int64_t length = x.shape.back();
  TopkUpdateOptions options{.smallest = dice().coin(), .skipna = dice().one_in(4)};
  if (dice().one_in(3)) options.where = generate_where(x.shape);
  if (dice().coin()) {
    const Type type = dice().coin() ? kI64 : dice().pick(kIntegerTypes);
    options.x_ids = generate_ids(type, dice().coin() ? Ints{length} : any_broadcast_shape(x.shape));
    if (dice().coin()) options.x_ids = readable(*options.x_ids);
  } else {
    options.first_id = dice().pick<int64_t>(
        {0, dice().below(2 * k + 1), 1'000'000, INT64_MAX - std::max<int64_t>(length - 1, 0)});
  }
  Ints shape = x.shape;
  shape.back() = k;
  const oracle::Selected best = generate_best(x, shape, options.smallest);
  return topk_update(best, std::move(x), options);
}

Case any_topk_update_case(int64_t most) {
  Ints shape = any_shape(any_rank(1), most);
  if (dice().coin()) std::swap(shape.back(), *std::ranges::max_element(shape));
  const int64_t rows = std::max<int64_t>(count_of({shape.begin(), shape.end() - 1}), 1);
  const int64_t k = dice().one_in(30) ? 0 : dice().size(std::max<int64_t>(most / rows, 1));
  return any_topk_update(readable(generate(any_real_type(), shape, any_data())), k);
}

}  // namespace conformance
