// Selection across rows that lie side by side: each lane keeps the best few of its own row.
#include <bit>
#include <cstdlib>

#include "cpu/runtime/kernels/by_type.hpp"
#include "cpu/sort/kernels/keys.hpp"
#include "cpu/topk/kernels/select.hpp"
#include "cpu/topk/tuning.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/topk/kernels/across.cpp"
#include "cpu/runtime/kernels/targets.hpp"
// After targets.hpp:
#include "cpu/topk/kernels/scores-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace strida::cpu::HWY_NAMESPACE {
namespace {

// The best kPlaces so far in each lane, best first. In memory: the scores, then the positions.
template <class Score, int kPlaces>
struct BestFew {
  using D = Full<Score>;
  using V = hn::Vec<D>;

  // Only the first `filled` places hold an element.
  HWY_INLINE void insert(V score, V position, int64_t filled) {
    auto beats_this = hn::Gt(score, scores[kPlaces - 1]);
    if (filled < kPlaces) beats_this = hn::SetMask(D(), true);
#pragma GCC unroll 8
    for (int place = kPlaces - 1; place > 0; --place) {
      auto beats_better = hn::Gt(score, scores[place - 1]);
      if (filled < place) beats_better = hn::SetMask(D(), true);
      positions[place] = hn::IfThenElse(beats_better, positions[place - 1],
                                        hn::IfThenElse(beats_this, position, positions[place]));
      scores[place] = hn::Max(scores[place], hn::Min(score, scores[place - 1]));
      beats_this = beats_better;
    }
    positions[0] = hn::IfThenElse(beats_this, position, positions[0]);
    scores[0] = hn::Max(scores[0], score);
  }

