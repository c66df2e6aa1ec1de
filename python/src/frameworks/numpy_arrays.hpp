// NumPy's arrays, through its C API: DLPack cannot carry bfloat16, and costs several times as much.
// Each function imports NumPy if need be.
#pragma once

#include <memory_resource>
#include <optional>

#include "arguments.hpp"

namespace strida::python::numpy {

// Shape and strides are copied into `arena`. Gives nothing where a view cannot describe the array:
// it is byte-swapped or unaligned, or its strides are not whole elements.
std::optional<strida_tensor> view(nb::handle array, std::pmr::memory_resource& arena,
                                  const Argument& argument);
// The same, whatever the byte order.
std::optional<strida_tensor> view_of_bytes(nb::handle array, std::pmr::memory_resource& arena,
                                           const Argument& argument);

// Dates or durations.
bool holds_times(nb::handle array);
bool is_swapped_or_unaligned(nb::handle array);
bool is_writable(nb::handle array);

// A dense array with the shape and type of `view`, whose data pointer is set to it.
nb::object allocate(strida_tensor& view);

// Host memory as an array of opaque elements of the same size. It does not own the memory.
nb::object wrap(const strida_tensor& view);

}  // namespace strida::python::numpy
