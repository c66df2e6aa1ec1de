// The C entry points of group_reduce.
#include "ops/folds/group_reduce.hpp"
#include "api/serve.hpp"

namespace strida {
namespace {

strida_status group_reduce(strida_reduction reduction, const strida_tensor* x,
                           const strida_tensor* labels, int64_t size, int32_t axis,
                           const strida_tensor* out, const strida_group_reduce_options* options,
                           const Request& request) {
  return serve("group_reduce", &Backend::group_reduce, request, [&] {
    return plan_group_reduce({reduction, x, labels, size, axis, out, read_struct(options)},
                             request.step);
  });
}

}  // namespace
}  // namespace strida

strida_status strida_group_reduce_query(strida_reduction reduction, const strida_tensor* x,
                                        const strida_tensor* labels, int64_t size, int32_t axis,
                                        const strida_group_reduce_options* options,
                                        const strida_context* context, strida_plan* plan) {
  return strida::group_reduce(reduction, x, labels, size, axis, nullptr, options,
                              strida::query(context, plan));
}

strida_status strida_group_reduce(strida_reduction reduction, const strida_tensor* x,
                                  const strida_tensor* labels, int64_t size, int32_t axis,
                                  const strida_tensor* out,
                                  const strida_group_reduce_options* options,
                                  const strida_context* context) {
  return strida::group_reduce(reduction, x, labels, size, axis, out, options, strida::run(context));
}
