// Only the device knows the groups' lengths, so two kernels each pick their own groups. Short ones
// are sorted in a warp's registers. In a longer one, a block narrows down on each rank of a slice.
#include "cuda/quantile/grouped_slices.cuh"

#include "cuda/quantile/narrowing.cuh"
#include "cuda/runtime/launch.cuh"
#include "cuda/runtime/numbers.cuh"
#include "cuda/sort/block.cuh"
#include "cuda/sort/search.cuh"

namespace strida::cuda {
namespace {

using namespace held;

// Of the elements that a thread has loaded.
template <class Count>
struct Gaps {
  Count missing = 0;
  bool has_nan = false;  // one that is not skipped
};

struct GroupPlan {
  static constexpr int kThreads = kHeldThreads;

  // `place` counts within the group, whose members begin at `first`.
  template <class Key, class Raw, class Count>
  STRIDA_DEVICE Key key_at(Slices::Start start, int64_t first, int64_t place,
                           Gaps<Count>& gaps) const {
    const int64_t position = members[first + place];
    const Key own = key.encode<Key>(slices.element<Raw>(start, position), static_cast<Key>(place));
    const bool is_allowed = slices.is_allowed(start, position);
    const bool is_nan = is_allowed && is_float(key.type) && own == ~Key{0};
    gaps.missing += !is_allowed || is_nan ? 1 : 0;
    gaps.has_nan = gaps.has_nan || (is_nan && !slices.skipna);
    return is_allowed ? own : ~Key{0};
  }

  Slices slices;
  QuantileKey key;
  const int64_t* members;
  const int64_t* firsts;
  const int32_t* has_failed;
  int64_t size;
  int64_t group_stride;
  int longest_sorted;
};

// A warp takes one group of a tile of 32 slices, and as many slices at once as fit its registers.
template <class Raw>
struct QuantilesOfShortGroups : GroupPlan {
  using Key = std::conditional_t<sizeof(Raw) == 8, uint64_t, uint32_t>;
  struct Shared {
    Key keys[kThreads * kPerLane];
  };

  Divisor<uint64_t> tiles;

  STRIDA_HD int64_t items() const { return size * static_cast<int64_t>(tiles.value()); }

  // A team of `lanes` neighbours has the slice, which may lie beyond the last.
  STRIDA_DEVICE void serve(int64_t group, int64_t slice, int length, int lanes) const {
    const int lane = lane_id() & (lanes - 1);
    const bool has_slice = slice < slices.count;
    const Slices::Start start = slices.start(has_slice ? slice : 0);
    const int64_t first = firsts[group];
    Gaps<int> gaps;
    auto own = make_pack<kPerLane>([&](int i) {
      const int place = i * lanes + lane;
      return place < length ? key_at<Key, Raw>(start, first, place, gaps) : ~Key{0};
    });
    sort_across_lanes(own, lanes);
    const int present = length - sum_in_team(gaps.has_nan ? length : gaps.missing, lanes);

    Key* keys = shared_memory<Shared>()->keys + (thread_id() - lane) * kPerLane;
    sync_warp();
    STRIDA_UNROLL
    for (int i = 0; i < kPerLane; ++i) keys[lane * kPerLane + i] = own[i];
    sync_warp();
    STRIDA_NO_UNROLL
    for (int64_t index = lane; has_slice && index < slices.q.size(); index += lanes) {
      uint64_t bits = no_quantile(slices.result);
      if (present > 0) {
        const Ranks ranks = slices.ranks(index, present);
        bits = quantile_between(key, keys[ranks.lower], keys[ranks.upper()], ranks.fraction,
                                slices.result);
      }
      slices.write(slice, index, bits, group * group_stride);
    }
  }

  STRIDA_DEVICE void operator()() const {
    if (*has_failed != 0) return;
    STRIDA_NO_UNROLL
    for (int64_t item = block_id() * kWarps + warp_id(); item < items();
         item += block_count() * kWarps) {
      uint64_t group = item;
      const auto tile = static_cast<int64_t>(tiles.peel(group)) * kWarpSize;
      const int64_t length = firsts[group + 1] - firsts[group];
      if (length > longest_sorted) continue;
      int log_lanes = 0;
      while (kPerLane << log_lanes < length) ++log_lanes;
      STRIDA_NO_UNROLL
      for (int done = 0; done < kWarpSize && tile + done < slices.count;
           done += kWarpSize >> log_lanes)
        serve(group, tile + done + (lane_id() >> log_lanes), static_cast<int>(length),
              1 << log_lanes);
    }
  }
};

// Every longer group has a member whose place in the sorted order is a multiple of
// `longest_sorted`. The first such stands for the group, so the blocks need not look at the short
// ones. A block takes one slice and a few q. Keys have 64 bits, which hold the position of any
// zero.
template <class Count>
struct QuantilesOfLongGroups : GroupPlan {
  static constexpr int kQAtOnce = tuning::kQuantilesInArgument;
  struct Shared {
    NarrowingState<uint64_t, Count> narrowing;
    uint64_t found[2];
  };

