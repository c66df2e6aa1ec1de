#include "cpu/quantile/kernels/quantile.hpp"

#include "cpu/runtime/kernels/by_type.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/quantile/kernels/quantile.cpp"
#include "cpu/runtime/kernels/targets.hpp"
// After targets.hpp:
#include "cpu/runtime/kernels/formulas-inl.hpp"
#include "cpu/runtime/kernels/numbers-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace strida::cpu::HWY_NAMESPACE {
namespace {

#include "core/quantile-inl.hpp"

// QuantileKey for vectors.
template <class Bits, class KeyType, bool kIsFloat>
class Keys {
 public:
  using Key = KeyType;
  using Count = std::make_signed_t<Key>;
  using D = Full<Key>;
  using V = hn::Vec<D>;
  using Signed = hn::RebindToSigned<D>;
  using Elements = hn::Rebind<Bits, D>;
  static constexpr int64_t kSize = sizeof(Bits);

  HWY_INLINE explicit Keys(const QuantileKey& key, bool skipna = false)
      : zero_(all(key.zero)),
        last_zero_(all(key.zero + key.room)),
        spoiled_(all(skipna ? 0 : hwy::SignMask<Key>())),
        highest_(all(key.type == DType::kBool ? 1 : hwy::LimitsMax<Bits>())) {}

  static HWY_INLINE V all(uint64_t value) { return hn::Set(D(), static_cast<Key>(value)); }

  // Loads the first `lanes` elements; the others are absent. Updates the counts of KeyPanels.
  // `tags` are twice the positions.
  HWY_INLINE V encode(const std::byte* x, const std::byte* where, int64_t lanes, V tags,
                      V& counts) const {
    const auto load_lanes = [=](auto d, const std::byte* from) HWY_ATTR {
      return HWY_LIKELY(lanes == kLanes<D>) ? load_vector(d, from) : load_part(d, from, lanes);
    };
    V counted = counts;
    const V keys = encode_present(load_lanes(Elements(), x), tags, counted);
    if (where == nullptr && HWY_LIKELY(lanes == kLanes<D>)) {
      counts = counted;
      return keys;
    }
    const auto allowed =
        where == nullptr
            ? hn::FirstN(D(), lanes)
            : hn::Ne(extend(D(), load_lanes(hn::Rebind<uint8_t, D>(), where)), hn::Zero(D()));
    counts = hn::IfThenElse(allowed, counted, counts);
    return hn::IfThenElse(allowed, keys, all(UINT64_MAX));
  }

  // A whole vector with no mask, for keys without positions. It counts the NaNs.
  HWY_INLINE V encode_plain(const std::byte* x, V& nans) const {
    const auto elements = load_vector(Elements(), x);
    if constexpr (kIsFloat) {
      const auto bits = extend(Signed(), hn::BitCast(hn::RebindToSigned<Elements>(), elements));
      const auto magnitude = hn::And(bits, hn::Set(Signed(), hwy::SignMask<Bits>() - 1));
      const auto is_nan = hn::RebindMask(D(), hn::Gt(magnitude, hn::BitCast(Signed(), zero_)));
      const auto steps = hn::Xor(magnitude, hn::BroadcastSignBit(bits));
      nans = plus_one_if(D(), is_nan, nans);
      return hn::Or(hn::Add(last_zero_, hn::BitCast(D(), steps)), hn::VecFromMask(D(), is_nan));
    } else {
      V ignored = nans;
      return encode_present(elements, zero_, ignored);
    }
  }

  // The key of all ones gives `missing` if it is no element's.
  HWY_INLINE void decode(V keys, V missing, std::byte* to) const {
    V bits = hn::Xor(keys, zero_);
    if constexpr (kIsFloat) {
      const V zeros = hn::ShiftLeft<8 * kSize - 1>(hn::And(hn::Sub(last_zero_, keys), all(1)));
      bits = hn::IfThenElse(hn::Gt(keys, last_zero_), hn::Sub(keys, last_zero_), zeros);
      bits = hn::IfThenElse(hn::Lt(keys, zero_),
                            hn::Or(hn::Sub(zero_, keys), all(hwy::SignMask<Bits>())), bits);
    }
    bits = hn::IfThenElse(hn::Eq(keys, all(UINT64_MAX)), missing, bits);
    if constexpr (sizeof(Key) == kSize) {
      store_vector(Elements(), bits, to);
    } else {
      store_vector(Elements(), hn::TruncateTo(Elements(), bits), to);
    }
  }

