// The C entry points of quantile and group_quantile.
#include "ops/quantile.hpp"

#include "api/serve.hpp"

namespace strida {
namespace {

strida_status quantile(QuantileArguments arguments, const strida_quantile_options* options,
                       const Request& request) {
  return serve("quantile", &Backend::quantile, request, [&] {
    arguments.options = read_struct(options);
    return plan_quantile(arguments, request.step);
  });
}

strida_status group_quantile(GroupQuantileArguments arguments,
                             const strida_group_quantile_options* options, const Request& request) {
  return serve("group_quantile", &Backend::group_quantile, request, [&] {
    arguments.options = read_struct(options);
    return plan_group_quantile(arguments, request.step);
  });
}

}  // namespace
}  // namespace strida

strida_status strida_quantile_query(const strida_tensor* x, const double* q, int64_t q_count,
                                    const int32_t* axes, int32_t axis_count,
                                    const strida_quantile_options* options,
                                    const strida_context* context, strida_plan* plan) {
  return strida::quantile({x, q, q_count, axes, axis_count, nullptr, {}}, options,
                          strida::query(context, plan));
}

strida_status strida_quantile(const strida_tensor* x, const double* q, int64_t q_count,
                              const int32_t* axes, int32_t axis_count, const strida_tensor* out,
                              const strida_quantile_options* options,
                              const strida_context* context) {
  return strida::quantile({x, q, q_count, axes, axis_count, out, {}}, options,
                          strida::run(context));
}

strida_status strida_group_quantile_query(const strida_tensor* x, const strida_tensor* labels,
                                          int64_t size, const double* q, int64_t q_count,
                                          int32_t axis,
                                          const strida_group_quantile_options* options,
                                          const strida_context* context, strida_plan* plan) {
  return strida::group_quantile({x, labels, size, q, q_count, axis, nullptr, {}}, options,
                                strida::query(context, plan));
}

strida_status strida_group_quantile(const strida_tensor* x, const strida_tensor* labels,
                                    int64_t size, const double* q, int64_t q_count, int32_t axis,
                                    const strida_tensor* out,
                                    const strida_group_quantile_options* options,
                                    const strida_context* context) {
  return strida::group_quantile({x, labels, size, q, q_count, axis, out, {}}, options,
                                strida::run(context));
}
