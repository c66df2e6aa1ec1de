#include "cpu/fold/kernels/groups.hpp"

#include <algorithm>
#include <bit>

#include "cpu/fold/tuning.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/fold/kernels/groups.cpp"
#include "cpu/runtime/kernels/targets.hpp"
// After targets.hpp:
#include "cpu/fold/kernels/group_steps-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace strida::cpu::HWY_NAMESPACE {
namespace {

using namespace tuning::groups;

// Rows that share a label are taken this many at a time, with their cells in registers.
constexpr int64_t kRun = 8;

// Wider vectors would close a port to the additions around this, on some processors.
HWY_INLINE bool is_run(const int64_t* labels) {
  using D = hn::CappedTag<int64_t, 4>;
  auto differences = hn::Zero(D());
  for (int64_t i = 0; i < kRun; i += kLanes<D>)
    differences = hn::Or(differences, hn::Xor(hn::LoadU(D(), labels + i), hn::Set(D(), labels[0])));
  return hn::AllTrue(D(), hn::Eq(differences, hn::Zero(D())));
}

// Another thread may change a label, so the one that is bounded must be the one that is used.
HWY_INLINE int64_t group_of(const int64_t* label, const GroupTable& table) {
  const auto read = static_cast<uint64_t>(__atomic_load_n(label, __ATOMIC_RELAXED));
  return static_cast<int64_t>(std::min<uint64_t>(read - table.first_group, table.groups));
}

// For a stream that must not push a large table out of the caches.
HWY_INLINE void prefetch_for_one_use(const void* place) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  __builtin_prefetch(
      reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(place) + kPassingLead), 0, 0);
}

// The mask is one of cells.
template <class V>
HWY_INLINE V compress(V elements, hn::Mask<Full<uint64_t>> is_kept) {
  const hn::DFromV<V> d;
  if constexpr (sizeof(hn::TFromV<V>) == 8) {
    return hn::Compress(elements, hn::RebindMask(d, is_kept));
  } else {
    const hn::RebindToUnsigned<decltype(d)> narrow;
    return hn::Compress(elements,
                        hn::RebindMask(d, hn::DemoteMaskTo(narrow, Full<uint64_t>(), is_kept)));
  }
}

// The columns of a narrow table fit one vector.
template <bool kIsNarrow, class Step>
HWY_INLINE void fold_columns(Step& step, const LabelledRows rows, const GroupTable table) {
  using Input = typename Step::Input;
  const std::byte* rows_end = rows.first + HWY_MAX((rows.count - 1) * rows.stride, 0) +
                              rows.width * sizeof(hn::TFromD<Input>);
  const auto fold = [&](int64_t first_row, auto count) HWY_ATTR {
    const int64_t group = group_of(rows.labels + first_row, table);
    if (!kIsNarrow && group == table.groups) return;
    const auto fold_vector = [&](int64_t column, auto load_elements) HWY_ATTR {
      const int64_t at = (group * table.pitch + column) * 8;
      step.load(table, at);
      for (int64_t row = first_row; row < first_row + count; ++row) {
        // Where the next rows lie across these, neighbouring rows fetch different columns.
        prefetch_to_level_2(rows.next.first + static_cast<uintptr_t>(rows.next.row_stride) * row +
                            static_cast<uintptr_t>(rows.next.column_stride) *
                                (column + (row & (kLanes<Cells> - 1))));
        const auto x =
            load_elements(rows.first + row * rows.stride + column * sizeof(hn::TFromD<Input>));
        if constexpr (requires { requires Step::kIsWeighted; }) {
          step.take(x, load_vector(Full<double>(), rows.weights + row * rows.width + column));
        } else {
          step.take(x);
        }
      }
      step.store(table, at);
    };
    int64_t column = 0;
    for (; !kIsNarrow && column + kLanes<Cells> <= rows.width; column += kLanes<Cells>)
      fold_vector(column,
                  [](const std::byte* from) HWY_ATTR { return load_vector(Input(), from); });
    if (!kIsNarrow && column == rows.width) return;
    fold_vector(column, [&](const std::byte* from) HWY_ATTR {
      return load_part(Input(), from, rows.width - column, rows_end);
    });
  };

  const int64_t fetching_rows =
      table.groups * table.pitch > kCachedCells ? rows.count - kCellLead : 0;
  for (int64_t row = 0; row < rows.count; row += kRun) {
    const int64_t end = HWY_MIN(row + kRun, rows.count);
    prefetch(rows.labels + row, 2 * kStreamLead);
    if (end - row == kRun && is_run(rows.labels + row)) {
      fold(row, std::integral_constant<int64_t, kRun>());
      continue;
    }
    for (int64_t one = row; one < end; ++one) {
      if (HWY_UNLIKELY(one < fetching_rows)) {
        const int64_t first_cell = group_of(rows.labels + one + kCellLead, table) * table.pitch;
        for (int64_t column = 0; column < rows.width; column += 8)
          step.fetch(table, (first_cell + column) * 8);
      }
      fold(one, std::integral_constant<int64_t, 1>());
    }
  }
}

