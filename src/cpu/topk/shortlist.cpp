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
  constexpr decltype(&write_values<uint8_t>) kWriteValues[] = {
      &write_values<uint8_t>, &write_values<uint16_t>, &write_values<uint32_t>,
      &write_values<uint64_t>};
  const int64_t rows = batch.rows.extent;
  if (destination.values != nullptr) kWriteValues[log_size_of(dtype)](batch, winners, destination);
  if (destination.indices == nullptr || widen_positions(rows, winners, origin, destination)) return;
  if (destination.index_dtype == DType::kInt64) {
    write_indices<int64_t>(rows, winners, origin, destination);
  } else {
    write_indices<int32_t>(rows, winners, origin, destination);
  }
}

Shortlist::Shortlist(std::byte* memory, DType dtype, int64_t rows, int64_t k, int64_t count)
    : dtype_(dtype),
      rows_(rows),
      k_(k),
      count_(count),
      indices_(reinterpret_cast<int64_t*>(memory)),
      values_(memory + rows * 2 * k * 8) {}

RowBatch Shortlist::candidates() const {
  const int64_t size = size_of(dtype_);
  return {values_, {rows_, {2 * k_ * size}}, {count_, {size}}, values_ + rows_ * 2 * k_ * size};
}

Destination Shortlist::from_place(int64_t place) const {
  const int64_t size = size_of(dtype_);
  return {values_ + place * size,
          reinterpret_cast<std::byte*>(indices_ + place),
          DType::kInt64,
          {2 * k_ * size, 2 * k_ * 8},
          {size, 8}};
}

void Shortlist::add(const Selector& selector, const RowBatch& batch, int64_t first_index) {
  cut_to_k(selector);
  const Winners best =
      selector.select(batch, std::min(k_, batch.line.extent), Selection::kUnsorted);
  write_winners(batch, best, dtype_, {first_index}, from_place(count_));
  count_ += best.count;
}

void Shortlist::add(const Selector& selector, const Shortlist& later) {
  cut_to_k(selector);
  const int64_t size = size_of(dtype_);
  for (int64_t first = 0; first < rows_ * 2 * k_; first += 2 * k_) {
    std::copy_n(later.indices_ + first, later.count_, indices_ + first + count_);
    std::copy_n(later.values_ + first * size, later.count_ * size,
                values_ + (first + count_) * size);
  }
  count_ += later.count_;
}

void Shortlist::cut_to_k(const Selector& selector) {
  if (count_ <= k_) return;
  // The winners come in order, so each moves down over places that have been read.
  finish(selector, Selection::kUnsorted, from_place(0));
  count_ = k_;
}

void Shortlist::finish(const Selector& selector, Selection selection,
                       const Destination& destination) const {
  if (count_ == 0) return;
  write_winners(candidates(), selector.select(candidates(), std::min(count_, k_), selection),
                dtype_, {0, indices_, 2 * k_}, destination);
}

}  // namespace strida::cpu
