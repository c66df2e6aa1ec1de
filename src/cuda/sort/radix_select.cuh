// Radix selection: finds the keys at some ranks of columns that do not fit shared memory.
//
// A target's key is known up to a prefix. A pass counts the next digit of every key that starts
// with some target's prefix. Once those keys are few, a block that has a whole tile lists them in
// shared memory, and reads the column no more.
//
// A source says what the tiles are. Its elements are of type Raw, and `rank_of` makes their keys.
//
//   bool find(place, is_split, Work&)
//     Whether a block has work, and which. Work has a `slot`, and one part of each tile `leads`.
//   void for_each(work, column, visit)
//     Calls visit(raw) for this thread's share. Neighbouring threads have neighbouring columns.
//   int64_t rank(work, column, index, census)
//     That of a target, or -1.
//   void finish(work, column, index, census, step, Target&)
//     All threads call it, once the keys are known.
//   void for_each_tie(work, column, visit)
//     Optional: calls visit(key) for Step::kTies. That finds the targets which `finish` has opened
//     again.
#pragma once

#include "cuda/runtime/collectives.cuh"
#include "cuda/runtime/launch.cuh"
#include "cuda/sort/radix_plan.cuh"
#include "cuda/sort/ranks.cuh"
#include "cuda/sort/search.cuh"

namespace strida::cuda::radix {

// Calls visit(raw) for this thread's share of a block's neighbouring elements, in any order.
template <class Raw, class Visit>
STRIDA_DEVICE void for_each_dense(const std::byte* x, int count, Visit visit) {
  constexpr int kInPack = Packed<Raw>::kSize;
  const auto head =
      static_cast<int>(smaller(bytes_to_boundary(x, kPackBytes) / sizeof(Raw), count));
  const int packs = (count - head) / kInPack;
  const int edge = thread_id() + (thread_id() < head ? 0 : packs * kInPack);
  if (edge < count) visit(load_input<Raw>(x + edge * sizeof(Raw)));
  const auto* from = reinterpret_cast<const uint4*>(x + head * sizeof(Raw)) + thread_id();
  int left = packs - thread_id();
  const auto in_rounds_of = [&]<int kPacks>(std::integral_constant<int, kPacks>) {
    const int step = thread_count();
    STRIDA_NO_UNROLL
    for (; left > (kPacks - 1) * step; left -= kPacks * step, from += kPacks * step) {
      const auto raws = bit_cast<Packed<Raw, kPacks * kInPack>>(
          make_pack<kPacks>([&](int i) { return load_input<uint4>(from + i * step); }));
      STRIDA_UNROLL
      for (int i = 0; i < kPacks * kInPack; ++i) visit(raws[i]);
    }
  };
  in_rounds_of(std::integral_constant<int, (sizeof(Raw) <= 2 ? 2 : 4)>{});
  in_rounds_of(std::integral_constant<int, 1>{});
}

enum class Stage : uint8_t { kAll, kCount, kChoose };

template <class Source>
struct SelectByDigits {
  using Raw = typename Source::Raw;
  using Key = Rank<Raw>;
  static constexpr int kThreads = tuning::kRadixThreads;
  static constexpr int kBlocksPerSm = tuning::kRadixBlocksPerSm / (sizeof(Key) == 8 ? 2 : 1);
  static constexpr int kLogTable = 10;
  static constexpr uint32_t kNoOwner = UINT32_MAX;
  static_assert(2 * kThreads <= 1 << kLogTable);

  struct Shared {
    uint32_t bins[kThreads * kOwnBins + kMostColumns];
    // Each column has a hash table of its open prefixes. An entry is the first target that has the
    // prefix, which owns the bins of them all.
    uint32_t owners[1 << kLogTable];
    Search search;
    Ranking rank_of;  // from the arguments, nvcc would load its numbers again for each element
    int64_t place;    // this and `work` would otherwise take registers
    typename Source::Work work;
    uint64_t open_keys[kMostColumns];
    uint32_t listed[kMostColumns];
    uint64_t before[kThreads + 1];  // the sum of the lower threads' bins
    BlockSums<uint64_t> sums;
    Key lists[tuning::kRadixListBytes / sizeof(Key)];
  };

  Source source;
  Plan plan;
  int64_t places;
  Stage stage;
  int first_pass;
  int end_pass;

  int threads() const { return Plan::threads(); }
  STRIDA_DEVICE static Shared& shared() { return *shared_memory<Shared>(); }
  STRIDA_DEVICE static Target& own_target() { return shared().search.targets[thread_id()]; }
  STRIDA_DEVICE int target_column() const { return thread_id() >> plan.log_targets; }
  STRIDA_DEVICE int index_of(int target) const { return target & ((1 << plan.log_targets) - 1); }
  STRIDA_DEVICE bool has_target() const { return target_column() >> plan.log_width == 0; }
  STRIDA_DEVICE int bins_of(int target) const {
    return index_of(target) << (plan.log_bins - plan.log_targets);
  }
  STRIDA_DEVICE uint64_t* bins_of_slot() const {
    return plan.bins + shared().work.slot * plan.bin_count();
  }

