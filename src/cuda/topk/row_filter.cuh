// A warp goes through its share of a row, and offers the elements that beat a bar.
//
// It compares only each pack's best with the bar, and looks into the few packs that pass. Ids are
// read for their elements alone.
#pragma once

#include "cuda/topk/filtered_packs.cuh"
#include "cuda/topk/running_best.cuh"

namespace strida::cuda::selecting {

// Element j has id `first + j`, unless the ids are in memory.
struct RowIds {
  STRIDA_DEVICE int64_t operator[](int position) const {
    return start == nullptr ? first + position : load_integer(start + position * stride, type);
  }

  const std::byte* start;
  int64_t stride;
  int64_t first;
  DType type;
};

template <class Raw>
class RowFilter {
 public:
  using Entry = Contender<Rank<Raw>>;

  STRIDA_DEVICE RowFilter(const Rows& rows, const Reader<Raw>& reader, const RowMasks& masks,
                          const RowIds& ids)
      : rows_(rows), reader_(reader), masks_(masks), ids_(ids), packs_(rows, reader, masks) {
    const auto last_round = static_cast<uint32_t>((reader.packs() - 1) / (thread_count() * kLoads));
    log_rounds_ = 32 - leading_zeros(last_round);
  }

  // Goes on until the list is full, or this warp's share ends. True if there is more to do.
  STRIDA_DEVICE bool offer_to(const RunningBest<Rank<Raw>>& best, const Entry& bar) {
    const int last_tie = last_tie_with(bar);
    STRIDA_NO_UNROLL
    for (;;) {
      offer_marked(best, bar);
      if (ballot(marks_ != 0) != 0) return true;
      if (is_through()) return false;
      uint32_t passed = 0;
      STRIDA_NO_UNROLL
      do {
        passed = next_packs(bar.rank, last_tie);
      } while (ballot(passed != 0) == 0 && !is_through());
      mark_elements(passed, bar.rank, last_tie);
    }
  }

 private:
  static constexpr int kLoads = FilteredPacks<Raw>::kLoads;
  static constexpr int kPerPack = Packed<Raw>::kSize;
  using Marks = std::conditional_t<(kLoads * kPerPack > 32), uint64_t, uint32_t>;

  STRIDA_DEVICE bool is_through() const { return round_ >> log_rounds_ != 0; }
  STRIDA_DEVICE int first_of(int load) const { return reader_.first_of(first_ + load * kWarpSize); }

  // Beyond this position, an element that ties with the bar loses by its id.
  STRIDA_DEVICE int last_tie_with(const Entry& bar) const {
    if (ids_.start != nullptr) return INT32_MAX;
    const auto first = static_cast<uint64_t>(ids_.first);
    return bar.id < first ? -1 : static_cast<int>(std::min<uint64_t>(bar.id - first, INT32_MAX));
  }

  template <int kCount>
  STRIDA_DEVICE uint32_t passing(const Pack<Rank<Raw>, kCount>& ranks, Rank<Raw> bar,
                                 int last_tie) const {
    const bool ties_pass = first_of(0) <= last_tie;
    if (!ties_pass && bar == 0) return 0;
    const Rank<Raw> worst = bar - (ties_pass ? 0 : 1);
    return mask_of<kCount>([&](int i) { return ranks[i] <= worst; });
  }

  // Marks the next round's packs that may hold a winner. Rounds go in bit-reversed order, so that
  // in a sorted row only a few of them raise the bar.
  STRIDA_DEVICE uint32_t next_packs(Rank<Raw> bar, int last_tie) {
    const int warp_first =
        (reverse_bits(round_++, log_rounds_) * thread_count() + warp_id() * kWarpSize) * kLoads;
    first_ = warp_first + lane_id();
    if (warp_first >= reader_.packs()) return 0;
    if (packs_.end() == 0) return (1U << kLoads) - 1;
    return passing(packs_.bests(first_, 0), bar, last_tie);
  }

  STRIDA_DEVICE void mark_elements(uint32_t packs, Rank<Raw> bar, int last_tie) {
    STRIDA_NO_UNROLL
    for (; packs != 0; packs &= packs - 1) {
      const int load = lowest_set_bit(packs);
      const auto piece = reader_.template piece<kPerPack>(first_of(load));
      const auto ranks = rows_.rank_of(piece.raws);
      const uint32_t passed = piece.present & passing(ranks, bar, last_tie);
      marks_ |= Marks{rows_.kept<Raw>(masks_, first_of(load), ranks, passed)} << (load * kPerPack);
    }
  }

  // Those that find the list full stay marked.
  STRIDA_DEVICE void offer_marked(const RunningBest<Rank<Raw>>& best, const Entry& bar) {
    STRIDA_NO_UNROLL
    for (; marks_ != 0; marks_ &= marks_ - 1) {
      const int mark = 8 * sizeof(Marks) - 1 - leading_zeros(marks_ & (0 - marks_));
      const int position = first_of(mark / kPerPack) + mark % kPerPack;
      const Raw raw = reader_.element(position);
      const int64_t id = ids_[position];
      const Entry entry = {static_cast<uint64_t>(id), rows_.rank_of(raw), raw};
      if (id >= 0 && entry < bar && !best.offer(entry)) return;
    }
  }

  const Rows& rows_;
  const Reader<Raw>& reader_;
  const RowMasks& masks_;
  const RowIds& ids_;
  FilteredPacks<Raw> packs_;
  int log_rounds_;
  int round_ = 0;
  int first_ = 0;    // this lane's first pack in the latest round
  Marks marks_ = 0;  // the elements of that round that are still to be offered
};

}  // namespace strida::cuda::selecting
