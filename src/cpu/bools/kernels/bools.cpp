// Searching, counting, compressing and expanding by bools.
#include "cpu/bools/kernels/bools.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "cpu/bools/tuning.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/bools/kernels/bools.cpp"
#include "cpu/runtime/kernels/targets.hpp"
// After targets.hpp:
#include "cpu/runtime/kernels/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace strida::cpu::HWY_NAMESPACE {
namespace {

constexpr int64_t kBlock = 64;

// One bit for each of up to kBlock bools.
HWY_INLINE uint64_t true_bits(const std::byte* bools, int64_t count) {
  const Full<uint8_t> d;
  uint64_t bits = 0;
#pragma GCC unroll 4
  for (int64_t at = 0; at < kBlock; at += kVectorBytes) {
    const auto bytes = count == kBlock ? load_vector(d, bools + at)
                       : at < count    ? load_part(d, bools + at, HWY_MIN(count - at, kVectorBytes))
                                       : hn::Zero(d);
    bits |= hn::BitsFromMask(d, hn::Ne(bytes, hn::Zero(d))) << at;
  }
  return bits;
}

// Calls visit(bits, first place) for each block, until it returns false.
template <class Visit>
HWY_INLINE void for_blocks(const std::byte* bools, int64_t length, Visit visit) {
  int64_t first = 0;
  for (; first + kBlock <= length; first += kBlock) {
    if (!visit(true_bits(bools + first, kBlock), first)) return;
  }
  if (first < length) visit(true_bits(bools + first, length - first), first);
}

int64_t find(const std::byte* bools, int64_t length, bool value) {
  int64_t found = length;
  const uint64_t none = value ? 0 : UINT64_MAX;
  for_blocks(bools, length, [&](uint64_t bits, int64_t first) HWY_ATTR {
    if (HWY_LIKELY(bits == none)) return true;
    found = HWY_MIN(length, first + std::countr_zero(bits ^ none));
    return false;
  });
  return found;
}

int64_t count_true(const std::byte* bools, int64_t length) {
  int64_t count = 0;
  for_blocks(bools, length, [&](uint64_t bits, int64_t /*first*/) HWY_ATTR {
    count += static_cast<int64_t>(hwy::PopCount(bits));
    return true;
  });
  return count;
}

template <class T>
HWY_FLATTEN void compress(const Compression& given) {
  using D = Full<T>;
  const Compression job = given;
  const auto* const from = reinterpret_cast<const T*>(job.from);
  auto* to = reinterpret_cast<T*>(job.to);
  const T* const end = to + job.room;
  for_blocks(job.mask, job.length, [&](uint64_t bits, int64_t first) HWY_ATTR {
    const bool is_sparse = static_cast<int64_t>(hwy::PopCount(bits)) <= kBlock / kLanes<D>;
    if (is_sparse || end - to < kBlock || job.length - first < kBlock) {
      for (; bits != 0 && to < end; bits &= bits - 1) {
        const int64_t place = first + std::countr_zero(bits);
        *to++ = from != nullptr ? from[place] : static_cast<T>(job.first_place + place);
      }
      return true;
    }
#pragma GCC unroll 4
    for (int64_t lane = 0; lane < kBlock; lane += kLanes<D>) {
      prefetch(from, (first + lane) * sizeof(T) + kStreamLead);
      const uint64_t own = bits >> lane;
      const auto keep = hn::LoadMaskBits(D(), reinterpret_cast<const uint8_t*>(&own));
      const auto elements = from != nullptr ? hn::LoadU(D(), from + first + lane)
                                            : hn::Iota(D(), job.first_place + first + lane);
      hn::StoreU(hn::Compress(elements, keep), D(), to);
      to += hn::CountTrue(D(), keep);
    }
    return true;
  });
  // Room remains only if another thread has changed the mask since it was counted.
  std::fill(to, to + (end - to), T{0});
}

template <class T>
void expand(const Expansion& given) {
  const Expansion job = given;
  T repeated[kBlock];
  const auto* from = reinterpret_cast<const T*>(job.from);
  if (job.repeats) std::fill_n(repeated, kBlock, *from);
  int64_t left = job.count;
  for_blocks(job.mask, job.length, [&](uint64_t bits, int64_t first) HWY_ATTR {
    const auto count = static_cast<int64_t>(hwy::PopCount(bits));
    // Too few remain only if another thread has changed the mask since it was counted.
    if ((left -= count) < 0) return false;
    T* const to = reinterpret_cast<T*>(job.to) + first;
    const T* next = job.repeats ? repeated : std::exchange(from, from + count);
    const auto runs = static_cast<int64_t>(hwy::PopCount(bits & ~(bits << 1)));
    if (count <= runs * tuning::bools::kLeastExpandedRun) {
      for (; bits != 0; bits &= bits - 1) to[std::countr_zero(bits)] = *next++;
      return true;
    }
    // Adding its lowest bit carries through a run.
    for (; bits != 0; bits &= bits + (bits & -bits)) {
      const int start = std::countr_zero(bits);
      const int length = std::countr_one(bits >> start);
      copy_run(reinterpret_cast<const std::byte*>(next), reinterpret_cast<std::byte*>(to + start),
               length * sizeof(T));
      next += length;
    }
    return true;
  });
}

constexpr BoolKernels kKernels{
    &find,
    &count_true,
    {&compress<uint8_t>, &compress<uint16_t>, &compress<uint32_t>, &compress<uint64_t>},
    {&expand<uint8_t>, &expand<uint16_t>, &expand<uint32_t>, &expand<uint64_t>}};

}  // namespace
}  // namespace strida::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace strida::cpu {

const BoolKernels& bool_kernels() { return STRIDA_FOR_ISA(kKernels); }

}  // namespace strida::cpu
#endif
