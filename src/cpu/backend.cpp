#include "cpu/operators/operators.hpp"

namespace strida::cpu {

const Backend& backend() {
  static constexpr Backend kBackend{
      &reduce,      &find_position, &group_reduce,   &select,
      &topk_update, &quantile,      &group_quantile, &log_probs,
      &sample,      &penalize,      &mesh,           &check_non_finite,
      &global_norm, &flatten,       &moving,         &moving_quantile};
  return kBackend;
}

}  // namespace strida::cpu
