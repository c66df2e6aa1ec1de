#include "cpu/fold/results.hpp"

#include "cpu/copy/copy.hpp"
#include "cpu/copy/tuning.hpp"
#include "cpu/fold/second_try.hpp"

namespace strida::cpu {
namespace {

using enum Operands::Tensor;

void write_tallies(const ReduceProblem& problem, const FoldMethod& method, const ResultTile& tile,
                   const std::byte* states, bool overflowed) {
  constexpr int64_t kAtOnce = tuning::copy::kConvertedPiece;
  alignas(64) std::byte numbers[kAtOnce * 8];
  const int64_t width = tile.axis.extent;
  for (int64_t done = 0; done < width; done += kAtOnce) {
    const int64_t count = std::min(kAtOnce, width - done);
    for (int number = 0; number < problem.result_count; ++number) {
      const Statistic statistic = problem.statistics[number];
      method.tally->finish(states + done * method.total_size, count, statistic, problem.ddof,
                           numbers);
      const int64_t stride = tile.axis.stride[kOut + number];
      convert_block({numbers,
                     problem.outs[number] + tile.start[kOut + number] + done * stride,
                     {1, {}},
                     {count, {8, stride}}},
                    statistic == Statistic::kCount ? DType::kInt64 : DType::kFloat64,
                    problem.type_of(number));
    }
  }
  if (!problem.may_need_second_try()) return;
  const Tolerance tolerance = tolerance_after(problem, overflowed);
  for (int64_t column = 0;
       (column = method.tally->find_doubt(states, column, width, tolerance)) < width; ++column)
    try_again(problem, offsets_of(tile, column));
}

}  // namespace

void write_results(const ReduceProblem& problem, const FoldMethod& method, const ResultTile& tile,
                   std::byte* totals, bool overflowed) {
  if (method.tally != nullptr) return write_tallies(problem, method, tile, totals, overflowed);
  const int64_t width = tile.axis.extent;
  const DType result = problem.result.dtype;
  DType type = problem.accumulator;
  const TotalKernels* kernels = method.totals;
  if (is_float(result) && !is_float(type)) {
    type = DType::kFloat64;
    copy_kernels().converter(DType::kInt64, type)(totals, totals, width);
    kernels = &float_sum_totals(type);
  }
  kernels->finish(method.pass.key, problem.is_mean() ? static_cast<double>(problem.count) : 1,
                  totals, width);
  // A narrower integer is the low bytes of its total.
  convert_block({totals,
                 problem.outs[0] + tile.start[kOut],
                 {1, {}},
                 {width, {size_of(type), tile.axis.stride[kOut]}}},
                is_float(result) ? type : result, result);
  for (int64_t column = 0; overflowed && column < width; ++column) {
    if (!std::isfinite(load_double(totals + column * size_of(type), type)))
      try_again(problem, offsets_of(tile, column));
  }
}

void write_empty_results(const ReduceProblem& problem) {
  const auto& kept = problem.operands.kept;
  const Tiles<Operands::kTensors> lines(kept, kept.rank - 1, kept.inner().extent);
  for (int64_t number = 0; number < lines.count(); ++number) {
    const ResultTile line = lines[number];
    for (int out = 0; out < problem.result_count; ++out) {
      const bool counts = problem.statistics[out] == Statistic::kCount;
      fill_elements(problem.outs[out] + line.start[kOut + out],
                    {line.axis.extent, {line.axis.stride[kOut + out]}}, counts ? 0 : problem.empty,
                    problem.type_of(out));
    }
  }
}

}  // namespace strida::cpu
