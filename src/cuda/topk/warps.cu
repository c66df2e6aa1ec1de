// Short rows, and rows that lie side by side. Their ranks go to shared memory, where a warp selects
// from each.
#include "cuda/runtime/launch.cuh"
#include "cuda/runtime/numbers.cuh"
#include "cuda/topk/paths.cuh"
#include "cuda/topk/warp_row.cuh"

namespace strida::cuda::selecting {
namespace {

constexpr int kWarps = tuning::kSelectShortThreads / kWarpSize;

// Unlike warp_id(), the compiler knows that this is the same in all lanes. It then needs no check
// that they are together before each warp operation.
STRIDA_DEVICE int uniform_warp_id() { return static_cast<int>(warp_min(warp_id())); }

// The room for one row in shared memory.
struct Shelf {
  // With a multiple of four quads each, many lanes would read the same banks.
  explicit Shelf(int64_t length)
      : quads_per_lane(static_cast<int>(ceil_div(length, kQuad * kWarpSize))) {
    if (quads_per_lane % 4 == 0) ++quads_per_lane;
  }

  STRIDA_HD int size() const { return quads_per_lane * kQuad * kWarpSize; }
  // The extra quad puts neighbouring shelves in different banks.
  STRIDA_HD int pitch() const { return size() + kQuad; }

  int quads_per_lane;
};

// The shelves follow this in shared memory.
template <class Raw>
struct ListsOfWarps {
  STRIDA_DEVICE static ListsOfWarps& get() { return *shared_memory<ListsOfWarps>(); }
  STRIDA_DEVICE static Rank<Raw>* shelves() {
    return shared_memory<Rank<Raw>>(sizeof(ListsOfWarps));
  }

  WarpCandidates<Rank<Raw>> candidates[kWarps];
  uint32_t winners[kWarps][tuning::kSelectWarpCandidates];  // only for columns
};

// Gives kAbsent to what the filters leave out, in quads that this thread has shelved.
template <class Raw>
STRIDA_DEVICE void strike_absent(const Rows& rows, const RowMasks& masks, int length,
                                 Rank<Raw>* shelf, int first, int step, int end) {
  STRIDA_NO_UNROLL
  for (; first < end; first += step) {
    const auto ranks = read_packs<Pack<Rank<Raw>, kQuad>>(shelf + first);
    const uint32_t inside = those_before(length, first, kQuad);
    write_packs(shelf + first, only(rows.kept<Raw>(masks, first, ranks, inside), ranks));
  }
}

// Fills the quads of a shelf at `first`, `first + step` and so on, up to `end`. The shelf's first
// rank is that of the row's element `start`.
template <class Raw>
STRIDA_DEVICE void shelve(const Rows& rows, int64_t number, const Row& row, int start,
                          Rank<Raw>* shelf, const int begin, int step, int end) {
  constexpr int kAtOnce = tuning::kSelectQuadsInFlight / (sizeof(Raw) == 8 ? 2 : 1);
  const Reader<Raw> reader(rows, rows.address(row, start),
                           static_cast<int>(smaller(row.length - start, end)));
  int first = begin;
  const auto at = [&](int i) { return first + i * step; };
  const auto shelve_inside = [&](auto piece_at) {
    STRIDA_NO_UNROLL
    for (; at(kAtOnce - 1) + kQuad <= reader.length(); first = at(kAtOnce)) {
      const auto quads = make_pack<kAtOnce>([&](int i) { return piece_at(at(i)).raws; });
      STRIDA_UNROLL
      for (int i = 0; i < kAtOnce; ++i) write_packs(shelf + at(i), rows.rank_of(quads[i]));
    }
  };
  if (reader.is_dense() && reader.lead() % kQuad == 0) {
    shelve_inside([&](int position) { return reader.template interior<kQuad>(position); });
  } else {
    shelve_inside([&](int position) { return reader.template inside<kQuad>(position); });
  }
  STRIDA_NO_UNROLL
  for (; first < end; first = at(kAtOnce)) {
    Packed<Raw, kQuad> quads[kAtOnce];
    STRIDA_UNROLL
    for (int i = 0; i < kAtOnce; ++i) {
      if (at(i) < end) quads[i] = reader.template piece<kQuad>(at(i)).raws;
    }
    STRIDA_UNROLL
    for (int i = 0; i < kAtOnce; ++i) {
      if (at(i) < end) write_packs(shelf + at(i), rows.rank_of(quads[i]));
    }
  }
  if (!rows.masks.any) return;
  strike_absent<Raw>(rows, rows.masks.at(number, start), reader.length(), shelf, begin, step, end);
}

// Each warp has its own rows. It splits into a team for each to load them and to hand on their
// winners, so that short rows share the cost of those steps.
template <class Raw>
struct SelectInWarps {
  static constexpr int kThreads = tuning::kSelectShortThreads;
  static constexpr int kBlocksPerSm = tuning::kSelectWarpBlocksPerSm / (sizeof(Raw) == 8 ? 2 : 1);
  using Shared = ListsOfWarps<Raw>;

