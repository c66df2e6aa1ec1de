// Finds the best of one row's scores. Included once for each Highway target.
#if defined(STRIDA_RANKER_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef STRIDA_RANKER_INL
#undef STRIDA_RANKER_INL
#else
#define STRIDA_RANKER_INL
#endif

#include <algorithm>
#include <cstring>

#include "cpu/sort/kernels/keys.hpp"
#include "cpu/sort/kernels/sort-inl.hpp"
#include "cpu/topk/kernels/scores-inl.hpp"
#include "cpu/topk/kernels/select.hpp"
#include "cpu/topk/tuning.hpp"

HWY_BEFORE_NAMESPACE();
namespace strida::cpu::HWY_NAMESPACE {

// Up to this many scores are ranked by comparing all pairs.
inline constexpr int64_t kFew = tuning::topk::kFewScores;

// For each lane of `own`, how many of the scores are higher.
template <class Score>
HWY_INLINE hn::Vec<Full<Score>> count_higher(const Score* scores, int64_t count,
                                             hn::Vec<Full<Score>> own) {
  const Full<Score> d;
  auto even = hn::Zero(d);
  auto odd = hn::Zero(d);
  int64_t other = 0;
  for (; other + 1 < count; other += 2) {
    even = plus_one_if(d, hn::Gt(hn::Set(d, scores[other]), own), even);
    odd = plus_one_if(d, hn::Gt(hn::Set(d, scores[other + 1]), own), odd);
  }
  if (other < count) even = plus_one_if(d, hn::Gt(hn::Set(d, scores[other]), own), even);
  return hn::Add(even, odd);
}

// The ranks of the vector of scores at `first`: equal ones rank in the order that they come.
template <class Score>
HWY_INLINE hn::Vec<Full<Score>> ranks_of(const Score* scores, int64_t count, int64_t first) {
  const Full<Score> d;
  const auto own = hn::Load(d, scores + first);
  auto equals_before = hn::Zero(d);
  auto distances = hn::Iota(d, first);
  for (int64_t other = 0; other < HWY_MIN(count, first + kLanes<Full<Score>>) - 1; ++other) {
    const auto is_before = hn::Gt(distances, hn::Zero(d));
    equals_before =
        plus_one_if(d, hn::MaskedEq(is_before, hn::Set(d, scores[other]), own), equals_before);
    distances = hn::Sub(distances, hn::Set(d, 1));
  }
  return hn::Add(count_higher(scores, count, own), equals_before);
}

// The k-th highest of the scores, which it spoils. They have room for a padded copy behind them.
template <class Score>
HWY_INLINE Score kth_score(Score* scores, int64_t count, int64_t k) {
  using D = Full<Score>;
  if (count > kFew && k > 1) {
    // As unsigned keys, the highest comes first.
    constexpr Score kFlip = std::numeric_limits<Score>::max();
    for (int64_t first = 0; first < count; first += kLanes<D>) {
      hn::Store(hn::Xor(hn::Load(D(), scores + first), hn::Set(D(), kFlip)), D(), scores + first);
    }
    const auto bytes_at = [&](int64_t place) {
      return reinterpret_cast<std::byte*>(scores + place);
    };
    const int64_t rank = k - 1;
    uint64_t found = 0;
    key_kernels(sizeof(Score))
        .find_ranks(bytes_at(0), bytes_at(count + 2 * SelectKernels::kPadding), count, &rank, 1,
                    &found);
    return static_cast<Score>(found) ^ kFlip;
  }
  if (k == 1) return *std::max_element(scores, scores + count);
  auto lowest = hn::Set(D(), std::numeric_limits<Score>::max());
  for (int64_t first = 0; first < count; first += kLanes<D>) {
    const auto own = hn::LoadU(D(), scores + first);
    const auto wins = hn::And(hn::Lt(count_higher(scores, count, own), hn::Set(D(), k)),
                              hn::FirstN(D(), count - first));
    lowest = hn::Min(lowest, hn::IfThenElse(wins, own, lowest));
  }
  return hn::ReduceMin(D(), lowest);
}

// A cut-off that k scores are known to reach leaves a few more than k candidates; only those are
// ranked exactly. The cut-off comes from the whole row, so no order of the data can defeat it, and
// the buffers hold a whole row, so none can overflow.
template <class Score>
class Ranker {
 public:
  using D = Full<Score>;
  static constexpr int64_t kWidth = kLanes<D>;