 private:
  HWY_INLINE V encode_present(hn::Vec<Elements> elements, V tags, V& counts) const {
    const V one_more = hn::Add(counts, all(1));
    if constexpr (kIsFloat) {
      const V bits = extend(D(), hn::BitCast(hn::RebindToSigned<Elements>(), elements));
      const V magnitude = hn::And(bits, all(hwy::SignMask<Bits>() - 1));
      const auto is_negative = hn::RebindMask(D(), hn::IsNegative(hn::BitCast(Signed(), bits)));
      const auto is_nan = hn::RebindMask(
          D(), hn::Gt(hn::BitCast(Signed(), magnitude), hn::BitCast(Signed(), zero_)));
      const V zeros =
          hn::Add(hn::Add(zero_, tags), hn::ShiftRight<8 * sizeof(Key) - 1>(hn::Not(bits)));
      V keys =
          hn::IfThenElse(is_negative, hn::Sub(zero_, magnitude), hn::Add(last_zero_, magnitude));
      keys = hn::IfThenElse(hn::Eq(magnitude, hn::Zero(D())), zeros, keys);
      counts = hn::IfThenElse(is_nan, hn::Or(counts, spoiled_), one_more);
      return hn::IfThenElse(is_nan, all(UINT64_MAX), keys);
    } else {
      counts = one_more;
      const V bits = extend(D(), elements);
      return hn::Xor(kSize == 1 ? hn::Min(bits, highest_) : bits, zero_);
    }
  }

