// The state of a radix selection of many ranks, and the kernel that advances it by a digit.
//
// Each rank is a target, whose key is known up to a prefix. A pass counts the next digit of every
// key that starts with some target's prefix. The two zeros share a key, so a second series of
// passes finds which zero a target is. Its keys are the zeros' positions, above their signs. It
// reads nothing unless a result is one of the zeros.
#pragma once

#include "cuda/quantile/slices.cuh"
#include "cuda/runtime/collectives.cuh"
#include "cuda/sort/block.cuh"
#include "cuda/sort/search.cuh"

namespace strida::cuda {

// Of one slice. The first two are zero between uses, as the bins are.
struct DeepSlices::Search {
  uint64_t allowed;
  uint64_t nans;
  int64_t present;
  int open_targets;
};

struct DeepSlices::Target {
  uint64_t prefix;
  int64_t rank;  // among the keys with that prefix; negative if nothing is left to find
};

namespace deep {

using Search = DeepSlices::Search;
using Target = DeepSlices::Target;

enum class Step : uint8_t { kFirstDigit, kLaterDigit, kZeros };

// One digit of some q of some slices. Numbers in the workspace count from the first of each.
struct Pass : DeepSlices {
  Slices slices;
  QuantileKey key;
  int64_t first_slice = 0;
  int64_t slice_count = 0;
  int64_t first_q = 0;
  int target_count = 0;
  Step step = Step::kFirstDigit;
  int shift = 0;  // the bits below the digit
  int bits = 0;

  STRIDA_DEVICE uint64_t* bins_of(int64_t slice) const { return bins + (slice << log_bins); }
  // The open targets' prefixes, sorted. Equal ones share the bins of the first.
  STRIDA_DEVICE uint64_t* prefixes_of(int64_t slice) const {
    return prefixes + slice * target_count;
  }
};

// How many of the sorted items are below `bound`.
template <class Item>
STRIDA_DEVICE int count_below(const Item* items, int count, Item bound) {
  return partition_point(0, count, [&](int at) { return items[at] < bound; });
}

// A block for each slice, and a thread for each target. After the last digit it writes the results.
struct ChooseQuantileDigits : Pass {
  static constexpr int kThreads = tuning::kQuantileMostRanks;
  struct Shared {
    BlockSums<uint64_t> sums;
    uint64_t prefixes[kThreads];
  };

  int threads() const {
    return static_cast<int>(round_up(std::max(target_count, 1 << log_bins >> 4), kWarpSize));
  }
  size_t shared_bytes() const { return sizeof(uint64_t) << log_bins; }

  STRIDA_DEVICE static uint64_t* running_sums() { return shared_memory<uint64_t>(sizeof(Shared)); }
  STRIDA_DEVICE int64_t own_q() const { return first_q + thread_id() / ranks_per_q; }
  STRIDA_DEVICE bool is_upper() const { return thread_id() % ranks_per_q != 0; }

  // Empties the slice's first `count` bins into their running sums.
  STRIDA_DEVICE void sum_bins(int64_t slice, int count) const {
    uint64_t* sums = running_sums();
    uint64_t* counts = bins_of(slice);
    for (int bin = thread_id(); bin < count; bin += thread_count()) {
      sums[bin] = counts[bin];
      counts[bin] = 0;
    }
    sync_block();
    // An odd share keeps the threads in different banks.
    const int share = (count + thread_count() - 1) / thread_count() | 1;
    const int first = thread_id() * share;
    const int end = std::min(first + share, count);
    uint64_t own = 0;
    for (int bin = first; bin < end; ++bin) own += sums[bin];
    uint64_t sum = shared_memory<Shared>()->sums.of(own).before;
    for (int bin = first; bin < end; ++bin) sums[bin] = sum += sums[bin];
    sync_block();
  }

  // The digit stays in range even if x changes between the passes.
  STRIDA_DEVICE Target with_digit(Target target, int first_bin) const {
    const uint64_t* sums = running_sums() + first_bin;
    const uint64_t rank = target.rank + (first_bin > 0 ? sums[-1] : 0);
    const int digit = count_below(sums, (1 << bits) - 1, rank + 1);
    return {target.prefix << bits | digit,
            digit > 0 ? static_cast<int64_t>(rank - sums[digit - 1]) : target.rank};
  }

  // Writes a result, and returns the target for the passes over the zeros.
  STRIDA_DEVICE Target finish(int64_t slice, int64_t present, Target target) const {
    const uint64_t upper = shuffle_xor(target.prefix, ranks_per_q - 1);
    const Target none = {0, -1};
    if (thread_id() >= target_count || is_upper()) return none;
    if (step == Step::kZeros) {
      if (target.rank >= 0)
        slices.write(first_slice + slice, own_q(), (target.prefix & 1) * sign_bit(key.type));
      return none;
    }
    const double fraction = present > 0 ? slices.ranks(own_q(), present).fraction : 1;
    slices.write(first_slice + slice, own_q(),
                 present > 0 ? quantile_between(key, target.prefix, upper, fraction, slices.result)
                             : no_quantile(slices.result));
    return fraction == 0 && target.prefix == key.zero ? Target{0, target.rank} : none;
  }

  STRIDA_DEVICE void serve(int64_t slice) const {
    const Search search = searches[slice];
    const bool is_first = step == Step::kFirstDigit;
    if (!is_first && search.open_targets == 0 && (shift > 0 || step == Step::kZeros)) return;
    const bool has_target = thread_id() < target_count;
    Target* stored = targets + slice * target_count + thread_id();
    Target target = has_target && !is_first ? *stored : Target{0, -1};
    int64_t present = search.present;
    if (is_first) {
      present = search.nans > 0 && !slices.skipna ? 0 : search.allowed - search.nans;
      if (has_target && present > 0) {
        const Ranks ranks = slices.ranks(own_q(), present);
        target.rank = is_upper() ? ranks.upper() : ranks.lower;
      }
    }
    const int node =
        is_first ? 0 : count_below(prefixes_of(slice), search.open_targets, target.prefix);
    sum_bins(slice, static_cast<int>(smaller(int64_t{is_first ? 1 : search.open_targets} << bits,
                                             1 << log_bins)));
    if (target.rank >= 0) target = with_digit(target, node << bits);
    if (shift == 0) target = finish(slice, present, target);

    uint64_t* sorted = shared_memory<Shared>()->prefixes;
    sorted[thread_id()] = target.rank >= 0 ? target.prefix : UINT64_MAX;
    const int open = sync_block_count(target.rank >= 0);
    sort_by_network(sorted, target_count, [](uint64_t a, uint64_t b) { return a < b; });
    if (has_target) {
      *stored = target;
      prefixes_of(slice)[thread_id()] = sorted[thread_id()];
    }
    if (thread_id() == 0) searches[slice] = {0, 0, present, open};
  }

  STRIDA_DEVICE void operator()() const {
    for (int64_t slice = block_id(); slice < slice_count; slice += block_count()) serve(slice);
  }
};

}  // namespace deep
}  // namespace strida::cuda
