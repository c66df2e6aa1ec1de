// What a block selects from. A source is a list of ranks, each with a number that rises along the
// list. It comes in count() shares of kSize, and a thread loads one share at a time.
#pragma once

#include "cuda/runtime/collectives.cuh"
#include "cuda/topk/rows.cuh"

namespace strida::cuda::selecting {

template <class Items>
struct Share {
  Items items;
  uint32_t present;  // bit i stands for item i
  int first;         // the number of item 0
};

// The size of a share's ranks, and of the smallest group: one sector of the cache.
inline constexpr int kShareBytes = 2 * kPackBytes;

// Ranks in shared memory, numbered by their places. The array is padded to whole shares.
template <class RankType>
class RankList {
 public:
  using Rank = RankType;
  static constexpr int kSize = kShareBytes / sizeof(Rank);
  using Loaded = Share<Pack<Rank, kSize>>;

  STRIDA_DEVICE RankList(const Rank* ranks, int length) : ranks_(ranks), length_(length) {}

  STRIDA_DEVICE int count() const { return (length_ + kSize - 1) / kSize; }
  STRIDA_DEVICE Loaded load(int share) const {
    const int first = share * kSize;
    const int present = length_ - first < kSize ? length_ - first : kSize;
    return {read_packs<Pack<Rank, kSize>>(ranks_ + first), (1U << present) - 1, first};
  }
  STRIDA_DEVICE Pack<Rank, kSize> ranks(const Loaded& share) const { return share.items; }

 private:
  const Rank* ranks_;
  int length_;
};

// The elements of a row, or of some of its groups, numbered by their positions.
template <class Raw, bool kIsFiltered>
class Elements {
 public:
  using Rank = cuda::Rank<Raw>;
  static constexpr int kSize = RankList<Rank>::kSize;
  using Loaded = Share<Packed<Raw, kSize>>;

  STRIDA_DEVICE Elements(const Rows& rows, const Reader<Raw>& reader, const RowMasks& masks)
      : rows_(rows),
        reader_(reader),
        masks_(masks),
        count_((reader.lead() + reader.length() - 1) / kSize + 1) {}

  // The groups are listed in order, in shared memory.
  STRIDA_DEVICE void narrow_to(const uint16_t* groups, int group_count, int log_packs) {
    groups_ = groups;
    log_shares_ = lowest_set_bit((Packed<Raw>::kSize << log_packs) / kSize);
    count_ = group_count << log_shares_;
  }

  STRIDA_DEVICE int count() const { return count_; }
  STRIDA_DEVICE Loaded load(int share) const {
    if (log_shares_ >= 0) {
      const int listed = share >> log_shares_;
      share += (groups_[listed] - listed) << log_shares_;
    }
    const int first = share * kSize - reader_.lead();
    const auto piece = kIsFiltered ? reader_.template filtered<kSize>(masks_, first)
                                   : reader_.template piece<kSize>(first);
    return {piece.raws, piece.present, first};
  }
  STRIDA_DEVICE Pack<Rank, kSize> ranks(const Loaded& share) const {
    return rows_.rank_of(share.items);
  }

 private:
  const Rows& rows_;
  const Reader<Raw>& reader_;
  const RowMasks& masks_;
  int count_;
  const uint16_t* groups_ = nullptr;
  int log_shares_ = -1;  // in a group, once there are groups
};

// The filtered elements of a row, a whole sector to a share even if they are narrower than their
// ranks. For a long row, which then takes fewer rounds with more bytes in flight.
template <class Raw>
struct Sectors {
  static constexpr int kSize = kShareBytes / sizeof(Raw);
  using Loaded = Share<Packed<Raw, kSize>>;

  STRIDA_DEVICE int count() const { return (reader.lead() + reader.length() - 1) / kSize + 1; }
  STRIDA_DEVICE Loaded load(int share) const {
    const int first = share * kSize - reader.lead();
    constexpr int kStep = Elements<Raw, true>::kSize;
    constexpr int kSteps = kSize / kStep;
    if (kSteps > 1 && reader.is_dense() && !rows.masks.any && first >= 0 &&
        first + kSize <= reader.length()) {
      return {reader.template interior<kSize>(first).raws, UINT32_MAX >> (32 - kSize), first};
    }
    // All at once, the addresses of single elements would not fit the registers.
    Pack<Packed<Raw, kStep>, kSteps> raws = {};
    uint32_t present = 0;
    STRIDA_NO_UNROLL
    for (int at = 0; at < kSize; at += kStep) {
      const auto piece = reader.template filtered<kStep>(masks, first + at);
      raws = make_pack<kSteps>([&](int i) { return i + 1 < kSteps ? raws[i + 1] : piece.raws; });
      present |= piece.present << at;
    }
    return {bit_cast<Packed<Raw, kSize>>(raws), present, first};
  }
  STRIDA_DEVICE auto ranks(const Loaded& share) const { return rows.rank_of(share.items); }

  const Rows& rows;
  const Reader<Raw>& reader;
  const RowMasks& masks;
};

// All threads call visit(share) equally often, while their next shares load. Each round of calls
// takes neighbouring shares, in the order of the threads. Beyond the last, nothing is present.
template <class Source, class Visit>
STRIDA_DEVICE void for_each_share(const Source& source, Visit visit) {
  typename Source::Loaded ahead = {};
  STRIDA_NO_UNROLL
  for (int next = 0; next < source.count() + thread_count(); next += thread_count()) {
    const auto share = ahead;
    ahead.present = 0;
    if (next + thread_id() < source.count()) ahead = source.load(next + thread_id());
    if (next > 0) visit(share);
  }
}

// Calls visit(rank) for this thread's part of the source.
template <class Source, class Visit>
STRIDA_DEVICE void for_each_rank(const Source& source, Visit visit) {
  for_each_share(source, [&](const auto& share) {
    if (share.present == 0) return;
    const auto ranks = source.ranks(share);
    STRIDA_UNROLL
    for (int i = 0; i < Source::kSize; ++i) {
      if ((share.present >> i & 1) != 0) visit(ranks[i]);
    }
  });
}

}  // namespace strida::cuda::selecting