  Rows rows;
  WriteWinners writer;
  Shelf shelf;
  int log_lanes;  // of a team

  STRIDA_HD int rows_of_warp() const { return kWarpSize >> log_lanes; }
  int64_t blocks() const { return ceil_div(rows.count, kWarps * rows_of_warp()); }
  size_t extra_shared_bytes() const {
    return sizeof(Rank<Raw>) * kWarps * rows_of_warp() * shelf.pitch();
  }

  STRIDA_DEVICE void operator()() const {
    const int warp = uniform_warp_id();
    const int lanes = 1 << log_lanes;
    const int team = lane_id() >> log_lanes;
    const int member = lane_id() & (lanes - 1);
    const auto ranks = [&](int of_team) {
      return Shared::shelves() + (warp * rows_of_warp() + of_team) * shelf.pitch();
    };
    // A row's winners take the place of its ranks.
    const auto winners = [&](int of_team) { return reinterpret_cast<uint32_t*>(ranks(of_team)); };
    for (int64_t first = (block_id() * kWarps + warp) * rows_of_warp(); first < rows.count;
         first += block_count() * kWarps * rows_of_warp()) {
      const auto count = static_cast<int>(smaller(rows.count - first, rows_of_warp()));
      const Row row = team < count ? rows[first + team] : Row{};
      shelve<Raw>(rows, first + team, row, 0, ranks(team), member * kQuad, lanes * kQuad,
                  shelf.size());
      STRIDA_NO_UNROLL
      for (int own = 0; own < count; ++own) {
        WarpRow<Rank<Raw>>(ranks(own), shelf.quads_per_lane, static_cast<int>(rows.length),
                           Shared::get().candidates[warp])
            .select(rows, static_cast<int>(rows.k), rows.selection, winners(own),
                    [&](int at) { return rows.allows(first + own, at); });
      }
      if (team < count) {
        writer.take<Raw>(rows, row, {winners(team), rows.results(), member, lanes});
      }
      sync_warp();
    }
  }
};

// A block turns a tile of columns: neighbouring threads load neighbouring columns. A column that is
// longer than its shelf goes through in stretches. The best so far stay at the front of the shelf,
// in order, and compete with the next stretch.
template <class Raw>
struct SelectInColumns {
  static constexpr int kThreads = tuning::kSelectShortThreads;
  static constexpr int kBlocksPerSm = SelectInWarps<Raw>::kBlocksPerSm;
  using Shared = ListsOfWarps<Raw>;

  Rows rows;
  WriteWinners writer;
  Shelf shelf;
  int log_columns;
  int carried;  // from one stretch to the next: k, rounded up to whole quads; 0 with one stretch

  STRIDA_HD int columns() const { return 1 << log_columns; }
  int64_t blocks() const { return ceil_div(rows.count, columns()); }
  size_t extra_shared_bytes() const {
    return columns() * (shelf.pitch() * sizeof(Rank<Raw>) + carried * sizeof(uint32_t));
  }
  STRIDA_DEVICE Rank<Raw>* ranks(int column) const {
    return Shared::shelves() + column * shelf.pitch();
  }
  // The positions in the column of what is carried.
  STRIDA_DEVICE uint32_t* origins(int column) const {
    return reinterpret_cast<uint32_t*>(ranks(columns())) + column * carried;
  }

  STRIDA_DEVICE void select(int64_t number, int column, int start, bool is_last) const {
    const int count = static_cast<int>(smaller(rows.length - start, shelf.size()));
    uint32_t* positions = Shared::get().winners[column % kWarps];
    const auto origin = [&](uint32_t at) -> uint32_t {
      if (at == kNoWinner) return at;
      return start > 0 && static_cast<int>(at) < carried ? origins(column)[at] : start + at;
    };
    WarpRow<Rank<Raw>>(ranks(column), shelf.quads_per_lane, count,
                       Shared::get().candidates[column % kWarps])
        .select(rows, is_last ? static_cast<int>(rows.k) : carried,
                is_last ? rows.selection : Selection::kUnsorted, positions,
                [&](int at) { return rows.allows(number, origin(at)); });
    if (is_last) {
      const Winners winners = {positions, rows.results(), lane_id(), kWarpSize};
      STRIDA_NO_UNROLL
      for (int slot = lane_id(); slot < winners.count; slot += kWarpSize) {
        positions[slot] = origin(positions[slot]);
      }
      sync_warp();
      return writer.take<Raw>(rows, rows[number], winners);
    }
    // No winner moves backwards, so none is overwritten before it is read.
    STRIDA_NO_UNROLL
    for (int first = 0; first < carried; first += kWarpSize) {
      const int slot = first + lane_id();
      const uint32_t at = positions[slot < carried ? slot : carried - 1];
      const Rank<Raw> rank = at == kNoWinner ? kAbsent<Rank<Raw>> : ranks(column)[at];
      const uint32_t position = origin(at);
      sync_warp();
      if (slot >= carried) continue;
      ranks(column)[slot] = rank;
      origins(column)[slot] = position;
    }
  }

