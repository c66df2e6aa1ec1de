// Any k. One pass over the rows for each 11-bit digit finds the rank of the k-th element, another
// gathers the winners in the order of their positions, and a sort follows if the caller wants one.
#include "cuda/runtime/launch.cuh"
#include "cuda/runtime/numbers.cuh"
#include "cuda/sort/histogram.cuh"
#include "cuda/topk/paths.cuh"
#include "cuda/topk/tiles.cuh"

namespace strida::cuda::selecting {

constexpr int kDigitBits = tuning::kSelectDigitBits;
constexpr int kBins = 1 << kDigitBits;

// A row's state. It starts out as zeros.
struct alignas(kPackBytes) RadixScratch::Search {
  uint64_t bins[kBins];
  uint64_t rank;     // of the k-th, as far as its digits are known
  uint64_t better;   // elements that rank below that
  uint64_t present;  // counted only if there are filters
};

// Elements that beat the k-th's rank, and that share it.
struct RadixScratch::PartCounts {
  uint64_t better;
  uint64_t tied;
};

namespace {

using Search = RadixScratch::Search;
using PartCounts = RadixScratch::PartCounts;

// The rows that share the scratch memory at one time. Row numbers count from `first_row`.
struct RowsInFlight : RadixScratch {
  Rows rows;
  WriteWinners results;
  Parts parts;
  int64_t first_row;
  int64_t row_count;

  STRIDA_HD int64_t part_count() const { return row_count * parts.per_row(); }
  STRIDA_DEVICE Part part(int64_t place) const { return parts.find(rows, first_row, place); }
  STRIDA_DEVICE Row row(int64_t number) const { return rows[first_row + number]; }
  STRIDA_DEVICE RowMasks masks(const Part& part) const {
    return rows.masks.at(first_row + part.row, part.first);
  }
  STRIDA_DEVICE uint64_t winners(const Row& row, const Search& search) const {
    return smaller(rows.k, rows.masks.any ? static_cast<int64_t>(search.present) : row.length);
  }
};

struct Digit {
  int shift;
  uint32_t values;
};

template <class Raw>
struct CountDigits {
  static constexpr int kThreads = tuning::kSelectRadixThreads;
  static constexpr int kBlocksPerSm = tuning::kSelectRadixBlocksPerSm;
  struct Shared {
    uint32_t bins[kBins];
  };

  RowsInFlight batch;
  Digit digit;

  STRIDA_DEVICE void operator()() const {
    uint32_t* bins = shared_memory<Shared>()->bins;
    for (int64_t place = block_id(); place < batch.part_count(); place += block_count()) {
      const Part part = batch.part(place);
      Search& search = batch.searches[part.row];
      const auto low = static_cast<Rank<Raw>>(search.rank);
      for (int bin = thread_id(); bin < kBins; bin += kThreads) bins[bin] = 0;
      sync_block();
      Tiles<Raw>(batch.rows, part, batch.masks(part))
          .for_each([&](int, const auto& ranks, uint32_t present) {
            STRIDA_UNROLL
            for (int i = 0; i < std::decay_t<decltype(ranks)>::kSize; ++i) {
              const Rank<Raw> bin = (ranks[i] - low) >> digit.shift;
              if ((present >> i & 1) != 0 && bin < digit.values) atomic_add(&bins[bin], 1);
            }
          });
      sync_block();
      for (int bin = thread_id(); bin < kBins; bin += kThreads) {
        if (bins[bin] != 0) atomic_add(&search.bins[bin], bins[bin]);
      }
    }
  }
};

struct ChooseDigit {
  static constexpr int kThreads = tuning::kSelectRadixThreads;
  using Shared = BlockSums<uint64_t>;

  RowsInFlight batch;
  Digit digit;
  bool is_first;

  // The first digit's bins hold all that is present. Ends with a barrier.
  STRIDA_DEVICE void count_present(Search& search) const {
    uint64_t own = 0;
    for (int bin = thread_id(); bin < kBins; bin += kThreads) own += search.bins[bin];
    const uint64_t all = shared_memory<Shared>()->of(own).all;
    if (thread_id() == 0) search.present = all;
    sync_block();
  }

  STRIDA_DEVICE void operator()() const {
    for (int64_t number = block_id(); number < batch.row_count; number += block_count()) {
      Search& search = batch.searches[number];
      if (is_first && batch.rows.masks.any) count_present(search);
      const uint64_t k = batch.winners(batch.row(number), search) - search.better;
      find_bin<kBins / kThreads>(
          search.bins, thread_id(), k,
          [](uint64_t own) { return shared_memory<Shared>()->of(own).before; },
          [&](const Bin<uint64_t>& bin) {
            search.rank += uint64_t{bin.number} << digit.shift;
            search.better += bin.before;
          });
      sync_block();
    }
  }
};

// A thread's elements that beat a rank, and that share it.
struct Marks {
  template <class Rank, int kCount>
  STRIDA_DEVICE static Marks of(const Pack<Rank, kCount>& ranks, uint32_t present, uint64_t rank) {
    const auto kth = static_cast<Rank>(rank);
    return {present & mask_of<kCount>([&](int i) { return ranks[i] < kth; }),
            present & mask_of<kCount>([&](int i) { return ranks[i] == kth; })};
  }

