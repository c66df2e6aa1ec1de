// The kernels on totals that are single numbers, and the tables that each unit fills. Included once
// for each Highway target.
#if defined(STRIDA_FOLD_TABLES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef STRIDA_FOLD_TABLES_INL
#undef STRIDA_FOLD_TABLES_INL
#else
#define STRIDA_FOLD_TABLES_INL
#endif

#include "cpu/fold/kernels/across-inl.hpp"
#include "cpu/fold/kernels/along-inl.hpp"
#include "cpu/runtime/kernels/by_type.hpp"

HWY_BEFORE_NAMESPACE();
namespace strida::cpu::HWY_NAMESPACE {

template <class Combine>
void join(std::byte* earlier, const std::byte* later, int64_t count) {
  const Full<typename Combine::T> d;
  const auto bytes = static_cast<int64_t>(count * sizeof(typename Combine::T));
  for (int64_t at = 0; at < bytes; at += kVectorBytes) {
    store_vector(d, Combine::combine(load_vector(d, earlier + at), load_vector(d, later + at)),
                 earlier + at);
  }
}

template <class Combine>
void join_pairs(std::byte* bytes, int64_t count) {
  using T = typename Combine::T;
  const Full<T> d;
  auto* totals = reinterpret_cast<T*>(bytes);
  for (; count > 1; count = (count + 1) / 2) {
    totals[count] = hn::GetLane(Combine::identity());
    for (int64_t pair = 0; 2 * pair < count; pair += kLanes<Full<T>>) {
      const auto low = hn::LoadU(d, totals + 2 * pair);
      const auto high = hn::LoadU(d, totals + 2 * pair + kLanes<Full<T>>);
      hn::StoreU(Combine::combine(hn::ConcatEven(d, high, low), hn::ConcatOdd(d, high, low)), d,
                 totals + pair);
    }
  }
}

template <class T>
void finish(const ExtremeKey& key, double divisor, std::byte* totals, int64_t count) {
  const Full<T> d;
  const auto each = [&](auto step) HWY_ATTR {
    for (std::byte* end = totals + count * sizeof(T); totals < end; totals += kVectorBytes) {
      store_vector(d, step(load_vector(d, totals)), totals);
    }
  };
  if constexpr (std::is_floating_point_v<T>) {
    each([&](auto total) HWY_ATTR {
      if (divisor != 1) total = hn::Div(total, hn::Set(d, static_cast<T>(divisor)));
      return canonical(d, total);
    });
  } else if constexpr (std::is_signed_v<T>) {
    const Keyed<T> keyed(key);
    const bool floats = is_float(key.type);
    const auto magnitude = hn::Set(d, floats ? std::numeric_limits<T>::max() : 0);
    const auto infinity = hn::Set(d, floats ? static_cast<T>(infinity_bits(key.type)) : 0);
    const auto nan = hn::Set(d, floats ? static_cast<T>(canonical_nan_bits(key.type)) : 0);
    const bool bools = key.type == DType::kBool;
    each([&](auto total) HWY_ATTR {
      const auto bits = keyed.decode(total);
      if (bools) return hn::IfThenZeroElse(hn::Eq(bits, hn::Zero(d)), hn::Set(d, 1));
      return hn::IfThenElse(hn::Gt(hn::And(bits, magnitude), infinity), nan, bits);
    });
  }
}

template <class Along, class Across = Along>
constexpr FoldKernels kFold{&fold_along<Along>, &fold_across<Across>};

template <class Combine>
constexpr FoldKernels kPlain = kFold<Unchanged<Combine>>;

template <class Combine>
constexpr TotalKernels kTotals{1, &join<Combine>, &join_pairs<Combine>,
                               &finish<typename Combine::T>, &fold_across<Unchanged<Combine>>};

}  // namespace strida::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