// Vectors first make a batch's terms and find their records, which leaves little to do for a row.
// With kIsLarge, the rows of other groups are dropped there, and records are fetched ahead.
template <bool kIsLarge, class Step>
HWY_INLINE void fold_in_batches(const Step& step, const LabelledRows rows, const GroupTable table) {
  using Input = typename Step::Input;
  constexpr int64_t kBatch = kIsLarge ? kLargeColumnBatch : kColumnBatch;
  const Full<uint64_t> du;
  std::byte* const records = Step::records(table);
  alignas(64) std::byte terms[kBatch * Step::kTermBytes];
  alignas(64) int64_t places[kBatch + kRecordLead];
  for (int64_t done = 0; done < rows.count; done += kBatch) {
    const int64_t given = HWY_MIN(rows.count - done, kBatch);
    const auto* elements = reinterpret_cast<const hn::TFromD<Input>*>(rows.first) + done;
    const int64_t* labels = rows.labels + done;
    int64_t count = kIsLarge ? 0 : given;
    const auto prepare = [&](int64_t row, hn::Vec<Input> x,
                             hn::Vec<Full<uint64_t>> label) HWY_ATTR {
      const auto spare = hn::Set(du, table.groups);
      auto group = hn::Min(hn::Sub(label, hn::Set(du, table.first_group)), spare);
      if constexpr (requires { step.is_present(x); })
        group = hn::IfThenElse(hn::RebindMask(du, step.is_present(x)), group, spare);
      if constexpr (kIsLarge) {
        prefetch_for_one_use(elements + row);
        prefetch_for_one_use(labels + row);
        const auto is_kept = hn::Ne(group, spare);
        x = compress(x, is_kept);
        group = hn::Compress(group, is_kept);
        row = count;
        count += hn::CountTrue(du, is_kept);
      }
      step.write_terms(x, terms + row * Step::kTermBytes);
      store_vector(du, hn::ShiftLeft<std::countr_zero<uint64_t>(Step::kRecordBytes)>(group),
                   places + row);
    };
    int64_t row = 0;
    for (; row + kLanes<Cells> <= given; row += kLanes<Cells>)
      prepare(row, load_vector(Input(), elements + row), load_vector(du, labels + row));
    if (const int64_t left = given - row; left > 0) {
      prepare(row, load_part(Input(), elements + row, left),
              hn::IfThenElse(hn::FirstN(du, left), load_part(du, labels + row, left),
                             hn::Set(du, UINT64_MAX)));
    }

    if constexpr (kIsLarge) {
      std::fill_n(places + count, kRecordLead, 0);
      for (row = 0; row < kRecordLead; ++row) prefetch(records, places[row]);
    }
    const auto take_one = [&](int64_t one) HWY_ATTR {
      if constexpr (kIsLarge) prefetch(records, places[one + kRecordLead]);
      Step::template take_terms<1>(terms + one * Step::kTermBytes, records + places[one]);
    };
    for (row = 0; row + kRun <= count; row += kRun) {
      if constexpr (!kIsLarge) {
        prefetch(elements + row, kStreamLead);
        prefetch(labels + row, kStreamLead);
      }
      if (is_run(places + row)) {
        Step::template take_terms<kRun>(terms + row * Step::kTermBytes, records + places[row]);
        continue;
      }
#pragma GCC unroll 8
      for (int64_t one = 0; one < kRun; ++one) take_one(row + one);
    }
    for (; row < count; ++row) take_one(row);
  }
}

