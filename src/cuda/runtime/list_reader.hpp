// Reads the tensors of a list, the dense ones without making their views. With thousands of small
// tensors, the views would cost the host more than the data costs the device.
#pragma once

#include "ops/lists/tensor_list.hpp"

namespace strida::cuda {

// A tensor that is one row-major run.
struct DenseTensor {
  std::byte* data;  // null for any other tensor, an empty one, or one without data in a query
  DType dtype;
  int64_t count;
};

class ListReader {
 public:
  explicit ListReader(const TensorList& list) : list_(list) {
    for (const TypeFacts& facts : kTypes) {
      if (list.has(facts.type)) types_[type_count_++] = {facts.type, abi_dtype(facts.type)};
    }
  }

  DenseTensor dense(int64_t item) const {
    for (int number = 0; number < type_count_; ++number) {
      std::byte* data = list_.dense_data(item, types_[number].abi);
      if (data != nullptr) return {data, types_[number].dtype, list_.amount(item).count};
    }
    return {};
  }

  // As TensorList::elements.
  Elements elements(int64_t item) const {
    const DenseTensor tensor = dense(item);
    if (tensor.data == nullptr) return list_.elements(item);
    Elements elements;
    elements.data = tensor.data;
    elements.dtype = tensor.dtype;
    elements.count = tensor.count;
    elements.axes.rank = 1;
    elements.axes[0] = {tensor.count, {tensor.count > 1 ? size_of(tensor.dtype) : 0}};
    return elements;
  }

 private:
  struct Type {
    DType dtype;
    strida_dtype abi;
  };

  const TensorList& list_;
  int type_count_ = 0;
  Type types_[kDTypeCount];
};

}  // namespace strida::cuda
