// Quantiles by radix selection, of whole slices or of their long groups. A tile is some
// neighbouring slices and a batch of q.
//
// The two zeros share a key, so further passes find which zero a result is. Their keys are the
// zeros' positions, above their signs. They read nothing unless a result is a zero and its slice
// may have a negative one.
#include "cuda/quantile/slices.cuh"
#include "cuda/runtime/numbers.cuh"
#include "cuda/sort/radix_select.cuh"

namespace strida::cuda {
namespace {

int ranks_per_q(const QuantileProblem& problem) { return interpolates(problem.method) ? 2 : 1; }

int q_at_once(const QuantileProblem& problem) {
  return static_cast<int>(smaller(problem.q_count, radix::Plan::threads() / ranks_per_q(problem)));
}

// Only the device knows the groups' lengths. The members are in the order of their groups, and each
// multiple of `step` among their places stands for a part of the group that it lies in. The first
// one leads, and takes the members before it too. Without groups, a slice is one.
struct DeepTiles {
  struct Work {
    int64_t slot;
    bool leads;
    int64_t first_slice;
    int64_t first_q;
    int64_t group;
    const int64_t* members;
    int64_t begin;  // within the group
    int64_t end;
  };

  STRIDA_DEVICE bool find(uint64_t place, bool is_split, Work& work) const {
    const auto tile = static_cast<int64_t>(tiles.peel(place));
    uint64_t batch = tile;
    work.first_slice = static_cast<int64_t>(tiles_per_batch.peel(batch)) << log_width;
    work.first_q = static_cast<int64_t>(batch) * q_in_batch;
    const auto step_length = static_cast<int64_t>(step.value());
    const auto multiple = static_cast<int64_t>(place) * step_length;
    int64_t group = 0;
    int64_t first = 0;
    int64_t length = by_position.length;
    if (groups.firsts != nullptr) {
      if (*groups.has_failed != 0) return false;
      const auto is_before = [&](int64_t at) { return groups.firsts[at + 1] <= multiple; };
      group = by_group ? static_cast<int64_t>(place)
                       : partition_point<int64_t>(0, groups.size, is_before);
      if (group == groups.size) return false;
      first = groups.firsts[group];
      length = groups.firsts[group + 1] - first;
    }
    const int64_t offset = by_group ? 0 : multiple - first;
    work.slot = static_cast<int64_t>(step.quotient(first + step_length - 1) * tiles.value()) + tile;
    work.leads = offset < step_length;
    work.group = group;
    work.members = groups.firsts == nullptr ? nullptr : groups.members + first;
    work.begin = work.leads ? 0 : offset;
    work.end = is_split ? smaller(offset + step_length, length) : length;
    if (is_split) return length > longest_unsplit;
    return work.leads && length > groups.longest_sorted && length <= longest_unsplit;
  }

  STRIDA_DEVICE int64_t q_of(const Work& work, int index) const {
    return work.first_q + (index >> log_ranks);
  }
  STRIDA_DEVICE bool is_upper(int index) const { return (index & log_ranks) != 0; }
  STRIDA_DEVICE bool exists(const Work& work, int column, int index) const {
    return column >= 0 && work.first_slice + column < by_position.count &&
           index >> log_ranks < q_in_batch && q_of(work, index) < by_position.q.size();
  }
  STRIDA_DEVICE int64_t present(const radix::Census& census) const {
    if (!is_float(key.type) || census.nans == 0) return census.count;
    return by_position.skipna ? census.count - census.nans : 0;
  }

  STRIDA_DEVICE int64_t rank(const Work& work, int column, int index,
                             const radix::Census& census) const {
    if (!exists(work, column, index) || present(census) == 0) return -1;
    const Ranks ranks = by_position.ranks(q_of(work, index), present(census));
    return is_upper(index) ? ranks.upper() : ranks.lower;
  }

  STRIDA_DEVICE void finish(const Work& work, int column, int index, const radix::Census& census,
                            radix::Step found_by, radix::Target& target) const {
    const radix::Target lower = target;
    const uint64_t upper = shuffle_xor(lower.prefix, log_ranks);
    target.rank = -1;
    if (!exists(work, column, index) || is_upper(index)) return;
    const QuantileSlices& slices = by_position;
    uint64_t bits = (lower.prefix & 1) * sign_bit(key.type);
    if (found_by != radix::Step::kTies) {
      bits = slices.quantile(key, q_of(work, index), present(census), [&](const Ranks& ranks) {
        const bool is_zero = ranks.fraction == 0 && lower.prefix == key.zero;
        if (is_zero && census.may_have_negative_zero) target = {0, lower.rank, lower.sharers};
        return Pack<uint64_t, 2>{{lower.prefix, upper}};
      });
    } else if (lower.rank < 0) {
      return;
    }
    slices.write(work.first_slice + column, q_of(work, index), bits, work.group * groups.stride);
  }

