// Loads a run's logits. Types, masks and the run's end are dealt with here, and nowhere else.
// Included once for each Highway target.
#if defined(STRIDA_TOKEN_LOADS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef STRIDA_TOKEN_LOADS_INL
#undef STRIDA_TOKEN_LOADS_INL
#else
#define STRIDA_TOKEN_LOADS_INL
#endif

#include <bit>

#include "cpu/draw/kernels/weights-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace strida::cpu::HWY_NAMESPACE {

template <DType kType>
using TokenReal = std::conditional_t<kType == DType::kFloat64, double, float>;

template <DType kType>
struct TokenLoader {
  using Real = TokenReal<kType>;
  using D = Full<Real>;
  using Many = TokenVectors<Real>;
  static constexpr int64_t kSize = size_of(kType);
  static constexpr int64_t kStep = kTokenStep<Real>;
  static_assert(kGroupTokens % kStep == 0);

  // Of the tokens from `first` on.
  HWY_INLINE uint64_t presence(int64_t first) const {
    const auto place = static_cast<uint64_t>(first);
    return run.present == nullptr ? ~uint64_t{0}
                                  : run.present[place / kGroupTokens] >> place % kGroupTokens;
  }

  static HWY_INLINE Many masked(const Many& values, uint64_t present, Real absent) {
    return Many::of([&](int i) HWY_ATTR {
      const uint64_t bits = present >> (i * kLanes<D>);
      const auto mask = hn::LoadMaskBits(D(), reinterpret_cast<const uint8_t*>(&bits));
      return hn::IfThenElse(mask, values.each[i], hn::Set(D(), absent));
    });
  }

  // One step of tokens. Those that are absent, or past the run's end, are -inf.
  HWY_INLINE Many operator()(int64_t first) const {
    const StoredTag<kType, D> stored;
    const auto from = [&](int i) { return run.logits + (first + i * kLanes<D>)*kSize; };
    const int64_t left = run.count - first;
    if (HWY_LIKELY(left >= kStep)) {
      const Many logits =
          Many::of([&](int i) HWY_ATTR { return widen<kType>(D(), load_vector(stored, from(i))); });
      return run.present == nullptr ? logits : masked(logits, presence(first), -kInfinite<Real>);
    }
    const Many logits = Many::of([&](int i) HWY_ATTR {
      const int64_t count = HWY_MIN(HWY_MAX(left - i * kLanes<D>, 0), kLanes<D>);
      return widen<kType>(D(), load_part(stored, from(i), count));
    });
    return masked(logits, presence(first) & ((uint64_t{1} << left) - 1), -kInfinite<Real>);
  }

  // Calls body(logits, index of the first) for each step of a group.
  template <class Body>
  HWY_INLINE void for_steps(int64_t group, Body body) const {
    int64_t first = group * kGroupTokens;
    const int64_t end = HWY_MIN(first + kGroupTokens, run.count);
    do {
      body((*this)(first), first);
    } while (kStep < kGroupTokens && (first += kStep) < end);
  }

  // Calls body(group) for each group that may reach `floor`, until it returns false.
  template <class Body>
  HWY_INLINE void for_groups_reaching(Real floor, Body body) const {
    for_groups_reaching({0, run.groups()}, floor, body);
  }
  template <class Body>
  HWY_INLINE void for_groups_reaching(GroupRange range, Real floor, Body body) const {
    for (int64_t first = range.begin; first < range.end; first += kLanes<D>) {
      uint64_t chosen = (uint64_t{1} << HWY_MIN(range.end - first, kLanes<D>)) - 1;
      if (run.bests != nullptr) {
        const auto bests = hn::LoadU(D(), run.bests + first);
        chosen &= hn::BitsFromMask(D(), hn::Ge(bests, hn::Set(D(), floor)));
      }
      for (; chosen != 0; chosen &= chosen - 1) {
        if (!body(first + std::countr_zero(chosen))) return;
      }
    }
  }

  // Calls body(offset in bytes) for each cache line of a group.
  template <class Body>
  static HWY_INLINE void for_lines(int64_t group, Body body) {
#pragma GCC unroll 8
    for (int64_t line = 0; line < kGroupTokens * kSize; line += 64) {
      body(group * kGroupTokens * kSize + line);
    }
  }

  const TokenRun<Real> run;
};

}  // namespace strida::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
