// What each reduction does to vectors. Included once for each Highway target.
//
// A Combine has the totals' lane type T, combine(a, b), identity(), and kOrdered if the order of
// combining matters.
//
// A Map turns a vector of its tag Input into a partial result V, and has combine and identity for
// those. A partial result is kParts vectors of totals, part(partial, 0) first, whose Combine is
// Totals. padding() is input that changes no total.
#if defined(STRIDA_FOLDS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef STRIDA_FOLDS_INL
#undef STRIDA_FOLDS_INL
#else
#define STRIDA_FOLDS_INL
#endif

#include <limits>

#include "core/ordered_key.hpp"
#include "cpu/runtime/kernels/numbers-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace strida::cpu::HWY_NAMESPACE {

template <class Total>
struct Add {
  using T = Total;
  using V = hn::Vec<Full<T>>;
  static constexpr bool kOrdered = std::is_floating_point_v<T>;
  static HWY_INLINE V combine(V a, V b) { return hn::Add(a, b); }
  static HWY_INLINE V identity() { return hn::Set(Full<T>(), -T{0}); }
};

template <class Total>
struct Multiply {
  using T = Total;
  using V = hn::Vec<Full<T>>;
  static constexpr bool kOrdered = std::is_floating_point_v<T>;
  static HWY_INLINE V combine(V a, V b) { return hn::Mul(a, b); }
  static HWY_INLINE V identity() { return hn::Set(Full<T>(), 1); }
};

// Signed, since SSE2 and AVX2 lack most unsigned comparisons.
template <class Signed>
struct Larger {
  using T = Signed;
  using V = hn::Vec<Full<T>>;
  static constexpr bool kOrdered = false;
  static HWY_INLINE V combine(V a, V b) { return hn::Max(a, b); }
  static HWY_INLINE V identity() { return hn::Set(Full<T>(), std::numeric_limits<T>::min()); }
};

// The base of a Map that turns each vector of input into one vector of totals.
template <class Combine, class In>
struct OneToOne : Combine {
  using Totals = Combine;
  using Input = hn::Rebind<In, Full<typename Combine::T>>;
  static constexpr int kParts = 1;
  static HWY_INLINE typename Combine::V part(typename Combine::V partial, int /*number*/) {
    return partial;
  }
};

// -0.0 for a float, and otherwise 0.
template <DType kType, class D>
HWY_INLINE hn::Vec<D> nothing_to_add(D d) {
  const hn::RebindToUnsigned<D> bits;
  constexpr auto kBits = static_cast<hn::TFromD<decltype(bits)>>(sign_bit(kType));
  return hn::BitCast(d, hn::Set(bits, is_float(kType) ? kBits : 0));
}

template <class Combine>
struct Unchanged : OneToOne<Combine, typename Combine::T> {
  using V = typename Combine::V;
  explicit Unchanged(const ExtremeKey& /*key*/) {}
  HWY_INLINE V operator()(V totals) const { return totals; }
  HWY_INLINE V padding() const { return Combine::identity(); }
};

template <DType kInput, class T, bool kSquare>
struct Widened : OneToOne<Add<T>, Stored<kInput>> {
  using Input = StoredTag<kInput, Full<T>>;
  explicit Widened(const ExtremeKey& /*key*/) {}
  HWY_INLINE hn::Vec<Full<T>> operator()(hn::Vec<Input> stored) const {
    const auto wide = widen<kInput>(Full<T>(), stored);
    if constexpr (kSquare && size_of(kInput) == 1) {
      // Few processors multiply 64-bit lanes quickly.
      const auto halves = hn::BitCast(Full<int32_t>(), wide);
      return hn::BitCast(Full<T>(), hn::MulEven(halves, halves));
    }
    if constexpr (kSquare) return hn::Mul(wide, wide);
    return wide;
  }
  HWY_INLINE hn::Vec<Input> padding() const { return nothing_to_add<kInput>(Input()); }
};

// Adds bfloat16 as float32. Keeping even and odd elements apart makes widening a shift or a mask.
template <bool kSquare>
struct EvenAndOdd {
  using Totals = Add<float>;
  using Input = Full<uint16_t>;
  using Floats = Totals::V;
  struct V {
    Floats even;
    Floats odd;
  };
  static constexpr int kParts = 2;

  explicit EvenAndOdd(const ExtremeKey& /*key*/) {}

