// The loops that apply a step to each run of a Move. Included once for each Highway target.
#if defined(STRIDA_MESH_MOVES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef STRIDA_MESH_MOVES_INL
#undef STRIDA_MESH_MOVES_INL
#else
#define STRIDA_MESH_MOVES_INL
#endif

#include <algorithm>
#include <cstring>

#include "cpu/mesh/kernels/mesh.hpp"
#include "cpu/mesh/kernels/steps-inl.hpp"
#include "cpu/mesh/tuning.hpp"

HWY_BEFORE_NAMESPACE();
namespace strida::cpu::HWY_NAMESPACE {

using namespace tuning::mesh;

inline constexpr int64_t kLine = 64;

HWY_INLINE int64_t other_offset(const OffsetList& list, int64_t place) {
  return list.other != nullptr ? list.other[place] : place * list.other_step;
}

// An element's address on each side of a step.
struct Ends {
  std::byte* to;
  const std::byte* from;
};

template <class Step>
HWY_INLINE Ends ends_of(std::byte* x, std::byte* other) {
  return Step::kWritesX ? Ends{x, other} : Ends{other, x};
}

// Visits the entries of each row in turn, and stays on the last one.
class Cursor {
 public:
  HWY_INLINE Cursor(const Move& move, int64_t more_entries) : move_(move), entries_(move.entries) {
    entries_.count += more_entries;
    enter(0);
  }

  template <class Step>
  HWY_INLINE Ends next() {
    const Ends ends =
        ends_of<Step>(x_ + entries_.x[entry_], other_ + other_offset(entries_, entry_));
    if (HWY_UNLIKELY(++entry_ == entries_.count)) {
      if (row_ + 1 < move_.rows.count) {
        enter(row_ + 1);
      } else {
        --entry_;
      }
    }
    return ends;
  }

 private:
  HWY_INLINE void enter(int64_t row) {
    row_ = row;
    entry_ = 0;
    x_ = move_.x + move_.rows.x[row];
    other_ = move_.other + other_offset(move_.rows, row);
  }

  const Move& move_;
  OffsetList entries_;
  int64_t row_;
  int64_t entry_;
  std::byte* x_;
  std::byte* other_;
};

// Calls body(here, ahead) for each entry; `ahead` is `lead` entries further on, to be prefetched.
// The first entries are nobody's `ahead`, so their first `bytes` are prefetched here.
template <class Step, class Body>
HWY_INLINE void for_entries(const Move& move, int64_t lead, int64_t bytes, Body body) {
  const int64_t count = move.rows.count * move.entries.count;
  Cursor scout(move, move.upcoming);
  for (int64_t left = HWY_MIN(lead, count); left > 0; --left) {
    const Ends first = scout.next<Step>();
    for (int64_t done = 0; done < bytes && !move.was_upcoming; done += kLine) {
      prefetch(Step::kWritesX ? first.to : first.from, done);
    }
  }
  Cursor cursor(move, 0);
  for (int64_t left = count; left > 0; --left) body(cursor.next<Step>(), scout.next<Step>());
}

HWY_INLINE void prefetch_ends(Ends ends, int64_t to_offset = 0, int64_t from_offset = 0) {
  prefetch(ends.to, to_offset);
  prefetch(ends.from, from_offset);
}

// Single elements that touch most cache lines of a row: a later row is prefetched from end to end,
// at the pace of this one. The other side's elements are adjacent, or else have offsets of their
// own.
template <class Step, bool kAdjacent>
HWY_NOINLINE void sweep_rows(const Move& move) {
  constexpr int64_t kUnrolled = 8;
  const OffsetList rows = move.rows;
  const OffsetList entries = move.entries;
  const int64_t swept =
      rows.count > 1 || move.reach.bytes <= 16 * entries.count ? move.reach.bytes + kLine - 1 : 0;
  const int64_t lead = kLeadBytes / (swept + 1) + 1;
  const int64_t pace = swept * kUnrolled / entries.count + 1;
  for (int64_t row = 0; row < HWY_MIN(lead, rows.count); ++row) {
    for (int64_t done = 0; done < swept; done += kLine) {
      prefetch(move.x, rows.x[row] + move.reach.first + done);
    }
  }
  for (int64_t row = 0; row < rows.count; ++row) {
    std::byte* const x = move.x + rows.x[row];
    std::byte* other = move.other + other_offset(rows, row);
    const auto apply = [&](int64_t entry) HWY_ATTR {
      const int64_t offset = kAdjacent ? entry * Step::kOtherSize : entries.other[entry];
      const Ends ends = ends_of<Step>(x + entries.x[entry], other + offset);
      Step::template apply<1>(ends.to, ends.from);
    };
    const bool has_later = row + lead < rows.count;
    int64_t ahead = has_later ? rows.x[row + lead] + move.reach.first : 0;
    const int64_t end = has_later ? ahead + swept : 0;
    const int64_t step = has_later ? pace : 0;
    const std::byte* const base = move.x;
    int64_t entry = 0;
    for (int64_t due = ahead + step; entry + kUnrolled <= entries.count; due += step) {
      for (; ahead < due; ahead += kLine) prefetch(base, ahead);
      if constexpr (kAdjacent) prefetch(other, entry * Step::kOtherSize + kLeadBytes / 4);
#pragma GCC unroll 8
      for (int64_t turn = 0; turn < kUnrolled; ++turn) apply(entry++);
    }
    for (; ahead < end; ahead += kLine) prefetch(base, ahead);
    for (; entry < entries.count; ++entry) apply(entry);
  }
}

template <class Step>
HWY_NOINLINE void move_elements(const Move& move) {
  const bool is_dense = move.reach.bytes / kLine <= move.entries.count + move.entries.count / 2;
  if (is_dense || (move.rows.count == 1 && move.reach.bytes <= kCachedRowBytes)) {
    if (move.entries.other != nullptr) return sweep_rows<Step, false>(move);
    if (move.entries.other_step == Step::kOtherSize) return sweep_rows<Step, true>(move);
  }
  for_entries<Step>(move, kMostLeadEntries, 1, [](Ends here, Ends ahead) HWY_ATTR {
    prefetch(Step::kWritesX ? ahead.to : ahead.from);
    Step::template apply<1>(here.to, here.from);
  });
}

// A run's strides on each side of a step.
template <class Step>
struct Strides {
  HWY_INLINE explicit Strides(const Move::Run& run)
      : to(Step::kWritesX ? run.x_stride : run.other_stride),
        from(Step::kWritesX ? run.other_stride : run.x_stride) {}

