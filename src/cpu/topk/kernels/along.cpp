// Selection along contiguous rows.
#include "cpu/runtime/kernels/by_type.hpp"

// Zen 4 is slow to compress straight into memory.
#define STRIDA_ZEN4_KERNELS
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/topk/kernels/along.cpp"
#include "cpu/runtime/kernels/targets.hpp"
// After targets.hpp:
#include "cpu/runtime/kernels/stream-inl.hpp"
#include "cpu/topk/kernels/ranker-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace strida::cpu::HWY_NAMESPACE {
namespace {

// Calls take(scores, first position, valid lanes) for each vector of a run.
template <bool kStreams = true, class Scores, class Take>
HWY_INLINE void for_scores(const Scores& score_of, const std::byte* run, int64_t length,
                           const std::byte* readable_end, Take take) {
  using D = typename Scores::D;
  using Input = typename Scores::Input;
  int64_t place = 0;
  const auto step = [&](const std::byte* at) HWY_ATTR {
    take(score_of(load_vector(Input(), at)), place, hn::SetMask(D(), true));
    place += kLanes<D>;
  };
  const int64_t whole = length / kLanes<D>;
  if constexpr (kStreams) {
    Stream::by_policy().walk<kBytes<Input>>(run, whole, step);
  } else {
    for (int64_t number = 0; number < whole; ++number) step(run + number * kBytes<Input>);
  }
  run += whole * kBytes<Input>;
  if (place == length) return;
  const auto valid = hn::FirstN(D(), length - place);
  const auto scores = score_of(load_part(Input(), run, length - place, readable_end));
  take(hn::IfThenElse(valid, scores, hn::Set(D(), kLowest<hn::TFromD<D>>)), place, valid);
}

template <class Scores>
HWY_NOINLINE uint32_t best_position(const Scores& score_of, const std::byte* row,
                                    const DenseRows& rows) {
  using D = typename Scores::D;
  using Score = typename Scores::Score;
  auto best = hn::Set(D(), kLowest<Score>);
  auto where = hn::Iota(D(), 0);
  auto positions = where;
  for_scores(score_of, row, rows.length, rows.readable_end,
             [&](auto scores, int64_t /*place*/, auto /*valid*/) HWY_ATTR {
               where = hn::IfThenElse(hn::Gt(scores, best), positions, where);
               best = hn::Max(best, scores);
               positions = hn::Add(positions, hn::Set(D(), kLanes<D>));
             });
  const auto wins = hn::Eq(best, hn::MaxOfLanes(D(), best));
  return hn::ReduceMin(
      D(), hn::IfThenElse(wins, where, hn::Set(D(), std::numeric_limits<Score>::max())));
}

template <class Scores>
HWY_NOINLINE void store_scores(const Scores& given, const std::byte* row, const DenseRows& rows,
                               typename Scores::Score* stored) {
  const Scores score_of = given;
  for_scores(score_of, row, rows.length, rows.readable_end,
             [=](auto scores, int64_t place, auto /*valid*/)
                 HWY_ATTR { hn::Store(scores, typename Scores::D(), stored + place); });
}

template <class Scores>
void select_along(const Wanted& wanted, const DenseRows& given, std::byte* scratch,
                  uint32_t* winners) {
  const DenseRows rows = given;
  const Scores score_of(wanted.key);
  if (wanted.k == 1) {
    for (int64_t row = 0; row < rows.count; ++row) {
      winners[row] = best_position(score_of, rows.first + row * rows.stride, rows);
    }
    return;
  }
  const Ranker<typename Scores::Score> ranker(wanted, rows.length, scratch);
  for (int64_t row = 0; row < rows.count; ++row) {
    store_scores(score_of, rows.first + row * rows.stride, rows, ranker.scores());
    ranker.rank(winners + row * wanted.winners());
  }
}

// The k best elements lie in the groups with the k best bests, and reach any cut-off that those do.
template <class Scores>
void select_along_groups(const Wanted& wanted, const GroupedRow& grouped, std::byte* scratch,
                         uint32_t* winners) {
  using D = typename Scores::D;
  using Score = typename Scores::Score;
  const Scores score_of(wanted.key);
  using Element = hn::TFromD<typename Scores::Input>;
  const DenseRows& bests = grouped.bests;
  const auto group_at = [row = grouped.row, size = int64_t{1} << grouped.log_size](int64_t first) {
    return DenseRows{row.first + first * sizeof(Element), HWY_MIN(size, row.length - first), 1, 0,
                     row.readable_end};
  };
  if (wanted.k == 1) {
    const uint32_t first = best_position(score_of, bests.first, bests) << grouped.log_size;
    const DenseRows group = group_at(first);
    *winners = first + best_position(score_of, group.first, group);
    return;
  }

  const Ranker<Score> groups(wanted, bests.length, scratch);
  store_scores(score_of, bests.first, bests, groups.scores());
  auto [chosen, cut_off] = groups.thin_out(grouped.most_groups);
  while (groups.positions()[chosen - 1] >= bests.length) --chosen;
  for (int64_t place = 0; place < chosen; ++place) {
    grouped.chosen[place] = static_cast<uint32_t>(groups.positions()[place]) << grouped.log_size;
    prefetch(group_at(grouped.chosen[place]).first);
  }

  const Ranker<Score> ranker(
      wanted, HWY_MIN(grouped.row.length, grouped.most_groups << grouped.log_size), scratch);
  Score* positions = ranker.positions();
  int64_t count = 0;
  for (int64_t place = 0; place < chosen; ++place) {
    // Once k elements have reached the cut-off, a later one must exceed it.
    const bool takes_ties = count < wanted.k;
    if (!takes_ties && cut_off == std::numeric_limits<Score>::max()) break;
    const auto bar = hn::Set(D(), takes_ties ? cut_off : cut_off + 1);
    const DenseRows group = group_at(grouped.chosen[place]);
    auto here = hn::Iota(D(), grouped.chosen[place]);
    for_scores<false>(score_of, group.first, group.length, group.readable_end,
                      [&](auto own, int64_t /*place*/, auto valid) HWY_ATTR {
                        count += hn::CompressStore(here, hn::And(hn::Ge(own, bar), valid), D(),
                                                   positions + count);
                        here = hn::Add(here, hn::Set(D(), kLanes<D>));
                      });
  }
  // Too few remain only if another thread has changed the row.
  while (count < wanted.k) positions[count++] = 0;

  auto* elements = reinterpret_cast<Element*>(ranker.spare());
  const auto* row = reinterpret_cast<const Element*>(grouped.row.first);
  for (int64_t place = 0; place < count; ++place) elements[place] = row[positions[place]];
  const std::byte* gathered = ranker.spare();
  store_scores(score_of, gathered,
               {gathered, count, 1, 0, gathered + (count + kLanes<D>)*sizeof(Element)},
               ranker.scores());
  ranker.rank_candidates(ranker.thin_candidates(count), winners);
}

constexpr auto kKernels = by_type([]<DType kType>() -> SelectKernels {
  if constexpr (!is_complex(kType)) {
    using Scores = ScoresOf<kType>;
    return {&select_along<Scores>, &select_along_groups<Scores>};
  }
  return {};
});

}  // namespace
}  // namespace strida::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace strida::cpu {

const SelectKernels& select_kernels(DType dtype) { return STRIDA_FOR_ISA(kKernels)[dtype]; }

}  // namespace strida::cpu
#endif
