// A block writes its tiles of a row's gradient as if no id named them, and then mends the named
// tokens.
#pragma once

#include "cuda/draw/scores.cuh"
#include "cuda/draw/tiles.cuh"

namespace strida::cuda::drawing {

// All the threads call each public function. Without kAllScores, a gradient has no slope.
template <class Real, bool kAllScores>
class GradientWriter {
 public:
  STRIDA_DEVICE GradientWriter(const Scores& scores, const TokenOffsets& offsets, Range tiles)
      : scores_(scores), offsets_(offsets), row_(scores.logits, offsets), tiles_(tiles) {}

  // Without `rule`, all the ids are padding, and the row is not read.
  STRIDA_DEVICE void write_others(const SoftmaxGradient<Real>* rule) const {
    const bool is_plain = rule == nullptr || (rule->row.plain() && rule->is_finite());
    if (is_plain && size_of(row_.type()) > 1) {
      return with_tiles(row_, [&](const auto& row) { write_tiles(row, rule); });
    }
    for_each_in(row_.positions(tiles_), [&](int64_t position) {
      const bool has_one = rule != nullptr && row_.has(position);
      scores_.write_gradient(offsets_, position,
                             has_one ? rule->of_other(row_.stored(position)) : 0);
    });
  }

  // The sums of an id that repeats are made in order, by the thread that has its first place. With
  // many ids, two tables of `table_bits` in shared memory spare the others that search.
  STRIDA_DEVICE void write_named(const SoftmaxGradient<Real>& rule, uint32_t* tables,
                                 int table_bits) const {
    const int words = table_bits / 32;
    const auto word_of = [&](int64_t id) { return tables + ((id >> 5) & (words - 1)); };
    const auto bit_of = [](int64_t id) { return 1U << (id & 31); };
    if (table_bits != 0) {
      for_each_in({0, 2 * words}, [&](int64_t word) { tables[word] = 0; });
      sync_block();
      for_each_own_id([&](int64_t, int64_t id) {
        const uint32_t seen = atomic_or(word_of(id), bit_of(id)) & bit_of(id);
        if (seen != 0) atomic_or(word_of(id) + words, seen);
      });
    }
    sync_block();
    for_each_own_id([&](int64_t place, int64_t id) {
      const bool may_repeat = table_bits == 0 || (word_of(id)[words] & bit_of(id)) != 0;
      const Range others = may_repeat ? Range{0, scores_.ids.count} : Range{place, place + 1};
      double sum = 0;
      STRIDA_NO_UNROLL
      for (int64_t other = others.begin; other < others.end; ++other) {
        if (scores_.id(offsets_, other) != id) continue;
        if (other < place) return;
        sum += scores_.upstream<Real>(offsets_, other);
      }
      if (row_.has(id)) scores_.write_gradient(offsets_, id, rule.of_named(row_.stored(id), sum));
    });
  }

 private:
  // Calls visit(place, id) for this thread's share of the ids that lie in the tiles.
  template <class Visit>
  STRIDA_DEVICE void for_each_own_id(Visit visit) const {
    const Range own = row_.positions(tiles_);
    for_each_in({0, scores_.ids.count}, [&](int64_t place) {
      const int64_t id = scores_.id(offsets_, place);
      if (id >= own.begin && id < own.end) visit(place, id);
    });
  }

  // None of the values is NaN.
  template <class Raw, int kCount>
  STRIDA_DEVICE static Packed<Raw> rounded(const Tiles<Raw>& row,
                                           const Pack<Real, kCount>& values) {
    if constexpr (sizeof(Raw) == 2) {
      return bit_cast<Packed<Raw>>(make_pack<kCount / 2>([&](int i) {
        return row.is_bfloat16() ? narrow_to_bfloat16_pair(values[2 * i], values[2 * i + 1])
                                 : narrow_to_float16_pair(values[2 * i], values[2 * i + 1]);
      }));
    } else {
      return bit_cast<Packed<Raw>>(values);
    }
  }

  template <class Raw>
  STRIDA_DEVICE void write_tiles(const Tiles<Raw>& row, const SoftmaxGradient<Real>* rule) const {
    using Row = Tiles<Raw>;
    std::byte* out = scores_.gradient(offsets_);
    const int64_t stride = scores_.gradient_stride;
    const bool is_in_step =
        stride == sizeof(Raw) &&
        reinterpret_cast<uintptr_t>(out) % kPackBytes == row.lead() * sizeof(Raw);
    const auto write = [&](int64_t tile, typename Row::Packs packs) {
      int64_t first = row.first_in(tile * kTileSlices);
      if (is_in_step && row.holds_whole(tile)) {
        STRIDA_UNROLL
        for (int i = 0; i < kTileSlices; ++i) {
          write_packs(out + (first + i * Row::kSliceLength) * sizeof(Raw), packs[i]);
        }
        return;
      }
      STRIDA_NO_UNROLL
      for (int slice = 0; slice < kTileSlices; ++slice, first += Row::kSliceLength) {
        const uint32_t inside = first < row.length() ? row.inside_row(first) : 0;
        std::byte* to = out + first * stride;
        STRIDA_UNROLL
        for (int i = 0; i < Row::kPerPack; ++i, to += stride) {
          if ((inside >> i & 1) != 0) store<Raw>(to, packs[0][i]);
        }
        packs = make_pack<kTileSlices>([&](int i) { return packs[(i + 1) % kTileSlices]; });
      }
    };
    if (rule == nullptr) return for_each_tile(tiles_, [&](int64_t tile) { write(tile, {}); });
    const PlainWeights<Real> weights(rule->row);
    const Real factor = rule->factor;
    const Real slope = rule->slope;
    const auto of_other = [&](Real logit) {
      const Real taken = weights.relative(logit) * factor;
      return 0 - (kAllScores ? taken - weights.relative_surprise(logit) * slope : taken);
    };
    for_each_tile(tiles_, [&](int64_t tile) {
      const auto packs = row(tile);
      write(tile, make_pack<kTileSlices>([&](int slice) {
              const auto logits = row.values(packs[slice]);
              return rounded(row,
                             make_pack<Row::kPerPack>([&](int i) { return of_other(logits[i]); }));
            }));
    });
  }

  const Scores& scores_;
  const TokenOffsets& offsets_;
  Tokens<Real> row_;
  Range tiles_;
};

}  // namespace strida::cuda::drawing