  Ranker(const Wanted& wanted, int64_t length, std::byte* scratch)
      : length_(length),
        k_(wanted.k),
        selection_(wanted.selection),
        scores_(reinterpret_cast<Score*>(scratch)),
        positions_(scores_ +
                   round_up(length + 2 * SelectKernels::kPadding, SelectKernels::kPadding)),
        spare_(positions_ + (positions_ - scores_)) {}

  // To be filled before each call of rank, and padded to a whole vector with kLowest. Padding comes
  // last among equals, so it never wins.
  Score* scores() const { return scores_; }

  Score* positions() const { return positions_; }
  // Twice as long as scores(), and free between calls.
  std::byte* spare() const { return reinterpret_cast<std::byte*>(spare_); }

  HWY_NOINLINE void rank(uint32_t* winners) const {
    rank_candidates(first_candidates().count, winners);
  }

  struct Candidates {
    int64_t count;
    Score cut_off;  // k of them reach it
  };

  // Leaves from k to `most` candidates in scores() and positions(), in the row's order.
  HWY_NOINLINE Candidates thin_out(int64_t most) const {
    const Candidates candidates = first_candidates();
    return candidates.count <= most ? candidates : Candidates{k_, keep_winners(candidates.count)};
  }

  // Filters candidates that are far too many, as those from a sorted row are.
  HWY_INLINE int64_t thin_candidates(int64_t count) const {
    const int64_t maxima = round_up(2 * k_, kWidth);
    if (count < 3 * maxima) return count;
    hn::StoreU(hn::Set(D(), kLowest<Score>), D(), scores_ + count);
    return keep_above(count, cut_off(count, maxima), count - 1);
  }

  // For k or more candidates in scores() and positions().
  HWY_NOINLINE void rank_candidates(int64_t count, uint32_t* winners) const {
    if (count <= kFew) return rank_few(count, winners);
    if (selection_ == Selection::kKthValue) {
      *winners = static_cast<uint32_t>(positions_[place_of_kth(count)]);
      return;
    }
    if (selection_ == Selection::kSorted && count <= k_ + k_ / 2) return sort(count, winners);
    if (count > k_) keep_winners(count);
    if (selection_ == Selection::kSorted)
      return k_ <= kFew ? rank_few(k_, winners) : sort(k_, winners);
    const hn::Rebind<uint32_t, D> narrow;
    for (int64_t place = 0; place < k_; place += kWidth) {
      hn::StoreU(as_winners(hn::Load(D(), positions_ + place)), narrow, winners + place);
    }
  }

 private:
  HWY_INLINE Candidates first_candidates() const {
    const int64_t maxima = round_up(2 * k_, kWidth);
    if (length_ < 2 * maxima) return {keep_all(), kLowest<Score>};
    const Score bar = cut_off(length_, maxima);
    return {keep_from(bar), bar};
  }

  // The k-th highest of the maxima of `maxima` interleaved groups.
  HWY_INLINE Score cut_off(int64_t count, int64_t maxima) const {
    for (int64_t group = 0; group < maxima; group += kWidth) {
      auto highest = hn::Load(D(), scores_ + group);
#pragma GCC unroll 4
      for (int64_t place = group + maxima; place < count; place += maxima) {
        highest = hn::Max(highest, hn::Load(D(), scores_ + place));
      }
      hn::Store(highest, D(), spare_ + group);
    }
    return kth_score(spare_, maxima, k_);
  }

  // These three leave the candidates in scores_ and positions_, in the row's order.
  HWY_INLINE int64_t keep_all() const {
    for (int64_t place = 0; place < length_; place += kWidth) {
      hn::Store(hn::Iota(D(), place), D(), positions_ + place);
    }
    return length_;
  }

  HWY_INLINE int64_t keep_from(Score cut_off) const {
    const auto bar = hn::Set(D(), cut_off);
    const Score* scores = scores_;
    Score* kept = positions_;
    const int64_t length = length_;
    const int64_t enough = HWY_MAX(2 * k_, kFew / 2);
    auto positions = hn::Iota(D(), 0);
    int64_t count = 0;
    int64_t place = 0;
    const auto keep = [&](hn::Mask<D> mask) HWY_ATTR {
      count += hn::CompressStore(positions, mask, D(), kept + count);
      positions = hn::Add(positions, hn::Set(D(), kWidth));
    };
    // Once k scores have reached the cut-off, a later one must exceed it. That disposes of ties.
    for (; place < length && count < enough; place += kWidth)
      keep(hn::Ge(hn::Load(D(), scores + place), bar));
    for (; place < length; place += kWidth) keep(hn::Gt(hn::Load(D(), scores + place), bar));
    for (int64_t index = 0; index < count; ++index) scores_[index] = scores[kept[index]];
    return count;
  }

