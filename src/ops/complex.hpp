// Complex numbers are added part by part, so a back end only ever adds real ones.
#pragma once

#include "ops/folds/reduce.hpp"
#include "ops/mesh.hpp"

namespace strida {

// The real problems that do a complex one's work, in turn. Usually there is one, with the two parts
// as an extra axis. Both need the same workspace.
template <class Problem>
struct RealParts {
  int count;
  Problem problems[2];
};

inline bool adds_complex(const ReduceProblem& problem) { return is_complex(problem.input); }
inline bool adds_complex(const MeshProblem& problem) {
  return problem.op == MeshOp::kAdd && is_complex(problem.result.dtype);
}

// Makes the two parts one more kept axis, for which there must be room.
void add_axis_of_parts(FoldProblem& problem);

RealParts<ReduceProblem> real_parts(const ReduceProblem& problem);
RealParts<MeshProblem> real_parts(const MeshProblem& problem);

}  // namespace strida
