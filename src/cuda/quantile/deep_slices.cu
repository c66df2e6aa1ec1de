// Quantiles of slices that do not fit shared memory: the passes of deep_search.cuh. Slices are cut
// into parts, so that even one fills the GPU.
#include "cuda/quantile/deep_search.cuh"
#include "cuda/runtime/launch.cuh"
#include "cuda/runtime/numbers.cuh"
#include "cuda/sort/ranks.cuh"

namespace strida::cuda {
namespace deep {
namespace {

// So that a block's counts fit 32 bits.
constexpr int64_t kLongestPart = int64_t{1} << 30;

// A bit for each hash of a prefix, which spares most keys the search among the prefixes.
constexpr int kLogFilterBits = 14;

struct Counting : Pass {
  Ranking rank_of;
  uint64_t nan_rank;  // of floats
  int64_t part_length = 0;
  Divisor<uint64_t> parts = Divisor<uint64_t>(1);  // of each slice
};

template <class Raw, Step kStep>
struct CountQuantileDigits : Counting {
  using Key = std::conditional_t<kStep == Step::kZeros, uint64_t, Rank<Raw>>;
  static constexpr int kThreads = tuning::kQuantileCountThreads;
  // Keys of 64 bits need more registers.
  static constexpr int kBlocksPerSm =
      tuning::kQuantileCountBlocksPerSm / (sizeof(Key) == 8 ? 2 : 1);
  struct Shared {
    uint32_t filter[1 << kLogFilterBits >> 5];
    Key prefixes[tuning::kQuantileMostRanks];
  };

  int threads() const { return capacity(kThreads, 64); }
  STRIDA_HD int64_t places() const { return ceil_div(slice_count, 1 << log_width) * parts.value(); }

  STRIDA_DEVICE static Shared& shared() { return *shared_memory<Shared>(); }
  STRIDA_DEVICE static uint32_t* tile_bins() { return shared_memory<uint32_t>(sizeof(Shared)); }
  STRIDA_DEVICE static uint32_t hash_of(Key prefix) {
    return static_cast<uint32_t>(prefix) * 0x9e3779b1U >> (32 - kLogFilterBits);
  }

  // A thread's view of its slice.
  struct Counter {
    STRIDA_DEVICE void add(const CountQuantileDigits& kernel, int64_t position, Raw raw) {
      Key key = kernel.rank_of(raw);
      if constexpr (kStep == Step::kFirstDigit) {
        nans += key == static_cast<Key>(kernel.nan_rank) ? 1 : 0;
        atomic_add(bins + (key >> kernel.shift), 1);
      } else {
        if constexpr (kStep == Step::kZeros) {
          if (key != kernel.key.zero) return;
          key = 2 * position + (raw != 0 ? 1 : 0);
        }
        const Key prefix = key >> (kernel.shift + kernel.bits);
        const uint32_t hash = hash_of(prefix);
        if ((shared().filter[hash >> 5] >> (hash & 31) & 1) == 0) return;
        const int node = count_below(prefixes, open_targets, prefix);
        if (node == open_targets || prefixes[node] != prefix) return;
        const auto digit = static_cast<int>(key >> kernel.shift) & ((1 << kernel.bits) - 1);
        atomic_add(bins + (node << kernel.bits) + digit, 1);
      }
    }

    uint32_t* bins;
    const Key* prefixes;
    int open_targets;
    uint32_t nans;
  };

  // Counts whole rounds of aligned packs from `first` on, and returns where they end.
  STRIDA_DEVICE int64_t count_packs(const std::byte* x, int64_t first, int64_t end,
                                    Counter& counter) const {
    constexpr int kInPack = kPackBytes / sizeof(Raw);
    constexpr int kPacks = sizeof(Raw) < 4 ? sizeof(Raw) : 4;
    const int round = thread_count() * kPacks * kInPack;
    const int rounds = static_cast<int>(end - first) / round;
    const auto* packs = reinterpret_cast<const uint4*>(x + first * sizeof(Raw)) + thread_id();
    STRIDA_NO_UNROLL
    for (int left = rounds; left > 0; --left, packs += thread_count() * kPacks) {
      const auto raws = bit_cast<Packed<Raw, kPacks * kInPack>>(
          make_pack<kPacks>([&](int i) { return load_input<uint4>(packs + i * thread_count()); }));
      STRIDA_UNROLL
      for (int i = 0; i < kPacks * kInPack; ++i) counter.add(*this, 0, raws[i]);
    }
    return first + int64_t{rounds} * round;
  }

