#include "api/serve.hpp"

#include <span>

namespace strida {

void write_plan(const Results& results, size_t workspace_size, strida_plan* given) {
  strida_full_plan full{};
  for (const Result& result : std::span(results.items, results.count)) {
    strida_result_plan& entry = full.results[full.result_count++];
    entry = {abi_dtype(result.dtype), result.shape.rank, {}};
    std::copy_n(result.shape.extent, result.shape.rank, entry.shape);
  }
  full.plan = {sizeof full, workspace_size, full.results[0].dtype, full.results[0].ndim, {}};
  std::copy_n(full.results[0].shape, kMaxRank, full.plan.shape);
  write_sized(&full, sizeof full, given, "plan");
}

}  // namespace strida
