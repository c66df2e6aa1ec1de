// What each reduction of groups does to a table. Included once for each Highway target.
//
// With several columns, a step holds the cells of a vector of them: it loads them, takes in
// elements, and stores them. With a single column, it turns a vector of elements into terms of
// kTermBytes each, and take_terms then folds some terms into the record of one group.
#if defined(STRIDA_GROUP_STEPS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef STRIDA_GROUP_STEPS_INL
#undef STRIDA_GROUP_STEPS_INL
#else
#define STRIDA_GROUP_STEPS_INL
#endif

#include "cpu/fold/kernels/groups.hpp"
#include "cpu/fold/kernels/maps-inl.hpp"
#include "cpu/fold/kernels/tally_terms-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace strida::cpu::HWY_NAMESPACE {

using Cells = Full<int64_t>;

inline constexpr double kNoAnchor = std::numeric_limits<double>::quiet_NaN();

template <class In, bool kCounts>
class AddFloats {
 public:
  using Input = hn::Rebind<In, Cells>;
  static constexpr bool kCompensates = std::is_same_v<In, double>;
  // A count stands beside its element, so that one addition serves both.
  static constexpr int64_t kTermBytes = kCounts ? 16 : 8;
  static constexpr int64_t kRecordBytes = (kCompensates ? 2 : 1) * kTermBytes;

  HWY_INLINE explicit AddFloats(const GroupRule& rule) : is_present_(rule.absent) {}

  static HWY_INLINE void fetch(const GroupTable& table, int64_t at) {
    prefetch(table.totals, at);
    if constexpr (kCompensates) prefetch(table.open, at);
    if constexpr (kCounts) prefetch(table.counts, at);
  }

  HWY_INLINE void load(const GroupTable& table, int64_t at) {
    total_.sum = load_vector(D(), table.totals + at);
    if constexpr (kCompensates) total_.lost = load_vector(D(), table.open + at);
    if constexpr (kCounts) count_ = load_vector(Cells(), table.counts + at);
  }

  HWY_INLINE void take(hn::Vec<Input> stored) {
    const V x = widen<FloatFormat<In>::kType>(D(), stored);
    const auto present = is_present_(x);
    add(total_, hn::IfThenElseZero(present, x));
    if constexpr (kCounts)
      count_ = hn::Sub(count_, hn::VecFromMask(Cells(), hn::RebindMask(Cells(), present)));
  }

  HWY_INLINE void store(const GroupTable& table, int64_t at) const {
    store_vector(D(), total_.sum, table.totals + at);
    if constexpr (kCompensates) store_vector(D(), total_.lost, table.open + at);
    if constexpr (kCounts) store_vector(Cells(), count_, table.counts + at);
  }

  static HWY_INLINE std::byte* records(const GroupTable& table) { return table.open; }

  HWY_INLINE void write_terms(hn::Vec<Input> stored, std::byte* terms) const {
    const V x = widen<FloatFormat<In>::kType>(D(), stored);
    const auto present = is_present_(x);
    const V term = hn::IfThenElseZero(present, x);
    if constexpr (kCounts) {
      hn::StoreInterleaved2(term, hn::IfThenElseZero(present, hn::Set(D(), 1)), D(),
                            reinterpret_cast<double*>(terms));
    } else {
      store_vector(D(), term, terms);
    }
  }

  template <int kRows>
  static HWY_INLINE void take_terms(const std::byte* terms, std::byte* record) {
    const hn::CappedTag<double, kTermBytes / 8> d;
    Total<hn::Vec<decltype(d)>> total{load_vector(d, record), hn::Zero(d)};
    if constexpr (kCompensates) total.lost = load_vector(d, record + kTermBytes);
#pragma GCC unroll 8
    for (int i = 0; i < kRows; ++i) add(total, load_vector(d, terms + i * kTermBytes));
    store_vector(d, total.sum, record);
    if constexpr (kCompensates) store_vector(d, total.lost, record + kTermBytes);
  }

 private:
  using D = Full<double>;
  using V = hn::Vec<D>;

  template <class Vector>
  struct Total {
    Vector sum;
    Vector lost;
  };

  template <class Vector>
  static HWY_INLINE void add(Total<Vector>& total, Vector term) {
    if constexpr (kCompensates) {
      add_compensated(total.sum, total.lost, term);
    } else {
      total.sum = hn::Add(total.sum, term);
    }
  }

  Presence<D> is_present_;
  Total<V> total_;
  hn::Vec<Cells> count_;
};

// For any tally of one variable. A vector of columns keeps its numbers together.
template <Tally kTally, class In>
class TallyStep {
 public:
  using D = Full<double>;
  using V = hn::Vec<D>;
  using Input = hn::Rebind<In, Cells>;
  static constexpr bool kCompensates = std::is_same_v<In, double>;
  static constexpr bool kIsWeighted = TallyOf<kTally, double>::kIsWeighted;
  static constexpr int64_t kCells = kCompensates ? 8 : 4;
  // A single column's record.
  using Scalar = strida::RunningTally<kTally, double, kCompensates>;