template <class Step>
HWY_INLINE void fold_one_column(const Step& step, const LabelledRows& rows,
                                const GroupTable& table) {
  if (table.groups * Step::kRecordBytes > kCachedCells * 16)
    return fold_in_batches<true>(step, rows, table);
  fold_in_batches<false>(step, rows, table);
}

template <class Step>
HWY_FLATTEN void fold_rows(const GroupRule& rule, const LabelledRows& rows,
                           const GroupTable& table) {
  Step step(rule);
  if (table.pitch == 1) return fold_one_column(step, rows, table);
  if (rows.width <= kLanes<Cells>) return fold_columns<true>(step, rows, table);
  fold_columns<false>(step, rows, table);
}

bool has_bad_label(const int64_t* labels, int64_t count, int64_t size, bool is_signed) {
  const Full<int64_t> d;
  // Flipping the top bit orders unsigned numbers as signed ones.
  const int64_t flip = is_signed ? 0 : INT64_MIN;
  auto highest = hn::Set(d, INT64_MIN);
  int64_t done = 0;
  for (; done + kLanes<Full<int64_t>> <= count; done += kLanes<Full<int64_t>>) {
    prefetch(labels + done, kStreamLead);
    highest = hn::Max(highest, hn::Xor(hn::LoadU(d, labels + done), hn::Set(d, flip)));
  }
  int64_t top = hn::ReduceMax(d, highest);
  for (; done < count; ++done) top = std::max(top, labels[done] ^ flip);
  return count > 0 && top >= (size ^ flip);
}

void settle(const GroupRule& rule, const GroupTable& table) {
  const auto [totals, counts, open, first_group, groups, pitch] = table;
  if (pitch == 1) {
    const bool compensates = rule.compensates;
    const bool is_mean = rule.counts;
    const int64_t cells = rule.open_cells(1);
    const auto* record = reinterpret_cast<const double*>(open);
    for (int64_t group = 0; group < groups; ++group, record += cells) {
      double total = record[0];
      if (compensates) total = strida::compensated_total(total, record[cells / 2]);
      if (counts != nullptr) {
        reinterpret_cast<int64_t*>(counts)[group] += static_cast<int64_t>(record[1]);
      } else if (is_mean) {
        total /= record[1];
      }
      store(totals + 8 * group, total);
    }
    return;
  }
  const Full<double> d;
  for (int64_t at = 0; at < groups * pitch * 8; at += kVectorBytes) {
    store_vector(d, compensated_total(load_vector(d, totals + at), load_vector(d, open + at)),
                 totals + at);
  }
}

void divide(std::byte* totals, const std::byte* counts, int64_t cells) {
  const Full<double> d;
  for (int64_t at = 0; at < cells * 8; at += kVectorBytes) {
    const auto count = hn::ConvertTo(d, load_vector(Full<int64_t>(), counts + at));
    store_vector(d, hn::Div(load_vector(d, totals + at), count), totals + at);
  }
}

constexpr GroupKernels kKernels{
    {&fold_rows<AddFloats<float, false>>, &fold_rows<AddFloats<double, false>>},
    {&fold_rows<AddFloats<float, true>>, &fold_rows<AddFloats<double, true>>},
    {&fold_rows<IntegerStep<NumberCount<float>>>, &fold_rows<IntegerStep<NumberCount<double>>>},
    {&fold_rows<IntegerStep<LargestKey<float>>>, &fold_rows<IntegerStep<LargestKey<double>>>},
    &fold_rows<IntegerStep<WrappingSum>>,
    &fold_rows<IntegerStep<LargestKey<int64_t>>>,
    &fold_rows<IntegerStep<LargestKey<double, true>>>,
    &has_bad_label,
    &settle,
    &divide};

