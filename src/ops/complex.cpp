#include "ops/complex.hpp"

namespace strida {

namespace {

// Leaves the problem of the real parts, and returns the steps to the imaginary ones.
Offsets<Operands::kTensors> take_real_parts(FoldProblem& problem) {
  problem.input = part_type(problem.input);
  Operands& operands = problem.operands;
  const int64_t part = size_of(problem.input);
  Offsets<Operands::kTensors> to_imaginary{};
  to_imaginary[Operands::kX] = part;
  to_imaginary[Operands::kOut] = size_of(problem.type_of(0));
  operands.has_twin = operands.skipna;
  if (operands.has_twin) {
    operands.twin = problem.x == nullptr ? nullptr : problem.x + part;
    to_imaginary[Operands::kTwin] = -part;
  }
  return to_imaginary;
}

}  // namespace

void add_axis_of_parts(FoldProblem& problem) {
  Axes<Operands::kTensors>& kept = problem.operands.kept;
  if (kept.count() == 1) kept.rank = 0;
  kept.push({2, take_real_parts(problem)});
  kept.simplify(Operands::kX);
}

RealParts<ReduceProblem> real_parts(const ReduceProblem& problem) {
  ReduceProblem real = problem;
  real.result.dtype = part_type(problem.result.dtype);
  if (Shape& shape = real.result.shape; shape.rank < kMaxRank) {
    shape.extent[shape.rank++] = 2;
    add_axis_of_parts(real);
    real.kept = strides_of<Operands::kX, Operands::kOut>(real.operands.kept);
    return {1, {real}};
  }
  const auto to_imaginary = take_real_parts(real);
  ReduceProblem imaginary = real;
  imaginary.x = real.x == nullptr ? nullptr : real.x + to_imaginary[Operands::kX];
  imaginary.outs[0] = advance(real.outs[0], to_imaginary[Operands::kOut]);
  if (real.operands.has_twin) imaginary.operands.twin = real.x;
  return {2, {real, imaginary}};
}

RealParts<MeshProblem> real_parts(const MeshProblem& problem) {
  MeshProblem real = problem;
  real.result.dtype = part_type(problem.result.dtype);
  real.other_dtype = part_type(problem.other_dtype);
  if (!is_complex(problem.other_dtype)) return {1, {real}};
  const int64_t x_step = size_of(real.result.dtype);
  const int64_t other_step = size_of(real.other_dtype);
  if (Shape& shape = real.result.shape; shape.rank < kMaxRank && !real.constant) {
    shape.extent[shape.rank++] = 2;
    const MeshAxis& inner = real.axes[real.rank - 1];
    const bool merges =
        !inner.indexed && (inner.length == 1 || (continues(inner.x_stride, x_step, 2) &&
                                                 continues(inner.other_stride, other_step, 2)));
    const int64_t length = merges ? 2 * real.axes[--real.rank].length : 2;
    real.axes[real.rank++] = {length, length, x_step, other_step, false, 0, {}};
    return {1, {real}};
  }
  MeshProblem imaginary = real;
  imaginary.x = advance(real.x, x_step);
  imaginary.other = advance(real.other, other_step);
  std::memcpy(imaginary.element.bytes, real.element.bytes + other_step, other_step);
  return {2, {real, imaginary}};
}

}  // namespace strida
