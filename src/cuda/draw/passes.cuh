// The passes of a draw over some tiles of a row. Each warp works alone, and none ends with a
// barrier.
#pragma once

#include "cuda/draw/notes.cuh"

namespace strida::cuda::drawing {

// Notes the slices' peaks, and returns the rank of this warp's largest logit.
template <class Raw, class Real = RealOf<Raw>>
STRIDA_DEVICE Rank<Real> note_peaks(const Tiles<Raw>& row, Range tiles, const Notes<Real>& notes) {
  Rank<Real> best = rank_of(-kInfinite<Real>);
  for_each_tile(tiles, [&](int64_t tile) {
    const auto packs = row(tile);
    Rank<Real> own = 0;
    STRIDA_UNROLL
    for (int slice = 0; slice < kTileSlices; ++slice) {
      const Rank<Real> peak = least_in_warp(rank_of_peak(row, packs[slice]));
      best = std::min(best, peak);
      if (lane_id() == slice) own = peak;
    }
    if (lane_id() < kTileSlices)
      notes.peaks()[tile * kTileSlices + widened(lane_id())] = logit_of<Real>(own);
  });
  return best;
}

template <class Real>
STRIDA_DEVICE bool tile_reaches(const Notes<Real>& notes, int64_t tile, Real logit) {
  return ballot(notes.peaks()[tile * kTileSlices + widened(lane_id()) % kTileSlices] >= logit) != 0;
}

// Adds a lane's candidates to the list.
template <class Raw, class Real = RealOf<Raw>>
class Lister {
 public:
  STRIDA_DEVICE Lister(const Tiles<Raw>& row, const Notes<Real>& notes)
      : row_(row), notes_(notes) {}

  // The bits are those of for_each_token, for the packs that begin at first_of(i).
  template <class FirstOf>
  STRIDA_DEVICE void add(uint32_t bits, FirstOf first_of) {
    if (bits == 0 || is_full_) return;
    uint32_t slot = atomic_add(&notes_.listed(), popcount(bits));
    is_full_ = slot + popcount(bits) > notes_.room();
    STRIDA_NO_UNROLL
    for (; bits != 0 && !is_full_; bits &= bits - 1, ++slot) {
      const int bit = lowest_set_bit(bits);
      const int64_t position = first_of(bit / kPerPack) + bit % kPerPack;
      notes_.logits()[slot] = row_.stored(position);
      notes_.positions()[slot] = position;
    }
  }

 private:
  static constexpr int kPerPack = Tiles<Raw>::kPerPack;

  const Tiles<Raw>& row_;
  const Notes<Real>& notes_;
  bool is_full_ = false;  // it stops counting then, so the count cannot wrap
};

// Lists the tokens from `low` up, which is above -inf. It reads only the slices that have one. The
// best tokens of a real row crowd together, so neighbouring slices go to different warps.
template <class Raw, class Real = RealOf<Raw>>
STRIDA_DEVICE void list_from(Real low, const Tiles<Raw>& row, Range tiles,
                             const Notes<Real>& notes) {
  const int warps = warp_count();
  const int64_t end = tiles.end * kTileSlices;
  Lister<Raw> lister(row, notes);
  STRIDA_NO_UNROLL
  for (int64_t first = tiles.begin * kTileSlices + widened(warp_id()); first < end;
       first += widened(thread_count())) {
    const int64_t own = first + widened(lane_id() * warps);
    uint32_t wanted = ballot(own < end && notes.peaks()[own] >= low);
    STRIDA_NO_UNROLL
    while (wanted != 0) {
      uint32_t lanes = 0;  // a byte for each pack, which is kWarpSize if none is left
      STRIDA_UNROLL
      for (int i = 0; i < kTileSlices; ++i, wanted &= wanted - 1) {
        lanes |= (wanted != 0 ? lowest_set_bit(wanted) : kWarpSize) << 8 * i;
      }
      const auto first_of = [&](int i) {
        const int lane = static_cast<int>(lanes >> 8 * i & 0xff);
        return lane < kWarpSize ? row.first_in(first + lane * warps) : row.length();
      };
      uint32_t inside = 0;
      row.for_each_token(row.packs_at(first_of), [&](int bit, Real logit) {
        if (logit >= low) inside |= 1U << bit;
      });
      lister.add(inside, first_of);
    }
  }
}

// Lists the window's tokens, and notes each tile's sums. It leaves out the tiles below `floor`,
// which is not above the window. For plain rows.
template <class Raw, class Real = RealOf<Raw>>
STRIDA_DEVICE void weigh_around(Window<Real> window, Real floor, bool is_for_top_k,
                                PlainWeights<Real> weight_of, const Tiles<Raw>& row, Range tiles,
                                const Notes<Real>& notes) {
  Lister<Raw> lister(row, notes);
  for_each_tile(tiles, [&](int64_t tile) {
    TileSums<Real> sums = {};
    uint32_t above = 0;
    uint32_t reaching = 0;
    if (tile_reaches(notes, tile, floor)) {
      row.for_each_token(row(tile), [&](int bit, Real logit) {
        const uint64_t weight = weight_of(logit);
        sums.for_cut += weight;
        if (logit >= window.low) reaching |= 1U << bit;
        if (logit > window.high) {
          sums.above += weight;
          above |= 1U << bit;
        }
      });
      if (is_for_top_k) sums.for_cut = popcount(above);
      sums = {mass_of_tile(sums.above), mass_of_tile(sums.for_cut)};
    }
    if (lane_id() == 0) notes.tile_sums()[tile] = sums;
    lister.add(reaching & ~above, [&](int i) { return row.first_in(tile * kTileSlices + i); });
  });
}

}  // namespace strida::cuda::drawing
