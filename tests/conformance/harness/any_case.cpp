#include "conformance/harness/any_case.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "conformance/harness/dice.hpp"
#include "conformance/harness/generate.hpp"

namespace conformance {
namespace {

Case any_mesh_case(Operator op, int64_t most) {
  const int rank = any_rank(0);
  const bool batched = rank > 0 && dice().one_in(3);
  const Ints shape = any_shape(rank, most);
  Ints selection = shape;
  Ints lengths(rank, kWhole);
  for (int axis = batched ? 1 : 0; axis < rank; ++axis) {
    if (dice().one_in(3)) continue;
    const int64_t room = most / std::max<int64_t>(count_of(without(selection, axis)), 1);
    selection[axis] = lengths[axis] =
        dice().one_in(30) ? 0 : dice().size(std::min(room, 4 * shape[axis] + 40));
  }
  Tensor x = generate(any_type_for(op), shape, any_data());
  x = op == Operator::kMeshTake ? readable(std::move(x)) : writable(std::move(x));
  return any_mesh(op, std::move(x), lengths, batched);
}

Case any_list_case(Operator op, int64_t most) {
  std::vector<Ints> shapes(dice().one_in(30) ? 0 : dice().size(12));
  for (Ints& shape : shapes) {
    shape = any_shape(any_rank(0), std::max<int64_t>(most / std::ssize(shapes), 1));
  }
  return any_list(op, shapes);
}

// `shape`, or now and then a shape that broadcasts to it.
Ints any_broadcast(Ints shape) {
  if (!dice().one_in(3)) return shape;
  for (int64_t& extent : shape) {
    if (dice().one_in(3)) extent = 1;
  }
  if (dice().coin())
    shape.erase(shape.begin(), shape.begin() + dice().below(std::ssize(shape) + 1));
  return shape;
}

Tensor any_scale() {
  if (dice().one_in(8)) return filled(dice().pick(kIntegerTypes), {}, 3);
  const double scale = dice().pick({1.0, 0x1p-16, 1.0 / 3, -0.7, 1000.1, 0.0, 1e-42, 1e39});
  const double odd = dice().pick<double>({INFINITY, NAN});
  return filled(dice().pick(kFloatTypes), {}, dice().one_in(12) ? odd : scale);
}

}  // namespace

std::vector<Type> types_held_by(Type type) {
  const std::vector<std::pair<Type, std::vector<Type>>> table{
      {kF16, {kE4M3, kE5M2, kI8, kU8}},
      {kBF16, {kE4M3, kE5M2, kI8, kU8}},
      {kF32, {kE4M3, kE5M2, kF16, kBF16, kI8, kU8, kI16, kU16}},
      {kF64, {kE4M3, kE5M2, kF16, kBF16, kF32, kI8, kU8, kI16, kU16, kI32, kU32}},
      {kI16, {kI8, kU8}},
      {kI32, {kI8, kU8, kI16, kU16}},
      {kI64, {kI8, kU8, kI16, kU16, kI32, kU32}},
      {kU16, {kU8}},
      {kU32, {kU8, kU16}},
      {kU64, {kU8, kU16, kU32}}};
  std::vector<Type> held{type, kBool};
  for (const auto& [wide, narrower] : table) {
    if (wide == type) held.insert(held.end(), narrower.begin(), narrower.end());
  }
  return held;
}

Type any_real_type() {
  return dice().coin() ? dice().pick(kWideFloatTypes) : dice().pick(kRealTypes);
}

int any_rank(int least) {
  return static_cast<int>(dice().between(least, dice().one_in(4) ? STRIDA_MAX_RANK : 3));
}

Type any_type_for(Operator op) {
  if (op == Operator::kCheckNonFinite || op == Operator::kGlobalNorm)
    return dice().pick(kFloatTypes);
  const bool only_moves = op == Operator::kMeshTake || op == Operator::kMeshSet ||
                          op == Operator::kFlatten || op == Operator::kUnflatten;
  return only_moves ? dice().pick(kAllTypes) : any_real_type();
}

Case any_mesh(Operator op, Tensor x, const Ints& lengths, bool batched) {
  // Nothing but padding can index an empty axis.
  const bool has_empty_axis = std::count(x.shape.begin(), x.shape.end(), 0) > 0;
  Mesh mesh{.batched = batched, .skip = has_empty_axis || dice().one_in(3)};
  for (const int64_t axis : shuffled(iota(x.rank()))) {
    if (lengths[axis] == kWhole) continue;
    const Ints shape = batched ? Ints{x.shape[0], lengths[axis]} : Ints{lengths[axis]};
    mesh.index.push_back({any_name(static_cast<int>(axis), x.rank()),
                          generate_positions(shape, x.shape[axis], mesh.skip)});
  }
  if (op == Operator::kMeshTake) {
    if (dice().coin()) mesh.fill = truncated(x.type, dice().bits());
    return mesh_take(std::move(x), mesh);
  }
  const Ints shape = any_broadcast(oracle::selection_shape(x.shape, mesh));
  const Type type =
      op == Operator::kMeshAdd && dice().one_in(4) ? dice().pick(types_held_by(x.type)) : x.type;
  Tensor values = generate(type, shape, dice().one_in(4) ? any_data() : Data::kNoise);
  if (dice().coin()) values = readable(std::move(values));
  return (op == Operator::kMeshSet ? mesh_set : mesh_add)(std::move(x), mesh, std::move(values));
}

Case any_list(Operator op, const std::vector<Ints>& shapes, bool dense) {
  const Type type = dice().coin() ? dice().pick(kFloatTypes) : any_type_for(op);
  const bool mixed = is_float(type) && dice().coin();
  const bool scales = op == Operator::kCheckNonFinite && dice().coin();
  const bool written = scales || op == Operator::kUnflatten;
  const bool only_moves = op == Operator::kFlatten || op == Operator::kUnflatten;
  // One special value decides a flag or a norm, so most tensors have none.
  const int64_t rarity = only_moves ? 1 : 2 * std::ssize(shapes);

  Tensors tensors;
  int64_t total = 0;
  for (const Ints& shape : shapes) {
    Tensor tensor = generate(mixed ? dice().pick(kFloatTypes) : type, shape,
                             dice().one_in(rarity) ? any_data() : Data::kNoise);
    if (!dense) tensor = written ? writable(std::move(tensor)) : readable(std::move(tensor));
    tensors.push_back(std::move(tensor));
    total += count_of(shape);
  }

  const int32_t order = dice().pick<int32_t>({STRIDA_ORDER_C, STRIDA_ORDER_F});
  switch (op) {
    case Operator::kCheckNonFinite:
      return check_non_finite(std::move(tensors),
                              scales ? std::optional(any_scale()) : std::nullopt);
    case Operator::kGlobalNorm:
      return global_norm(std::move(tensors));
    case Operator::kFlatten:
      return flatten(std::move(tensors), order, mixed || shapes.empty() ? type : kDefault);
    default:
      return unflatten(readable(generate(type, {total}, any_data())), std::move(tensors), order);
  }
}

Case any_case(Operator op, int64_t most) {
  switch (op) {
    case Operator::kReduce:
      return any_reduce_case(most);
    case Operator::kTopk:
    case Operator::kKthValue:
      return any_selection_case(op, most);
    case Operator::kMeshTake:
    case Operator::kMeshSet:
    case Operator::kMeshAdd:
      return any_mesh_case(op, most);
    case Operator::kMoments:
      return any_moments_case(most);
    case Operator::kComoments:
    case Operator::kCov:
    case Operator::kCorr:
      return any_pairs_case(op, most);
    case Operator::kMoving:
    case Operator::kMovingQuantile:
      return any_moving_case(op, most);
    case Operator::kGroupReduce:
      return any_group_reduce_case(most);
    case Operator::kTopkUpdate:
      return any_topk_update_case(most);
    case Operator::kQuantile:
      return any_quantile_case(most);
    case Operator::kGroupQuantile:
      return any_group_quantile_case(most);
    case Operator::kLogProbs:
    case Operator::kLogProbsGradient:
    case Operator::kTokenScores:
    case Operator::kTokenScoresGradient:
    case Operator::kPenalize:
    case Operator::kKeptTokens:
    case Operator::kSample:
      return any_token_case(op, most);
    default:
      return any_list_case(op, most);
  }
}

}  // namespace conformance
