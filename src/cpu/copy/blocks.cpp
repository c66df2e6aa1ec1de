#include "cpu/copy/blocks.hpp"

#include <algorithm>

#include "cpu/copy/tuning.hpp"
#include "cpu/runtime/tiles.hpp"

namespace strida::cpu {
namespace {

using enum Block::Tensor;

using namespace tuning::copy;

// The axis that makes a block with the innermost one; -1 if there is no other.
int row_axis(const Axes<2>& axes) {
  const int inner = axes.rank - 1;
  if (inner == 0) return -1;
  int nearest = inner;
  for (int axis = 0; axis < inner; ++axis) {
    if (memory_rank(axes[axis].stride[kFrom]) < memory_rank(axes[nearest].stride[kFrom])) {
      nearest = axis;
    }
  }
  const int64_t enough = ceil_div(kLeastBlockElements, axes.inner().extent);
  if (nearest != inner && axes[nearest].extent >= enough) return nearest;
  Axes<2> outer = axes;
  --outer.rank;
  return axis_to_tile(outer, enough);
}

}  // namespace

Blocks::Blocks(const std::byte* from, std::byte* to, const Axes<2>& axes, int64_t size,
               int64_t most_elements) {
  const int rows = row_axis(axes);
  whole_ = {from, to, rows < 0 ? Axis<2>{1, {}} : axes[rows], axes.inner()};
  transposes_ = memory_rank(whole_.rows.stride[kFrom]) < memory_rank(whole_.columns.stride[kFrom]);
  const int64_t columns = whole_.columns.extent;
  // Rows that are not the next axis share their cache lines with other blocks.
  const int64_t most = transposes_ || rows >= axes.rank - 2 ? most_elements : most_elements / 16;
  width_ = std::min(columns, transposes_ ? std::min(kTransposedRunBytes / size, most / 16) : most);
  height_ = std::min(whole_.rows.extent, most / width_);
  if (height_ > 16 && height_ < whole_.rows.extent) height_ -= height_ % 16;
  if (width_ < columns) width_ = std::max(width_, most / height_ / 64 * 64);

  for (int axis = 0; axis < axes.rank; ++axis) {
    const auto& [extent, stride] = axes[axis];
    if (axis == rows) {
      nest_.push({ceil_div(extent, height_), {0, 0, height_, 0}});
    } else if (axis == axes.rank - 1) {
      nest_.push({ceil_div(extent, width_), {0, 0, 0, width_}});
    } else {
      nest_.push({extent, {stride[kFrom], stride[kTo]}});
    }
  }
}

Block Blocks::operator[](int64_t number) const {
  const Offsets<4> at = nest_.offsets(number);
  const auto offset = [&](int tensor) {
    return at[tensor] + at[kRow] * whole_.rows.stride[tensor] +
           at[kColumn] * whole_.columns.stride[tensor];
  };
  return {whole_.from + offset(kFrom),
          whole_.to + offset(kTo),
          {std::min(height_, whole_.rows.extent - at[kRow]), whole_.rows.stride},
          {std::min(width_, whole_.columns.extent - at[kColumn]), whole_.columns.stride}};
}

}  // namespace strida::cpu
