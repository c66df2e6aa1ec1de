// The labels that put the slices along an axis into groups.
#pragma once

#include "core/view.hpp"
#include "ops/bad_index.hpp"

namespace strida {

// A negative label is skipped. One of `size` or more is an index error, even if the result is
// empty, and nothing is written.
struct Labels {
  STRIDA_HD const std::byte* at(int64_t position) const { return data + position * stride; }

  // `entry` is as load_integer gives it. Of several bad labels, the first is reported.
  STRIDA_HD BadIndex bad(int64_t position, int64_t entry) const {
    return {0, !is_signed_integer(type), -1, position, entry, size, BadIndex::kLabel};
  }

  const std::byte* data;
  DType type;
  int64_t stride;
  int64_t count;
  int64_t size;  // the number of groups
};

// `axis` has been checked.
View checked_labels(const strida_tensor* labels, int64_t size, const View& x, int axis, Step step);

inline Labels labels_of(const View& view, int64_t size) {
  return {view.data, view.dtype, view.stride[0], view.count, size};
}

}  // namespace strida