template <Tally kTally, class In>
struct GroupTally {
  using Step = TallyStep<kTally, In>;
  using Scalar = typename Step::Scalar;
  using States = typename HeldWide<kTally, double>::States;

  static void open(const GroupTable& table) {
    Step step(Absent::kNone);
    step.running.start(hn::Set(Full<double>(), kNoAnchor));
    for (int64_t cell = 0; cell < (table.groups + 1) * table.pitch; cell += kLanes<Cells>)
      store_cells(step, table, cell);
  }

  static HWY_INLINE void store_cells(Step& step, const GroupTable& table, int64_t cell) {
    table.pitch == 1 ? step.store_records(table, cell) : step.store(table, cell * 8);
  }

  HWY_FLATTEN static void fold_rows(const GroupRule& rule, const LabelledRows& given,
                                    const GroupTable& given_table) {
    const LabelledRows rows = given;
    const GroupTable table = given_table;
    const Absent absent = rule.absent;
    if (table.pitch > 1) {
      Step step(absent);
      return fold_columns<false>(step, rows, table);
    }
    if constexpr (kTally == Tally::kMoments) {
      fold_one_column(MomentsOfColumn<In>(rule), rows, table);
    } else {
      const auto* elements = reinterpret_cast<const In*>(rows.first);
      const int64_t fetching_rows =
          table.groups * Step::kCells > kCachedCells ? rows.count - kCellLead : 0;
      for (int64_t row = 0; row < rows.count; ++row) {
        if (row < fetching_rows)
          prefetch(table.open, group_of(rows.labels + row + kCellLead, table) * Step::kCells * 8);
        const double x = elements[row];
        if (!is_present(x, absent)) continue;
        Step::in_record(table, group_of(rows.labels + row, table), [&](Scalar& tally) HWY_ATTR {
          tally.template add<Step::kCompensates>(true, rows.weights[row], x);
        });
      }
    }
  }

  // Anchors seldom move, so the tallies are restarted in a second round.
  HWY_FLATTEN static bool settle(const Tolerance& given, const GroupTable& given_table) {
    const Full<double> d;
    const Tolerance tolerance = given;
    const GroupTable table = given_table;
    const int64_t cells = table.groups * table.pitch;
    Step step(Absent::kNone);
    for (const bool restarts : {false, true}) {
      auto any_has_moved = hn::FirstN(d, 0);
      for (int64_t cell = 0; cell < cells; cell += kLanes<Cells>) {
        table.pitch == 1 ? step.load_records(table, cell) : step.load(table, cell * 8);
        auto has_moved = any_has_moved;
        States::store_state(step.running.finish(tolerance, has_moved),
                            table.totals + cell * 8 * States::kParts);
        any_has_moved = hn::Or(
            any_has_moved, hn::And(has_moved, hn::FirstN(d, HWY_MIN(cells - cell, kLanes<Cells>))));
        if (restarts) store_cells(step, table, cell);
      }
      if (hn::AllFalse(d, any_has_moved)) return false;
    }
    return true;
  }

  static constexpr GroupTallyKernels kKernels{&open, &fold_rows, &settle};
};

const GroupTallyKernels& find_tally_kernels(Tally tally, DType input) {
  if (input == DType::kFloat32) return GroupTally<Tally::kMoments, float>::kKernels;
  if (tally == Tally::kMoments) return GroupTally<Tally::kMoments, double>::kKernels;
  return tally == Tally::kWeightedMoments ? GroupTally<Tally::kWeightedMoments, double>::kKernels
                                          : GroupTally<Tally::kWeightedSum, double>::kKernels;
}

}  // namespace
}  // namespace strida::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace strida::cpu {

const GroupKernels& group_kernels() { return STRIDA_FOR_ISA(kKernels); }

const GroupTallyKernels& group_tally_kernels(Tally tally, DType input) {
  return STRIDA_FOR_ISA(find_tally_kernels)(tally, input);
}

}  // namespace strida::cpu
#endif
