// Medium and long rows: a block for each row or part.
//
// The k best elements lie in the k best groups of neighbours, if ties go to the lower position in
// both. So a row is read once for its groups' bests, and only about k groups are read again. Their
// elements that reach the groups' cut are the candidates. If there is no room for them all, as in a
// sorted row, the cut is found again among those elements. If k is a large share of the row, it is
// found among all of them.
#include <utility>

#include "cuda/runtime/launch.cuh"
#include "cuda/runtime/numbers.cuh"
#include "cuda/topk/bests.cuh"
#include "cuda/topk/order.cuh"
#include "cuda/topk/paths.cuh"

namespace strida::cuda::selecting {
namespace {

// What a block keeps in shared memory about a filtered part, to spare registers.
struct Current {
  RowMasks masks;
  int64_t place;
  Part part;
};

// Filtered ranks of 64 bits need more registers than a larger block has.
constexpr int most_threads(size_t element_bytes, bool is_filtered) {
  return element_bytes == 8 && is_filtered ? tuning::kSelectManyRowsThreads
                                           : tuning::kSelectFewRowsThreads;
}

// The sizes that a launch works with, and where its arrays lie in shared memory.
struct BlockPlan {
  BlockPlan(const Rows& rows, const Parts& parts, const Limits& limits);

  int threads;
  int log_packs;     // of a group
  int least_groups;  // a part that has fewer does without them
  int enough;        // what a cut may keep
  int room;          // for candidates
  int most_comparisons;

  // Offsets in bytes. The groups' bests lie at `ranks` and beyond, until the groups are chosen.
  int current;
  int chosen;
  int ranks;
  int positions;
  int spare;
  int winners;
  int end;

 private:
  int choose_groups(const Rows& rows, int64_t part_bytes, int rank_bytes);
  void lay_out(const Rows& rows, int groups, int rank_bytes);
};

// Returns the most groups that a part has, or 0 if none uses them.
int BlockPlan::choose_groups(const Rows& rows, int64_t part_bytes, int rank_bytes) {
  const auto groups = [&] {
    return ceil_div(part_bytes + kPackBytes, int64_t{kPackBytes} << log_packs);
  };
  log_packs = ceil_log2(tuning::kSelectGroupBytes / kPackBytes);
  while (kPackBytes << log_packs > kShareBytes &&
         groups() < tuning::kSelectGroupsPerWinner * rows.k) {
    --log_packs;
  }
  while (groups() > capacity(tuning::kSelectBestsBytes / rank_bytes, 120)) ++log_packs;
  least_groups = static_cast<int>(tuning::kSelectLeastGroupsPerWinner * rows.k);
  if (groups() >= least_groups && rows.k <= tuning::kSelectBlockMostK) {
    return static_cast<int>(groups());
  }
  least_groups = INT32_MAX;
  return 0;
}

void BlockPlan::lay_out(const Rows& rows, int groups, int rank_bytes) {
  end = static_cast<int>(rank_bytes == 8 ? sizeof(CutState<uint64_t>) : sizeof(CutState<uint32_t>));
  const auto take = [&](int64_t count, int64_t item_bytes) {
    return std::exchange(end, end + static_cast<int>(round_up(count * item_bytes, kShareBytes)));
  };
  take(int64_t{threads} * kBinsPerThread, sizeof(uint32_t));
  current = take(1, sizeof(Current));
  chosen = take(groups > 0 ? enough : 0, sizeof(uint16_t));
  ranks = take(room, rank_bytes);
  positions = take(room, sizeof(uint32_t));
  spare = take(rows.selection == Selection::kSorted ? room : 0, sizeof(uint16_t));
  winners = take(rows.selection == Selection::kKthValue ? 1 : rows.k, sizeof(uint32_t));
  end =
      std::max(end, ranks + static_cast<int>(round_up(int64_t{groups} * rank_bytes, kShareBytes)));
}

BlockPlan::BlockPlan(const Rows& rows, const Parts& parts, const Limits& limits)
    : most_comparisons(capacity(tuning::kSelectMostComparisons, 12)) {
  const auto k = static_cast<int>(rows.k);
  const int64_t bytes = parts.length * size_of(rows.type);
  const int rank_bytes = size_of(rows.type) == 8 ? 8 : 4;
  const int groups = choose_groups(rows, bytes, rank_bytes);
  const bool keeps_k = groups > 0 || rows.selection != Selection::kKthValue;
  if (keeps_k) {
    enough = k + k / tuning::kSelectCutSlackShare + capacity(tuning::kSelectCutSlack, 1);
    room = k + k / tuning::kSelectRoomShare + capacity(tuning::kSelectRoomSlack, 2);
  } else {
    enough = room = capacity(tuning::kSelectKthCandidates, 6);
  }

  const bool are_few = rows.count * parts.per_row() <= limits.sm_count;
  const int64_t for_bytes = bytes / (groups > 0 && !are_few ? tuning::kSelectStreamedBytesPerThread
                                                            : tuning::kSelectCachedBytesPerThread);
  const int64_t for_winners = keeps_k ? k / tuning::kSelectWinnersPerThread : 0;
  const int most =
      are_few ? most_threads(size_of(rows.type), rows.masks.any) : tuning::kSelectManyRowsThreads;
  threads = 1 << ceil_log2(std::clamp<int64_t>(std::max(for_bytes, for_winners),
                                               tuning::kSelectLeastThreads,
                                               capacity(most, tuning::kSelectLeastThreads)));
  lay_out(rows, groups, rank_bytes);
}

// One kernel with the loops for both plain and filtered rows would spill registers.
template <class Raw, bool kIsFiltered>
struct SelectInBlocks {
  static constexpr int kThreads = most_threads(sizeof(Raw), kIsFiltered);
  using Rank = cuda::Rank<Raw>;

