// The tokens in a window, and a block's exact searches among them.
//
// They come from the list if they all fit there. Otherwise each pass over them reads the slices of
// the row that reach the window, so no capacity changes a result.
#pragma once

#include "cuda/draw/notes.cuh"
#include "cuda/sort/histogram.cuh"

namespace strida::cuda::drawing {

// What a search adds up, and in which order.
enum class Search : uint8_t { kCountByRank, kMassByRank, kMassByPosition };

// In shared memory.
template <class Real>
struct SearchState {
  struct Entry {
    int64_t position;
    uint64_t measure;
    Real logit;
  };

  Entry few[tuning::kDrawComparedCandidates];
  uint32_t count;
  Cut<Real> found;
};

// What a search has to work with, beside the candidates.
template <class Real>
struct SearchRoom {
  SearchState<Real>& state;
  Mass* bins;  // one for each thread, in shared memory
  uint32_t most_compared;
};

template <class Real>
class Candidates {
 public:
  // Those that `cut` keeps. A search measures them as `search` says.
  STRIDA_DEVICE Candidates(const Tokens<Real>& row, const Notes<Real>& notes,
                           const Softmax<Real>& softmax, Window<Real> window, const Cut<Real>& cut,
                           Search search)
      : row_(row),
        notes_(notes),
        softmax_(softmax),
        last_(cut.shorter({window.low})),
        high_(window.high),
        search_(search) {}

  // Calls visit(logit, position) for this thread's share.
  template <class Visit>
  STRIDA_DEVICE void for_each(Visit visit) const {
    const bool are_listed = notes_.listed() <= notes_.room();
    const int64_t runs = static_cast<uint64_t>(row_.lead() + row_.length() - 1) / kRunLength + 1;
    for_each_in({0, are_listed ? notes_.listed() : runs}, [&](int64_t item) {
      Range run = row_.positions(item, kRunLength);
      if (are_listed) {
        run = {notes_.positions()[item], notes_.positions()[item] + 1};
      } else if (!(notes_.peaks()[row_.slice_of(run.begin)] >= last_.logit)) {
        return;
      }
      STRIDA_NO_UNROLL
      for (int64_t position = run.begin; position < run.end; ++position) {
        const Real logit = are_listed ? notes_.logits()[item] : row_[position];
        if (logit <= high_ && last_.keeps(logit, position)) visit(logit, position);
      }
    });
  }

  STRIDA_DEVICE Mass sum() const {
    Mass own = 0;
    for_each([&](Real logit, int64_t) { own += measure(logit); });
    return sum_in_block(own);
  }

  // The first candidate at which the running sum exceeds `point`, which is below the whole sum.
  // Rounds of bins narrow a range of keys, until so few are left that each can be compared with
  // all the others. If those that are left all tie, their positions become the keys.
  STRIDA_DEVICE Cut<Real> find(Mass point, const SearchRoom<Real>& room) const {
    Candidates rest = *this;
    Keys keys = {{0, UINT64_MAX}, search_ == Search::kMassByPosition};
    STRIDA_NO_UNROLL
    for (;;) {
      const auto own_span = rest.collect(keys, room);
      if (room.state.count <= room.most_compared) break;
      keys.low = least_in_block(own_span.low);
      keys.width = ~least_in_block(~own_span.high) - keys.low;
      if (keys.width == 0) {
        rest.high_ = logit_of<Real>(static_cast<Rank<Real>>(keys.low));
        rest.last_ = rest.last_.shorter({rest.high_});
        keys = {{0, static_cast<uint64_t>(row_.length())}, true};
      }
      point = rest.narrow(keys, point, room.bins);
    }
    return compare(static_cast<SmallMass<Real>>(point), room.state);
  }

 private:
  static constexpr int kRunLength = tuning::kDrawRunLength;

  struct Keys : KeyRange<uint64_t> {
    // Adding 0 gives both zeros one rank.
    STRIDA_DEVICE uint64_t of(Real logit, int64_t position) const {
      return are_positions ? position : rank_of(logit + 0);
    }

    bool are_positions;
  };

  STRIDA_DEVICE uint64_t measure(Real logit) const {
    return search_ == Search::kCountByRank ? 1 : softmax_.weight(logit);
  }

  // Copies those with these keys to the state, if they are few. Returns the span of this thread's.
  STRIDA_DEVICE Span<uint64_t> collect(const Keys& keys, const SearchRoom<Real>& room) const {
    change_shared([&] {
      room.state.count = 0;
      room.state.found = {softmax_.largest, 0};  // it stays only if the logits change meanwhile
    });
    auto span = Span<uint64_t>::empty();
    bool is_full = false;
    for_each([&](Real logit, int64_t position) {
      const uint64_t key = keys.of(logit, position);
      if (!keys.holds(key)) return;
      span.add(key);
      if (is_full) return;
      const uint32_t slot = atomic_add(&room.state.count, 1);
      is_full = slot >= room.most_compared;
      if (!is_full) room.state.few[slot] = {position, measure(logit), logit};
    });
    sync_block();
    return span;
  }

  // Narrows the keys to the bin that holds the point, and returns the point within that.
  STRIDA_DEVICE Mass narrow(Keys& keys, Mass point, Mass* bins) const {
    const int shift = keys.shift_for(thread_count());
    bins[thread_id()] = 0;
    sync_block();
    // Neighbours often share a bin, and then need one addition between them.
    int pending_bin = 0;
    Mass pending = 0;
    for_each([&](Real logit, int64_t position) {
      const uint64_t above_low = keys.of(logit, position) - keys.low;
      if (above_low > keys.width) return;
      if (const auto bin = static_cast<int>(above_low >> shift); bin != pending_bin) {
        atomic_add_mass(bins + pending_bin, pending);
        pending_bin = bin;
        pending = 0;
      }
      pending += measure(logit);
    });
    atomic_add_mass(bins + pending_bin, pending);
    sync_block();
    const Located bin =
        locate({0, widened(thread_count())}, point, [&](int64_t item) { return bins[item]; });
    keys.narrow_to(bin.item, shift);
    return bin.rest;
  }

  STRIDA_DEVICE Cut<Real> compare(SmallMass<Real> point, SearchState<Real>& state) const {
    const auto count = static_cast<int>(state.count);
    for_each_in({0, count}, [&](int64_t slot) {
      const auto own = state.few[slot];
      SmallMass<Real> before = 0;
      STRIDA_NO_UNROLL
      for (int i = 0; i < count; ++i) {
        const auto other = state.few[i];
        const bool is_tied = search_ == Search::kMassByPosition || other.logit == own.logit;
        before +=
            (is_tied ? other.position < own.position : other.logit > own.logit) ? other.measure : 0;
      }
      if (point - before < own.measure) state.found = {own.logit, own.position};
    });
    sync_block();
    return state.found;
  }

  const Tokens<Real>& row_;
  const Notes<Real>& notes_;
  const Softmax<Real>& softmax_;
  Cut<Real> last_;
  Real high_;
  Search search_;
};

}  // namespace strida::cuda::drawing