  QuantileSlices by_address;
  QuantileSlices by_position;
  Groups groups;
  QuantileKey key;
  Ranking rank_of;
  int log_width;
  int log_ranks;  // of each q
  int q_in_batch;
  Divisor<uint64_t> tiles;
  Divisor<uint64_t> tiles_per_batch;
  int64_t longest_unsplit;
  Divisor<uint64_t> step;
  bool by_group;  // the places count groups, and not multiples
};

template <class RawBits>
struct QuantileTiles : DeepTiles {
  using Raw = RawBits;

  template <class Visit>
  STRIDA_DEVICE void for_each(const Work& work, int column, Visit visit) const {
    if (work.first_slice + column >= by_address.count) return;
    const QuantileSlices::Start start = by_address.start(work.first_slice + column, work.members);
    if (log_width == 0 && by_address.is_dense<Raw>(start)) {
      return radix::for_each_dense<Raw>(start.x + work.begin * sizeof(Raw),
                                        static_cast<int>(work.end - work.begin), visit);
    }
    for_each_in(by_address, start, work, [&](int64_t, Raw raw) { visit(raw); });
  }

  template <class Visit>
  STRIDA_DEVICE void for_each_tie(const Work& work, int column, Visit visit) const {
    const QuantileSlices::Start start = by_position.start(work.first_slice + column, work.members);
    for_each_in(by_position, start, work, [&](int64_t place, Raw raw) {
      if (static_cast<Raw>(raw << 1) == 0)
        visit(2 * static_cast<uint64_t>(place) + (raw != 0 ? 1 : 0));
    });
  }

  template <class Visit>
  STRIDA_DEVICE void for_each_in(const QuantileSlices& slices, QuantileSlices::Start start,
                                 const Work& work, Visit visit) const {
    slices.for_each<Raw>(start, work.begin + (thread_id() >> log_width), work.end,
                         thread_count() >> log_width, [&](int64_t place, Raw raw, bool is_allowed) {
                           if (is_allowed) visit(place, raw);
                         });
  }
};

}  // namespace

int DeepSlices::log_width_for(const QuantileProblem& problem) {
  return std::min(radix::Plan::log_most_columns(q_at_once(problem) * ranks_per_q(problem)),
                  log_slices_per_sector(problem));
}

DeepSlices::DeepSlices(Arena& arena, const QuantileProblem& problem, const Limits& limits,
                       bool has_groups)
    : plan_(log_width_for(problem), q_at_once(problem) * ranks_per_q(problem),
            8 * static_cast<int>(size_of(problem.input)),
            is_float(problem.input) ? ceil_log2(problem.length) + 1 : 0),
      tiles_(ceil_div(problem.slices.count(), 1 << plan_.log_width) *
             ceil_div(problem.q_count, q_at_once(problem))),
      part_length_(plan_.part_length(tiles_, problem.length, limits)) {
  const int64_t parts = ceil_div(problem.length, part_length_);
  if (parts > 1) plan_.take_slots(arena, tiles_ * (has_groups ? parts : 1));
}

void DeepSlices::run(const Queue& queue, const QuantileProblem& problem, const QuantileList& q,
                     const Groups& groups) const {
  const DType type = problem.input;
  const bool has_groups = groups.firsts != nullptr;
  const QuantileSlices by_position(problem, q, QuantileSlices::Order::kByPosition);
  const DeepTiles all = {
      has_groups ? by_position : QuantileSlices(problem, q, QuantileSlices::Order::kByAddress),
      by_position,
      groups,
      // As Ranking makes them: the zeros have the key in the middle, and need no room.
      {type, has_kind<Kind::kFloat, Kind::kSigned>(type) ? sign_bit(type) : 0, 0},
      Ranking(type, false),
      plan_.log_width,
      ranks_per_q(problem) - 1,
      q_at_once(problem),
      Divisor<uint64_t>(tiles_),
      Divisor<uint64_t>(ceil_div(by_position.count, 1 << plan_.log_width)),
      std::max(part_length_, plan_.longest_unsplit()),
      Divisor<uint64_t>(1),
      false};
  const auto select = [&](int64_t step, bool is_split) {
    DeepTiles tiles = all;
    const int64_t multiples = ceil_div(problem.length, step);
    tiles.step = Divisor<uint64_t>(step);
    tiles.by_group = has_groups && !is_split && groups.size <= multiples;
    const int64_t places = tiles_ * (tiles.by_group ? groups.size : multiples);
    with_bits(type, [&]<class Raw>(Raw) {
      radix::select(queue, plan_, QuantileTiles<Raw>{tiles}, places, is_split);
    });
  };
  const bool may_split = plan_.slots > 0;
  if (has_groups || !may_split) select(has_groups ? groups.longest_sorted : problem.length, false);
  if (may_split) select(part_length_, true);
}

}  // namespace strida::cuda
