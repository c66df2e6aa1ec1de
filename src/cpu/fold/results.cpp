#include "cpu/fold/results.hpp"

#include "cpu/copy/copy.hpp"
#include "cpu/copy/tuning.hpp"
#include "cpu/fold/tuning.hpp"

namespace strida::cpu {
namespace {

using enum Operands::Tensor;
using Spread = ReduceProblem::Spread;

Statistic main_statistic(const ReduceProblem& problem) {
  if (problem.fold == Fold::kCount) return Statistic::kCount;
  if (problem.fold == Fold::kSum) return problem.mean ? Statistic::kMean : Statistic::kSum;
  return problem.spread == Spread::kStandardDeviation ? Statistic::kStandardDeviation
                                                      : Statistic::kVariance;
}

void write_tallies(const ReduceProblem& problem, const FoldMethod& method, const ResultTile& tile,
                   const std::byte* states) {
  constexpr int64_t kAtOnce = tuning::copy::kConvertedPiece;
  alignas(64) std::byte numbers[kAtOnce * 8];
  for (int64_t done = 0; done < tile.axis.extent; done += kAtOnce) {
    const int64_t count = std::min(kAtOnce, tile.axis.extent - done);
    const auto write = [&](Statistic statistic, std::byte* out, Operands::Tensor tensor) {
      method.tally->finish(states + done * method.total_size, count, statistic, problem.ddof,
                           numbers);
      const bool counts = statistic == Statistic::kCount;
      const int64_t stride = tile.axis.stride[tensor];
      convert_block(
          {numbers, out + tile.start[tensor] + done * stride, {1, {}}, {count, {8, stride}}},
          counts ? DType::kInt64 : DType::kFloat64, counts ? DType::kInt64 : problem.result.dtype);
    };
    write(main_statistic(problem), problem.out, kOut);
    if (problem.spread != Spread::kAll) continue;
    write(Statistic::kCount, problem.counts, kCounts);
    write(Statistic::kMean, problem.means, kMeans);
  }
}

}  // namespace

void write_results(const ReduceProblem& problem, const FoldMethod& method, const ResultTile& tile,
                   std::byte* totals) {
  if (method.tally != nullptr) return write_tallies(problem, method, tile, totals);
  const int64_t width = tile.axis.extent;
  const DType result = problem.result.dtype;
  DType type = problem.accumulator;
  const TotalKernels* kernels = method.totals;
  if (is_float(result) && !is_float(type)) {
    type = DType::kFloat64;
    copy_kernels().converter(DType::kInt64, type)(totals, totals, width);
    kernels = &float_sum_totals(type);
  }
  kernels->finish(method.pass.key, problem.mean ? static_cast<double>(problem.count) : 1, totals,
                  width);
  // A narrower integer is the low bytes of its total.
  convert_block({totals,
                 problem.out + tile.start[kOut],
                 {1, {}},
                 {width, {size_of(type), tile.axis.stride[kOut]}}},
                is_float(result) ? type : result, result);
}

void write_empty_results(const ReduceProblem& problem) {
  const auto& kept = problem.operands.kept;
  const Tiles<Operands::kTensors> lines(kept, kept.rank - 1, kept.inner().extent);
  for (int64_t number = 0; number < lines.count(); ++number) {
    const ResultTile line = lines[number];
    const auto fill = [&](std::byte* out, Operands::Tensor tensor, uint64_t bits, DType type) {
      fill_elements(out + line.start[tensor], {line.axis.extent, {line.axis.stride[tensor]}}, bits,
                    type);
    };
    fill(problem.out, kOut, problem.empty, problem.result.dtype);
    if (problem.spread != Spread::kAll) continue;
    fill(problem.counts, kCounts, 0, DType::kInt64);
    fill(problem.means, kMeans, problem.empty, problem.result.dtype);
  }
}

}  // namespace strida::cpu
