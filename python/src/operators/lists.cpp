#include <cmath>
#include <cstring>

#include "call.hpp"
#include "element_types.hpp"
#include "operators/operators.hpp"
#include "views.hpp"

namespace strida::python {
namespace {

class TensorList {
 public:
  // Takes a snapshot, as another thread may change a list once the GIL is released.
  TensorList(Call& call, nb::handle tensors, Access access)
      : arrays_(nb::borrow<nb::tuple>(checked(PySequence_Tuple(tensors.ptr())))),
        views_(&call.arena()) {
    const Argument argument = call.argument("tensors");
    views_.reserve(arrays_.size());
    for (const nb::handle array : arrays_) {
      const Argument item = argument[static_cast<int64_t>(views_.size())];
      call.borrow(array, access, item, views_.emplace_back());
    }
  }

  std::span<strida_tensor> views() { return views_; }
  const strida_tensor* data() const { return views_.data(); }
  size_t size() const { return views_.size(); }

  // Plans a small flatten on the CPU that converts nothing, where asking the library would cost as
  // much as the copy. Returns false for any other.
  bool plan_small_flatten(strida_plan& plan) const {
    constexpr double kMostElements = 1 << 16;
    double total = 0;
    for (const strida_tensor& view : views_) {
      if (!is_host(view.device) || find_type(view.dtype) == kElementTypes.size() ||
          std::memcmp(&view.dtype, &views_[0].dtype, sizeof view.dtype) != 0) {
        return false;
      }
      total += std::abs(element_count(view));
      if (!(total <= kMostElements)) return false;
    }
    if (views_.empty()) return false;
    plan.dtype = views_[0].dtype;
    plan.ndim = 1;
    plan.shape[0] = static_cast<int64_t>(total);
    return true;
  }

 private:
  nb::tuple arrays_;
  std::pmr::vector<strida_tensor> views_;
};

strida_flatten_options to_flatten_options(const Call& call, nb::handle order) {
  const bool is_letter = PyUnicode_Check(order.ptr()) && PyUnicode_GetLength(order.ptr()) == 1;
  const Py_UCS4 letter = is_letter ? PyUnicode_ReadChar(order.ptr(), 0) : 0;
  auto options = default_options<strida_flatten_options>();
  if (letter == 'F' || letter == 'f') {
    options.order = STRIDA_ORDER_F;
  } else if (letter != 'C' && letter != 'c') {
    call.argument("order").refuse_value("'C' or 'F'", order);
  }
  return options;
}

nb::object check_non_finite(nb::handle tensors, nb::handle scale, nb::handle out) {
  Call call("check_non_finite");
  TensorList list(call, tensors, scale.is_none() ? Access::kRead : Access::kWrite);
  Output flag = call.output(out, call.argument("out"));
  auto options = default_options<strida_check_non_finite_options>();
  double number = 0;
  strida_tensor factor{&number, kHost, 0, kFloat64, nullptr, nullptr, 0};
  if (!scale.is_none() && !call.is_deferred()) {
    if (type_of(scale).kind == Kind::kPlain) {
      encode_number(scale, kFloat64, &number, call.argument("scale"));
    } else {
      factor = call.borrow(scale, Access::kRead, call.argument("scale"));
    }
    options.scale = &factor;
    call.reads(factor);
    call.writes(list.views());
  }

  call.execute<strida_check_non_finite_query, strida_check_non_finite>(
      std::tuple(list.data(), list.size()), options, flag);
  return call.reply(flag.array);
}

nb::object global_norm(nb::handle tensors, nb::handle out) {
  Call call("global_norm");
  const TensorList list(call, tensors, Access::kRead);
  Output norm = call.output(out, call.argument("out"));

  call.execute(
      {&norm},
      [&](const strida_context* context, strida_plan* plan) {
        return strida_global_norm_query(list.data(), list.size(), context, plan);
      },
      [&](const strida_context* context) {
        return strida_global_norm(list.data(), list.size(), &norm.view, context);
      });
  return call.reply(norm.array);
}

nb::object flatten(nb::handle tensors, nb::handle order, nb::handle dtype, nb::handle out) {
  Call call("flatten");
  auto options = to_flatten_options(call, order);
  TensorList list(call, tensors, Access::kRead);
  call.reads(list.views());
  Output flat = call.output(out, call.argument("out"));
  options.dtype = dtype.is_none() ? flat.view.dtype : to_dtype(dtype, call.argument("dtype"));

  call.execute(
      {&flat},
      [&](const strida_context* context, strida_plan* plan) -> strida_status {
        if (dtype.is_none() && !call.is_probed() && list.plan_small_flatten(*plan))
          return STRIDA_OK;
        return strida_flatten_query(list.data(), list.size(), &options, context, plan);
      },
      [&](const strida_context* context) {
        return strida_flatten(list.data(), list.size(), &flat.view, &options, context);
      });
  return call.reply(flat.array);
}

nb::object unflatten(nb::handle flat, nb::handle tensors, nb::handle order) {
  Call call("unflatten");
  const auto options = to_flatten_options(call, order);
  TensorList list(call, tensors, Access::kWrite);
  strida_tensor source = call.borrow(flat, Access::kRead, call.argument("flat"));
  call.reads(source);
  call.writes(list.views());

  call.execute<strida_unflatten_query, strida_unflatten>(
      std::tuple(&source, list.data(), list.size()), options);
  return call.reply(nb::none());
}

}  // namespace

void add_lists(nb::module_& module) {
  define(module, "check_non_finite", check_non_finite, "tensors", "scale", "out");
  define(module, "global_norm", global_norm, "tensors", "out");
  define(module, "flatten", flatten, "tensors", "order", "dtype", "out");
  define(module, "unflatten", unflatten, "flat", "tensors", "order");
}

}  // namespace strida::python
