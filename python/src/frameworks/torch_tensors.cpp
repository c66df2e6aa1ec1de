#include "frameworks/torch_tensors.hpp"

#include <stdexcept>

#include "element_types.hpp"
#include "frameworks/torch_internals.hpp"
#include "views.hpp"

namespace strida::python::torch {
namespace {

// Up to this size the cost of torch.empty matters. Above it, running out of memory is likelier,
// and only torch.empty reports that as PyTorch's users expect. Unmeasured.
constexpr int64_t kDirectAllocationBytes = 1 << 20;

bool thread_count_is_chosen = false;
bool is_forked = false;

// What is looked up once. The references are never dropped, as PyTorch is never unloaded.
struct Api {
  using Range = void (*)(int64_t begin, int64_t end, void* context);

  nb::handle requires_grad, is_neg, is_conj, current_level, in_dispatch_mode;  // interned names
  nb::handle is_grad_enabled, increment_versions, forward_ad, dispatch_modes;
  nb::handle watchers;  // a tuple of functions

  // From torch/csrc/stable/c/shim.h and aoti_torch/c/shim.h. Null in releases that lack them.
  int32_t (*parallel_for)(int64_t begin, int64_t end, int64_t grain, Range, void* context);
  int32_t (*get_num_threads)(uint32_t* count);
  int32_t (*empty_strided)(int64_t rank, const int64_t* shape, const int64_t* strides,
                           int32_t dtype, int32_t device_type, int32_t device_id, void** tensor);
  int32_t (*get_data_ptr)(void* tensor, void** data);
  int32_t (*to_pyobject)(void* tensor, void* type, void** object);
  int32_t (*delete_tensor)(void* tensor);
  int32_t (*cpu)();
  int32_t (*cuda)();
  std::array<int32_t (*)(), kElementTypes.size()> dtypes;

  // These take a tensor's own handle, which spares long lists the cost of Python for each tensor.
  int32_t (*get_is_neg)(void* tensor, bool* is_neg);
  int32_t (*get_dim)(void* tensor, int64_t* rank);
  int32_t (*get_sizes)(void* tensor, int64_t** shape);
  int32_t (*get_strides)(void* tensor, int64_t** strides);
  int32_t (*get_dtype)(void* tensor, int32_t* dtype);
  int32_t (*get_device_type)(void* tensor, int32_t* device_type);
  int32_t (*get_storage_size)(void* tensor, int64_t* bytes);
  int32_t (*get_storage_offset)(void* tensor, int64_t* elements);
  int32_t (*get_is_inference)(void* tensor, bool* is_inference);

