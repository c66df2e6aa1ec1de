// Looks for infinities and NaNs in a list of float tensors, which it may scale on the way.
#pragma once

#include "cuda/runtime/queue.hpp"
#include "ops/lists/tensor_list.hpp"

namespace strida::cuda {

struct ListScale {
  bool is_given;
  DType type;
  const std::byte* on_device;  // or null
  double on_host;
};

// Multiplies each finite element by the scale, if one is given. Sets `flag` to 1 if any element is
// then not finite, and else to 0.
void scale_and_check(const Queue& queue, const TensorList& tensors, const ListScale& scale,
                     uint32_t* flag);

}  // namespace strida::cuda
