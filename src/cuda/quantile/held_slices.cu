// Quantiles of slices that fit shared memory. A block loads the keys of a tile of slices. Short
// ones are sorted in registers. In longer ones a warp, or the whole block, narrows down on each
// rank by counting in bins; for many q the block sorts them instead.
#include "cuda/quantile/narrowing.cuh"
#include "cuda/quantile/slices.cuh"
#include "cuda/runtime/launch.cuh"
#include "cuda/runtime/numbers.cuh"
#include "cuda/sort/block.cuh"
#include "cuda/sort/ranks.cuh"

namespace strida::cuda {
namespace {

using namespace held;

// Added to a slice's count of missing elements by a NaN that is not skipped.
constexpr uint32_t kSpoiled = 1 << 16;
static_assert(tuning::kQuantileHeldBytes / 4 < kSpoiled / 2);

enum class Way : uint8_t { kSortInLanes, kNarrowInWarps, kNarrowInBlock, kSortInBlock };

struct HeldPlan {
  QuantileSlices slices;
  QuantileKey key;
  Way way;
  bool side_by_side;
  int log_width;  // of a tile
  int pitch;      // from one slice's keys to the next one's
};

template <class Raw>
struct QuantilesInBlocks : HeldPlan {
  using Key = Rank<Raw>;
  static constexpr int kThreads = kHeldThreads;
  static constexpr int kBlocksPerSm = 3;
  struct Shared {
    NarrowingState<Key> narrowing;
    Key found[std::max<size_t>(kWarps, kSectorBytes / sizeof(Raw))][tuning::kQuantilesInArgument]
             [2];
    uint32_t missing[kThreads];
  };
  static_assert(sizeof(Shared) + tuning::kQuantileHeldBytes <= 99 << 10, "what every chip allows");

  STRIDA_DEVICE static Shared& shared() { return *shared_memory<Shared>(); }
  STRIDA_DEVICE int length() const { return static_cast<int>(slices.length); }
  STRIDA_DEVICE int threads_per_slice() const { return kThreads >> log_width; }
  STRIDA_DEVICE Key* keys_of(int slice) const {
    return shared_memory<Key>(sizeof(Shared)) + slice * pitch;
  }
  // Below 1 if the slice has no quantile.
  STRIDA_DEVICE int present_in(int slice) const {
    return length() - static_cast<int>(shared().missing[slice]);
  }

  // Neighbouring threads read neighbouring addresses, whichever way the slices lie.
  STRIDA_DEVICE void load_tile(int64_t first, int width) const {
    const int sharers = threads_per_slice();
    const int slice = side_by_side ? thread_id() & ((1 << log_width) - 1) : thread_id() / sharers;
    const int start = side_by_side ? thread_id() >> log_width : thread_id() & (sharers - 1);
    if (slice >= width) return;
    Key* keys = keys_of(slice);
    const uint32_t for_highest = !is_float(key.type) ? 0 : slices.skipna ? 1 : kSpoiled;
    uint32_t missing = 0;
    slices.for_each<Raw>(slices.start(first + slice), start, length(), sharers,
                         [&](int64_t place, Raw raw, bool is_allowed) {
                           const Key own = key.encode<Key>(raw, static_cast<Key>(place));
                           keys[static_cast<int>(place)] = is_allowed ? own : ~Key{0};
                           missing += !is_allowed ? 1 : own == ~Key{0} ? for_highest : 0;
                         });
    if (missing != 0) atomic_add(&shared().missing[slice], missing);
  }

  STRIDA_DEVICE void sort_in_lanes(int width) const {
    const int lanes = threads_per_slice();
    const int slice = thread_id() / lanes;
    const int lane = thread_id() & (lanes - 1);
    const int count = slice < width ? length() : 0;
    Key* keys = keys_of(slice);
    auto own = make_pack<kPerLane>(
        [&](int i) { return i * lanes + lane < count ? keys[i * lanes + lane] : ~Key{0}; });
    sort_across_lanes(own, lanes);
    sync_warp();
    STRIDA_UNROLL
    for (int i = 0; i < kPerLane; ++i) {
      if (lane * kPerLane + i < count) keys[lane * kPerLane + i] = own[i];
    }
  }

  STRIDA_DEVICE void narrow(int width) const {
    const bool in_block = way == Way::kNarrowInBlock;
    STRIDA_NO_UNROLL
    for (int slice = in_block ? 0 : warp_id(); slice < width; slice += in_block ? 1 : kWarps) {
      const int present = present_in(slice);
      if (present < 1) continue;
      const Narrowing<Key> narrowing(shared().narrowing, in_block, keys_of(slice), length(),
                                     !is_float(key.type));
      STRIDA_NO_UNROLL
      for (int index = 0; index < slices.q.size(); ++index) {
        narrowing.find(static_cast<uint32_t>(slices.ranks(index, present).lower),
                       shared().found[slice][index]);
      }
    }
  }

