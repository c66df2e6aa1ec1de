#include "frameworks/numpy_arrays.hpp"

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#include <numpy/arrayobject.h>

#include <vector>

#include "element_types.hpp"
#include "views.hpp"

namespace strida::python::numpy {
namespace {

void import_api() {
  if (PyArray_ImportNumPyAPI() < 0) throw nb::python_error();
}

PyArrayObject* as_array(nb::handle array) { return reinterpret_cast<PyArrayObject*>(array.ptr()); }

// The two integers have one size, though on macOS they are different types.
const npy_intp* shape_of(const strida_tensor& view) {
  static_assert(sizeof(npy_intp) == sizeof(int64_t));
  return reinterpret_cast<const npy_intp*>(view.shape);
}

// A position in kElementTypes, or its size.
size_t type_of(PyArrayObject* array) {
  const PyArray_Descr* descriptor = PyArray_DESCR(array);
  if (PyTypeNum_ISUSERDEF(descriptor->type_num)) {  // from ml_dtypes
    return find_type(nb::str(checked(PyType_GetName(descriptor->typeobj))).c_str());
  }
  // In the order of DLPack's type codes.
  const size_t code = std::string_view("iuf  cb").find(descriptor->kind);
  const npy_intp size = PyArray_ITEMSIZE(array);
  if (code == std::string_view::npos || size > 16) return kElementTypes.size();
  return find_type({static_cast<uint8_t>(code), static_cast<uint8_t>(size * 8), 1});
}

// Returns a new reference, since NumPy's constructors take one.
PyArray_Descr* descriptor_for(strida_dtype dtype) {
  static std::array<nb::handle, kElementTypes.size()> descriptors;
  const size_t type = find_type(dtype);
  nb::handle& descriptor = descriptors.at(type);
  if (!descriptor.is_valid())
    descriptor = helper("numpy_dtype")(kElementTypes[type].name).release();
  return reinterpret_cast<PyArray_Descr*>(descriptor.inc_ref().ptr());
}

}  // namespace

std::optional<strida_tensor> view_of_bytes(nb::handle array, std::pmr::memory_resource& arena,
                                           const Argument& argument) {
  import_api();
  PyArrayObject* source = as_array(array);
  const size_t type = type_of(source);
  if (type == kElementTypes.size()) refuse_element_type(argument, array.attr("dtype"));
  const int rank = PyArray_NDIM(source);
  int64_t* shape = std::pmr::polymorphic_allocator<int64_t>(&arena).allocate(2 * size_t(rank));
  int64_t* strides = shape + rank;
  const strida_dtype dtype = kElementTypes[type].dtype;
  const int shift = std::countr_zero(static_cast<uint64_t>(element_size(dtype)));
  for (int axis = 0; axis < rank; ++axis) {
    shape[axis] = PyArray_DIM(source, axis);
    strides[axis] = PyArray_STRIDE(source, axis) >> shift;
    if (shape[axis] > 1 && strides[axis] << shift != PyArray_STRIDE(source, axis)) return {};
  }
  const strida_tensor result{PyArray_DATA(source), kHost, rank, dtype, shape, strides, 0};
  if (!is_aligned(result)) return {};
  return result;
}

std::optional<strida_tensor> view(nb::handle array, std::pmr::memory_resource& arena,
                                  const Argument& argument) {
  const std::optional<strida_tensor> result = view_of_bytes(array, arena, argument);
  return PyArray_ISNOTSWAPPED(as_array(array)) ? result : std::nullopt;
}

bool holds_times(nb::handle array) { return PyArray_ISDATETIME(as_array(array)); }

bool is_swapped_or_unaligned(nb::handle array) { return !PyArray_ISBEHAVED_RO(as_array(array)); }

bool is_writable(nb::handle array) { return PyArray_ISWRITEABLE(as_array(array)); }

nb::object allocate(strida_tensor& view) {
  import_api();
  nb::object array =
      checked(PyArray_Empty(view.ndim, shape_of(view), descriptor_for(view.dtype), 0));
  view.data = PyArray_DATA(as_array(array));
  return array;
}

nb::object wrap(const strida_tensor& view) {
  import_api();
  const int64_t size = element_size(view.dtype);
  std::vector<npy_intp> strides;
  if (view.strides != nullptr) {
    for (int32_t axis = 0; axis < view.ndim; ++axis) strides.push_back(view.strides[axis] * size);
  }
  const strida_dtype opaque{size == 16 ? uint8_t{STRIDA_COMPLEX} : uint8_t{STRIDA_UINT},
                            view.dtype.bits, 1};
  return checked(PyArray_NewFromDescr(&PyArray_Type, descriptor_for(opaque), view.ndim,
                                      shape_of(view), strides.empty() ? nullptr : strides.data(),
                                      first_element(view), NPY_ARRAY_WRITEABLE, nullptr));
}

}  // namespace strida::python::numpy
