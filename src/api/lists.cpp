// The C entry points of the operators on lists of tensors.
#include "ops/lists/lists.hpp"
#include "api/serve.hpp"

namespace strida {
namespace {

strida_status check_non_finite(const strida_tensor* tensors, size_t count, const strida_tensor* out,
                               const strida_check_non_finite_options* options,
                               const Request& request) {
  return serve("check_non_finite", &Backend::check_non_finite, request, [&] {
    return plan_check_non_finite(tensors, count, out, read_struct(options), request.step);
  });
}

strida_status global_norm(const strida_tensor* tensors, size_t count, const strida_tensor* out,
                          const Request& request) {
  return serve("global_norm", &Backend::global_norm, request,
               [&] { return plan_global_norm(tensors, count, out, request.step); });
}

strida_status flatten(const strida_tensor* tensors, size_t count, const strida_tensor* flat,
                      bool into_tensors, const strida_flatten_options* options,
                      const Request& request) {
  return serve(into_tensors ? "unflatten" : "flatten", &Backend::flatten, request, [&] {
    return plan_flatten(tensors, count, flat, into_tensors, read_struct(options), request.step);
  });
}

}  // namespace
}  // namespace strida

using strida::query;
using strida::run;

strida_status strida_check_non_finite_query(const strida_tensor* tensors, size_t count,
                                            const strida_check_non_finite_options* options,
                                            const strida_context* context, strida_plan* plan) {
  return strida::check_non_finite(tensors, count, nullptr, options, query(context, plan));
}

strida_status strida_check_non_finite(const strida_tensor* tensors, size_t count,
                                      const strida_tensor* out,
                                      const strida_check_non_finite_options* options,
                                      const strida_context* context) {
  return strida::check_non_finite(tensors, count, out, options, run(context));
}

strida_status strida_global_norm_query(const strida_tensor* tensors, size_t count,
                                       const strida_context* context, strida_plan* plan) {
  return strida::global_norm(tensors, count, nullptr, query(context, plan));
}

strida_status strida_global_norm(const strida_tensor* tensors, size_t count,
                                 const strida_tensor* out, const strida_context* context) {
  return strida::global_norm(tensors, count, out, run(context));
}

strida_status strida_flatten_query(const strida_tensor* tensors, size_t count,
                                   const strida_flatten_options* options,
                                   const strida_context* context, strida_plan* plan) {
  return strida::flatten(tensors, count, nullptr, false, options, query(context, plan));
}

strida_status strida_flatten(const strida_tensor* tensors, size_t count, const strida_tensor* out,
                             const strida_flatten_options* options, const strida_context* context) {
  return strida::flatten(tensors, count, out, false, options, run(context));
}

strida_status strida_unflatten_query(const strida_tensor* flat, const strida_tensor* tensors,
                                     size_t count, const strida_flatten_options* options,
                                     const strida_context* context, strida_plan* plan) {
  return strida::flatten(tensors, count, flat, true, options, query(context, plan));
}

strida_status strida_unflatten(const strida_tensor* flat, const strida_tensor* tensors,
                               size_t count, const strida_flatten_options* options,
                               const strida_context* context) {
  return strida::flatten(tensors, count, flat, true, options, run(context));
}
