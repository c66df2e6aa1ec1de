#include "frameworks/dlpack_arrays.hpp"

#include <array>
#include <type_traits>

#include "views.hpp"

namespace strida::python::dlpack {
namespace {

template <class Managed>
std::shared_ptr<void> own(Managed* managed) {
  return {managed, [](Managed* tensor) {
            if (tensor->deleter != nullptr) tensor->deleter(tensor);
          }};
}

Borrowed adopt(DLManagedTensorVersioned* managed, const Argument& argument) {
  std::shared_ptr<void> owner = own(managed);
  // Under another major version, only the deleter may be used.
  if (managed->version.major != DLPACK_MAJOR_VERSION) {
    argument.refuse(PyExc_TypeError, "DLPack 1",
                    "DLPack " + std::to_string(managed->version.major));
  }
  return {from_dlpack(managed->dl_tensor), managed->flags, std::move(owner)};
}

// The new name tells the capsule's destructor that the consumer calls the deleter.
void* consume(nb::handle capsule, const char* name, const char* used_name) {
  if (PyCapsule_IsValid(capsule.ptr(), name) == 0) return nullptr;
  void* managed = PyCapsule_GetPointer(capsule.ptr(), name);
  PyCapsule_SetName(capsule.ptr(), used_name);
  return managed;
}

void set_allocation_error(void* /*context*/, const char* kind, const char* message) {
  const nb::gil_scoped_acquire locked;  // DLPack lets an allocator fail without it
  const bool is_memory = std::string_view(kind) == "MemoryError";
  PyErr_SetString(is_memory ? PyExc_MemoryError : PyExc_RuntimeError, message);
}

struct Offered {
  DLTensor tensor;
  std::array<int64_t, STRIDA_MAX_RANK> shape;
  std::array<int64_t, STRIDA_MAX_RANK> strides;
  std::shared_ptr<void> owner;
};

template <class Managed>
nb::object capsule_of(const std::shared_ptr<Offered>& array) {
  constexpr bool kIsVersioned = std::is_same_v<Managed, DLManagedTensorVersioned>;
  static constexpr const char* kName = kIsVersioned ? "dltensor_versioned" : "dltensor";
  struct Export {
    Managed managed;
    std::shared_ptr<Offered> array;
  };
  auto* exported = new Export{{}, array};
  Managed& managed = exported->managed;
  if constexpr (kIsVersioned) managed.version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION};
  managed.dl_tensor = array->tensor;
  managed.manager_ctx = exported;
  managed.deleter = [](Managed* self) { delete static_cast<Export*>(self->manager_ctx); };
  // A consumer renames the capsule, and then calls the deleter itself.
  return checked(PyCapsule_New(&managed, kName, [](PyObject* capsule) {
    if (PyCapsule_IsValid(capsule, kName) == 0) return;
    auto* unused = static_cast<Managed*>(PyCapsule_GetPointer(capsule, kName));
    unused->deleter(unused);
  }));
}

}  // namespace

const DLPackExchangeAPI* find_table(nb::handle type) {
  constexpr const char* kName = "dlpack_exchange_api";
  const nb::object capsule = nb::getattr(type, "__dlpack_c_exchange_api__", nb::none());
  if (PyCapsule_IsValid(capsule.ptr(), kName) == 0) return nullptr;
  const auto* header =
      static_cast<DLPackExchangeAPIHeader*>(PyCapsule_GetPointer(capsule.ptr(), kName));
  while (header != nullptr && header->version.major != DLPACK_MAJOR_VERSION) {
    header = header->prev_api;
  }
  return reinterpret_cast<const DLPackExchangeAPI*>(header);
}

Borrowed take(nb::handle capsule, const Argument& argument) {
  if (void* managed = consume(capsule, "dltensor_versioned", "used_dltensor_versioned")) {
    return adopt(static_cast<DLManagedTensorVersioned*>(managed), argument);
  }
  auto* legacy = static_cast<DLManagedTensor*>(consume(capsule, "dltensor", "used_dltensor"));
  if (legacy == nullptr) argument.refuse_type("an unused capsule from __dlpack__", capsule);
  return {from_dlpack(legacy->dl_tensor), 0, own(legacy)};
}

Borrowed take(const DLPackExchangeAPI& table, nb::handle array, const Argument& argument) {
  DLManagedTensorVersioned* managed = nullptr;
  if (table.managed_tensor_from_py_object_no_sync(array.ptr(), &managed) != 0) {
    const nb::python_error error;
    argument.refuse(PyExc_TypeError, "an array that DLPack can describe",
                    nb::repr(error.value()).c_str());
  }
  return adopt(managed, argument);
}

void restore_negative_strides(strida_tensor& view, std::pmr::memory_resource& arena) {
  const int64_t size = element_size(view.dtype);
  if (view.strides == nullptr || size < 2) return;
  int64_t* strides = std::pmr::polymorphic_allocator<int64_t>(&arena).allocate(view.ndim);
  for (int32_t axis = 0; axis < view.ndim; ++axis) {
    strides[axis] = view.strides[axis];
    uint64_t bytes = 0;
    if (!__builtin_mul_overflow(strides[axis], size, &bytes)) {
      strides[axis] = static_cast<int64_t>(bytes) / size;
    }
  }
  view.strides = strides;
}

void* current_stream(const DLPackExchangeAPI& table, strida_device device) {
  void* stream = nullptr;
  if (table.current_work_stream(static_cast<DLDeviceType>(device.type), device.id, &stream) != 0) {
    throw nb::python_error();
  }
  return stream;
}

nb::object allocate(const DLPackExchangeAPI& table, strida_tensor& view,
                    std::pmr::memory_resource& arena) {
  auto prototype = std::bit_cast<DLTensor>(view);
  DLManagedTensorVersioned* managed = nullptr;
  if (table.managed_tensor_allocator(&prototype, &managed, nullptr, set_allocation_error) != 0) {
    throw nb::python_error();
  }
  view = from_dlpack(managed->dl_tensor);
  copy_layout(view, arena);  // The producer takes `managed` back below.
  void* array = nullptr;
  if (table.managed_tensor_to_py_object_no_sync(managed, &array) != 0) throw nb::python_error();
  return nb::steal(static_cast<PyObject*>(array));
}

nb::object offer(const strida_tensor& view, std::shared_ptr<void> owner) {
  const auto array = std::make_shared<Offered>();
  array->owner = std::move(owner);
  uint64_t stride = 1;  // It may wrap if the array is empty.
  for (int32_t axis = view.ndim - 1; axis >= 0; stride *= view.shape[axis--]) {
    array->shape[axis] = view.shape[axis];
    array->strides[axis] = static_cast<int64_t>(stride);
  }
  array->tensor = std::bit_cast<DLTensor>(view);
  array->tensor.shape = array->shape.data();
  array->tensor.strides = array->strides.data();
  const nb::object capsule = nb::cpp_function([array](bool is_versioned) {
    return is_versioned ? capsule_of<DLManagedTensorVersioned>(array)
                        : capsule_of<DLManagedTensor>(array);
  });
  return framework_helper("Producer")(capsule, nb::make_tuple(view.device.type, view.device.id));
}

}  // namespace strida::python::dlpack
