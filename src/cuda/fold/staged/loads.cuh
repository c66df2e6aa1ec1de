// Loads a thread's share of an input into its cells. Only this file knows the inputs' types and
// layouts, and decides what is absent.
#pragma once

#include "cuda/fold/staged/share.cuh"

namespace strida::cuda::staged {

// As a Packed, which cannot be smaller than a word.
struct TwoBytes {
  STRIDA_DEVICE uint8_t operator[](int i) const { return static_cast<uint8_t>(pair >> 8 * i); }

  uint16_t pair;
};

// Contiguous items at any address, as the aligned packs that hold the first and the last of them.
template <class Raw, int kItems>
struct Straddling {
  using Loaded = Packed<Raw, kItems>;
  static constexpr int kWords = sizeof(Loaded) / 4;

  STRIDA_DEVICE static Straddling at(const std::byte* first) {
    const auto address = reinterpret_cast<uintptr_t>(first);
    const auto pack_with = [](uintptr_t byte) {
      // NOLINTNEXTLINE(performance-no-int-to-ptr): one instruction rounds the address.
      return load_input<Loaded>(reinterpret_cast<const void*>(byte & -sizeof(Loaded)));
    };
    return {{{pack_with(address), pack_with(address + sizeof(Loaded) - 1)}},
            static_cast<uint32_t>(address)};
  }

  STRIDA_DEVICE Loaded items() const {
    auto words = bit_cast<Pack<uint32_t, 2 * kWords>>(packs);
    STRIDA_UNROLL
    for (int distance = kWords / 2; distance > 0; distance /= 2) {
      STRIDA_UNROLL
      for (int i = 0; i + distance < 2 * kWords; ++i)
        words[i] = (shift & 4 * distance) != 0 ? words[i + distance] : words[i];
    }
    return bit_cast<Loaded>(make_pack<kWords>([&](int i) {
      return sizeof(Raw) < 4 ? word_across(words[i], words[i + 1], shift % 4) : words[i];
    }));
  }

  Pack<Loaded, 2> packs;
  uint32_t shift;  // its low bits count the bytes before the first item
};

template <class Real>
class Loader {
  using Flags = typename Share<Real>::Flags;
  static constexpr int kItems = Share<Real>::kItems;
  static constexpr int kFew = tuning::kStagedSplitPacksInFlight;
  static_assert(kFew <= 1 << kLogLeastTurns, "only the turns that exist have addresses");

 public:
  // The whole warp calls this, and then load().
  STRIDA_DEVICE Loader(const Share<Real>& share, const Input& input)
      : share_(share), input_(input), start_(input.data) {
    bool is_surrounded = true;
    bool starts_packs = input.is_linear;
    if (share.slots != 0) {
      start_ += input.results(share.result)[0];
      if (input.is_linear) {
        start_ += input.place_of(element_of(0)).offset;
        is_surrounded =
            input.surrounds(start_) && input.surrounds(start_ + (share.slots - 1) * step());
        starts_packs = ((reinterpret_cast<uintptr_t>(start_) | step()) &
                        (kItems * size_of(input.type) - 1)) == 0;
      } else {
        find_packs();
      }
    }
    is_wide_ = ballot(!is_surrounded) == 0 && input.has_packs;
    is_aligned_ = ballot(!starts_packs) == 0 && is_wide_;
  }

  // Returns the flags of the NaNs, or of a mask's zeros.
  STRIDA_DEVICE Flags load() const {
    if (share_.slots == 0) return 0;
    Flags flags = load_any_type();
    STRIDA_NO_UNROLL
    for (uint32_t turns = broken_turns_; turns != 0; turns &= turns - 1)
      load_one_by_one(lowest_set_bit(turns), flags);
    return flags;
  }

 private:
  STRIDA_DEVICE int64_t step() const { return input_.element_stride << share_.tiling.log_step; }
  STRIDA_DEVICE int64_t element_of(int slot) const {
    return share_.first_element + share_.index_of(slot, 0);
  }
  // Of turn first + i. The last slot stands in for those that do not exist.
  STRIDA_DEVICE uint32_t slot_of(int first, int i = 0) const {
    return std::min<uint32_t>(share_.slot_of(first) + share_.slot_of(i), share_.slots - 1);
  }

  STRIDA_DEVICE const std::byte** address_in(int turn) const {
    return reinterpret_cast<const std::byte**>(share_.address_of(turn, input_.area));
  }

  // For a mask or a second input whose axes do not merge into a line where those of x do. Each
  // pack's address waits in its cells. A pack is "broken" if it crosses the end of a run, or if
  // wide loads would leave the tensor. Another one stands in for it.
  STRIDA_DEVICE void find_packs() {
    STRIDA_NO_UNROLL
    for (int turn = 0; turn < share_.turns(); ++turn) {
      const Input::Place place = input_.place_of(element_of(slot_of(turn)));
      const std::byte* pack = start_ + place.offset;
      if ((share_.tiling.is_along && place.rest < kItems) ||
          (input_.has_packs && !input_.surrounds(pack))) {
        broken_turns_ |= 1U << turn;
        if (input_.has_packs) pack = input_.data + input_.first_pack;
      }
      *address_in(turn) = pack;
    }
  }

  STRIDA_DEVICE auto addresses_from(int first) const {
    if (input_.is_linear)
      return make_pack<kFew>([&](int i) { return start_ + slot_of(first, i) * step(); });
    return make_pack<kFew>([&](int i) { return *address_in(first + i); });
  }

