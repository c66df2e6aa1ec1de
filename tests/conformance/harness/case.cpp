#include "conformance/harness/case.hpp"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "conformance/harness/dice.hpp"
#include "conformance/harness/generate.hpp"

namespace conformance {
namespace {

void add_list(Case& call, Tensors tensors, Tensors* after = nullptr) {
  call.arguments.list.resize(tensors.size());
  for (size_t i = 0; i < tensors.size(); ++i) {
    call.operands.push_back({.role = Role::kList, .tensor = std::move(tensors[i]), .item = i});
    if (after != nullptr) call.operands.back().after = std::move((*after)[i].values);
  }
}

// A lone number may lie in host memory.
void add_number_or_tensor(Case& call, Role role, Tensor tensor) {
  const bool on_host = tensor.values.size() == 1 && dice().coin();
  call.operands.push_back({.role = role, .tensor = std::move(tensor), .on_host = on_host});
}

Case start_mesh(Operator op, const Tensor& x, const Mesh& mesh) {
  Case call = start(op, {x.type, oracle::selection_shape(x.shape, mesh)},
                    flag(mesh.batched, "batched") + flag(mesh.skip, "skip") + " axes");
  call.arguments.mesh.batched = mesh.batched ? 1 : 0;
  call.arguments.mesh.mode = mesh.skip ? STRIDA_MESH_SKIP : STRIDA_MESH_RAISE;
  for (size_t i = 0; i < mesh.index.size(); ++i) {
    call.arguments.index.push_back({.axis = mesh.index[i].axis});
    call.operands.push_back({.role = Role::kIndex, .tensor = mesh.index[i].positions, .item = i});
    call.options += " " + std::to_string(mesh.index[i].axis);
  }
  return call;
}

Case mesh_write(Operator op, Tensor x, const Mesh& mesh, Tensor values) {
  Case call = start_mesh(op, x, mesh);
  Values after = (op == Operator::kMeshSet ? oracle::mesh_set : oracle::mesh_add)(x, mesh, values);
  call.operands.push_back({Role::kX, std::move(x), std::move(after)});
  add_number_or_tensor(call, Role::kValues, std::move(values));
  return call;
}

}  // namespace

std::string flag(bool set, const char* name) { return set ? std::string(" ") + name : ""; }

Case start(Operator op, const Tensor& planned, std::string options) {
  return {.arguments = {.op = op},
          .planned_type = planned.type,
          .planned_shape = planned.shape,
          .options = std::move(options)};
}

// Every element starts as the complement of its expected value, so none can be right by luck.
void add_result(Case& call, Role role, Tensor expected) {
  Values after = expected.values;
  for (Bits& bits : expected.values) bits = truncated(expected.type, ~bits);
  call.operands.push_back({role, writable(std::move(expected)), std::move(after)});
}

void add_extra(Case& call, Extra extra, const std::optional<Tensor>& tensor) {
  if (!tensor) return;
  const bool on_host = extra >= Extra::kTemperature && tensor->rank() == 0 && dice().coin();
  call.operands.push_back({.role = Role::kExtra,
                           .tensor = *tensor,
                           .item = static_cast<size_t>(extra),
                           .on_host = on_host});
}

void set_axes(Case& call, const Axes& axes) {
  if (axes) call.arguments.axes = *axes;
  call.arguments.axis_count = axes ? static_cast<int32_t>(axes->size()) : STRIDA_ALL_AXES;
  call.options += axes ? " axes " + describe(Ints(axes->begin(), axes->end())) : " all axes";
}

strida_tensor& Operand::slot(Arguments& arguments) const {
  switch (role) {
    case Role::kX:
      return arguments.x;
    case Role::kOut:
      return arguments.out;
    case Role::kIndices:
      return arguments.indices;
    case Role::kValues:
      return arguments.values;
    case Role::kList:
      return arguments.list.at(item);
    case Role::kIndex:
      return arguments.index.at(item).positions;
    case Role::kExtra: {
      std::optional<strida_tensor>& extra = arguments.extras.at(item);
      return extra ? *extra : extra.emplace();
    }
    case Role::kOption:
      break;
  }
  return arguments.option_tensor;
}

std::string Operand::name(Operator op) const {
  if (role == Role::kExtra) return kExtraNames.at(item);
  // By Role.
  const auto among = [&](std::initializer_list<const char*> names) {
    return names.begin()[static_cast<size_t>(role)];
  };
  switch (op) {
    case Operator::kTopk:
      return among({"x", "values", "indices", "", "lengths"});
    case Operator::kUnflatten:
      return among({"flat", "", "", "", "", "tensors"});
    case Operator::kMoments:
      return among({"x", "var", "count", "mean"});
    case Operator::kComoments:
    case Operator::kCov:
    case Operator::kCorr:
      if (role != Role::kList) return among({"x", "out", "", "y"});
      return std::array{"count", "mean_x", "mean_y", "var_x", "var_y", "cov"}.at(item);
    case Operator::kGroupReduce:
    case Operator::kGroupQuantile:
      return among({"x", "out", "labels"});
    case Operator::kTopkUpdate:
      return among({"x", "values", "ids"});
    case Operator::kTokenScores:
      if (role != Role::kList) return among({"logits", "", "ids"});
      return std::array{"log_probs", "entropy", "logsumexp", "rank"}.at(item);
    case Operator::kTokenScoresGradient:
    case Operator::kPenalize:
    case Operator::kKeptTokens:
    case Operator::kLogProbs:
    case Operator::kLogProbsGradient:
      return among({"logits", "out", "ids", "upstream"});
    case Operator::kSample:
      return among({"logits", "log_probs", "ids"});
    default:
      return among({"x", "out", "indices", "values", "scale", "tensors", "index"});
  }
}

Operand& Case::operand(Role role) {
  for (Operand& candidate : operands) {
    if (candidate.role == role) return candidate;
  }
  throw std::logic_error("the case has no such operand");
}

std::vector<double> Case::result(Role role) const {
  for (const Operand& candidate : operands) {
    if (candidate.role == role && candidate.after) {
      return numbers_of({.type = candidate.tensor.type, .values = *candidate.after});
    }
  }
  throw std::logic_error("the case has no such destination");
}

std::string Case::describe() const {
  std::string text = name_of(arguments.op, arguments.reduction) + options;
  for (size_t i = 0; i < std::min<size_t>(operands.size(), 12); ++i) {
    text +=
        "\n  " + operands[i].name(arguments.op) + ": " + conformance::describe(operands[i].tensor);
  }
  return text;
}

Case mesh_take(Tensor x, const Mesh& mesh) {
  Case call = start_mesh(Operator::kMeshTake, x, mesh);
  call.arguments.has_fill = mesh.fill != 0;
  store(x.type, mesh.fill, call.arguments.fill.data());
  add_result(call, Role::kOut, oracle::mesh_take(x, mesh));
  call.operands.push_back({Role::kX, std::move(x)});
  return call;
}

Case mesh_set(Tensor x, const Mesh& mesh, Tensor values) {
  return mesh_write(Operator::kMeshSet, std::move(x), mesh, std::move(values));
}

Case mesh_add(Tensor x, const Mesh& mesh, Tensor values) {
  return mesh_write(Operator::kMeshAdd, std::move(x), mesh, std::move(values));
}

Case check_non_finite(Tensors tensors, const std::optional<Tensor>& scale) {
  Tensors after = tensors;
  Tensor out = oracle::check_non_finite(after, scale);
  Case call = start(Operator::kCheckNonFinite, out,
                    scale ? " scale " + std::to_string(numbers_of(*scale)[0]) : "");
  call.arguments.has_option_tensor = scale.has_value();
  if (scale) add_number_or_tensor(call, Role::kOption, *scale);
  add_result(call, Role::kOut, std::move(out));
  add_list(call, std::move(tensors), scale ? &after : nullptr);
  return call;
}

Case global_norm(Tensors tensors) {
  Tensor out = oracle::global_norm(tensors);
  Case call = start(Operator::kGlobalNorm, out, "");
  add_result(call, Role::kOut, std::move(out));
  add_list(call, std::move(tensors));
  return call;
}

Case flatten(Tensors tensors, int32_t order, Type type) {
  Tensor out = oracle::flatten(tensors, order, type == kDefault ? tensors.at(0).type : type);
  Case call = start(Operator::kFlatten, out, flag(order == STRIDA_ORDER_F, "order F"));
  call.arguments.flatten.order = order;
  call.arguments.flatten.dtype = type;
  add_result(call, Role::kOut, std::move(out));
  add_list(call, std::move(tensors));
  return call;
}

Case unflatten(Tensor flat, Tensors tensors, int32_t order) {
  Tensors after = tensors;
  oracle::unflatten(flat, after, order);
  Case call = start(Operator::kUnflatten, flat, flag(order == STRIDA_ORDER_F, "order F"));
  call.arguments.flatten.order = order;
  call.operands.push_back({Role::kX, std::move(flat)});
  add_list(call, std::move(tensors), &after);
  return call;
}

}  // namespace conformance
