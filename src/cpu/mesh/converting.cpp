#include "cpu/mesh/converting.hpp"

#include <algorithm>

#include "cpu/copy/copy.hpp"
#include "cpu/copy/tuning.hpp"
#include "cpu/runtime/team.hpp"

namespace strida::cpu {
namespace {

constexpr int64_t kPiece = tuning::copy::kConvertedPiece;

int64_t other_offset(const OffsetList& list, int64_t place) {
  return list.other != nullptr ? list.other[place] : place * list.other_step;
}

// Widens `count` packed elements, and returns where they are: in one of the two buffers. Integers
// go by way of 64 bits, which have a converter from every type.
std::byte* widen(std::byte* narrow, std::byte* spare, int64_t count, DType from, DType to) {
  const DType first_step = is_float(from) ? to : is_float(to) ? DType::kFloat64 : DType::kUInt64;
  copy_kernels().converter(from, first_step)(narrow, spare, count);
  if (size_of(first_step) == size_of(to)) return spare;
  convert_block({spare, narrow, {1, {}}, {count, {8, size_of(to)}}}, is_float(to) ? first_step : to,
                to);
  return narrow;
}

}  // namespace

// The pieces keep the order of rows and entries, which is the order of the additions.
void ConvertingKernel::convert_and_run(const Move& move) const {
  alignas(kCacheLine) std::byte buffers[2][kPiece * 8];
  int64_t in_other[kPiece];
  int64_t packed[kPiece];
  const int64_t zero = 0;
  const OffsetList one_row{&zero, &zero, 0, 1};
  const MeshKernel gather = mesh_copy_kernels(false).by_size[log_size_of(from)];
  const int64_t value_stride = values_in_x ? move.run.x_stride : move.run.other_stride;
  const int64_t sum_stride = values_in_x ? move.run.other_stride : move.run.x_stride;
  const int64_t at_once = std::max<int64_t>(kPiece / move.run.length, 1);
  for (int64_t row = 0; row < move.rows.count; ++row) {
    std::byte* values = move.other + other_offset(move.rows, row);
    std::byte* sums = move.x + move.rows.x[row];
    if (values_in_x) std::swap(values, sums);
    for (int64_t first = 0; first < move.entries.count; first += at_once) {
      const int64_t count = std::min(at_once, move.entries.count - first);
      const int64_t* in_x = move.entries.x + first;
      for (int64_t entry = 0; entry < count; ++entry)
        in_other[entry] = other_offset(move.entries, first + entry);
      for (int64_t done = 0; done < move.run.length; done += kPiece) {
        const int64_t length = std::min(kPiece, move.run.length - done);
        gather({values + done * value_stride,
                buffers[0],
                one_row,
                {values_in_x ? in_x : in_other, nullptr, length * size_of(from), count},
                {length, value_stride, size_of(from)},
                {}});
        std::byte* const wide = widen(buffers[0], buffers[1], count * length, from, to);
        std::byte* const into = sums + done * sum_stride;
        const int64_t step = length * size_of(to);
        if (!values_in_x) {
          kernel({into,
                  wide,
                  one_row,
                  {in_x, nullptr, step, count},
                  {length, sum_stride, size_of(to)},
                  move.reach});
          continue;
        }
        for (int64_t entry = 0; entry < count; ++entry) packed[entry] = entry * step;
        kernel({wide,
                into,
                one_row,
                {packed, in_other, 0, count},
                {length, size_of(to), sum_stride},
                {}});
      }
    }
  }
}

}  // namespace strida::cpu
