// Any k. Radix selection finds the rank of the k-th element, another pass gathers the winners in
// the order of their positions, and a sort follows if the caller wants one.
#include "cuda/runtime/numbers.cuh"
#include "cuda/sort/radix_select.cuh"
#include "cuda/topk/cut.cuh"
#include "cuda/topk/paths.cuh"

namespace strida::cuda::selecting {

// A row's winners are those that beat the k-th's rank, and the first of those that share it.
struct RadixScratch::Kth {
  uint64_t rank;
  int64_t winners;
  int64_t ties;
};

// Elements that beat the k-th's rank, and that share it.
struct RadixScratch::PartCounts {
  uint64_t better;
  uint64_t tied;
};

namespace {

using PartCounts = RadixScratch::PartCounts;

// The rows that share the scratch memory at one time. Row numbers count from `first_row`.
struct RowsInFlight : RadixScratch {
  Rows rows;
  WriteWinners results;
  Parts parts;
  int64_t first_row;
  int64_t row_count;

  STRIDA_HD int64_t part_count() const { return row_count * parts.per_row(); }
  STRIDA_DEVICE Row row(int64_t number) const { return rows[first_row + number]; }
};

// The source of the radix selection. A tile is one row, and has one target.
template <class RawBits>
struct RadixRows : RowsInFlight {
  using Raw = RawBits;
  struct Work {
    int64_t slot;
    bool leads;
    Part part;
    RowMasks masks;
  };

  Ranking rank_of = rows.rank_of;

  STRIDA_DEVICE bool find(int64_t place, bool /*is_split*/, Work& work) const {
    const Part part = parts.find(rows, first_row, place);
    work = {part.row, part.number == 0, part, rows.masks.at(first_row + part.row, part.first)};
    return true;
  }

  template <class Visit>
  STRIDA_DEVICE void for_each(const Work& work, int /*column*/, Visit visit) const {
    const Reader<Raw> reader(rows, work.part.start, work.part.length);
    if (reader.is_dense() && !rows.masks.any) {
      return radix::for_each_dense<Raw>(work.part.start, work.part.length, visit);
    }
    using Source = Elements<Raw, true>;
    for_each_share(Source(rows, reader, work.masks), [&](const auto& share) {
      STRIDA_UNROLL
      for (int i = 0; i < Source::kSize; ++i) {
        if ((share.present >> i & 1) != 0) visit(share.items[i]);
      }
    });
  }

  STRIDA_DEVICE int64_t rank(const Work&, int, int, const radix::Census& census) const {
    return smaller(rows.k, census.count) - 1;
  }

  STRIDA_DEVICE void finish(const Work& work, int column, int, const radix::Census& census,
                            radix::Step, const radix::Target& target) const {
    if (column != 0) return;
    kths[work.slot] = {target.prefix, smaller(rows.k, census.count), target.rank + 1};
  }
};

// What the next two kernels share. They have the selection's parts, and its blocks.
template <class Raw>
struct PartKernel {
  static constexpr int kThreads = tuning::kRadixThreads;
  static constexpr int kBlocksPerSm = tuning::kRadixBlocksPerSm / (sizeof(Raw) == 8 ? 2 : 1);
  struct Shared {
    CutState<Rank<Raw>> cut;  // first, where `keep` finds it
    BlockSums<uint64_t> sums[2];
    typename RadixRows<Raw>::Work work;
    RadixScratch::Kth kth;
  };

  RadixRows<Raw> batch;

  int threads() const { return radix::Plan::threads(); }

  STRIDA_DEVICE Shared& begin(int64_t place) const {
    Shared& s = *shared_memory<Shared>();
    sync_block();
    if (thread_id() == 0 && batch.find(place, true, s.work)) s.kth = batch.kths[s.work.slot];
    sync_block();
    return s;
  }

  STRIDA_DEVICE static PartCounts total(PartCounts own) {
    BlockSums<uint64_t>* sums = shared_memory<Shared>()->sums;
    return {sums[0].of(own.better).all, sums[1].of(own.tied).all};
  }
};

template <class Raw>
struct CountWinners : PartKernel<Raw> {
  using PartKernel<Raw>::batch;

  STRIDA_DEVICE void operator()() const {
    for (int64_t place = block_id(); place < batch.part_count(); place += block_count()) {
      const auto& s = this->begin(place);
      const auto kth = static_cast<Rank<Raw>>(s.kth.rank);
      uint32_t better = 0;
      uint32_t tied = 0;
      batch.for_each(s.work, 0, [&](Raw raw) {
        if (batch.rank_of(raw) < kth) ++better;
        if (batch.rank_of(raw) == kth) ++tied;
      });
      const PartCounts all = this->total({better, tied});
      if (thread_id() == 0) batch.part_counts[place] = all;
    }
  }
};

template <class Raw>
struct GatherWinners : PartKernel<Raw> {
  using PartKernel<Raw>::batch;

