// The best rank among the present elements of each pack, for the straight loops that take filters.
//
// The filters and the type are chosen by branches that a whole launch takes alike, each around the
// work of several packs. So there is one loop for each width, and not one for each combination.
#pragma once

#include "cuda/topk/compare.cuh"
#include "cuda/topk/tuning.hpp"

namespace strida::cuda::selecting {

template <class Raw>
class FilteredPacks {
 public:
  // Each byte takes a register once it is ranked.
  static constexpr int kLoads = tuning::kSelectFilteredLoads / (sizeof(Raw) == 1 ? 2 : 1);
  using Ranks = Pack<Rank<Raw>, kLoads>;

  STRIDA_DEVICE FilteredPacks(const Rows& rows, const Reader<Raw>& reader, const RowMasks& masks)
      : rows_(rows), reader_(reader), masks_(masks) {
    const bool is_masked = rows.masks.has_bytes || rows.masks.has_words;
    begin_ = (reader.lead() + (is_masked ? Masks::kReachBefore : 0) + kPerPack - 1) / kPerPack;
    end_ = (reader.lead() + reader.length() - (is_masked ? Masks::kReachBehind : 0)) / kPerPack;
    if (end_ <= begin_ || !reader.is_dense() || !rows.masks.are_dense()) begin_ = end_ = 0;
  }

  // The interior: the packs that this class can read. Both are 0 if there are none.
  STRIDA_DEVICE int begin() const { return begin_; }
  STRIDA_DEVICE int end() const { return end_; }

  // Of the packs `first`, `first + kWarpSize` and so on. One with nothing present gets kAbsent, and
  // one outside the interior gets `outside`. The interior must not be empty.
  STRIDA_DEVICE Ranks bests(int first, Rank<Raw> outside) const {
    const auto wanted = [&](int i) { return first + i * kWarpSize; };
    const auto loaded = [&](int i) {
      return std::min(i == 0 ? std::max(wanted(i), begin_) : wanted(i), end_ - 1);
    };
    const auto at = make_pack<kLoads>([&](int i) { return reader_.first_of(loaded(i)); });
    const auto packs =
        make_pack<kLoads>([&](int i) { return reader_.template interior<kPerPack>(at[i]).raws; });
    const Ranks ranks = bests_of(packs, allowed(at));
    return make_pack<kLoads>([&](int i) { return loaded(i) == wanted(i) ? ranks[i] : outside; });
  }

 private:
  static constexpr int kPerPack = Packed<Raw>::kSize;
  using Packs = Pack<Packed<Raw>, kLoads>;
  using Marks = Pack<uint32_t, kLoads>;

  STRIDA_DEVICE Marks allowed(const Pack<int, kLoads>& at) const {
    Marks marks = make_pack<kLoads>([](int) { return (1U << kPerPack) - 1; });
    if (rows_.masks.has_bytes) {
      marks = make_pack<kLoads>(
          [&](int i) { return marks[i] & Masks::of_dense_bytes<kPerPack>(masks_, at[i]); });
    }
    if (rows_.masks.has_words) {
      marks =
          make_pack<kLoads>([&](int i) { return marks[i] & Masks::of_dense_words(masks_, at[i]); });
    }
    return marks;
  }

  STRIDA_DEVICE Ranks bests_of(Packs packs, const Marks& marks) const {
    const Rank<Raw> skipped = rows_.masks.skipna ? rows_.rank_of.of_nan<Raw>() : kAbsent<Rank<Raw>>;
    const auto unless_out = [&](bool is_allowed, Rank<Raw> rank) {
      return is_allowed && rank != skipped ? rank : kAbsent<Rank<Raw>>;
    };
    if constexpr (sizeof(Raw) == 2 || sizeof(Raw) == 4) {
      if (rows_.masks.has_bytes || rows_.masks.has_words) {
        packs = make_pack<kLoads>([&](int i) { return with_filler(packs[i], marks[i]); });
      }
      const Ranks ranks = compared(packs);
      return make_pack<kLoads>([&](int i) { return unless_out(marks[i] != 0, ranks[i]); });
    } else {
      // No instruction compares all the types of these widths, so each element is ranked.
      return make_pack<kLoads>([&](int i) {
        return least_of(make_pack<kPerPack>([&](int j) {
          return unless_out((marks[i] >> j & 1) != 0, rows_.rank_of(packs[i][j]));
        }));
      });
    }
  }

  STRIDA_DEVICE Packed<Raw> with_filler(Packed<Raw> pack, uint32_t allowed) const {
    constexpr int kPerUnit = Packed<Raw>::kPerUnit;
    const uint32_t filler = Packed<Raw>::filled(static_cast<Raw>(rows_.filler)).units[0];
    STRIDA_UNROLL
    for (int i = 0; i < kPerPack; ++i) {
      const uint32_t field = uint32_t{static_cast<Raw>(~0U)} << (8 * sizeof(Raw) * (i % kPerUnit));
      uint32_t& unit = pack.units[i / kPerUnit];
      if ((allowed >> i & 1) == 0) unit = (unit & ~field) | (filler & field);
    }
    return pack;
  }

  template <class Compare>
  STRIDA_DEVICE static Ranks by(const Compare& compare, const Packs& packs) {
    return make_pack<kLoads>([&](int i) { return compare.leave(contender_of(compare, packs[i])); });
  }

  template <DType kType>
  STRIDA_DEVICE Ranks as_floats(const Packs& packs) const {
    if (rows_.largest && !rows_.masks.skipna) {
      return by(CompareFloats<kType, true>{rows_.rank_of}, packs);
    }
    constexpr uint32_t kSigns = sizeof(Raw) == 4 ? 0x80000000 : 0x80008000;
    return by(CompareNumbers<kType>{{rows_.rank_of}, rows_.largest ? kSigns : 0}, packs);
  }

  // With skipna, a pack gives NaN's rank only if it holds nothing else.
  STRIDA_DEVICE Ranks compared(const Packs& packs) const {
    if constexpr (sizeof(Raw) == 4) {
      if (rows_.type == DType::kFloat32) return as_floats<DType::kFloat32>(packs);
      return by(CompareRanks<Raw>{rows_.rank_of}, packs);
    } else {
      if (rows_.type == DType::kFloat16) return as_floats<DType::kFloat16>(packs);
      if (rows_.type == DType::kBFloat16) return as_floats<DType::kBFloat16>(packs);
      return by(CompareNarrowIntegers<Raw>{rows_.rank_of}, packs);
    }
  }

  const Rows& rows_;
  const Reader<Raw>& reader_;
  const RowMasks& masks_;
  int begin_;
  int end_;
};

}  // namespace strida::cuda::selecting
