// Quantiles of long windows. A piece of the series is sorted once. A window is then a set of ranks,
// with a bit for each, and its quantile lies near that of the window before.
#include <algorithm>
#include <bit>

#include "cpu/moving/kernels/windows.hpp"

// As the files of the sort.
#define STRIDA_ZEN4_KERNELS
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/moving/kernels/ranks.cpp"
#include "cpu/runtime/kernels/targets.hpp"
// After targets.hpp:
#include "cpu/sort/kernels/sort-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace strida::cpu::HWY_NAMESPACE {
namespace {

// The word without its lowest `count` set bits.
HWY_INLINE uint64_t without_lowest(uint64_t word, int64_t count) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
  return _pdep_u64(~uint64_t{0} << count, word);
#else
  for (; count > 0; --count) word &= word - 1;
  return word;
#endif
}

HWY_INLINE uint64_t bit(int64_t place) { return uint64_t{1} << (place & 63); }

// Which words are not empty. Each level has a bit for each word of the one below, so the next such
// word is found in a few steps however far away it is.
class FilledWords {
 public:
  FilledWords(uint64_t* memory, int64_t words) {
    do {
      words = words / 64 + 1;
      levels_[depth_++] = memory;
      memory = std::fill_n(memory, words, 0);
    } while (words > 1);
  }

  HWY_NOINLINE void flip(int64_t place) const {
    for (int level = 0; level < depth_; ++level, place >>= 6) {
      uint64_t& word = levels_[level][place >> 6];
      word ^= bit(place);
      if ((word & ~bit(place)) != 0) return;
    }
  }

  // The nearest on one side. There must be one.
  template <bool kUp>
  HWY_INLINE int64_t neighbour(int64_t place) const {
    const auto nearest = [](uint64_t word) HWY_ATTR {
      return kUp ? std::countr_zero(word) : 63 - std::countl_zero(word);
    };
    int level = 0;
    uint64_t side = 0;
    for (;; ++level, place >>= 6) {
      side = levels_[level][place >> 6] & (kUp ? ~uint64_t{1} << (place & 63) : bit(place) - 1);
      if (side != 0) break;
    }
    place = (place & ~63) + nearest(side);
    while (level-- > 0) place = place * 64 + nearest(levels_[level][place]);
    return place;
  }

 private:
  uint64_t* levels_[10];
  int depth_ = 0;
};

class RankSet {
 public:
  // Both start empty.
  HWY_INLINE RankSet(uint64_t* words, const FilledWords& filled) : words_(words), filled_(filled) {}

  HWY_INLINE void insert(int64_t rank) {
    const uint64_t word = words_[rank >> 6];
    words_[rank >> 6] = word | bit(rank);
    if (HWY_UNLIKELY(word == 0)) filled_.flip(rank >> 6);
    below_ += (rank >> 6) < at_ ? 1 : 0;
  }

  HWY_INLINE void erase(int64_t rank) {
    if (HWY_UNLIKELY((words_[rank >> 6] ^= bit(rank)) == 0)) filled_.flip(rank >> 6);
    below_ -= (rank >> 6) < at_ ? 1 : 0;
  }

  // The member that has `place` others below it.
  HWY_INLINE int64_t select(int64_t place) {
    while (HWY_UNLIKELY(place < below_)) {
      at_ = filled_.neighbour<false>(at_);
      below_ -= std::popcount(words_[at_]);
    }
    while (HWY_UNLIKELY(place >= below_ + std::popcount(words_[at_]))) {
      below_ += std::popcount(words_[at_]);
      at_ = filled_.neighbour<true>(at_);
    }
    return at_ * 64 + std::countr_zero(without_lowest(words_[at_], place - below_));
  }

  // The next member, which must exist.
  HWY_INLINE int64_t after(int64_t rank) const {
    const uint64_t higher = words_[rank >> 6] & (~uint64_t{1} << (rank & 63));
    if (HWY_LIKELY(higher != 0)) return (rank & ~63) + std::countr_zero(higher);
    const int64_t word = filled_.neighbour<true>(rank >> 6);
    return word * 64 + std::countr_zero(words_[word]);
  }

 private:
  uint64_t* words_;
  const FilledWords& filled_;
  int64_t at_ = 0;     // the word of the last selection
  int64_t below_ = 0;  // how many members the words before it have
};

// The lowest value scores highest, and NaN lowest. Returns how many are present.
int64_t score(const double* values, int64_t count, int64_t* scores) {
  const Full<double> d;
  const Full<int64_t> di;
  int64_t present = 0;
  for (int64_t at = 0; at < count; at += kLanes<Full<double>>) {
    const auto value = hn::LoadU(d, values + at);
    const auto bits = hn::BitCast(di, value);
    const auto falling =
        hn::Xor(hn::Not(bits), hn::And(hn::BroadcastSignBit(bits), hn::Set(di, INT64_MAX)));
    hn::StoreU(
        hn::IfThenElse(hn::RebindMask(di, hn::IsNaN(value)), hn::Set(di, INT64_MIN), falling), di,
        scores + at);
    present += hn::CountTrue(
        d, hn::AndNot(hn::IsNaN(value), hn::FirstN(d, HWY_MIN(count - at, kLanes<Full<double>>))));
  }
  return present;
}

void rank_quantiles(const MovingQuantileProblem& problem, const RankedPiece& given, int64_t head,
                    int64_t results) {
  const auto [values, count, ranks, order, words] = given;
  const int64_t present = score(values, count, ranks);
  const ScoreSort<int64_t, uint64_t> sort(ranks, count);
  sort.sort(order);
  auto* sorted = reinterpret_cast<double*>(order);
  for (int64_t rank = 0; rank < count; ++rank) {
    const int64_t place = sort.place_of(order[rank]);
    ranks[place] = rank;
    sorted[rank] = values[place] + 0.0;
  }

  // The NaNs are members too, above all others.
  const FilledWords filled(std::fill_n(words, count / 64 + 1, 0), count / 64 + 1);
  RankSet members(words, filled);
  const int64_t window = problem.windows.window();
  const int64_t least = problem.least;
  int64_t held = 0;
  int64_t known = 0;  // the count that `wanted` is for
  Ranks wanted{};
  int64_t tail = 0;
  const auto enter = [&, ranks = ranks ]() HWY_ATTR __attribute__((always_inline)) {
    const int64_t rank = ranks[tail++];
    members.insert(rank);
    held += rank < present ? 1 : 0;
  };
  while (tail < HWY_MIN(head + window - 1, count)) enter();
  const auto nan = bit_cast<double>(canonical_nan_bits(DType::kFloat64));
  for (double* out = values; out != values + results; ++out, ++head) {
    if (tail < count) enter();
    double result = nan;
    if (held >= least) {
      if (held != known) wanted = Ranks::of(problem.method, problem.q, known = held);
      const int64_t rank = members.select(wanted.lower);
      result = sorted[rank];
      if (wanted.fraction != 0) {
        result = strida::interpolated(result, sorted[members.after(rank)], wanted.fraction);
        if (std::isnan(result)) result = nan;
      }
    }
    *out = result;
    if (head < 0) continue;
    const int64_t rank = ranks[head];
    members.erase(rank);
    held -= rank < present ? 1 : 0;
  }
}

}  // namespace
}  // namespace strida::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace strida::cpu {

void rank_quantiles(const MovingQuantileProblem& problem, const RankedPiece& piece, int64_t head,
                    int64_t results) {
  STRIDA_FOR_ISA(rank_quantiles)(problem, piece, head, results);
}

}  // namespace strida::cpu
#endif
