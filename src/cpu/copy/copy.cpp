#include "cpu/copy/copy.hpp"

#include <algorithm>

#include "cpu/copy/tuning.hpp"

namespace strida::cpu {
namespace {

using namespace tuning::copy;

using enum Block::Tensor;

// Makes the columns the axis that is nearer in the destination, and merges two that are one run.
void normalise(Block& block) {
  auto& [from, to, rows, columns] = block;
  const bool rows_are_nearer = memory_rank(rows.stride[kTo]) < memory_rank(columns.stride[kTo]);
  if (columns.extent == 1 || (rows.extent > 1 && rows_are_nearer)) std::swap(rows, columns);
  if (continues(rows.stride[kFrom], columns.stride[kFrom], columns.extent) &&
      continues(rows.stride[kTo], columns.stride[kTo], columns.extent)) {
    columns.extent *= rows.extent;
    rows.extent = 1;
  }
}

// Gathers, converts and scatters a piece at a time.
template <class Convert>
void convert_in_pieces(const Block& block, DType from, DType to, Convert convert) {
  const Axis<2>& rows = block.rows;
  const Axis<2>& columns = block.columns;
  const int64_t from_size = size_of(from);
  const int64_t to_size = size_of(to);
  alignas(64) std::byte gathered[kConvertedPiece * 8];
  alignas(64) std::byte converted[kConvertedPiece * 8];
  const int64_t most_columns =
      std::min(columns.extent, kConvertedPiece / std::min(rows.extent, kConvertedSide));
  const int64_t most_rows = kConvertedPiece / most_columns;
  for (int64_t row = 0; row < rows.extent; row += most_rows) {
    const int64_t height = std::min(most_rows, rows.extent - row);
    for (int64_t column = 0; column < columns.extent; column += most_columns) {
      const int64_t width = std::min(most_columns, columns.extent - column);
      copy_block({block.from + row * rows.stride[kFrom] + column * columns.stride[kFrom],
                  gathered,
                  {height, {rows.stride[kFrom], width * from_size}},
                  {width, {columns.stride[kFrom], from_size}}},
                 from);
      convert(gathered, converted, height * width);
      copy_block({converted,
                  block.to + row * rows.stride[kTo] + column * columns.stride[kTo],
                  {height, {width * to_size, rows.stride[kTo]}},
                  {width, {to_size, columns.stride[kTo]}}},
                 to);
    }
  }
}

}  // namespace

void copy_block(Block block, DType dtype) {
  normalise(block);
  copy_kernels().copy_block[log_size_of(dtype)](block);
}

void fill_elements(std::byte* first, Axis<1> elements, uint64_t bits, DType dtype) {
  copy_block({reinterpret_cast<const std::byte*>(&bits),
              first,
              {1, {}},
              {elements.extent, {0, elements.stride[0]}}},
             dtype);
}

void convert_block(Block block, DType from, DType to) {
  if (from == to) return copy_block(block, from);
  normalise(block);
  const Axis<2>& rows = block.rows;
  const Axis<2>& columns = block.columns;
  const CopyKernels::Convert convert = copy_kernels().converter(from, to);
  const int64_t from_size = size_of(from);
  const int64_t to_size = size_of(to);
  const bool long_rows = columns.extent >= kConvertedSide || rows.extent == 1;
  if (columns.stride[kFrom] == from_size && columns.stride[kTo] == to_size && long_rows) {
    for (int64_t row = 0; row < rows.extent; ++row) {
      convert(block.from + row * rows.stride[kFrom], block.to + row * rows.stride[kTo],
              columns.extent);
    }
    return;
  }

  convert_in_pieces(block, from, to, convert);
}

void convert_swapped_block(Block block, DType from, DType to) {
  normalise(block);
  convert_in_pieces(block, from, to, [&](std::byte* gathered, std::byte* converted, int64_t count) {
    std::byte* swapped = from == to ? converted : gathered;
    copy_kernels().swap_bytes[log_size_of(from) - 1](gathered, swapped, count);
    if (from != to) copy_kernels().converter(from, to)(swapped, converted, count);
  });
}

}  // namespace strida::cpu
