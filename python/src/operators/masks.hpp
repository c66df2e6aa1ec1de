// Contiguous masks in host memory as indices. The size of their selection depends on the data, so
// the C ABI has no operator for them, and this file alone calls into the library behind it.
#pragma once

#include "call.hpp"

namespace strida::python {

class DenseMask {
 public:
  // Gives nothing unless the bools are one contiguous vector of this length.
  static std::optional<DenseMask> of(const strida_tensor& bools, int64_t extent);

  // The shape and type of the positions, without data.
  strida_tensor outline() const;

  // The places that are true, as a NumPy array.
  nb::object positions() const;

  // Whether the two functions below take this x. They need no GIL.
  static bool serves(const strida_tensor& x);

  // Copies the selected elements to a dense `out` of `count` elements.
  void take(const strida_tensor& x, const strida_tensor& out) const;

  // For values that can_set accepts: dense or a single one, of x's type, and apart from x.
  bool can_set(const strida_tensor& x, const strida_tensor& values) const;
  void set(const strida_tensor& x, const strida_tensor& values) const;

 private:
  explicit DenseMask(const strida_tensor& bools);

  strida_tensor bools_;
  int64_t length_;
  int64_t count_;
};

}  // namespace strida::python
