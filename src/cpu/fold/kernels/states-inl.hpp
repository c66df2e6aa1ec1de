// The kernels for any of the folds in core/folds. Included once for each Highway target.
#if defined(STRIDA_FOLD_STATES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef STRIDA_FOLD_STATES_INL
#undef STRIDA_FOLD_STATES_INL
#else
#define STRIDA_FOLD_STATES_INL
#endif

#include <bit>

#include "core/folds/folds.hpp"
#include "cpu/fold/kernels/fold.hpp"
#include "cpu/runtime/kernels/formulas-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace strida::cpu::HWY_NAMESPACE {

template <class Mask>
HWY_INLINE Mask both(Mask a, Mask b) {
  return hn::And(a, b);
}

template <class Mask>
HWY_INLINE Mask either(Mask a, Mask b) {
  return hn::Or(a, b);
}

template <class V>
HWY_INLINE V lesser(V a, V b) {
  return hn::Min(a, b);
}

#include "core/folds/folds-inl.hpp"

// Moves between memory, where the kParts numbers of each record lie together, and registers, where
// each part has a vector. kParts is a power of two.
template <class D, int kParts>
struct Records {
  static constexpr int64_t kBytesInAll = kParts * kVectorBytes;

  // Each round separates the even numbers from the odd ones.
  static HWY_INLINE Records load(const std::byte* from) {
    Records records;
#pragma GCC unroll 8
    for (int i = 0; i < kParts; ++i) records.part[i] = load_vector(D(), from + i * kVectorBytes);
#pragma GCC unroll 8
    for (int round = 1; round < kParts; round *= 2) {
      const Records mixed = records;
#pragma GCC unroll 8
      for (int i = 0; i < kParts / 2; ++i) {
        records.part[i] = hn::ConcatEven(D(), mixed.part[2 * i + 1], mixed.part[2 * i]);
        records.part[kParts / 2 + i] = hn::ConcatOdd(D(), mixed.part[2 * i + 1], mixed.part[2 * i]);
      }
    }
    return records;
  }

  HWY_INLINE void store(std::byte* to) const {
    Records mixed = *this;
#pragma GCC unroll 8
    for (int round = 1; round < kParts; round *= 2) {
      const Records apart = mixed;
#pragma GCC unroll 8
      for (int i = 0; i < kParts / 2; ++i) {
        const auto even = apart.part[i];
        const auto odd = apart.part[kParts / 2 + i];
        mixed.part[2 * i] = hn::InterleaveWholeLower(D(), even, odd);
        mixed.part[2 * i + 1] = hn::InterleaveWholeUpper(D(), even, odd);
      }
    }
#pragma GCC unroll 8
    for (int i = 0; i < kParts; ++i) store_vector(D(), mixed.part[i], to + i * kVectorBytes);
  }

  hn::Vec<D> part[kParts];
};

template <template <class> class Formulas, class Number>
struct StateFold {
  using D = Full<Number>;
  using V = hn::Vec<D>;
  using Vectors = Formulas<V>;
  using State = typename Vectors::State;
  // In memory a state is padded to a power of two of parts.
  static constexpr int kParts = std::bit_ceil(sizeof(State) / sizeof(V));
  using Stored = Records<D, kParts>;

  static HWY_INLINE State state_in(const V* parts) {
    State state;
    hwy::CopyBytes<sizeof state>(parts, &state);
    return state;
  }

  static HWY_INLINE State load_state(const std::byte* from) {
    return state_in(Stored::load(from).part);
  }

  static HWY_INLINE void store_state(State state, std::byte* to) {
    Stored records;
    for (int part = sizeof state / sizeof(V); part < kParts; ++part)
      records.part[part] = hn::Zero(D());
    hwy::CopyBytes<sizeof state>(&state, records.part);
    records.store(to);
  }

  template <bool kByColumn>
  HWY_FLATTEN static void terms(const DenseRows& given, const std::byte* anchors,
                                const Upcoming& upcoming, std::byte* to, int64_t pitch) {
    using Many = Several<V>;
    constexpr int64_t kWidth = kLanes<D>;
    const DenseRows rows = given;
    const Upcoming next = upcoming;
    // Vector i is at row(i) and column(i). All are loaded before any is stored.
    const auto write = [&](auto row, auto column, auto load_elements) HWY_ATTR {
      const Many elements = Many::of([&](int i) HWY_ATTR {
        prefetch_to_level_2(next.first + static_cast<uintptr_t>(next.row_stride) * row(i) +
                            static_cast<uintptr_t>(next.column_stride) * column(i));
        return load_elements(rows.first + row(i) * rows.stride + column(i) * sizeof(Number));
      });
      const Many anchor = Many::of([&](int i) HWY_ATTR {
        if constexpr (kByColumn) return load_vector(D(), anchors + column(i) * sizeof(Number));
        return hn::Set(D(), load<Number>(anchors + row(i) * sizeof(Number)));
      });
      const Many terms = Formulas<Many>::term(elements, anchor);
#pragma GCC unroll 8
      for (int i = 0; i < Many::kSize; ++i) {
        store_vector(D(), terms.each[i], to + row(i) * pitch + column(i) * sizeof(Number));
      }
    };
    const int64_t wide = rows.length - rows.length % (Many::kSize * kWidth);
    for (int64_t row = 0; row < rows.count && wide > 0; ++row) {
      for (int64_t column = 0; column < wide; column += Many::kSize * kWidth) {
        write([=](int /*i*/) { return row; }, [=](int i) { return column + i * kWidth; },
              [](const std::byte* from) HWY_ATTR { return load_vector(D(), from); });
      }
    }
    // The last columns take several rows at once, and the last row may be among them twice.
    for (int64_t column = wide; column < rows.length; column += kWidth) {
      const int64_t count = HWY_MIN(rows.length - column, kWidth);
      for (int64_t row = 0; row < rows.count; row += Many::kSize) {
        write([&](int i) { return HWY_MIN(row + i, rows.count - 1); },
              [=](int /*i*/) { return column; },
              [&](const std::byte* from)
                  HWY_ATTR { return load_part(D(), from, count, rows.readable_end); });
      }
    }
  }