  Rows rows;
  WriteWinners writer;
  Parts parts;
  BlockPlan plan;
  int64_t* filled;

  int threads() const { return plan.threads; }
  STRIDA_DEVICE bool wants_kth() const { return rows.selection == Selection::kKthValue; }
  STRIDA_DEVICE Current& current() const { return *shared_memory<Current>(plan.current); }
  STRIDA_DEVICE RowMasks& masks() const { return current().masks; }
  STRIDA_DEVICE Rank* ranks() const { return shared_memory<Rank>(plan.ranks); }
  STRIDA_DEVICE uint32_t* positions() const { return shared_memory<uint32_t>(plan.positions); }
  STRIDA_DEVICE uint32_t* winners() const { return shared_memory<uint32_t>(plan.winners); }

  // Narrows the elements to the best groups, and returns the cut that those reach.
  STRIDA_DEVICE Cut<Rank> choose_groups(const GroupBests<Raw>& groups, int k,
                                        Elements<Raw, kIsFiltered>& elements) const {
    const RankList<Rank> bests(ranks(), groups.count());
    const Cut<Rank> cut = find_cut(bests, k, plan.enough, false);
    // At such a cut, a group with nothing present could take the place of one with a winner.
    if (kIsFiltered && rows.absent_can_tie && cut.high == kAbsent<Rank>) return cut;
    uint16_t* chosen = shared_memory<uint16_t>(plan.chosen);
    const int count =
        keep(bests, cut, plan.enough, [&](int slot, int group) { chosen[slot] = group; });
    elements.narrow_to(chosen, count, plan.log_packs);
    return cut;
  }

  // Lists the candidates' positions and ranks in order, and returns their number. For a k-th value
  // it may leave out the best, and then lowers k by as many. Ends with a barrier.
  STRIDA_DEVICE int list_candidates(const Reader<Raw>& reader, int& k) const {
    Elements<Raw, kIsFiltered> elements(rows, reader, masks());
    Cut<Rank> cut = Cut<Rank>::passing_all(k);
    bool needs_cut = reader.length() > plan.room;
    if (const GroupBests<Raw> groups(rows, reader, masks(), plan.log_packs);
        groups.count() >= plan.least_groups) {
      cut = choose_groups(groups, k, elements);
      needs_cut = false;
    }
    int count = 0;
    STRIDA_NO_UNROLL
    for (;; needs_cut = true) {
      if (needs_cut) cut = find_cut(elements, k, plan.enough, wants_kth());
      count = keep(elements, cut, plan.room, [&](int slot, int at) { positions()[slot] = at; });
      if (count <= plan.room || needs_cut) break;
    }
    count = std::min(count, plan.room);  // it is more only if x changes during the call
    k = std::min(cut.k, count);
    for (int slot = thread_id(); slot < count; slot += thread_count()) {
      ranks()[slot] = rows.rank_of(reader.element(static_cast<int>(positions()[slot])));
    }
    sync_block();
    return count;
  }

