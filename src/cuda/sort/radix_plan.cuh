// The plan of a radix selection, which radix_select.cuh carries out.
//
// A tile is a power of two of columns, which are read together. Each column has some targets: the
// ranks whose keys are wanted. One block takes a tile through all its passes, in one launch. A few
// long tiles are split into parts instead. Their bins are then added up in the workspace, and each
// pass takes one launch to count and another to choose.
#pragma once

#include <algorithm>

#include "core/workspace.hpp"
#include "cuda/runtime/packs.cuh"
#include "cuda/runtime/queue.hpp"
#include "cuda/sort/tuning.hpp"

namespace strida::cuda::radix {

inline constexpr int kMostColumns = kWarpSize;
inline constexpr int kOwnBins = 1 << tuning::kRadixLogBinsPerThread;

struct Target {
  uint64_t prefix;   // the digits of its key that are known
  int64_t rank;      // among the keys with that prefix; negative if nothing is left to find
  uint64_t sharers;  // how many those are
};

// Of a column.
struct Census {
  int64_t count;
  int64_t nans;
  bool may_have_negative_zero;  // once the key of the zeros has been found
};

// Of a tile. Each thread has one target.
struct Search {
  Target targets[tuning::kRadixThreads];
  Census censuses[kMostColumns];
};

// After the keys' own digits, a source may tell equal keys apart by further ones.
enum class Step : uint8_t { kFirstDigit, kLaterDigit, kTies };

struct Digit {
  Step step;
  uint8_t shift;  // the bits below it
  uint8_t bits;
};

struct Plan {
  // So that a block's counts fit 32 bits, with room to spare.
  static constexpr int64_t kLongestPart = int64_t{1} << 30;

  static int threads() { return capacity(tuning::kRadixThreads, 64); }

  // The widest tile for a column's number of targets.
  static int log_most_columns(int targets) {
    return std::max(ceil_log2(capacity(tuning::kRadixMostRanksInTile, 16)) - ceil_log2(targets), 0);
  }

  Plan() = default;
  // A column has at most threads() targets, and a tile at most kMostColumns columns.
  Plan(int log_columns, int targets, int key_bits, int tie_bits)
      : log_width(log_columns),
        log_targets(ceil_log2(targets)),
        log_bins(ceil_log2(threads()) + tuning::kRadixLogBinsPerThread - log_width),
        list_bytes(capacity(tuning::kRadixListBytes, 1024) >> log_width) {
    // The first digit has all of a column's bins to itself.
    const int first_bits = std::min(log_bins, key_bits);
    add_digits(Step::kFirstDigit, key_bits, key_bits - first_bits, first_bits);
    add_digits(Step::kLaterDigit, key_bits - first_bits, 0, log_bins - log_targets);
    add_digits(Step::kTies, tie_bits, 0, log_bins - log_targets);
  }

  // No column of this length or less is worth splitting.
  int64_t longest_unsplit() const {
    return capacity<int64_t>(tuning::kRadixLeastSplitTile - 1, 1800) >> log_width;
  }

  // That of parts which fill the device, or else `length`.
  int64_t part_length(int64_t tiles, int64_t length, const Limits& limits) const {
    const int64_t parts = int64_t{limits.sm_count} * tuning::kRadixBlocksPerSm / tiles;
    if (parts < 2 || length <= longest_unsplit()) return smaller(length, kLongestPart);
    const int64_t shortest = capacity<int64_t>(tuning::kRadixShortestPart, 600) >> log_width;
    return std::clamp(ceil_div(length, parts), shortest, kLongestPart);
  }

  // A tile that is split needs a slot.
  void take_slots(Arena& arena, int64_t count) {
    slots = count;
    bins = arena.take<uint64_t>(slots, bin_count());
    searches = arena.take<Search>(slots);
  }

  // One more follows each column's bins. It counts the column's NaNs in the first pass, and its
  // negative zeros later. It also puts the columns in different banks.
  STRIDA_HD int first_bin(int column) const { return (column << log_bins) + column; }
  STRIDA_HD int bin_count() const { return first_bin(1 << log_width); }

  int log_width;
  int log_targets;  // of a column, as are the next two
  int log_bins;
  int list_bytes;
  int passes = 0;
  Digit digits[2 * 64 / tuning::kRadixLogBinsPerThread];
  int64_t slots = 0;
  uint64_t* bins = nullptr;  // all zero between passes
  Search* searches = nullptr;

 private:
  void add_digits(Step step, int high, int low, int most_bits) {
    while (high > low) {
      const int bits = std::min(most_bits, high - low);
      high -= bits;
      digits[passes++] = {step, static_cast<uint8_t>(high), static_cast<uint8_t>(bits)};
    }
  }
};

}  // namespace strida::cuda::radix