  // Braces would not do for these zeros: on Arm they leave a vector undefined.
  HWY_INLINE explicit TallyStep(Absent absent) : is_present_(absent) {
    running.start(hn::Zero(D()));
  }

  static HWY_INLINE void fetch(const GroupTable& table, int64_t at) {
    for (int64_t line = 0; line < kCells; ++line) prefetch(table.open, at * kCells + 64 * line);
  }
  HWY_INLINE void load(const GroupTable& table, int64_t at) {
    each_number(running, table.open + at * kCells, kVectorBytes,
                [](V& number, std::byte* cell) HWY_ATTR { number = load_vector(D(), cell); });
  }
  HWY_INLINE void take(hn::Vec<Input> stored, V weight = constant<V>(1)) {
    const V x = widen<FloatFormat<In>::kType>(D(), stored);
    running.template add<kCompensates>(is_present_(x), weight, x);
  }
  HWY_INLINE void store(const GroupTable& table, int64_t at) {
    each_number(running, table.open + at * kCells, kVectorBytes,
                [](V& number, std::byte* cell) HWY_ATTR { store_vector(D(), number, cell); });
  }

  // Lets `step` change a single column's record.
  template <class Step>
  static HWY_INLINE void in_record(const GroupTable& table, int64_t group, Step step) {
    std::byte* record = table.open + group * kCells * 8;
    Scalar scalar{};
    each_number(scalar, record, 8,
                [](double& number, std::byte* cell) { number = strida::load<double>(cell); });
    step(scalar);
    each_number(scalar, record, 8,
                [](double number, std::byte* cell) { strida::store(cell, number); });
  }

  // The records of as many groups as there are lanes. Only restarted ones are stored.
  HWY_INLINE void load_records(const GroupTable& table, int64_t group) {
    auto records = Records<D, kCells>::load(table.open + group * kCells * 8);
    each_number(running, records.part, 1,
                [](V& number, const V* part) HWY_ATTR { number = *part; });
    V& count = running.sums.at[0];
    if constexpr (kTally == Tally::kMoments)
      count = hn::ConvertTo(D(), hn::BitCast(Cells(), count));
  }
  HWY_INLINE void store_records(const GroupTable& table, int64_t group) {
    Records<D, kCells> records;
    STRIDA_EACH(i, kCells) records.part[i] = hn::Zero(D());
    each_number(running, records.part, 1, [](V& number, V* part) HWY_ATTR { *part = number; });
    records.store(table.open + group * kCells * 8);
  }

  RunningTally<kTally, V, kCompensates> running;

 private:
  template <class Running, class Cell, class Move>
  static HWY_INLINE void each_number(Running& tally, Cell* cells, int64_t step, Move move) {
    constexpr int kSums = Running::Sums::kSize;
    if constexpr (Running::Fold::kAnchors > 0) move(tally.anchor, cells);
    STRIDA_EACH(i, kSums) {
      move(tally.sums.at[i], cells + (1 + i) * step);
      if (kCompensates && (i > 0 || kIsWeighted))
        move(tally.lost.at[i], cells + (1 + kSums + i) * step);
    }
  }

  Presence<D> is_present_;
};

// A single column's moments without weights, in the records of TallyStep. It takes the steps of
// RunningTally, with the two sums in one vector and the count as an integer. Absent elements must
// be kept from it.
template <class In>
class MomentsOfColumn {
 public:
  using Input = hn::Rebind<In, Cells>;
  static constexpr int64_t kTermBytes = 8;
  static constexpr int64_t kRecordBytes = TallyStep<Tally::kMoments, In>::kCells * 8;

  HWY_INLINE explicit MomentsOfColumn(const GroupRule& rule) : is_present_(rule.absent) {}

  static HWY_INLINE std::byte* records(const GroupTable& table) { return table.open; }

  HWY_INLINE auto is_present(hn::Vec<Input> stored) const { return is_present_(widened(stored)); }

  HWY_INLINE void write_terms(hn::Vec<Input> stored, std::byte* terms) const {
    store_vector(Full<double>(), widened(stored), terms);
  }