  uint32_t better;
  uint32_t tied;
};

// The sum of all threads' counts. Ends with a barrier.
STRIDA_DEVICE PartCounts block_total(PartCounts own, BlockSums<uint64_t>& sums) {
  const uint64_t better = sums.of(own.better).all;
  sync_block();
  const uint64_t tied = sums.of(own.tied).all;
  sync_block();
  return {better, tied};
}

template <class Raw>
struct CountWinners {
  static constexpr int kThreads = tuning::kSelectRadixThreads;
  static constexpr int kBlocksPerSm = tuning::kSelectRadixBlocksPerSm;
  using Shared = BlockSums<uint64_t>;

  RowsInFlight batch;

  STRIDA_DEVICE void operator()() const {
    for (int64_t place = block_id(); place < batch.part_count(); place += block_count()) {
      const Part part = batch.part(place);
      const uint64_t rank = batch.searches[part.row].rank;
      PartCounts own = {};
      Tiles<Raw>(batch.rows, part, batch.masks(part))
          .for_each([&](int, const auto& ranks, uint32_t present) {
            const Marks marks = Marks::of(ranks, present, rank);
            own.better += popcount(marks.better);
            own.tied += popcount(marks.tied);
          });
      const PartCounts total = block_total(own, *shared_memory<Shared>());
      if (thread_id() == 0) batch.part_counts[place] = total;
    }
  }
};

// Among the elements that share the k-th's rank, the first ones win.
template <class Raw>
struct GatherWinners {
  static constexpr int kThreads = tuning::kSelectRadixThreads;
  static constexpr int kBlocksPerSm = tuning::kSelectGatherBlocksPerSm;
  using OrderedTiles = Tiles<Raw, Deal::kInOrder>;
  struct Shared {
    BlockSums<uint64_t> sums_of_parts;
    BlockSums<uint32_t> sums_of_tile;
    int winners[OrderedTiles::kSize];  // one tile's, so that neighbours write neighbouring slots
  };

  RowsInFlight batch;

  STRIDA_DEVICE PartCounts counts_before(int64_t place, const Part& part) const {
    PartCounts own = {};
    if (part.number == 0) return own;
    for (int64_t other = place - part.number + thread_id(); other < place; other += kThreads) {
      own.better += batch.part_counts[other].better;
      own.tied += batch.part_counts[other].tied;
    }
    return block_total(own, shared_memory<Shared>()->sums_of_parts);
  }

  // Unfilled slots are given the positions that follow the row.
  STRIDA_DEVICE void put(const Part& part, const Row& row, int64_t slot, int64_t position) const {
    const Rows& rows = batch.rows;
    if (slot >= rows.k) return;  // only if x changes during the call
    if (rows.selection == Selection::kUnsorted) {
      return batch.results.write<Raw>(rows, row, slot, position);
    }
    Rank<Raw> rank = static_cast<Raw>(~Raw{0});
    if (position < row.length) rank = rows.rank_of(load_input<Raw>(rows.address(row, position)));
    batch.pairs.put(part.row * rows.k + slot, rank, position);
  }

  STRIDA_DEVICE void gather(int64_t place) const {
    Shared& shared = *shared_memory<Shared>();
    const Part part = batch.part(place);
    const Row row = batch.row(part.row);
    const bool wants_kth = batch.rows.selection == Selection::kKthValue;
    const uint64_t rank = batch.searches[part.row].rank;
    const PartCounts before = counts_before(place, part);
    const uint64_t all_better = batch.searches[part.row].better;  // more only if `lengths` changes
    const uint64_t winners = batch.winners(row, batch.searches[part.row]);
    const uint64_t tied_winners = std::max(winners, all_better) - all_better;
    auto slot = static_cast<int64_t>(before.better + std::min(before.tied, tied_winners));
    auto ties_left = static_cast<int64_t>(tied_winners - std::min(before.tied, tied_winners));
    if (wants_kth && batch.parts.per_row() > 1 &&
        (ties_left == 0 || static_cast<uint64_t>(ties_left) > batch.part_counts[place].tied)) {
      return;
    }

    const OrderedTiles tiles(batch.rows, part, batch.masks(part));
    tiles.for_each([&](int tile, const auto& ranks, uint32_t present) {
      const Marks marks = Marks::of(ranks, present, rank);
      const uint32_t better = wants_kth ? 0 : marks.better;
      const auto sums = shared.sums_of_tile.of(popcount(better) << 16 | popcount(marks.tied));
      const auto ties = static_cast<int>(std::min<int64_t>(ties_left, sums.all & 0xffff));
      const auto ties_before = static_cast<int>(sums.before & 0xffff);
      uint32_t losers = marks.tied;
      for (int tie = ties_before; tie < ties && losers != 0; ++tie) losers &= losers - 1;
      int* next = shared.winners + (sums.before >> 16) + std::min(ties_before, ties);
      for (uint32_t own = better | (marks.tied ^ losers); own != 0; own &= own - 1) {
        *next++ = tiles.position(tile, lowest_set_bit(own));
      }
      sync_block();
      const int count = static_cast<int>(sums.all >> 16) + ties;
      if (!wants_kth) {
        for (int i = thread_id(); i < count; i += kThreads) {
          put(part, row, slot + i, part.first + shared.winners[i]);
        }
      } else if (ties > 0 && ties == ties_left && thread_id() == 0) {
        batch.results.write<Raw>(batch.rows, row, 0, part.first + shared.winners[ties - 1]);
      }
      slot += count;
      ties_left -= ties;
    });

    const int64_t step = batch.parts.per_row() * kThreads;
    const auto filled = static_cast<int64_t>(winners);
    for (slot = filled + part.number * kThreads + thread_id(); slot < batch.rows.k; slot += step) {
      put(part, row, slot, row.length + (slot - filled));
    }
  }

