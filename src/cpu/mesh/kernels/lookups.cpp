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

// Each lane takes an item. Every entry adds up all the values for its position, in their order, and
// rounds once. So duplicates store the same number.
template <DType kType>
struct NarrowSums {
  using D = Full<float>;
  using Element = Stored<kType>;
  static constexpr int64_t kMost = tuning::mesh::kMostDirectNarrowEntries;
  static constexpr int64_t kItems = 32;  // whose stores have landed when a vector loads them

  // By entry, then by item. A position is -1 for padding.
  struct Batch {
    int32_t positions[kMost][kItems];
    Element elements[kMost][kItems];
    Element values[kMost][kItems];
  };

  template <class Index>
  static void run(const Lookups& lookups) {
    using Dense = Item<Index, size_of(kType)>;
    Dense::suits(lookups.problem.axes[0]) ? add_all<Dense>(lookups) : add_all<Item<Index>>(lookups);
  }

  template <class Cursor>
  static HWY_NOINLINE void add_all(const Lookups& lookups) {
    Cursor reader(lookups);
    Cursor writer(lookups);
    const int64_t length = lookups.length;
    Batch batch{};
    for (int64_t left = lookups.items; left > 0; left -= kItems) {
      const int64_t items = HWY_MIN(left, kItems);
      for (int64_t item = 0; item < items; ++item, reader.advance()) {
        prefetch(reader.x, kStreamLead);
        for (int64_t entry = 0; entry < length; ++entry) {
          uint64_t position = reader.read(entry);
          if (HWY_UNLIKELY(position >= reader.extent) &&
              (position = reader.wrapped(position)) >= reader.extent) {
            batch.positions[entry][item] = -1;
            continue;
          }
          batch.positions[entry][item] = static_cast<int32_t>(position);
          batch.elements[entry][item] = load<Element>(reader.in_x(position));
          batch.values[entry][item] = load<Element>(reader.in_other(entry));
        }
      }
      for (int64_t first = 0; first < items; first += kLanes<D>) add(batch, first, length);
      for (int64_t item = 0; item < items; ++item, writer.advance()) {
        for (int64_t entry = 0; entry < length; ++entry) {
          const int32_t position = batch.positions[entry][item];
          if (HWY_LIKELY(position >= 0)) store(writer.in_x(position), batch.elements[entry][item]);
        }
      }
    }
  }

  // Replaces the elements of a vector of items by their sums.
  static HWY_NOINLINE void add(Batch& batch, int64_t first, int64_t length) {
    const StoredTag<kType, D> stored;
    const auto positions_of = [&](int64_t entry) HWY_ATTR {
      return load_vector(Full<int32_t>(), batch.positions[entry] + first);
    };
    hn::Vec<D> sums[kMost];
    for (int64_t entry = 0; entry < length; ++entry)
      sums[entry] = widen<kType>(D(), load_vector(stored, batch.elements[entry] + first));
    for (int64_t given = 0; given < length; ++given) {
      const auto values = widen<kType>(D(), load_vector(stored, batch.values[given] + first));
      const auto positions = positions_of(given);
      for (int64_t entry = 0; entry < length; ++entry) {
        const auto meet = hn::RebindMask(D(), hn::Eq(positions, positions_of(entry)));
        sums[entry] = hn::MaskedAddOr(sums[entry], meet, sums[entry], values);
      }
    }
    for (int64_t entry = 0; entry < length; ++entry)
      store_vector(stored, narrow<kType>(D(), sums[entry]), batch.elements[entry] + first);
  }
};

template <class Loop>
LookupKernel for_index(DType index_type) {
  if (index_type == DType::kInt64) return &Loop::template run<int64_t>;
  if (index_type == DType::kInt32) return &Loop::template run<int32_t>;
  return index_type == DType::kUInt8 ? &Loop::template run<uint8_t> : nullptr;
}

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
