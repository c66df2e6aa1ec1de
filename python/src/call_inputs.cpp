// The part of Call that takes arrays in.
#include <algorithm>
#include <unordered_map>

#include "call.hpp"
#include "element_types.hpp"
#include "frameworks/dlpack_arrays.hpp"
#include "frameworks/numpy_arrays.hpp"
#include "frameworks/torch_tensors.hpp"
#include "views.hpp"

namespace strida::python {
namespace {

// Bounds the cache in a program that makes classes without end.
constexpr size_t kMaxCachedTypes = 256;

// DLPack's number for the legacy default stream is cudaStreamLegacy, as 0 would be ambiguous.
uintptr_t stream_number(void* stream) {
  return stream == nullptr ? 1 : std::bit_cast<uintptr_t>(stream);
}

[[noreturn]] void refuse_read_only(const Argument& argument) {
  argument.refuse(PyExc_ValueError, "a writable array", "a read-only one");
}

ArrayType type_of_class(nb::handle type) {
  // Holds a reference to each type, so that no other can take its address.
  static std::unordered_map<PyObject*, ArrayType> cache;
  // The tensors of a list are mostly of one type.
  static const std::pair<PyObject* const, ArrayType>* last = nullptr;
  if (last != nullptr && last->first == type.ptr()) return last->second;
  if (const auto known = cache.find(type.ptr()); known != cache.end()) {
    last = &*known;
    return known->second;
  }
  const ArrayType found{static_cast<Kind>(nb::cast<int>(helper("kind_of")(type))),
                        dlpack::find_table(type)};
  if (cache.size() >= kMaxCachedTypes) {
    last = nullptr;
    for (const auto& entry : std::exchange(cache, {})) Py_DECREF(entry.first);
  }
  if (cache.emplace(type.ptr(), found).second) type.inc_ref();
  return found;
}

bool is_collection(nb::handle object) {
  return is_list_or_tuple(object) || PyDict_Check(object.ptr());
}

// Python refuses a list that is deeper than NumPy allows, as one that holds itself is.
bool holds_container(nb::handle items, int depth) {
  constexpr int kMaxDepth = 64;
  if (depth > kMaxDepth) return true;
  if (PyDict_Check(items.ptr())) {
    return holds_container(checked(PyDict_Values(items.ptr())), depth + 1);
  }
  const auto item_at = PyList_Check(items.ptr()) ? PyList_GetItem : PyTuple_GetItem;
  for (Py_ssize_t i = 0; i < Py_SIZE(items.ptr()); ++i) {
    PyObject* next = item_at(items.ptr(), i);
    if (PyFloat_CheckExact(next) || PyLong_CheckExact(next)) continue;
    const nb::object item = nb::borrow(next);
    if (is_collection(item) ? holds_container(item, depth + 1)
                            : type_of_class(item.type()).kind == Kind::kContainer) {
      return true;
    }
  }
  return false;
}

}  // namespace

ArrayType type_of(nb::handle object) {
  if (!is_collection(object)) return type_of_class(object.type());
  return {holds_container(object, 0) ? Kind::kContainer : Kind::kPlain};
}

nb::handle Call::keep(nb::object object) {
  kept_.push_back(std::move(object));
  return kept_.back();
}

void Call::lead(nb::handle object, ArrayType type, strida_device device) {
  if (leader_.is_valid()) return;
  leader_ = object;
  leader_type_ = type;
  if (!is_cuda(device)) return;
  device_ = {STRIDA_CUDA, device.id};
  if (type.table != nullptr) {
    context_.stream = dlpack::current_stream(*type.table, device_);
    return;
  }
  const nb::object stream = type.kind == Kind::kTorch ? torch_helper("current_stream")(device.id)
                                                      : framework_helper("current_stream")(object);
  context_.stream = std::bit_cast<void*>(nb::cast<uintptr_t>(stream));
  must_wait_ =
      type.kind != Kind::kTorch && to_flag(framework_helper("changes_streams")(object, stream));
}

// A table's functions order no streams, so they serve only the framework that leads.
bool Call::is_on_other_stream(ArrayType type, strida_device device) const {
  return is_cuda(device) && is_cuda(device_) &&
         (type.kind != leader_type_.kind || type.table != leader_type_.table);
}

nb::handle Call::stand_in(nb::handle original, nb::object copy, Access access, nb::handle memory) {
  if (access == Access::kWrite)
    write_backs_.push_back({nb::borrow(original), copy, nb::borrow(memory)});
  return keep(std::move(copy));
}

void Call::refuse_hidden_overlap(std::initializer_list<Output*> outputs) const {
  nb::list written;
  for (const WriteBack& pending : write_backs_) written.append(pending.memory);
  for (const strida_tensor& view : destinations_) written.append(numpy::wrap(view));
  for (const Output* output : outputs) {
    if (output->array.is_valid()) written.append(numpy::wrap(output->view));
  }
  helper("refuse_overlap")(written, op_);
}

strida_tensor Call::borrow_numpy(nb::handle array, Access access, const Argument& argument) {
  is_deferred_ = !leader_.is_valid() && numpy::holds_times(array);
  if (is_deferred_) return {};
  lead(array, {Kind::kNumpy}, kHost);
  const std::optional<strida_tensor> view = numpy::view(array, arena_, argument);
  if (access == Access::kWrite && !numpy::is_writable(array)) refuse_read_only(argument);
  if (view) return *view;
  is_deferred_ = access == Access::kRead && leader_type_.kind == Kind::kNumpy &&
                 to_flag(helper("goes_by_blocks")(argument.name, array));
  if (is_deferred_) return {};
  const nb::handle copy = stand_in(array, helper("native_copy")(array), access, array);
  return numpy::view(copy, arena_, argument).value();
}

strida_tensor Call::borrow_swapped(nb::handle object, const Argument& argument, bool& is_swapped) {
  is_swapped = !is_deferred_ && type_of(object).kind == Kind::kNumpy &&
               numpy::is_swapped_or_unaligned(object) && !numpy::holds_times(object);
  const std::optional<strida_tensor> view =
      is_swapped ? numpy::view_of_bytes(object, arena_, argument) : std::nullopt;
  is_swapped = view && view->dtype.code != STRIDA_COMPLEX;
  if (!is_swapped) return borrow(object, Access::kRead, argument);
  lead(object, {Kind::kNumpy}, kHost);
  add_work(1 + element_count(*view));
  return *view;
}

strida_tensor Call::outline(nb::handle tensor, const Argument& argument) {
  const auto rank = nb::cast<int32_t>(tensor.attr("ndim"));
  int64_t* shape = std::pmr::polymorphic_allocator<int64_t>(&arena_).allocate(rank);
  std::fill_n(shape, rank, 1);
  const strida_dtype dtype = to_dtype(tensor.attr("dtype"), argument);
  return {hold(std::max_align_t{}), kHost, rank, dtype, shape, nullptr, 0};
}

// Gives nothing for a tensor without ordinary memory.
std::optional<strida_tensor> Call::view_torch(nb::handle tensor, ArrayType type,
                                              const Argument& argument) {
  if (type.table == nullptr || type.table->dltensor_from_py_object_no_sync == nullptr) {
    const nb::object capsule = torch_helper("export")(tensor);
    if (capsule.is_none()) return {};
    dlpack::Borrowed borrowed = dlpack::take(capsule, argument);
    borrowed_.push_back(std::move(borrowed.owner));
    return borrowed.view;
  }
  DLTensor described;
  if (type.table->dltensor_from_py_object_no_sync(tensor.ptr(), &described) != 0) {
    PyErr_Clear();
    return {};
  }
  strida_tensor view = from_dlpack(described);
  copy_layout(view, arena_);  // Another thread may reshape it once the GIL is released.
  return view;
}

bool Call::defers(nb::handle tensor, const Argument& argument) {
  if (!in_forward_mode_) in_forward_mode_ = torch::in_forward_mode();
  if (*in_forward_mode_) torch_helper("refuse_tangent")(tensor, argument.str());
  is_deferred_ =
      is_deferred_ || torch::is_recorded(tensor) || (!leader_.is_valid() && torch::is_watched());
  return is_deferred_;
}

void Call::note_access(nb::handle tensor, Access access) {
  if (access != Access::kWrite) return;
  if (!written_tensors_.is_valid()) written_tensors_ = nb::list();
  nb::borrow<nb::list>(written_tensors_).append(tensor);
}

strida_tensor Call::borrow_torch(nb::handle tensor, ArrayType type, Access access,
                                 const Argument& argument) {
  std::optional<strida_tensor> view = view_torch(tensor, type, argument);
  if (!view || !torch::has_memory(tensor, *view)) {
    const nb::object zeros =
        torch_helper("with_memory")(tensor, access == Access::kWrite, argument.str());
    is_deferred_ = zeros.is_none();
    if (is_deferred_) return {};
    tensor = keep(zeros);
    view = view_torch(tensor, type, argument);
  }
  if (find_type(view.value().dtype) == kElementTypes.size()) {
    refuse_element_type(argument, tensor.attr("dtype"));
  }
  lead(tensor, type, view->device);
  note_access(tensor, access);
  if (torch::is_lazy(tensor, view->dtype)) {
    const nb::object memory = access == Access::kWrite ? numpy::wrap(*view) : nb::none();
    tensor = stand_in(tensor, torch_helper("resolve")(tensor), access, memory);
    view = view_torch(tensor, type, argument);
  }
  if (is_on_other_stream(type, view.value().device)) {
    return borrow_dlpack(keep(tensor.attr("detach")()), {Kind::kDlpack}, access, argument);
  }
  return *view;
}

strida_tensor Call::borrow_dlpack(nb::handle array, ArrayType type, Access access,
                                  const Argument& argument) {
  dlpack::Borrowed borrowed{};
  strida_device device{};
  if (type.table != nullptr) {
    borrowed = dlpack::take(*type.table, array, argument);
    device = borrowed.view.device;
  } else {
    const nb::object reported = framework_helper("device_of")(array, argument.str());
    device = {nb::cast<int32_t>(reported[0]), nb::cast<int32_t>(reported[1])};
  }
  lead(array, type, device);
  if (type.table == nullptr || is_on_other_stream(type, device)) {
    const nb::object stream =
        is_cuda(device) ? nb::object(nb::int_(stream_number(context_.stream))) : nb::none();
    borrowed = dlpack::take(framework_helper("export")(array, stream, argument.str()), argument);
  }
  borrowed_.push_back(std::move(borrowed.owner));
  if (access == Access::kWrite) {
    if ((borrowed.flags & DLPACK_FLAG_BITMASK_IS_COPIED) != 0) {
      argument.refuse(PyExc_ValueError, "an array that shares its memory", "one that gave a copy");
    }
    if ((borrowed.flags & DLPACK_FLAG_BITMASK_READ_ONLY) != 0 ||
        to_flag(framework_helper("is_immutable")(array))) {
      refuse_read_only(argument);
    }
  }
  strida_tensor& view = borrowed.view;
  if (view.ndim < 0 || (view.ndim > 0 && view.shape == nullptr)) {
    argument.refuse(PyExc_ValueError, "a shape", "a DLPack tensor without one");
  }
  dlpack::restore_negative_strides(view, arena_);
  return view;
}

// Fills in the view where it will stay: with thousands of tensors, copies of it show.
void Call::borrow(nb::handle object, Access access, const Argument& argument, strida_tensor& view) {
  if (is_deferred_ && !in_forward_mode_.value_or(false)) return;  // else a tangent is looked for
  const ArrayType type = type_of(object);
  if (probe_ != nullptr && probe_->wants_only_types &&
      (type.kind == Kind::kTorch || type.kind == Kind::kTorchDispatch)) {
    view = outline(object, argument);
    return;
  }
  if (type.kind == Kind::kTorch ? defers(object, argument) : is_deferred_) return;
  if (type.kind == Kind::kTorch && torch::view_if_plain(object, view) && is_aligned(view)) {
    copy_layout(view, arena_);
    lead(object, type, kHost);
    note_access(object, access);
  } else {
    view = borrow_any(object, type, access, argument);
  }
  add_work(1 + element_count(view));
}

strida_tensor Call::borrow(nb::handle object, Access access, const Argument& argument) {
  strida_tensor view{};
  borrow(object, access, argument, view);
  return view;
}

strida_tensor Call::borrow_any(nb::handle object, ArrayType type, Access access,
                               const Argument& argument) {
  if (type.kind == Kind::kNumpy) return borrow_numpy(object, access, argument);
  if (type.kind == Kind::kPlain) {
    const Helper convert = helper(access == Access::kWrite ? "to_destination" : "to_numpy");
    return borrow_numpy(keep(convert(object, argument.str())), access, argument);
  }
  if (type.kind == Kind::kTorchDispatch || type.kind == Kind::kContainer) {
    is_deferred_ = true;
    return {};
  }
  const strida_tensor view = type.kind == Kind::kTorch
                                 ? borrow_torch(object, type, access, argument)
                                 : borrow_dlpack(object, type, access, argument);
  if (is_aligned(view) || !is_host(view.device) || find_type(view.dtype) == kElementTypes.size()) {
    return view;
  }
  const nb::handle opaque = keep(numpy::wrap(view));
  const nb::handle copy = stand_in(opaque, helper("native_copy")(opaque), access, opaque);
  strida_tensor aligned = numpy::view(copy, arena_, argument).value();
  aligned.dtype = view.dtype;
  return aligned;
}

strida_tensor Call::borrow_on_device(nb::handle object, const Argument& argument,
                                     const char* convert) {
  if (type_of(object).kind != Kind::kPlain) return borrow(object, Access::kRead, argument);
  if (is_deferred_) return {};
  return place(index_helper(convert)(object, argument.str()), argument);
}

strida_tensor Call::place(nb::object array, const Argument& argument) {
  strida_tensor view = borrow(keep(array), Access::kRead, argument);
  if (is_deferred_ || is_host(device_)) return view;
  const nb::object bytes = helper("to_bytes")(array);
  const nb::handle copy = keep(leader_type_.kind == Kind::kTorch
                                   ? torch_helper("upload")(bytes, device_.id, argument.str())
                                   : framework_helper("upload")(bytes, leader_, argument.str()));
  const strida_tensor uploaded = borrow(copy, Access::kRead, argument);
  view.data = first_element(uploaded);
  view.device = uploaded.device;
  view.strides = nullptr;
  return view;
}

Output Call::output(nb::handle out, const Argument& argument) {
  if (out.is_none()) return {};
  return {nb::borrow(out), borrow(out, Access::kWrite, argument)};
}

std::array<Output, 2> Call::output_pair(nb::handle out, const char* names) {
  if (out.is_none()) return {};
  const Argument pair = argument("out");
  if (!is_list_or_tuple(out) || nb::len(out) != 2 || out[0].is_none() || out[1].is_none()) {
    pair.refuse_type(std::string("a pair of arrays ") + names, out);
  }
  return {output(nb::object(out[0]), pair[0]), output(nb::object(out[1]), pair[1])};
}

}  // namespace strida::python