  STRIDA_DEVICE void operator()() const {
    for (int64_t place = block_id(); place < batch.part_count(); place += block_count()) {
      gather(place);
    }
  }
};

template <class Raw>
struct WriteSorted {
  static constexpr int kThreads = tuning::kSelectRadixThreads;

  RowsInFlight batch;
  PairLists sorted;
  Divisor<uint64_t> k;

  STRIDA_HD int64_t slots() const { return batch.row_count * batch.rows.k; }

  STRIDA_DEVICE void operator()() const {
    for (int64_t at = block_id() * kThreads + thread_id(); at < slots();
         at += block_count() * kThreads) {
      uint64_t number = at;
      const uint64_t slot = k.peel(number);
      batch.results.write<Raw>(batch.rows, batch.row(number), slot, sorted.place(at));
    }
  }
};

template <class Raw>
void select_batch(const Queue& queue, const RowsInFlight& batch) {
  queue.fill(batch.searches, 0, batch.row_count * sizeof(Search));
  for (int open = 8 * sizeof(Raw); open > 0; open -= kDigitBits) {
    const int shift = std::max(open - kDigitBits, 0);
    const Digit digit = {shift, 1U << (open - shift)};
    launch(queue, CountDigits<Raw>{batch, digit}, batch.part_count());
    launch(queue, ChooseDigit{batch, digit, open == 8 * sizeof(Raw)}, batch.row_count);
  }
  if (batch.parts.per_row() > 1) launch(queue, CountWinners<Raw>{batch}, batch.part_count());
  launch(queue, GatherWinners<Raw>{batch}, batch.part_count());
  if (batch.rows.selection != Selection::kSorted) return;
  const WriteSorted<Raw> write = {batch, batch.pairs.sorted(queue, batch.row_count),
                                  Divisor<uint64_t>(batch.rows.k)};
  launch(queue, write, ceil_div(write.slots(), write.kThreads));
}

int64_t most_parts(const Limits& limits) {
  return int64_t{limits.sm_count} * capacity(tuning::kSelectRadixPartsPerSm, 2);
}

int64_t most_rows(const SelectProblem& problem, const Limits& limits) {
  return std::min(problem.rows.count(), most_parts(limits));
}

Parts cut_rows(const SelectProblem& problem, const Limits& limits) {
  return {problem.length,
          std::min(most_parts(limits) / most_rows(problem, limits),
                   problem.length / capacity(tuning::kSelectRadixShortestPart, 200))};
}

}  // namespace

RadixScratch slice_for_radix(Arena& arena, const SelectProblem& problem, const Limits& limits) {
  const int64_t rows = most_rows(problem, limits);
  const int64_t parts = cut_rows(problem, limits).per_row();
  RadixScratch scratch = {};
  scratch.searches = arena.take<Search>(rows);
  if (parts > 1) scratch.part_counts = arena.take<PartCounts>(rows, parts);
  if (problem.selection == Selection::kSorted) {
    const uint64_t worst_rank = 2 * sign_bit(problem.result.dtype) - 1;
    const int64_t places = problem.length + (problem.filters.any() ? problem.k : 0);
    scratch.pairs = {arena, rows, problem.k, worst_rank, places - 1};
  }
  return scratch;
}

void select_by_radix(const Queue& queue, const SelectProblem& problem,
                     const RadixScratch& scratch) {
  const int64_t rows = most_rows(problem, queue.limits);
  RowsInFlight batch = {
      scratch, Rows(problem), WriteWinners(problem), cut_rows(problem, queue.limits), 0, 0};
  for (; batch.first_row < batch.rows.count; batch.first_row += rows) {
    batch.row_count = std::min(rows, batch.rows.count - batch.first_row);
    with_bits(problem.result.dtype, [&]<class Raw>(Raw) { select_batch<Raw>(queue, batch); });
  }
}

}  // namespace strida::cuda::selecting
