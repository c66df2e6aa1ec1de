#include "ops/labels.hpp"

#include "ops/checks.hpp"

namespace strida {

View checked_labels(const strida_tensor* labels, int64_t size, const View& x, int axis, Step step) {
  const View view = checked_view(labels, "labels", step);
  require_device(view, x.device, "labels");
  require_integer(view, "labels");
  require_shape(view, {1, {x.shape.extent[axis]}}, "labels");
  if (size < 0) fail(STRIDA_ERROR_VALUE, "size", "expected 0 or more groups, got %" PRId64, size);
  return view;
}

}  // namespace strida
