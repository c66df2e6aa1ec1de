// Any framework's arrays, through DLPack's capsules and its table of C functions.
#pragma once

#include <dlpack/dlpack.h>

#include <memory>
#include <memory_resource>

#include "arguments.hpp"

namespace strida::python::dlpack {

struct Borrowed {
  strida_tensor view;
  uint64_t flags;
  std::shared_ptr<void> owner;  // calls the producer's deleter when it goes
};

// Null if the type offers no table of a version that this module understands.
const DLPackExchangeAPI* find_table(nb::handle type);

// Consumes what __dlpack__ returned, versioned or not.
Borrowed take(nb::handle capsule, const Argument& argument);
Borrowed take(const DLPackExchangeAPI& table, nb::handle array, const Argument& argument);

// CuPy divides its strides by the element size as unsigned numbers, so that a float32 stride of -1
// arrives as 2^62 - 1. No real stride is that long.
void restore_negative_strides(strida_tensor& view, std::pmr::memory_resource& arena);

void* current_stream(const DLPackExchangeAPI& table, strida_device device);

// An array with the shape, type and device of `view`, which is pointed at it.
nb::object allocate(const DLPackExchangeAPI& table, strida_tensor& view,
                    std::pmr::memory_resource& arena);

// A producer of the dense `view`, for a framework's from_dlpack. It keeps `owner` alive.
// The framework may release a result on a thread of its own. A thread that waits for the GIL while
// Python exits ends the process, so the owner must hold no Python object.
nb::object offer(const strida_tensor& view, std::shared_ptr<void> owner);

}  // namespace strida::python::dlpack