  STRIDA_DEVICE void find_bests(const Part& part) const {
    const Reader<Raw> reader(rows, part.start, part.length);
    const GroupBests<Raw> groups(rows, reader, masks(), plan.log_packs);
    if (groups.count() >= plan.least_groups) groups.template find<kIsFiltered>(ranks());
  }

  // Lists the winners' positions, and returns their number. Ends with a barrier.
  STRIDA_DEVICE int list_winners(const Part& part) const {
    auto k = static_cast<int>(smaller(rows.k, part.length));
    if (k == 0) return 0;
    const int count = list_candidates(Reader<Raw>(rows, part.start, part.length), k);
    if (k == 0) return 0;
    const auto put = [&](int slot, int place) { winners()[slot] = positions()[place]; };
    if (rows.selection == Selection::kSorted) {
      Ordering<Rank>(ranks(), count, shared_memory<uint16_t>(plan.spare))
          .put_best(k, plan.most_comparisons, put);
      sync_block();
      return k;
    }
    const RankList<Rank> candidates(ranks(), count);
    const int wanted = wants_kth() ? 1 : k;
    return keep(candidates, find_cut(candidates, k, wanted, wants_kth()), wanted, put);
  }

  STRIDA_DEVICE void operator()() const {
    CutState<Rank>::clear_bins();
    for (int64_t place = block_id(); place < rows.count * parts.per_row(); place += block_count()) {
      const Part given = parts.find(rows, 0, place);
      if constexpr (kIsFiltered) {
        if (thread_id() == 0) current() = {rows.masks.at(given.row, given.first), place, given};
        sync_block();
      }
      find_bests(given);
      const int count = list_winners(kIsFiltered ? Part(current().part) : Part(given));
      // The part is found again, since the selection needs every register.
      if constexpr (kIsFiltered) place = current().place;
      const Part part = parts.find(rows, 0, place);
      const Row row = rows[part.row];
      writer.take<Raw>(rows, row,
                       {winners(), count, thread_id(), thread_count(), part.number, part.first});
      // The part in which the competing prefix ends knows the row's total.
      const bool is_last =
          part.first + part.length == row.length && (count > 0 || part.number == 0);
      if (filled != nullptr && is_last && thread_id() == 0) {
        filled[part.row] = part.number * rows.k + count;
      }
      sync_block();
    }
  }
};

}  // namespace

// A k-th value keeps only the candidates around it, so any k will do.
bool fits_blocks(const SelectProblem& problem) {
  return problem.k <= capacity(tuning::kSelectBlockMostK, 100) ||
         (problem.selection == Selection::kKthValue &&
          problem.length <= capacity(tuning::kSelectBlockKthLength, 380));
}

void select_in_blocks(const Queue& queue, const SelectProblem& problem, const Parts& parts,
                      const WriteWinners& writer, int64_t* filled) {
  const Rows rows(problem);
  const BlockPlan plan(rows, parts, queue.limits);
  with_bits(rows.type, [&]<class Raw>(Raw) {
    const auto run = [&](const auto& kernel) {
      launch(queue, kernel, rows.count * parts.per_row(), plan.end);
    };
    if (rows.masks.any) return run(SelectInBlocks<Raw, true>{rows, writer, parts, plan, filled});
    run(SelectInBlocks<Raw, false>{rows, writer, parts, plan, filled});
  });
}

}  // namespace strida::cuda::selecting
