// A block finds where to cut a source for its k best, and keeps what passes, in order.
//
// Since the order is kept, a cut needs no positions: of the ranks that tie at it, the first win.
// All threads make the same calls, with the same arguments.
#pragma once

#include "cuda/sort/histogram.cuh"
#include "cuda/topk/sources.cuh"

namespace strida::cuda::selecting {

inline constexpr int kBinsPerThread = 4;

// This comes first in shared memory, and the bins follow it. They are all zero between uses.
template <class Rank>
struct alignas(kPackBytes) CutState {
  STRIDA_DEVICE static CutState& get() { return *shared_memory<CutState>(); }
  STRIDA_DEVICE static uint32_t* bins() { return shared_memory<uint32_t>(sizeof(CutState)); }
  STRIDA_DEVICE static uint32_t* own_bins() { return bins() + thread_id() * kBinsPerThread; }
  STRIDA_DEVICE static void clear_bins() {
    write_packs(own_bins(), Pack<uint32_t, kBinsPerThread>{});
  }

  Span<Rank> span_of_warp[kWarpSize];
  BlockSums<uint32_t> sums[2];  // used in turn, which saves the barrier between two uses
  Bin<uint32_t> bin;
};

// Needs a barrier before it, and another before the next call.
template <class Source, class Rank = typename Source::Rank>
STRIDA_DEVICE Span<Rank> span_of(const Source& source) {
  Span<Rank>* of_warp = CutState<Rank>::get().span_of_warp;
  auto span = Span<Rank>::empty();
  for_each_rank(source, [&](Rank rank) { span.add(rank); });
  span = span.in_warp();
  if (lane_id() == 0) of_warp[warp_id()] = span;
  sync_block();
  if (lane_id() < thread_count() / kWarpSize) span = of_warp[lane_id()];
  return span.in_warp();
}

// Passes the ranks from `low` to just below `high`, and the first `ties` that equal `high`. Then
// it drops the first `skipped` of those.
template <class Rank>
struct Cut {
  STRIDA_DEVICE static Cut passing_all(int k) { return {0, ~Rank{0}, k, 0, k}; }

  Rank low;
  Rank high;
  int ties;
  int skipped;
  int k;  // the k-th of the source is this one of those that pass
};

// A cut that passes at most `enough`: the k best among them, or with `only_kth` the k-th. If the
// source has fewer than k, all pass. Needs a barrier before it.
template <class Source, class Rank = typename Source::Rank>
STRIDA_DEVICE Cut<Rank> find_cut(const Source& source, int k, int enough, bool only_kth) {
  using State = CutState<Rank>;
  if (thread_id() == 0) State::get().bin = {};
  const Span<Rank> span = span_of(source);
  KeyRange<Rank> range = {span.low, span.high - span.low};
  int rest = k;  // the k-th is this one in the range
  STRIDA_NO_UNROLL
  while (range.width != 0) {
    const int shift = range.shift_for(thread_count() * kBinsPerThread);
    for_each_rank(source, [&](Rank rank) { range.count(rank, shift, State::bins()); });
    sync_block();
    find_bin<kBinsPerThread, uint32_t>(
        State::bins(), thread_id(), rest,
        [](uint32_t own) { return State::get().sums[0].of(own).before; },
        [](const Bin<uint32_t>& bin) { State::get().bin = bin; });
    sync_block();
    // If x changes during the call, this may be any bin. The width shrinks all the same.
    const Bin<uint32_t> bin = State::get().bin;
    if (bin.inside == 0) break;
    range.narrow_to(bin.number, shift);
    rest = std::max(rest - static_cast<int>(bin.before & INT32_MAX), 1);
    if (bin.inside <= static_cast<uint32_t>(only_kth ? enough : std::max(enough - (k - rest), 0))) {
      break;
    }
  }
  if (!only_kth) return {0, range.high(), rest, 0, k};
  if (range.width != 0) return {range.low, range.high(), rest, 0, rest};
  return {range.low, range.low, rest, rest - 1, 1};
}

// Calls put(slot, number) for the first `room` that pass the cut, and returns how many pass. Ends
// with a barrier.
template <class Source, class Rank, class Put>
STRIDA_DEVICE int keep(const Source& source, const Cut<Rank>& cut, int room, Put put) {
  int kept = -cut.skipped;
  int ties_left = cut.ties;
  int turn = 0;
  for_each_share(source, [&](const auto& share) {
    uint32_t better = 0;
    uint32_t tied = 0;
    if (share.present != 0) {
      const auto ranks = source.ranks(share);
      const auto is_better = [&](int i) { return ranks[i] - cut.low < cut.high - cut.low; };
      better = share.present & mask_of<Source::kSize>(is_better);
      tied = share.present & mask_of<Source::kSize>([&](int i) { return ranks[i] == cut.high; });
    }
    // One sum counts both kinds, of which a round has fewer than 2^16.
    const auto sums = CutState<Rank>::get().sums[turn].of(popcount(better) << 16 | popcount(tied));
    turn ^= 1;
    const int ties = std::min(ties_left, static_cast<int>(sums.all & 0xffff));
    const int ties_before = std::min(ties, static_cast<int>(sums.before & 0xffff));
    uint32_t losers = tied;
    for (int tie = ties_before; tie < ties && losers != 0; ++tie) losers &= losers - 1;
    int slot = kept + static_cast<int>(sums.before >> 16) + ties_before;
    for (uint32_t own = better | (tied ^ losers); own != 0 && slot < room; own &= own - 1, ++slot) {
      if (slot >= 0) put(slot, share.first + lowest_set_bit(own));
    }
    kept += static_cast<int>(sums.all >> 16) + ties;
    ties_left -= ties;
  });
  sync_block();
  return kept > 0 ? kept : 0;
}

}  // namespace strida::cuda::selecting