  // Returns how many of the elements that it met are allowed.
  STRIDA_DEVICE uint32_t count_part(int64_t slice, int64_t first, Counter& counter) const {
    const Slices::Start start = slices.start(first_slice + slice);
    const int64_t end = smaller(first + part_length, slices.length);
    const int row = thread_id() >> log_width;
    uint32_t allowed = 0;
    if (kStep != Step::kZeros && log_width == 0 && slices.is_dense<Raw>()) {
      const auto head = static_cast<int>(smaller(
          bytes_to_boundary(start.x + first * sizeof(Raw), kPackBytes) / sizeof(Raw), end - first));
      if (row < head) counter.add(*this, 0, load_input<Raw>(start.x + (first + row) * sizeof(Raw)));
      const int64_t next = count_packs(start.x, first + head, end, counter);
      if (row == 0) allowed = static_cast<uint32_t>(next - first);
      first = next;
    }
    slices.for_each<Raw>(start, first + row, end, thread_count() >> log_width,
                         [&](int64_t position, Raw raw, bool is_allowed) {
                           if (!is_allowed) return;
                           ++allowed;
                           counter.add(*this, position, raw);
                         });
    return allowed;
  }

  // Over the lanes that share a slice.
  STRIDA_DEVICE void add_up(uint32_t own, bool has_slice, uint64_t* total) const {
    for (int distance = 1 << log_width; distance < kWarpSize; distance *= 2)
      own += shuffle_xor(own, distance);
    if (has_slice && own != 0 && lane_id() >> log_width == 0) atomic_add(total, own);
  }

  STRIDA_DEVICE void serve(uint64_t place) const {
    const int64_t first = parts.peel(place) * part_length;
    const int64_t tile_start = place << log_width;
    const int column = thread_id() & ((1 << log_width) - 1);
    const int64_t slice = tile_start + column;
    const bool has_slice = slice < slice_count;
    const int open = !has_slice ? 0 : kStep == Step::kFirstDigit ? 1 : searches[slice].open_targets;
    if (sync_block_count(open > 0) == 0) return;

    const int bin_count = 1 << (log_bins + log_width);
    for (int bin = thread_id(); bin < bin_count; bin += thread_count()) tile_bins()[bin] = 0;
    Key* own_prefixes = shared().prefixes + column * target_count;
    if constexpr (kStep != Step::kFirstDigit) {
      for (int word = thread_id(); word < 1 << kLogFilterBits >> 5; word += thread_count())
        shared().filter[word] = 0;
      sync_block();
      for (int node = thread_id() >> log_width; node < open; node += thread_count() >> log_width) {
        own_prefixes[node] = static_cast<Key>(prefixes_of(slice)[node]);
        const uint32_t hash = hash_of(own_prefixes[node]);
        atomic_or(&shared().filter[hash >> 5], 1U << (hash & 31));
      }
    }
    sync_block();
    Counter counter = {tile_bins() + (column << log_bins), own_prefixes, open, 0};
    const uint32_t allowed = open > 0 ? count_part(slice, first, counter) : 0;
    if constexpr (kStep == Step::kFirstDigit) {
      add_up(allowed, has_slice, &searches[slice].allowed);
      add_up(is_float(key.type) ? counter.nans : 0, has_slice, &searches[slice].nans);
    }
    sync_block();
    for (int bin = thread_id(); bin < bin_count; bin += thread_count()) {
      if (tile_bins()[bin] != 0) atomic_add(bins_of(tile_start) + bin, tile_bins()[bin]);
    }
  }

