#include "cuda/fold/groups/groups.cuh"

#include "cuda/fold/groups/sorted.cuh"
#include "cuda/fold/groups/tables.cuh"

namespace strida::cuda {
namespace {

using tuning::kFoldLogThreads;
using tuning::kFoldThreads;
using enum Operands::Tensor;

// The order of a second try leaves a marked result to one thread. It finds the members in the
// sorted list. Without one, a warp searches the labels, and all its lanes add alike.
template <Tally kTally>
struct TryGroupsAgain {
  static constexpr int kThreads = kFoldThreads;
  static constexpr int kAtOnce = tuning::kGroupCellsInFlight;

  Outputs outputs;
  MemberReader reader;
  GroupFindings findings;
  Labels labels;
  const int64_t* list;
  const int64_t* firsts;
  int64_t segments;
  int64_t results;

  STRIDA_HD int lanes() const { return list == nullptr ? kWarpSize : 1; }

  STRIDA_DEVICE void operator()() const {
    if (findings.is_called_off()) return;
    const bool leads = list != nullptr || lane_id() == 0;
    const int per_block = kThreads / lanes();
    STRIDA_NO_UNROLL
    for (int64_t result = block_id() * per_block + thread_id() / lanes(); result < results;
         result += block_count() * per_block) {
      bool is_open = leads && outputs.is_marked(result);
      if (is_open && findings.has_nan(result)) {
        store_bits(outputs.address(result), outputs.type, outputs.mark ^ sign_bit(outputs.type));
        is_open = false;
      }
      if (list == nullptr ? ballot(is_open) == 0 : !is_open) continue;
      const auto state = fold(result);
      if (leads) outputs.write<TallyOf<kTally, Unbounded>>(result, state);
    }
  }

  STRIDA_DEVICE auto fold(int64_t result) const {
    uint64_t group = result;
    const uint64_t column = outputs.results_per_group.peel(group);
    const int64_t first = list == nullptr ? 0 : firsts[group * segments];
    const int64_t end = list == nullptr ? labels.count : firsts[(group + 1) * segments];
    RunningTally<kTally, Unbounded, true> tally;
    tally.start(Unbounded(NAN));
    STRIDA_NO_UNROLL
    for (int round = 1;; ++round) {
      uint32_t own = 0;
      STRIDA_NO_UNROLL
      for (int64_t at = first; at < end; at += lanes(), own >>= 1) {
        if (list == nullptr && at % (kWarpSize * kAtOnce) == 0) own = find(group, at);
        STRIDA_NO_UNROLL
        for (uint32_t found = list == nullptr ? ballot((own & 1) != 0) : 1; found != 0;
             found &= found - 1) {
          const int64_t position = list == nullptr ? at + lowest_set_bit(found) : list[at];
          add_member(tally, reader.inputs(reader.at(column, position)));
        }
      }
      bool has_moved = false;
      const auto state = tally.finish(outputs.tolerance, has_moved);
      if (!has_moved || round == kMostAnchorRounds) return state;
    }
  }