  Internals internals;
};

Api load_api() {
  Api api{};
  api.requires_grad = PyUnicode_InternFromString("requires_grad");
  api.is_neg = PyUnicode_InternFromString("is_neg");
  api.is_conj = PyUnicode_InternFromString("is_conj");
  api.current_level = PyUnicode_InternFromString("_current_level");
  api.in_dispatch_mode = PyUnicode_InternFromString("_is_in_torch_dispatch_mode");
  api.dispatch_modes = torch_helper("dispatch_modes").function.release();
  api.is_grad_enabled = torch_helper("is_grad_enabled").function.release();
  api.increment_versions = torch_helper("increment_versions").function.release();
  api.forward_ad = torch_helper("forward_ad").function.release();
  api.watchers = torch_helper("watchers").function.release();
  resolve(api.parallel_for, "torch_parallel_for");
  resolve(api.get_num_threads, "torch_get_num_threads");
  resolve(api.empty_strided, "aoti_torch_empty_strided");
  resolve(api.get_data_ptr, "aoti_torch_get_data_ptr");
  resolve(api.to_pyobject, "torch_tensor_to_pyobject");
  resolve(api.delete_tensor, "aoti_torch_delete_tensor_object");
  resolve(api.cpu, "aoti_torch_device_type_cpu");
  resolve(api.cuda, "aoti_torch_device_type_cuda");
  for (size_t type = 0; type < kElementTypes.size(); ++type) {
    resolve(api.dtypes[type], std::string("aoti_torch_dtype_") + kElementTypes[type].name);
  }
  api.internals = Internals::load();
  if (api.internals.are_known()) {
    resolve(api.get_is_neg, "torch_is_neg");
    resolve(api.get_storage_size, "aoti_torch_get_storage_size");
    resolve(api.get_storage_offset, "aoti_torch_get_storage_offset");
    resolve(api.get_is_inference, "torch_is_inference");
  }
  resolve(api.get_dim, "aoti_torch_get_dim");
  resolve(api.get_sizes, "aoti_torch_get_sizes");
  resolve(api.get_strides, "aoti_torch_get_strides");
  resolve(api.get_dtype, "aoti_torch_get_dtype");
  resolve(api.get_device_type, "aoti_torch_get_device_type");
  if (to_flag(torch_helper("was_forked")())) note_fork();
  return api;
}

// Guarded by the GIL. A static initialiser's lock could deadlock with it, as loading runs Python.
const Api& api() {
  static Api loaded{};
  if (!loaded.requires_grad.is_valid()) loaded = load_api();
  return loaded;
}

bool is_true(PyObject* result) { return checked(result).ptr() == Py_True; }

// Null if this release of PyTorch cannot do it, or the allocation failed.
nb::object allocate_directly(strida_tensor& view, size_t type) {
  const Api& torch = api();
  if (torch.to_pyobject == nullptr || torch.dtypes.at(type) == nullptr) return {};
  std::array<int64_t, STRIDA_MAX_RANK> strides{};
  int64_t stride = 1;
  for (int32_t axis = view.ndim - 1; axis >= 0; --axis) {
    strides[axis] = stride;
    stride *= std::max<int64_t>(view.shape[axis], 1);
  }
  const bool on_host = is_host(view.device);
  void* tensor = nullptr;
  if (torch.empty_strided(view.ndim, view.shape, strides.data(), torch.dtypes[type](),
                          on_host ? torch.cpu() : torch.cuda(), on_host ? -1 : view.device.id,
                          &tensor) != 0) {
    return {};
  }
  void* object = nullptr;
  if (torch.get_data_ptr(tensor, &view.data) == 0) torch.to_pyobject(tensor, nullptr, &object);
  torch.delete_tensor(tensor);
  return nb::steal(static_cast<PyObject*>(object));
}

void run_lanes(void* state, int32_t lanes, void (*task)(void*, int32_t), void* argument) {
  struct Job {
    void (*task)(void*, int32_t);
    void* argument;
  } job{task, argument};
  const Api::Range run_range = [](int64_t begin, int64_t end, void* context) {
    const auto* shared = static_cast<const Job*>(context);
    for (int64_t lane = begin; lane < end; ++lane) {
      shared->task(shared->argument, static_cast<int32_t>(lane));
    }
  };
  if (static_cast<const Api*>(state)->parallel_for(0, lanes, 1, run_range, &job) != 0) {
    throw std::runtime_error("torch_parallel_for failed");
  }
}

}  // namespace

bool is_recorded(nb::handle tensor) {
  const Api& torch = api();
  const bool requires_grad =
      torch.internals.are_known()
          ? torch.internals.requires_grad(tensor)
          : is_true(PyObject_GetAttr(tensor.ptr(), torch.requires_grad.ptr()));
  return requires_grad && is_true(PyObject_CallNoArgs(torch.is_grad_enabled.ptr()));
}

bool is_watched() {
  for (const nb::handle is_active : nb::borrow<nb::tuple>(api().watchers)) {
    if (to_flag(checked(PyObject_CallNoArgs(is_active.ptr())))) return true;
  }
  // The last question would slow a small call, so it is asked only while some thread has a mode.
  PyObject* names = PyModule_GetDict(api().dispatch_modes.ptr());
  return PyDict_GetItem(names, api().in_dispatch_mode.ptr()) != Py_False &&
         to_flag(torch_helper("traces_before_dispatch")());
}

bool in_forward_mode() {
  const nb::object level =
      checked(PyObject_GetAttr(api().forward_ad.ptr(), api().current_level.ptr()));
  return PyLong_AsLong(level.ptr()) >= 0;
}

bool is_lazy(nb::handle tensor, strida_dtype dtype) {
  return is_true(PyObject_CallMethodObjArgs(tensor.ptr(), api().is_neg.ptr(), nullptr)) ||
         (dtype.code == STRIDA_COMPLEX &&
          is_true(PyObject_CallMethodObjArgs(tensor.ptr(), api().is_conj.ptr(), nullptr)));
}

bool has_memory(nb::handle tensor, const strida_tensor& view) {
  int64_t last = 0;  // PyTorch has no negative strides
  for (int32_t axis = 0; axis < view.ndim; ++axis) {
    if (view.shape[axis] == 0) return true;
    last += (view.shape[axis] - 1) * view.strides[axis];
  }
  if (view.data == nullptr) return false;
  const Api& torch = api();
  if (torch.get_storage_size == nullptr) {
    return (last + 1) * element_size(view.dtype) <=
           nb::cast<int64_t>(torch_helper("bytes_held")(tensor));
  }
  int64_t bytes = 0;
  int64_t offset = 0;
  return torch.get_storage_size(Internals::handle_of(tensor), &bytes) == 0 &&
         torch.get_storage_offset(Internals::handle_of(tensor), &offset) == 0 &&
         (offset + last + 1) * element_size(view.dtype) <= bytes;
}

bool view_if_plain(nb::handle tensor, strida_tensor& view) {
  const Api& torch = api();
  if (torch.get_is_neg == nullptr) return false;
  void* handle = Internals::handle_of(tensor);

  bool is_neg = false;
  int32_t device_type = 0;
  int32_t dtype = 0;
  int64_t rank = 0;
  int64_t* shape = nullptr;
  int64_t* strides = nullptr;
  if (torch.get_is_neg(handle, &is_neg) != 0 || is_neg ||
      torch.get_device_type(handle, &device_type) != 0 || device_type != torch.cpu() ||
      torch.get_dtype(handle, &dtype) != 0 || torch.get_dim(handle, &rank) != 0 ||
      torch.get_sizes(handle, &shape) != 0 || torch.get_strides(handle, &strides) != 0 ||
      torch.get_data_ptr(handle, &view.data) != 0 || view.data == nullptr) {
    return false;
  }
  view.device = kHost;
  view.byte_offset = 0;
  view.ndim = static_cast<int32_t>(rank);
  view.shape = shape;
  view.strides = strides;
  for (size_t type = 0; kElementTypes[type].dtype.code != STRIDA_COMPLEX; ++type) {
    if (torch.dtypes[type]() != dtype) continue;
    view.dtype = kElementTypes[type].dtype;
    return has_memory(tensor, view);
  }
  return false;
}

void bump_versions(nb::handle tensors) {
  const Api& torch = api();
  if (torch.get_is_inference == nullptr) {
    torch.increment_versions(tensors);
    return;
  }
  for (const nb::handle tensor : nb::borrow<nb::list>(tensors)) {
    bool has_no_version = true;
    torch.get_is_inference(Internals::handle_of(tensor), &has_no_version);
    if (!has_no_version) torch.internals.bump_version(tensor);
  }
}

nb::object allocate(strida_tensor& view) {
  const size_t type = find_type(view.dtype);
  if (dense_bytes(view) <= kDirectAllocationBytes) {
    nb::object tensor = allocate_directly(view, type);
    if (tensor.is_valid()) return tensor;
  }
  nb::list shape;
  for (int32_t axis = 0; axis < view.ndim; ++axis) shape.append(view.shape[axis]);
  const int32_t cuda_device = is_host(view.device) ? -1 : view.device.id;
  nb::object tensor = torch_helper("empty")(shape, kElementTypes.at(type).name, cuda_device);
  view.data = std::bit_cast<void*>(nb::cast<uintptr_t>(tensor.attr("data_ptr")()));
  return tensor;
}

bool lend_threads(strida_executor& executor) {
  const Api& torch = api();
  uint32_t available = 0;
  if (is_forked || torch.parallel_for == nullptr || torch.get_num_threads(&available) != 0) {
    return false;
  }
  int32_t wanted = 0;
  check(strida_get_num_threads(&wanted));
  const int32_t lanes = std::min(wanted, static_cast<int32_t>(available));
  if (thread_count_is_chosen && lanes < wanted) return false;
  executor = {sizeof executor, run_lanes, const_cast<Api*>(&torch), lanes, 0};
  return true;
}

void note_chosen_thread_count() { thread_count_is_chosen = true; }

void note_fork() { is_forked = true; }

}  // namespace strida::python::torch
