// Takes, sets and additions of single elements, straight from the index. They have no set-up.
#include "cpu/mesh/kernels/mesh.hpp"
#include "cpu/mesh/tuning.hpp"
#include "cpu/runtime/kernels/by_type.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/mesh/kernels/lookups.cpp"
#include "cpu/runtime/kernels/targets.hpp"
// After targets.hpp:
#include "cpu/mesh/kernels/steps-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace strida::cpu::HWY_NAMESPACE {
namespace {

// One item's part of a Lookups, by value, so that the stores cannot alias it. With kSize, the
// entries and the elements of both tensors are adjacent, which saves half of the instructions.
template <class Index, int64_t kSize = 0>
struct Item {
  static bool suits(const MeshAxis& axis) {
    return axis.x_stride == kSize && axis.other_stride == kSize &&
           axis.index.stride == sizeof(Index);
  }

  HWY_INLINE explicit Item(const Lookups& lookups)
      : extent(lookups.problem.axes[0].extent),
        wrap(std::is_signed_v<Index> && !lookups.problem.skip ? extent : 0),
        x(lookups.x),
        other(lookups.other),
        entries(lookups.entries),
        stride(strides_of(lookups.problem.axes[0], lookups.problem.axes[0].index.stride)),
        to_next(strides_of(lookups.problem.batch, lookups.problem.axes[0].index.batch_stride)) {}

  // Each entry is read once and checked again, so one that changes during the call can do no harm.
  HWY_INLINE uint64_t read(int64_t entry) const {
    const std::byte* at = entries + entry * (kSize != 0 ? int64_t{sizeof(Index)} : stride[2]);
    return static_cast<uint64_t>(*reinterpret_cast<const volatile Index*>(at));
  }
  HWY_INLINE uint64_t wrapped(uint64_t given) const { return given + (wrap & -(given >> 63)); }
  HWY_INLINE std::byte* in_x(uint64_t position) const {
    return x + static_cast<int64_t>(position) * (kSize != 0 ? kSize : stride[0]);
  }
  HWY_INLINE std::byte* in_other(int64_t entry) const {
    return other + entry * (kSize != 0 ? kSize : stride[1]);
  }

  HWY_INLINE void advance() {
    x += to_next[0];
    other += to_next[1];
    entries += to_next[2];
  }

  static Offsets<3> strides_of(const MeshAxis& axis, int64_t of_index) {
    return {axis.x_stride, axis.other_stride, of_index};
  }

  uint64_t extent;
  uint64_t wrap;
  std::byte* x;
  std::byte* other;
  const std::byte* entries;
  Offsets<3> stride;
  Offsets<3> to_next;
};

// An item's elements are widened into slots, added to there, and rounded once. Duplicates share a
// slot: that of their position on a short axis, and else that of the first of them.
template <DType kType>
struct NarrowSums {
  static constexpr int64_t kMost = tuning::mesh::kMostDirectNarrowEntries;
  static constexpr uint64_t kSlots = 1024;  // 4 KiB of stack

  template <class Index>
  static void run(const Lookups& lookups) {
    using Dense = Item<Index, size_of(kType)>;
    const MeshAxis& axis = lookups.problem.axes[0];
    const bool is_short = Dense::suits(axis) && static_cast<uint64_t>(axis.extent) <= kSlots;
    is_short ? add_all<Dense, true>(lookups) : add_all<Item<Index>, false>(lookups);
  }

