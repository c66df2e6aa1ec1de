#include "arguments.hpp"

#include <algorithm>
#include <limits>
#include <utility>

namespace strida::python {
namespace {

[[noreturn]] void raise(PyObject* error, const char* message) {
  PyErr_SetString(error, message);
  throw nb::python_error();
}

PyObject* exception_for(strida_status status) {
  switch (status) {
    case STRIDA_ERROR_TYPE:
      return PyExc_TypeError;
    case STRIDA_ERROR_VALUE:
      return PyExc_ValueError;
    case STRIDA_ERROR_INDEX:
      return PyExc_IndexError;
    case STRIDA_ERROR_MEMORY:
      return PyExc_MemoryError;
    default:
      return PyExc_RuntimeError;
  }
}

}  // namespace

std::string Argument::text() const {
  std::string result = std::string(op) + ": " + name;
  if (is_item) result.append("[").append(std::to_string(item)).append("]");
  return result;
}

void Argument::refuse(PyObject* error, std::string_view expected, std::string_view got) const {
  raise(error, text().append(": expected ").append(expected).append(", got ").append(got).c_str());
}

void Argument::refuse_type(std::string_view expected, nb::handle got) const {
  refuse(PyExc_TypeError, expected, got.is_none() ? "None" : nb::inst_name(got).c_str());
}

void Argument::refuse_value(std::string_view expected, nb::handle got) const {
  const nb::object brief = nb::module_::import_("reprlib").attr("repr")(got);
  refuse(PyExc_ValueError, expected, nb::str(brief).c_str());
}

void check(strida_status status) {
  if (status != STRIDA_OK) raise(exception_for(status), strida_last_error());
}

nb::object checked(PyObject* result) {
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

bool to_flag(nb::handle value) {
  const int truth = PyObject_IsTrue(value.ptr());
  if (truth < 0) throw nb::python_error();
  return truth != 0;
}

int64_t to_integer(nb::handle value, const Argument& argument) {
  static_assert(sizeof(Py_ssize_t) == sizeof(int64_t));
  if (PyBool_Check(value.ptr())) argument.refuse_type("an integer", value);
  if (!PyLong_Check(value.ptr()) && nb::hasattr(value.type(), "mask")) {
    helper("whole")(value, argument.str());
  }
  const Py_ssize_t result = PyNumber_AsSsize_t(value.ptr(), nullptr);
  if (result == -1 && PyErr_Occurred() != nullptr) {
    if (PyErr_ExceptionMatches(PyExc_TypeError) == 0) throw nb::python_error();
    PyErr_Clear();
    argument.refuse_type("an integer", value);
  }
  return result;
}

int32_t to_axis(nb::handle value, const Argument& argument) {
  const int64_t axis = to_integer(value, argument);
  if (!std::in_range<int32_t>(axis)) argument.refuse_value("an axis of x", value);
  return static_cast<int32_t>(axis);
}

double to_real(nb::handle value, const Argument& argument) {
  if (PyFloat_Check(value.ptr())) return PyFloat_AsDouble(value.ptr());
  const nb::object number =
      PyLong_Check(value.ptr()) ? nb::borrow(value) : helper("to_number")(value);
  if (number.is_none() || PyComplex_Check(number.ptr()))
    argument.refuse_type("a real number", value);
  const double real = PyFloat_AsDouble(number.ptr());
  if (PyErr_Occurred() != nullptr) {
    PyErr_Clear();
    argument.refuse_value("a number that fits float64", value);
  }
  return real;
}

int32_t to_choice(nb::handle value, std::initializer_list<const char*> names,
                  const Argument& argument) {
  const auto* found = std::ranges::find_if(names, [&](const char* name) {
    return PyUnicode_Check(value.ptr()) && PyUnicode_CompareWithASCIIString(value.ptr(), name) == 0;
  });
  if (found != names.end()) return static_cast<int32_t>(found - names.begin());
  std::string expected;
  for (const char* const& name : names) {
    if (!expected.empty()) expected += &name + 1 == names.end() ? " or " : ", ";
    expected.append("'").append(name).append("'");
  }
  argument.refuse_value(expected, value);
}

nb::object NamedTuple::operator()(std::initializer_list<nb::handle> items) {
  if (type_ == nullptr)
    type_ = nb::object(nb::module_::import_("strida._types").attr(name_)).release().ptr();
  nb::object tuple =
      checked(PyType_GenericAlloc(reinterpret_cast<PyTypeObject*>(type_), std::ssize(items)));
  for (Py_ssize_t item = 0; item < std::ssize(items); ++item) {
    PyTuple_SetItem(tuple.ptr(), item, items.begin()[item].inc_ref().ptr());
  }
  return tuple;
}

}  // namespace strida::python