  // Also keeps those that equal `bar`, up to `last_place`. The scores are padded with kLowest.
  HWY_NOINLINE int64_t keep_above(int64_t count, Score bar, int64_t last_place) const {
    Score* scores = scores_;
    Score* positions = positions_;
    int64_t kept = 0;
    for (int64_t place = 0; place < count; place += kWidth) {
      const auto own = hn::Load(D(), scores + place);
      const auto in_time = hn::Le(hn::Iota(D(), place), hn::Set(D(), last_place));
      const auto stays =
          hn::Or(hn::Gt(own, hn::Set(D(), bar)), hn::MaskedEq(in_time, own, hn::Set(D(), bar)));
      hn::CompressStore(hn::Load(D(), positions + place), stays, D(), positions + kept);
      kept += hn::CompressStore(own, stays, D(), scores + kept);
    }
    return kept;
  }

  // Returns the score of the last.
  HWY_INLINE Score keep_winners(int64_t count) const {
    const int64_t last_place = place_of_kth(count);
    const Score last = scores_[last_place];
    keep_above(count, last, last_place);
    return last;
  }

  // Where the k-th candidate in rank is.
  HWY_NOINLINE int64_t place_of_kth(int64_t count) const {
    std::memcpy(spare_, scores_, count * sizeof(Score));
    const Score score = kth_score(spare_, count, k_);
    const auto last = hn::Set(D(), score);
    hn::StoreU(hn::Set(D(), kLowest<Score>), D(), scores_ + count);
    int64_t ties = k_;
    for (int64_t place = 0; place < count; place += kWidth) {
      ties -= hn::CountTrue(D(), hn::Gt(hn::Load(D(), scores_ + place), last));
    }
    int64_t place = 0;
    for (;; place += kWidth) {
      const int64_t here = hn::CountTrue(D(), hn::Eq(hn::Load(D(), scores_ + place), last));
      if (here >= ties) break;
      ties -= here;
    }
    while (scores_[place] != score || --ties > 0) ++place;
    return place;
  }

  HWY_INLINE void rank_few(int64_t count, uint32_t* winners) const {
    if (selection_ == Selection::kSorted) {
      HWY_ALIGN Score ranks[kFew];
      for (int64_t first = 0; first < count; first += kWidth) {
        hn::Store(ranks_of(scores_, count, first), D(), ranks + first);
      }
      const Score* positions = positions_;
      for (int64_t place = 0; place < count; ++place) winners[ranks[place]] = positions[place];
      return;
    }
    const auto first_rank = hn::Set(D(), selection_ == Selection::kKthValue ? k_ - 1 : 0);
    for (int64_t first = 0; first < count; first += kWidth) {
      const auto ranks = ranks_of(scores_, count, first);
      const auto wins = hn::And(hn::And(hn::Ge(ranks, first_rank), hn::Lt(ranks, hn::Set(D(), k_))),
                                hn::FirstN(D(), count - first));
      hn::StoreU(as_winners(hn::Compress(hn::Load(D(), positions_ + first), wins)),
                 hn::Rebind<uint32_t, D>(), winners);
      winners += hn::CountTrue(D(), wins);
    }
  }

  template <class Item>
  HWY_INLINE void sort_as(int64_t count, uint32_t* winners) const {
    const ScoreSort<Score, Item> order(scores_, count);
    auto* items = reinterpret_cast<Item*>(spare_);
    order.sort(items);
    const Score* positions = positions_;
    for (int64_t rank = 0, k = k_; rank < k; ++rank)
      winners[rank] = positions[order.place_of(items[rank])];
  }

  HWY_NOINLINE void sort(int64_t count, uint32_t* winners) const {
    if constexpr (sizeof(Score) == 4) {
      if (count <= tuning::topk::kMostSortedIn32Bits) return sort_as<uint32_t>(count, winners);
    }
    sort_as<uint64_t>(count, winners);
  }

  int64_t length_;
  int64_t k_;
  Selection selection_;
  Score* scores_;
  Score* positions_;
  Score* spare_;
};

}  // namespace strida::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
