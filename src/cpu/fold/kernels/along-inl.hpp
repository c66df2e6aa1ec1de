// FoldKernels::along. Included once for each Highway target.
#if defined(STRIDA_FOLD_ALONG_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef STRIDA_FOLD_ALONG_INL
#undef STRIDA_FOLD_ALONG_INL
#else
#define STRIDA_FOLD_ALONG_INL
#endif

#include <bit>
#include <utility>

#include "core/sum_order.hpp"
#include "cpu/fold/kernels/fold.hpp"
#include "cpu/fold/kernels/halves-inl.hpp"
#include "cpu/runtime/kernels/stream-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace strida::cpu::HWY_NAMESPACE {

// Folds a row down to one vector, in which lane i covers the elements i, i + kLanes, ...
template <class Map>
class RowFold {
 public:
  using Totals = typename Map::Totals;
  using V = typename Map::V;
  using Input = typename Map::Input;

  HWY_INLINE RowFold(const ExtremeKey& key, const DenseRows& rows)
      : map_(key),
        readable_end_(rows.readable_end),
        whole_((rows.length - 1) / kLanes<Input>),
        tail_(rows.length - whole_ * kLanes<Input>),
        tail_mask_(hn::FirstN(Input(), tail_)),
        step_(static_cast<int64_t>(std::bit_ceil<uint64_t>(whole_ + 1) / 8)),
        lead_(lead_of(rows)),
        stream_(follows_policy(rows) ? Stream::by_policy(lead_) : Stream::by_lines(lead_)),
        uncached_(rows.source == Source::kMemory) {}

  // Sets vectors[i] for the row at first + i * stride. The choice of a loop is made once for all.
  HWY_INLINE void fold(const std::byte* first, int64_t stride, int64_t count,
                       typename Totals::V* vectors) const {
    const auto each_row = [&](auto fold_row) HWY_ATTR {
      for (int64_t row = 0; row < count; ++row, first += stride) {
        const V partial = fold_row(first);
        vectors[row] = fold_by_halves<Totals, Map::kParts>(
            [&](int part) HWY_ATTR { return Map::part(partial, part); });
      }
    };
    const auto short_rows = [&](auto whole) HWY_ATTR {
      each_row([&](const std::byte* row)
                   HWY_ATTR { return fold_short<decltype(whole)::value>(row); });
    };
    const auto held_rows = [&](auto half) HWY_ATTR {
      each_row([&](const std::byte* row)
                   HWY_ATTR { return in_registers<decltype(half)::value>(row); });
    };
    if (whole_ == 0) return short_rows(Constant<0>());
    if (whole_ == 1) return short_rows(Constant<1>());
    if (whole_ == 2) return short_rows(Constant<2>());
    if (whole_ == 3) return short_rows(Constant<3>());
    if constexpr (!Totals::kOrdered) {
      each_row([&](const std::byte* row) HWY_ATTR { return in_any_order(row); });
    } else {
      if (whole_ < 8) return held_rows(Constant<4>());
      if (whole_ < 16) return held_rows(Constant<8>());
      if constexpr (kHasMasks) {
        if (!stream_.fetches_lines() && whole_ < 2 * kMostHeld) {
          return whole_ < 32 ? held_rows(Constant<16>()) : held_rows(Constant<kMostHeld>());
        }
      }
      each_row([&](const std::byte* row) HWY_ATTR { return beyond_registers(row); });
    }
  }

 private:
  using Stored = hn::Vec<Input>;

  template <int kValue>
  using Constant = std::integral_constant<int, kValue>;

  static constexpr int kLeafVectors = kLeafLength / kLanes<Input>;

  // AVX-512's 32 registers hold half a leaf of float32, but for the few that the arithmetic needs.
  static constexpr int kMostHeld = HWY_MIN(32, kLeafVectors / 2);
  static constexpr int kMostInRegisters = 28;

  static int64_t bytes_of(const DenseRows& rows) {
    return rows.length * static_cast<int64_t>(sizeof(hn::TFromD<Input>));
  }

  static bool is_one_stream(const DenseRows& rows) {
    const int64_t bytes = bytes_of(rows);
    return rows.source != Source::kScratch && (bytes > kStreamLead || rows.stride < 2 * bytes);
  }

  // Short rows from the level-3 cache gain from fetching lines on Zen 4 too (top-k of 32 x
  // 132,185).
  static bool follows_policy(const DenseRows& rows) {
    const bool is_short = !Totals::kOrdered && bytes_of(rows) <= 512;
    return is_one_stream(rows) && (!is_short || rows.source == Source::kMemory);
  }

  // The same place in a later row, or further on in a long one.
  static int64_t lead_of(const DenseRows& rows) {
    if (rows.source == Source::kScratch) return 0;
    // A leaf is read from eight places at once, so it must have arrived whole.
    if (is_one_stream(rows)) return (Totals::kOrdered ? 2 : 1) * kStreamLead;
    const int64_t later = kStreamLead / 2 / bytes_of(rows) + 1;
    return static_cast<int64_t>(static_cast<uint64_t>(rows.stride) * later);
  }

