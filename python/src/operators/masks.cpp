#include "operators/masks.hpp"

#include "cpu/operators/masks.hpp"
#include "element_types.hpp"
#include "frameworks/numpy_arrays.hpp"
#include "views.hpp"

namespace strida::python {
namespace {

bool is_dense_vector(const strida_tensor& view) {
  return view.ndim == 1 && is_host(view.device) && view.data != nullptr &&
         (view.strides == nullptr || view.strides[0] == 1);
}

std::byte* bytes_of(const strida_tensor& view) {
  return reinterpret_cast<std::byte*>(first_element(view));
}

}  // namespace

DenseMask::DenseMask(const strida_tensor& bools)
    : bools_(bools), length_(bools.shape[0]), count_(cpu::count_true(bytes_of(bools), length_)) {}

std::optional<DenseMask> DenseMask::of(const strida_tensor& bools, int64_t extent) {
  if (!is_dense_vector(bools) || bools.shape[0] != extent) return {};
  return DenseMask(bools);
}

strida_tensor DenseMask::outline() const {
  const strida_dtype dtype = length_ <= INT32_MAX ? strida_dtype{STRIDA_INT, 32, 1} : kInt64;
  return {nullptr, kHost, 1, dtype, &count_, nullptr, 0};
}

nb::object DenseMask::positions() const {
  strida_tensor view = outline();
  nb::object array = numpy::allocate(view);
  cpu::compress(bytes_of(bools_), length_, nullptr, element_size(view.dtype), bytes_of(view),
                count_);
  return array;
}

bool DenseMask::serves(const strida_tensor& x) {
  return is_dense_vector(x) && x.dtype.code != STRIDA_COMPLEX &&
         find_type(x.dtype) < kElementTypes.size();
}

void DenseMask::take(const strida_tensor& x, const strida_tensor& out) const {
  cpu::compress(bytes_of(bools_), length_, bytes_of(x), element_size(x.dtype), bytes_of(out),
                count_);
}

bool DenseMask::can_set(const strida_tensor& x, const strida_tensor& values) const {
  const bool has_shape = values.ndim == 0 ? is_host(values.device) && values.data != nullptr
                                          : is_dense_vector(values) && values.shape[0] == count_;
  return has_shape && find_type(values.dtype) == find_type(x.dtype) && !spans_meet(x, values) &&
         !spans_meet(x, bools_);
}

void DenseMask::set(const strida_tensor& x, const strida_tensor& values) const {
  cpu::expand(bytes_of(bools_), length_, bytes_of(x), element_size(x.dtype), bytes_of(values),
              values.ndim == 0, count_);
}

}  // namespace strida::python