  // Bit i says that the lane's i-th label from `first` on is the group's.
  STRIDA_DEVICE uint32_t find(uint64_t group, int64_t first) const {
    const auto position = [&](int i) { return first + i * kWarpSize + lane_id(); };
    const auto found = load_cells(
        labels.data, labels.stride, labels.type,
        make_pack<kAtOnce>([&](int i) { return smaller(position(i), labels.count - 1); }), true);
    return flags_where<kAtOnce>(
        [&](int i) { return found[i] == group && position(i) < labels.count; });
  }
};

// Calls visit.template operator()<the running fold>().
template <class Visit>
void with_fold(const GroupReduceProblem& problem, Visit visit) {
  if (problem.fold == Fold::kCount || is_extreme(problem.fold) || !is_float(problem.accumulator))
    return visit.template operator()<ExactFold>();
  with_tally(problem.tally(), [&]<Tally kTally>() {
    if constexpr (kTally == Tally::kSum) {
      if (problem.compensates) return visit.template operator()<SumFold<true>>();
      visit.template operator()<SumFold<false>>();
    } else if constexpr (kTally != Tally::kComoments) {
      visit.template operator()<TallyFold<kTally>>();
    }
  });
}

}  // namespace

GroupFold::GroupFold(const GroupReduceProblem& problem, const Queue& queue)
    : problem_(problem), queue_(queue), results_(problem.size * problem.operands.kept.count()) {
  with_fold(problem, [&]<class Fold>() {
    state_size_ = sizeof(typename Fold::State);
    tables_ = plan_tables(FoldInTables<Fold>::kBytesPerGroup);
  });
  stretch_length_ = std::max(segment_length(problem.size),
                             tables_ ? capacity<int64_t>(tuning::kGroupStretchInTables, 8192)
                                     : capacity<int64_t>(tuning::kGroupStretchInSort, 4096));
  // Among many groups, a second try needs the list of each one's members.
  if (!tables_ && results_ != 0 && problem.may_need_second_try())
    stretch_length_ = std::max(stretch_length_, problem.count);
  stretches_ = std::max<int64_t>(ceil_div(problem.count, stretch_length_), 1);
}

std::optional<GroupFold::Tables> GroupFold::plan_tables(int bytes_per_group) const {
  const Limits& limits = queue_.limits;
  const int64_t columns = problem_.operands.kept.count();
  const int64_t length = segment_length(problem_.size);
  const int64_t segments = ceil_div(problem_.count, length);
  const int most_groups = limits.shared_bytes / tuning::kGroupLeastTablesPerSm / bytes_per_group;
  if (results_ == 0 || segments == 0 || problem_.size > capacity(most_groups, 150) ||
      columns > capacity(tuning::kGroupMostColumnsInTables, 2) ||
      (std::min(length, problem_.count) > tuning::kGroupShortSegment &&
       segments * columns < limits.sm_count)) {
    return std::nullopt;
  }
  // Small teams seldom meet in one group, and then only a few lanes do.
  const int64_t bytes = problem_.size * bytes_per_group;
  const int64_t tables_per_sm = std::min(
      limits.shared_bytes / bytes, capacity<int64_t>(segments * columns / limits.sm_count, 1000));
  int log_lanes = tuning::kGroupLeastLogLanes;
  while (log_lanes < kLogWarpSize &&
         tables_per_sm << log_lanes < tuning::kGroupWarpsPerSm * kWarpSize)
    ++log_lanes;
  // A block joins its tables, unless larger blocks would leave SMs or shared memory unused.
  int log_per_block = kLogWarpSize - log_lanes;
  while (log_per_block + log_lanes < capacity(kFoldLogThreads, kLogWarpSize + 1) &&
         4 << log_per_block <= tables_per_sm / 2) {
    ++log_per_block;
  }
  return Tables{log_lanes, log_per_block};
}

GroupReduceProblem GroupFold::stretch(int64_t number) const {
  GroupReduceProblem part = problem_;
  const int64_t first = number * stretch_length_;
  part.count = part.labels.count = std::min(problem_.count - first, stretch_length_);
  const auto advance = [&](const std::byte*& data, int64_t step) {
    if (data != nullptr) data += first * step;
  };
  advance(part.labels.data, part.labels.stride);
  advance(part.x, part.step()[kX]);
  advance(part.operands.where, part.step()[kWhere]);
  advance(part.operands.second, part.step()[kSecond]);
  advance(part.operands.twin, part.step()[kTwin]);
  return part;
}

// How many of a result's segments one block joins. After a sort, few results leave room for more.
RunJoin GroupFold::segments_of(const GroupReduceProblem& part) const {
  const int64_t segments = std::max<int64_t>(ceil_div(part.count, segment_length(part.size)), 1);
  if (tables_) return {segments, tables_->log_per_block};
  const int spare = kFoldLogThreads - ceil_log2(std::clamp<int64_t>(results_, 1, kWarpSize));
  return {segments, std::min(ceil_log2(segments), capacity(spare, 1))};
}

void GroupFold::slice(Arena& arena) {
  const size_t used = arena.used();
  findings_.has_failed = arena.take<int32_t>(1);
  if (tables_) findings_.bad_label = arena.take<uint64_t>(1);
  if (problem_.may_need_second_try()) findings_.nans = arena.take<uint32_t>(ceil_div(results_, 32));
  // A sort sets the flag itself.
  cleared_bytes_ = tables_ || problem_.may_need_second_try() ? arena.used() - used : 0;

  const int64_t chunks = segments_of(stretch(0)).chunks();
  chunks_.slice(arena, PassBuffers::Sizes::of(
                           results_, tables_ ? std::max<int64_t>(chunks, 2) : chunks, state_size_));
  totals_.slice(arena, PassBuffers::Sizes::of(results_, stretches_, state_size_));
  if (tables_) return;
  // The last stretch may be sorted in another way, in the same memory.
  Arena other = arena;
  const int64_t length = segment_length(problem_.size);
  runs_[0] = GroupRuns(arena, stretch(0).labels, length, results_ != 0);
  runs_[1] = GroupRuns(other, stretch(stretches_ - 1).labels, length, results_ != 0);
  if (other.used() > arena.used()) arena = other;
}

template <class Fold>
void GroupFold::fold_sorted(int64_t number, RunJoin segments, FaultRecord* record) const {
  const GroupReduceProblem part = stretch(number);
  const bool is_usual = std::is_same_v<Fold, SumFold<false>> && part.input == DType::kFloat32 &&
                        !part.operands.has_twin && !part.operands.has_where;
  GroupRuns runs = runs_of(number);
  runs.labels = part.labels;
  runs.has_failed = findings_.has_failed;
  runs.find(queue_, is_usual ? part.step()[kX] : 1, record, number * stretch_length_);
  if (results_ == 0) return;

  MemberReader reader(part);
  if (is_usual) reader.step[kX] = 1;
  const auto& kept = part.operands.kept;
  int64_t inner = 1;
  for (int axis = 0; axis < kept.rank; ++axis) {
    if (memory_rank(kept[axis].stride[kX]) <= memory_rank(part.step()[kX]))
      inner *= kept[axis].extent;
  }
  const int log_results = kFoldLogThreads - segments.log_run;
  const FoldRuns<Fold> kernel{
      .fold = Fold(part),
      .reader = reader,
      .findings = findings_,
      .list = runs.members,
      .firsts = runs.firsts,
      .is_usual = is_usual,
      .alone = capacity(tuning::kGroupMembersAlone, 20),
      .segments = segments,
      .inner = Divisor<uint64_t>(inner),
      .groups = Divisor<uint64_t>(part.size),
      .log_results = log_results,
      .results = results_,
      .tiles_per_chunk = Divisor<uint64_t>(ceil_div(results_, 1 << log_results))};
  launch(queue_, kernel, kernel.tiles());
}

template <class Fold>
void GroupFold::run_as(FaultRecord* record) const {
  const auto join = [&](int64_t chunks, PassBuffers buffers, ChunkSink last) {
    if (results_ == 0) return;
    join_chunks<typename Fold::Joiner>(queue_, Fold(problem_), results_, chunks, buffers, last,
                                       findings_.has_failed);
  };
  for (int64_t number = 0; number < stretches_; ++number) {
    const GroupReduceProblem part = stretch(number);
    const ChunkSink last{stretches_,
                         stretches_ == 1 ? nullptr : totals_.first + number * state_size_};
    RunJoin segments = segments_of(part);
    // Tables learn of a bad label too late to write results.
    segments.aim_at(chunks_.first, tables_ ? ChunkSink{1, chunks_.first} : last);
    if (tables_) {
      const FoldInTables<Fold> kernel{Fold(part),
                                      MemberReader(part),
                                      findings_,
                                      part.labels,
                                      number * stretch_length_,
                                      static_cast<int>(segment_length(part.size)),
                                      tables_->log_lanes,
                                      segments};
      launch(queue_, kernel, kernel.tiles(), kernel.shared_bytes());
      launch(queue_, ReportBadLabel{problem_.labels, findings_, record}, 1);
    } else {
      fold_sorted<Fold>(number, segments, record);
    }
    if (tables_ || segments.chunks() > 1) join(segments.chunks(), chunks_, last);
  }
  if (stretches_ > 1) join(stretches_, totals_, {});

  if constexpr (Fold::kMayTryAgain) {
    if (results_ == 0 || !problem_.may_need_second_try()) return;
    const GroupRuns& runs = runs_of(0);
    const TryGroupsAgain<Fold::kKind> kernel{Outputs(problem_, problem_.out_stride),
                                             MemberReader(problem_),
                                             findings_,
                                             problem_.labels,
                                             runs.members,
                                             runs.firsts,
                                             runs.segments(),
                                             results_};
    launch(queue_, kernel, ceil_div(results_ * kernel.lanes(), kFoldThreads));
  }
}

void GroupFold::run(FaultRecord* record) const {
  if (cleared_bytes_ != 0) queue_.fill(findings_.has_failed, 0, cleared_bytes_);
  with_fold(problem_, [&]<class Fold>() { run_as<Fold>(record); });
}

}  // namespace strida::cuda
