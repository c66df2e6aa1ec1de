// The C entry points of the moving windows.
#include "ops/moving.hpp"

#include "api/serve.hpp"

namespace strida {
namespace {

strida_status moving(strida_reduction reduction, const WindowArguments& arguments,
                     const strida_moving_options* options, const Request& request) {
  return serve("moving", &Backend::moving, request, [&] {
    return plan_moving(reduction, arguments, read_struct(options), request.step);
  });
}

strida_status moving_quantile(const WindowArguments& arguments, double q,
                              const strida_moving_quantile_options* options,
                              const Request& request) {
  return serve("moving_quantile", &Backend::moving_quantile, request, [&] {
    return plan_moving_quantile(arguments, q, read_struct(options), request.step);
  });
}

}  // namespace
}  // namespace strida

strida_status strida_moving_query(strida_reduction reduction, const strida_tensor* x,
                                  int64_t window, int32_t axis,
                                  const strida_moving_options* options,
                                  const strida_context* context, strida_plan* plan) {
  return strida::moving(reduction, {x, window, axis, nullptr}, options,
                        strida::query(context, plan));
}

strida_status strida_moving(strida_reduction reduction, const strida_tensor* x, int64_t window,
                            int32_t axis, const strida_tensor* out,
                            const strida_moving_options* options, const strida_context* context) {
  return strida::moving(reduction, {x, window, axis, out}, options, strida::run(context));
}

strida_status strida_moving_quantile_query(const strida_tensor* x, int64_t window, double q,
                                           int32_t axis,
                                           const strida_moving_quantile_options* options,
                                           const strida_context* context, strida_plan* plan) {
  return strida::moving_quantile({x, window, axis, nullptr}, q, options,
                                 strida::query(context, plan));
}

strida_status strida_moving_quantile(const strida_tensor* x, int64_t window, double q, int32_t axis,
                                     const strida_tensor* out,
                                     const strida_moving_quantile_options* options,
                                     const strida_context* context) {
  return strida::moving_quantile({x, window, axis, out}, q, options, strida::run(context));
}
