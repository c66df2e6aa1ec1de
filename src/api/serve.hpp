// The path of every operator's call: plan in src/ops, then hand the problem to its back end.
#pragma once

#include "api/boundary.hpp"
#include "core/float_mode.hpp"
#include "ops/checks.hpp"

namespace strida {

// The arguments that every query and every run ends with.
struct Request {
  Step step;
  const strida_context* context;
  strida_plan* plan;
};

inline Request query(const strida_context* context, strida_plan* plan) {
  return {Step::kQuery, context, plan};
}
inline Request run(const strida_context* context) { return {Step::kRun, context, nullptr}; }

void write_plan(const Results& results, size_t workspace_size, strida_plan* plan);

// A problem with several results lists them in an overload of results_of.
template <class Problem>
Results results_of(const Problem& problem) {
  Results results;
  results.count = 1;
  results.items[0] = problem.result;
  return results;
}

template <class Problem>
void hand_over(const Problem& problem, void (*function)(const Problem&, Call&), Call& call) {
  if constexpr (requires { adds_complex(problem); }) {
    if (adds_complex(problem)) {
      const auto parts = real_parts(problem);
      for (int part = 0; part < parts.count; ++part) function(parts.problems[part], call);
      return;
    }
  }
  function(problem, call);
}

template <class Problem, class Planner>
strida_status serve(const char* operation, void (*Backend::*function)(const Problem&, Call&),
                    const Request& request, Planner&& planner) {
  const StandardFloatMode float_mode;
  return guarded(operation, [&] {
    const Problem problem = planner();
    strida_executor executor;
    Call call = checked_call(request.context, problem.result.device, request.step, executor);
    const Backend& backend = call.device.cuda ? cuda::backend() : cpu::backend();
    hand_over(problem, backend.*function, call);
    if (request.step == Step::kQuery)
      write_plan(results_of(problem), call.workspace.needed(), request.plan);
  });
}

}  // namespace strida
