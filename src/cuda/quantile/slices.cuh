// What the engines of quantile share: the slices, the list of q, and the writing of results.
#pragma once

#include <algorithm>

#include "core/workspace.hpp"
#include "cuda/quantile/tuning.hpp"
#include "cuda/runtime/indexer.cuh"
#include "cuda/runtime/mask_bits.cuh"
#include "cuda/runtime/queue.hpp"
#include "cuda/sort/radix_plan.cuh"
#include "cuda/sort/ranks.cuh"
#include "cuda/sort/sort.cuh"
#include "ops/quantile.hpp"

namespace strida::cuda {

// The caller's q where kernels can read it: a few in their argument, and more in the workspace.
class QuantileList {
 public:
  QuantileList() = default;
  QuantileList(Arena& arena, const QuantileProblem& problem);

  // Reads the numbers. Any that go to the workspace travel as the arguments of launches.
  void fill(const Queue& queue, const QuantileProblem& problem);

  STRIDA_HD int64_t size() const { return size_; }
  STRIDA_HD bool is_long() const { return size_ > tuning::kQuantilesInArgument; }
  STRIDA_DEVICE double operator[](int64_t index) const {
    return is_long() ? many_[index] : few_[index];
  }

 private:
  int64_t size_;
  double* many_;
  double few_[tuning::kQuantilesInArgument];
};

inline constexpr int64_t kSectorBytes = 32;

// The base-2 logarithm of how many slices to read together, because they share sectors.
int log_slices_per_sector(const QuantileProblem& problem);

class QuantileSlices {
 public:
  enum class Order : uint8_t { kByPosition, kByAddress };

  // Where one slice starts. `where` is null if all of it is allowed.
  struct Start {
    STRIDA_DEVICE bool is_plain() const { return where == nullptr && members == nullptr; }

    const std::byte* x;
    const std::byte* where;
    const int64_t* members;  // if not null, the positions of a group, on a slice's one axis
  };

  QuantileSlices(const QuantileProblem& problem, const QuantileList& q, Order order);

  STRIDA_DEVICE Start start(int64_t slice, const int64_t* members = nullptr) const {
    const Offsets<3> at = slices_(slice);
    return {x_ + at[QuantileProblem::kX],
            where_ == nullptr ? nullptr : where_ + at[QuantileProblem::kWhere], members};
  }

  template <class Raw>
  STRIDA_DEVICE bool is_dense(Start start) const {
    return is_line_ && stride_[QuantileProblem::kX] == sizeof(Raw) && start.is_plain();
  }

  // Calls visit(place, raw, is_allowed) for the places from `first` to `end`, in fewer than 2^31
  // steps of `step`, which is a power of two.
  template <class Raw, class Visit>
  STRIDA_DEVICE void for_each(Start start, int64_t first, int64_t end, int step,
                              Visit visit) const {
    auto left = static_cast<int>((end - first + step - 1) >> lowest_set_bit(step));
    if (start.is_plain() && is_line_) {
      const int64_t jump = step * stride_[QuantileProblem::kX];
      const std::byte* from = start.x + first * stride_[QuantileProblem::kX] - jump;
      STRIDA_NO_UNROLL
      for (; left >= kLoads; left -= kLoads, first += kLoads * step) {
        const auto raws = make_pack<kLoads>([&](int) { return load_input<Raw>(from += jump); });
        STRIDA_UNROLL
        for (int i = 0; i < kLoads; ++i) visit(first + i * step, raws[i], true);
      }
    }
    if (is_line_) return for_each_in_line<Raw>(start, first, left, step, visit);
    STRIDA_NO_UNROLL
    for (; left > 0; --left, first += step) {
      const Offsets<2> at = elements_(first);
      visit(first, load_input<Raw>(start.x + at[QuantileProblem::kX]),
            start.where == nullptr ||
                load_input<uint8_t>(start.where + at[QuantileProblem::kWhere]) != 0);
    }
  }

  // Of a slice with one axis.
  template <class Raw>
  STRIDA_DEVICE Raw element(Start start, int64_t position) const {
    return load_input<Raw>(start.x + position * stride_[QuantileProblem::kX]);
  }
  STRIDA_DEVICE uint8_t mask(Start start, int64_t position) const {
    if (start.where == nullptr) return 1;
    return load_input<uint8_t>(start.where + position * stride_[QuantileProblem::kWhere]);
  }

  STRIDA_DEVICE Ranks ranks(int64_t index, int64_t present) const {
    return Ranks::of(method_, q[index], present);
  }

