// Transposes in registers. Included once for each Highway target.
#if defined(STRIDA_TRANSPOSE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef STRIDA_TRANSPOSE_INL
#undef STRIDA_TRANSPOSE_INL
#else
#define STRIDA_TRANSPOSE_INL
#endif

#include "cpu/copy/kernels/copy.hpp"
#include "cpu/runtime/kernels/stream-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace strida::cpu::HWY_NAMESPACE {

// Covers [0, count) with steps of kStep <= count; the last one overlaps its neighbour.
template <int64_t kStep, class Body>
HWY_INLINE void for_overlapping(int64_t count, Body body) {
  for (int64_t start = 0; start < count; start += kStep) body(HWY_MIN(start, count - kStep));
}

// Swaps bit kHalf, and each lower one, between a vector's number and its lanes' numbers.
template <int64_t kHalf, class D>
HWY_INLINE void butterflies(D d, hn::Vec<D>* tile) {
#pragma GCC unroll 16
  for (int64_t row = 0; row < kLanes<D>; ++row) {
    if ((row & kHalf) != 0) continue;
    deal_units<kHalf * sizeof(hn::TFromD<D>)>(d, tile[row], tile[row + kHalf], tile[row],
                                              tile[row + kHalf]);
  }
  if constexpr (kHalf > 1) butterflies<kHalf / 2>(d, tile);
}

// In squares of the largest side, up to kSide, that fits the block.
template <class T, int64_t kSide>
bool transpose_squares(const Block& block) {
  const auto [from, to, rows, columns] = block;
  if (rows.extent < kSide || columns.extent < kSide) {
    if constexpr (kSide > 4) return transpose_squares<T, kSide / 2>(block);
    return false;
  }
  constexpr int64_t kSize = sizeof(T);
  const hn::CappedTag<T, kSide> d;
  const int64_t from_step = columns.stride[Block::kFrom];
  const int64_t to_step = rows.stride[Block::kTo];
  for (int64_t next_column = 0; next_column < columns.extent; next_column += kSide) {
    const int64_t column = HWY_MIN(next_column, columns.extent - kSide);
    for (int64_t next_row = 0; next_row < rows.extent; next_row += kSide) {
      const int64_t row = HWY_MIN(next_row, rows.extent - kSide);
      const std::byte* source = from + column * from_step + row * kSize;
      std::byte* target = to + row * to_step + column * kSize;
      hn::Vec<decltype(d)> tile[kSide];
#pragma GCC unroll 16
      for (int64_t line = 0; line < kSide; ++line) {
        tile[line] = load_vector(d, source + line * from_step);
        prefetch(source, (line + kSide) * from_step);
      }
      butterflies<kSide / 2>(d, tile);
#pragma GCC unroll 16
      for (int64_t line = 0; line < kSide; ++line) {
        store_vector(d, tile[line], target + line * to_step);
      }
    }
  }
  return true;
}

// From packed channels to kChannels planes.
template <class T, int kChannels>
void split_channels(const Block& block) {
  const auto [from, to, rows, columns] = block;
  const int64_t plane = rows.stride[Block::kTo];
  const Full<T> d;
  const Stream stream = Stream::by_policy(2 * kStreamLead);
  for_overlapping<kLanes<Full<T>>>(columns.extent, [&, from = from, to = to](int64_t at) HWY_ATTR {
    const T* source = reinterpret_cast<const T*>(from) + at * kChannels;
    hn::Vec<Full<T>> v[kChannels];
    stream.reach<kChannels * kVectorBytes>(reinterpret_cast<const std::byte*>(source));
    if constexpr (kChannels == 2) hn::LoadInterleaved2(d, source, v[0], v[1]);
    if constexpr (kChannels == 3) hn::LoadInterleaved3(d, source, v[0], v[1], v[2]);
    if constexpr (kChannels == 4) hn::LoadInterleaved4(d, source, v[0], v[1], v[2], v[3]);
#pragma GCC unroll 4
    for (int channel = 0; channel < kChannels; ++channel) {
      store_vector(d, v[channel], to + channel * plane + at * sizeof(T));
    }
  });
}

// From kChannels planes to packed channels.
template <class T, int kChannels>
void pack_channels(const Block& block) {
  const auto [from, to, rows, columns] = block;
  const int64_t plane = columns.stride[Block::kFrom];
  const Full<T> d;
  for_overlapping<kLanes<Full<T>>>(rows.extent, [&, from = from, to = to](int64_t at) HWY_ATTR {
    hn::Vec<Full<T>> v[kChannels];
#pragma GCC unroll 4
    for (int channel = 0; channel < kChannels; ++channel) {
      v[channel] = load_vector(d, from + channel * plane + at * sizeof(T));
    }
    T* target = reinterpret_cast<T*>(to) + at * kChannels;
    if constexpr (kChannels == 2) hn::StoreInterleaved2(v[0], v[1], d, target);
    if constexpr (kChannels == 3) hn::StoreInterleaved3(v[0], v[1], v[2], d, target);
    if constexpr (kChannels == 4) hn::StoreInterleaved4(v[0], v[1], v[2], v[3], d, target);
  });
}

// For a block whose rows are adjacent in the source, and whose columns are adjacent in the
// destination. Returns false, with nothing done, if it is too small for vectors.
template <class T>
bool transpose(const Block& block) {
  constexpr int64_t kSize = sizeof(T);
  constexpr int64_t kVector = kLanes<Full<T>>;
  const auto& [from, to, rows, columns] = block;
  const auto is_packed = [](const Axis<2>& channels, const Axis<2>& pixels, int tensor) {
    return channels.extent >= 2 && channels.extent <= 4 && pixels.extent >= kVector &&
           pixels.stride[tensor] == channels.extent * kSize;
  };
  using Copy = void (*)(const Block&);
  if (is_packed(rows, columns, Block::kFrom)) {
    constexpr Copy kSplit[] = {&split_channels<T, 2>, &split_channels<T, 3>, &split_channels<T, 4>};
    kSplit[rows.extent - 2](block);
    return true;
  }
  if (is_packed(columns, rows, Block::kTo)) {
    constexpr Copy kPack[] = {&pack_channels<T, 2>, &pack_channels<T, 3>, &pack_channels<T, 4>};
    kPack[columns.extent - 2](block);
    return true;
  }
  return transpose_squares<T, HWY_MIN(kVector, 16)>(block);
}

}  // namespace strida::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
