// Cuts one axis of a loop nest into tiles.
#pragma once

#include <algorithm>

#include "core/axes.hpp"

namespace strida::cpu {

template <int N>
struct Tile {
  // Where one of its members starts.
  Offsets<N> at(int64_t member) const {
    Offsets<N> offsets = start;
    for (int tensor = 0; tensor < N; ++tensor) offsets[tensor] += member * axis.stride[tensor];
    return offsets;
  }

  Offsets<N> start;
  Axis<N> axis;
};

// The tiles are numbered in the nest's order, so that neighbours in memory come in turn.
template <int N>
class Tiles {
 public:
  Tiles(const Axes<N>& axes, int axis, int64_t width) : cut_(axes[axis]), width_(width) {
    nest_.rank = axes.rank;
    for (int index = 0; index < axes.rank; ++index) {
      nest_[index] = {axes[index].extent, {}};
      std::copy_n(axes[index].stride.values, N, nest_[index].stride.values);
    }
    // The extra "tensor" counts the place on the axis that is cut.
    nest_[axis] = {ceil_div(cut_.extent, width), {}};
    nest_[axis].stride[N] = width;
  }

  int64_t count() const { return nest_.count(); }

  Tile<N> operator[](int64_t number) const {
    const Offsets<N + 1> offsets = nest_.offsets(number);
    Tile<N> tile{{}, {std::min(width_, cut_.extent - offsets[N]), cut_.stride}};
    for (int tensor = 0; tensor < N; ++tensor) {
      tile.start[tensor] = offsets[tensor] + offsets[N] * cut_.stride[tensor];
    }
    return tile;
  }

  // How many of the nest's elements the tiles before this one hold. Takes time in `number`.
  int64_t elements_before(int64_t number) const {
    int64_t count = 0;
    while (number-- > 0) count += (*this)[number].axis.extent;
    return count;
  }

 private:
  Axes<N + 1> nest_;
  Axis<N> cut_;
  int64_t width_;
};

// The innermost axis of at least `enough` elements, or else the longest.
template <int N>
int axis_to_tile(const Axes<N>& axes, int64_t enough) {
  int best = axes.rank - 1;
  for (int axis = best - 1; axis >= 0 && axes[best].extent < enough; --axis) {
    if (axes[axis].extent > axes[best].extent) best = axis;
  }
  return best;
}

// A width of at most `most` that cuts `extent` into nearly equal tiles: a multiple of `multiple`,
// if there is room for one.
inline int64_t even_width(int64_t extent, int64_t most, int64_t multiple) {
  return std::min(most, round_up(ceil_div(extent, ceil_div(extent, most)), multiple));
}

}  // namespace strida::cpu
