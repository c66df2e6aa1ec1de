#include "cuda/fold/groups/runs.cuh"

#include "core/scalar.hpp"
#include "cuda/fold/groups/tuning.hpp"
#include "cuda/fold/tuning.hpp"
#include "cuda/runtime/divisor.cuh"
#include "cuda/runtime/fault.cuh"
#include "cuda/runtime/launch.cuh"

namespace strida::cuda {
namespace {

using tuning::kFoldThreads;

STRIDA_DEVICE int64_t grid_thread() { return block_id() * kFoldThreads + thread_id(); }
STRIDA_DEVICE int64_t grid_threads() { return block_count() * kFoldThreads; }

// A label is its own key. Behind the groups come the skipped members, and then the bad ones.
STRIDA_HD uint64_t bad_key(const Labels& labels) { return static_cast<uint64_t>(labels.size) + 1; }

struct PairLabels {
  static constexpr int kThreads = kFoldThreads;

  Labels labels;
  PairLists pairs;

  STRIDA_DEVICE void operator()() const {
    STRIDA_NO_UNROLL
    for (int64_t at = grid_thread(); at < labels.count; at += grid_threads()) {
      const int64_t label = load_saturated(labels.at(at), labels.type);
      const uint64_t key = label < 0 ? labels.size : label;
      pairs.put_in_list(0, at, label >= labels.size ? bad_key(labels) : key, at);
    }
  }
};

struct FindRuns {
  static constexpr int kThreads = kFoldThreads;

  Labels labels;
  PairLists pairs;
  int64_t step;
  int64_t runs;
  Divisor<uint64_t> segments;
  int64_t positions_per_segment;
  int64_t* members;
  int64_t* firsts;
  int32_t* has_failed;
  FaultRecord* record;
  int64_t first_position;

  // The first pair that is not below this one.
  STRIDA_DEVICE int64_t first_from(uint64_t key, int64_t position) const {
    int64_t low = 0;
    for (int64_t high = labels.count; low < high;) {
      const int64_t middle = low + ((high - low) >> 1);
      const uint64_t found = pairs.key(middle);
      const bool is_before = found != key ? found < key : pairs.place(middle) < position;
      low = is_before ? middle + 1 : low;
      high = is_before ? high : middle;
    }
    return low;
  }

  STRIDA_DEVICE void check_labels() const {
    if (first_position != 0 && *has_failed != 0) return;
    const bool is_bad = labels.count > 0 && pairs.key(labels.count - 1) == bad_key(labels);
    *has_failed = is_bad ? 1 : 0;
    if (!is_bad) return;
    const int64_t position = pairs.place(first_from(bad_key(labels), 0));
    const int64_t entry = load_integer(labels.at(position), labels.type);
    record_fault(record, labels.bad(first_position + position, entry));
  }

  STRIDA_DEVICE void operator()() const {
    if (grid_thread() == 0) check_labels();
    if (runs == 0) return;
    STRIDA_NO_UNROLL
    for (int64_t at = grid_thread(); at < labels.count; at += grid_threads()) {
      members[at] = pairs.place(at) * step;
    }
    STRIDA_NO_UNROLL
    for (int64_t run = grid_thread(); run <= runs; run += grid_threads()) {
      uint64_t group = run;
      const auto segment = static_cast<int64_t>(segments.peel(group));
      firsts[run] = first_from(group, segment * positions_per_segment);
    }
  }
};

}  // namespace

GroupRuns::GroupRuns(Arena& arena, const Labels& labels, int64_t segment_length, bool has_results)
    : labels(labels),
      segment_length(segment_length),
      count(has_results ? labels.size * segments() : 0) {
  if (labels.count > capacity(tuning::kGroupFewLabels, 50)) {
    pairs = PairLists::for_ascending_places(arena, 1, labels.count, bad_key(labels));
  } else if (labels.count > 0) {
    pairs = PairLists(arena, 1, labels.count, bad_key(labels), labels.count - 1);
  }
  members = arena.take<int64_t>(count == 0 ? 0 : labels.count);
  firsts = arena.take<int64_t>(count + 1);
  has_failed = arena.take<int32_t>(1);
}

void GroupRuns::find(const Queue& queue, int64_t member_step, FaultRecord* record,
                     int64_t first_position) const {
  launch(queue, PairLabels{labels, pairs}, ceil_div(labels.count, kFoldThreads));
  launch(queue,
         FindRuns{labels, pairs.sorted(queue, 1), member_step, count, Divisor<uint64_t>(segments()),
                  segment_length, members, firsts, has_failed, record, first_position},
         ceil_div(std::max(labels.count, count + 1), kFoldThreads));
}

}  // namespace strida::cuda
