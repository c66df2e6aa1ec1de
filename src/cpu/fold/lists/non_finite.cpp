#include "cpu/fold/lists/non_finite.hpp"

#include "cpu/copy/blocks.hpp"
#include "cpu/copy/copy.hpp"
#include "cpu/fold/kernels/non_finite.hpp"
#include "cpu/fold/tuning.hpp"

namespace strida::cpu {
namespace {

using namespace tuning::fold;

bool check_run(std::byte* run, int64_t count, DType dtype, std::optional<double> factor) {
  const NonFiniteKernels& kernels = non_finite_kernels(dtype);
  return factor ? kernels.scale(run, count, *factor) : kernels.scan(run, count);
}

bool check_block(const Block& block, DType dtype, std::optional<double> factor) {
  const int64_t size = size_of(dtype);
  const int64_t height = block.rows.extent;
  const int64_t width = block.columns.extent;
  const int64_t row_stride = block.rows.stride[0];
  const int64_t step = block.columns.stride[0];
  bool found = false;
  if (step == size && width * size >= kLeastCheckedRunBytes) {
    for (int64_t row = 0; row < height; ++row) {
      found |= check_run(block.to + row * row_stride, width, dtype, factor);
    }
    return found;
  }
  alignas(kCacheLine) std::byte run[kCheckedBlockBytes];
  copy_block({block.from, run, {height, {row_stride, width * size}}, {width, {step, size}}}, dtype);
  found = check_run(run, height * width, dtype, factor);
  if (factor) {
    copy_block({run, block.to, {height, {width * size, row_stride}}, {width, {size, step}}}, dtype);
  }
  return found;
}

}  // namespace

bool has_non_finite(const Elements& tensor, const Portion& portion, std::optional<double> factor) {
  const int64_t size = size_of(tensor.dtype);
  if (tensor.count == 1 || (tensor.axes.rank == 1 && tensor.axes[0].stride[0] == size)) {
    // Cut at multiples of a cache line.
    const int64_t units = ceil_div(tensor.count, kCacheLine);
    const int64_t first = portion.first(units) * kCacheLine;
    const int64_t last = std::min(portion.last(units) * kCacheLine, tensor.count);
    return first < last &&
           check_run(tensor.data + first * size, last - first, tensor.dtype, factor);
  }
  Axes<2> axes;
  for (; axes.rank < tensor.axes.rank; ++axes.rank) {
    const auto [extent, stride] = tensor.axes[axes.rank];
    // Repeats need one look; a tensor that is written has none.
    axes[axes.rank] = {stride[0] == 0 ? 1 : extent, {stride[0], stride[0]}};
  }
  const Blocks blocks(tensor.data, tensor.data, axes, size, kCheckedBlockBytes / size);
  bool found = false;
  const int64_t last = portion.last(blocks.count());
  for (int64_t number = portion.first(blocks.count()); number < last; ++number) {
    found |= check_block(blocks[number], tensor.dtype, factor);
  }
  return found;
}

}  // namespace strida::cpu
