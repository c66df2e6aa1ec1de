// strida._core: the operators, and the functions about the process.
#include <cstdlib>
#include <utility>

#include "call.hpp"
#include "frameworks/torch_tensors.hpp"
#include "operators/operators.hpp"
#include "platform/system.hpp"

namespace strida::python {
namespace {

void set_num_threads(nb::handle n) {
  const Argument argument{"set_num_threads", "n"};
  const int64_t count = to_integer(n, argument);
  if (count < 1 || count > STRIDA_MAX_THREADS) {
    argument.refuse_value("1 to " + std::to_string(STRIDA_MAX_THREADS), n);
  }
  check(without_gil([&] { return strida_set_num_threads(static_cast<int32_t>(count)); }));
  torch::note_chosen_thread_count();
}

int32_t get_num_threads() {
  int32_t count = 0;
  check(strida_get_num_threads(&count));
  return count;
}

// None stands for every device in use.
void synchronize(nb::handle cuda_device) {
  const bool is_one = !cuda_device.is_none();
  const strida_device device{STRIDA_CUDA, is_one ? nb::cast<int32_t>(cuda_device) : 0};
  check(without_gil([&] { return strida_synchronize(is_one ? &device : nullptr, nullptr); }));
}

nb::dict build_info() {
  auto info = default_options<strida_build_info>();
  check(strida_get_build_info(&info));
  nb::dict result;
  result["version"] = info.version;
  result["cpu_isa"] = info.cpu_isa;
  result["cuda"] = info.cuda == nullptr ? nb::none() : nb::object(nb::str(info.cuda));
  return result;
}

// The names of the types of the results of the one operator that `call` calls, and returns from.
nb::list result_types(nb::handle call) {
  Probe probe(true);
  const nb::object names = call();
  return nb::list(PyTuple_Check(names.ptr()) ? names : nb::make_tuple(names));
}

// The answer of the query of the last operator that `call` runs.
size_t workspace_size(nb::handle call) {
  Probe probe(false);
  call();
  return probe.workspace_size;
}

void add_probes(nb::module_& module) {
  module.def("result_types", result_types);
  module.def("workspace_size", workspace_size);
  module.def("is_watched", torch::is_watched);
  module.def(
      "holds_container", [](nb::handle items) { return type_of(items).kind == Kind::kContainer; },
      nb::arg().none());
}

void add_process(nb::module_& module) {
  module.attr("version") =
      nb::str("{}.{}.{}").format(STRIDA_VERSION_MAJOR, STRIDA_VERSION_MINOR, STRIDA_VERSION_PATCH);
  module.def("set_num_threads", set_num_threads, nb::arg().none());
  module.def("get_num_threads", get_num_threads);
  module.def("synchronize", synchronize, nb::arg().none());
  module.def("build_info", build_info);
  const char* threads = std::getenv("STRIDA_NUM_THREADS");
  if (threads != nullptr && *threads != '\0') torch::note_chosen_thread_count();
  platform::call_after_fork(torch::note_fork);
}

}  // namespace
}  // namespace strida::python

NB_MODULE(_core, module) {
  // The helper modules stay referenced for the life of the process, which is no leak.
  nanobind::set_leak_warnings(false);
  module.attr("parameters") = nanobind::dict();
  strida::python::add_process(module);
  strida::python::add_probes(module);
  strida::python::add_reductions(module);
  strida::python::add_windows(module);
  strida::python::add_selection(module);
  strida::python::add_tokens(module);
  strida::python::add_mesh(module);
  strida::python::add_lists(module);
}
