// penalize, with a block for each row. Its threads gather the row's ids in a hash table, where only
// integers are added atomically. Then one thread edits each token.
#include "cuda/draw/bad_ids.cuh"
#include "cuda/draw/draw.hpp"
#include "cuda/draw/tokens.cuh"
#include "cuda/runtime/launch.cuh"

namespace strida::cuda::drawing {
namespace {

struct Entry {
  static constexpr uint64_t kFree = UINT64_MAX;

  uint64_t id;
  uint64_t uses;  // twice the count after the prompt, plus 1 if it is in the prompt
  // The places among which its biases lie. There are none if the first is the larger.
  uint64_t first_bias;
  uint64_t last_bias;
};

// At most half of the entries are used.
int log_table_size(const PenalizeProblem& problem) {
  return ceil_log2(std::max<int64_t>(problem.most_named(), 1)) + 1;
}

int64_t blocks_for(const PenalizeProblem& problem, const Limits& limits) {
  return std::min<int64_t>(problem.rows.count(), tuning::kPenaltyBlocksPerSm * limits.sm_count);
}

template <class Real>
struct Penalize : TokenTensor {
  static constexpr int kThreads = tuning::kPenaltyThreads;

  PenalizeProblem problem;
  RowIndexer rows;
  int64_t row_count;
  Entry* tables;
  int log_size;
  FaultRecord* record;

  STRIDA_DEVICE int64_t size() const { return int64_t{1} << log_size; }
  STRIDA_DEVICE Entry* table() const { return tables + block_id() * size(); }

  STRIDA_DEVICE Entry& entry_of(uint64_t id) const {
    uint64_t slot = id * 0x9e3779b97f4a7c15 >> (64 - log_size);
    STRIDA_NO_UNROLL
    for (;; slot = (slot + 1) & (size() - 1)) {
      const uint64_t owner = atomic_compare_and_swap(&table()[slot].id, Entry::kFree, id);
      if (owner == Entry::kFree || owner == id) return table()[slot];
    }
  }

  // Calls note(entry, place) for this thread's share of the ids. Returns whether one was a fault.
  template <class Note>
  STRIDA_DEVICE bool gather(const TokenIds& ids, int64_t offset, Note note) const {
    bool has_met_fault = false;
    for_each_in({0, ids.count}, [&](int64_t place) {
      const int64_t id = ids.at(offset, place);
      has_met_fault |= id >= problem.logits.length;
      if (id >= 0 && id < problem.logits.length) note(entry_of(id), place);
    });
    return has_met_fault;
  }

  STRIDA_DEVICE void edit(const TokenOffsets& row, const Penalties<Real>& penalties,
                          const Entry& entry) const {
    const auto id = static_cast<int64_t>(entry.id);
    const Logits& logits = problem.logits;
    // A plain load, since the logits may be written in place.
    auto logit = static_cast<Real>(
        load_double(logits.data + row[kLogits] + id * logits.stride, logits.dtype));
    STRIDA_NO_UNROLL
    for (uint64_t place = entry.first_bias; place <= entry.last_bias; ++place) {
      const auto at = static_cast<int64_t>(place);
      if (problem.bias_ids.at(row[kBiasIds], at) == id) logit += problem.bias<Real>(row, at);
    }
    if (entry.uses != 0) logit = penalties.apply(logit, static_cast<int64_t>(entry.uses / 2));
    store_real(problem.out + row[kPenalized] + id * problem.out_stride, logit,
               sizeof(Real) == 8 ? DType::kFloat64 : problem.out_dtype);
  }

  STRIDA_DEVICE void operator()() const {
    bool has_bad_id = false;
    for (int64_t number = block_id(); number < row_count; number += block_count()) {
      const TokenOffsets row = rows(number);
      const Penalties<Real> penalties = problem.of_row<Real>(row);
      if (const DrawFault fault = penalties.fault(); fault != DrawFault::kNone) {
        if (thread_id() == 0) record_bad_row(record, BadRow::of(row[kRowNumber], fault));
        continue;
      }
      for_each_in({0, size()}, [&](int64_t slot) {
        table()[slot] = {Entry::kFree, 0, UINT64_MAX, 0};
      });
      sync_block();
      has_bad_id |= gather(problem.bias_ids, row[kBiasIds], [](Entry& entry, int64_t place) {
        atomic_min(&entry.first_bias, place);
        atomic_max(&entry.last_bias, place);
      });
      has_bad_id |= gather(problem.history, row[kHistory], [&](Entry& entry, int64_t place) {
        place < penalties.prompt_length ? atomic_or(&entry.uses, 1) : atomic_add(&entry.uses, 2);
      });
      sync_block();
      for_each_in({0, size()}, [&](int64_t slot) {
        if (table()[slot].id != Entry::kFree) edit(row, penalties, table()[slot]);
      });
    }
    if (ballot(has_bad_id) == 0) return;
    const int64_t length = problem.logits.length;
    report_first_bad_id(problem.bias_ids, kBiasIds, rows, row_count, length, record);
    sync_warp();
    report_first_bad_id(problem.history, kHistory, rows, row_count, length, record);
  }
};

}  // namespace

std::byte* slice_for_penalties(const PenalizeProblem& problem, const Limits& limits, Arena& arena) {
  // A power of two that overflows is refused as too large a size.
  const int64_t entries = int64_t{1} << std::min(log_table_size(problem), 62);
  return reinterpret_cast<std::byte*>(arena.take<Entry>(entries, blocks_for(problem, limits)));
}

void apply_penalties(const Queue& queue, const PenalizeProblem& problem, std::byte* scratch,
                     FaultRecord* record) {
  with_real(problem.logits.dtype, [&]<class Real>(Real) {
    launch(queue,
           Penalize<Real>{{},
                          problem,
                          RowIndexer(problem.rows),
                          problem.rows.count(),
                          reinterpret_cast<Entry*>(scratch),
                          log_table_size(problem),
                          record},
           blocks_for(problem, queue.limits));
  });
}

}  // namespace strida::cuda::drawing
