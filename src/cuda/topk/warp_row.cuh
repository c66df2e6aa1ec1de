// A warp selects from a row of ranks in shared memory.
//
// The row is made of quads of four ranks, and each lane has a run of them. A cut-off leaves a few
// candidates, which are listed in order and ranked against one another. For a small k the cut-off
// comes from the lanes' best ranks. If too many pass that, as in a sorted or tied row, or if k is
// large, it comes from a bisection over the whole row.
#pragma once

#include "cuda/runtime/collectives.cuh"
#include "cuda/topk/rows.cuh"
#include "cuda/topk/tuning.hpp"
#include "cuda/topk/winners.cuh"

namespace strida::cuda::selecting {

inline constexpr int kQuad = 4;
inline constexpr int kMostQuadsPerLane = 15;  // a lane marks its ranks in 64 bits

// In shared memory. They are read four at a time, so the list is padded.
template <class Rank>
struct alignas(kPackBytes) WarpCandidates {
  typename Entries<Rank>::Entry entries[tuning::kSelectWarpCandidates + kQuad];
};

// The k-th rank lies from `low` to `high`. So many ranks are below `low`.
template <class Rank>
struct Bracket {
  Rank low;
  Rank high;
  int below;
};

// each(visit) visits this lane's ranks, of about `count` in the warp. Halves the bracket until it
// is one rank, or is_narrow(ranks below it, ranks up to its end).
template <class Rank, class Each, class IsNarrow>
STRIDA_DEVICE Bracket<Rank> bisect(Each each, int count, int k, IsNarrow is_narrow) {
  auto own = Span<Rank>::empty();
  each([&](Rank rank) { own.add(rank); });
  auto [low, high] = own.in_warp();
  int below = 0;
  int through = INT32_MAX;
  STRIDA_NO_UNROLL
  while (low < high && !is_narrow(below, through)) {
    const Rank middle = low + (high - low) / 2;
    uint32_t own_reached = 0;
    each([&](Rank rank) { own_reached += rank <= middle ? 1 : 0; });
    const auto reached = static_cast<int>(warp_sum(own_reached));
    const bool is_low = reached < k;
    Rank end = is_low ? middle + 1 : middle;
    if (reached == (is_low ? below : std::min(through, count))) {
      // That half was empty, so the end moves on to the nearest rank. Ties and the gap between the
      // signs then cost a round or two. Distances to ranks behind the end wrap, and are the
      // largest.
      const Rank flip = is_low ? 0 : ~Rank{0};
      Rank nearest = ~Rank{0};
      each([&](Rank rank) { nearest = std::min<Rank>(nearest, (rank ^ flip) - (end ^ flip)); });
      end = ((end ^ flip) + least_in_warp(nearest)) ^ flip;
    }
    if (is_low) {
      low = end;
      below = reached;
    } else {
      high = end;
      through = reached;
    }
  }
  return {low, high, below};
}

template <class Rank>
class WarpRow {
 public:
  // Of the ranks, about `count` are of elements. The others are the worst, and come last.
  STRIDA_DEVICE WarpRow(const Rank* ranks, int quads_per_lane, int count,
                        WarpCandidates<Rank>& candidates)
      : ranks_(ranks), quads_(quads_per_lane), count_(count), candidates_(candidates.entries) {}

  // Lists the winners' positions, which may overwrite the ranks. Only a k-th value may have a k
  // above the number of candidates. allows(place) tells a present element from an absent one where
  // their ranks cannot. Begins and ends with sync_warp.
  template <class Allows>
  STRIDA_DEVICE void select(const Rows& rows, int k, Selection selection, uint32_t* winners,
                            Allows allows) const {
    sync_warp();
    const Marks present = rows.masks.any ? marks_of_present(rows, k, allows) : ~Marks{0};
    Marks passed = 0;
    int count = kMostCandidates + 1;
    if (k <= tuning::kSelectWarpCutOffK) {
      const Rank bound = cut_off(k);
      passed = present & marks_where([&](Rank rank) { return rank <= bound; });
      count = static_cast<int>(warp_sum(count_marks(passed)));
    }
    if (count > kMostCandidates) {
      passed = narrow_down(present, k, selection == Selection::kKthValue);
      count = static_cast<int>(warp_sum(count_marks(passed)));
    }
    Entry* next = candidates_ + sum_before(count_marks(passed));
    for (; passed != 0; passed &= passed - 1) {
      const int position = first() + lowest_mark(passed);
      *next++ = Format::make(ranks_[position], position);
    }
    if (lane_id() < kQuad) candidates_[count + lane_id()] = ~Entry{0};
    sync_warp();
    rank_candidates(count, k, selection, winners);
    STRIDA_NO_UNROLL
    for (int slot = count + lane_id(); slot < k; slot += kWarpSize) winners[slot] = kNoWinner;
    sync_warp();
  }

 private:
  static constexpr int kMostCandidates = tuning::kSelectWarpCandidates;
  using Format = Entries<Rank>;
  using Entry = typename Format::Entry;
  using Quad = Pack<Rank, kQuad>;
  using Marks = uint64_t;  // a bit for each of the lane's ranks