  STRIDA_DEVICE void operator()() const {
    for (int64_t first = block_id() * columns(); first < rows.count;
         first += block_count() * columns()) {
      const auto count = static_cast<int>(smaller(rows.count - first, columns()));
      bool is_last = false;
      STRIDA_NO_UNROLL
      for (int start = 0; !is_last; start += shelf.size() - carried) {
        is_last = start + shelf.size() >= rows.length;
        if (const int column = thread_id() & (columns() - 1); column < count) {
          shelve<Raw>(rows, first + column, rows[first + column], start, ranks(column),
                      (start > 0 ? carried : 0) + (thread_id() >> log_columns) * kQuad,
                      (kThreads >> log_columns) * kQuad, shelf.size());
        }
        sync_block();
        STRIDA_NO_UNROLL
        for (int column = uniform_warp_id(); column < count; column += kWarps) {
          select(first + column, column, start, is_last);
        }
        sync_block();
      }
    }
  }
};

int64_t rank_bytes(const SelectProblem& problem) {
  return size_of(problem.result.dtype) == 8 ? 8 : 4;
}

bool fits_on_shelf(const SelectProblem& problem) {
  const int64_t longest = std::min<int64_t>(kMostQuadsPerLane * kQuad * kWarpSize,
                                            tuning::kSelectWarpRowBytes / rank_bytes(problem));
  return problem.length <= capacity<int64_t>(longest, 200);
}

bool lie_side_by_side(const SelectProblem& problem) {
  const Axis<4>& inner = problem.rows.inner();
  return inner.extent >= tuning::kSelectLeastNeighbours &&
         memory_rank(inner.stride[SelectProblem::kX]) <
             memory_rank(problem.stride[SelectProblem::kX]);
}

// Whether a block takes too many rows: they crowd an SM, or leave too few blocks for the device.
template <class Kernel>
bool takes_too_many(const Kernel& kernel, const Limits& limits) {
  return kernel.extra_shared_bytes() > tuning::kSelectTileBytes ||
         kernel.blocks() < capacity(limits.sm_count * Kernel::kBlocksPerSm, 1);
}

template <class Raw>
void select_in_rows(const Queue& queue, const SelectProblem& problem, const WriteWinners& writer) {
  SelectInWarps<Raw> kernel = {Rows(problem), writer, Shelf(problem.length),
                               ceil_log2(tuning::kSelectLeastLoadingLanes)};
  while (kernel.rows_of_warp() > 1 && takes_too_many(kernel, queue.limits)) ++kernel.log_lanes;
  launch(queue, kernel, kernel.blocks(), kernel.extra_shared_bytes());
}

template <class Raw>
void select_in_columns(const Queue& queue, const SelectProblem& problem,
                       const WriteWinners& writer) {
  const bool is_whole = fits_on_shelf(problem);
  const Shelf shelf(is_whole ? problem.length : capacity(tuning::kSelectColumnStretch, 128));
  const auto carried = static_cast<int>(is_whole ? 0 : round_up(problem.k, kQuad));
  SelectInColumns<Raw> kernel = {Rows(problem), writer, shelf,
                                 ceil_log2(tuning::kSelectMostColumns), carried};
  while (kernel.columns() > kWarps && takes_too_many(kernel, queue.limits)) --kernel.log_columns;
  launch(queue, kernel, kernel.blocks(), kernel.extra_shared_bytes());
}

}  // namespace

// A long column is not shared among blocks, so there must be enough of them to fill the device.
bool fits_warps(const SelectProblem& problem, const Limits& limits) {
  const bool fits_lists = problem.k <= tuning::kSelectWarpCandidates;
  if (fits_on_shelf(problem)) return fits_lists || problem.selection == Selection::kKthValue;
  return fits_lists && lie_side_by_side(problem) && problem.length <= kLongestPart &&
         problem.rows.count() >= int64_t{kWarps} * limits.sm_count;
}

void select_in_warps(const Queue& queue, const SelectProblem& problem, const WriteWinners& writer) {
  with_bits(problem.result.dtype, [&]<class Raw>(Raw) {
    if (lie_side_by_side(problem)) return select_in_columns<Raw>(queue, problem, writer);
    select_in_rows<Raw>(queue, problem, writer);
  });
}

}  // namespace strida::cuda::selecting
