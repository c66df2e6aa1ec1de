// The C entry points of the reductions.
#include "api/serve.hpp"
#include "ops/complex.hpp"
#include "ops/folds/reduce.hpp"

namespace strida {
namespace {

// The tensors of a call. A query has no outputs.
struct Tensors {
  const strida_tensor* x;
  const strida_tensor* y = nullptr;
  const strida_tensor* outs[STRIDA_MAX_RESULTS] = {};
};

FoldArguments arguments_of(const Reduction& reduction, const Tensors& tensors, const int32_t* axes,
                           int32_t axis_count, const strida_reduce_options* options) {
  return {reduction,           tensors.x,
          tensors.y,           axes,
          axis_count,          {tensors.outs, reduction.results.size()},
          read_struct(options)};
}

strida_status reduce(const Reduction& reduction, const Tensors& tensors, const int32_t* axes,
                     int32_t axis_count, const strida_reduce_options* options,
                     const Request& request) {
  return serve(reduction.name, &Backend::reduce, request, [&] {
    return plan_reduce(arguments_of(reduction, tensors, axes, axis_count, options), request.step);
  });
}

strida_status reduce(strida_reduction number, const Tensors& tensors, const int32_t* axes,
                     int32_t axis_count, const strida_reduce_options* options,
                     const Request& request) {
  const auto arguments = [&] {
    return arguments_of(reduction_of(number), tensors, axes, axis_count, options);
  };
  if (number == STRIDA_ARGMIN || number == STRIDA_ARGMAX) {
    return serve(reduction_name(number), &Backend::find_position, request,
                 [&] { return plan_position(arguments(), request.step); });
  }
  return serve(reduction_name(number), &Backend::reduce, request,
               [&] { return plan_reduce(arguments(), request.step); });
}

}  // namespace
}  // namespace strida

using strida::query;
using strida::run;

strida_status strida_reduce_query(strida_reduction reduction, const strida_tensor* x,
                                  const int32_t* axes, int32_t axis_count,
                                  const strida_reduce_options* options,
                                  const strida_context* context, strida_plan* plan) {
  return strida::reduce(reduction, {x}, axes, axis_count, options, query(context, plan));
}

strida_status strida_reduce(strida_reduction reduction, const strida_tensor* x, const int32_t* axes,
                            int32_t axis_count, const strida_tensor* out,
                            const strida_reduce_options* options, const strida_context* context) {
  return strida::reduce(reduction, {x, nullptr, {out}}, axes, axis_count, options, run(context));
}

strida_status strida_moments_query(const strida_tensor* x, const int32_t* axes, int32_t axis_count,
                                   const strida_reduce_options* options,
                                   const strida_context* context, strida_plan* plan) {
  return strida::reduce(strida::kMomentsReduction, {x}, axes, axis_count, options,
                        query(context, plan));
}

strida_status strida_moments(const strida_tensor* x, const int32_t* axes, int32_t axis_count,
                             const strida_tensor* count, const strida_tensor* mean,
                             const strida_tensor* var, const strida_reduce_options* options,
                             const strida_context* context) {
  return strida::reduce(strida::kMomentsReduction, {x, nullptr, {count, mean, var}}, axes,
                        axis_count, options, run(context));
}

strida_status strida_comoments_query(const strida_tensor* x, const strida_tensor* y,
                                     const int32_t* axes, int32_t axis_count,
                                     const strida_reduce_options* options,
                                     const strida_context* context, strida_plan* plan) {
  return strida::reduce(strida::kComomentsReduction, {x, y}, axes, axis_count, options,
                        query(context, plan));
}

strida_status strida_comoments(const strida_tensor* x, const strida_tensor* y, const int32_t* axes,
                               int32_t axis_count, const strida_tensor* count,
                               const strida_tensor* mean_x, const strida_tensor* mean_y,
                               const strida_tensor* var_x, const strida_tensor* var_y,
                               const strida_tensor* cov, const strida_reduce_options* options,
                               const strida_context* context) {
  return strida::reduce(strida::kComomentsReduction,
                        {x, y, {count, mean_x, mean_y, var_x, var_y, cov}}, axes, axis_count,
                        options, run(context));
}

strida_status strida_cov_query(const strida_tensor* x, const strida_tensor* y, const int32_t* axes,
                               int32_t axis_count, const strida_reduce_options* options,
                               const strida_context* context, strida_plan* plan) {
  return strida::reduce(strida::kCovReduction, {x, y}, axes, axis_count, options,
                        query(context, plan));
}

strida_status strida_cov(const strida_tensor* x, const strida_tensor* y, const int32_t* axes,
                         int32_t axis_count, const strida_tensor* out,
                         const strida_reduce_options* options, const strida_context* context) {
  return strida::reduce(strida::kCovReduction, {x, y, {out}}, axes, axis_count, options,
                        run(context));
}

strida_status strida_corr_query(const strida_tensor* x, const strida_tensor* y, const int32_t* axes,
                                int32_t axis_count, const strida_reduce_options* options,
                                const strida_context* context, strida_plan* plan) {
  return strida::reduce(strida::kCorrReduction, {x, y}, axes, axis_count, options,
                        query(context, plan));
}

strida_status strida_corr(const strida_tensor* x, const strida_tensor* y, const int32_t* axes,
                          int32_t axis_count, const strida_tensor* out,
                          const strida_reduce_options* options, const strida_context* context) {
  return strida::reduce(strida::kCorrReduction, {x, y, {out}}, axes, axis_count, options,
                        run(context));
}
