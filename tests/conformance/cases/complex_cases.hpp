// Cases of complex numbers. They are built as real tensors whose last axis has the two parts.
#pragma once

#include "conformance/harness/case.hpp"

namespace conformance {

// The layout of complex numbers with these strides.
Ints strides_of_parts(Ints strides);

Tensor complex_tensor(Type part, Ints shape, const Ints& strides);

// Presents a real case to the library as the complex one that it stands for.
Case as_complex(Case call, std::initializer_list<Role> roles);

// Where one part is NaN, so is the other.
Tensor with_shared_nans(Tensor x);

}  // namespace conformance
