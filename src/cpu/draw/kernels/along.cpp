// The passes along a run of tokens.
#include <algorithm>
#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/draw/kernels/along.cpp"
#include "cpu/runtime/kernels/targets.hpp"
// After targets.hpp:
#include "cpu/draw/kernels/loads-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace strida::cpu::HWY_NAMESPACE {
namespace {

// Lane i gets the largest lane of vector i, counted modulo kCount.
template <int64_t kCount, class D>
HWY_INLINE hn::Vec<D> largest_of_each(D d, const hn::Vec<D>* vectors) {
  if constexpr (kCount == 1) {
    return *vectors;
  } else {
    hn::Vec<D> even;
    hn::Vec<D> odd;
    deal_units<kCount / 2 * sizeof(hn::TFromD<D>)>(
        d, largest_of_each<kCount / 2>(d, vectors),
        largest_of_each<kCount / 2>(d, vectors + kCount / 2), even, odd);
    return hn::Max(even, odd);
  }
}

template <DType kType>
struct Along {
  using Loader = TokenLoader<kType>;
  using Real = TokenReal<kType>;
  using Run = TokenRun<Real>;
  using D = Full<Real>;
  using V = hn::Vec<D>;
  using Many = TokenVectors<Real>;
  static constexpr int64_t kWidth = kLanes<D>;

  HWY_FLATTEN static Real scan(const Run& run, GroupRange range, Real* bests) {
    const Loader load{run};
    const V lowest = hn::Set(D(), -kInfinite<Real>);
    V largest = lowest;
    auto has_nan = hn::MaskFalse(D());
    for (int64_t first = range.begin; first < range.end; first += kWidth) {
      V of_groups[kWidth];
      const int64_t count = HWY_MIN(range.end - first, kWidth);
      for (int64_t place = 0; place < count; ++place) {
        Loader::for_lines(first + place,
                          [&](int64_t at) { prefetch(load.run.logits, at + kStreamLead); });
        V best = lowest;
        load.for_steps(first + place, [&](const Many& logits, int64_t /*index*/) HWY_ATTR {
#pragma GCC unroll 4
          for (int i = 0; i < Many::kSize; i += 2) {
            has_nan = hn::Or(has_nan, hn::IsEitherNaN(logits.each[i], logits.each[i + 1]));
            best = hn::Max(best, hn::Max(logits.each[i], logits.each[i + 1]));
          }
        });
        of_groups[place] = best;
        largest = hn::Max(largest, best);
      }
      if (bests == nullptr) continue;
      for (int64_t place = count; place < kWidth; ++place) of_groups[place] = lowest;
      hn::StoreU(largest_of_each<kWidth>(D(), of_groups), D(), bests + first);
    }
    return hn::AllFalse(D(), has_nan) ? hn::ReduceMax(D(), largest) : kNotANumber<Real>;
  }

  // Makes the tokens that the cut drops -inf.
  static HWY_INLINE Many kept(const Many& logits, int64_t first, const Cut<Real>& cut) {
    const V bar = hn::Set(D(), cut.logit);
    const auto keep = [&](auto is_kept) HWY_ATTR {
      return Many::of([&](int i) HWY_ATTR {
        return hn::IfThenElse(is_kept(logits.each[i]), logits.each[i],
                              hn::Set(D(), -kInfinite<Real>));
      });
    };
    const auto with_ties = [&](V x) HWY_ATTR { return hn::Ge(x, bar); };
    const int64_t last = cut.last_index - first;
    if (last >= Loader::kStep - 1) return keep(with_ties);
    const Many above = keep([&](V x) HWY_ATTR { return hn::Gt(x, bar); });
    if (last < 0) return above;
    const Many early = Loader::masked(keep(with_ties), (uint64_t{2} << last) - 1, -kInfinite<Real>);
    return larger(early, above);
  }

