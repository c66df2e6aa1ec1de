// A checked list of tensors. It borrows the caller's descriptors, so it needs no memory of its own.
#pragma once

#include "core/overlap.hpp"
#include "ops/checks.hpp"

namespace strida {

// A tensor's elements in memory order: the walk of a reduction over all its axes.
struct Elements {
  std::byte* data;
  DType dtype;
  int64_t count;
  Axes<1> axes;  // strides are never negative; rank >= 1
};

class TensorList {
 public:
  // An empty list takes the device of `companion`, if that is not null.
  TensorList(const strida_tensor* tensors, size_t size, const strida_tensor* companion, Step step);

  int64_t size() const { return size_; }
  Device device() const { return device_; }
  int64_t total_count() const { return total_count_; }
  int64_t total_bytes() const { return total_bytes_; }
  bool has(DType dtype) const { return (dtypes_ >> static_cast<int>(dtype) & 1) != 0; }

  View operator[](int64_t item) const { return view_of(tensors_[item], step_); }
  Elements elements(int64_t item) const;

  // A tensor's size, at less cost than its view.
  struct Amount {
    int64_t count;
    int64_t bytes;
  };
  Amount amount(int64_t item) const {
    const strida_tensor& tensor = tensors_[item];
    uint64_t count = 1;  // may wrap on its way to an extent of zero
    for (int axis = 0; axis < tensor.ndim; ++axis) count *= tensor.shape[axis];
    return {static_cast<int64_t>(count), static_cast<int64_t>(count * (tensor.dtype.bits / 8))};
  }

  // The bytes of a tensor that is one row-major run, of less than 2^47 bytes; else 0. With
  // thousands of small tensors, making their views would cost more than their data does.
  static int64_t dense_bytes(const strida_tensor& tensor) {
    int64_t count = 1;
    for (int axis = tensor.ndim - 1; axis >= 0; --axis) {
      const int64_t extent = tensor.shape[axis];
      if (tensor.strides != nullptr && extent != 1 && tensor.strides[axis] != count) return 0;
      if (extent <= 0 || __builtin_mul_overflow(count, extent, &count)) return 0;
    }
    return count < int64_t{1} << 43 ? count * (tensor.dtype.bits / 8) : 0;
  }

  // The first element, if the tensor is one row-major run of this type; else null.
  std::byte* dense_data(int64_t item, strida_dtype dtype) const {
    const strida_tensor& tensor = tensors_[item];
    if (tensor.dtype.code != dtype.code || tensor.dtype.bits != dtype.bits ||
        dense_bytes(tensor) == 0)
      return nullptr;
    return static_cast<std::byte*>(tensor.data) + tensor.byte_offset;
  }

  // Whether the tensor is one row-major run, and the bytes that it covers.
  struct Place {
    bool dense;
    ByteRange range;
  };
  Place place(int64_t item) const;

  // Refuses the first tensor whose type fails the test.
  template <class Test>
  void require_each_dtype(const char* expected, Test test, const char* advice = "") const {
    bool all = true;
    for (int type = 0; type < kDTypeCount; ++type) {
      all = all && (!has(static_cast<DType>(type)) || test(static_cast<DType>(type)));
    }
    if (all) return;
    for (int64_t item = 0;; ++item) {
      const DType dtype = (*this)[item].dtype;
      if (test(dtype)) continue;
      fail(STRIDA_ERROR_TYPE, {"tensors", item}, "expected %s, got %s%s", expected, name_of(dtype),
           advice);
    }
  }

  // No tensor overlaps `other`.
  void require_apart_from(const View& other, Argument argument) const;

  // No tensor overlaps itself or another.
  void require_writable() const;

 private:
  const strida_tensor* tensors_;
  int64_t size_;
  Step step_;
  Device device_;
  int64_t total_count_ = 0;
  int64_t total_bytes_ = 0;
  uint32_t dtypes_ = 0;  // a bit for each type present
  uintptr_t lowest_ = UINTPTR_MAX;
  uintptr_t highest_ = 0;
};

}  // namespace strida
