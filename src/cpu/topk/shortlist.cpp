#include "cpu/topk/shortlist.hpp"

#include "cpu/copy/copy.hpp"

namespace strida::cpu {
namespace {

// Stores value(row, position) for every winner. The longer of the two loops is the inner one, as
// far as the destination's layout allows.
template <class T, class Value>
void store_each(const Winners& given, int64_t rows, std::byte* out, int64_t row_stride,
                int64_t winner_stride, Value value) {
  const auto [positions, count, row_step, winner_step] = given;
  if (count < 4 || memory_rank(row_stride) < memory_rank(winner_stride)) {
    for (int64_t winner = 0; winner < count; ++winner) {
      for (int64_t row = 0; row < rows; ++row) {
        store(out + row * row_stride + winner * winner_stride,
              static_cast<T>(value(row, positions[row * row_step + winner * winner_step])));
      }
    }
    return;
  }
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t winner = 0; winner < count; ++winner) {
      store(out + row * row_stride + winner * winner_stride,
            static_cast<T>(value(row, positions[row * row_step + winner * winner_step])));
    }
  }
}

template <class T>
void write_values(const RowBatch& batch, const Winners& winners, const Destination& to) {
  store_each<T>(winners, batch.rows.extent, to.values, to.row_stride[Destination::kValues],
                to.winner_stride[Destination::kValues],
                [first = batch.first, stride = batch.rows.stride[0], step = batch.line.stride[0]](
                    int64_t row, int64_t position) {
                  return load<T>(first + row * stride + position * step);
                });
}

template <class T>
void write_indices(int64_t rows, const Winners& winners, Origin origin, const Destination& to) {
  const auto write = [&](auto index_of) {
    store_each<T>(winners, rows, to.indices, to.row_stride[Destination::kIndices],
                  to.winner_stride[Destination::kIndices], index_of);
  };
  if (origin.table == nullptr) {
    write([=](int64_t /*row*/, int64_t position) { return origin.first + position; });
  } else {
    write([=](int64_t row, int64_t position) {
      return origin.table[row * origin.row_step + position];
    });
  }
}

// Widens a run of positions with vectors, if the indices are just that.
bool widen_positions(int64_t rows, const Winners& winners, const Origin& origin,
                     const Destination& to) {
  const int64_t count = winners.count;
  const bool one_run =
      (count == 1 || (winners.winner_step == 1 && to.winner_stride[Destination::kIndices] == 8)) &&
      (rows == 1 ||
       (winners.row_step == count && to.row_stride[Destination::kIndices] == 8 * count));
  if (!one_run || origin.table != nullptr || origin.first != 0 || to.index_dtype != DType::kInt64)
    return false;
  copy_kernels().converter(DType::kUInt32, DType::kUInt64)(
      reinterpret_cast<const std::byte*>(winners.positions), to.indices, rows * count);
  return true;
}

}  // namespace

void write_winners(const RowBatch& batch, const Winners& winners, DType dtype, const Origin& origin,
                   const Destination& destination) {
  const int64_t rows = batch.rows.extent;
  if (destination.values != nullptr) {
    with_bits(dtype, [&]<class Bits>(Bits) { write_values<Bits>(batch, winners, destination); });
  }
  if (destination.indices == nullptr || widen_positions(rows, winners, origin, destination)) return;
  if (destination.index_dtype == DType::kInt64) {
    write_indices<int64_t>(rows, winners, origin, destination);
  } else {
    write_indices<int32_t>(rows, winners, origin, destination);
  }
}

RowBatch Shortlist::batch() const {
  const int64_t size = size_of(dtype);
  return {values, {rows, {room * size}}, {count, {size}}, values + rows * room * size};
}

Destination Shortlist::from_place(int64_t place) const {
  const int64_t size = size_of(dtype);
  return {values + place * size,
          reinterpret_cast<std::byte*>(indices + place),
          DType::kInt64,
          {room * size, room * 8},
          {size, 8}};
}

void Shortlist::append(const Selector& selector, const RowBatch& batch, int64_t k,
                       int64_t first_index) {
  const Winners best = selector.select(batch, std::min(k, batch.line.extent), Selection::kUnsorted);
  write_winners(batch, best, dtype, {first_index}, from_place(count));
  count += best.count;
}

void Shortlist::append(const Shortlist& later) {
  const int64_t size = size_of(dtype);
  for (int64_t row = 0; row < rows; ++row) {
    std::copy_n(later.indices + row * later.room, later.count, indices + row * room + count);
    std::copy_n(later.values + row * later.room * size, later.count * size,
                values + (row * room + count) * size);
  }
  count += later.count;
}

}  // namespace strida::cpu