  static void make_states(const std::byte* anchors, const std::byte* sums, int64_t count,
                          std::byte* states) {
    for (int64_t at = 0; count > 0; count -= kLanes<D>, at += kVectorBytes) {
      store_state(Vectors::of_leaf(load_vector(D(), anchors + at), load_vector(D(), sums + at)),
                  states + at * kParts);
    }
  }

  // As FoldKernels::across. The rows hold elements, or else states.
  template <bool kOfElements>
  static void across(const ExtremeKey& /*key*/, const RowGroups& given, std::byte* states) {
    constexpr int64_t kSize = sizeof(Number) * (kOfElements ? 1 : kParts);
    const RowGroups rows = given;
    for (int64_t group = 0; group < rows.groups; ++group) {
      for (int64_t column = 0; column < rows.width; column += kLanes<D>) {
        const std::byte* first = rows.first + group * rows.group_stride + column * kSize;
        const int64_t count = HWY_MIN(kLanes<D>, rows.width - column);
        State each[8];
        for (int row = 0; row < rows.rows; ++row) {
          const std::byte* from = first + row * rows.row_stride;
          if constexpr (kOfElements) {
            prefetch(from, kStreamLead);
            each[row] = Vectors::of_element(count == kLanes<D> ? load_vector(D(), from)
                                                               : load_part(D(), from, count));
          } else {
            each[row] = load_state(from);
          }
        }
        for (int half = 4, left = rows.rows; half > 0; left = HWY_MIN(left, half), half /= 2) {
          for (int row = half; row < left; ++row)
            each[row - half] = Vectors::combine(each[row - half], each[row]);
        }
        store_state(each[0], states);
        states += count * kParts * sizeof(Number);
      }
    }
  }

  static void join(std::byte* earlier, const std::byte* later, int64_t count) {
    for (int64_t at = 0; count > 0; count -= kLanes<D>, at += Stored::kBytesInAll) {
      store_state(Vectors::combine(load_state(earlier + at), load_state(later + at)), earlier + at);
    }
  }

  static void join_pairs(std::byte* states, int64_t count) {
    for (; count > 1; count = (count + 1) / 2) {
      if (count % 2 != 0)
        store_state(Vectors::identity(), states + count * kParts * sizeof(Number));
      for (int64_t done = 0, at = 0; done < count;
           done += 2 * kLanes<D>, at += Stored::kBytesInAll) {
        const auto pairs = Records<D, 2 * kParts>::load(states + 2 * at);
        store_state(Vectors::combine(state_in(pairs.part), state_in(pairs.part + kParts)),
                    states + at);
      }
    }
  }

  static void finish(const ExtremeKey& /*key*/, double /*divisor*/, std::byte* states,
                     int64_t count) {
    for (int64_t at = 0; count > 0; count -= kLanes<D>, at += kVectorBytes) {
      const V results = Vectors::finish(load_state(states + at * kParts));
      store_vector(D(), canonical(D(), results), states + at);
    }
  }
};

// For a fold that has of_element.
template <template <class> class Formulas, class Number, class Own = StateFold<Formulas, Number>>
constexpr FoldKernels kStateFold{nullptr, &Own::template across<true>};

template <template <class> class Formulas, class Number, class Own = StateFold<Formulas, Number>>
constexpr TotalKernels kStateTotals{Own::kParts, &Own::join, &Own::join_pairs, &Own::finish,
                                    &Own::template across<false>};

// For a fold that has term and of_leaf. Its states begin at whole leaves, so it needs no `across`.
template <template <class> class Formulas, class Number, Fold kFirstPass,
          class Own = StateFold<Formulas, Number>>
constexpr TwoPassKernels kTwoPassKernels{
    kFirstPass,
    &Own::template terms<false>,
    &Own::template terms<true>,
    &Own::make_states,
    {Own::kParts, &Own::join, &Own::join_pairs, &Own::finish, nullptr}};

}  // namespace strida::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