  static HWY_INLINE Stored stored_at(const std::byte* row, int64_t index) {
    return load_vector(Input(), row + index * kBytes<Input>);
  }

  HWY_INLINE V at(const std::byte* row, int64_t index) const { return map_(stored_at(row, index)); }

  template <int kCount>
  HWY_INLINE void reach(const std::byte* row, int64_t first) const {
    stream_.reach<kCount * kBytes<Input>>(row + first * kBytes<Input>);
  }

  // Reading from eight places would defeat any processor's own prefetchers.
  HWY_INLINE void fetch_eighth(const std::byte* row, int64_t number) const {
    if (!uncached_)
      Stream::by_lines(lead_).reach<8 * kBytes<Input>>(row + 8 * number * kBytes<Input>);
  }

  // The last vector, which has from 1 to kLanes elements.
  HWY_INLINE V tail_of(const std::byte* row, int64_t whole) const {
    const auto stored = load_part(Input(), row + whole * kBytes<Input>, tail_, readable_end_);
    return map_(hn::IfThenElse(tail_mask_, stored, map_.padding()));
  }

  template <int kWhole>
  HWY_INLINE V fold_short(const std::byte* row) const {
    reach<kWhole + 1>(row, 0);
    const V tail = tail_of(row, kWhole);
    if constexpr (kWhole == 0) return tail;
    if constexpr (kWhole == 1) return Map::combine(at(row, 0), tail);
    if constexpr (kWhole == 2) return Map::combine(Map::combine(at(row, 0), tail), at(row, 1));
    return fold_by_halves<Map, 4>([&](int part)
                                      HWY_ATTR { return part < 3 ? at(row, part) : tail; });
  }

  // For kHalf <= whole_ < 2 kHalf. Registers hold the first half, so memory is read in order.
  template <int kHalf>
  HWY_INLINE V in_registers(const std::byte* row) const {
    if constexpr (kHalf <= 8) {
      reach<kHalf>(row, 0);
      reach<kHalf>(row, kHalf);
    } else {
      Stream::reach_pages<2 * kHalf * kBytes<Input>>(row);
    }
    Stored held[kHalf];
#pragma GCC unroll 32
    for (int index = 0; index < kHalf; ++index) {
      held[index] = loaded_now(stored_at(row, index));
      if (index >= kMostInRegisters) keep_in_memory(held[index]);
    }
    V quarter[kHalf / 2];
    const int64_t whole = whole_;
#pragma GCC unroll 32
    for (int index = 0; index < kHalf; ++index) {
      V pair = map_(held[index]);
      if (HWY_LIKELY(kHalf + index < whole)) {
        pair = Map::combine(pair, at(row, kHalf + index));
      } else if (kHalf + index == whole) {
        pair = Map::combine(pair, tail_of(row, kHalf + index));
      }
      V& total = quarter[index % (kHalf / 2)];
      total = index < kHalf / 2 ? pair : Map::combine(total, pair);
    }
    return fold_by_halves<Map, kHalf / 2>([&](int index) HWY_ATTR { return quarter[index]; });
  }

  // Reads in order too, and holds the first half in the level-1 cache. Leaves the first three
  // levels in partial[0] to partial[step_ - 1].
  HWY_INLINE void through_level_1(const std::byte* row, V* partial) const {
    Stream::reach_pages<kLeafVectors * kBytes<Input>>(row);
    const int64_t half = 4 * step_;
    V held[kLeafVectors / 2];
    for (int64_t first = 0; first < half; first += 4) {
#pragma GCC unroll 4
      for (int64_t index = first; index < first + 4; ++index) held[index] = at(row, index);
      keep_in_memory(held[first]);  // or the loop would become a call of memcpy
    }
#pragma GCC unroll 4
    for (int64_t index = half; index < whole_; ++index) {
      held[index - half] = Map::combine(held[index - half], at(row, index));
    }
    held[whole_ - half] = Map::combine(held[whole_ - half], tail_of(row, whole_));
    HWY_ASSUME(step_ >= 1);
    for (int64_t first = 0; first < step_; ++first) {
      partial[first] =
          fold_by_halves<Map, 4>([&](int part) HWY_ATTR { return held[first + part * step_]; });
    }
  }

  // Touches a leaf's lines in order, which paces the prefetches. Memory is a tenth slower when they
  // come in bursts, but a cache is twice as fast without this (row sums of 24 to 256 MB).
  HWY_INLINE void draw_in(const std::byte* row) const {
#pragma GCC unroll 4
    for (int64_t offset = 0; offset <= whole_ * kBytes<Input>; offset += 64) {
      prefetch_to_level_2(row, offset + lead_);
      [[maybe_unused]] const uint8_t touched =
          *reinterpret_cast<const volatile uint8_t*>(row + offset);
    }
  }

  // With constant offsets, and no padding.
  HWY_INLINE V whole_leaf(const std::byte* row) const {
    constexpr int kStep = kLeafVectors / 8;
    V partial[kStep];
    for (int first = 0; first < kStep; ++first) {
      fetch_eighth(row, first);
      partial[first] =
          fold_by_halves<Map, 8>([&](int part) HWY_ATTR { return at(row, first + part * kStep); });
    }
    return fold_by_halves<Map, kStep>([&](int index) HWY_ATTR { return partial[index]; });
  }

