// Loads a thread's share of an input into its cells. Only this file knows the inputs' types and
// layouts, and decides what is absent.
#pragma once

#include "cuda/fold/staged/share.cuh"

namespace strida::cuda::staged {

// As a Packed, which cannot be smaller than a word.
struct TwoBytes {
  static constexpr int kSize = 2;

  template <class Make>
  STRIDA_DEVICE static TwoBytes of(Make make) {
    return {static_cast<uint16_t>(join_bytes(make(0), make(1)))};
  }
  STRIDA_DEVICE uint8_t operator[](int i) const { return static_cast<uint8_t>(pair >> 8 * i); }

  uint16_t pair;
};

template <class Real>
class Loader {
  using Flags = typename Share<Real>::Flags;
  static constexpr int kItems = Share<Real>::kItems;

 public:
  STRIDA_DEVICE Loader(const Share<Real>& share, const Input& input)
      : share_(share), input_(input) {}

  // The whole warp calls this. Returns the flags of the NaNs, or of a mask's zeros.
  STRIDA_DEVICE Flags load() const {
    const std::byte* start = input_.data;
    if (share_.slots != 0) {
      start += input_.results(share_.result)[0];
      if (!input_.is_linear) return load_one_by_one(start);
      start += input_.place_of(share_.first_element + share_.index_of(0, 0)).offset;
    }
    if (!input_.is_linear) return 0;
    const DType type = input_.type;
    if (input_.is_mask) {
      return load_packs<uint8_t, true>(start, [](int, auto bytes) {
        return flags_where<kItems>([&](int i) { return bytes[i] == 0; });
      });
    }
    if (type == DType::kFloat32) return load_numbers<true>(start, Float32{});
    if constexpr (sizeof(Real) == 4) {
      if (type == DType::kFloat16) return load_numbers<true>(start, Float16{});
      if (type == DType::kBFloat16) return load_numbers<true>(start, BFloat16{});
      return load_numbers<false>(start, Float8{type});
    } else {
      if (type == DType::kFloat64) return load_numbers<true>(start, Float64{});
      if (size_of(type) == 1) return load_numbers<false>(start, Numbers<uint8_t>{type});
      if (size_of(type) == 2) return load_numbers<false>(start, Numbers<uint16_t>{type});
      if (size_of(type) == 4) return load_numbers<false>(start, Numbers<uint32_t>{type});
      return load_numbers<false>(start, Numbers<uint64_t>{type});
    }
  }

 private:
  template <bool kIsUsual, class Elements>
  STRIDA_DEVICE Flags load_numbers(const std::byte* start, Elements elements) const {
    using Raw = typename Elements::Raw;
    return load_packs<Raw, kIsUsual>(start, [&](int turn, auto items) -> uint32_t {
      std::byte* cells = share_.address_of(turn, input_.area);
      if constexpr (std::is_same_v<Elements, Numbers<Raw>>) {
        if (input_.is_integer) {
          store(cells, elements.template values<uint64_t>(items));
          return 0;
        }
      }
      const auto values = elements.template values<Real>(items);
      store(cells, values);
      return flags_where<kItems>([&](int i) { return is_nan(values[i]); });
    });
  }

  // Calls take(turn, its items), and gathers the flags that it returns. The last slot stands in
  // for those that do not exist. Only the usual types have wide loads.
  template <class Raw, bool kIsUsual, class Take>
  STRIDA_DEVICE Flags load_packs(const std::byte* start, Take take) const {
    using Loaded = std::conditional_t<sizeof(Raw) * kItems == 2, TwoBytes, Packed<Raw, kItems>>;
    constexpr int kAtOnce =
        kIsUsual ? tuning::kStagedPacksInFlight : tuning::kStagedPacksOfRareTypes;
    const int64_t step = input_.element_stride << share_.tiling.log_step;
    const bool is_whole = input_.item_stride == sizeof(Raw) && share_.last_items == kItems &&
                          is_aligned(start, sizeof(Loaded)) && step % sizeof(Loaded) == 0;
    const bool is_wide = kIsUsual && ballot(share_.slots != 0 && !is_whole) == 0;
    if (share_.slots == 0) return 0;

    const uint32_t last = share_.slots - 1;
    const int usual_items = share_.tiling.is_along ? kItems : share_.last_items;
    Flags flags = 0;
    STRIDA_NO_UNROLL
    for (int first = 0; first < share_.turns(); first += kAtOnce) {
      const auto slot = [&](int i) {
        const uint32_t own = share_.slot_of(first) + share_.slot_of(i);
        return own < last ? own : last;
      };
      Pack<Loaded, kAtOnce> loaded;
      if (is_wide) {
        loaded =
            make_pack<kAtOnce>([&](int i) { return load_input<Loaded>(start + slot(i) * step); });
      } else {
        const auto apart = make_pack<kAtOnce>([&](int i) {
          const int items = slot(i) != last ? usual_items : share_.last_items;
          const std::byte* element = start + slot(i) * step;
          return make_pack<kItems>([&](int item) -> Raw {
            if (item > 0) element += input_.item_stride;
            return item == 0 || item < items ? load_input<Raw>(element) : 0;
          });
        });
        // Packing waits for a load, so it comes after them all.
        loaded = make_pack<kAtOnce>(
            [&](int i) { return Loaded::of([&](int item) { return apart[i][item]; }); });
      }
      uint32_t found = 0;
      STRIDA_UNROLL
      for (int i = 0; i < kAtOnce; ++i) found |= take(first + i, loaded[i]) << i * kItems;
      flags |= Flags{found} << first * kItems;
    }
    return flags;
  }

  // For a mask or a second input whose axes do not merge into a line where those of x do.
  STRIDA_DEVICE Flags load_one_by_one(const std::byte* start) const {
    const bool is_along = share_.tiling.is_along;
    Flags found = 0;
    STRIDA_NO_UNROLL
    for (int turn = 0; turn < share_.turns(); ++turn) {
      const int64_t first = share_.first_element + share_.index_of(share_.slot_of(turn), 0);
      Input::Place place{};
      STRIDA_NO_UNROLL
      for (int item = 0; item < kItems; ++item) {
        if (place.rest == 0) place = input_.place_of(first + item);
        // One load serves the whole pack if the input repeats there, as a row's weight does.
        const bool repeats =
            item == 0 && input_.item_stride == 0 && (!is_along || place.rest >= kItems);
        const Flags served = Flags{repeats ? (1U << kItems) - 1 : 1U << item} << turn * kItems;
        if ((share_.present & served) != 0) {
          const auto value = static_cast<Real>(load_double(start + place.offset, input_.type));
          std::byte* cells = share_.address_of(turn, input_.area);
          // Only doubles hold a y, whose NaNs matter.
          if (sizeof(Real) == 8 && !input_.is_mask ? is_nan(value) : value == 0) found |= served;
          if (repeats) store(cells, make_pack<kItems>([&](int) { return value; }));
          if (!repeats) store(cells + item * sizeof(Real), value);
        }
        if (repeats) break;
        place = {place.offset + input_.item_stride, place.rest - (is_along ? 1 : 0)};
      }
    }
    return found;
  }

  const Share<Real>& share_;
  const Input& input_;
};

}  // namespace strida::cuda::staged
