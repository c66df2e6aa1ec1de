// Radix selection reads a part one tile at a time.
#pragma once

#include "cuda/topk/parts.cuh"
#include "cuda/topk/sources.cuh"
#include "cuda/topk/tuning.hpp"

namespace strida::cuda::selecting {

// How a tile is dealt to the threads.
enum class Deal : uint8_t {
  kByPack,  // in turn, 16 bytes each: the fewest cache lines for each load
  kInOrder  // all of a thread's elements come before the next thread's
};

// Tiles begin at aligned addresses, so the first may begin before the part does.
template <class Raw, Deal kDeal = Deal::kByPack>
class Tiles {
 public:
  static constexpr int kThreads = tuning::kSelectRadixThreads;
  static constexpr int kPerThread = tuning::kSelectRadixPerThread / (sizeof(Raw) == 8 ? 2 : 1);
  static constexpr int kSize = kPerThread * kThreads;
  using Ranks = Pack<Rank<Raw>, kPerThread>;

  STRIDA_DEVICE Tiles(const Rows& rows, const Part& part, const RowMasks& masks)
      : rows_(rows), reader_(rows, part.start, part.length), masks_(masks), lead_(reader_.lead()) {}

  // Of this thread's i-th element.
  STRIDA_DEVICE int position(int tile, int i) const {
    if (kDeal == Deal::kInOrder) return first(tile) + thread_id() * kPerThread + i;
    return first(tile) + thread_id() * kPerPack +
           (i / kPerPack * kThreads * kPerPack + i % kPerPack);
  }

  // Calls visit(tile, ranks, mask of those present) while the next tile loads.
  template <class Visit>
  STRIDA_DEVICE void for_each(Visit visit) const {
    if constexpr (kDeal == Deal::kByPack) {
      if (rows_.masks.any) return for_each_filtered(visit);
    }
    const int count = reader_.length() == 0 ? 0 : (lead_ + reader_.length() - 1) / kSize + 1;
    Loaded ahead = {};
    STRIDA_NO_UNROLL
    for (int tile = -1; tile < count; ++tile) {
      const Ranks ranks = make_pack<kPerThread>(
          [&](int i) { return rows_.rank_of(ahead.packs[i / kPerPack][i % kPerPack]); });
      uint32_t present = ahead.present;
      if (tile + 1 < count) ahead = load(tile + 1);
      if (kDeal == Deal::kInOrder && rows_.masks.any) {
        present = rows_.kept<Raw>(masks_, position(tile, 0), ranks, present);
      }
      if (tile >= 0) visit(tile, ranks, present);
    }
  }

 private:
  static constexpr int kPerPack = Packed<Raw>::kSize;
  struct Loaded {
    Packed<Raw> packs[kPerThread / kPerPack];
    uint32_t present;
  };

  STRIDA_DEVICE int first(int tile) const { return tile * kSize - lead_; }

  // Where the order is free, filters have a loop of their own, and cost the other nothing. It
  // visits fewer ranks at a time, and has no tiles.
  template <class Visit>
  STRIDA_DEVICE void for_each_filtered(Visit visit) const {
    const Elements<Raw, true> elements(rows_, reader_, masks_);
    for_each_share(elements,
                   [&](const auto& share) { visit(0, elements.ranks(share), share.present); });
  }

  template <class PieceAt>
  STRIDA_DEVICE Loaded join(int tile, PieceAt piece_at) const {
    Loaded loaded = {};
    STRIDA_UNROLL
    for (int i = 0; i < kPerThread; i += kPerPack) {
      const auto piece = piece_at(position(tile, i));
      loaded.packs[i / kPerPack] = piece.raws;
      loaded.present |= piece.present << i;
    }
    return loaded;
  }

  STRIDA_DEVICE Loaded load(int tile) const {
    if (reader_.is_dense() && first(tile) >= 0 && first(tile) + kSize <= reader_.length()) {
      return join(tile, [&](int at) { return reader_.template interior<kPerPack>(at); });
    }
    return join(tile, [&](int at) { return reader_.template piece<kPerPack>(at); });
  }

  const Rows& rows_;
  Reader<Raw> reader_;
  RowMasks masks_;
  int lead_;
};

}  // namespace strida::cuda::selecting