  HWY_FLATTEN static Mass weigh(const Run& run, GroupRange range, const Softmax<Real>& softmax,
                                const Cut<Real>& given, int64_t block, Mass* totals) {
    const Loader load{run};
    const Weigher<Real> weights_of(softmax);
    const Cut<Real> cut = given;
    // Below this logit every weight rounds to 0.
    const Real weightless = softmax.largest - Real{0.75} * kWeightBits<Real> * softmax.temperature;
    const Real floor = HWY_MAX(cut.logit, weightless);
    const bool drops = cut.logit > -kLargestFinite<Real> || cut.last_index < run.count;
    const uintptr_t next_row = reinterpret_cast<uintptr_t>(run.logits) + run.upcoming;
    const bool fetches = run.upcoming != 0 && !drops;
    Mass total = 0;
    for (int64_t group = range.begin; group < range.end;) {
      LimbSums<Real> sums;
      for (const int64_t end = HWY_MIN(group + block, range.end); group < end; ++group) {
        if (fetches) {
          Loader::for_lines(group, [&](int64_t at) { prefetch_to_level_2(next_row + at); });
        }
        if (load.run.bests != nullptr && load.run.bests[group] < floor) continue;
        load.for_steps(group, [&](const Many& logits, int64_t first) HWY_ATTR {
          const auto weights = weights_of.factors(drops ? kept(logits, first, cut) : logits);
          for_token_vectors([&](int i) HWY_ATTR {
            sums.add(weights.significand.each[i], weights.power.each[i]);
          });
        });
      }
      const Mass own = sums.total();
      *totals++ = own;
      total += own;
    }
    return total;
  }

  HWY_FLATTEN static Totals weigh_with_surprise(const Run& run, GroupRange range,
                                                const Softmax<Real>& softmax) {
    const Loader load{run};
    const Weigher<Real> weights_of(softmax);
    // Below this logit every surprise rounds to 0 too.
    const Real floor = softmax.largest - Real{0.875} * kWeightBits<Real> * softmax.temperature;
    const uintptr_t next_row = reinterpret_cast<uintptr_t>(run.logits) + run.upcoming;
    Totals totals{};
    for (int64_t group = range.begin; group < range.end;) {
      LimbSums<Real> weight;
      LimbSums<Real> surprise;
      for (const int64_t end = HWY_MIN(group + kBlockGroups, range.end); group < end; ++group) {
        if (load.run.upcoming != 0) {
          Loader::for_lines(group, [&](int64_t at) { prefetch_to_level_2(next_row + at); });
        }
        if (load.run.bests != nullptr && load.run.bests[group] < floor) continue;
        load.for_steps(group, [&](const Many& logits, int64_t /*first*/) HWY_ATTR {
          const Many powers = weights_of.powers(logits);
          const Many weights = two_to_the(powers);
          const Many surprises = surprises_of(weights, powers);
          for_token_vectors([&](int i) HWY_ATTR {
            weight.add(weights.each[i]);
            surprise.add(surprises.each[i]);
          });
        });
      }
      totals = totals + Totals{weight.total(), surprise.total()};
    }
    return totals;
  }

  // A bit for each of the group's tokens that is at or above `logit`.
  static HWY_INLINE uint64_t reaching(const Loader& load, int64_t group, Real logit) {
    uint64_t bits = 0;
    load.for_steps(group, [&](const Many& logits, int64_t first) HWY_ATTR {
      for_token_vectors([&](int i) HWY_ATTR {
        bits |= hn::BitsFromMask(D(), hn::Ge(logits.each[i], hn::Set(D(), logit)))
                << (first - group * kGroupTokens + i * kWidth);
      });
    });
    return bits;
  }

