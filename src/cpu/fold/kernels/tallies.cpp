#include "cpu/fold/kernels/tallies.hpp"

#include <array>

#include "cpu/fold/tuning.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/fold/kernels/tallies.cpp"
#include "cpu/runtime/kernels/targets.hpp"
// After targets.hpp:
#include "cpu/fold/kernels/along-inl.hpp"
#include "cpu/fold/kernels/tally_terms-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace strida::cpu::HWY_NAMESPACE {
namespace {

// Adds by halves what get(0, sums) ... get(count - 1, sums) give, for a count from 1 to 8.
template <int kFirst = 0, int kStep = 1, class Sums, class Get>
HWY_INLINE void add_up_to_eight(int64_t count, Sums& total, const Get& get) {
  if constexpr (kStep == 8) {
    get(kFirst, total);
  } else {
    add_up_to_eight<kFirst, 2 * kStep>(count, total, get);
    if (HWY_UNLIKELY(kFirst + kStep >= count)) return;
    Sums later;
    add_up_to_eight<kFirst + kStep, 2 * kStep>(count, later, get);
    total.add(later);
  }
}

// The first three levels of a fold by halves leave this many groups, a power of two. Group g has
// the items g, g + groups, and so on.
HWY_INLINE int log_groups_of(int64_t items) {
  return HWY_MAX(static_cast<int>(std::bit_width<uint64_t>(items - 1)) - 3, 0);
}

constexpr int kLogMostVectors = std::countr_zero<uint64_t>(kLeafLength / 2);
constexpr auto kReversed = [] {
  std::array<uint16_t, 1 << kLogMostVectors> table{};
  for (size_t i = 1; i < table.size(); ++i) table[i] = table[i / 2] / 2 + i % 2 * table.size() / 2;
  return table;
}();

// Which of 2^bits items comes at this turn in the order of the tree.
HWY_INLINE int64_t in_tree(int64_t turn, int bits) {
  return kReversed[turn] >> (kLogMostVectors - bits);
}

// The first present element of a row, in the order of the tree. That takes the lanes in turn.
template <class Terms>
HWY_NOINLINE double first_present(const Terms& terms, const std::byte* row, int64_t length) {
  using D = typename Terms::D;
  using In = typename Terms::Element;
  auto in_lane = hn::FirstN(D(), 0);
  for (int64_t at = 0; at < length; at += kLanes<D>) {
    const int64_t count = HWY_MIN(length - at, kLanes<D>);
    const auto x = Terms::widened(load_part(typename Terms::Input(), row + at * sizeof(In), count,
                                            row + length * sizeof(In)));
    in_lane = hn::Or(in_lane, hn::And(terms.is_present(x), hn::FirstN(D(), count)));
  }
  const uint64_t lanes = hn::BitsFromMask(D(), in_lane);
  if (lanes == 0) return 0;
  int64_t lane = 0;
  for (int64_t turn = 1; (lanes >> lane & 1) == 0; ++turn)
    lane = in_tree(turn, std::countr_zero<uint64_t>(kLanes<D>));
  const auto bits = static_cast<int>(std::bit_width<uint64_t>((length - 1) / kLanes<D>));
  for (int64_t turn = 0; turn < int64_t{1} << bits; ++turn) {
    const int64_t index = in_tree(turn, bits) * kLanes<D> + lane;
    if (index >= length) continue;
    const double x = load<In>(row + index * sizeof(In));
    if (hn::AllTrue(D(), terms.is_present(hn::Set(D(), x)))) return x;
  }
  return 0;
}

template <class Terms>
HWY_FLATTEN bool along(const TallyPiece& piece, std::byte* states) {
  using D = typename Terms::D;
  using V = typename Terms::V;
  using Input = typename Terms::Input;
  using Sums = typename Terms::Sums;
  using Number = typename Terms::Number;
  const auto [elements, weights, rows, length, absent, is_staged, scale] = piece;
  const Terms terms(absent);
  const int64_t whole = (length - 1) / kLanes<D>;  // the vectors before the last
  const int64_t tail = length - whole * kLanes<D>;
  const int log_groups = log_groups_of(whole + 1);
  const int64_t groups = int64_t{1} << log_groups;
  const int64_t bytes = length * sizeof(typename Terms::Element);
  // A leaf is read from eight places at once, so a later one is fetched in order.
  const uint64_t lead = is_staged ? 0 : elements.row_stride * (kStreamLead / bytes + uint64_t{1});
  const uint64_t weight_lead = weights.row_stride * (kStreamLead / bytes + uint64_t{1});
  const int64_t weight_step = weights.column_step * kVectorBytes;
  const int64_t fetched_per_group = (bytes + groups - 1) >> log_groups;
  const std::byte* elements_end = elements.first + (rows - 1) * elements.row_stride + bytes;

  const auto fold_row = [&](const std::byte* row, const std::byte* row_weights, V anchor,
                            Sums& total) HWY_ATTR {
    Sums last;
    terms(Terms::widened(load_part(Input(), row + whole * kBytes<Input>, tail, elements_end)),
          Terms::kHasWeights ? load_part(D(), row_weights + whole * weight_step, tail) : anchor,
          last);
    last.with(last, [&](V& own, V /*same*/) HWY_ATTR {
      own = hn::IfThenElse(hn::FirstN(D(), tail), own, constant<V>(-0.0));
    });
    // As in `across`, the groups come in the order of the tree.
    Sums waiting[std::bit_width<uint64_t>(kLeafLength / kLanes<D> / 8)];
    for (int64_t turn = 0; turn < groups; ++turn) {
      const int64_t group = in_tree(turn, log_groups);
      const int64_t count = ((whole - group) >> log_groups) + 1;
      const int64_t last_part = group == (whole & (groups - 1)) ? count - 1 : 8;
#pragma GCC unroll 8
      for (int64_t line = 0; line < 8 * kBytes<Input>; line += 64)
        prefetch_to_level_2(row, static_cast<int64_t>(lead + turn * fetched_per_group + line));
      const std::byte* first = row + group * kBytes<Input>;
      add_up_to_eight(count, total, [&](int part, Sums& sums) HWY_ATTR {
        if (HWY_UNLIKELY(part == last_part)) return sums.assign(last);
        V other = anchor;
        if constexpr (Terms::kHasWeights) {
          const std::byte* from = row_weights + (group + part * groups) * weight_step;
          prefetch(from, static_cast<int64_t>(weight_lead));
          other = load_vector(D(), from);
        }
        terms(Terms::widened(load_vector(Input(), first + part * groups * kBytes<Input>)), other,
              sums);
      });
      int level = 0;
      for (; (turn >> level & 1) != 0; ++level) total.add(waiting[level]);
      waiting[level].assign(total);
    }
  };

  bool is_too_wide = false;
  for (int64_t first = 0; first < rows; first += kLanes<D>) {
    const int64_t count = HWY_MIN(rows - first, kLanes<D>);
    struct {
      V terms[kLanes<D>];
      V divisor[kLanes<D>];
      V squares[kLanes<D>];
    } by_row;
    Number anchors[kLanes<D>] = {};
    for (int64_t i = 0; i < count; ++i) {
      const std::byte* row = elements.first + (first + i) * elements.row_stride;
      V anchor = hn::Zero(D());
      if constexpr (Terms::kHasAnchor) {
        double element = load<typename Terms::Element>(row);
        if (element != element) element = first_present(terms, row, length);
        anchors[i] = strida::Moments<double>::anchor_of(element);
        anchor = hn::Set(D(), anchors[i]);
      }
      Sums sums{};
      fold_row(row, weights.first + (first + i) * weights.row_stride, anchor, sums);
      sums.with(by_row, [&](V own, V* all) HWY_ATTR { all[i] = own; });
    }
    Sums sums;
    sums.with(by_row, [&](V& own, V* all) HWY_ATTR {
      fold_lanes<Add<Number>>(all, count, reinterpret_cast<std::byte*>(&own));
    });
    is_too_wide |= Terms::store_states(sums, load_vector(D(), anchors), scale, count,
                                       states + first * Terms::kStateBytes);
  }
  return is_too_wide;
}

// An anchor is NaN until its column has met a present element.
template <class Terms>
HWY_NOINLINE void find_anchors(const Terms& terms, const std::byte* first, int64_t stride,
                               int64_t rows, typename Terms::V& anchors) {
  using V = typename Terms::V;
  for (const int row : {0, 4, 2, 6, 1, 5, 3, 7}) {
    if (row >= rows) continue;
    const V x = Terms::widened(load_vector(typename Terms::Input(), first + row * stride));
    anchors = hn::IfThenElse(hn::And(hn::IsNaN(anchors), terms.is_present(x)),
                             Moments<V>::anchor_of(x), anchors);
    if (hn::AllFalse(typename Terms::D(), hn::IsNaN(anchors))) return;
  }
}

// Takes the groups of rows in the order of the tree, so that few of their sums wait at a time.
template <class Terms>
HWY_FLATTEN bool across(const TallyPiece& piece, std::byte* pending, std::byte* states) {
  using D = typename Terms::D;
  using V = typename Terms::V;
  using Input = typename Terms::Input;
  using Sums = typename Terms::Sums;
  constexpr int64_t kSize = sizeof(typename Terms::Element);
  const auto [elements, weights, rows, width, absent, is_staged, scale] = piece;
  const Terms terms(absent);
  const int log_groups = log_groups_of(rows);
  const int64_t groups = int64_t{1} << log_groups;
  const int64_t vectors = ceil_div(width, kLanes<D>);
  const int64_t stride = rows > 1 ? elements.row_stride << log_groups : 0;
  const int64_t weight_stride = weights.row_stride * groups;
  const int64_t weight_step = weights.column_step * sizeof(typename Terms::Number);
  auto* const anchors = reinterpret_cast<V*>(pending);
  auto* const waiting = reinterpret_cast<Sums*>(anchors + vectors);  // by level, then by column
  // Near rows fetch the next leaf as one stream. Far ones are streams that go on in the next group.
  const bool is_block = !is_staged && elements.row_stride <= tuning::pieces::kBlockRowBytes;
  const int64_t lead = is_block ? 0 : HWY_MIN(kSideBySideLead, width * kSize);

  bool is_too_wide = false;
  for (int64_t turn = 0; turn < groups; ++turn) {
    const int64_t group = in_tree(turn, log_groups);
    const int64_t count = ((rows - 1 - group) >> log_groups) + 1;
    const int level = std::countr_one(static_cast<uint64_t>(turn));
    const std::byte* start = elements.first + group * elements.row_stride;
    const std::byte* group_weights = weights.first + group * weights.row_stride;
    const int64_t to_next =
        turn + 1 < groups
            ? (in_tree(turn + 1, log_groups) - group) * elements.row_stride - width * kSize
            : 0;
    for (int64_t at = 0; is_block && at < 8 * elements.row_stride; at += 64)
      prefetch(elements.first, (rows + 8 * turn) * elements.row_stride + at);
    for (int64_t vector = 0; vector < vectors; ++vector) {
      // The last vector overlaps its neighbour.
      const int64_t column = HWY_MIN(vector * kLanes<D>, width - kLanes<D>);
      const std::byte* first = start + column * kSize;
      const int64_t ahead = lead + (column * kSize + lead >= width * kSize ? to_next : 0);

      V anchor = hn::Zero(D());
      Sums sums;
      if constexpr (Terms::kHasAnchor) {
        if (turn == 0) anchors[vector] = hn::NaN(D());
      }
      for (bool lacks_anchors = turn == 0;; lacks_anchors = true) {
        if constexpr (Terms::kHasAnchor) {
          if (HWY_UNLIKELY(lacks_anchors))
            find_anchors(terms, first, stride, count, anchors[vector]);
          anchor = anchors[vector];
        }
        add_up_to_eight(count, sums, [&](int row, Sums& own) HWY_ATTR {
          prefetch_to_level_2(first + row * stride, ahead);
          terms(Terms::widened(load_vector(Input(), first + row * stride)),
                Terms::kHasWeights
                    ? load_vector(D(), group_weights + row * weight_stride + column * weight_step)
                    : anchor,
                own);
        });
        if (!Terms::kHasAnchor || lacks_anchors) break;
        const auto came_too_soon = hn::And(hn::IsNaN(anchor), hn::Gt(sums.divisor, hn::Zero(D())));
        if (HWY_LIKELY(hn::AllFalse(D(), came_too_soon))) break;
      }
      for (int below = 0; below < level; ++below) sums.add(waiting[below * vectors + vector]);
      if (turn + 1 < groups) {
        waiting[level * vectors + vector].assign(sums);
      } else {
        is_too_wide |= Terms::store_states(sums, anchor, scale, kLanes<D>,
                                           states + column * Terms::kStateBytes);
      }
    }
  }
  return is_too_wide;
}

template <class States>
void finish(const std::byte* states, int64_t count, Statistic statistic, double ddof,
            std::byte* results) {
  using D = Full<double>;
  using Formulas = typename States::Vectors;
  for (int64_t at = 0; count > 0; count -= kLanes<D>, at += kVectorBytes) {
    const auto state = States::load_state(states + at * States::kParts);
    hn::Vec<D> result;
    if (statistic == Statistic::kMean) {
      result = Formulas::mean(state);
    } else if constexpr (requires { state.divisor; }) {
      result = statistic == Statistic::kCount ? state.divisor : state.sum;
    } else if (statistic == Statistic::kCount) {
      result = state.count;
    } else {
      result = statistic == Statistic::kVariance
                   ? Formulas::variance(state, hn::Set(D(), ddof))
                   : Formulas::standard_deviation(state, hn::Set(D(), ddof));
    }
    if (statistic == Statistic::kCount) {
      store_vector(Full<int64_t>(), hn::ConvertTo(Full<int64_t>(), result), results + at);
    } else {
      store_vector(D(), canonical(D(), result), results + at);
    }
  }
}

template <Tally kTally, class In, class Real, class Terms = TallyTerms<kTally, In, Real>,
          class States = typename Terms::States>
constexpr TallyKernels kKernels{
    &along<Terms>,
    &across<Terms>,
    &finish<States>,
    {States::kParts, &States::join, &States::join_pairs, nullptr, nullptr}};

template <Tally kTally>
const TallyKernels& by_types(DType input, DType accumulator) {
  if constexpr (kTally != Tally::kMoments) {
    if (accumulator == DType::kFloat32) return kKernels<kTally, float, float>;
  }
  return input == DType::kFloat32 ? kKernels<kTally, float, double>
                                  : kKernels<kTally, double, double>;
}

const TallyKernels& find_kernels(Tally tally, DType input, DType accumulator) {
  if (tally == Tally::kMoments) return by_types<Tally::kMoments>(input, accumulator);
  if (tally == Tally::kSum) return by_types<Tally::kSum>(input, accumulator);
  return by_types<Tally::kWeightedSum>(input, accumulator);
}

}  // namespace
}  // namespace strida::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace strida::cpu {

const TallyKernels& tally_kernels(Tally tally, DType input, DType accumulator) {
  return STRIDA_FOR_ISA(find_kernels)(tally, input, accumulator);
}

}  // namespace strida::cpu
#endif