  template <int kRows>
  static HWY_INLINE void take_terms(const std::byte* terms, std::byte* record) {
    const hn::FixedTag<double, 2> d;
    using Two = hn::Vec<decltype(d)>;
    auto* cells = reinterpret_cast<double*>(record);
    // Without a branch. An anchor that is not finite makes a variance NaN, as that element must.
    const auto found = load<uint64_t>(cells + kAnchor);
    const auto first = load<uint64_t>(terms);
    store(cells + kAnchor,
          __builtin_expect_with_probability(found == bit_cast<uint64_t>(kNoAnchor), 1, 0.5) != 0
              ? first
              : found);
    store(cells + kCount, load<int64_t>(cells + kCount) + kRows);
    const double anchor = cells[kAnchor];
    Two sums = load_vector(d, cells + kSums);
    Two lost = kCompensates ? load_vector(d, cells + kLost) : hn::Zero(d);
#pragma GCC unroll 8
    for (int i = 0; i < kRows; ++i) {
      const double deviation = load<double>(terms + i * kTermBytes) - anchor;
      const auto each = strida::Moments<double>::terms<kCompensates>(1, {deviation, 0});
      const Two both = hn::Dup128VecFromValues(d, each.at[1], each.at[2]);
      if constexpr (kCompensates) {
        add_compensated(sums, lost, both);
      } else {
        sums = sums + both;
      }
    }
    store_vector(d, sums, cells + kSums);
    if constexpr (kCompensates) store_vector(d, lost, cells + kLost);
  }

 private:
  static constexpr bool kCompensates = std::is_same_v<In, double>;
  enum Cell { kAnchor, kCount, kSums, kLost = 5 };

  static HWY_INLINE hn::Vec<Full<double>> widened(hn::Vec<Input> stored) {
    return widen<FloatFormat<In>::kType>(Full<double>(), stored);
  }

  Presence<Full<double>> is_present_;
};

// For a cell that is one integer, in any order. A Rule has an Input, its terms, and `combine`.
template <class Rule>
class IntegerStep {
 public:
  using Input = typename Rule::Input;
  static constexpr int64_t kTermBytes = 8;
  static constexpr int64_t kRecordBytes = 8;

  HWY_INLINE explicit IntegerStep(const GroupRule& rule) : terms_of_(rule.key) {}

  static HWY_INLINE void fetch(const GroupTable& table, int64_t at) { prefetch(table.totals, at); }
  HWY_INLINE void load(const GroupTable& table, int64_t at) {
    total_ = load_vector(Cells(), table.totals + at);
  }
  HWY_INLINE void take(hn::Vec<Input> x) { total_ = Rule::combine(total_, terms_of_(x)); }
  HWY_INLINE void store(const GroupTable& table, int64_t at) const {
    store_vector(Cells(), total_, table.totals + at);
  }

  static HWY_INLINE std::byte* records(const GroupTable& table) { return table.totals; }

  HWY_INLINE void write_terms(hn::Vec<Input> x, std::byte* terms) const {
    store_vector(Cells(), terms_of_(x), terms);
  }

  template <int kRows>
  static HWY_INLINE void take_terms(const std::byte* terms, std::byte* record) {
    auto total = strida::load<int64_t>(record);
#pragma GCC unroll 8
    for (int i = 0; i < kRows; ++i)
      total = Rule::combine(total, strida::load<int64_t>(terms + i * kTermBytes));
    strida::store(record, total);
  }

 private:
  Rule terms_of_;
  hn::Vec<Cells> total_;
};

struct WrappingSum {
  using Input = Cells;
  using V = hn::Vec<Cells>;

  explicit WrappingSum(const ExtremeKey& /*key*/) {}
  HWY_INLINE V operator()(V x) const { return x; }
  static HWY_INLINE V combine(V a, V b) { return hn::Add(a, b); }
  static HWY_INLINE int64_t combine(uint64_t a, uint64_t b) { return static_cast<int64_t>(a + b); }
};

template <class In>
struct NumberCount : WrappingSum {
  using Input = hn::Rebind<In, Cells>;
  using WrappingSum::WrappingSum;

  HWY_INLINE V operator()(hn::Vec<Input> stored) const {
    const auto x = widen<FloatFormat<In>::kType>(Full<double>(), stored);
    return hn::IfThenElseZero(hn::RebindMask(Cells(), hn::Eq(x, x)), hn::Set(Cells(), 1));
  }
};

template <class In, bool kKeepsNans = false>
class LargestKey {
 public:
  using Input = hn::Rebind<In, Cells>;
  using V = hn::Vec<Cells>;

  HWY_INLINE explicit LargestKey(const ExtremeKey& key) : keyed_(key) {}

  // No NaN may have the bits of an empty cell. Widening makes a NaN quiet, which that one is not.
  HWY_INLINE V operator()(hn::Vec<Input> x) const {
    if constexpr (std::is_same_v<In, float>) {
      return keyed_(hn::BitCast(Cells(), hn::PromoteTo(Full<double>(), x)));
    } else if constexpr (std::is_same_v<In, double>) {
      return keyed_(hn::BitCast(Cells(), kKeepsNans ? x : canonical(Full<double>(), x)));
    } else {
      return keyed_(x);
    }
  }
  static HWY_INLINE V combine(V a, V b) { return hn::Max(a, b); }
  static HWY_INLINE int64_t combine(int64_t a, int64_t b) { return HWY_MAX(a, b); }

 private:
  Keyed<int64_t, std::is_floating_point_v<In>> keyed_;
};

}  // namespace strida::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
