// Small facts about views.
#pragma once

#include <dlpack/dlpack.h>

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory_resource>
#include <utility>

#include "strida/strida.h"

namespace strida::python {

inline constexpr strida_device kHost{STRIDA_CPU, 0};

inline bool is_host(strida_device device) {
  return device.type == STRIDA_CPU || device.type == STRIDA_CUDA_HOST;
}

inline bool is_cuda(strida_device device) {
  return device.type == STRIDA_CUDA || device.type == STRIDA_CUDA_MANAGED;
}

inline strida_tensor from_dlpack(const DLTensor& tensor) {
  return std::bit_cast<strida_tensor>(tensor);
}

// Moves the shape and strides to `arena`, for a producer that may change or free its own.
inline void copy_layout(strida_tensor& view, std::pmr::memory_resource& arena) {
  int64_t* shape = std::pmr::polymorphic_allocator<int64_t>(&arena).allocate(2 * size_t(view.ndim));
  for (int32_t axis = 0; axis < view.ndim; ++axis) {
    shape[axis] = view.shape[axis];
    if (view.strides != nullptr) shape[view.ndim + axis] = view.strides[axis];
  }
  view.shape = shape;
  if (view.strides != nullptr) view.strides = shape + view.ndim;
}

inline char* first_element(const strida_tensor& view) {
  return static_cast<char*>(view.data) + view.byte_offset;
}

inline int64_t element_size(strida_dtype dtype) { return dtype.bits / 8; }

inline bool is_empty(const strida_tensor& view) {
  return std::count(view.shape, view.shape + view.ndim, 0) != 0;
}

// For a shape that has not been checked.
inline double element_count(const strida_tensor& view) {
  double count = 1;
  for (int32_t axis = 0; axis < view.ndim; ++axis) count *= static_cast<double>(view.shape[axis]);
  return count;
}

inline bool is_aligned(const strida_tensor& view) {
  const int64_t alignment = element_size(view.dtype) / (view.dtype.code == STRIDA_COMPLEX ? 2 : 1);
  return alignment < 2 || (std::bit_cast<uintptr_t>(first_element(view)) & (alignment - 1)) == 0;
}

// For a shape that the library has accepted, so that the product cannot overflow.
inline int64_t dense_bytes(const strida_tensor& view) {
  if (is_empty(view)) return 0;
  int64_t bytes = element_size(view.dtype);
  for (int32_t axis = 0; axis < view.ndim; ++axis) bytes *= view.shape[axis];
  return bytes;
}

// The addresses of the view's lowest byte and of the one past its highest. The arithmetic wraps, so
// the shape need not have been checked.
inline std::pair<uintptr_t, uintptr_t> span_of(const strida_tensor& view) {
  const auto size = static_cast<uintptr_t>(element_size(view.dtype));
  uintptr_t begin = std::bit_cast<uintptr_t>(view.data) + view.byte_offset;
  uintptr_t end = begin + size;
  uintptr_t dense = 1;
  for (int32_t axis = view.ndim - 1; axis >= 0; --axis) {
    const auto extent = static_cast<uintptr_t>(view.shape[axis]);
    const int64_t stride =
        view.strides != nullptr ? view.strides[axis] : static_cast<int64_t>(dense);
    (stride < 0 ? begin : end) += (extent - 1) * static_cast<uintptr_t>(stride) * size;
    dense *= extent;
  }
  return {begin, end};
}

inline bool spans_meet(const strida_tensor& first, const strida_tensor& second) {
  if (is_empty(first) || is_empty(second)) return false;
  const auto [first_begin, first_end] = span_of(first);
  const auto [second_begin, second_end] = span_of(second);
  return first_begin < second_end && second_begin < first_end;
}

}  // namespace strida::python
