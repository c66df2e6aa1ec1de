// A block takes a row. The last of its slots is the bar, and one pass over x finds the few elements
// that beat it. They are merged into the slots when their list is full, which raises the bar, and
// at the end.
//
// A few long rows are split. Each part then yields its own k best that beat the slots' bar, and a
// second launch merges those as it would a tile with ids.
#include "cuda/topk/update.cuh"

#include "cuda/runtime/fault.cuh"
#include "cuda/runtime/launch.cuh"
#include "cuda/runtime/numbers.cuh"
#include "cuda/topk/parts.cuh"
#include "cuda/topk/row_filter.cuh"

namespace strida::cuda {
namespace {

using namespace selecting;

// Where ids come from. They are no mask: only an element that passes the bar has its id read.
class Ids {
 public:
  Ids(const Filters& filters, int64_t first_id)
      : all_{filters.ids, filters.stride[Filters::kIds], first_id, filters.ids_dtype},
        indexer_(rows_of<1>(filters, {Filters::kIds})) {}

  STRIDA_DEVICE RowIds at(int64_t row, int64_t position) const {
    RowIds ids = all_;
    ids.first += position;
    if (ids.start != nullptr) ids.start += indexer_(row)[0] + position * ids.stride;
    return ids;
  }

 private:
  RowIds all_;
  Indexer<1> indexer_;
};

Rows rows_without_ids(SelectProblem problem) {
  problem.filters.has_ids = false;
  return Rows(problem);
}

// For offers. It holds all the slots, so that they enter in one step.
int room_for(int64_t k) {
  return static_cast<int>(std::clamp<int64_t>(k, capacity(tuning::kUpdateLeastRoom, 8),
                                              capacity(tuning::kUpdateMostRoom, 1000)));
}

// Many rows get small blocks, so that some read while others merge.
int threads_for(int64_t blocks, int64_t bytes, int64_t k, const Limits& limits) {
  constexpr int kLeast = tuning::kSelectLeastThreads;
  constexpr int kMost = tuning::kUpdateMostThreads;
  const int64_t to_fill_device =
      std::max<int64_t>(int64_t{kMost} * limits.sm_count / blocks, tuning::kUpdateManyRowsThreads);
  const int64_t wanted = std::max(std::min(bytes / tuning::kUpdateBytesPerThread, to_fill_device),
                                  k / tuning::kSelectWinnersPerThread);
  return 1 << ceil_log2(std::clamp<int64_t>(wanted, kLeast, capacity(kMost, kLeast)));
}

template <class Raw>
struct UpdateBest {
  static constexpr int kThreads = tuning::kUpdateMostThreads;
  using Best = RunningBest<Rank<Raw>>;
  using Entry = typename Best::Entry;
  // What would otherwise take registers from the pass over x. The lists follow it.
  struct alignas(kPackBytes) Shared {
    RowMasks masks;
    RowIds ids;
    uint32_t offered;
  };

