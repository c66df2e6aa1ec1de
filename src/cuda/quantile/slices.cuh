// What the engines of quantile share: the slices, the list of q, and the writing of results.
#pragma once

#include <algorithm>

#include "core/workspace.hpp"
#include "cuda/quantile/tuning.hpp"
#include "cuda/runtime/indexer.cuh"
#include "cuda/runtime/packs.cuh"
#include "cuda/runtime/queue.hpp"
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

// The base-2 logarithm of how many slices to read together, because they share sectors.
int log_slices_per_sector(const QuantileProblem& problem);

class Slices {
 public:
  enum class Order : uint8_t { kByPosition, kByAddress };

  // Where one slice starts. `where` is null if all of it is allowed.
  struct Start {
    const std::byte* x;
    const std::byte* where;
  };

  Slices(const QuantileProblem& problem, const QuantileList& q, Order order);

  STRIDA_DEVICE Start start(int64_t slice) const {
    const Offsets<3> at = slices_(slice);
    return {x_ + at[QuantileProblem::kX],
            where_ == nullptr ? nullptr : where_ + at[QuantileProblem::kWhere]};
  }

  template <class Raw>
  STRIDA_DEVICE bool is_dense() const {
    return is_line_ && stride_[QuantileProblem::kX] == sizeof(Raw) && where_ == nullptr;
  }

  // Calls visit(place, raw, is_allowed) for the places from `first` to `end`, in steps of `step`.
  template <class Raw, class Visit>
  STRIDA_DEVICE void for_each(Start start, int64_t first, int64_t end, int step,
                              Visit visit) const {
    if (is_line_) {
      if (start.where == nullptr)
        return for_each_in_line<Raw, false>(start, first, end, step, visit);
      return for_each_in_line<Raw, true>(start, first, end, step, visit);
    }
    STRIDA_NO_UNROLL
    for (; first < end; first += step) {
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
  STRIDA_DEVICE bool is_allowed(Start start, int64_t position) const {
    return start.where == nullptr ||
           load_input<uint8_t>(start.where + position * stride_[QuantileProblem::kWhere]) != 0;
  }

  STRIDA_DEVICE Ranks ranks(int64_t index, int64_t present) const {
    return Ranks::of(method_, q[index], present);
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
  // A round is loaded at the end of the trip before it. Within one trip, nvcc would wait for each
  // load before it issues the next.
  template <class Raw, bool kMasked, class Visit>
  STRIDA_DEVICE void for_each_in_line(Start start, int64_t first, int64_t end, int step,
                                      Visit visit) const {
    constexpr int kLoads = tuning::kQuantileLoads;
    Pack<std::conditional_t<sizeof(Raw) == 8, uint64_t, uint32_t>, kLoads> raws = {};
    Pack<uint32_t, kLoads> masks = {};
    int loaded = 0;  // how far the round reaches beyond `first`
    STRIDA_NO_UNROLL
    for (first -= kLoads * step;;) {
      STRIDA_UNROLL
      for (int i = 0; i < kLoads; ++i) {
        if (i * step < loaded)
          visit(first + i * step, static_cast<Raw>(raws[i]), !kMasked || masks[i] != 0);
      }
      first += kLoads * step;
      if (first >= end) return;
      loaded = static_cast<int>(smaller(end - first, kLoads * step));
      load_round<Raw>(start.x, QuantileProblem::kX, first, loaded, step, raws);
      if (kMasked)
        load_round<uint8_t>(start.where, QuantileProblem::kWhere, first, loaded, step, masks);
    }
  }

  template <class Raw, class Round>
  STRIDA_DEVICE void load_round(const std::byte* line, int tensor, int64_t first, int reach,
                                int step, Round& round) const {
    int64_t offset = first * stride_[tensor];
    STRIDA_UNROLL
    for (int i = 0; i < tuning::kQuantileLoads; ++i, offset += step * stride_[tensor]) {
      if (i * step < reach) round[i] = load_input<Raw>(line + offset);
    }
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
bool can_hold_slices(const QuantileProblem& problem);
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

// Slices of any length: a radix selection of many ranks at once.
class DeepSlices {
 public:
  DeepSlices() = default;
  DeepSlices(Arena& arena, const QuantileProblem& problem, const Limits& limits);

  void run(const Queue& queue, const QuantileProblem& problem, const QuantileList& q) const;

  struct Search;
  struct Target;

  int ranks_per_q;
  int q_at_once;
  int log_width;  // of a tile of slices, which a block counts together
  int log_bins;   // of each slice
  int64_t slices_at_once;
  uint64_t* bins;
  Search* searches;
  Target* targets;
  uint64_t* prefixes;
};

}  // namespace strida::cuda