  // Goes along a column's table while look(entry) gives the owner of another prefix. Returns the
  // last that it gave.
  template <class Prefix, class Look>
  STRIDA_DEVICE uint32_t probe(int column, Prefix prefix, Look look) const {
    const int log_size = kLogTable - plan.log_width;
    uint32_t* table = shared().owners + (column << log_size);
    uint32_t at = static_cast<uint32_t>(prefix) * 0x9e3779b1U >> (32 - log_size);
    uint32_t owner = look(table + at);
    STRIDA_NO_UNROLL
    while (owner != kNoOwner &&
           static_cast<Prefix>(shared().search.targets[owner].prefix) != prefix) {
      at = (at + 1) & ((1 << log_size) - 1);
      owner = look(table + at);
    }
    return owner;
  }
  template <class Prefix>
  STRIDA_DEVICE uint32_t owner_of(int column, Prefix prefix) const {
    return probe(column, prefix, [](const uint32_t* entry) { return *entry; });
  }

  // Makes the tables. Needs a barrier before it, and one after.
  STRIDA_DEVICE void list_prefixes() const {
    for (int at = thread_id(); at < 1 << kLogTable; at += thread_count())
      shared().owners[at] = kNoOwner;
    if (thread_id() < kMostColumns) shared().open_keys[thread_id()] = 0;
    sync_block();
    if (own_target().rank < 0) return;
    uint32_t* last = nullptr;
    const uint32_t owner = probe(target_column(), own_target().prefix, [&](uint32_t* entry) {
      return atomic_compare_and_swap(last = entry, kNoOwner, thread_id());
    });
    if (owner == kNoOwner) atomic_add(&shared().open_keys[target_column()], own_target().sharers);
    atomic_min(last, thread_id());
  }

  STRIDA_DEVICE void count(Digit digit) const {
    Shared& s = shared();
    const int column = thread_id() & ((1 << plan.log_width) - 1);
    const uint32_t listed = s.listed[column];
    for (int bin = thread_id(); bin < plan.bin_count(); bin += thread_count()) s.bins[bin] = 0;
    sync_block();
    uint32_t* bins = s.bins + plan.first_bin(column);
    const Ranking rank_of = s.rank_of;
    uint32_t* other_bin = bins + (1 << plan.log_bins);
    if (digit.step == Step::kFirstDigit) {
      uint32_t nans = 0;
      source.for_each(s.work, column, [&](Raw raw) {
        const Key key = rank_of(raw);
        if (key == rank_of.template of_nan<Raw>()) ++nans;
        atomic_add(bins + (key >> digit.shift), 1);
      });
      if (nans != 0) atomic_add(other_bin, nans);
      return;
    }
    if (s.open_keys[column] == 0) return;
    const auto count_if_open = [&](auto key) {
      const uint32_t owner = owner_of(column, key >> (digit.shift + digit.bits));
      if (owner == kNoOwner) return false;
      const auto value = static_cast<int>(key >> digit.shift) & ((1 << digit.bits) - 1);
      atomic_add(bins + bins_of(owner) + value, 1);
      return true;
    };
    if constexpr (requires { source.for_each_tie(s.work, column, count_if_open); }) {
      if (digit.step == Step::kTies) return source.for_each_tie(s.work, column, count_if_open);
    }
    const uint32_t room = plan.list_bytes / sizeof(Key);
    Key* list = s.lists + column * room;
    if (listed != 0) {
      STRIDA_NO_UNROLL
      for (uint32_t at = thread_id() >> plan.log_width; at < std::min(listed, room);
           at += thread_count() >> plan.log_width) {
        count_if_open(list[at]);
      }
      return;
    }
    const bool lists = stage == Stage::kAll && s.open_keys[column] <= room;
    source.for_each(s.work, column, [&](Raw raw) {
      const Key key = rank_of(raw);
      if (!count_if_open(key)) return;
      if (raw == Key{1} << (8 * sizeof(Raw) - 1)) atomic_add(other_bin, 1);
      // They exceed the room only if x changes between the passes.
      if (const uint32_t at = lists ? atomic_add(&s.listed[column], 1) : room; at < room)
        list[at] = key;
    });
  }

  STRIDA_DEVICE uint64_t count_in(int bin) const {
    return stage == Stage::kAll ? shared().bins[bin] : bins_of_slot()[bin];
  }

  // Each thread adds up a run of bins. Ends with a barrier.
  STRIDA_DEVICE void sum_bins() const {
    const int first = thread_id() * kOwnBins + (thread_id() * kOwnBins >> plan.log_bins);
    uint64_t own = 0;
    // The lanes start in different banks. Unrolled in full, each offset would keep a register.
    STRIDA_NO_UNROLL
    for (unsigned at = lane_id() / 2; at < lane_id() / 2U + kOwnBins; at += 4) {
      STRIDA_UNROLL
      for (int i = 0; i < 4; ++i) own += count_in(first + static_cast<int>((at + i) % kOwnBins));
    }
    const uint64_t before = shared().sums.of(own).before;
    shared().before[thread_id() + 1] = before + own;
    if (thread_id() == 0) shared().before[0] = 0;
    sync_block();
  }

