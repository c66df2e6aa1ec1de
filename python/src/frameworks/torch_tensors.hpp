// PyTorch's tensors and threads, without linking to it. Use only once PyTorch has been imported.
#pragma once

#include <bit>
#include <string>

#include "arguments.hpp"

namespace strida::python::torch {

// Points `function` at the symbol of PyTorch's libraries with that name, or at null.
template <class Function>
void resolve(Function*& function, const std::string& name) {
  function =
      std::bit_cast<Function*>(nb::cast<uintptr_t>(torch_helper("address_of")(name.c_str())));
}

// Whether autograd would record an operation on the tensor.
bool is_recorded(nb::handle tensor);
// Whether a tracer, a dispatch mode or a transform of torch.func expects to see every operator.
bool is_watched();
// Whether some tensor may carry a forward-mode tangent.
bool in_forward_mode();
// Whether the memory holds the values' negatives or conjugates, which DLPack does not say.
bool is_lazy(nb::handle tensor, strida_dtype dtype);

// Whether the tensor's storage holds all of the view. A sharded model frees storage under its
// tensors, and an opaque tensor has none.
bool has_memory(nb::handle tensor, const strida_tensor& view);

// Describes a CPU tensor of a real type whose memory holds its values, at a third of the cost of
// DLPack and is_lazy. Returns false for any other. The shape and strides point into the tensor.
bool view_if_plain(nb::handle tensor, strida_tensor& view);

// Tells autograd that the tensors in the list were written.
void bump_versions(nb::handle tensors);

// A dense tensor with the shape, type and device of `view`, whose data pointer is set to it.
nb::object allocate(strida_tensor& view);

// Fills in an executor over PyTorch's threads, so that two pools do not spin against each other.
// Returns false where strida's own pool is to be used.
bool lend_threads(strida_executor& executor);

// From now on strida's thread count is the user's wish, and holds even above PyTorch's.
void note_chosen_thread_count();
// OpenMP's threads do not survive a fork, and its next parallel region would wait for them.
void note_fork();

}  // namespace strida::python::torch
