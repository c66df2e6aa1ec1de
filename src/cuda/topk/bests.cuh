// The best rank in each group of a row, found at the speed of a max.
//
// A group is a power of two of neighbouring packs. One with nothing present gets kAbsent.
#pragma once

#include "cuda/topk/filtered_packs.cuh"

namespace strida::cuda::selecting {

// Joins ranks, in the form of a comparison.
template <class Rank>
struct KeepLeast {
  STRIDA_DEVICE Rank join(Rank a, Rank b) const { return a < b ? a : b; }
  STRIDA_DEVICE Rank leave(Rank best) const { return best; }
};

template <class Raw>
class GroupBests {
 public:
  // A group has 2^log_packs packs, and at least two. The first begins at the row's aligned lead.
  STRIDA_DEVICE GroupBests(const Rows& rows, const Reader<Raw>& reader, const RowMasks& masks,
                           int log_packs)
      : rows_(rows), reader_(reader), masks_(masks), log_packs_(log_packs) {}

  STRIDA_DEVICE int count() const { return ((reader_.packs() - 1) >> log_packs_) + 1; }

  // For a row of at least three groups. Ends with a barrier.
  template <bool kIsFiltered>
  STRIDA_DEVICE void find(Rank<Raw>* bests) const {
    for (int group = thread_id(); group < count(); group += thread_count()) {
      bests[group] = ~Rank<Raw>{0};
    }
    sync_block();
    if constexpr (kIsFiltered) {
      const FilteredPacks<Raw> packs(rows_, reader_, masks_);
      read_filtered(packs, bests);
      read_others<true>(packs.begin(), packs.end(), bests);
    } else {
      if (reader_.is_dense()) with_comparison([&](auto compare) { read_interior(compare, bests); });
      read_others<false>(interior_begin(), interior_end(), bests);
    }
    sync_block();
  }

 private:
  static constexpr int kPerPack = Packed<Raw>::kSize;
  // A warp loads so many packs for each lane at once. Three rounds of shuffles then leave each lane
  // with the best of eight neighbouring packs.
  static constexpr int kLoads = 8;

  // The interior is the packs that lie whole in a dense row.
  STRIDA_DEVICE int interior_begin() const { return reader_.lead() != 0 ? 1 : 0; }
  STRIDA_DEVICE int interior_end() const {
    return reader_.is_dense() ? (reader_.lead() + reader_.length()) / kPerPack : 0;
  }

  template <DType kType, class Visit>
  STRIDA_DEVICE void with_direction(Visit visit) const {
    if (rows_.largest) return visit(CompareFloats<kType, true>{rows_.rank_of});
    visit(CompareFloats<kType, false>{rows_.rank_of});
  }

  template <class Visit>
  STRIDA_DEVICE void with_comparison(Visit visit) const {
    if constexpr (sizeof(Raw) == 1) {
      if (is_float(rows_.type)) return visit(CompareFloat8{rows_.rank_of});
    } else if constexpr (sizeof(Raw) == 2) {
      if (rows_.type == DType::kFloat16) return with_direction<DType::kFloat16>(visit);
      if (rows_.type == DType::kBFloat16) return with_direction<DType::kBFloat16>(visit);
    } else if constexpr (sizeof(Raw) == 4) {
      if (rows_.type == DType::kFloat32) return with_direction<DType::kFloat32>(visit);
    }
    if constexpr (sizeof(Raw) < 4) {
      visit(CompareNarrowIntegers<Raw>{rows_.rank_of});
    } else {
      visit(CompareRanks<Raw>{rows_.rank_of});
    }
  }

  // Each contender covers kCovered neighbouring packs. A round of shuffles doubles that and
  // halves their number, until one covers a group or only one is left.
  template <int kCovered = 1, class Compare, class Unit, int kCount>
  STRIDA_DEVICE void join_lanes(const Compare& compare, const Pack<Unit, kCount>& own, int first,
                                Rank<Raw>* bests) const {
    if constexpr (kCount > 1) {
      if (kCovered < std::max(1 << log_packs_, 2)) {
        const bool is_upper = (lane_id() & kCovered) != 0;
        const auto joined = make_pack<kCount / 2>([&](int i) {
          const Unit given = is_upper ? own[2 * i] : own[2 * i + 1];
          return compare.join(is_upper ? own[2 * i + 1] : own[2 * i], shuffle_xor(given, kCovered));
        });
        return join_lanes<2 * kCovered>(compare, joined, first, bests);
      }
    }
    STRIDA_UNROLL
    for (int i = 0; i < kCount; ++i) {
      // What lies beyond the row beats nothing, so it can go to the last group.
      const int pack = first + (i * kCovered + lane_id() % kCovered) * kWarpSize;
      atomic_min(bests + std::min(pack >> log_packs_, count() - 1), compare.leave(own[i]));
    }
  }

  // The loop has no branch before its shuffles: a lane beyond the interior loads a pack inside it,
  // and enters the filler in its place.
  template <class Compare>
  STRIDA_DEVICE void read_interior(const Compare& compare, Rank<Raw>* bests) const {
    const int begin = interior_begin();
    const int last = interior_end() - 1;
    const int lead = reader_.lead();
    const auto filler = compare.enter(Packed<Raw>::filled(static_cast<Raw>(rows_.filler)).units[0]);
    STRIDA_NO_UNROLL
    for (int first = warp_id() * kLoads * kWarpSize + lane_id(); first - lane_id() <= last;
         first += thread_count() * kLoads) {
      // Each load's own position would take a register, and the last loads would then wait.
      const int reach = last - first;
      const auto loaded = [&](int i) {
        return first + std::min(i == 0 ? std::max(begin - first, 0) : i * kWarpSize, reach);
      };
      const auto packs = make_pack<kLoads>([&](int i) {
        return reader_.template interior<kPerPack>(loaded(i) * kPerPack - lead).raws;
      });
      const auto own = make_pack<kLoads>([&](int i) {
        const auto best = contender_of(compare, packs[i]);
        return i * kWarpSize <= reach && (i > 0 || first >= begin) ? best : filler;
      });
      join_lanes(compare, own, first, bests);
    }
  }

  STRIDA_DEVICE void read_filtered(const FilteredPacks<Raw>& packs, Rank<Raw>* bests) const {
    constexpr int kAtOnce = FilteredPacks<Raw>::kLoads;
    STRIDA_NO_UNROLL
    for (int first = warp_id() * kAtOnce * kWarpSize + lane_id(); first - lane_id() < packs.end();
         first += thread_count() * kAtOnce) {
      join_lanes(KeepLeast<Rank<Raw>>{}, packs.bests(first, kAbsent<Rank<Raw>>), first, bests);
    }
  }

  // The packs on either side of the interior. A row with gaps has no others.
  template <bool kIsFiltered>
  STRIDA_DEVICE void read_others(int begin, int end, Rank<Raw>* bests) const {
    const int skipped = end - begin;
    STRIDA_NO_UNROLL
    for (int other = thread_id(); other < reader_.packs() - skipped; other += thread_count()) {
      const int pack = other < begin ? other : other + skipped;
      const auto piece = reader_.template piece<kPerPack>(reader_.first_of(pack));
      auto ranks = rows_.rank_of(piece.raws);
      if constexpr (kIsFiltered) {
        ranks = only(rows_.kept<Raw>(masks_, reader_.first_of(pack), ranks, piece.present), ranks);
      }
      atomic_min(bests + (pack >> log_packs_), least_of(ranks));
    }
  }

  const Rows& rows_;
  const Reader<Raw>& reader_;
  const RowMasks& masks_;
  int log_packs_;
};

}  // namespace strida::cuda::selecting
