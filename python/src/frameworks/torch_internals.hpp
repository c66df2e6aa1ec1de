// All that strida assumes about PyTorch's binary interface beyond its stable C functions.
//
// A list may hold thousands of tensors, and asking Python about each would cost more than the work.
// So the module relies on three facts that PyTorch does not promise:
//
// 1. A tensor's Python object holds an at::Tensor right after its header. The address of that is
//    what the stable C functions take as a handle.
// 2. An at::Tensor is one pointer to a c10::TensorImpl.
// 3. c10::TensorImpl::requires_grad() and torch::autograd::impl::bump_version(const at::Tensor&)
//    are exported under their mangled names.
//
// They are used only with the releases named below. With any other the module asks Python, which is
// slower and gives the same results. To admit a release, read THPVariable in
// torch/csrc/autograd/python_variable.h and the two declarations, and run the Python tests with it.
#pragma once

#include <bit>
#include <cstdint>
#include <utility>

#include "frameworks/torch_tensors.hpp"

namespace strida::python::torch {

class Internals {
 public:
  static Internals load() {
    constexpr std::pair kOldestRelease{2, 10};
    constexpr std::pair kNewestRelease{2, 16};
    const nb::object numbers = torch_helper("release")();
    const std::pair release{nb::cast<int>(numbers[0]), nb::cast<int>(numbers[1])};
    if (release < kOldestRelease || release > kNewestRelease) return {};
    const nb::object probe = torch_helper("empty")(nb::make_tuple(0), "uint8", -1);
    if (std::bit_cast<uintptr_t>(impl_of(probe)) != nb::cast<uintptr_t>(probe.attr("_cdata"))) {
      return {};
    }
    Internals found;
    resolve(found.requires_grad_, "_ZNK3c1010TensorImpl13requires_gradEv");
    resolve(found.bump_version_, "_ZN5torch8autograd4impl12bump_versionERKN2at6TensorE");
    return found;
  }

  // The other functions may be called only if this is true.
  bool are_known() const { return requires_grad_ != nullptr && bump_version_ != nullptr; }

  static void* handle_of(nb::handle tensor) { return tensor.ptr() + 1; }
  bool requires_grad(nb::handle tensor) const { return requires_grad_(impl_of(tensor)); }
  // Not for an inference tensor, which has no version.
  void bump_version(nb::handle tensor) const { bump_version_(handle_of(tensor)); }

 private:
  static void* impl_of(nb::handle tensor) { return *static_cast<void**>(handle_of(tensor)); }

  bool (*requires_grad_)(void* impl) = nullptr;
  void (*bump_version_)(void* tensor) = nullptr;
};

}  // namespace strida::python::torch
