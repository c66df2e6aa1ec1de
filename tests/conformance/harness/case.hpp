// A case is one valid call together with the oracle's answer. Destinations that the builders make
// get a random layout and random contents.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "conformance/harness/arguments.hpp"
#include "conformance/oracle/oracle.hpp"

namespace conformance {

// Which of the tensors in Arguments.
enum class Role : uint8_t { kX, kOut, kIndices, kValues, kOption, kList, kIndex, kExtra };

struct Operand {
  Role role{};
  Tensor tensor;
  std::optional<Values> after{};  // for a destination: what it must hold after the call
  size_t item = 0;                // in the list, among the indices, or an Extra
  bool on_host = false;           // whatever the back end's device
  // The call sees complex numbers, whose parts are the tensor's last axis. That axis has a stride
  // of 1, and the others even ones.
  bool is_complex = false;

  strida_tensor& slot(Arguments& arguments) const;
  // The argument's name in error messages.
  std::string name(Operator op) const;
};

struct Case {
  Arguments arguments;  // without the tensors
  std::vector<Operand> operands;
  Type planned_type{};
  Ints planned_shape;
  std::string options;  // for messages
  // Of sample: the first row that it skips, and words from the error that it would otherwise give.
  int64_t bad_row = -1;
  std::string cause;

  Operand& operand(Role role);
  // The expected contents of the first destination in that role.
  std::vector<double> result(Role role = Role::kOut) const;
  std::string describe() const;
};

// For the builders of cases. `planned` is the first result, and `options` the text for messages.
Case start(Operator op, const Tensor& planned, std::string options);
std::string flag(bool set, const char* name);
void add_result(Case& call, Role role, Tensor expected);
// Does nothing without a tensor. A setting of rank 0 lies in host memory half of the time.
void add_extra(Case& call, Extra extra, const std::optional<Tensor>& tensor);
void set_axes(Case& call, const Axes& axes);

Case reduce(strida_reduction reduction, Tensor x, const Axes& axes = std::nullopt,
            const ReduceOptions& options = {});
Case topk(Tensor x, int64_t k, int32_t axis = -1, const TopkOptions& options = {});
Case kth_value(Tensor x, int64_t k, int32_t axis = -1, const KthValueOptions& options = {});
Case mesh_take(Tensor x, const Mesh& mesh);
Case mesh_set(Tensor x, const Mesh& mesh, Tensor values);
Case mesh_add(Tensor x, const Mesh& mesh, Tensor values);
Case check_non_finite(Tensors tensors, const std::optional<Tensor>& scale = std::nullopt);
Case global_norm(Tensors tensors);
Case flatten(Tensors tensors, int32_t order = STRIDA_ORDER_C, Type type = kDefault);
Case unflatten(Tensor flat, Tensors tensors, int32_t order = STRIDA_ORDER_C);

}  // namespace conformance