  HWY_FLATTEN static int64_t mark(const Run& run, GroupRange range, const Cut<Real>& given,
                                  uint64_t* words) {
    const Loader load{run};
    const Cut<Real> cut = given;
    const auto first_bits = [](int64_t count) {
      return count >= kGroupTokens ? ~uint64_t{0} : (uint64_t{1} << HWY_MAX(count, 0)) - 1;
    };
    // Nothing reaches a NaN.
    const Real above = cut.logit < kInfinite<Real> ? std::nextafter(cut.logit, kInfinite<Real>)
                                                   : kNotANumber<Real>;
    const int64_t end_of_ties = HWY_MIN(cut.last_index, run.count - 1) + 1;
    int64_t count = 0;
    if (words != nullptr) std::fill(words + range.begin, words + range.end, 0);
    load.for_groups_reaching(range, cut.logit, [&](int64_t group) HWY_ATTR {
      const int64_t first = group * kGroupTokens;
      const uint64_t with_ties = first_bits(end_of_ties - first);
      uint64_t bits = with_ties != 0 ? reaching(load, group, cut.logit) & with_ties : 0;
      if (~with_ties != 0) bits |= reaching(load, group, above);
      bits &= load.presence(first);
      count += static_cast<int64_t>(hwy::PopCount(bits));
      if (words != nullptr) words[group] = bits;
      return true;
    });
    return count;
  }

  HWY_FLATTEN static PickedToken<Real> pick(const Run& run, int64_t group,
                                            const Softmax<Real>& softmax, const Cut<Real>& cut,
                                            Mass point) {
    using Limbs = typename LimbSums<Real>::Limbs;
    Real logits[kGroupTokens];
    Limb<Real> high[kGroupTokens];
    Limb<Real> low[kGroupTokens];
    const int64_t start = group * kGroupTokens;
    Loader{run}.for_steps(group, [&](const Many& own, int64_t first) HWY_ATTR {
      const Many weights = Weigher<Real>(softmax)(kept(own, first, cut));
      for_token_vectors([&](int i) HWY_ATTR {
        LimbSums<Real> one;
        one.add(weights.each[i]);
        const int64_t place = first - start + i * kWidth;
        hn::StoreU(own.each[i], D(), logits + place);
        hn::StoreU(one.high(), Limbs(), high + place);
        hn::StoreU(one.low(), Limbs(), low + place);
      });
    });
    const int64_t count = HWY_MIN(run.count - start, kGroupTokens);
    Mass running = 0;
    for (int64_t place = 0; place < count; ++place) {
      running += mass_of_limbs<Real>(high[place], low[place]);
      if (running > point) return {start + place, logits[place]};
    }
    return {-1, 0};
  }

  HWY_FLATTEN static int64_t collect(const Run& run, LogitBand<Real> band, Real* list,
                                     int64_t room) {
    const Loader load{run};
    int64_t count = 0;
    const Real above_low = std::nextafter(band.low, kInfinite<Real>);
    load.for_groups_reaching(band.low, [&](int64_t group) HWY_ATTR {
      const Real low = count < band.enough ? band.low : above_low;
      if (load.run.bests != nullptr && load.run.bests[group] < low) return true;
      load.for_steps(group, [&](const Many& logits, int64_t /*first*/) HWY_ATTR {
        const bool has_room = count < room;
        for_token_vectors([&](int i) HWY_ATTR {
          const V x = logits.each[i];
          const auto inside =
              hn::MaskedLe(hn::Ge(x, hn::Set(D(), low)), x, hn::Set(D(), band.high));
          if (has_room) store_chosen(x, inside, list + count);
          count += hn::CountTrue(D(), inside);
        });
      });
      return true;
    });
    return count;
  }

  HWY_FLATTEN static int64_t find(const Run& run, Real logit, int64_t nth) {
    const Loader load{run};
    int64_t index = -1;
    load.for_groups_reaching(logit, [&](int64_t group) HWY_ATTR {
      uint64_t equal = 0;
      load.for_steps(group, [&](const Many& logits, int64_t first) HWY_ATTR {
        for_token_vectors([&](int i) HWY_ATTR {
          equal |= hn::BitsFromMask(D(), hn::Eq(logits.each[i], hn::Set(D(), logit)))
                   << (first - group * kGroupTokens + i * kWidth);
        });
      });
      if (equal == 0) return true;
      if (const auto count = static_cast<int64_t>(hwy::PopCount(equal)); count < nth) {
        nth -= count;
        return true;
      }
      while (--nth > 0) equal &= equal - 1;
      index = group * kGroupTokens + std::countr_zero(equal);
      return false;
    });
    return index;
  }