  STRIDA_DEVICE void operator()() const {
    STRIDA_NO_UNROLL
    for (int64_t place = block_id(); place < places(); place += block_count()) serve(place);
  }
};

template <class Raw, Step kStep>
void launch_count(const Queue& queue, const Counting& counting) {
  const CountQuantileDigits<Raw, kStep> kernel = {counting};
  launch(queue, kernel, kernel.places(),
         sizeof(uint32_t) << (counting.log_bins + counting.log_width));
}

// All the digits of keys with so many bits. The first digit has all the bins to itself.
void run_passes(const Queue& queue, Counting& pass, int key_bits, Step first_step,
                Step later_step) {
  pass.step = first_step;
  pass.shift = key_bits;
  for (int most = pass.log_bins; pass.shift > 0;
       most = pass.log_bins - ceil_log2(pass.target_count)) {
    pass.bits = std::min(most, pass.shift);
    pass.shift -= pass.bits;
    with_bits(pass.key.type, [&]<class Raw>(Raw) {
      if (pass.step == Step::kFirstDigit) launch_count<Raw, Step::kFirstDigit>(queue, pass);
      if (pass.step == Step::kLaterDigit) launch_count<Raw, Step::kLaterDigit>(queue, pass);
      if (pass.step == Step::kZeros) launch_count<Raw, Step::kZeros>(queue, pass);
    });
    const ChooseQuantileDigits choose = {pass};
    launch(queue, choose, pass.slice_count, choose.shared_bytes());
    pass.step = later_step;
  }
}

void cut_into_parts(Counting& pass, const Limits& limits) {
  const int64_t length = pass.slices.length;
  const int64_t blocks = int64_t{limits.sm_count} * tuning::kQuantileCountBlocksPerSm;
  const int64_t wanted = blocks / ceil_div(pass.slice_count, 1 << pass.log_width);
  const int64_t shortest = capacity<int64_t>(tuning::kQuantileShortestPart, 600) >> pass.log_width;
  pass.part_length = std::clamp(ceil_div(length, wanted), shortest, kLongestPart);
  pass.parts = Divisor<uint64_t>(ceil_div(length, pass.part_length));
}

}  // namespace
}  // namespace deep

DeepSlices::DeepSlices(Arena& arena, const QuantileProblem& problem, const Limits& limits)
    : ranks_per_q(interpolates(problem.method) ? 2 : 1) {
  q_at_once = static_cast<int>(
      smaller(problem.q_count, capacity(tuning::kQuantileMostRanks, 64) / ranks_per_q));
  const int ranks = q_at_once * ranks_per_q;
  const int log_most = ceil_log2(capacity(tuning::kQuantileMostRanksInTile, 16)) - ceil_log2(ranks);
  log_width = std::clamp(log_most, 0, log_slices_per_sector(problem));
  log_bins = capacity(tuning::kQuantileLogBins, 10) - log_width;
  slices_at_once = smaller(problem.slices.count(),
                           int64_t{limits.sm_count} * tuning::kQuantileTilesPerSm << log_width);
  bins = arena.take<uint64_t>(slices_at_once << log_bins);
  searches = arena.take<Search>(slices_at_once);
  targets = arena.take<Target>(slices_at_once, ranks);
  prefixes = arena.take<uint64_t>(slices_at_once, ranks);
}

void DeepSlices::run(const Queue& queue, const QuantileProblem& problem,
                     const QuantileList& q) const {
  using deep::Step;
  const DType type = problem.input;
  const Slices by_address(problem, q, Slices::Order::kByAddress);
  const Slices by_position(problem, q, Slices::Order::kByPosition);
  // As Ranking makes them: the zeros have the key in the middle, and need no room.
  const QuantileKey key = {type, has_kind<Kind::kFloat, Kind::kSigned>(type) ? sign_bit(type) : 0,
                           0};
  deep::Counting pass = {{*this, by_address, key},
                         Ranking(type, false),
                         is_float(type) ? sign_bit(type) + infinity_bits(type) + 1 : 0};
  queue.fill(bins, 0, reinterpret_cast<std::byte*>(targets) - reinterpret_cast<std::byte*>(bins));
  for (; pass.first_slice < by_address.count; pass.first_slice += slices_at_once) {
    pass.slice_count = smaller(slices_at_once, by_address.count - pass.first_slice);
    deep::cut_into_parts(pass, queue.limits);
    for (pass.first_q = 0; pass.first_q < q.size(); pass.first_q += q_at_once) {
      pass.target_count =
          static_cast<int>(smaller(q_at_once, q.size() - pass.first_q)) * ranks_per_q;
      pass.slices = by_address;
      deep::run_passes(queue, pass, 8 * static_cast<int>(size_of(type)), Step::kFirstDigit,
                       Step::kLaterDigit);
      if (!is_float(type)) continue;
      pass.slices = by_position;
      deep::run_passes(queue, pass, ceil_log2(problem.length) + 1, Step::kZeros, Step::kZeros);
    }
  }
}

}  // namespace strida::cuda