  STRIDA_DEVICE static int count_marks(Marks marks) {
    return popcount(static_cast<uint32_t>(marks)) + popcount(static_cast<uint32_t>(marks >> 32));
  }
  STRIDA_DEVICE static int lowest_mark(Marks marks) {
    const auto low = static_cast<uint32_t>(marks);
    return lowest_set_bit(low != 0 ? low : static_cast<uint32_t>(marks >> 32)) +
           (low != 0 ? 0 : 32);
  }
  STRIDA_DEVICE static int roughly(int k) { return k + k / tuning::kSelectCutSlackShare + 1; }

  STRIDA_DEVICE int first() const { return lane_id() * quads_ * kQuad; }

  // From the last quad to the first.
  template <class Visit>
  STRIDA_DEVICE void for_each_quad(Visit visit) const {
    int at = quads_ * kQuad;
    STRIDA_NO_UNROLL
    do {
      at -= kQuad;
      visit(read_packs<Quad>(ranks_ + first() + at));
    } while (at > 0);
  }

  template <class Visit>
  STRIDA_DEVICE static void for_each_rank(const Quad& quad, Visit visit) {
    STRIDA_UNROLL
    for (int i = 0; i < kQuad; ++i) visit(quad[i]);
  }

  template <class Test>
  STRIDA_DEVICE Marks marks_where(Test test) const {
    Marks marks = 0;
    for_each_quad([&](const Quad& quad) {
      marks = marks << kQuad | mask_of<kQuad>([&](int i) { return test(quad[i]); });
    });
    return marks;
  }

  // It may leave out elements that cannot be among the k best.
  template <class Allows>
  STRIDA_DEVICE Marks marks_of_present(const Rows& rows, int k, Allows allows) const {
    Marks marks = marks_where([](Rank rank) { return rank != kAbsent<Rank>; });
    if (!rows.absent_can_tie || static_cast<int>(warp_sum(count_marks(marks))) >= k) return marks;
    STRIDA_NO_UNROLL
    for (int at = 0; at < quads_ * kQuad; ++at) {
      if (allows(first() + at)) marks |= Marks{1} << at;
    }
    return marks;
  }

  // A rank that at least k reach, and usually few more.
  STRIDA_DEVICE Rank cut_off(int k) const {
    Quad bests = make_pack<kQuad>([](int) { return ~Rank{0}; });
    for_each_quad([&](const Quad& quad) {
      bests = make_pack<kQuad>([&](int i) { return std::min(bests[i], quad[i]); });
    });
    if (k > tuning::kSelectWarpPickedK) {
      return bisect<Rank>([&](auto visit) { for_each_rank(bests, visit); }, kQuad * kWarpSize, k,
                          [&](int, int through) { return through <= roughly(k); })
          .high;
    }
    Rank own = std::min(std::min(bests[0], bests[1]), std::min(bests[2], bests[3]));
    STRIDA_NO_UNROLL
    for (int taken = 1; taken < k; ++taken) {
      if (own == least_in_warp(own)) own = ~Rank{0};
    }
    return least_in_warp(own);
  }

  // Marks few enough candidates. For a k-th value it leaves out the best, and lowers k by as many.
  STRIDA_DEVICE Marks narrow_down(Marks present, int& k, bool wants_kth) const {
    const int enough = wants_kth ? tuning::kSelectWarpKthCandidates
                                 : static_cast<int>(smaller(roughly(k), kMostCandidates));
    const auto bracket = bisect<Rank>(
        [&](auto visit) { for_each_quad([&](const Quad& quad) { for_each_rank(quad, visit); }); },
        count_, k,
        [&](int below, int through) { return through - (wants_kth ? below : 0) <= enough; });
    const Rank low = wants_kth ? bracket.low : 0;
    Marks marks =
        present & marks_where([&](Rank rank) { return rank - low <= bracket.high - low; });
    const int winning_ties = k - bracket.below;
    if (wants_kth) k = winning_ties;
    if (bracket.low != bracket.high) return marks;

    Marks tied = marks & marks_where([&](Rank rank) { return rank == bracket.high; });
    marks ^= tied;
    for (int tie = sum_before(count_marks(tied)) + 1; tied != 0 && tie <= winning_ties; ++tie) {
      if (!wants_kth || tie == winning_ties) marks |= tied & (0 - tied);
      tied &= tied - 1;
    }
    if (wants_kth) k = 1;
    return marks;
  }

  // The candidates are listed by position, so an unsorted result only drops the losers.
  STRIDA_DEVICE void rank_candidates(int count, int k, Selection selection,
                                     uint32_t* winners) const {
    int listed = 0;
    STRIDA_NO_UNROLL
    for (int done = 0; done < count; done += kWarpSize) {
      const int at = done + lane_id();
      const Entry own = at < count ? candidates_[at] : ~Entry{0};
      int slot = 0;
      STRIDA_NO_UNROLL
      for (int other = 0; other < count; other += kQuad) {
        const auto others = read_packs<Pack<Entry, kQuad>>(candidates_ + other);
        slot += popcount(mask_of<kQuad>([&](int i) { return others[i] < own; }));
      }
      bool wins = at < count && slot < k;
      if (selection == Selection::kUnsorted) {
        const uint32_t winning_lanes = ballot(wins);
        slot = listed + popcount(winning_lanes & lanes_below());
        listed += popcount(winning_lanes);
      } else if (selection == Selection::kKthValue) {
        wins = slot == k - 1;
        slot = 0;
      }
      if (wins) winners[slot] = Format::position(own);
    }
  }

  const Rank* ranks_;
  int quads_;
  int count_;
  Entry* candidates_;
};

}  // namespace strida::cuda::selecting