  HWY_FLATTEN static void unpack(const Run& run, int64_t group, Real* out) {
    Loader{run}.for_steps(group, [&](const Many& logits, int64_t /*first*/) HWY_ATTR {
      for_token_vectors([&](int i) HWY_ATTR { hn::StoreU(logits.each[i], D(), out + i * kWidth); });
      out += Loader::kStep;
    });
  }

  HWY_FLATTEN static void gradient(const Run& run, GroupRange range,
                                   const SoftmaxGradient<Real>& formula, std::byte* out) {
    const Loader load{run};
    const Weigher<Real> weights_of(formula.row);
    const Many factor = Numbers<Many>::all(formula.factor);
    const Many slope = Numbers<Many>::all(formula.slope);
    const bool has_slope = formula.slope != 0;
    const StoredTag<kType, D> stored;
    for (int64_t group = range.begin; group < range.end; ++group) {
      Loader::for_lines(0, [&](int64_t at) { prefetch(out, at + kStreamLead); });
      load.for_steps(group, [&](const Many& logits, int64_t first) HWY_ATTR {
        const Many powers = weights_of.powers(logits);
        const Many weights = two_to_the(powers);
        Many taken = weights * factor;
        if (has_slope) taken = taken - surprises_of(weights, powers) * slope;
        Many values = Numbers<Many>::all(0) - taken;
        if (load.run.present != nullptr) values = Loader::masked(values, load.presence(first), 0);
        const int64_t left = load.run.count - first;
        for_token_vectors([&](int i) HWY_ATTR {
          const auto narrowed = narrow<kType>(D(), values.each[i]);
          std::byte* to = out + i * kWidth * Loader::kSize;
          if (HWY_LIKELY(left >= (i + 1) * kWidth)) return store_vector(stored, narrowed, to);
          if (left > i * kWidth) store_part(stored, narrowed, to, left - i * kWidth);
        });
        out += Loader::kStep * Loader::kSize;
      });
    }
  }

  static constexpr TokenKernels<Real> kKernels{
      &scan, &weigh, &weigh_with_surprise, &mark, &pick, &collect, &find, &unpack, &gradient};
};

template <class Real>
const TokenKernels<Real>& kernels_for(DType dtype) {
  if constexpr (sizeof(Real) == 8) {
    return Along<DType::kFloat64>::kKernels;
  } else {
    if (dtype == DType::kBFloat16) return Along<DType::kBFloat16>::kKernels;
    if (dtype == DType::kFloat16) return Along<DType::kFloat16>::kKernels;
    return Along<DType::kFloat32>::kKernels;
  }
}

void clear_absent_bits(const std::byte* where, int64_t count, uint64_t* present) {
  const Full<uint8_t> d;
  auto* words = reinterpret_cast<hwy::UnsignedFromSize<kVectorBytes / 8>*>(present);
  for (int64_t first = 0; first < count; first += kVectorBytes) {
    const int64_t left = count - first;
    const auto bytes =
        left >= kVectorBytes ? load_vector(d, where + first) : load_part(d, where + first, left);
    *words++ &= hn::BitsFromMask(d, hn::Ne(bytes, hn::Zero(d)));
  }
}

}  // namespace
}  // namespace strida::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace strida::cpu {

template <class Real>
const TokenKernels<Real>& token_kernels(DType dtype) {
  return STRIDA_FOR_ISA(kernels_for<Real>)(dtype);
}
template const TokenKernels<float>& token_kernels(DType);
template const TokenKernels<double>& token_kernels(DType);

void clear_absent(const std::byte* where, int64_t count, uint64_t* present) {
  STRIDA_FOR_ISA(clear_absent_bits)(where, count, present);
}

}  // namespace strida::cpu
#endif