  // Those that do not fit shared memory are made again for each pass.
  struct Keys {
    STRIDA_DEVICE uint64_t load(int64_t place, Gaps<Count>& gaps) const {
      switch (log_size_of(kernel->key.type)) {
        case 0:
          return kernel->template key_at<uint64_t, uint8_t>(start, first, place, gaps);
        case 1:
          return kernel->template key_at<uint64_t, uint16_t>(start, first, place, gaps);
        case 2:
          return kernel->template key_at<uint64_t, uint32_t>(start, first, place, gaps);
        default:
          return kernel->template key_at<uint64_t, uint64_t>(start, first, place, gaps);
      }
    }
    STRIDA_DEVICE uint64_t operator[](int64_t place) const {
      Gaps<Count> ignored;
      return place < kernel->most_held ? held_keys()[place] : load(place, ignored);
    }

    const QuantilesOfLongGroups* kernel;
    Slices::Start start;
    int64_t first;
  };

  int64_t most_held;
  Divisor<uint64_t> by_slice;
  Divisor<uint64_t> by_q;
  int64_t items;

  STRIDA_DEVICE static Shared& shared() { return *shared_memory<Shared>(); }
  STRIDA_DEVICE static uint64_t* held_keys() { return shared_memory<uint64_t>(sizeof(Shared)); }

  STRIDA_DEVICE void serve(int64_t group, int64_t slice, int64_t first_q, int64_t length) const {
    const Keys keys = {this, slices.start(slice), firsts[group]};
    Gaps<Count> gaps;
    STRIDA_NO_UNROLL
    for (int64_t place = thread_id(); place < length; place += kThreads) {
      const uint64_t own = keys.load(place, gaps);
      if (place < most_held) held_keys()[place] = own;
    }
    const auto missing = static_cast<int64_t>(shared().narrowing.sums.of(gaps.missing).all);
    const int64_t present = sync_block_count(gaps.has_nan) > 0 ? 0 : length - missing;

    const Narrowing<uint64_t, Count, Keys> narrowing(shared().narrowing, true, keys,
                                                     static_cast<std::make_signed_t<Count>>(length),
                                                     !is_float(key.type) && size_of(key.type) == 8);
    STRIDA_NO_UNROLL
    for (int64_t index = first_q; index < smaller(first_q + kQAtOnce, slices.q.size()); ++index) {
      if (present > 0)
        narrowing.find(static_cast<Count>(slices.ranks(index, present).lower), shared().found);
      sync_block();
      if (thread_id() != 0) continue;
      uint64_t bits = no_quantile(slices.result);
      if (present > 0) {
        const Ranks ranks = slices.ranks(index, present);
        bits = quantile_between(key, shared().found[0], shared().found[ranks.upper() - ranks.lower],
                                ranks.fraction, slices.result);
      }
      slices.write(slice, index, bits, group * group_stride);
    }
  }

  STRIDA_DEVICE void operator()() const {
    if (*has_failed != 0) return;
    write_packs(shared().narrowing.bins + thread_id() * kOwnBins, Pack<Count, kOwnBins>{});
    STRIDA_NO_UNROLL
    for (int64_t item = block_id(); item < items; item += block_count()) {
      uint64_t multiple = item;
      const auto slice = static_cast<int64_t>(by_slice.peel(multiple));
      const auto first_q = static_cast<int64_t>(by_q.peel(multiple)) * kQAtOnce;
      const auto place = static_cast<int64_t>(multiple) * longest_sorted;
      const auto group =
          partition_point<int64_t>(0, size, [&](int64_t at) { return firsts[at + 1] <= place; });
      if (group == size || place - firsts[group] >= longest_sorted) continue;
      const int64_t length = firsts[group + 1] - firsts[group];
      if (length > longest_sorted) serve(group, slice, first_q, length);
    }
  }
};

template <class Count>
void serve_long_groups(const Queue& queue, const GroupPlan& plan) {
  using Kernel = QuantilesOfLongGroups<Count>;
  const int64_t length = plan.slices.length;
  const int64_t held = smaller(length, capacity<int64_t>(tuning::kQuantileGroupHeldKeys, 300));
  const int64_t q_parts = ceil_div(plan.slices.q.size(), Kernel::kQAtOnce);
  const int64_t items = ceil_div(length, plan.longest_sorted) * q_parts * plan.slices.count;
  launch(
      queue,
      Kernel{plan, held, Divisor<uint64_t>(plan.slices.count), Divisor<uint64_t>(q_parts), items},
      items, held * sizeof(uint64_t));
}

}  // namespace

void serve_grouped_slices(const Queue& queue, const GroupQuantileProblem& problem,
                          const QuantileList& q, const GroupRuns& runs) {
  GroupPlan plan = {Slices(problem, q, Slices::Order::kByPosition),
                    QuantileKey::of(problem.input, kPerWarp),
                    runs.members,
                    runs.firsts,
                    runs.has_failed,
                    problem.labels.size,
                    problem.group_stride,
                    capacity(kPerWarp, 64)};
  with_bits(problem.input, [&]<class Raw>(Raw) {
    const QuantilesOfShortGroups<Raw> kernel = {
        plan, Divisor<uint64_t>(ceil_div(plan.slices.count, kWarpSize))};
    launch(queue, kernel, ceil_div(kernel.items(), kWarps));
  });
  if (problem.length <= plan.longest_sorted) return;
  plan.key = QuantileKey::of(problem.input, problem.length);
  if (problem.length > capacity<int64_t>(INT32_MAX / 2, 1000))
    return serve_long_groups<uint64_t>(queue, plan);
  serve_long_groups<uint32_t>(queue, plan);
}

}  // namespace strida::cuda