  V zero_;
  V last_zero_;
  V spoiled_;
  V highest_;
};

// Gives each vector of keys to `take`, and returns what encode_along does. `step` is what a
// position adds to a tag.
template <class Keys, class Take>
HWY_INLINE int64_t for_keys_along(const Encoding& encoding, const MaskedRows& row, int64_t count,
                                  uint64_t step, const Take& take) {
  using D = typename Keys::D;
  const Keys keys(encoding.key, encoding.skipna);
  const auto places = hn::Iota(D(), 0);
  auto tags = step == 0 ? hn::Zero(D()) : hn::Add(places, places);
  auto counts = hn::Zero(D());
  const std::byte* x = row.x;
  const std::byte* where = row.where;
  for (; count > 0; count -= kLanes<D>, x += kLanes<D> * Keys::kSize) {
    prefetch(x, kStreamLead);
    take(keys.encode(x, where, HWY_MIN(count, kLanes<D>), tags, counts));
    tags = hn::Add(tags, Keys::all(step * kLanes<D>));
    if (where != nullptr) where += kLanes<D>;
  }
  const typename Keys::Signed di;
  if (!hn::AllFalse(di, hn::IsNegative(hn::BitCast(di, counts)))) return -1;
  return static_cast<int64_t>(hn::ReduceSum(D(), counts));
}

template <class Keys>
int64_t encode_along(const Encoding& encoding, const MaskedRows& row, int64_t count,
                     std::byte* out) {
  // The keys of a deep slice have no room for positions.
  return for_keys_along<Keys>(encoding, row, count, encoding.key.room > 1 ? 2 : 0,
                              [&](typename Keys::V keys) HWY_ATTR {
                                store_vector(typename Keys::D(), keys, out);
                                out += kVectorBytes;
                              });
}

// For up to kMost bands.
template <class Keys, int kMost>
BandCounts encode_in_few_bands(const Encoding& encoding, const MaskedRows& row, int64_t count,
                               const KeyBands& bands, std::byte* out) {
  using D = typename Keys::D;
  using V = typename Keys::V;
  // With the top bit flipped on both sides, a signed comparison orders the keys.
  const auto flipped = [](V keys) HWY_ATTR {
    return hn::BitCast(typename Keys::Signed(),
                       hn::Xor(keys, Keys::all(hwy::SignMask<typename Keys::Key>())));
  };
  const int band_count = bands.count;
  hn::Vec<typename Keys::Signed> low[kMost];
  hn::Vec<typename Keys::Signed> end[kMost];
  V below[kMost];
#pragma GCC unroll 16
  for (int band = 0; band < kMost; ++band) {
    low[band] = flipped(Keys::all(bands.low[band]));
    end[band] = flipped(Keys::all(bands.end[band]));
    below[band] = hn::Zero(D());
  }
  int64_t inside = 0;
  const auto take = [&](V keys) HWY_ATTR __attribute__((always_inline)) {
    const auto in_band = [&, own = flipped(keys)](int band) HWY_ATTR {
      const auto is_below = hn::RebindMask(D(), hn::Lt(own, end[band]));
      below[band] = plus_one_if(D(), is_below, below[band]);
      return hn::AndNot(hn::RebindMask(D(), hn::Lt(own, low[band])), is_below);
    };
    auto is_inside = in_band(0);
#pragma GCC unroll 16
    for (int band = 1; band < kMost; ++band) {
      if (band == band_count) break;
      is_inside = hn::Or(is_inside, in_band(band));
    }
    store_vector(D(), hn::Compress(keys, is_inside), out + inside * sizeof(typename Keys::Key));
    inside += hn::CountTrue(D(), is_inside);
  };

  const Keys keys(encoding.key);
  const int64_t plain = row.where == nullptr ? count / kLanes<D> * kLanes<D> : 0;
  const std::byte* x = row.x;
  V nan_counts = hn::Zero(D());
#pragma GCC unroll 2
  for (const std::byte* last = x + plain * Keys::kSize; x != last; x += kLanes<D> * Keys::kSize) {
    prefetch(x, kStreamLead);
    take(keys.encode_plain(x, nan_counts));
  }
  const auto nans = static_cast<int64_t>(hn::ReduceSum(D(), nan_counts));
  const int64_t others =
      for_keys_along<Keys>(encoding, {x, row.where, 0, 0}, count - plain, 0, take);
  const bool is_spoiled = others < 0 || (nans > 0 && !encoding.skipna);
  BandCounts counts{is_spoiled ? -1 : plain - nans + others, inside, {}};
#pragma GCC unroll 16
  for (int band = 0; band < kMost; ++band) {
    if (band < band_count)
      counts.below_ends[band] = static_cast<int64_t>(hn::ReduceSum(D(), below[band]));
  }
  return counts;
}

// One band is usual, and then all stays in registers.
template <class Keys>
BandCounts encode_in_bands(const Encoding& encoding, const MaskedRows& row, int64_t count,
                           const KeyBands& bands, std::byte* out) {
  return (bands.count == 1
              ? encode_in_few_bands<Keys, 1>
              : encode_in_few_bands<Keys, KeyBands::kMost>)(encoding, row, count, bands, out);
}

template <class Keys>
void encode_across(const Encoding& encoding, const MaskedRows& given_rows, int64_t count,
                   int64_t position, const KeyPanels& given_panels) {
  using D = typename Keys::D;
  const Keys keys(encoding.key, encoding.skipna);
  const MaskedRows rows = given_rows;
  const KeyPanels panels = given_panels;
  std::byte* panel = panels.keys + position * kVectorBytes;
  for (int64_t slice = 0; slice < panels.width; slice += kLanes<D>, panel += panels.pitch) {
    std::byte* saved_counts = panels.counts + slice * sizeof(typename Keys::Key);
    auto counts = position == 0 ? hn::Zero(D()) : load_vector(D(), saved_counts);
    auto tags = Keys::all(2 * position);
    const int64_t lanes = HWY_MIN(panels.width - slice, kLanes<D>);
    for (int64_t row = 0; row < count; ++row) {
      const auto among = [=](const int64_t* listed) {
        return listed == nullptr ? row : listed[row];
      };
      const std::byte* x = rows.x + among(rows.x_listed) * rows.x_pitch + slice * Keys::kSize;
      const std::byte* where =
          rows.where == nullptr ? nullptr
                                : rows.where + among(rows.where_listed) * rows.where_pitch + slice;
      store_vector(D(), keys.encode(x, where, lanes, tags, counts), panel + row * kVectorBytes);
      tags = hn::Add(tags, Keys::all(2));
    }
    store_vector(D(), counts, saved_counts);
  }
}

// The lanes that have the same count are served together.
template <class Keys>
bool pick(const QuantileKey& key, const KeyPanels& given_panels, QuantileMethod method, double q,
          Neighbours& out) {
  using D = typename Keys::D;
  using Count = typename Keys::Count;
  const Full<double> reals;
  const Full<int64_t> wide;
  const KeyPanels panels = given_panels;
  const Keys keys(key);
  const auto missing = Keys::all(no_quantile(key.type));
  const Ranks of_whole = Ranks::of(method, q, HWY_MAX(panels.length, 1));
  bool any_fraction = false;
  const std::byte* panel = panels.keys;
  for (int64_t slice = 0; slice < panels.width; slice += kLanes<D>, panel += panels.pitch) {
    const auto* counts = reinterpret_cast<const Count*>(panels.counts) + slice;
    double* fractions = out.fractions + slice;
    const auto key_at = [&](int64_t rank)
                            HWY_ATTR { return load_vector(D(), panel + rank * kVectorBytes); };
    auto lower = key_at(of_whole.lower);
    auto upper = key_at(of_whole.upper());
    for (int64_t lane = 0; lane < kLanes<D>; lane += kLanes<Full<double>>)
      hn::Store(hn::Set(reals, of_whole.fraction), reals, fractions + lane);
    // A count that has wrapped around in a narrow key still equals the length.
    auto waits = hn::And(hn::Ne(load_vector(D(), counts), Keys::all(HWY_MAX(panels.length, 1))),
                         hn::FirstN(D(), HWY_MIN(panels.width - slice, kLanes<D>)));
    while (!hn::AllFalse(D(), waits)) {
      const int64_t count = counts[hn::FindKnownFirstTrue(D(), waits)];
      const auto same = hn::Eq(load_vector(D(), counts), Keys::all(count));
      const Ranks ranks = count > 0 ? Ranks::of(method, q, count) : Ranks{0, NAN};
      lower = hn::IfThenElse(same, count > 0 ? key_at(ranks.lower) : Keys::all(UINT64_MAX), lower);
      upper = hn::IfThenElse(same, key_at(ranks.upper()), upper);
      for (int64_t lane = 0; lane < kLanes<D>; lane += kLanes<Full<double>>) {
        const auto own =
            extend(wide, load_vector(hn::Rebind<Count, Full<int64_t>>(), counts + lane));
        hn::Store(hn::IfThenElse(hn::RebindMask(reals, hn::Eq(own, hn::Set(wide, count))),
                                 hn::Set(reals, ranks.fraction), hn::Load(reals, fractions + lane)),
                  reals, fractions + lane);
      }
      any_fraction |= ranks.fraction != 0;
      waits = hn::AndNot(same, waits);
    }
    keys.decode(lower, missing, out.lower + slice * Keys::kSize);
    keys.decode(upper, missing, out.upper + slice * Keys::kSize);
  }
  return any_fraction || of_whole.fraction != 0;
}

void interpolate(double* lower, const double* upper, const double* fractions, int64_t count) {
  const Full<double> d;
  for (int64_t i = 0; i < count; i += kLanes<Full<double>>) {
    const auto between =
        interpolated(hn::Load(d, lower + i), hn::Load(d, upper + i), hn::Load(d, fractions + i));
    hn::Store(canonical(d, between), d, lower + i);
  }
}

template <bool kNarrow>
constexpr auto kKernels = by_type([]<DType kType>() -> QuantileKernels {
  if constexpr (is_complex(kType)) {
    return {};
  } else {
    using Bits = hwy::UnsignedFromSize<size_of(kType)>;
    using Key =
        std::conditional_t<sizeof(Bits) == 8 || (kNarrow && !is_float(kType)), Bits, uint32_t>;
    using Those = Keys<Bits, Key, is_float(kType)>;
    QuantileKernels kernels{nullptr,      nullptr,     &encode_across<Those>, &pick<Those>,
                            &interpolate, sizeof(Key), kLanes<Full<Key>>};
    if constexpr (sizeof(Key) >= 4) {
      kernels.encode_along = &encode_along<Those>;
      kernels.encode_in_bands = &encode_in_bands<Those>;
    }
    return kernels;
  }
});

}  // namespace
}  // namespace strida::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace strida::cpu {

const QuantileKernels& quantile_kernels(DType type, bool narrow) {
  return (narrow ? STRIDA_FOR_ISA(kKernels<true>) : STRIDA_FOR_ISA(kKernels<false>))[type];
}

}  // namespace strida::cpu
#endif