  // Gives each open target its digit, which stays in range even if x changes between the passes.
  STRIDA_DEVICE void choose(const Digit& digit) const {
    Shared& s = shared();
    Target target = own_target();
    const int column = target_column();
    const bool is_first = digit.step == Step::kFirstDigit;
    const int offset = target.rank >= 0 ? bins_of(owner_of(column, target.prefix)) : 0;
    sum_bins();
    const uint64_t* before = s.before + ((column << plan.log_bins) + offset) / kOwnBins;
    if (has_target()) {
      const auto others = static_cast<int64_t>(count_in(plan.first_bin(column + 1) - 1));
      if (is_first) {
        const Census census = {
            static_cast<int64_t>(before[(1 << plan.log_bins) / kOwnBins] - before[0]), others,
            digit.shift == 0};
        target.rank = source.rank(s.work, column, index_of(thread_id()), census);
        if (index_of(thread_id()) == 0) s.search.censuses[column] = census;
      } else if (others != 0 && index_of(thread_id()) == 0) {
        s.search.censuses[column].may_have_negative_zero = true;
      }
    }
    if (target.rank < 0) return;
    const int last = (1 << digit.bits) - 1;
    const uint64_t point = before[0] + target.rank;
    const int run =
        partition_point(0, last / kOwnBins, [&](int at) { return before[at + 1] <= point; });
    uint64_t rest = point - before[run];
    int value = run * kOwnBins;
    STRIDA_NO_UNROLL
    for (;; ++value, rest -= target.sharers) {
      target.sharers = count_in(plan.first_bin(column) + offset + value);
      if (rest < target.sharers || value == last) break;
    }
    own_target() = {target.prefix << digit.bits | value, static_cast<int64_t>(rest),
                    target.sharers};
  }

  STRIDA_DEVICE void run_pass(const Digit& digit) const {
    Shared& s = shared();
    list_prefixes();
    if (sync_block_count(digit.step == Step::kFirstDigit || own_target().rank >= 0) != 0) {
      if (stage != Stage::kChoose) count(digit);
      sync_block();
      if (stage != Stage::kCount) choose(digit);
      sync_block();
      STRIDA_NO_UNROLL
      for (int bin = thread_id(); stage != Stage::kAll && bin < plan.bin_count();
           bin += thread_count()) {
        if (stage == Stage::kChoose) bins_of_slot()[bin] = 0;
        if (stage == Stage::kCount && s.bins[bin] != 0)
          atomic_add(bins_of_slot() + bin, s.bins[bin]);
      }
    }
    if (stage == Stage::kCount || digit.shift != 0) return;
    source.finish(s.work, has_target() ? target_column() : -1, index_of(thread_id()),
                  s.search.censuses[target_column() % kMostColumns], digit.step, own_target());
  }

  STRIDA_DEVICE static void copy(const Search& from, Search& to) {
    to.targets[thread_id()] = from.targets[thread_id()];
    if (thread_id() < kMostColumns) to.censuses[thread_id()] = from.censuses[thread_id()];
  }

  STRIDA_DEVICE void operator()() const {
    Shared& s = shared();
    if (thread_id() == 0) s.rank_of = source.rank_of;
    STRIDA_NO_UNROLL
    for (int64_t place = block_id(); place < places; place = s.place + block_count()) {
      sync_block();
      if (thread_id() == 0) s.place = place;
      const bool has_work = thread_id() == 0 && source.find(place, stage != Stage::kAll, s.work) &&
                            (stage != Stage::kChoose || s.work.leads);
      if (sync_block_count(has_work) == 0) continue;
      own_target() = {0, -1, 0};
      if (thread_id() < kMostColumns) s.listed[thread_id()] = 0;
      if (first_pass > 0) copy(plan.searches[s.work.slot], s.search);
      STRIDA_NO_UNROLL
      for (int pass = first_pass; pass < end_pass; ++pass) run_pass(plan.digits[pass]);
      if (stage == Stage::kChoose) copy(s.search, plan.searches[s.work.slot]);
    }
  }
};

// Queues the selection for the source's first `places`, which are whole tiles or else parts.
template <class Source>
void select(const Queue& queue, const Plan& plan, const Source& source, int64_t places,
            bool is_split) {
  const auto run = [&](Stage stage, int first_pass, int end_pass) {
    launch(queue, SelectByDigits<Source>{source, plan, places, stage, first_pass, end_pass},
           places);
  };
  if (!is_split) return run(Stage::kAll, 0, plan.passes);
  queue.fill(plan.bins, 0, plan.slots * plan.bin_count() * sizeof(uint64_t));
  for (int pass = 0; pass < plan.passes; ++pass) {
    run(Stage::kCount, pass, pass + 1);
    run(Stage::kChoose, pass, pass + 1);
  }
}

}  // namespace strida::cuda::radix