  V scores[kPlaces];
  V positions[kPlaces];
};

// Leaves a BestFew for each vector of rows in `scratch`.
template <class Scores, int kPlaces>
HWY_NOINLINE void find_best_few(const RankKey& key, const Columns& columns, std::byte* scratch) {
  using Score = typename Scores::Score;
  using D = Full<Score>;
  using Input = typename Scores::Input;
  const Scores score_of(key);
  const auto [first, length, step, width] = columns;
  // Each sweep reads a band of lines: few enough for the prefetchers, or for the level-1 cache.
  const int64_t band = HWY_MAX(8, tuning::topk::kBandBytes / HWY_MAX(std::abs(step), 1));
  for (int64_t begin = 0; begin < length; begin += band) {
    const int64_t end = HWY_MIN(length, begin + band);
    const auto next_band = static_cast<int64_t>(static_cast<uint64_t>(step) * band);
    auto* saved = reinterpret_cast<BestFew<Score, kPlaces>*>(scratch);
    for (int64_t row = 0; row < width; row += kLanes<D>, ++saved) {
      const std::byte* start = first + row * sizeof(hn::TFromD<Input>);
      const int64_t lanes = HWY_MIN(kLanes<D>, width - row);
      // Each line is a stream, which goes on in the next band.
      const int64_t beyond =
          (row - width) * static_cast<int64_t>(sizeof(hn::TFromD<Input>)) + kSideBySideLead;
      const int64_t ahead = beyond < 0 || end == length
                                ? kSideBySideLead
                                : next_band + HWY_MIN(beyond - (start - first), 0);
      const auto score_at = [&, step = step](int64_t position) HWY_ATTR {
        const std::byte* element = start + position * step;
        prefetch_to_level_2(element, ahead);
        return score_of(HWY_LIKELY(lanes == kLanes<D>) ? load_vector(Input(), element)
                                                       : load_part(Input(), element, lanes));
      };
      BestFew<Score, kPlaces> best;
#pragma GCC unroll 8
      for (int place = 0; place < kPlaces; ++place) {
        best.scores[place] = begin == 0 ? hn::Set(D(), kLowest<Score>) : saved->scores[place];
        best.positions[place] = begin == 0 ? hn::Zero(D()) : saved->positions[place];
      }
      int64_t position = begin;
      // Only an integer as wide as its score can tie with an empty place.
      if constexpr (kPlaces > 1 && std::is_same_v<hn::TFromD<Input>, std::make_unsigned_t<Score>>) {
        for (; position < HWY_MIN(end, kPlaces); ++position) {
          best.insert(score_at(position), hn::Set(D(), position), position);
        }
      }
      for (auto positions = hn::Set(D(), position); position < end; ++position) {
        const auto score = score_at(position);
        // Late in a long row, few elements are among the best.
        if (kPlaces < 4 || position < 32 * kPlaces * kLanes<D> / 4 ||
            !hn::AllFalse(D(), hn::Gt(score, best.scores[kPlaces - 1]))) {
          best.insert(score, positions, kPlaces);
        }
        positions = hn::Add(positions, hn::Set(D(), 1));
      }
#pragma GCC unroll 8
      for (int place = 0; place < kPlaces; ++place) {
        saved->scores[place] = best.scores[place];
        saved->positions[place] = best.positions[place];
      }
    }
  }
}

template <class Score>
HWY_NOINLINE void read_best_few(const Wanted& wanted, int64_t places, int64_t width,
                                std::byte* scratch, uint32_t* winners) {
  using D = Full<Score>;
  const int64_t padded = round_up(width, SelectKernels::kPadding);
  const int64_t first = wanted.k - wanted.winners();
  auto* positions = reinterpret_cast<hn::Vec<D>*>(scratch) + places;
  for (int64_t row = 0; row < width; row += kLanes<D>, positions += 2 * places) {
    for (int64_t next = 1; wanted.selection == Selection::kUnsorted && next < wanted.k; ++next) {
      for (int64_t place = next; place > 0; --place) {
        const auto lower = hn::Min(positions[place - 1], positions[place]);
        positions[place] = hn::Max(positions[place - 1], positions[place]);
        positions[place - 1] = lower;
      }
    }
    for (int64_t place = first; place < wanted.k; ++place) {
      hn::StoreU(as_winners(positions[place]), hn::Rebind<uint32_t, D>(),
                 winners + (place - first) * padded + row);
    }
  }
}

// Sorts a copy of the scores to learn the k-th, and then counts through its ties for the position.
template <class Scores>
HWY_NOINLINE void find_kth_by_sorting(const Wanted& wanted, const Columns& columns,
                                      uint32_t* positions) {
  using D = typename Scores::D;
  using Input = typename Scores::Input;
  const Scores score_of(wanted.key);
  const auto [first, length, step, width] = columns;
  hn::Vec<D> scores[tuning::topk::kLongestSortedAcross];
  hn::Vec<D> sorted[sorted_lane_room(tuning::topk::kLongestSortedAcross)];
  const LaneSort sort = lane_sort(sizeof(typename Scores::Score));
  Lookahead nothing;
  // Turns the highest score into the lowest unsigned key.
  const auto flip = hn::Set(D(), ~kLowest<typename Scores::Score>);
  for (int64_t row = 0; row < width; row += kLanes<D>) {
    const int64_t lanes = HWY_MIN(kLanes<D>, width - row);
    const std::byte* element = first + row * sizeof(hn::TFromD<Input>);
    for (int64_t place = 0; place < length; ++place) {
      prefetch(element, place * step + 128);
      sorted[place] = scores[place] = hn::Xor(
          flip, score_of(lanes == kLanes<D> ? load_vector(Input(), element + place * step)
                                            : load_part(Input(), element + place * step, lanes)));
    }
    sort(reinterpret_cast<std::byte*>(sorted), length, nothing);
    const auto kth = sorted[wanted.k - 1];
    auto rank = hn::Zero(D());
    for (int64_t place = 0; place < wanted.k - 1; ++place)
      rank = plus_one_if(D(), hn::Ne(sorted[place], kth), rank);
    // The position is the number of places that pass before the rank reaches k.
    auto position = hn::Zero(D());
    for (int64_t place = 0; place < length; ++place) {
      rank = plus_one_if(D(), hn::Eq(scores[place], kth), rank);
      position = plus_one_if(D(), hn::Lt(rank, hn::Set(D(), wanted.k)), position);
    }
    hn::StoreU(as_winners(position), hn::Rebind<uint32_t, D>(), positions + row);
  }
}

template <class Scores>
void select_across(const Wanted& wanted, const Columns& columns, std::byte* scratch,
                   uint32_t* positions) {
  if (wanted.k > SelectKernels::kMostAcross)
    return find_kth_by_sorting<Scores>(wanted, columns, positions);
  constexpr decltype(&find_best_few<Scores, 1>) kByLogPlaces[] = {
      &find_best_few<Scores, 1>, &find_best_few<Scores, 2>, &find_best_few<Scores, 4>,
      &find_best_few<Scores, 8>};
  const int log_places = std::bit_width<uint64_t>(wanted.k - 1);
  kByLogPlaces[log_places](wanted.key, columns, scratch);
  read_best_few<typename Scores::Score>(wanted, 1 << log_places, columns.width, scratch, positions);
}

constexpr auto kKernels = by_type([]<DType kType>() -> AcrossKernel {
  if constexpr (!is_complex(kType)) return &select_across<ScoresOf<kType>>;
  return nullptr;
});

}  // namespace
}  // namespace strida::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace strida::cpu {

AcrossKernel across_kernel(DType dtype) { return STRIDA_FOR_ISA(kKernels)[dtype]; }

}  // namespace strida::cpu
#endif