  STRIDA_DEVICE Flags load_any_type() const {
    const DType type = input_.type;
    if (input_.is_mask) {
      return load_packs<uint8_t, true>([](int, auto bytes) {
        return flags_where<kItems>([&](int i) { return bytes[i] == 0; });
      });
    }
    if (type == DType::kFloat32) return load_numbers<true>(Float32{});
    if constexpr (sizeof(Real) == 4) {
      if (type == DType::kFloat16) return load_numbers<true>(Float16{});
      if (type == DType::kBFloat16) return load_numbers<true>(BFloat16{});
      return load_numbers<false>(Float8{type});
    } else {
      if (type == DType::kFloat64) return load_numbers<true>(Float64{});
      if (size_of(type) == 1) return load_numbers<false>(Numbers<uint8_t>{type});
      if (size_of(type) == 2) return load_numbers<false>(Numbers<uint16_t>{type});
      if (size_of(type) == 4) return load_numbers<false>(Numbers<uint32_t>{type});
      return load_numbers<false>(Numbers<uint64_t>{type});
    }
  }

  template <bool kIsUsual, class Elements>
  STRIDA_DEVICE Flags load_numbers(Elements elements) const {
    using Raw = typename Elements::Raw;
    return load_packs<Raw, kIsUsual>([&](int turn, auto items) -> uint32_t {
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

  // Calls take(turn, its items), and gathers the flags that it returns. Only the usual types have
  // wide loads. A broken pack gets any items.
  template <class Raw, bool kIsUsual, class Take>
  STRIDA_DEVICE Flags load_packs(Take take) const {
    using Loaded = std::conditional_t<sizeof(Raw) * kItems == 2, TwoBytes, Packed<Raw, kItems>>;
    if constexpr (kIsUsual) {
      if (is_aligned_) {
        return in_batches(take, [&](int first) {
          return make_pack<tuning::kStagedPacksInFlight>(
              [&](int i) { return load_input<Loaded>(start_ + slot_of(first, i) * step()); });
        });
      }
      // As a row's weight.
      if (input_.item_stride == 0) {
        return at_addresses(take, [&](const std::byte* address, int, int) {
          const auto item = load_input<Raw>(address);
          return make_pack<kItems>([&](int) { return item; });
        });
      }
    }
    // Two items take two loads either way.
    if constexpr (kIsUsual && kItems > 2) {
      if (is_wide_) {
        return at_addresses(
            [&](int turn, const auto& loaded) { return take(turn, loaded.items()); },
            [&](const std::byte* address, int, int) {
              return Straddling<Raw, kItems>::at(address);
            });
      }
    }
    return at_addresses(take, [&](const std::byte* element, int first, int i) {
      const bool is_full =
          share_.tiling.is_along && static_cast<int>(slot_of(first, i)) + 1 != share_.slots;
      const bool is_broken = (broken_turns_ >> first >> i & 1) != 0;
      const int items = is_broken ? 1 : (is_full ? kItems : share_.last_items);
      return make_pack<kItems>([&](int item) -> Raw {
        if (item > 0) element += input_.item_stride;
        return item == 0 || item < items ? load_input<Raw>(element) : 0;
      });
    });
  }

  // load_turn(its address, first, i) loads for turn first + i.
  template <class Take, class LoadTurn>
  STRIDA_DEVICE Flags at_addresses(Take take, LoadTurn load_turn) const {
    return in_batches(take, [&](int first) {
      const auto addresses = addresses_from(first);
      return make_pack<kFew>([&](int i) { return load_turn(addresses[i], first, i); });
    });
  }

  // load_from(first) loads for some turns, and waits for nothing.
  template <class Take, class LoadFrom>
  STRIDA_DEVICE Flags in_batches(Take take, LoadFrom load_from) const {
    constexpr int kAtOnce = decltype(load_from(0))::kSize;
    Flags flags = 0;
    STRIDA_NO_UNROLL
    for (int first = 0; first < share_.turns(); first += kAtOnce) {
      const auto loaded = load_from(first);
      uint32_t found = 0;
      STRIDA_UNROLL
      for (int i = 0; i < kAtOnce; ++i) found |= take(first + i, loaded[i]) << i * kItems;
      flags |= Flags{found} << first * kItems;
    }
    return flags;
  }

  // Mends the cells and the flags of a broken pack.
  STRIDA_DEVICE void load_one_by_one(int turn, Flags& flags) const {
    Input::Place place{};
    STRIDA_NO_UNROLL
    for (int item = 0; item < kItems; ++item) {
      if (place.rest == 0) place = input_.place_of(element_of(share_.slot_of(turn)) + item);
      const Flags own = Flags{1} << (turn * kItems + item);
      if ((share_.present & own) != 0) {
        const auto value = static_cast<Real>(load_double(start_ + place.offset, input_.type));
        store(share_.address_of(turn, input_.area) + item * sizeof(Real), value);
        flags = (input_.is_mask ? value == 0 : is_nan(value)) ? flags | own : flags & ~own;
      }
      place = {place.offset + input_.item_stride, place.rest - (share_.tiling.is_along ? 1 : 0)};
    }
  }

  const Share<Real>& share_;
  const Input& input_;
  const std::byte* start_;  // of the first slot, or unless the input is linear, of the result
  uint32_t broken_turns_ = 0;
  // These hold for the whole warp.
  bool is_wide_;
  bool is_aligned_;
};

}  // namespace strida::cuda::staged
