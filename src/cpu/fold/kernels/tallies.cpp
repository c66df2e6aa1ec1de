#include "cpu/fold/kernels/tallies.hpp"

#include <algorithm>
#include <array>

#include "cpu/fold/tuning.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/fold/kernels/tallies.cpp"
#include "cpu/runtime/kernels/targets.hpp"
// After targets.hpp:
#include "cpu/fold/kernels/halves-inl.hpp"
#include "cpu/fold/kernels/tally_terms-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace strida::cpu::HWY_NAMESPACE {
namespace {

// Adds by halves what get(0, sums) ... get(count - 1, sums) give, for a count from 1 to 8.
template <class Terms, int kFirst = 0, int kStep = 1, class Get>
HWY_INLINE void add_up_to_eight(int64_t count, typename Terms::Sums& total, const Get& get) {
  if constexpr (kStep == 8) {
    get(kFirst, total);
  } else {
    add_up_to_eight<Terms, kFirst, 2 * kStep>(count, total, get);
    if (HWY_UNLIKELY(kFirst + kStep >= count)) return;
    typename Terms::Sums later;
    add_up_to_eight<Terms, kFirst + kStep, 2 * kStep>(count, later, get);
    Terms::add(total, later);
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

// A leaf that is a row. The second input has a step of 0 or 1.
template <class Terms>
struct Row {
  using In = typename Terms::Element;

  HWY_INLINE Pair<double> operator[](int64_t index) const {
    return {load<In>(x + index * sizeof(In)),
            Terms::kAnchors == 2 ? load<double>(second + index * second_step * 8) : 0};
  }

  const std::byte* x;
  const std::byte* second;
  int64_t second_step;
};

// The first present element of a row, in the order of the tree. That takes the lanes in turn.
template <class Terms>
HWY_NOINLINE Pair<double> first_present(const Terms& terms, Row<Terms> row, int64_t length) {
  using D = typename Terms::D;
  using In = typename Terms::Element;
  auto in_lane = hn::FirstN(D(), 0);
  for (int64_t at = 0; at < length; at += kLanes<D>) {
    const int64_t count = HWY_MIN(length - at, kLanes<D>);
    const auto x = Terms::widened(load_part(typename Terms::Input(), row.x + at * sizeof(In), count,
                                            row.x + length * sizeof(In)));
    const auto y =
        Terms::kAnchors == 2 ? load_part(D(), row.second + at * row.second_step * 8, count) : x;
    in_lane = hn::Or(in_lane, hn::And(terms.is_present(x, y), hn::FirstN(D(), count)));
  }
  const uint64_t lanes = hn::BitsFromMask(D(), in_lane);
  if (lanes == 0) return {};
  int64_t lane = 0;
  for (int64_t turn = 1; (lanes >> lane & 1) == 0; ++turn)
    lane = in_tree(turn, std::countr_zero<uint64_t>(kLanes<D>));
  const auto bits = static_cast<int>(std::bit_width<uint64_t>((length - 1) / kLanes<D>));
  for (int64_t turn = 0; turn < int64_t{1} << bits; ++turn) {
    const int64_t index = in_tree(turn, bits) * kLanes<D> + lane;
    if (index >= length) continue;
    const auto [x, y] = row[index];
    if (hn::AllTrue(D(), terms.is_present(hn::Set(D(), x), hn::Set(D(), y)))) return {x, y};
  }
  return {};
}

template <class Terms>
HWY_FLATTEN bool along(const TallyPiece& piece, std::byte* states) {
  using D = typename Terms::D;
  using V = typename Terms::V;
  using Input = typename Terms::Input;
  using Sums = typename Terms::Sums;
  using Number = typename Terms::Number;
  const auto [elements, second, rows, length, absent, is_staged, tolerance] = piece;
  const Terms terms(absent);
  const int64_t whole = (length - 1) / kLanes<D>;  // the vectors before the last
  const int64_t tail = length - whole * kLanes<D>;
  const int log_groups = log_groups_of(whole + 1);
  const int64_t groups = int64_t{1} << log_groups;
  const int64_t bytes = length * sizeof(typename Terms::Element);
  // A leaf is read from eight places at once, so a later one is fetched in order.
  const uint64_t lead = is_staged ? 0 : elements.row_stride * (kStreamLead / bytes + uint64_t{1});
  const uint64_t second_lead = second.row_stride * (kStreamLead / bytes + uint64_t{1});
  const int64_t second_step = second.column_step * kVectorBytes;
  const int64_t fetched_per_group = (bytes + groups - 1) >> log_groups;
  const std::byte* elements_end = elements.first + (rows - 1) * elements.row_stride + bytes;

  const auto fold_row = [&](auto guard, const std::byte* row, const std::byte* row_second,
                            const Pair<V>& anchors, Sums& total) HWY_ATTR {
    Sums last;
    terms(guard,
          Terms::widened(load_part(Input(), row + whole * kBytes<Input>, tail, elements_end)),
          Terms::kHasSecond ? load_part(D(), row_second + whole * second_step, tail) : anchors.y,
          anchors, last);
    STRIDA_EACH(i, Sums::kSize)
    last.at[i] = hn::IfThenElse(hn::FirstN(D(), tail), last.at[i], constant<V>(-0.0));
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
      add_up_to_eight<Terms>(count, total, [&](int part, Sums& sums) HWY_ATTR {
        if (HWY_UNLIKELY(part == last_part)) return Terms::assign(sums, last);
        V other = anchors.y;
        if constexpr (Terms::kHasSecond) {
          const std::byte* from = row_second + (group + part * groups) * second_step;
          prefetch(from, static_cast<int64_t>(second_lead));
          other = load_vector(D(), from);
        }
        terms(guard, Terms::widened(load_vector(Input(), first + part * groups * kBytes<Input>)),
              other, anchors, sums);
      });
      int level = 0;
      for (; (turn >> level & 1) != 0; ++level) Terms::add(total, waiting[level]);
      Terms::assign(waiting[level], total);
    }
  };

  bool has_better_anchors = false;
  for (int64_t first = 0; first < rows; first += kLanes<D>) {
    const int64_t count = HWY_MIN(rows - first, kLanes<D>);
    V by_row[Sums::kSize][kLanes<D>];
    Pair<Number[kLanes<D>]> anchors = {};
    for (int64_t i = 0; i < count; ++i) {
      const Row<Terms> row{elements.first + (first + i) * elements.row_stride,
                           second.first + (first + i) * second.row_stride, second.column_step};
      if constexpr (Terms::kAnchors > 0) {
        Pair<double> found = row[0];
        if (std::isunordered(found.x, found.y)) found = first_present(terms, row, length);
        anchors.x[i] = strida::anchor_of(found.x);
        anchors.y[i] = strida::anchor_of(found.y);
      }
      Sums sums{};
      const Pair<V> own{hn::Set(D(), anchors.x[i]), hn::Set(D(), anchors.y[i])};
      Terms::with_guard_for(
          own, [&](auto guard) HWY_ATTR { fold_row(guard, row.x, row.second, own, sums); });
      STRIDA_EACH(sum, Sums::kSize) by_row[sum][i] = sums.at[sum];
    }
    Sums sums;
    STRIDA_EACH(sum, Sums::kSize)
    fold_lanes<Add<Number>>(by_row[sum], count, reinterpret_cast<std::byte*>(&sums.at[sum]));
    has_better_anchors |=
        Terms::store_states(sums, {load_vector(D(), anchors.x), load_vector(D(), anchors.y)},
                            tolerance, count, states + first * Terms::kStateBytes);
  }
  return has_better_anchors;
}

// The first of each input, in some rows and a vector of columns.
struct Band {
  const std::byte* x;
  int64_t stride;
  const std::byte* second;
  int64_t second_stride;
};

// An anchor is NaN until its column has met a present element.
template <class Terms, class V = typename Terms::V>
HWY_NOINLINE void find_anchors(const Terms& terms, Band band, int64_t rows, V* anchors) {
  using D = typename Terms::D;
  for (const int row : {0, 4, 2, 6, 1, 5, 3, 7}) {
    if (row >= rows) continue;
    const V x = Terms::widened(load_vector(typename Terms::Input(), band.x + row * band.stride));
    const V y = Terms::kAnchors == 2 ? load_vector(D(), band.second + row * band.second_stride) : x;
    const auto is_first = hn::And(hn::IsNaN(anchors[0]), terms.is_present(x, y));
    STRIDA_EACH(i, Terms::kAnchors)
    anchors[i] = hn::IfThenElse(is_first, anchor_of(i == 0 ? x : y), anchors[i]);
    if (hn::AllFalse(D(), hn::IsNaN(anchors[0]))) return;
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
  const auto [elements, second, rows, width, absent, is_staged, tolerance] = piece;
  const Terms terms(absent);
  const int log_groups = log_groups_of(rows);
  const int64_t groups = int64_t{1} << log_groups;
  const int64_t vectors = ceil_div(width, kLanes<D>);
  const int64_t stride = rows > 1 ? elements.row_stride << log_groups : 0;
  const int64_t second_stride = second.row_stride * groups;
  const int64_t second_step = second.column_step * sizeof(typename Terms::Number);
  auto* const all_anchors = reinterpret_cast<V*>(pending);
  // By level, then by column.
  auto* const waiting = reinterpret_cast<Sums*>(all_anchors + vectors * Terms::kAnchors);
  // Near rows fetch the next leaf as one stream. Far ones are streams that go on in the next group.
  const bool is_block = !is_staged && elements.row_stride <= tuning::pieces::kBlockRowBytes;
  const int64_t lead = is_block ? 0 : HWY_MIN(kSideBySideLead, width * kSize);

  bool has_better_anchors = false;
  for (int64_t turn = 0; turn < groups; ++turn) {
    const int64_t group = in_tree(turn, log_groups);
    const int64_t count = ((rows - 1 - group) >> log_groups) + 1;
    const int level = std::countr_one(static_cast<uint64_t>(turn));
    const std::byte* start = elements.first + group * elements.row_stride;
    const std::byte* group_second = second.first + group * second.row_stride;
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

      const Band band{first, stride, group_second + column * second_step, second_stride};
      V* const found = all_anchors + vector * Terms::kAnchors;
      Pair<V> anchors{hn::Zero(D()), hn::Zero(D())};
      Sums sums;
      if (turn == 0) std::fill_n(found, Terms::kAnchors, hn::NaN(D()));
      for (bool lacks_anchors = turn == 0;; lacks_anchors = true) {
        if constexpr (Terms::kAnchors > 0) {
          if (HWY_UNLIKELY(lacks_anchors)) find_anchors(terms, band, count, found);
          anchors = {found[0], found[Terms::kAnchors - 1]};
        }
        Terms::with_guard_for(anchors, [&](auto guard) HWY_ATTR {
          add_up_to_eight<Terms>(count, sums, [&](int row, Sums& own) HWY_ATTR {
            prefetch_to_level_2(first + row * stride, ahead);
            terms(
                guard, Terms::widened(load_vector(Input(), first + row * stride)),
                Terms::kHasSecond ? load_vector(D(), band.second + row * second_stride) : anchors.y,
                anchors, own);
          });
        });
        if (Terms::kAnchors == 0 || lacks_anchors) break;
        // The deviation of a present element from NaN is NaN, whatever it weighs.
        const auto came_too_soon = hn::And(hn::IsNaN(anchors.x), hn::IsNaN(sums.at[1]));
        if (HWY_LIKELY(hn::AllFalse(D(), came_too_soon))) break;
      }
      for (int below = 0; below < level; ++below)
        Terms::add(sums, waiting[below * vectors + vector]);
      if (turn + 1 < groups) {
        Terms::assign(waiting[level * vectors + vector], sums);
      } else {
        has_better_anchors |= Terms::store_states(sums, anchors, tolerance, kLanes<D>,
                                                  states + column * Terms::kStateBytes);
      }
    }
  }
  return has_better_anchors;
}

template <class States>
void finish(const std::byte* states, int64_t count, Statistic statistic, double ddof,
            std::byte* results) {
  const Full<double> d;
  for (int64_t at = 0; count > 0; count -= kLanes<Full<double>>, at += kVectorBytes) {
    const auto result = States::Vectors::result(States::load_state(states + at * States::kParts),
                                                statistic, hn::Set(d, ddof));
    if (statistic == Statistic::kCount) {
      store_vector(Full<int64_t>(), hn::ConvertTo(Full<int64_t>(), result), results + at);
    } else {
      store_vector(d, canonical(d, result), results + at);
    }
  }
}

template <class States>
int64_t find_doubt(const std::byte* states, int64_t first, int64_t count, const Tolerance& given) {
  const Full<double> d;
  const Tolerance tolerance = given;
  for (; first < count; first += kLanes<Full<double>>) {
    const auto state = States::load_state(states + first * 8 * States::kParts);
    const auto doubt = States::Vectors::is_in_doubt(state, tolerance);
    if (HWY_UNLIKELY(!hn::AllFalse(d, doubt)))
      return HWY_MIN(first + static_cast<int64_t>(hn::FindKnownFirstTrue(d, doubt)), count);
  }
  return count;
}

template <Tally kTally, class In, class Real, class Terms = TallyTerms<kTally, In, Real>,
          class States = typename Terms::States>
constexpr TallyKernels kKernels{
    &along<Terms>,
    &across<Terms>,
    (7 * Terms::Sums::kSize + Terms::kAnchors) * 8,
    &finish<States>,
    &find_doubt<States>,
    {States::kParts, &States::join, &States::join_pairs, nullptr, nullptr}};

const TallyKernels& find_kernels(Tally tally, DType input, DType accumulator) {
  return *with_tally(tally, [&]<Tally kTally>() {
    if constexpr (kTally == Tally::kSum || kTally == Tally::kWeightedSum) {
      if (accumulator == DType::kFloat32) return &kKernels<kTally, float, float>;
    }
    return input == DType::kFloat32 ? &kKernels<kTally, float, double>
                                    : &kKernels<kTally, double, double>;
  });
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