  UpdateBest(const SelectProblem& problem, int64_t first_id, int64_t parts_of_row,
             const Candidates& of_parts, std::byte* global_lists, const Limits& limits)
      : rows(rows_without_ids(problem)),
        ids(problem.filters, first_id),
        stride(problem.stride),
        values(problem.values),
        indices(problem.indices),
        worst(static_cast<Raw>(worst_bits(rows.type, rows.largest))),
        parts(parts_of_row),
        part_length(round_up(ceil_div(problem.length, parts_of_row), kPackBytes)),
        stretch(capacity(kLongestPart, 40'000)),
        room(room_for(problem.k)),
        block_size(threads_for(places(), part_length * int{sizeof(Raw)}, problem.k, limits)),
        candidates(of_parts),
        lists(reinterpret_cast<Entry*>(global_lists)) {}

  Rows rows;
  Ids ids;
  Offsets<3> stride;
  std::byte* values;
  std::byte* indices;
  Raw worst;
  Divisor<uint64_t> parts;
  int64_t part_length;
  int stretch;  // positions within one fit an int
  int room;
  int block_size;
  Candidates candidates;
  Entry* lists;  // 3k for each block, or null if they are in shared memory

  STRIDA_HD bool is_split() const { return parts.value() > 1; }
  STRIDA_HD int64_t places() const { return rows.count * static_cast<int64_t>(parts.value()); }
  int threads() const { return block_size; }

  STRIDA_DEVICE int64_t offset(const Row& row, int tensor, int64_t slot) const {
    return row.offsets[tensor] + slot * stride[tensor];
  }

  STRIDA_DEVICE void read_slots(const Row& row, Best& best) const {
    best.start([&](int64_t slot) {
      const auto id = load<int64_t>(indices + offset(row, SelectProblem::kIndices, slot));
      const Raw raw = load<Raw>(values + offset(row, SelectProblem::kValues, slot));
      return id < 0 ? Entry::none(worst) : Entry{static_cast<uint64_t>(id), rows.rank_of(raw), raw};
    });
  }

  STRIDA_DEVICE void write_slots(const Row& row, int64_t place, const Best& best) const {
    STRIDA_NO_UNROLL
    for (int64_t slot = thread_id(); slot < rows.k; slot += thread_count()) {
      const Entry entry = slot < best.count() ? best[slot] : Entry::none(worst);
      void* value = values + offset(row, SelectProblem::kValues, slot);
      void* id = indices + offset(row, SelectProblem::kIndices, slot);
      if (is_split()) {
        value = reinterpret_cast<Raw*>(candidates.values) + (place * rows.k + slot);
        id = candidates.origins + (place * rows.k + slot);
      }
      store(value, static_cast<Raw>(entry.bits));
      store(id, entry.id);
    }
  }

  STRIDA_DEVICE void read_stretch(int64_t number, int64_t first, int length, Best& best,
                                  Entry& bar) const {
    Shared& shared = *shared_memory<Shared>();
    if (thread_id() == 0) {
      shared.masks = rows.masks.at(number, first);
      shared.ids = ids.at(number, first);
    }
    sync_block();
    const Reader<Raw> reader(rows, rows.address(rows[number], first), length);
    RowFilter<Raw> filter(rows, reader, shared.masks, shared.ids);
    STRIDA_NO_UNROLL
    for (bool has_more = true; has_more;) {
      has_more = sync_block_count(filter.offer_to(best, bar)) != 0;
      best.take_offers();
      if (best.count() == rows.k) bar = best[rows.k - 1];
    }
  }

  STRIDA_DEVICE void operator()() const {
    Entry* own_lists =
        lists != nullptr ? lists + block_id() * 3 * rows.k : shared_memory<Entry>(sizeof(Shared));
    for (int64_t place = block_id(); place < places(); place += block_count()) {
      const auto number = static_cast<int64_t>(parts.quotient(place));
      int64_t first = (place - number * static_cast<int64_t>(parts.value())) * part_length;
      const int64_t end = smaller(first + part_length, rows.length);
      Best best(own_lists, rows.k, room, &shared_memory<Shared>()->offered);
      read_slots(rows[number], best);
      Entry bar = best[rows.k - 1];
      if (is_split()) best.forget();
      STRIDA_NO_UNROLL
      for (; first < end; first += stretch) {
        read_stretch(number, first, static_cast<int>(smaller(end - first, stretch)), best, bar);
      }
      write_slots(rows[number], place, best);
    }
  }
};

// Each of them has its lists in the workspace.
int64_t blocks_with_long_lists(int64_t places, const Limits& limits) {
  return std::min<int64_t>(places, limits.sm_count);
}

template <class Raw>
void launch_update(const Queue& queue, const UpdateBest<Raw>& kernel) {
  if (kernel.lists != nullptr) {
    return launch(queue, kernel, blocks_with_long_lists(kernel.places(), queue.limits));
  }
  launch(queue, kernel, kernel.places(), (2 * kernel.rows.k + kernel.room) * sizeof(*kernel.lists));
}

// Finds an id that would be taken for padding, because an int64 cannot hold it.
struct CheckElementIds {
  static constexpr int kThreads = tuning::kSelectShortThreads;

  const std::byte* ids;
  const std::byte* where;
  Indexer<2> walk;
  int64_t count;
  FaultRecord* record;

  STRIDA_DEVICE void operator()() const {
    for (int64_t place = block_id() * kThreads + thread_id(); place < count;
         place += block_count() * kThreads) {
      const Offsets<2> at = walk(place);
      const auto id = load_input<int64_t>(ids + at[0]);
      if (id >= 0 || (where != nullptr && load_input<uint8_t>(where + at[1]) == 0)) continue;
      return record_fault(record, bad_element_id(id));
    }
  }
};

}  // namespace

void check_ids(const Queue& queue, const TopkUpdateProblem& problem, FaultRecord* record) {
  const Axes<2> axes = problem.ids_to_check(true);
  const CheckElementIds check = {problem.filters.ids, problem.filters.where, Indexer<2>(axes),
                                 axes.count(), record};
  launch(queue, check, ceil_div(check.count, check.kThreads));
}

Updater::Updater(Arena& arena, const TopkUpdateProblem& problem, const Limits& limits)
    : parts_(parts_to_fill_device(problem, problem.length, limits)) {
  if (parts_ > 1) candidates_ = {arena, problem, parts_, true};
  with_bits(problem.result.dtype, [&]<class Raw>(Raw) {
    using Entry = Contender<Rank<Raw>>;
    if (problem.k <= capacity<int64_t>(tuning::kUpdateListBytes / sizeof(Entry), 100)) return;
    const int64_t blocks = blocks_with_long_lists(problem.rows.count() * parts_, limits);
    lists_ = reinterpret_cast<std::byte*>(arena.take<Entry>(3 * blocks, problem.k));
  });
}

void Updater::run(const Queue& queue, const TopkUpdateProblem& given) const {
  const SelectProblem problem = in_order_of_filters(given);
  with_bits(problem.result.dtype, [&]<class Raw>(Raw) {
    launch_update<Raw>(queue, {problem, given.first_id, parts_, candidates_, lists_, queue.limits});
    if (parts_ == 1) return;
    const SelectProblem rest = candidates_.as_input_of(problem, parts_, parts_ * problem.k);
    launch_update<Raw>(queue, {rest, 0, 1, {}, lists_, queue.limits});
  });
}

}  // namespace strida::cuda
