// What a back end is: a constant table of functions that take checked, normalised problems.
#pragma once

#include "ops/call.hpp"

namespace strida {

struct ReduceProblem;
struct PositionProblem;
struct GroupReduceProblem;
struct SelectProblem;
struct TopkUpdateProblem;
struct QuantileProblem;
struct GroupQuantileProblem;
struct LogProbsProblem;
struct SampleProblem;
struct PenalizeProblem;
struct MeshProblem;
struct NonFiniteProblem;
struct NormProblem;
struct FlattenProblem;
struct MovingProblem;
struct MovingQuantileProblem;

// One function serves an operator's query and its run: it plans, calls workspace.reserve, and stops
// if that returns false. Problems may be empty.
//
// In a query every pointer is null and the result is taken to be dense. The size must hold for any
// layout of the result, so it must depend neither on addresses, nor on the result's strides, nor on
// how axes were merged with them. A list without tensors must need no workspace.
struct Backend {
  void (*reduce)(const ReduceProblem&, Call&);
  void (*find_position)(const PositionProblem&, Call&);
  void (*group_reduce)(const GroupReduceProblem&, Call&);
  void (*select)(const SelectProblem&, Call&);
  void (*topk_update)(const TopkUpdateProblem&, Call&);
  void (*quantile)(const QuantileProblem&, Call&);
  void (*group_quantile)(const GroupQuantileProblem&, Call&);
  void (*log_probs)(const LogProbsProblem&, Call&);
  void (*sample)(const SampleProblem&, Call&);
  void (*penalize)(const PenalizeProblem&, Call&);
  void (*mesh)(const MeshProblem&, Call&);
  void (*check_non_finite)(const NonFiniteProblem&, Call&);
  void (*global_norm)(const NormProblem&, Call&);
  void (*flatten)(const FlattenProblem&, Call&);
  void (*moving)(const MovingProblem&, Call&);
  void (*moving_quantile)(const MovingQuantileProblem&, Call&);
};

namespace cpu {

const Backend& backend();

}  // namespace cpu

namespace cuda {

// Fails in a build without CUDA.
const Backend& backend();

// strida_synchronize. A negative id means every device that has been used. Without a call, waits
// for the whole device and reads its shared fault record.
void synchronize(int32_t device_id, const Call* call);

// Null in a build without CUDA.
const char* toolkit_version();

}  // namespace cuda
}  // namespace strida