  STRIDA_DEVICE void write_tile(int64_t first, int width) const {
    const int slice = thread_id() & ((1 << log_width) - 1);
    if (slice >= width) return;
    const int present = present_in(slice);
    const bool is_sorted = way == Way::kSortInLanes || way == Way::kSortInBlock;
    STRIDA_NO_UNROLL
    for (int64_t index = thread_id() >> log_width; index < slices.q.size();
         index += threads_per_slice()) {
      const auto ends_of = [&](const Ranks& ranks) {
        const Key* ends = is_sorted ? keys_of(slice) + ranks.lower : shared().found[slice][index];
        return Pack<uint64_t, 2>{{ends[0], ends[ranks.upper() - ranks.lower]}};
      };
      slices.write(first + slice, index, slices.quantile(key, index, present, ends_of));
    }
  }

  STRIDA_DEVICE void operator()() const {
    write_packs(shared().narrowing.bins + thread_id() * kOwnBins, Pack<uint32_t, kOwnBins>{});
    STRIDA_NO_UNROLL
    for (int64_t first = block_id() << log_width; first < slices.count;
         first += block_count() << log_width) {
      const auto width = static_cast<int>(smaller(slices.count - first, 1 << log_width));
      shared().missing[thread_id()] = 0;
      sync_block();
      load_tile(first, width);
      sync_block();
      if (way == Way::kSortInLanes) {
        sort_in_lanes(width);
      } else if (way == Way::kSortInBlock) {
        for (int slice = 0; slice < width; ++slice)
          sort_by_network(keys_of(slice), length(), [](Key a, Key b) { return a < b; });
      } else {
        narrow(width);
      }
      sync_block();
      write_tile(first, width);
      sync_block();
    }
  }
};

int64_t key_size(const QuantileProblem& problem) { return size_of(problem.input) == 8 ? 8 : 4; }

int64_t most_keys(const QuantileProblem& problem) {
  return capacity<int64_t>(tuning::kQuantileHeldBytes / key_size(problem), 1500);
}

int pitch_of(const QuantileProblem& problem) { return static_cast<int>(problem.length | 1); }

// Of a tile.
int log_width_for(const QuantileProblem& problem, const Limits& limits) {
  if (problem.length <= capacity(kPerWarp, 64)) {
    const int64_t lanes = ceil_div(std::max<int64_t>(problem.length, 1), kPerLane);
    return ceil_log2(kHeldThreads) - ceil_log2(lanes);
  }
  // No more than fit, or than leave enough blocks to fill the GPU.
  const int64_t most = std::min(most_keys(problem) / pitch_of(problem),
                                problem.slices.count() / capacity(limits.sm_count, 1));
  const int log_most = ceil_log2(std::max<int64_t>(most, 1) + 1) - 1;
  const int log_neighbours = log_slices_per_sector(problem);
  const bool suits_warps = most >= kWarps && problem.q_count <= tuning::kQuantilesInArgument;
  return std::min(log_most, std::max(log_neighbours, suits_warps ? ceil_log2(kWarps) : 0));
}

}  // namespace

// A tile that uses less than half of each sector loses to the passes of a wider one, if there are
// enough of those to need no splitting.
bool suits_held_slices(const QuantileProblem& problem, const Limits& limits) {
  if (problem.length >= most_keys(problem)) return false;
  const int log_deep_width = DeepSlices::log_width_for(problem);
  return log_deep_width <= log_width_for(problem, limits) + 1 ||
         problem.slices.count() >> log_deep_width <= limits.sm_count;
}

void serve_held_slices(const Queue& queue, const QuantileProblem& problem, const QuantileList& q) {
  const int log_width = log_width_for(problem, queue.limits);
  Way way = 1 << log_width >= kWarps ? Way::kNarrowInWarps : Way::kNarrowInBlock;
  if (q.is_long()) way = Way::kSortInBlock;
  if (problem.length <= capacity(kPerWarp, 64)) way = Way::kSortInLanes;
  const HeldPlan plan = {QuantileSlices(problem, q, QuantileSlices::Order::kByPosition),
                         QuantileKey::of(problem.input, problem.length),
                         way,
                         log_slices_per_sector(problem) > 0,
                         log_width,
                         pitch_of(problem)};
  with_bits(problem.input, [&]<class Raw>(Raw) {
    launch(queue, QuantilesInBlocks<Raw>{plan}, ceil_div(plan.slices.count, 1 << log_width),
           (plan.pitch * key_size(problem)) << log_width);
  });
}

}  // namespace strida::cuda
