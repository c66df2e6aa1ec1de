// Vector steps that all kernels share. Included once for each Highway target.
#if defined(STRIDA_SIMD_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef STRIDA_SIMD_INL
#undef STRIDA_SIMD_INL
#else
#define STRIDA_SIMD_INL
#endif

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "cpu/runtime/tuning.hpp"
#include "hwy/cache_control.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace strida::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

inline constexpr int64_t kVectorBytes = HWY_MAX_BYTES;
inline constexpr bool kHasMasks = kVectorBytes == 64;

template <class T>
using Full = hn::ScalableTag<T>;

template <class D>
inline constexpr int64_t kLanes = HWY_MAX_LANES_D(D);

template <class D>
inline constexpr int64_t kBytes = kLanes<D> * sizeof(hn::TFromD<D>);

template <class D>
HWY_INLINE hn::Vec<D> load_vector(D d, const void* from) {
  return hn::LoadU(d, static_cast<const hn::TFromD<D>*>(from));
}

template <class D>
HWY_INLINE void store_vector(D d, hn::Vec<D> vector, void* to) {
  hn::StoreU(vector, d, static_cast<hn::TFromD<D>*>(to));
}

// Without mask registers these two are a tree of branches, which is compiled once per width.
template <class Bytes>
HWY_NOINLINE hn::Vec<Bytes> load_bytes(const void* from, int64_t count) {
  return hn::LoadN(Bytes(), static_cast<const uint8_t*>(from), count);
}

template <class Bytes>
HWY_NOINLINE void store_bytes(hn::Vec<Bytes> vector, void* to, int64_t count) {
  hn::StoreN(vector, Bytes(), static_cast<uint8_t*>(to), count);
}

// Touches only `count` lanes, from 0 to a whole vector; the others are zero.
template <class D>
HWY_INLINE hn::Vec<D> load_part(D d, const void* from, int64_t count) {
  if constexpr (kHasMasks) {
    return hn::MaskedLoad(hn::FirstN(d, count), d, static_cast<const hn::TFromD<D>*>(from));
  } else {
    using Bytes = hn::Repartition<uint8_t, D>;
    return hn::BitCast(d, load_bytes<Bytes>(from, count * sizeof(hn::TFromD<D>)));
  }
}

// The lanes past `count` hold anything: memory may be read up to `readable_end`, if that is not
// null.
template <class D>
HWY_INLINE hn::Vec<D> load_part(D d, const std::byte* from, int64_t count,
                                const std::byte* readable_end) {
  const bool is_readable =
      reinterpret_cast<uintptr_t>(from) + kBytes<D> <= reinterpret_cast<uintptr_t>(readable_end);
  if (!kHasMasks && HWY_LIKELY(is_readable)) return load_vector(d, from);
  return load_part(d, from, count);
}

template <class D>
HWY_INLINE void store_part(D d, hn::Vec<D> vector, void* to, int64_t count) {
  if constexpr (kHasMasks) {
    hn::BlendedStore(vector, hn::FirstN(d, count), d, static_cast<hn::TFromD<D>*>(to));
  } else {
    using Bytes = hn::Repartition<uint8_t, D>;
    store_bytes<Bytes>(hn::BitCast(Bytes(), vector), to, count * sizeof(hn::TFromD<D>));
  }
}

using tuning::memory::kSideBySideLead;
using tuning::memory::kStreamLead;

// Any address will do, valid or not.
HWY_INLINE void prefetch(const void* base, int64_t offset = 0) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(base) + offset));
}

// For data that is needed too much later to wait in the level-1 cache, or that is fetched from many
// places at once: level 2 keeps more requests in flight (column sums of 120 MB).
HWY_INLINE void prefetch_to_level_2(uintptr_t address) {
  __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);
}
HWY_INLINE void prefetch_to_level_2(const void* base, int64_t offset) {
  prefetch_to_level_2(reinterpret_cast<uintptr_t>(base) + offset);
}

// Cuts a and b into units of kUnit bytes. `even` gets a0 b0 a2 b2 ..., `odd` gets a1 b1 a3 b3 ...
template <int64_t kUnit, class D>
HWY_INLINE void deal_units(D d, hn::Vec<D> a, hn::Vec<D> b, hn::Vec<D>& even, hn::Vec<D>& odd) {
  if constexpr (2 * kUnit == kBytes<D>) {
    even = hn::ConcatLowerLower(d, b, a);
    odd = hn::ConcatUpperUpper(d, b, a);
  } else if constexpr (kUnit == 16) {
    even = hn::InterleaveEvenBlocks(d, a, b);
    odd = hn::InterleaveOddBlocks(d, a, b);
  } else {
    const hn::Repartition<hwy::UnsignedFromSize<kUnit>, D> units;
    even = hn::BitCast(d, hn::InterleaveEven(units, hn::BitCast(units, a), hn::BitCast(units, b)));
    odd = hn::BitCast(d, hn::InterleaveOdd(units, hn::BitCast(units, a), hn::BitCast(units, b)));
  }
}

// Copies `bytes` with no call, for runs of any length.
HWY_INLINE void copy_run(const std::byte* from, std::byte* to, int64_t bytes) {
  const Full<uint8_t> d;
  if (bytes < kVectorBytes) return store_part(d, load_part(d, from, bytes), to, bytes);
  const int64_t last = bytes - kVectorBytes;
  for (int64_t done = 0; done < last; done += kVectorBytes) {
    store_vector(d, load_vector(d, from + done), to + done);
  }
  store_vector(d, load_vector(d, from + last), to + last);
}

// As copy_run, but whole cache lines bypass the cache. Call hwy::FlushStream before the task ends.
HWY_INLINE void stream_run(const std::byte* from, std::byte* to, int64_t bytes) {
  const Full<uint8_t> d;
  const int64_t head = HWY_MIN(bytes, static_cast<int64_t>(-reinterpret_cast<uintptr_t>(to) & 63));
  const int64_t end = head + ((bytes - head) & ~int64_t{63});
  if (head != 0) copy_run(from, to, head);
  for (int64_t done = head; done < end; done += kVectorBytes) {
    hn::Stream(load_vector(d, from + done), d, reinterpret_cast<uint8_t*>(to + done));
  }
  if (end != bytes) copy_run(from + end, to + end, bytes - end);
}

template <class D>
HWY_INLINE hn::Vec<D> plus_one_if(D d, hn::Mask<D> mask, hn::Vec<D> counts) {
  if constexpr (kHasMasks) return hn::MaskedAddOr(counts, mask, counts, hn::Set(d, 1));
  return hn::Sub(counts, hn::VecFromMask(d, mask));
}

}  // namespace strida::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
