// The steps at which a call may give up the GIL: its own work, and calls back into Python.
#pragma once

#include <nanobind/nanobind.h>

#include <chrono>
#include <thread>
#include <utility>

#include "platform/thread_exit.hpp"

namespace strida::python {

namespace nb = nanobind;

// While the interpreter exits, it ends a daemon thread that asks for the GIL by unwinding its
// stack. Our destructors would then touch Python's objects without the GIL, so the thread sleeps
// until the process ends instead, as Python 3.14 makes it do.
template <class Step>
auto outlasting_exit(const Step& step) {
  try {
    return step();
  } catch (const platform::ThreadExit&) {
    while (true) std::this_thread::sleep_for(std::chrono::hours(1));
  }
}

// `work` must not throw.
template <class Work>
auto without_gil(const Work& work) {
  PyThreadState* thread = PyEval_SaveThread();
  const auto result = work();
  outlasting_exit([&] { PyEval_RestoreThread(thread); });
  return result;
}

// A function of the package, written in Python.
struct Helper {
  nb::object function;

  template <class... Arguments>
  nb::object operator()(Arguments&&... arguments) const {
    return outlasting_exit([&] { return function(std::forward<Arguments>(arguments)...); });
  }
};

// The cases that are too rare to need speed are left to these modules.
Helper helper(const char* name);            // strida._arrays
Helper index_helper(const char* name);      // strida._indices
Helper framework_helper(const char* name);  // strida._frameworks
Helper torch_helper(const char* name);      // strida._pytorch

}  // namespace strida::python
