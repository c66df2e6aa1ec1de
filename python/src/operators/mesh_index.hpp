// The `index` of the mesh operators, as the library takes it.
#pragma once

#include "operators/masks.hpp"

namespace strida::python {

// A slice, or a range within the axis, needs no vector: it narrows the view of x.
class MeshIndex {
 public:
  MeshIndex(Call& call, strida_tensor& x, nb::handle index, const strida_mesh_options& options);

  // A mask that can serve x by itself. While there is one, the only vector has no data, and serves
  // only a query. spell_out_mask gives it its positions instead.
  const std::optional<DenseMask>& lone_mask() const { return lone_mask_; }
  void spell_out_mask(Call& call);

  const strida_mesh_index* data() const { return vectors_.data(); }
  size_t size() const { return vectors_.size(); }

  // The product of the vectors' sizes.
  double combinations() const;

 private:
  strida_tensor to_positions(Call& call, const strida_tensor& x, int64_t extent, nb::handle vector,
                             const strida_mesh_options& options, const Argument& argument);

  std::optional<DenseMask> lone_mask_;
  nb::object items_;  // the pairs of an axis and a vector, which keep the vectors alive
  std::pmr::vector<strida_mesh_index> vectors_;
};

}  // namespace strida::python
