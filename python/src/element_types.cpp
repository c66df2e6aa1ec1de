#include "element_types.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

namespace strida::python {
namespace {

// Integers are narrowed by taking their first bytes.
static_assert(std::endian::native == std::endian::little);

bool is_builtin_number(nb::handle value) {
  return PyLong_Check(value.ptr()) || PyFloat_CheckExact(value.ptr()) ||
         PyComplex_CheckExact(value.ptr());
}

// The least magnitude that rounds to infinity, or would if the type had one.
double overflow_threshold(strida_dtype dtype) {
  if (dtype.code == STRIDA_FLOAT8_E4M3FN) return std::nextafter(464.0, HUGE_VAL);
  if (dtype.code == STRIDA_FLOAT8_E5M2) return 61440;
  if (dtype.code == STRIDA_BFLOAT) return 0x1.ffp127;
  if (dtype.bits == 16) return 0x1.ffep15;
  return dtype.bits == 32 ? 0x1.ffffffp127 : HUGE_VAL;
}

bool encode_float(double value, strida_dtype dtype, void* element) {
  if (std::isfinite(value) && std::abs(value) >= overflow_threshold(dtype)) return false;
  // The library's own conversion rounds once, also to the narrow types.
  const int64_t one = 1;
  const strida_tensor source{&value, {STRIDA_CPU, 0}, 1, kFloat64, &one, nullptr, 0};
  const strida_tensor target{element, {STRIDA_CPU, 0}, 1, dtype, &one, nullptr, 0};
  check(strida_flatten(&source, 1, &target, nullptr, nullptr));
  return true;
}

bool encode_inexact(nb::handle number, strida_dtype dtype, void* element) {
  const double real = PyComplex_RealAsDouble(number.ptr());
  if (PyErr_Occurred() != nullptr) {  // an int beyond float64
    PyErr_Clear();
    return false;
  }
  if (dtype.code != STRIDA_COMPLEX) return encode_float(real, dtype, element);
  const strida_dtype part{STRIDA_FLOAT, static_cast<uint8_t>(dtype.bits / 2), 1};
  return encode_float(real, part, element) &&
         encode_float(PyComplex_ImagAsDouble(number.ptr()), part,
                      static_cast<char*>(element) + part.bits / 8);
}

bool encode_integer(nb::handle number, strida_dtype dtype, void* element) {
  nb::object whole = nb::borrow(number);
  if (PyFloat_Check(number.ptr())) {
    const double value = PyFloat_AsDouble(number.ptr());
    if (!std::isfinite(value) || value != std::trunc(value)) return false;
    whole = checked(PyLong_FromDouble(value));
  }
  const bool is_signed = dtype.code == STRIDA_INT;
  const uint64_t bits = is_signed ? static_cast<uint64_t>(PyLong_AsLongLong(whole.ptr()))
                                  : PyLong_AsUnsignedLongLong(whole.ptr());
  if (PyErr_Occurred() != nullptr) {
    PyErr_Clear();
    return false;
  }
  const int width = dtype.code == STRIDA_BOOL ? 1 : dtype.bits;
  const uint64_t above_minimum = bits + (is_signed ? uint64_t{1} << (width - 1) : 0);
  if (width < 64 && above_minimum >> width != 0) return false;
  std::memcpy(element, &bits, dtype.bits / 8);
  return true;
}

}  // namespace

size_t find_type(strida_dtype dtype) {
  const auto is_it = [&](const ElementType& type) {
    return std::bit_cast<uint32_t>(type.dtype) == std::bit_cast<uint32_t>(dtype);
  };
  return std::find_if(kElementTypes.begin(), kElementTypes.end(), is_it) - kElementTypes.begin();
}

size_t find_type(std::string_view name) {
  const auto is_it = [&](const ElementType& type) { return type.name == name; };
  return std::find_if(kElementTypes.begin(), kElementTypes.end(), is_it) - kElementTypes.begin();
}

void refuse_element_type(const Argument& argument, nb::handle dtype) {
  argument.refuse(PyExc_TypeError, "an element type that strida supports", nb::str(dtype).c_str());
}

strida_dtype to_dtype(nb::handle value, const Argument& argument) {
  if (value.is_none()) return {};
  if (PyObject_Hash(value.ptr()) == -1) {  // dtype_name keeps a cache
    PyErr_Clear();
    argument.refuse_type("an element type", value);
  }
  const nb::str name(helper("dtype_name")(value));
  const size_t type = find_type(name.c_str());
  if (type == kElementTypes.size()) refuse_element_type(argument, name);
  return kElementTypes[type].dtype;
}

bool is_number(nb::handle value) {
  return is_builtin_number(value) || !helper("to_number")(value).is_none();
}

void encode_number(nb::handle number, strida_dtype dtype, void* element, const Argument& argument) {
  const size_t type = find_type(dtype);
  if (type == kElementTypes.size()) return;
  const nb::object value =
      is_builtin_number(number) ? nb::borrow(number) : helper("to_number")(number);
  if (value.is_none()) argument.refuse_type("a number", number);
  if (PyComplex_Check(value.ptr()) && dtype.code != STRIDA_COMPLEX) {
    argument.refuse_type("a real number", number);
  }
  const bool is_exact =
      dtype.code == STRIDA_INT || dtype.code == STRIDA_UINT || dtype.code == STRIDA_BOOL;
  if (!(is_exact ? encode_integer : encode_inexact)(value, dtype, element)) {
    argument.refuse_value(std::string("a number that fits ") + kElementTypes[type].name, value);
  }
}

}  // namespace strida::python