  // Leaves the first three levels as through_level_1 does. The first half of the row always exists.
  HWY_INLINE void from_eight_places(const std::byte* row, V* partial) const {
    const V tail = tail_of(row, whole_);
    const auto padded = [&](int64_t index) HWY_ATTR {
      if (index < whole_) return at(row, index);
      return index == whole_ ? tail : Map::identity();
    };
    HWY_ASSUME(step_ >= 1);
    int64_t first = 0;
    for (; first + 7 * step_ < whole_; ++first) {
      fetch_eighth(row, first);
      partial[first] =
          fold_by_halves<Map, 8>([&](int part) HWY_ATTR { return at(row, first + part * step_); });
    }
    for (; first < step_; ++first) {
      if (8 * first <= whole_) fetch_eighth(row, first);
      partial[first] = fold_by_halves<Map, 8>([&](int part) HWY_ATTR {
        return part < 4 ? at(row, first + part * step_) : padded(first + part * step_);
      });
    }
  }

  // For a row whose first half is more than the registers hold. From a cache, reading it in order
  // costs more in stores than it saves (sums of 12 MB with AVX2).
  HWY_INLINE V beyond_registers(const std::byte* row) const {
    V partial[kLeafVectors / 8];
    if (uncached_ && !stream_.fetches_lines()) {
      through_level_1(row, partial);
    } else {
      if (uncached_) draw_in(row);
      if (whole_ * kLanes<Input> + tail_ == kLeafLength) return whole_leaf(row);
      from_eight_places(row, partial);
    }
    for (int64_t half = step_ / 2; kLeafVectors > 64 && half >= 8; half /= 2) {
      for (int64_t index = 0; index < half; ++index) {
        partial[index] = Map::combine(partial[index], partial[index + half]);
      }
    }
    const auto get = [&](int index) HWY_ATTR { return partial[index]; };
    if constexpr (kLeafVectors >= 64) {
      if (step_ >= 8) return fold_by_halves<Map, 8>(get);
    }
    if (step_ == 4) return fold_by_halves<Map, 4>(get);
    return step_ == 2 ? fold_by_halves<Map, 2>(get) : partial[0];
  }

  HWY_INLINE V in_any_order(const std::byte* row) const {
    V total = tail_of(row, whole_);
    reach<1>(row, whole_);
    int64_t index = 0;
    for (; index + 4 <= whole_; index += 4) {
      reach<4>(row, index);
      total = Map::combine(
          total, fold_by_halves<Map, 4>([&](int part) HWY_ATTR { return at(row, index + part); }));
    }
    for (; index < whole_; ++index) {
      reach<1>(row, index);
      total = Map::combine(total, at(row, index));
    }
    return total;
  }

  Map map_;
  const std::byte* readable_end_;
  int64_t whole_;  // the vectors before the last
  int64_t tail_;
  hn::Mask<Input> tail_mask_;
  int64_t step_;  // an eighth of the row's vectors, padded to a power of two
  int64_t lead_;
  Stream stream_;
  bool uncached_;
};

// Flattened, or the loops over short rows would read RowFold from memory (top-k of 128,256).
template <class Map>
HWY_FLATTEN void fold_along(const ExtremeKey& key, const DenseRows& rows, std::byte* totals) {
  using Combine = typename Map::Totals;
  using D = Full<typename Combine::T>;
  const auto [first, length, count, stride, readable_end, source] = rows;
  const int64_t leaves = Combine::kOrdered ? leaves_in_line(length) : 1;
  // The rows as one run of leaves; or for each row a run of whole leaves, and then its last.
  DenseRows runs[2] = {rows, rows};
  if (leaves > 1) {
    constexpr int64_t kLeafBytes = kLeafLength * sizeof(hn::TFromD<typename Map::Input>);
    const int64_t whole = leaves - 1;
    runs[0] = {first, kLeafLength, whole, kLeafBytes, readable_end, source};
    runs[1] = {
        first + whole * kLeafBytes, length - whole * kLeafLength, 1, 0, readable_end, source};
  }
  typename Combine::V vectors[kLanes<D>];
  int64_t filled = 0;
  for (int64_t turn = 0; turn < (leaves > 1 ? 2 * count : 1); ++turn) {
    const DenseRows& run = runs[turn % 2];
    const RowFold<Map> row_fold(key, run);
    const std::byte* start = run.first + turn / 2 * stride;
    for (int64_t done = 0; done < run.count;) {
      const int64_t batch = HWY_MIN(kLanes<D> - filled, run.count - done);
      row_fold.fold(start + done * run.stride, run.stride, batch, vectors + filled);
      done += batch;
      filled += batch;
      if (filled < kLanes<D>) break;
      fold_lanes<Combine>(vectors, std::exchange(filled, 0), totals);
      totals += kBytes<D>;
    }
  }
  if (filled > 0) fold_lanes<Combine>(vectors, filled, totals);
}

}  // namespace strida::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
