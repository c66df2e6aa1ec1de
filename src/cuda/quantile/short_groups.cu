// Quantiles of short groups, which are sorted in a warp's registers.
#include "cuda/quantile/slices.cuh"
#include "cuda/runtime/collectives.cuh"
#include "cuda/runtime/launch.cuh"
#include "cuda/runtime/numbers.cuh"
#include "cuda/sort/block.cuh"
#include "cuda/sort/ranks.cuh"

namespace strida::cuda {
namespace {

// A warp takes one group of a tile of 32 slices, and as many slices at once as fit its registers.
template <class Raw>
struct QuantilesOfShortGroups {
  using Key = Rank<Raw>;
  static constexpr int kThreads = tuning::kQuantileHeldThreads;
  static constexpr int kWarps = kThreads / kWarpSize;
  struct Shared {
    Key keys[kThreads * kPerLane];
  };

  QuantileSlices slices;
  QuantileKey key;
  Groups groups;
  Divisor<uint64_t> tiles;

  STRIDA_HD int64_t items() const { return groups.size * static_cast<int64_t>(tiles.value()); }

  // A team of `lanes` neighbours has the slice, which may lie beyond the last.
  STRIDA_DEVICE void serve(int64_t group, int64_t slice, int length, int lanes) const {
    const int lane = lane_id() & (lanes - 1);
    const bool has_slice = slice < slices.count;
    const QuantileSlices::Start start = slices.start(has_slice ? slice : 0);
    const int64_t* members = groups.members + groups.firsts[group];
    int missing = 0;  // a NaN that is not skipped counts for the whole group
    auto own = make_pack<kPerLane>([&](int i) {
      const int place = i * lanes + lane;
      if (place >= length) return ~Key{0};
      const int64_t position = members[place];
      const Key given =
          key.encode<Key>(slices.element<Raw>(start, position), static_cast<Key>(place));
      const bool is_allowed = slices.mask(start, position) != 0;
      const bool is_nan = is_float(key.type) && given == ~Key{0};
      missing += !is_allowed ? 1 : !is_nan ? 0 : slices.skipna ? 1 : length;
      return is_allowed ? given : ~Key{0};
    });
    sort_across_lanes(own, lanes);
    const int present = length - sum_in_team(missing, lanes);

    Key* keys = shared_memory<Shared>()->keys + (thread_id() - lane) * kPerLane;
    sync_warp();
    STRIDA_UNROLL
    for (int i = 0; i < kPerLane; ++i) keys[lane * kPerLane + i] = own[i];
    sync_warp();
    const auto ends_of = [&](const Ranks& ranks) {
      return Pack<uint64_t, 2>{{keys[ranks.lower], keys[ranks.upper()]}};
    };
    STRIDA_NO_UNROLL
    for (int64_t index = lane; has_slice && index < slices.q.size(); index += lanes) {
      slices.write(slice, index, slices.quantile(key, index, present, ends_of),
                   group * groups.stride);
    }
  }

  STRIDA_DEVICE void operator()() const {
    if (*groups.has_failed != 0) return;
    STRIDA_NO_UNROLL
    for (int64_t item = block_id() * kWarps + warp_id(); item < items();
         item += block_count() * kWarps) {
      uint64_t group = item;
      const auto tile = static_cast<int64_t>(tiles.peel(group)) * kWarpSize;
      const int64_t length = groups.firsts[group + 1] - groups.firsts[group];
      if (length > groups.longest_sorted) continue;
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

}  // namespace

int longest_sorted_group() { return capacity(kPerWarp, 64); }

void serve_short_groups(const Queue& queue, const QuantileProblem& problem, const QuantileList& q,
                        const Groups& groups) {
  with_bits(problem.input, [&]<class Raw>(Raw) {
    const QuantilesOfShortGroups<Raw> kernel = {
        QuantileSlices(problem, q, QuantileSlices::Order::kByPosition),
        QuantileKey::of(problem.input, kPerWarp), groups,
        Divisor<uint64_t>(ceil_div(problem.slices.count(), kWarpSize))};
    launch(queue, kernel, ceil_div(kernel.items(), kernel.kWarps));
  });
}

}  // namespace strida::cuda
