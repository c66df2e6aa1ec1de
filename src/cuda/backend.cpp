// The table of operators, and strida_synchronize.
#include "ops/backend.hpp"

#include <cstdio>

#include "cuda/operators/operators.hpp"
#include "cuda/runtime/fault_record.hpp"

namespace strida::cuda {
namespace {

template <class Problem, void (*kOperator)(const Problem&, Job&)>
void run(const Problem& problem, Call& call) {
  Job job(call);
  kOperator(problem, job);
  job.finish();
}

void wait_for_device(int device) {
  const CurrentDevice current(device);
  check(cudaDeviceSynchronize(), "cudaDeviceSynchronize");
}

void report_fault_on(int device, void* given_record, cudaStream_t stream) {
  const CurrentDevice current(device);
  // Ahead of the copy, which a stream that is being captured would record instead of refusing.
  check(cudaStreamSynchronize(stream), "cudaStreamSynchronize");
  report_fault(fault_record(given_record), stream);
}

}  // namespace

const Backend& backend() {
  static constexpr Backend kTable = {run<ReduceProblem, reduce>,
                                     run<PositionProblem, find_position>,
                                     run<GroupReduceProblem, group_reduce>,
                                     run<SelectProblem, select>,
                                     run<TopkUpdateProblem, topk_update>,
                                     run<QuantileProblem, quantile>,
                                     run<GroupQuantileProblem, group_quantile>,
                                     run<LogProbsProblem, log_probs>,
                                     run<SampleProblem, sample>,
                                     run<PenalizeProblem, penalize>,
                                     run<MeshProblem, mesh>,
                                     run<NonFiniteProblem, check_non_finite>,
                                     run<NormProblem, global_norm>,
                                     run<FlattenProblem, flatten>,
                                     run<MovingProblem, moving>,
                                     run<MovingQuantileProblem, moving_quantile>};
  return kTable;
}

void synchronize(int32_t device_id, const Call* call) {
  if (device_id < 0) {
    // A second device's fault stays recorded for the next call.
    for_each_used_device(wait_for_device);
    for_each_used_device([](int device) { report_fault_on(device, nullptr, nullptr); });
    return;
  }
  require_device_exists(device_id);
  if (call != nullptr) {
    return report_fault_on(device_id, call->fault_record, static_cast<cudaStream_t>(call->stream));
  }
  wait_for_device(device_id);
  report_fault_on(device_id, nullptr, nullptr);
}

const char* toolkit_version() {
  static const Text<16> kVersion = [] {
    Text<16> text;
    std::snprintf(text.chars, sizeof text.chars, "%d.%d", CUDART_VERSION / 1000,
                  CUDART_VERSION % 1000 / 10);
    return text;
  }();
  return kVersion.chars;
}

}  // namespace strida::cuda