  // Unfilled slots are given the positions that follow the row.
  STRIDA_DEVICE void put(const Part& part, const Row& row, int64_t slot, int64_t position) const {
    const Rows& rows = batch.rows;
    if (rows.selection != Selection::kSorted) {
      return batch.results.template write<Raw>(rows, row, slot, position);
    }
    Rank<Raw> rank = static_cast<Raw>(~Raw{0});
    if (position < row.length) rank = rows.rank_of(load_input<Raw>(rows.address(row, position)));
    batch.pairs.put(part.row * rows.k + slot, rank, position);
  }

  STRIDA_DEVICE void gather(int64_t place) const {
    const auto& s = this->begin(place);
    const Rows& rows = batch.rows;
    const Part& part = s.work.part;
    const Row row = batch.row(part.row);
    PartCounts before = {};
    for (int64_t other = place - part.number + thread_id(); other < place;
         other += thread_count()) {
      before.better += batch.part_counts[other].better;
      before.tied += batch.part_counts[other].tied;
    }
    before = this->total(before);
    const int64_t ties_before = smaller(static_cast<int64_t>(before.tied), s.kth.ties);
    const auto ties = static_cast<int>(smaller(s.kth.ties - ties_before, part.length + 1));
    const auto rank = static_cast<Rank<Raw>>(s.kth.rank);
    Cut<Rank<Raw>> cut = {0, rank, ties, 0, 0};
    int64_t first_slot = static_cast<int64_t>(before.better) + ties_before;
    int64_t slots = rows.k;
    if (rows.selection == Selection::kKthValue) {
      if (ties == 0 || (batch.parts.per_row() > 1 &&
                        static_cast<uint64_t>(ties) > batch.part_counts[place].tied)) {
        return;
      }
      cut = {rank, rank, ties, ties - 1, 0};
      first_slot = 0;
      slots = 1;
    }
    // The room matters only if x changes during the call.
    const auto room = static_cast<int>(smaller(slots - smaller(first_slot, slots), part.length));
    const Reader<Raw> reader(rows, part.start, part.length);
    keep(Sectors<Raw>{rows, reader, s.work.masks}, cut, room,
         [&](int slot, int at) { put(part, row, first_slot + slot, part.first + at); });

    const int64_t filled = s.kth.winners;
    STRIDA_NO_UNROLL
    for (int64_t slot = filled + part.number * thread_count() + thread_id(); slot < slots;
         slot += batch.parts.per_row() * thread_count()) {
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
  static constexpr int kThreads = tuning::kSelectShortThreads;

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
void select_batch(const Queue& queue, const RadixRows<Raw>& batch) {
  const bool is_split = batch.parts.per_row() > 1;
  radix::select(queue, batch.plan, batch, batch.part_count(), is_split);
  if (is_split) launch(queue, CountWinners<Raw>{{batch}}, batch.part_count());
  launch(queue, GatherWinners<Raw>{{batch}}, batch.part_count());
  if (batch.rows.selection != Selection::kSorted) return;
  const WriteSorted<Raw> write = {batch, batch.pairs.sorted(queue, batch.row_count),
                                  Divisor<uint64_t>(batch.rows.k)};
  launch(queue, write, ceil_div(write.slots(), write.kThreads));
}

int64_t most_rows(const SelectProblem& problem, const Limits& limits) {
  return smaller(problem.rows.count(),
                 int64_t{limits.sm_count} * capacity(tuning::kSelectRadixRowsPerSm, 2));
}

Parts cut_rows(const SelectProblem& problem, const radix::Plan& plan, const Limits& limits) {
  const int64_t length = problem.length;
  return {length, ceil_div(length, plan.part_length(problem.rows.count(), length, limits))};
}

}  // namespace

RadixScratch slice_for_radix(Arena& arena, const SelectProblem& problem, const Limits& limits) {
  const int64_t rows = most_rows(problem, limits);
  RadixScratch scratch = {};
  scratch.plan = {0, 1, 8 * static_cast<int>(size_of(problem.result.dtype)), 0};
  scratch.kths = arena.take<RadixScratch::Kth>(rows);
  if (const int64_t parts = cut_rows(problem, scratch.plan, limits).per_row(); parts > 1) {
    scratch.plan.take_slots(arena, rows);
    scratch.part_counts = arena.take<PartCounts>(rows, parts);
  }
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
  RowsInFlight batch = {scratch,
                        Rows(problem),
                        WriteWinners(problem),
                        cut_rows(problem, scratch.plan, queue.limits),
                        0,
                        0};
  for (; batch.first_row < batch.rows.count; batch.first_row += rows) {
    batch.row_count = std::min(rows, batch.rows.count - batch.first_row);
    with_bits(problem.result.dtype, [&]<class Raw>(Raw) { select_batch<Raw>(queue, {batch}); });
  }
}

}  // namespace strida::cuda::selecting