  // A result's bits. ends_of(Ranks) gives the keys at the two ranks, if anything is present.
  template <class EndsOf>
  STRIDA_DEVICE uint64_t quantile(const QuantileKey& key, int64_t index, int64_t present,
                                  EndsOf ends_of) const {
    if (present < 1) return no_quantile(result);
    const Ranks wanted = ranks(index, present);
    const Pack<uint64_t, 2> ends = ends_of(wanted);
    return quantile_between(key, ends[0], ends[1], wanted.fraction, result);
  }

  STRIDA_DEVICE void write(int64_t slice, int64_t index, uint64_t bits, int64_t offset = 0) const {
    store_bits(out_ + offset + slices_(slice)[QuantileProblem::kOut] + index * q_stride_, result,
               bits);
  }

  QuantileList q;
  int64_t count;
  int64_t length;
  DType result;
  bool skipna;

 private:
  static constexpr int kLoads = tuning::kQuantileLoads;

  // A round is loaded at the end of the trip before it. Within one trip, nvcc would wait for each
  // conditional load before it issues the next.
  template <class Raw, class Visit>
  STRIDA_DEVICE void for_each_in_line(Start start, int64_t first, int left, int step,
                                      Visit visit) const {
    Pack<Rank<Raw>, kLoads> raws = {};
    uint32_t allowed = ~0U;
    STRIDA_NO_UNROLL
    for (int loaded = 0;; left -= kLoads) {
      STRIDA_UNROLL
      for (int i = 0; i < kLoads; ++i) {
        if (i < loaded) visit(first + i * step, static_cast<Raw>(raws[i]), (allowed >> i & 1) != 0);
      }
      if (left <= 0) return;
      first += loaded * step;
      loaded = std::min(left, int{kLoads});
      raws = load_round<Raw>(start.x, QuantileProblem::kX, start, first, loaded, step);
      if (start.where == nullptr) continue;
      const auto masks =
          load_round<uint8_t>(start.where, QuantileProblem::kWhere, start, first, loaded, step);
      allowed = mask_of<kLoads>([&](int i) { return masks[i] != 0; });
    }
  }

  template <class Raw>
  STRIDA_DEVICE Pack<Rank<Raw>, kLoads> load_round(const std::byte* line, int tensor, Start start,
                                                   int64_t first, int count, int step) const {
    const int64_t stride = stride_[tensor];
    if (start.members != nullptr) {
      return make_pack<kLoads>([&](int i) -> Rank<Raw> {
        const int64_t* member = start.members + first + std::min(i, count - 1) * step;
        return load_input<Raw>(line + load_input<int64_t>(member) * stride);
      });
    }
    line += (first - step) * stride;
    return make_pack<kLoads>([&](int i) -> Rank<Raw> {
      line += step * stride;
      return i < count ? load_input<Raw>(line) : 0;
    });
  }

  QuantileMethod method_;
  bool is_line_;  // a slice has one axis, with these strides
  Offsets<2> stride_;
  Indexer<2> elements_;
  Indexer<3> slices_;
  const std::byte* x_;
  const std::byte* where_;
  std::byte* out_;
  int64_t q_stride_;
};

// Slices whose keys fit shared memory: one launch, which reads them once.
bool suits_held_slices(const QuantileProblem& problem, const Limits& limits);
void serve_held_slices(const Queue& queue, const QuantileProblem& problem, const QuantileList& q);

// Very many quantiles of longer slices: a sort of a batch of them.
class SortedSlices {
 public:
  static bool suits(const QuantileProblem& problem);

  SortedSlices() = default;
  SortedSlices(Arena& arena, const QuantileProblem& problem);

  void run(const Queue& queue, const QuantileProblem& problem, const QuantileList& q) const;

 private:
  int64_t slices_at_once_;
  PairLists pairs_;
};

// The members of group_quantile's groups, sorted by label. All null for quantile.
struct Groups {
  const int64_t* members;     // their positions
  const int64_t* firsts;      // each group's first member, and then the end of the last
  const int32_t* has_failed;  // after a bad label, nothing is written
  int64_t size;
  int64_t stride;  // of out
  int longest_sorted;
};

// Groups of up to this length are sorted in a warp's registers.
int longest_sorted_group();
void serve_short_groups(const Queue& queue, const QuantileProblem& problem, const QuantileList& q,
                        const Groups& groups);

// Slices of any length, or the longer groups: a radix selection of many ranks at once.
class DeepSlices {
 public:
  // Of a tile of slices, which a block counts together.
  static int log_width_for(const QuantileProblem& problem);

  DeepSlices() = default;
  DeepSlices(Arena& arena, const QuantileProblem& problem, const Limits& limits, bool has_groups);

  void run(const Queue& queue, const QuantileProblem& problem, const QuantileList& q,
           const Groups& groups = {}) const;

 private:
  radix::Plan plan_;
  int64_t tiles_;
  int64_t part_length_;
};

}  // namespace strida::cuda
