// check_non_finite.
#include "cuda/fold/lists/finite.hpp"
#include "cuda/operators/operators.hpp"
#include "ops/lists/lists.hpp"

namespace strida::cuda {

void check_non_finite(const NonFiniteProblem& problem, Job& job) {
  if (!job.reserve_nothing()) return;
  const ListScale scale{problem.scaled, problem.scale_dtype, problem.device_scale,
                        problem.host_scale};
  scale_and_check(job.queue, problem.tensors, scale, reinterpret_cast<uint32_t*>(problem.flag));
}

}  // namespace strida::cuda
