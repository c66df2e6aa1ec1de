// Tiny rows, in registers. A team of 1 to 32 lanes takes a row, eight neighbours to a lane.
#include "cuda/runtime/collectives.cuh"
#include "cuda/runtime/launch.cuh"
#include "cuda/runtime/numbers.cuh"
#include "cuda/sort/block.cuh"
#include "cuda/topk/paths.cuh"

namespace strida::cuda::selecting {
namespace {

// How a team finds its k best.
enum class Method : uint8_t {
  kPick,  // each lane sorts its own entries, and k times the team takes the best of their heads
  kSort   // the team sorts the whole row
};

template <class Raw, Method kMethod>
struct SelectInTeams {
  static constexpr int kThreads = tuning::kSelectShortThreads;
  struct Shared {
    uint32_t positions[kThreads * kPerLane];
  };
  using Format = Entries<Raw, uint16_t>;
  using Entry = typename Format::Entry;

  Rows rows;
  WriteWinners writer;
  int log_lanes;

  // With these bits set, an entry comes after all that are present, and lies beyond the row.
  STRIDA_DEVICE static Entry left_out() { return ~Entry{0} << (Format::kPositionBits - 1); }

  STRIDA_DEVICE int k() const { return static_cast<int>(rows.k); }
  STRIDA_DEVICE int lanes() const { return 1 << log_lanes; }
  STRIDA_DEVICE int member() const { return lane_id() & (lanes() - 1); }
  STRIDA_DEVICE uint32_t* winners() const {
    return shared_memory<Shared>()->positions + (thread_id() - member()) * kPerLane;
  }

  // This and `sort` return the k-th entry. If `lists` is set, they list the k best, best first.
  STRIDA_DEVICE Entry pick(LaneEntries<Entry> own, bool lists) const {
    sort_in_lane(own);
    Entry best = 0;
    STRIDA_NO_UNROLL
    for (int slot = 0; slot < k(); ++slot) {
      best = own[0];
      STRIDA_NO_UNROLL
      for (int bit = lanes() / 2; bit > 0; bit /= 2) {
        const Entry other = shuffle_xor(best, bit);
        best = other < best ? other : best;
      }
      const bool is_taken = own[0] == best;
      if (is_taken && lists) winners()[slot] = Format::position(best);
      STRIDA_UNROLL
      for (int i = 0; i < kPerLane; ++i) {
        if (is_taken) own[i] = i + 1 < kPerLane ? own[i + 1] : last_entry<Entry>();
      }
    }
    return best;
  }

  STRIDA_DEVICE Entry sort(LaneEntries<Entry> own, bool lists) const {
    sort_across_lanes(own, lanes());
    if (lists) {
      write_packs(winners() + member() * kPerLane,
                  make_pack<kPerLane>([&](int i) { return Format::position(own[i]); }));
      return 0;  // which is not needed then
    }
    Entry kth = own[0];
    STRIDA_UNROLL
    for (int i = 1; i < kPerLane; ++i) {
      if (i <= (k() - 1) % kPerLane) kth = own[i];
    }
    return shuffle(kth, lane_id() - member() + (k() - 1) / kPerLane);
  }

  // Lanes hold the row in order, so the winners need only be counted.
  STRIDA_DEVICE void list_in_order(const LaneEntries<Entry>& own, Entry kth) const {
    if (rows.masks.any) {
      write_packs(winners() + member() * kPerLane,
                  make_pack<kPerLane>([](int) { return kNoWinner; }));
      sync_warp();
      kth = std::min<Entry>(kth, left_out() - 1);
    }
    uint32_t won = mask_of<kPerLane>([&](int i) { return own[i] <= kth; });
    uint32_t* next = winners() + sum_before(popcount(won), lanes());
    for (; won != 0; won &= won - 1) *next++ = member() * kPerLane + lowest_set_bit(won);
  }

  STRIDA_DEVICE void select(int64_t number, const Row& row) const {
    const Reader<Raw> reader(rows, rows.address(row, 0), static_cast<int>(row.length));
    const int first = member() * kPerLane;
    const auto piece = reader.template piece<kPerLane>(first);
    const auto ranks = rows.rank_of(piece.raws);
    auto own = make_pack<kPerLane>([&](int i) { return Format::make(ranks[i], first + i); });
    if (rows.masks.any) {
      const uint32_t kept = rows.kept<Raw>(rows.masks.at(number, 0), first, ranks, piece.present);
      own = make_pack<kPerLane>(
          [&](int i) { return (kept >> i & 1) != 0 ? own[i] : own[i] | left_out(); });
    }
    const bool is_sorted = rows.selection == Selection::kSorted;
    const Entry kth = kMethod == Method::kPick ? pick(own, is_sorted) : sort(own, is_sorted);
    if (rows.selection == Selection::kUnsorted) list_in_order(own, kth);
    if (rows.selection == Selection::kKthValue && member() == 0) *winners() = Format::position(kth);
  }

  STRIDA_DEVICE void operator()() const {
    const int64_t step = block_count() * kThreads >> log_lanes;
    int64_t first = (block_id() * kThreads + warp_id() * kWarpSize) >> log_lanes;
    for (; first < rows.count; first += step) {
      // A team without a row gets an empty one, to keep its warp together.
      const int64_t number = first + (lane_id() >> log_lanes);
      const Row row = number < rows.count ? rows[number] : Row{};
      select(number, row);
      sync_warp();
      if (number < rows.count) {
        writer.take<Raw>(rows, row, {winners(), rows.results(), member(), lanes()});
      }
      sync_warp();
    }
  }
};

}  // namespace

bool suits_teams(const SelectProblem& problem) {
  const int longest = capacity(tuning::kSelectTeamLength, 24);
  return problem.length <= (problem.k <= tuning::kSelectTeamSmallK ? 2 * longest : longest);
}

bool fits_teams(const SelectProblem& problem) { return problem.length <= capacity(kPerWarp, 60); }

void select_in_teams(const Queue& queue, const SelectProblem& problem, const WriteWinners& writer) {
  const Rows rows(problem);
  const int log_lanes = ceil_log2(ceil_div(problem.length, kPerLane));
  const int64_t blocks = ceil_div(rows.count, tuning::kSelectShortThreads >> log_lanes);
  with_bits(rows.type, [&]<class Raw>(Raw) {
    if (problem.k <= 1 << log_lanes) {
      launch(queue, SelectInTeams<Raw, Method::kPick>{rows, writer, log_lanes}, blocks);
    } else {
      launch(queue, SelectInTeams<Raw, Method::kSort>{rows, writer, log_lanes}, blocks);
    }
  });
}

}  // namespace strida::cuda::selecting
