#include "operators/mesh_index.hpp"

#include <bitset>

#include "element_types.hpp"
#include "frameworks/numpy_arrays.hpp"
#include "views.hpp"

namespace strida::python {
namespace {

// Evenly spaced positions, all within their axis.
struct Run {
  Py_ssize_t start = 0;
  Py_ssize_t step = 1;
  Py_ssize_t length = 0;
};

std::optional<Run> slice_as_run(nb::handle slice, int64_t extent) {
  Run run;
  Py_ssize_t stop = 0;
  if (PySlice_Unpack(slice.ptr(), &run.start, &stop, &run.step) != 0) {
    PyErr_Clear();  // to_positions raises it again, with the argument's name
    return {};
  }
  run.length = PySlice_AdjustIndices(extent, &run.start, &stop, run.step);
  return run;
}

// Gives nothing for a range that leaves the axis, or that wraps only in part.
std::optional<Run> range_as_run(nb::handle range, int64_t extent, bool wraps) {
  if (!to_flag(range)) return Run{};
  const auto saturated = [](const nb::object& n) { return PyNumber_AsSsize_t(n.ptr(), nullptr); };
  int64_t first = saturated(range[nb::int_(0)]);
  int64_t last = saturated(range[nb::int_(-1)]);
  if (wraps && first < 0 && last < 0) {
    first += extent;
    last += extent;
  }
  if (std::min(first, last) < 0 || std::max(first, last) >= extent) return {};
  const int64_t step = saturated(range.attr("step"));
  return Run{first, step, (last - first) / step + 1};
}

std::optional<Run> as_run(nb::handle vector, int64_t extent, const strida_mesh_options& options) {
  if (PySlice_Check(vector.ptr())) return slice_as_run(vector, extent);
  if (!PyRange_Check(vector.ptr())) return {};
  return range_as_run(vector, extent, options.mode == STRIDA_MESH_RAISE);
}

// Returns false, with x unchanged, if x is so ill-formed that the library has to refuse it.
bool narrow(strida_tensor& x, int32_t axis, const Run& run, std::pmr::memory_resource& arena) {
  int64_t* shape = std::pmr::polymorphic_allocator<int64_t>(&arena).allocate(2 * size_t(x.ndim));
  int64_t* strides = shape + x.ndim;
  int64_t dense = 1;
  for (int32_t each = x.ndim - 1; each >= 0; --each) {
    shape[each] = x.shape[each];
    strides[each] = x.strides != nullptr ? x.strides[each] : dense;
    if (shape[each] < 0 || __builtin_mul_overflow(dense, shape[each], &dense)) return false;
  }
  shape[axis] = run.length;
  if (dense != 0 && run.length != 0) {
    int64_t offset = 0;
    if (x.data == nullptr || __builtin_mul_overflow(run.start, strides[axis], &offset) ||
        __builtin_mul_overflow(offset, element_size(x.dtype), &offset) ||
        (run.length > 1 && __builtin_mul_overflow(run.step, strides[axis], &strides[axis]))) {
      return false;
    }
    x.data = first_element(x) + offset;
    x.byte_offset = 0;
  }
  x.shape = shape;
  x.strides = strides;
  return true;
}

// A valid vector without entries, to go with an axis that the library is to refuse.
strida_tensor no_positions(Call& call, const strida_tensor& x, bool batched) {
  int64_t* shape = std::pmr::polymorphic_allocator<int64_t>(&call.arena()).allocate(2);
  shape[0] = batched && x.ndim > 0 ? x.shape[0] : 0;
  shape[1] = 0;
  return {nullptr, x.device, batched ? 2 : 1, kInt64, shape, nullptr, 0};
}

}  // namespace

strida_tensor MeshIndex::to_positions(Call& call, const strida_tensor& x, int64_t extent,
                                      nb::handle vector, const strida_mesh_options& options,
                                      const Argument& argument) {
  if (PySlice_Check(vector.ptr()) || PyRange_Check(vector.ptr())) {
    const bool skips = options.mode == STRIDA_MESH_SKIP;
    strida_tensor run =
        call.place(index_helper("run_positions")(vector, extent, skips, argument.str()), argument);
    if (options.batched == 0) return run;
    static constexpr std::array<int64_t, 2> kSharedRows{0, 1};
    int64_t* shape = std::pmr::polymorphic_allocator<int64_t>(&call.arena()).allocate(2);
    shape[0] = x.shape[0];
    shape[1] = run.shape[0];
    return {run.data, run.device, 2, run.dtype, shape, kSharedRows.data(), 0};
  }

  nb::object mask;
  if (type_of(vector).kind == Kind::kPlain) {
    nb::object converted = index_helper("to_integers")(vector, argument.str());
    if (numpy::view(converted, call.arena(), argument).value().dtype.code != STRIDA_BOOL) {
      return call.place(std::move(converted), argument);
    }
    mask = std::move(converted);
  } else {
    const strida_tensor view = call.borrow(vector, Access::kRead, argument);
    if (view.dtype.code != STRIDA_BOOL || view.dtype.bits != 8) return view;
    if (!is_host(view.device)) {
      argument.refuse(PyExc_TypeError, "integers", "a mask on a device, where counting would wait");
    }
    if (const auto dense = DenseMask::of(view, extent)) {
      if (!DenseMask::serves(x)) return call.place(dense->positions(), argument);
      return lone_mask_.emplace(*dense).outline();
    }
    mask = numpy::wrap(view);
  }
  return call.place(index_helper("mask_positions")(mask, extent, argument.str()), argument);
}

MeshIndex::MeshIndex(Call& call, strida_tensor& x, nb::handle index,
                     const strida_mesh_options& options)
    : vectors_(&call.arena()) {
  if (call.is_deferred()) return;
  const Argument argument = call.argument("index");
  if (!PyDict_Check(index.ptr()) && !nb::hasattr(index, "items")) {
    argument.refuse_type("a mapping from axes to index vectors, such as {0: rows}", index);
  }
  items_ = checked(PyMapping_Items(index.ptr()));
  vectors_.reserve(nb::len(items_));
  const bool batched = options.batched != 0;
  std::bitset<STRIDA_MAX_RANK> is_indexed;
  for (const nb::handle item : nb::borrow<nb::list>(items_)) {
    if (call.is_deferred()) return;
    const int32_t given = to_axis(nb::object(item[0]), call.argument("an axis in index"));
    const int32_t axis = given < 0 ? given + x.ndim : given;
    if (x.ndim > STRIDA_MAX_RANK || axis < (batched ? 1 : 0) || axis >= x.ndim ||
        is_indexed[axis]) {
      // The library words the refusal. Given twice, a repeated axis is refused like any bad one.
      lone_mask_.reset();
      vectors_.assign(2, {given, no_positions(call, x, batched)});
      return;
    }
    is_indexed[axis] = true;
    const nb::object vector = item[1];
    const int64_t extent = std::max<int64_t>(x.shape[axis], 0);
    const std::optional<Run> run = as_run(vector, extent, options);
    if (run && narrow(x, axis, *run, call.arena())) continue;
    vectors_.push_back({given, to_positions(call, x, extent, vector, options, argument[given])});
  }
  for (strida_mesh_index& vector : vectors_) call.reads(vector.positions);
}

void MeshIndex::spell_out_mask(Call& call) {
  if (!lone_mask_) return;
  vectors_[0].positions = call.place(lone_mask_->positions(), call.argument("index"));
  lone_mask_.reset();
}

double MeshIndex::combinations() const {
  double product = 1;
  for (const strida_mesh_index& vector : vectors_) product *= element_count(vector.positions);
  return product;
}

}  // namespace strida::python