  HWY_INLINE V operator()(hn::Vec<Input> stored) const {
    const auto numbers = hn::BitCast(Full<hwy::bfloat16_t>(), stored);
    const Floats even = hn::PromoteEvenTo(Full<float>(), numbers);
    const Floats odd = hn::PromoteOddTo(Full<float>(), numbers);
    if constexpr (kSquare) return {hn::Mul(even, even), hn::Mul(odd, odd)};
    return {even, odd};
  }
  HWY_INLINE hn::Vec<Input> padding() const { return nothing_to_add<DType::kBFloat16>(Input()); }
  static HWY_INLINE V combine(V a, V b) { return {hn::Add(a.even, b.even), hn::Add(a.odd, b.odd)}; }
  static HWY_INLINE V identity() { return {Totals::identity(), Totals::identity()}; }
  static HWY_INLINE Floats part(V partial, int number) {
    return number == 0 ? hn::InterleaveWholeLower(Full<float>(), partial.even, partial.odd)
                       : hn::InterleaveWholeUpper(Full<float>(), partial.even, partial.odd);
  }
};

// Adds the narrow integers that share 64 bits. Only along a row, where they have one total.
template <DType kInput>
struct Neighbours : OneToOne<Add<uint64_t>, uint64_t> {
  using Input = Full<Stored<kInput>>;
  explicit Neighbours(const ExtremeKey& /*key*/) {}
  HWY_INLINE V operator()(hn::Vec<Input> stored) const {
    if constexpr (kInput == DType::kBool) stored = hn::Min(stored, hn::Set(Input(), 1));
    if constexpr (size_of(kInput) == 1) {
      return hn::BitCast(Full<T>(), hn::SumsOf8(stored));
    } else {
      return hn::BitCast(Full<T>(), hn::SumsOf4(stored));
    }
  }
  HWY_INLINE hn::Vec<Input> padding() const { return hn::Zero(Input()); }
};

// Adds narrow integers in lanes of twice their width. Only across a group of rows, which is too
// few to overflow them.
template <DType kInput>
struct Doubled : Add<hwy::MakeWide<Stored<kInput>>> {
  using Wide = Full<hwy::MakeWide<Stored<kInput>>>;
  using V = hn::Vec<Wide>;
  using Totals = Add<uint64_t>;
  using Input = StoredTag<kInput, Wide>;
  static constexpr int kParts = 4 / size_of(kInput);

  explicit Doubled(const ExtremeKey& /*key*/) {}

  HWY_INLINE V operator()(hn::Vec<Input> stored) const { return widen<kInput>(Wide(), stored); }
  static HWY_INLINE Totals::V part(V partial, int number) {
    const auto half_of = [](auto vector, bool upper) HWY_ATTR {
      const hn::Half<hn::DFromV<decltype(vector)>> half;
      return upper ? hn::UpperHalf(half, vector) : hn::LowerHalf(half, vector);
    };
    if constexpr (kParts == 2) {
      return extend(Full<uint64_t>(), half_of(partial, number == 1));
    } else {
      return extend(Full<uint64_t>(), half_of(half_of(partial, number >= 2), number % 2 == 1));
    }
  }
};

// ExtremeKey on vectors, with the top bit flipped.
template <class Signed, bool kMayBeFloat = true>
class Keyed : public OneToOne<Larger<Signed>, Signed> {
 public:
  using V = hn::Vec<Full<Signed>>;

  HWY_INLINE explicit Keyed(const ExtremeKey& key)
      : negative_flip_(hn::Set(Full<Signed>(), static_cast<Signed>(key.negative_flip))),
        flip_(hn::Set(Full<Signed>(), static_cast<Signed>(key.flip ^ sign_bit(key.type)))),
        rotation_(hn::Set(Full<Signed>(), static_cast<Signed>(key.rotation))) {}

  HWY_INLINE V operator()(V bits) const {
    return hn::Sub(hn::Xor(flip_negatives(bits), flip_), rotation_);
  }

  HWY_INLINE V padding() const { return decode(Larger<Signed>::identity()); }

  HWY_INLINE V decode(V keys) const {
    return flip_negatives(hn::Xor(hn::Add(keys, rotation_), flip_));
  }

 private:
  HWY_INLINE V flip_negatives(V bits) const {
    if constexpr (!kMayBeFloat) return bits;
    return hn::Xor(bits, hn::And(hn::BroadcastSignBit(bits), negative_flip_));
  }

  V negative_flip_;
  V flip_;
  V rotation_;
};

}  // namespace strida::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
