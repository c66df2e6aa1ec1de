#include "cpu/copy/kernels/copy.hpp"

#include <cstring>
#include <utility>

#include "cpu/copy/tuning.hpp"
#include "cpu/runtime/kernels/by_type.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/copy/kernels/copy.cpp"
#include "cpu/runtime/kernels/targets.hpp"
// After targets.hpp:
#include "cpu/copy/kernels/transpose-inl.hpp"
#include "cpu/runtime/kernels/numbers-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace strida::cpu::HWY_NAMESPACE {
namespace {

using enum Block::Tensor;

// Calls copy_row(from, to) for each row.
template <class CopyRow>
HWY_INLINE void for_rows(const Block& block, CopyRow copy_row) {
  const auto [from, to, rows, columns] = block;
  for (int64_t row = 0; row < rows.extent; ++row) {
    copy_row(from + row * rows.stride[kFrom], to + row * rows.stride[kTo]);
  }
}

void copy_runs(const Block& block, int64_t bytes) {
  for_rows(block, [=](const std::byte* from, std::byte* to) HWY_ATTR {
    if (bytes < tuning::copy::kLeastMemcpyBytes) return copy_run(from, to, bytes);
    std::memcpy(to, from, bytes);
  });
}

void stream_block(const Block& block) {
  const int64_t bytes = block.columns.extent;
  for_rows(block,
           [=](const std::byte* from, std::byte* to) HWY_ATTR { stream_run(from, to, bytes); });
  hwy::FlushStream();
}

template <size_t kSize>
void copy_singly(Block block) {
  if (block.columns.extent < 8 && block.rows.extent > block.columns.extent) {
    std::swap(block.rows, block.columns);
  }
  // Where the rows are nearer in the source, strips of 8 columns keep its lines in the cache.
  const Axis<2> columns = block.columns;
  const bool crosses = block.rows.extent > 4 &&
                       memory_rank(block.rows.stride[kFrom]) < memory_rank(columns.stride[kFrom]) &&
                       memory_rank(columns.stride[kFrom]) >= 64;
  const int64_t strip = crosses ? 8 : columns.extent;
  for (int64_t first = 0; first < columns.extent; first += strip) {
    const int64_t end = HWY_MIN(first + strip, columns.extent);
    for_rows(block, [=](const std::byte* from, std::byte* to) HWY_ATTR {
#pragma GCC unroll 4
      for (int64_t column = first; column < end; ++column) {
        std::memcpy(to + column * columns.stride[kTo], from + column * columns.stride[kFrom],
                    kSize);
      }
    });
  }
}

// Fills adjacent columns from a source that advances kStep elements per column. Needs more columns
// than a vector has lanes, or with a step of 0 as many.
template <class T, int kStep>
void copy_stepping(const Block& block) {
  constexpr int64_t kSize = sizeof(T);
  // A vector of wider steps reads up to the next element, which the last one lacks.
  const int64_t count = block.columns.extent - (kStep > 1 ? 1 : 0);
  for_rows(block, [=](const std::byte* from, std::byte* to) HWY_ATTR {
    const Full<T> d;
    for_overlapping<kLanes<Full<T>>>(count, [&](int64_t column) HWY_ATTR {
      const T* source = reinterpret_cast<const T*>(from) + column * kStep;
      hn::Vec<Full<T>> vector;
      if constexpr (kStep == -1) {
        vector = hn::Reverse(d, hn::LoadU(d, source - (kLanes<Full<T>> - 1)));
      } else if constexpr (kStep == 0) {
        vector = hn::Set(d, *source);
      } else {
        vector = hn::ConcatEven(d, hn::LoadU(d, source + kLanes<Full<T>>), hn::LoadU(d, source));
      }
      store_vector(d, vector, to + column * kSize);
    });
    if (kStep > 1) std::memcpy(to + count * kSize, from + count * kStep * kSize, kSize);
  });
}

template <class T>
void copy_block(const Block& block) {
  constexpr int64_t kSize = sizeof(T);
  const Axis<2>& columns = block.columns;
  if (columns.stride[kTo] == kSize) {
    const int64_t step = columns.stride[kFrom];
    if (step == kSize) return copy_runs(block, columns.extent * kSize);
    if (block.rows.stride[kFrom] == kSize && step != 0 && transpose<T>(block)) return;
    if (step == 0 && columns.extent >= kLanes<Full<T>>) return copy_stepping<T, 0>(block);
    if (columns.extent > kLanes<Full<T>>) {
      if (step == -kSize) return copy_stepping<T, -1>(block);
      if (step == 2 * kSize) return copy_stepping<T, 2>(block);
    }
  }
  copy_singly<kSize>(block);
}

// A complex64 is aligned to 4 bytes only, and a complex32 to 2.
template <class T>
void copy_block_if_aligned(const Block& block) {
  const auto addresses =
      reinterpret_cast<uintptr_t>(block.from) | reinterpret_cast<uintptr_t>(block.to);
  if (addresses % sizeof(T) == 0) return copy_block<T>(block);
  if (block.columns.stride[kFrom] == sizeof(T) && block.columns.stride[kTo] == sizeof(T)) {
    return copy_runs(block, block.columns.extent * static_cast<int64_t>(sizeof(T)));
  }
  copy_singly<sizeof(T)>(block);
}

void copy_block_of_16(const Block& block) {
  if (block.columns.stride[kFrom] == 16 && block.columns.stride[kTo] == 16) {
    return copy_runs(block, block.columns.extent * 16);
  }
  copy_singly<16>(block);
}

template <DType kSource, DType kTarget>
void convert(const std::byte* from, std::byte* to, int64_t count) {
  constexpr bool kDouble = kSource == DType::kFloat64 || kTarget == DType::kFloat64;
  using Wide =
      std::conditional_t<!is_float(kTarget), uint64_t, std::conditional_t<kDouble, double, float>>;
  using D = Full<Wide>;
  const StoredTag<kSource, D> source;
  const StoredTag<kTarget, D> target;
  const auto converted = [](auto stored) HWY_ATTR {
    if constexpr (is_float(kSource)) {
      return narrow<kTarget>(D(), widen<kSource>(D(), stored));
    } else {
      return widen<kSource>(D(), stored);
    }
  };
  for (; count >= kLanes<D>; count -= kLanes<D>) {
    store_vector(target, converted(load_vector(source, from)), to);
    from += kLanes<D> * size_of(kSource);
    to += kLanes<D> * size_of(kTarget);
  }
  if (count > 0) store_part(target, converted(load_part(source, from, count)), to, count);
}

template <DType kSource>
constexpr auto kConvertersFrom = by_type([]<DType kTarget>() -> CopyKernels::Convert {
  constexpr bool kNeeded = is_float(kSource)
                               ? is_float(kTarget)
                               : kTarget == DType::kFloat64 || kTarget == DType::kUInt64;
  if constexpr (kNeeded && !is_complex(kSource) && kSource != kTarget) {
    return &convert<kSource, kTarget>;
  }
  return nullptr;
});

CopyKernels::Convert converter(DType from, DType to) {
  static constexpr auto kConverters =
      by_type([]<DType kSource>() { return kConvertersFrom<kSource>; });
  return kConverters[from][to];
}

template <class T>
void swap_bytes(const std::byte* from, std::byte* to, int64_t count) {
  for (int64_t at = 0; at < count * int64_t{sizeof(T)}; at += kVectorBytes)
    store_vector(Full<T>(), hn::ReverseLaneBytes(load_vector(Full<T>(), from + at)), to + at);
}

constexpr CopyKernels kKernels{
    {&copy_block<uint8_t>, &copy_block<uint16_t>, &copy_block_if_aligned<uint32_t>,
     &copy_block_if_aligned<uint64_t>, &copy_block_of_16},
    &stream_block,
    &converter,
    {&swap_bytes<uint16_t>, &swap_bytes<uint32_t>, &swap_bytes<uint64_t>}};

}  // namespace
}  // namespace strida::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace strida::cpu {

const CopyKernels& copy_kernels() { return STRIDA_FOR_ISA(kKernels); }

}  // namespace strida::cpu
#endif