  int64_t to;
  int64_t from;
};

template <class Step>
HWY_NOINLINE void move_strided_runs(const Move& move) {
  const int64_t length = move.run.length;
  const Strides<Step> stride(move.run);
  for_entries<Step>(move, kMostLeadEntries / 2, 1, [=](Ends here, Ends ahead) HWY_ATTR {
    prefetch_ends(ahead);
    prefetch_ends(ahead, (length - 1) * stride.to, (length - 1) * stride.from);
#pragma GCC unroll 2
    for (int64_t place = 0; place < length; ++place) {
      Step::template apply<1>(here.to + place * stride.to, here.from + place * stride.from);
    }
  });
}

// The last length % (2 * kCount) elements of a run, in halving steps. All runs of a call take the
// same branches, and unlike a masked store, a plain one forwards to a duplicate's load.
template <class Step, int64_t kCount>
HWY_INLINE void finish_run(std::byte* to, const std::byte* from, int64_t from_stride,
                           int64_t length) {
  if constexpr (kCount > 0) {
    if ((length & kCount) != 0) {
      Step::template apply<kCount>(to, from);
      to += kCount * Step::kToSize;
      from += kCount * from_stride;
    }
    finish_run<Step, kCount / 2>(to, from, from_stride, length);
  }
}

// Runs of adjacent destinations, whose sources are adjacent or all the same.
template <class Step>
HWY_NOINLINE HWY_FLATTEN void move_dense_runs(const Move& move) {
  constexpr int64_t kPerVector = kVectorBytes / Step::kWidest;
  constexpr int64_t kPerLine = kLine / Step::kWidest;
  const int64_t length = move.run.length;
  const int64_t from_stride = Strides<Step>(move.run).from;
  const int64_t x_bytes = length * move.run.x_stride + 1;
  const int64_t lead = HWY_MIN(ceil_div(kLeadBytes, length * Step::kWidest), kMostLeadEntries);
  const bool is_long = length * Step::kWidest > 2 * kLeadBytes;
  alignas(kLine) std::byte repeated[kVectorBytes];
  const std::byte* repeats = nullptr;
  for_entries<Step>(move, lead, HWY_MIN(x_bytes, kLeadBytes), [&](Ends here, Ends ahead) HWY_ATTR {
    if (from_stride == 0) {
      for (int64_t lane = 0; lane < kPerVector && repeats != here.from; ++lane) {
        std::memcpy(repeated + lane * Step::kFromSize, here.from, Step::kFromSize);
      }
      repeats = here.from;
      here.from = repeated;
    }
    if (is_long) ahead = here;
    const int64_t shift = is_long ? kLeadBytes / 2 : 0;
    int64_t done = 0;
    for (; done + kPerLine <= length; done += kPerLine) {
      prefetch_ends(ahead, done * Step::kToSize + shift, done * from_stride + shift);
#pragma GCC unroll 4
      for (int64_t turn = 0; turn < kPerLine; turn += kPerVector) {
        Step::template apply<kPerVector>(here.to + (done + turn) * Step::kToSize,
                                         here.from + (done + turn) * from_stride);
      }
    }
    prefetch_ends(ahead, length * Step::kToSize - 1, (length - 1) * from_stride);
    if (done == length) return;
    prefetch_ends(ahead, done * Step::kToSize, done * from_stride);
    for (; done + kPerVector <= length; done += kPerVector) {
      Step::template apply<kPerVector>(here.to + done * Step::kToSize,
                                       here.from + done * from_stride);
    }
    finish_run<Step, kPerVector / 2>(here.to + done * Step::kToSize, here.from + done * from_stride,
                                     from_stride, length);
  });
}

template <class Step>
void move_any(const Move& move) {
  if (move.run.length == 1) return move_elements<Step>(move);
  const Strides<Step> stride(move.run);
  const bool repeats = stride.from == 0 && move.run.length >= kLeastRepeatedRun;
  if (stride.to == Step::kToSize && (stride.from == Step::kFromSize || repeats)) {
    return move_dense_runs<Step>(move);
  }
  move_strided_runs<Step>(move);
}

}  // namespace strida::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
