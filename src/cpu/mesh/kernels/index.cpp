#include "cpu/mesh/kernels/index.hpp"

#include <atomic>

#include "cpu/mesh/tuning.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/mesh/kernels/index.cpp"
#include "cpu/runtime/kernels/targets.hpp"
// After targets.hpp:
#include "cpu/runtime/kernels/numbers-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace strida::cpu::HWY_NAMESPACE {
namespace {

// Vectors of two 64-bit lanes do no better than the caller's own loop.
constexpr bool kHasWideVectors = kVectorBytes > 16;

// One block of entries ahead, so that they arrive while the last block's elements move.
constexpr int64_t kLeadEntries = tuning::mesh::kListBlock;

template <class T>
int64_t pass_good(const std::byte* data, int64_t count, int64_t extent) {
  const Full<T> d;
  constexpr int64_t kStep = 4 * kLanes<Full<T>>;
  if (sizeof(T) == 8 && !kHasWideVectors) return 0;
  // The complement takes [-extent, 0) to [0, extent).
  const auto last = hn::Set(d, static_cast<T>(HWY_MIN(extent - 1, hwy::LimitsMax<T>())));
  int64_t done = 0;
  for (; done + kStep <= count; done += kStep) {
    auto is_bad = hn::MaskFalse(d);
#pragma GCC unroll 4
    for (int64_t turn = 0; turn < kStep; turn += kLanes<Full<T>>) {
      prefetch(data, (done + turn) * sizeof(T) + kStreamLead);
      const auto entry = load_vector(d, data + (done + turn) * sizeof(T));
      is_bad = hn::Or(is_bad, hn::Gt(hn::Xor(entry, hn::BroadcastSignBit(entry)), last));
    }
    if (!hn::AllFalse(d, is_bad)) break;
  }
  return done;
}

template <class D>
HWY_INLINE hn::Mask<D> are_owned(D d, hn::Vec<D> positions, const Owner& owner) {
  const hn::Repartition<uint32_t, D> halves;
  const auto times_low_half = [&](hn::Vec<D> words, uint32_t factor) HWY_ATTR {
    return hn::MulEven(hn::BitCast(halves, words), hn::Set(halves, factor));
  };
  const auto hash = times_low_half(hn::ShiftRightSame(positions, owner.shift), Owner::kGoldenRatio);
  return hn::Eq(hn::ShiftRight<32>(times_low_half(hash, owner.count)), hn::Set(d, owner.self));
}

template <class T>
int64_t resolve(const Entries& given, Places& appended) {
  if constexpr (!kHasWideVectors) return 0;
  const Full<uint64_t> d;
  const hn::RebindToSigned<Full<uint64_t>> di;
  constexpr int64_t kStep = kLanes<Full<uint64_t>>;
  const Entries entries = given;
  Places places = appended;
  const auto all = [&](auto number) HWY_ATTR { return hn::Set(d, static_cast<uint64_t>(number)); };
  auto other = hn::MulAdd(hn::Iota(d, 0), all(entries.other_stride), all(entries.other));
  const auto other_step = all(kStep * static_cast<uint64_t>(entries.other_stride));
  int64_t done = 0;
  const auto read = [&]() HWY_ATTR {
    prefetch(entries.data, (done + kLeadEntries) * sizeof(T));
    const auto entry =
        load_vector(hn::Rebind<T, Full<uint64_t>>(), entries.data + done * sizeof(T));
    std::atomic_signal_fence(std::memory_order_seq_cst);  // no second read after the check
    return extend(di, entry);
  };
  // The usual entries, which need neither wrapping nor dropping.
  for (; entries.owner.count == 1 && done + kStep <= entries.count; done += kStep) {
    const auto position = hn::BitCast(d, read());
    if (!hn::AllTrue(d, hn::Lt(position, all(entries.extent)))) break;
    const auto x = hn::MulAdd(position, all(entries.x_stride), all(entries.x));
    store_vector(d, x, places.x + places.count + done);
    store_vector(d, other, places.other + places.count + done);
    other = hn::Add(other, other_step);
  }
  places.count += done;
  for (; done + kStep <= entries.count; done += kStep) {
    const auto entry = read();
    const auto wrap = hn::And(hn::BitCast(d, hn::BroadcastSignBit(entry)), all(entries.wrap));
    const auto position = hn::Add(hn::BitCast(d, entry), wrap);
    const auto inside = hn::Lt(position, all(entries.extent));
    const auto kept =
        entries.owner.count == 1 ? inside : hn::And(inside, are_owned(d, position, entries.owner));
    const auto x = hn::MulAdd(position, all(entries.x_stride), all(entries.x));
    store_vector(d, hn::Compress(x, kept), places.x + places.count);
    store_vector(d, hn::Compress(other, kept), places.other + places.count);
    places.count += static_cast<int64_t>(hn::CountTrue(d, kept));
    if (places.padding != nullptr) {
      store_vector(d, hn::CompressNot(other, inside), places.padding + places.padding_count);
      places.padding_count += kStep - static_cast<int64_t>(hn::CountTrue(d, inside));
    }
    other = hn::Add(other, other_step);
  }
  appended = places;
  return done;
}

constexpr IndexKernels kInt32Kernels{&pass_good<int32_t>, &resolve<int32_t>};
constexpr IndexKernels kInt64Kernels{&pass_good<int64_t>, &resolve<int64_t>};

}  // namespace
}  // namespace strida::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace strida::cpu {

const IndexKernels& index_kernels(bool is_int64) {
  return is_int64 ? STRIDA_FOR_ISA(kInt64Kernels) : STRIDA_FOR_ISA(kInt32Kernels);
}

}  // namespace strida::cpu
#endif
