// The moving windows.
#include "call.hpp"
#include "operators/operators.hpp"

namespace strida::python {
namespace {

// What both operators take, other than arrays.
struct Window {
  Window(Call& call, nb::handle window, nb::handle along, nb::handle center, nb::handle least)
      : length(to_integer(window, call.argument("window"))),
        axis(to_axis(along, call.argument("axis"))),
        is_centred(to_flag(center) ? 1 : 0),
        min_count(least.is_none() ? nullptr
                                  : call.hold(to_integer(least, call.argument("min_count")))) {}

  int64_t length;
  int32_t axis;
  int32_t is_centred;
  const int64_t* min_count;
};

nb::object moving(nb::handle x, nb::handle window, nb::handle op, nb::handle axis,
                  nb::handle center, nb::handle min_count, nb::handle ddof, nb::handle out) {
  Call call("moving");
  const strida_tensor input = call.borrow(x, Access::kRead, call.argument("x"));
  Output result = call.output(out, call.argument("out"));
  if (call.is_deferred()) return call.reply({});
  const Window given(call, window, axis, center, min_count);
  const strida_reduction reduction = to_group_op(op, call.argument("op"));
  const strida_moving_options options{sizeof options, given.min_count,
                                      to_real(ddof, call.argument("ddof")), given.is_centred, 0};
  call.execute<strida_moving_query, strida_moving>(
      std::tuple(reduction, &input, given.length, given.axis), options, result);
  return result.array;
}

nb::object moving_quantile(nb::handle x, nb::handle window, nb::handle q, nb::handle axis,
                           nb::handle center, nb::handle min_count, nb::handle method,
                           nb::handle out) {
  Call call("moving_quantile");
  const strida_tensor input = call.borrow(x, Access::kRead, call.argument("x"));
  Output result = call.output(out, call.argument("out"));
  if (call.is_deferred()) return call.reply({});
  const Window given(call, window, axis, center, min_count);
  const double share = to_real(q, call.argument("q"));
  const strida_moving_quantile_options options{sizeof options, given.min_count, given.is_centred,
                                               to_quantile_method(method, call.argument("method"))};
  call.execute<strida_moving_quantile_query, strida_moving_quantile>(
      std::tuple(&input, given.length, share, given.axis), options, result);
  return result.array;
}

}  // namespace

void add_windows(nb::module_& module) {
  define(module, "moving", moving, "x", "window", "op", "axis", "center", "min_count", "ddof",
         "out");
  define(module, "moving_quantile", moving_quantile, "x", "window", "q", "axis", "center",
         "min_count", "method", "out");
}

}  // namespace strida::python