  template <class Cursor, bool kSlotIsPosition>
  static HWY_NOINLINE void add_all(const Lookups& lookups) {
    Cursor item(lookups);
    const int64_t length = lookups.length;
    uint64_t positions[kMost];
    uint64_t firsts[kMost];
    float sums[kSlots];
    const auto for_each_entry = [&](auto visit) HWY_ATTR {
      for (int64_t entry = 0; entry < length; ++entry) {
        const uint64_t position = positions[entry];
        if (HWY_UNLIKELY(position >= item.extent)) continue;
        float* const sum = sums + (kSlotIsPosition ? position : firsts[entry]);
        visit(entry, item.in_x(position), reinterpret_cast<std::byte*>(sum));
      }
    };
    for (int64_t items = lookups.items; items > 0; --items, item.advance()) {
      prefetch(item.x, kStreamLead);
      for (int64_t entry = 0; entry < length; ++entry) {
        uint64_t position = item.read(entry);
        if (HWY_UNLIKELY(position >= item.extent)) position = item.wrapped(position);
        positions[entry] = position;
        if (HWY_UNLIKELY(position >= item.extent)) continue;
        uint64_t slot = position;
        if constexpr (!kSlotIsPosition) {
          slot = entry;
          for (int64_t earlier = entry; earlier-- > 0;)
            slot = positions[earlier] == position ? earlier : slot;
          firsts[entry] = slot;
        }
        WidenStep<kType, false>::template apply<1>(reinterpret_cast<std::byte*>(sums + slot),
                                                   item.in_x(position));
      }
      for_each_entry([&](int64_t entry, std::byte* /*element*/, std::byte* sum) HWY_ATTR {
        WidenStep<kType, true>::template apply<1>(sum, item.in_other(entry));
      });
      for_each_entry([&](int64_t /*entry*/, std::byte* element, std::byte* sum)
                         HWY_ATTR { RoundStep<kType>::template apply<1>(element, sum); });
    }
  }
};

template <class Loop>
LookupKernel for_index(DType index_type) {
  if (index_type == DType::kInt64) return &Loop::template run<int64_t>;
  if (index_type == DType::kInt32) return &Loop::template run<int32_t>;
  return index_type == DType::kUInt8 ? &Loop::template run<uint8_t> : nullptr;
}

// Only their conversions gain from a later instruction set.
constexpr auto kNarrowSums = by_type([]<DType kType>() -> LookupKernel (*)(DType) {
  if constexpr (is_float(kType) && !kAddsInOwnType<kType>) return &for_index<NarrowSums<kType>>;
  return nullptr;
});

// The others have no vector code, and are compiled for the baseline alone.
#if HWY_ONCE

template <class Step>
struct EachEntry {
  template <class Index>
  static void run(const Lookups& lookups) {
    using Dense = Item<Index, Step::kToSize>;
    const bool is_dense = lookups.length > 1 && Dense::suits(lookups.problem.axes[0]);
    is_dense ? apply_all<Dense>(lookups) : apply_all<Item<Index>>(lookups);
  }

  template <class Cursor>
  static HWY_NOINLINE void apply_all(const Lookups& lookups) {
    Cursor item(lookups);
    const std::byte* const fill = lookups.problem.element.bytes;
    const auto apply = [&](int64_t entry) HWY_ATTR {
      uint64_t position = item.read(entry);
      if (HWY_UNLIKELY(position >= item.extent) &&
          (position = item.wrapped(position)) >= item.extent) {
        if constexpr (!Step::kWritesX) Step::template apply<1>(item.in_other(entry), fill);
      } else if constexpr (Step::kWritesX) {
        Step::template apply<1>(item.in_x(position), item.in_other(entry));
      } else {
        Step::template apply<1>(item.in_other(entry), item.in_x(position));
      }
    };
    const int64_t length = lookups.length;
    int64_t items = lookups.items;
    for (; length == 1 && items > 0; --items, item.advance()) {
      prefetch(item.x, kStreamLead);
      apply(0);
    }
    for (; items > 0; --items, item.advance()) {
      prefetch(item.x, kStreamLead);
      prefetch(item.entries, kStreamLead);
      prefetch(item.other, kStreamLead);
      int64_t entry = 0;
      for (; entry + 2 <= length; entry += 2) {
        apply(entry);
        apply(entry + 1);
      }
      if (entry < length) apply(entry);
    }
  }
};

template <DType kType>
LookupKernel for_op(MeshOp op, DType index_type) {
  if (op == MeshOp::kTake) return for_index<EachEntry<CopyStep<size_of(kType), false>>>(index_type);
  if (op == MeshOp::kSet) return for_index<EachEntry<CopyStep<size_of(kType), true>>>(index_type);
  if constexpr (kAddsInOwnType<kType>) return for_index<EachEntry<AddStepOf<kType>>>(index_type);
  return nullptr;
}

constexpr auto kFinders = by_type([]<DType kType>() { return &for_op<kType>; });

#endif

}  // namespace
}  // namespace strida::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace strida::cpu {

LookupKernel lookup_kernel(MeshOp op, DType type, DType index_type) {
  const auto narrow_sums = op == MeshOp::kAdd ? STRIDA_FOR_ISA(kNarrowSums)[type] : nullptr;
  return narrow_sums != nullptr ? narrow_sums(index_type)
                                : HWY_NAMESPACE::kFinders[type](op, index_type);
}

}  // namespace strida::cpu
#endif
